import { within } from "../core/context.js";
import type { DType } from "../core/dtypes.js";
import { TensorError } from "../core/errors.js";
import { checkFunction, checkSynchronous, scope } from "../core/scope.js";
import { Tensor } from "../core/tensor.js";
import { checkDepth, isPlainObject, mapTensors } from "../core/tree.js";
import { uninitialized } from "../ops/framework/fresh.js";
import * as arg from "../ops/framework/parsers.js";
import { Trace, Untraceable } from "../tracing/trace.js";
import { denseLayout } from "../views/layout.js";
import type { Shape } from "../views/shape.js";

/**
 * What is known of a tensor without its data.
 * @category Compiling
 */
export interface TensorSpec {
  readonly shape: Shape;
  /** `float32` by default. */
  readonly dtype?: DType;
}

/**
 * `T` with `S` in the place of each tensor.
 * @category Compiling
 */
export type WithSpecs<T, S> = T extends Tensor
  ? S
  : T extends (...args: never[]) => unknown
    ? T
    : { [K in keyof T]: WithSpecs<T[K], S> };

const OP = "infer";
const SPEC = { shape: arg.shape, dtype: arg.optional(arg.dtype, "float32") };

function standIns(trace: Trace, value: unknown, depth = 0): unknown {
  checkDepth(OP, depth);
  if (value instanceof Tensor) return trace.standInFor(value.check(OP));
  if (Array.isArray(value)) return value.map((item) => standIns(trace, item, depth + 1));
  if (!isPlainObject(value)) return value;
  if (Array.isArray(value.shape)) {
    const { shape, dtype } = arg.parseOptions(OP, SPEC, value);
    return uninitialized(OP, denseLayout(shape), dtype);
  }
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, standIns(trace, item, depth + 1)]));
}

/**
 * The shapes and dtypes of what `fn` would return, found without data and without running a kernel. In `specs`, a
 * tensor or `{ shape, dtype }` stands for each tensor argument.
 *
 * @example
 * ```ts
 * const result = sw.infer((x: sw.Tensor) => x.argmax(1), { shape: [50_000, 1000] });
 * console.log(result); // { shape: [50000], dtype: "int32" }
 * ```
 * @throws {@link TensorError} if `fn` would refuse such tensors, or reads their values.
 * @category Compiling
 */
export function infer<A extends unknown[], R>(
  fn: (...args: A) => R,
  ...specs: NoInfer<WithSpecs<A, TensorSpec>> & unknown[]
): WithSpecs<R, Required<TensorSpec>> {
  checkFunction(OP, fn);
  const trace = new Trace(OP);
  try {
    return scope(() => {
      const result = within({ tracer: trace }, () => checkSynchronous(OP, fn(...(standIns(trace, specs) as A))));
      return mapTensors(OP, result, ({ shape, dtype }) => ({ shape: [...shape], dtype })) as never;
    });
  } catch (error) {
    throw error instanceof Untraceable ? new TensorError(OP, `the function cannot be traced: ${error.message}`) : error;
  } finally {
    trace.close();
  }
}
