import { context } from "../core/context.js";
import { isInexact } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import { checkFunction, checkSynchronous, scope } from "../core/scope.js";
import type { Backward } from "../core/tape.js";
import { GradNode, sectionBehind } from "../core/tape.js";
import { checkAnyTensor, Tensor } from "../core/tensor.js";
import { Tree, tensorsIn } from "../core/tree.js";
import { filled } from "../ops/framework/fresh.js";
import { copied, edgeTo, isTracked } from "../ops/framework/rules.js";
import { broadcastsTo } from "../views/shape.js";

const OP = "customGradient";

/**
 * The gradient of a {@link customGradient}: from the result's gradient, the result and the arguments, one for each
 * argument. In the array, `undefined` stands for zeros. The first argument's alone needs no array.
 * @category Gradients
 */
export type CustomBackward<A extends unknown[], R = Tensor> = (
  grad: R,
  result: R,
  ...args: A
) => Tensor | readonly (Tensor | undefined)[];

function checkedGradient(given: unknown, input: Tensor, index: number): Tensor {
  const grad = checkAnyTensor(OP, `gradient ${index}`, given);
  if (broadcastsTo(input.shape, grad.shape) && grad.storage.device === input.storage.device) return grad;
  const remedy = `give shape ${show(input.shape)} on ${input.backend}`;
  throw new TensorError(OP, `gradient ${index} (${grad.summary}) does not match its argument; ${remedy}`);
}

/** The node's inputs are the arguments, and then the results as `forward` computed them of the tensors that it captured. */
function backwardOf<A extends unknown[], R>(backward: CustomBackward<A, R>, result: Tree<R>, args: A): Backward {
  return (grads, wanted) => {
    if (!wanted.slice(0, args.length).includes(true)) return [...args.map(() => undefined), ...grads];
    // The rule may write to its gradients, which may be other tensors' too.
    const all = result.tensors.map(({ shape, dtype }, i) =>
      grads[i] ? copied(OP, grads[i]) : filled(OP, shape, dtype, 0),
    );
    const returned = checkSynchronous(OP, backward(result.with(all), result.with(result.tensors), ...args));
    const given = [returned ?? []].flat();
    if (wanted.slice(given.length, args.length).includes(true))
      throw new TensorError(
        OP,
        `the rule gave ${given.length} gradients for ${args.length} arguments; give one for each`,
      );
    const own = args.map((x, i) =>
      wanted[i] && given[i] != null ? checkedGradient(given[i], x as Tensor, i) : undefined,
    );
    return [...own, ...grads];
  };
}

function callWithRule<A extends unknown[], R>(forward: (...args: A) => R, backward: CustomBackward<A, R>, args: A): R {
  if (tensorsIn(args.filter((x) => !(x instanceof Tensor))).some(isTracked))
    throw new TensorError(OP, "a tensor inside an array or object would get no gradient; pass it as an argument");
  const firstNode = GradNode.count;
  const returned = checkSynchronous(OP, forward(...(args.map((x) => (isTracked(x) ? x.detach() : x)) as A)));
  const tree = new Tree(returned);
  const values = tree.tensors.map((value) => value.checkAny(OP));
  if (values.length === 0) checkAnyTensor(OP, "the result", returned);
  const ofCaptured = values.map(({ edge }) =>
    context.gradEnabled && edge && sectionBehind([edge], ({ serial }) => serial < firstNode).exits.length > 0
      ? edge
      : undefined,
  );
  const inputs = [...args.map((x) => (isTracked(x) ? x.edge : undefined)), ...ofCaptured];
  if (!inputs.some(Boolean) || !values.some(({ dtype }) => isInexact(dtype)))
    return tree.with(values.map((x) => x.detach()));

  // A write to a result that shares memory would change another tensor behind its history's back.
  const taken = new Set(tensorsIn(args).map(({ storage }) => storage));
  const results = values.map((value, i) => {
    const isShared = taken.has(value.storage) || ofCaptured[i] !== undefined;
    taken.add(value.storage);
    return isShared ? copied(OP, value.detach()) : value.detach();
  });
  const node = new GradNode(OP, inputs);
  node.hasUserRule = true;
  for (const [i, result] of results.entries()) if (isInexact(result.dtype)) result.setEdge(edgeTo(node, result, i));
  const save = (x: unknown): unknown => (x instanceof Tensor ? node.save(x.checkAny(OP), x.edge) : x);
  node.backward = backwardOf(backward, new Tree(tree.with(results.map(save))), args.map(save) as A);
  return tree.with(results);
}

/**
 * `forward`, with `backward` as its gradient by the arguments that are tensors. `forward` may give several tensors, in
 * an array or an object; `backward` then gets their gradients in the same form. A tensor that `forward` captures gets
 * its gradient by the ordinary rules of the operations in `forward`.
 *
 * @example
 * ```ts
 * const steep = sw.customGradient(
 *   (x: sw.Tensor) => x.sign(),
 *   (grad, _result, x) => grad.where(x.abs().le(1), 0),
 * );
 * console.log(sw.grad((x: sw.Tensor) => steep(x).sum())(sw.tensor([0.5, 2])).toArray()); // [1, 0]
 * ```
 * @throws {@link TensorError} from a call, if `forward` gives no tensor or a nested argument requires a gradient;
 * from a backward pass, if a gradient is missing or does not match its argument.
 * @category Gradients
 */
export function customGradient<A extends unknown[], R = Tensor>(
  forward: (...args: A) => R,
  backward: CustomBackward<A, NoInfer<R>>,
): (...args: A) => R {
  checkFunction(OP, forward);
  checkFunction(OP, backward);
  return function (this: unknown, ...args) {
    return scope(() => callWithRule(forward.bind(this), backward.bind(this), args));
  };
}
