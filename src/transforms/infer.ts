import type { DType } from "../core/dtypes.js";
import { checkFunction, checkSynchronous } from "../core/scope.js";
import type { Tensor } from "../core/tensor.js";
import { isPlainObject, mapTensors, Tree } from "../core/tree.js";
import { uninitialized } from "../ops/framework/fresh.js";
import * as arg from "../ops/framework/parsers.js";
import { denseLayout } from "../views/layout.js";
import type { Shape } from "../views/shape.js";
import { PureTrace } from "./pure.js";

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
const SPEC = { shape: arg.shape, dtype: arg.optional(arg.anyDType, "float32") };

function isSpec(value: unknown): boolean {
  return isPlainObject(value) && Array.isArray(value.shape);
}

function tensorLike(spec: unknown): Tensor {
  const { shape, dtype } = arg.parseOptions(OP, SPEC, spec);
  return uninitialized(OP, denseLayout(shape), dtype);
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
  const trace = new PureTrace(OP);
  let result: unknown;
  const call = (args: unknown[]): void => {
    result = mapTensors(checkSynchronous(OP, fn(...(args as A))), ({ shape, dtype }) => ({ shape: [...shape], dtype }));
  };
  const body = (): void => {
    const tree = new Tree<unknown[]>(specs, (value, isShared) =>
      !isShared && isSpec(value) ? tensorLike(value) : value,
    );
    const standIns = tree.tensors.map((x) => (trace.locals.has(x.storage) ? x : trace.standInFor(x.checkAny(OP))));
    tree.lend(OP, standIns, call);
  };
  try {
    trace.closing(() => trace.run(body));
    return result as never;
  } finally {
    trace.release();
  }
}
