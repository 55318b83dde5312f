// Whole matrices of derivatives: `vmap` over the vjp or the jvp, with the rows of an identity matrix as examples.

import { Linearization } from "../autograd/linearization.js";
import { isFloat } from "../core/dtypes.js";
import { callInScope, checkFunction } from "../core/scope.js";
import type { Tensor } from "../core/tensor.js";
import { filled } from "../ops/framework/fresh.js";
import { vmap } from "./vmap.js";

/** Forward mode walks the tape twice, so it pays only where results have this many times the cells of the inputs. */
const FORWARD_FROM = 2;

/**
 * `R` with `P` in the place of each tensor.
 * @category Transforms
 */
export type Derivatives<R, P> = R extends Tensor
  ? P extends Tensor
    ? Tensor
    : P
  : { [K in keyof R]: Derivatives<R[K], P> };

type LinearMap = (vectors: readonly (Tensor | undefined)[]) => Tensor[];

function cellsOf(tensors: readonly Tensor[]): number {
  return tensors.reduce((sum, { dtype, numel }) => (isFloat(dtype) ? sum + numel : sum), 0);
}

/** For each float among `sources`, what `map` makes of each of its unit vectors, with one more dim in front for those. */
function imagesOf(op: string, map: LinearMap, sources: readonly Tensor[]): (Tensor[] | undefined)[] {
  return sources.map(({ shape, numel, dtype, storage }, i) => {
    if (!isFloat(dtype)) return undefined;
    const basis = filled(op, [numel, numel], dtype, 0, storage.device);
    basis.diagonal().fill_(1);
    const alone = (vector: Tensor): Tensor[] => map(sources.map((_, j) => (i === j ? vector : undefined)));
    return vmap(alone)(basis.view([numel, ...shape]));
  });
}

function jacobianOf(op: string, linear: Linearization<unknown, unknown>): unknown {
  const { inputs, outputs } = linear;
  const [xs, ys] = [inputs, outputs].map(({ tensors }) => tensors.map((tensor) => tensor.check(op)));
  const isTall = cellsOf(ys) > FORWARD_FROM * cellsOf(xs) && !linear.hasUserRules;
  const images = isTall ? imagesOf(op, linear.pushforward(), xs) : imagesOf(op, (grads) => linear.pull(grads), ys);
  const blockOf = (y: Tensor, row: number, x: Tensor, column: number): Tensor => {
    const block = isTall ? images[column]?.[row].movedim(0, -1) : images[row]?.[column];
    const shape = [...y.shape, ...x.shape];
    return block?.reshape(shape).contiguous() ?? filled(op, shape, x.dtype, 0, x.storage.device);
  };
  return outputs.with(ys.map((y, row) => inputs.with(xs.map((x, column) => blockOf(y, row, x, column)))));
}

function jacobianAs<P, A extends unknown[], R>(
  op: string,
  fn: (parameters: P, ...rest: A) => R,
): (parameters: P, ...rest: A) => Derivatives<R, P> {
  checkFunction(op, fn);
  return function (this: unknown, parameters, ...rest) {
    const bound = (inputs: P): [R] => [fn.call(this, inputs, ...rest)];
    const call = (): unknown => jacobianOf(op, new Linearization(op, bound, parameters));
    return callInScope(op, call, this, [parameters, ...rest]) as Derivatives<R, P>;
  };
}

/**
 * A function that gives every derivative of `fn` by its first argument. For a result of shape `[...m]` and an argument
 * of shape `[...n]` that has shape `[...m, ...n]`. Where those are nested, each tensor of the result is replaced by the
 * whole form of the argument. It works in reverse or in forward mode, whichever is less work.
 *
 * @example
 * ```ts
 * const slopes = sw.jacobian((x: sw.Tensor) => x.cumprod(0));
 * console.log(slopes(sw.tensor([2, 3])).toArray()); // [[1, 0], [3, 2]]
 * ```
 * @throws {@link TensorError} from a call, if the first argument or the result holds no tensor.
 * @category Transforms
 */
export function jacobian<P, A extends unknown[], R>(
  fn: (parameters: P, ...rest: A) => R,
): (parameters: P, ...rest: A) => Derivatives<R, P> {
  return jacobianAs("jacobian", fn);
}

/**
 * The {@link jacobian} of the Jacobian. For a `fn` from shape `[...n]` to one float, that has shape `[...n, ...n]`.
 *
 * @example
 * ```ts
 * const curvature = sw.hessian((x: sw.Tensor) => x.prod().square());
 * console.log(curvature(sw.tensor([2, 3])).toArray()); // [[18, 24], [24, 8]]
 * ```
 * @throws {@link TensorError} from a call, if the first argument or the result holds no tensor.
 * @category Transforms
 */
export function hessian<P, A extends unknown[], R>(
  fn: (parameters: P, ...rest: A) => R,
): (parameters: P, ...rest: A) => Derivatives<Derivatives<R, P>, P> {
  return jacobianAs("hessian", jacobianAs("hessian", fn));
}
