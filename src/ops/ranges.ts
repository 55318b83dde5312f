// Tensors whose values follow from their indices.

import { operandOf } from "../core/dispatch.js";
import type { DType } from "../core/dtypes.js";
import { DTYPES } from "../core/dtypes.js";
import { elementOf, parseValues } from "../core/host.js";
import { settings } from "../core/settings.js";
import { checkBytes } from "../core/storage.js";
import type { Tensor } from "../core/tensor.js";
import { memoize } from "../kernels/cache.js";
import { counter } from "../kernels/expr.js";
import type { MapProgram } from "../kernels/program.js";
import { defineProgram } from "../kernels/program.js";
import { denseLayout } from "../views/layout.js";
import { checkInteger, checkLimits } from "../views/shape.js";
import type { Call } from "./framework/call.js";
import { filled, uploaded } from "./framework/fresh.js";
import { ANY_CREATION, CREATION, make } from "./framework/making.js";
import * as arg from "./framework/parsers.js";
import type { Chosen, CreationOptions } from "./framework/types.js";

const finite = arg.parser<number>("a finite number", Number.isFinite);

const counting = memoize(
  (dtype: DType): MapProgram =>
    defineProgram({ kind: "map", inputs: [], outputs: [dtype], values: [counter(0).cast(DTYPES[dtype].valueType)] }),
);

/** `count` values, which are worked out in doubles and rounded once, as a GPU could not do. */
function tabulated(op: string, count: number, dtype: DType, valueAt: (i: number) => number): Tensor {
  const layout = denseLayout(checkLimits(op, [count]));
  const values = new Float64Array(checkBytes(op, dtype, count));
  for (let i = 0; i < count; i++) values[i] = valueAt(i);
  return uploaded(op, parseValues(op, values, dtype).data, layout, dtype);
}

/** `count` values from `start` on, `step` apart, the i-th of which is `valueAt(i)`. */
function progression(
  call: Call,
  count: number,
  start: number,
  step: number,
  dtype: DType,
  valueAt: (i: number) => number,
): Tensor {
  const shape = checkLimits(call.op, [count]);
  const last = valueAt(count - 1);
  if (count > 0) for (const end of [start, last]) elementOf(call.op, end, dtype);
  if ([start, step, last].every((value) => value === (value | 0))) {
    const result = call.empty(shape, dtype);
    call.launch({
      program: counting(dtype),
      shape,
      outputs: [operandOf(result)],
      counters: [{ offset: start, strides: [step] }],
    });
    return result;
  }
  return tabulated(call.op, count, dtype, valueAt);
}

/** The positional arguments, of which there may be `most`, and the options that follow them. */
function splitOptions(
  op: string,
  given: unknown[],
  most: number,
  known = CREATION,
): [unknown[], arg.Parsed<typeof CREATION>] {
  const last = given.findLastIndex((value) => value !== undefined);
  const hasOptions = last >= most || arg.isOptions(given[last]);
  return [hasOptions ? given.slice(0, last) : given, arg.parseOptions(op, known, hasOptions ? given[last] : undefined)];
}

/**
 * The numbers from `start` inclusive to `end` exclusive, `step` apart. By default `start` is 0, `step` is 1, and the
 * dtype is `float32`.
 *
 * @example
 * ```ts
 * console.log(sw.arange(3).toArray()); // [0, 1, 2]
 * console.log(sw.arange(10, 0, -4, { dtype: "int32" }).toArray()); // [10, 6, 2]
 * ```
 * @throws {@link TensorError} if a number is not finite, `step` is 0 or leads away from `end`, or a value does not fit
 * an integer dtype.
 * @category Creation
 */
export function arange<D extends DType = "float32">(end: number, options?: CreationOptions<D>): Tensor<Chosen<D>>;
export function arange<D extends DType = "float32">(
  start: number,
  end: number,
  options?: CreationOptions<D>,
): Tensor<Chosen<D>>;
export function arange<D extends DType = "float32">(
  start: number,
  end: number,
  step?: number,
  options?: CreationOptions<D>,
): Tensor<Chosen<D>>;
export function arange(...given: unknown[]): Tensor {
  const op = "arange";
  const [[first, second, third = 1], options] = splitOptions(op, given, 3);
  const start = second === undefined ? 0 : finite(op, "start", first);
  const end = finite(op, "end", second ?? first);
  const step = finite(op, "step", third);
  return make(op, options, (call, dtype = settings.defaultFloat) => {
    const count = Math.ceil((end - start) / step);
    if (step === 0 || (end - start) * step < 0)
      call.refuse(`steps of ${step} do not lead from ${start} to ${end}; change the step`);
    return progression(call, count || 0, start, step, dtype, (i) => start + i * step);
  });
}

/** The gap between `steps` evenly spaced numbers, and the i-th of them. */
function spacing(op: string, start: number, end: number, steps: number): [number, (i: number) => number] {
  const count = checkInteger(op, "steps", steps, 0);
  const step = (finite(op, "end", end) - finite(op, "start", start)) / Math.max(count - 1, 1);
  // Each half counts from its own end, so that both ends are exact.
  return [step, (i) => (i < count / 2 ? start + i * step : end - (count - 1 - i) * step)];
}

/**
 * `steps` evenly spaced numbers from `start` to `end`, both included.
 *
 * @example
 * ```ts
 * console.log(sw.linspace(0, 1, 5).toArray()); // [0, 0.25, 0.5, 0.75, 1]
 * ```
 * @throws {@link TensorError} if a bound is not finite, or `steps` is not a whole number of at least 0.
 * @category Creation
 */
export function linspace<D extends DType = "float32">(
  start: number,
  end: number,
  steps: number,
  options?: CreationOptions<D>,
): Tensor<Chosen<D>> {
  const op = "linspace";
  const [step, valueAt] = spacing(op, start, end, steps);
  return make(op, arg.parseOptions(op, CREATION, options), (call, dtype = settings.defaultFloat) =>
    progression(call, steps, start, step, dtype, valueAt),
  );
}

/**
 * The options of {@link logspace}.
 * @category Options
 */
export interface LogspaceOptions<D extends DType = DType> extends CreationOptions<D> {
  /** 10 by default. */
  readonly base?: number | undefined;
}

const LOGSPACE = { ...CREATION, base: arg.optional(finite, 10) };

/**
 * `base` to the power of each number of {@link linspace}.
 *
 * @example
 * ```ts
 * console.log(sw.logspace(0, 3, 4).toArray()); // [1, 10, 100, 1000]
 * ```
 * @throws {@link TensorError} if a number is not finite, `steps` is not a whole number of at least 0, or a value does
 * not fit an integer dtype.
 * @category Creation
 */
export function logspace<D extends DType = "float32">(
  start: number,
  end: number,
  steps: number,
  options?: LogspaceOptions<D>,
): Tensor<Chosen<D>> {
  const op = "logspace";
  const [, exponentAt] = spacing(op, start, end, steps);
  const parsed = arg.parseOptions(op, LOGSPACE, options);
  const valueAt = (i: number): number => parsed.base ** exponentAt(i);
  return make(op, parsed, (_, dtype = settings.defaultFloat) => {
    if (steps > 0) for (const i of [0, steps - 1]) elementOf(op, valueAt(i), dtype);
    return tabulated(op, steps, dtype, valueAt);
  });
}

/**
 * A matrix with ones on its diagonal and zeros elsewhere; square, unless `columns` is given.
 *
 * @example
 * ```ts
 * console.log(sw.eye(2, 3).toArray()); // [[1, 0, 0], [0, 1, 0]]
 * ```
 * @throws {@link TensorError} if a size is not a whole number of at least 0.
 * @category Creation
 */
export function eye<D extends DType = "float32">(rows: number, options?: CreationOptions<D>): Tensor<Chosen<D>>;
export function eye<D extends DType = "float32">(
  rows: number,
  columns?: number,
  options?: CreationOptions<D>,
): Tensor<Chosen<D>>;
export function eye(...given: unknown[]): Tensor {
  const [[rows, columns = rows], options] = splitOptions("eye", given, 2, ANY_CREATION);
  const shape = arg.shape("eye", "the shape", [rows, columns]);
  return make("eye", options, (_, dtype = settings.defaultFloat) => {
    const result = filled("eye", shape, dtype, 0);
    result.diagonal().fill_(1);
    return result;
  });
}
