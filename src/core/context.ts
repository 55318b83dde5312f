// What the operation in hand must know of the calls around it. All of it is set and restored synchronously.

import type { Outcome } from "../kernels/backend.js";
import type { Kernel } from "../kernels/kernel.js";
import type { Device } from "./device.js";
import type { Launch } from "./dispatch.js";
import type { Storage } from "./storage.js";
import type { GradNode } from "./tape.js";
import type { Tensor } from "./tensor.js";

/** Takes down what a function would do, instead of doing it. */
export interface Tracer {
  /** `storage` is new, and gets no buffer. */
  allocated(storage: Storage): void;
  /** An operation was given `tensor`. */
  used(tensor: Tensor): void;
  /** A backward pass is about to run `node` or, if it is a leaf, its gradient is about to be read or changed. */
  usedStep(node: GradNode): void;
  /** A result depends on where `storage`'s tensors lie in it, and not only on their strides. */
  located(storage: Storage): void;
  /** `storage`'s values must be stored, and not fused away. */
  materialized(storage: Storage): void;
  /** Whether two different storages stand for the same memory. */
  aliases(a: Storage, b: Storage): boolean;
  /** A write is about to change the history of `target`. */
  rewrote(target: Tensor): void;
  launched(op: string, launch: Launch): void;
  /** `effect` must happen at each run, in this order. */
  deferred(effect: () => void): void;
}

/** Times the kernels that devices run. */
export interface Profiler {
  /** The operation that launches the next kernels. */
  op: string;
  /** Takes note that `kernel` is about to be launched. Returns what to call once it has been. */
  begin(device: Device, kernel: Kernel<unknown>, fallback: boolean, registered?: string): (outcome: Outcome) => void;
}

/** Set while a profile is open, which unlike the context may be across an `await`. */
export const profiling: { profiler: Profiler | undefined } = { profiler: undefined };

/** The state of the present call. */
export const context: {
  /** Whether operations record gradients. */
  gradEnabled: boolean;
  /** Inside an operation or a gradient rule, where its tensors live; new ones go there too. */
  device: Device | undefined;
  tracer: Tracer | undefined;
} = { gradEnabled: true, device: undefined, tracer: undefined };

/** Calls `fn` with part of the context changed. */
export function within<R>(changes: Partial<typeof context>, fn: () => R): R {
  const { gradEnabled, device, tracer } = context;
  Object.assign(context, changes);
  try {
    return fn();
  } finally {
    context.gradEnabled = gradEnabled;
    context.device = device;
    context.tracer = tracer;
  }
}

/** Does `effect` now or, while tracing, at each run of the traced function. */
export function whenRun(effect: () => void): void {
  if (context.tracer === undefined) effect();
  else context.tracer.deferred(effect);
}

/** Whether launches are being captured rather than run, so that tensors have no values to read. */
export function isTracing(): boolean {
  return context.tracer !== undefined;
}

/** Asks fusion to store `storage`'s values, rather than to compute them in the kernels that read them. */
export function keepStored(storage: Storage): void {
  context.tracer?.materialized(storage);
}

/** Says that a result depends on where tensors lie in `storage`, and not only on their strides. */
export function dependOnOffsets(storage: Storage): void {
  context.tracer?.located(storage);
}
