// Steps that a routine writes with the `wasm` backend's assembler, and that run on the backend's threads.

import type { Arguments } from "../backends/wasm/arguments.js";
import type { Code, Int, Local, V128 } from "../backends/wasm/assembler/index.js";
import { i32, local, stepped } from "../backends/wasm/assembler/index.js";
import type { WasmBackend } from "../backends/wasm/index.js";
import type { WasmBuffer } from "../backends/wasm/memory/heap.js";
import { FAULT } from "../backends/wasm/memory/regions.js";
import type { Job, Share } from "../backends/wasm/runtime.js";
import { Emitter } from "../backends/wasm/vector/emitter.js";
import type { DType, RealDType, StoredArray } from "../core/dtypes.js";
import { DTYPES } from "../core/dtypes.js";
import { BoundedCache } from "../kernels/cache.js";
import type { Expr } from "../kernels/expr.js";
import { load } from "../kernels/expr.js";
import type { Kernel } from "../kernels/kernel.js";
import { NONE } from "../kernels/kernel.js";
import type { RoutineProgram } from "../kernels/routine.js";
import type { Variant } from "./steps.js";
import { Steps } from "./steps.js";
import { callKey } from "./tables.js";
import type { View } from "./view.js";
import { indexedOperand, signatureOf } from "./view.js";

/**
 * One parallel pass of generated code. `V` names its views, and `N` its numbers.
 * @category Routines
 */
export interface WasmPass<V extends string = string, N extends string = string> {
  /** What the code reads and writes. */
  readonly views: Readonly<Record<V, View>>;
  /** Values that the code gets at run time, so that a new one compiles nothing. */
  readonly numbers?: Readonly<Record<N, number>> | undefined;
  /** The number of independent pieces of work. Any thread may do any of them, in any order. */
  readonly chunks: number;
  /** Roughly how long all of them take on one thread. It decides how many threads share them. */
  readonly nanoseconds: number;
  /** The bytes of scratch memory that each thread needs. */
  readonly scratch?: number | undefined;
}

/**
 * A view, as generated code sees it. Sizes and strides are loads, so put them in a `local` before a loop.
 * @category Routines
 */
export interface WasmView {
  readonly dtype: DType;
  /** The size of each core dim. */
  readonly shape: readonly Code<"i32">[];
  /** The stride of each core dim, in bytes. */
  readonly strides: readonly Code<"i32">[];
  /** A new variable with the address of the cell at `indices` of one item. Indices that are left out are 0. */
  address(item: Int, ...indices: Int[]): Local;
}

/**
 * What the generator of a {@link WasmPass} writes its code with.
 * @category Routines
 */
export interface WasmCode<V extends string = string, N extends string = string> {
  readonly views: Readonly<Record<V, WasmView>>;
  /** One call of the code does the chunks from `begin` up to `end`. */
  readonly begin: Local;
  readonly end: Local;
  /** The address of this thread's scratch memory, aligned to 64 bytes. It keeps nothing between calls. */
  readonly scratch: Local;
  /** One of the pass's numbers. */
  number<T extends "i32" | "f32" | "f64">(name: N, type: T): Code<T>;
  /** Emits a statement that raises the fault numbered `fault`. The code goes on. */
  raise(fault: number): void;
  /**
   * Gives what emits `formula`, with the library's `exp` and the like, on vectors of `dtype`. Its constants are loaded
   * here, so call this before the loop, in the same function.
   */
  vectorize(dtype: "float32" | "float64", formula: (...lanes: Expr[]) => Expr): (...vectors: V128[]) => V128;
}

const VALUE_TYPES = { i32: "int32", f32: "float32", f64: "float64" } as const;

/** The runtime keeps compiled code for as long as its program lives. */
const programs = new BoundedCache<string, RoutineProgram>(512);

/** @internal A pass with its code, sizes and strides. */
export interface PreparedPass {
  readonly program: RoutineProgram;
  readonly job: Job;
}

/** All that a run needs of a view. */
type Start = Pick<View, "buffer" | "offset">;

function kernelOf(program: RoutineProgram, outputs: readonly Start[], scalars: readonly number[]): Kernel<WasmBuffer> {
  const kernel = { program, shape: NONE, inner: 0, inputs: NONE, outputs, counters: NONE, scalars };
  return kernel as unknown as Kernel<WasmBuffer>;
}

function viewCode({ dtype, batch }: View, start: Local, axes: Arguments["axes"][number]): WasmView {
  const core = axes.slice(batch.length);
  return {
    dtype,
    shape: core.map(({ size }) => size),
    strides: core.map(({ stride }) => stride),
    address(item, ...indices) {
      const [address, rest] = [local(start), local(item)];
      for (let d = batch.length - 1; d > 0; d--) {
        address.add(i32.mul(i32.rem_u(rest, axes[d].size), axes[d].stride));
        rest.set(i32.div_u(rest, axes[d].size));
      }
      if (batch.length > 0) address.set(stepped(address, rest, axes[0].stride));
      for (const [d, index] of indices.entries()) address.set(stepped(address, index, core[d].stride));
      return address;
    },
  };
}

function codeOf({ views, numbers = {} }: WasmPass, args: Arguments, share: Share): WasmCode {
  const starts = args.starts();
  const entries = Object.entries(views).map(([name, view], i) => [name, viewCode(view, starts[i], args.axes[i])]);
  return {
    ...share,
    views: Object.fromEntries(entries),
    number(name, type) {
      const index = Object.keys(numbers).indexOf(name);
      if (index < 0) throw new RangeError(`the pass has no number "${name}"; add it to numbers`);
      return args.scalar(index, VALUE_TYPES[type]) as Code<typeof type>;
    },
    raise: (fault) => i32.store(FAULT, fault),
    vectorize(dtype, formula) {
      const inputs = Array<RealDType>(formula.length).fill(dtype);
      const roots = [formula(...inputs.map((_, i) => load(i, dtype))).cast(dtype)];
      const emitter = new Emitter({ inputs, outputs: NONE }, args);
      const lanes = 16 / DTYPES[dtype].bytes;
      return (...vectors) => emitter.evaluate(roots, { lanes, loaded: vectors.map((each) => [local(each)]) })[0][0];
    },
  };
}

/**
 * The {@link Steps} of a routine on `wasm`. Each has finished when it returns.
 * @hideconstructor
 * @category Routines
 */
export class WasmSteps extends Steps {
  /**
   * Runs the code that `generate` emits with {@link asm}. It is generated once for each `variant` and for the dtypes and
   * ranks of the views, by the identity of `generate`: define that once, outside of the implementation. The code may
   * read 256 bytes past either end of a buffer. Nothing checks where it writes.
   * @example
   * ```ts
   * import { asm, type View, type WasmCode, type WasmSteps } from "stridewise/extend";
   *
   * function negate({ views: { x }, begin, end }: WasmCode<"x">) {
   *   asm.forRange(begin, end, 1, (item) => {
   *     const cell = x.address(item);
   *     asm.f32.store(cell, asm.f32.neg(asm.f32.load(cell)));
   *   });
   * }
   * const negateAll = (wasm: WasmSteps, x: View) =>
   *   wasm.run({ views: { x }, chunks: x.items, nanoseconds: x.items }, negate);
   * ```
   */
  run<V extends string, N extends string = never, W extends Variant = []>(
    pass: WasmPass<V, N>,
    generate: (code: WasmCode<NoInfer<V>, NoInfer<N>>, ...variant: W) => void,
    ...variant: W
  ): void {
    this.rerun(this.prepare(pass, generate, ...variant), Object.values(pass.views), Object.values(pass.numbers ?? {}));
  }

  /** @internal The part of {@link run} that depends on no buffer, offset or number. It is good for this backend's life. */
  prepare<V extends string, N extends string = never, W extends Variant = []>(
    pass: WasmPass<V, N>,
    generate: (code: WasmCode<NoInfer<V>, NoInfer<N>>, ...variant: W) => void,
    ...variant: W
  ): PreparedPass {
    const { views, numbers = {}, chunks, nanoseconds, scratch } = pass as WasmPass;
    if (!Number.isInteger(chunks) || chunks < 0 || !(nanoseconds >= 0)) {
      throw new RangeError(
        `a pass cannot have ${chunks} chunks that take ${nanoseconds} nanoseconds; give a whole number of chunks, and neither below 0`,
      );
    }
    const key = `${callKey(generate, variant)} ${signatureOf(views)} ${Object.keys(numbers)}`;
    const program = programs.obtain(key, () => ({ kind: "routine", key, canFault: true, inputs: NONE, outputs: NONE }));
    const operands = Object.values(views).map((view) => indexedOperand(view, NONE));
    const job = (this.backend as WasmBackend).runtime.job(kernelOf(program, operands, Object.values(numbers)), {
      variant: "",
      dims: NONE,
      values: {},
      chunks,
      nanoseconds,
      scratch,
      generate: (args, share) => generate(codeOf(pass as WasmPass, args, share), ...variant),
    });
    return { program, job };
  }

  /** @internal Runs a prepared pass on `views` and `numbers`, in the order of its own. It keeps its sizes and strides. */
  rerun({ program, job }: PreparedPass, views: readonly Start[], numbers: readonly number[]): void {
    const { runtime } = this.backend as WasmBackend;
    const kernel = kernelOf(program, views, numbers);
    if (job.chunks > 0) this.note(runtime.launch(() => runtime.run(job, kernel), kernel));
  }

  /**
   * The whole buffer of `view` as a typed array, to read and write in place until the next step or allocation. The
   * view's cells lie at its `offset` and strides.
   * @example
   * ```ts
   * import type { View, WasmSteps } from "stridewise/extend";
   *
   * const hasConverged = (wasm: WasmSteps, error: View) => Number(wasm.array(error)[error.offset]) < 1e-6;
   * ```
   */
  array(view: View): StoredArray {
    return (this.backend as WasmBackend).runtime.heap.expose([view.buffer as WasmBuffer])[0];
  }
}
