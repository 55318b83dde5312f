// Gradients as functions of functions.

import { isFloat } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import { callInScope, checkFunction, checkSynchronous, closingOver, scope } from "../core/scope.js";
import type { Tensor } from "../core/tensor.js";
import { checkAnyTensor } from "../core/tensor.js";
import { namedTensors, Tree } from "../core/tree.js";
import { fusing } from "../graph/lazy.js";
import { Pacer } from "../graph/pacer.js";
import { filled } from "../ops/framework/fresh.js";
import * as arg from "../ops/framework/parsers.js";
import { Linearization } from "./linearization.js";

/**
 * The options of {@link grad} and {@link valueAndGrad}.
 * @category Options
 */
export interface GradOptions<H extends boolean = boolean> {
  /** Whether `fn` returns `[loss, aux]`. `aux` may be anything, and is handed on without being differentiated. */
  readonly hasAux?: H | undefined;
}

type Loss = (this: unknown, parameters: unknown, ...rest: unknown[]) => unknown;

const OPTIONS = { hasAux: arg.optional(arg.flag, false) };

function lossAndAux(op: string, returned: unknown, hasAux: boolean): [Tensor, unknown] {
  checkSynchronous(op, returned);
  if (hasAux && !(Array.isArray(returned) && returned.length === 2))
    throw new TensorError(op, `the function gave ${show(returned)}; with hasAux it must give [loss, aux]`);
  const [first, aux] = hasAux ? (returned as unknown[]) : [returned];
  if (Array.isArray(first))
    throw new TensorError(op, "the function gave an array; give one float, or [loss, aux] with { hasAux: true }");
  const loss = checkAnyTensor(op, "the function's result", first);
  if (loss.numel === 1 && isFloat(loss.dtype)) return [loss, aux];
  throw new TensorError(op, `the function gave ${loss.summary}; it must give one real float, such as a sum or mean`);
}

/** A function that gives what `pack` makes of `fn`'s value, gradient and auxiliary result. */
function differentiated(
  op: string,
  fn: Loss,
  options: unknown,
  pack: (value: Tensor, gradient: unknown, aux: [unknown] | []) => unknown,
): Loss {
  checkFunction(op, fn);
  const { hasAux } = arg.parseOptions(op, OPTIONS, options);
  function call(this: unknown, parameters: unknown, ...rest: unknown[]): unknown {
    const bound = (inputs: unknown): [Tensor, unknown] => lossAndAux(op, fn.call(this, inputs, ...rest), hasAux);
    const linear = new Linearization(op, bound, parameters);
    const [loss] = linear.outputs.tensors;
    const grads = linear.pull([filled(op, loss.layout.shape, loss.dtype, 1, loss.storage.device)], true);
    return pack(linear.handedOut(loss), linear.inputs.with(grads), hasAux ? [linear.handedOut(linear.aux)] : []);
  }
  return function (...args) {
    return callInScope(op, call, this, args);
  };
}

/**
 * A function that gives `[value, gradient]`: what `fn` gives, which must be one float, and its gradient by the first
 * argument. That may be tensors in nested arrays, objects, `Map`s and instances, and the gradient has the same form.
 * With `hasAux`, `fn` gives `[loss, aux]`, and the function `[[loss, aux], gradient]`.
 *
 * @example
 * ```ts
 * const loss = ({ w }: { w: sw.Tensor }, x: sw.Tensor) => w.mul(x).sum();
 * const [value, { w }] = sw.valueAndGrad(loss)({ w: sw.ones([2]) }, sw.tensor([3, 4]));
 * console.log(value.item(), w.toArray()); // 7 [3, 4]
 * ```
 * @throws {@link TensorError} from a call, if the first argument holds no tensor, or `fn` gives more than one cell.
 * @category Gradients
 */
export function valueAndGrad<P, A extends unknown[], X>(
  fn: (parameters: P, ...rest: A) => readonly [loss: Tensor, aux: X],
  options: Required<GradOptions<true>>,
): (parameters: P, ...rest: A) => [value: [loss: Tensor, aux: X], gradient: P];
export function valueAndGrad<P, A extends unknown[]>(
  fn: (parameters: P, ...rest: A) => Tensor,
  options?: GradOptions<false>,
): (parameters: P, ...rest: A) => [value: Tensor, gradient: P];
export function valueAndGrad(fn: Loss, options?: GradOptions): Loss {
  return differentiated("valueAndGrad", fn, options, (value, grads, aux) => [
    aux.length ? [value, ...aux] : value,
    grads,
  ]);
}

/**
 * Like {@link valueAndGrad}, but gives only the gradient or, with `hasAux`, `[gradient, aux]`. Applied again, it gives
 * higher derivatives.
 *
 * @example
 * ```ts
 * const curvature = sw.grad(sw.grad((x: sw.Tensor) => x.pow(3)));
 * console.log(curvature(sw.tensor(2)).item()); // 12
 * ```
 * @throws {@link TensorError} from a call, if the first argument holds no tensor, or `fn` gives more than one cell.
 * @category Gradients
 */
export function grad<P, A extends unknown[], X>(
  fn: (parameters: P, ...rest: A) => readonly [loss: Tensor, aux: X],
  options: Required<GradOptions<true>>,
): (parameters: P, ...rest: A) => [gradient: P, aux: X];
export function grad<P, A extends unknown[]>(
  fn: (parameters: P, ...rest: A) => Tensor,
  options?: GradOptions<false>,
): (parameters: P, ...rest: A) => P;
export function grad(fn: Loss, options?: GradOptions): Loss {
  return differentiated("grad", fn, options, (_, grads, aux) => (aux.length ? [grads, ...aux] : grads));
}

/** The tensors of `given`, one for each of `tree`'s, in the order of those. */
function vectorsLike(op: string, name: string, given: unknown, tree: Tree): Tensor[] {
  const vectors = new Map(namedTensors(given));
  const { paths, tensors } = tree;
  if (vectors.size !== paths.length || !paths.every((path) => vectors.has(path))) {
    const [found, wanted] = [[...vectors.keys()], paths].map((keys) => (keys[0] === "" ? "alone" : `at ${show(keys)}`));
    throw new TensorError(op, `the ${name}s are ${found}; give one for each tensor, ${wanted}`);
  }
  return tensors.map((like, i) => {
    const vector = (vectors.get(paths[i]) as Tensor)[like.isComplex() ? "checkAny" : "check"](op);
    if (vector.isSize(like.shape) && vector.storage.device === like.storage.device) return vector;
    throw new TensorError(op, `${name} ${i} is ${vector.summary}; it needs the shape and backend of ${like.summary}`);
  });
}

/**
 * Reverse mode, for a result of any shape. It gives `[output, pull]`: what `fn` gives for `primals`, and a function
 * from a gradient for that output to the gradient of each primal. `pull` may be called again and again. Like a tensor,
 * it lasts until the scope that made it ends, unless that returns it or you {@link keep} it, or until its `dispose()`.
 *
 * @example
 * ```ts
 * const [product, pull] = sw.vjp((a: sw.Tensor, b: sw.Tensor) => a.mul(b), sw.tensor([2]), sw.tensor([3]));
 * const [byA, byB] = pull(sw.ones([1]));
 * console.log(product.item(), byA.item(), byB.item()); // 6 3 2
 * ```
 * @throws {@link TensorError} if the primals or the result hold no tensor; from `pull`, if its argument has not the
 * form and shapes of the output.
 * @category Transforms
 */
export function vjp<A extends unknown[], R>(
  fn: (...args: A) => R,
  ...primals: A
): [output: R, pull: ((grad: R) => A) & { dispose(): void }] {
  const op = "vjp";
  checkFunction(op, fn);
  const call = (): unknown => {
    const linear = new Linearization(op, (inputs: A) => [fn(...inputs)] as const, primals);
    const { inputs, outputs, handles } = linear;
    const pull = (grad: R): A =>
      scope(() => {
        for (const handle of handles) handle.checkAny(op);
        return inputs.with(linear.pull(vectorsLike(op, "gradient", grad, outputs)));
      });
    const dispose = (): void => handles.forEach((handle) => void handle.dispose());
    return [linear.handedOut(linear.result), closingOver(handles, Object.assign(pull, { dispose }))];
  };
  return callInScope(op, call, undefined, primals) as never;
}

const pacer = new Pacer();

/**
 * Forward mode. It gives `[output, tangent]`: what `fn` gives for `primals`, and how fast that changes as they move
 * along `tangents`. Both arrays have an item for each argument, of the same form and shapes.
 *
 * @example
 * ```ts
 * const [y, slope] = sw.jvp((x: sw.Tensor) => x.square(), [sw.tensor([1, 3])], [sw.ones([2])]);
 * console.log(y.toArray(), slope.toArray()); // [1, 9] [2, 6]
 * ```
 * @throws {@link TensorError} if the primals or the result hold no tensor, or a tangent does not suit its primal.
 * @category Transforms
 */
export function jvp<A extends unknown[], R>(
  fn: (...args: A) => R,
  primals: NoInfer<A>,
  tangents: NoInfer<A>,
): [output: R, tangent: R] {
  const op = "jvp";
  checkFunction(op, fn);
  if (!Array.isArray(primals) || !Array.isArray(tangents))
    throw new TensorError(op, "primals and tangents must be arrays, with an item for each argument");
  const vectors = vectorsLike(op, "tangent", tangents, new Tree(primals));
  const call = (): unknown => {
    const linear = new Linearization(op, (inputs: A) => [fn(...inputs)] as const, primals);
    // Captured, the vjp that the jvp is the transpose of is dead code, and never runs.
    const pushed = fusing(op, pacer, () => scope(() => linear.pushforward()(vectors)));
    return [linear.handedOut(linear.result), linear.outputs.with(pushed)];
  };
  return callInScope(op, call, undefined, primals) as never;
}
