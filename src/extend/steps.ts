// What a routine's implementation can ask of any backend: scratch memory, and the backend's own kernels on views.

import { copyProgram } from "../core/dispatch.js";
import type { DType, RealDType, StoredArray } from "../core/dtypes.js";
import { DTYPES } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import { checkBytes } from "../core/storage.js";
import type { Backend, Fault, Outcome } from "../kernels/backend.js";
import { memoize } from "../kernels/cache.js";
import { castForStore } from "../kernels/conversions.js";
import type { Expr, Value } from "../kernels/expr.js";
import { load, scalar, toValue } from "../kernels/expr.js";
import type { Kernel, Operand } from "../kernels/kernel.js";
import { NONE } from "../kernels/kernel.js";
import { isIdle, plan } from "../kernels/planner.js";
import type { Program } from "../kernels/program.js";
import { defineProgram } from "../kernels/program.js";
import { isPromise } from "../kernels/promises.js";
import { broadcastStrides, denseStrides, Layout } from "../views/layout.js";
import type { Shape } from "../views/shape.js";
import { broadcastsTo, countOf, sameList } from "../views/shape.js";
import { callKey, tablesOf } from "./tables.js";
import { View } from "./view.js";

/**
 * The choices that shape generated code or a table. They are part of a cache's key, so they should have few values.
 * @category Routines
 */
export type Variant = readonly (string | number | boolean)[];

/**
 * The factors of {@link Steps.matmul}.
 * @category Options
 */
export interface ProductFactors {
  /** Of the product; 1 by default. */
  readonly alpha?: number | undefined;
  /** Of what the target holds. By default 0, and the target is then not read. */
  readonly beta?: number | undefined;
}

const gemmProgram = memoize((dtype: DType, adds: boolean) =>
  defineProgram({ kind: "gemm", inputs: adds ? [dtype, dtype, dtype] : [dtype, dtype], outputs: [dtype] }),
);

/** The strides with which `sizes` broadcast to `to`. */
function stretched(sizes: Shape, strides: readonly number[], to: Shape): readonly number[] {
  if (sameList(sizes, to)) return strides;
  if (!broadcastsTo(sizes, to)) throw new RangeError(`a view of ${show(sizes)} does not broadcast to ${show(to)}`);
  return broadcastStrides(new Layout(sizes, strides, 0), to);
}

/** `view` in a loop over `batch` and then some dims, along which it steps by `strides`. */
function stepping(view: View, batch: Shape, strides: readonly number[]): Operand<unknown> {
  const { buffer, offset } = view;
  return { buffer, offset, strides: [...stretched(view.batch, view.batchStrides, batch), ...strides], lookup: NONE };
}

/**
 * The steps of one launch of a routine. Each sees what the earlier ones wrote. No step may write a cell that it reads
 * for another cell.
 * @hideconstructor
 * @category Routines
 */
export class Steps {
  readonly backend: Backend;
  readonly #batch: Shape;
  readonly #scratch: unknown[] = [];
  readonly #outcomes: Outcome[] = [];

  constructor(backend: Backend, batch: Shape) {
    this.backend = backend;
    this.#batch = batch;
  }

  /**
   * Row-major memory with any contents: `shape` for each item of `batch`, which by default is the routine's.
   * @example
   * ```ts
   * import type { Steps } from "stridewise/extend";
   *
   * const roomFor = (steps: Steps, n: number) => steps.scratch("float32", [n, n]);
   * ```
   */
  scratch(dtype: DType, shape: Shape, batch: Shape = this.#batch): View {
    const sizes = [...batch, ...shape];
    const buffer = this.backend.allocate(dtype as RealDType, checkBytes("scratch", dtype, countOf(sizes)));
    this.#scratch.push(buffer);
    const batchStrides = denseStrides(sizes);
    const strides = batchStrides.splice(batch.length);
    return new View(buffer, dtype, { offset: 0, batch, batchStrides, shape, strides });
  }

  /**
   * What `make(...variant)` gives, as a vector to read. The backend keeps the latest 256 tables, up to 64 MiB, by the
   * identity of `make`: define that once, outside of the implementation.
   * @example
   * ```ts
   * import type { Steps } from "stridewise/extend";
   *
   * const cosines = (n: number) => Float32Array.from({ length: n }, (_, k) => Math.cos((2 * Math.PI * k) / n));
   * const twiddlesFor = (steps: Steps, n: number) => steps.table(cosines, n);
   * ```
   */
  table<V extends Variant>(make: (...variant: V) => StoredArray, ...variant: V): View {
    return tablesOf(this.backend).obtain(callKey(make, variant), () => make(...variant));
  }

  /**
   * Copies `source` to `target`, broadcasting and casting it.
   * @example
   * ```ts
   * import type { Steps, View } from "stridewise/extend";
   *
   * const transpose = (steps: Steps, target: View, a: View) => steps.copy(target, a.mT);
   * ```
   */
  copy(target: View, source: View): void {
    this.#launchMap(copyProgram(source.dtype, target.dtype), target, [source]);
  }

  /**
   * Sets each cell of `target` to `formula` of the cells of `sources`, which broadcast to it. A number among them
   * arrives at run time, in the target's type.
   * @example
   * ```ts
   * import type { Steps, View } from "stridewise/extend";
   *
   * const divide = (steps: Steps, column: View, pivot: View) => steps.map(column, [column, pivot], (x, y) => x.div(y));
   * ```
   */
  map(target: View, sources: readonly (View | number)[], formula: (...cells: Expr[]) => Expr): void {
    const { valueType } = DTYPES[target.dtype];
    const views: View[] = [];
    const scalars: Value[] = [];
    const cells = sources.map((source) =>
      typeof source === "number"
        ? scalar(scalars.push(toValue(source, valueType)) - 1, valueType)
        : load(views.push(source) - 1, source.dtype),
    );
    const values = [castForStore(formula(...cells), target.dtype)];
    const program = defineProgram({
      kind: "map",
      inputs: views.map(({ dtype }) => dtype),
      outputs: [target.dtype],
      values,
    });
    this.#launchMap(program, target, views, scalars);
  }

  /**
   * `target = alpha·a·b + beta·target` by the backend's own product, for `[m, k]` and `[k, n]` of the target's dtype.
   * @example
   * ```ts
   * import type { Steps, View } from "stridewise/extend";
   *
   * const update = (steps: Steps, rest: View, l: View) => steps.matmul(rest, l, l.mT, { alpha: -1, beta: 1 });
   * ```
   */
  matmul(target: View, a: View, b: View, { alpha = 1, beta = 0 }: ProductFactors = {}): void {
    const { batch, dtype } = target;
    const [[m, k], n] = [a.shape, b.shape[1]];
    const fits = a.shape.length === 2 && sameList(b.shape, [k, n]) && sameList(target.shape, [m, n]);
    if (!fits || a.dtype !== dtype || b.dtype !== dtype) {
      const [left, right, product] = [a, b, target].map((view) => view.dtype + show(view.shape));
      throw new RangeError(`cannot multiply ${left} by ${right} into ${product}`);
    }
    const output = stepping(target, batch, [...target.strides, 0]);
    const factors = [stepping(a, batch, [a.strides[0], 0, a.strides[1]]), stepping(b.mT, batch, [0, ...b.mT.strides])];
    this.launch({
      program: gemmProgram(dtype, beta !== 0),
      shape: [...batch, m, n, k],
      inner: 3,
      inputs: beta === 0 ? factors : [...factors, output],
      outputs: [output],
      counters: NONE,
      scalars: [alpha, beta].map((factor) => toValue(factor, DTYPES[dtype].valueType)),
    });
  }

  /**
   * Runs any kernel of `stridewise/plugin` that the backend has. Its dims need not be merged or ordered.
   * @example
   * ```ts
   * import type { Steps } from "stridewise/extend";
   * import type { Kernel } from "stridewise/plugin";
   *
   * const runAll = (steps: Steps, kernels: Kernel<unknown>[]) => kernels.forEach((kernel) => steps.launch(kernel));
   * ```
   */
  launch(kernel: Kernel<unknown>): void {
    if (isIdle(kernel)) return;
    const planned = plan(kernel, (buffer) => buffer);
    const run = this.backend.kernels?.[kernel.program.kind] as ((planned: Kernel<unknown>) => Outcome) | undefined;
    if (run === undefined || this.backend.accepts?.(planned) === false) {
      throw new Error(`the backend has no ${kernel.program.kind} kernel for this step`);
    }
    this.note(run(planned));
  }

  /** @internal Takes note of a step's outcome. */
  note(outcome: Outcome): void {
    if (outcome) this.#outcomes.push(outcome);
  }

  /** @internal Runs an implementation, frees its scratch memory, and gives the first fault of its steps. */
  complete(implementation: () => Outcome): Outcome {
    try {
      this.note(implementation());
    } catch (error) {
      // The error stands for the whole launch, and nothing else will wait for the earlier steps.
      void Promise.allSettled(this.#outcomes);
      throw error;
    } finally {
      for (const buffer of this.#scratch.splice(0)) this.backend.free(buffer);
      tablesOf(this.backend).trim();
    }
    const outcomes = this.#outcomes;
    return outcomes.some(isPromise)
      ? Promise.all(outcomes).then((faults: Fault[]) => faults.find(Boolean))
      : outcomes[0];
  }

  #launchMap(program: Program, target: View, sources: readonly View[], scalars: readonly Value[] = NONE): void {
    const { batch, shape } = target;
    const operandOf = (view: View): Operand<unknown> =>
      stepping(view, batch, stretched(view.shape, view.strides, shape));
    this.launch({
      program,
      shape: [...batch, ...shape],
      inner: 0,
      inputs: sources.map(operandOf),
      outputs: [operandOf(target)],
      counters: NONE,
      scalars,
    });
  }
}
