// What ran, where, and for how long. With no profile open, a launch pays only for asking whether one is.

import type { Outcome } from "../kernels/backend.js";
import { footprintOf } from "../kernels/footprint.js";
import type { Kernel, Operand } from "../kernels/kernel.js";
import type { KernelKind } from "../kernels/program.js";
import { isPromise } from "../kernels/promises.js";
import type { Shape } from "../views/shape.js";
import { endCapture } from "./context.js";
import type { Device, Profiler } from "./device.js";
import { profiling } from "./device.js";
import { copyProgram } from "./dispatch.js";
import type { RealDType } from "./dtypes.js";
import { checkFunction } from "./scope.js";

/**
 * The cells of one operand that a kernel can reach: the loop's dims, of size 1 where the operand stands still, and then
 * any dims that it indexes.
 * @category Backends
 */
export interface OperandProfile {
  readonly dtype: RealDType;
  readonly shape: Shape;
  readonly strides: readonly number[];
}

/**
 * One launch of a kernel.
 * @category Backends
 */
export interface KernelProfile {
  /** The operation that launched it; of fused operations, the last. */
  readonly operation: string;
  readonly kind: KernelKind | "routine";
  readonly backend: string;
  /** The name of the kernel from `registerKernel` that took it, if one did. */
  readonly registered: string | undefined;
  /** Its loop, with dims merged where they can be: adding two dense `[3, 4]` is `[12]`. A product's ends in m, n, k. */
  readonly shape: Shape;
  readonly inputs: readonly OperandProfile[];
  readonly outputs: readonly OperandProfile[];
  /** From its start to its end, with any compiling of its code. */
  readonly milliseconds: number;
  /** Whether the backend lacked it, or its operands went to the host and back. */
  readonly fallback: boolean;
  /** Whether it only copies or casts: as asked, or because an overlap, a layout or a dtype needed that. */
  readonly copy: boolean;
}

/**
 * What {@link profile} gives.
 * @category Backends
 */
export interface Profile<R> {
  readonly result: R;
  /** In the order of their launches. */
  readonly kernels: readonly KernelProfile[];
}

type Recording = (KernelProfile | Promise<KernelProfile>)[];

const open = new Set<Recording>();

function operandsOf(kernel: Kernel<unknown>, side: "inputs" | "outputs"): OperandProfile[] {
  return kernel[side].map((operand: Operand<unknown>, i) => {
    const { shape, strides } = footprintOf(kernel, operand);
    return { dtype: kernel.program[side][i], shape, strides };
  });
}

/** Calls `then` once `device` has done all its work so far, and holds later work back until it has. */
function whenIdle<T>(device: Device, outcome: Outcome, then: () => T): T | Promise<T> {
  if (device.synchronous) return then();
  // A failure is left to the reads that it spoils, and to the next `synchronize`.
  const drained = device.enqueue(async () => device.backend.synchronize?.(), true);
  device.watch("profile", drained);
  return device.enqueue(() => Promise.allSettled([outcome]).then(then), true);
}

const profiler: Profiler = {
  op: "",
  begin(device, kernel, fallback, registered) {
    const { kind, key, inputs, outputs } = kernel.program;
    const facts = {
      operation: this.op,
      kind,
      backend: device.name,
      registered,
      shape: [...kernel.shape],
      inputs: operandsOf(kernel, "inputs"),
      outputs: operandsOf(kernel, "outputs"),
      fallback,
      copy: kind === "map" && inputs.length === 1 && key === copyProgram(inputs[0], outputs[0]).key,
    };
    let began = 0;
    whenIdle(device, undefined, () => {
      began = performance.now();
    });
    return (outcome) => {
      const entry = whenIdle(device, outcome, () => ({ milliseconds: performance.now() - began, ...facts }));
      for (const recording of open) recording.push(entry);
    };
  },
};

/**
 * Calls `fn`, and lists every kernel that is launched until it returns or, if it is asynchronous, settles. To time
 * them, it has an asynchronous backend finish each before the next, and runs a product and its epilogue apart.
 *
 * @example
 * ```ts
 * const x = sw.ones([3, 3]);
 * const { kernels } = await sw.profile(() => x.add_(x.T).sum());
 * console.log(kernels.map(({ operation, kind, copy }) => [operation, kind, copy]));
 * // [["add_", "map", true], ["add_", "map", false], ["sum", "reduce", false]]
 * ```
 * @throws {@link TensorError} if `fn` is not a function, or a function is being traced.
 * @category Backends
 */
export async function profile<R>(fn: () => R): Promise<Profile<Awaited<R>>> {
  checkFunction("profile", fn);
  endCapture("profile");
  const recording: Recording = [];
  open.add(recording);
  profiling.profiler = profiler;
  let result: R;
  try {
    result = fn();
    if (isPromise(result)) await result;
  } finally {
    open.delete(recording);
    if (open.size === 0) profiling.profiler = undefined;
  }
  return { result: await result, kernels: await Promise.all(recording) };
}
