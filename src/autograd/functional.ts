// Gradients as functions of functions.

import { context, within } from "../core/context.js";
import { isFloat } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import { checkFunction, checkSynchronous, scope } from "../core/scope.js";
import { GradNode } from "../core/tape.js";
import { checkTensor, Tensor } from "../core/tensor.js";
import { mapTensors } from "../core/tree.js";
import { filled } from "../ops/framework/fresh.js";
import { edgeTo, isTracked, unaryNode, unchanged } from "../ops/framework/rules.js";
import { exclusive, isLeaf, nodesBehind, propagate } from "./engine.js";

/** `x` with a history that starts here. If `x` has one, a derivative around this one goes on through it. */
function watched(op: string, x: Tensor): Tensor {
  if (!isFloat(x.check(op).dtype)) return x;
  const input = new Tensor(x.storage, x.layout);
  if (!isTracked(x)) return input.becomeLeaf(op);
  const node = unaryNode(op, x.edge, unchanged);
  node.isParameter = true;
  input.setEdge(edgeTo(node, input));
  return input;
}

function differentiate<P>(op: string, fn: (parameters: P) => Tensor, parameters: P): [Tensor, P] {
  const firstNode = GradNode.count;
  const goals: (GradNode | undefined)[] = [];
  const inputOf = (x: Tensor): Tensor => {
    const input = watched(op, x);
    goals.push(input.edge?.node);
    // The goal must outlast a tensor that `fn` writes to or releases.
    return goals.at(-1) ? within({ gradEnabled: true }, () => input.view(input.shape)) : input;
  };
  // It would come back as it is, with its weights where their gradients are looked for.
  const inputs = mapTensors(op, parameters, inputOf, (leaf) => {
    if (typeof leaf !== "object" || leaf === null) return;
    const remedy = "keep parameters in arrays and plain objects, and pass the rest as later arguments";
    throw new TensorError(op, `the first argument holds a class's instance, which has no gradient; ${remedy}`);
  });
  if (goals.length === 0)
    throw new TensorError(op, `the first argument, ${show(parameters)}, holds no tensor; put the parameters first`);
  const value = checkTensor(
    op,
    "the function's result",
    checkSynchronous(
      op,
      within({ gradEnabled: true }, () => fn(inputs)),
    ),
  );
  if (value.numel !== 1 || !isFloat(value.dtype)) {
    throw new TensorError(op, `the function gave ${value.summary}; it must give one float, such as a sum or mean`);
  }

  const own = new Set(goals);
  const isGoal = (node: GradNode): boolean => own.has(node);
  const seeds = value.edge
    ? [{ edge: value.edge, grad: filled(op, value.shape, value.dtype, 1, value.storage.device) }]
    : [];
  // The gradients need histories only if a derivative around this one may ask for them.
  const comesFromOutside = (node: GradNode): boolean => (isGoal(node) ? !isLeaf(node) : node.serial < firstNode);
  const createGraph =
    context.gradEnabled &&
    nodesBehind(
      seeds.map(({ edge }) => edge.node),
      (node) => isGoal(node) || node.serial < firstNode,
    ).some(comesFromOutside);
  const grads = new Map<GradNode | undefined, Tensor>();
  propagate(
    seeds,
    { op, isGoal, createGraph, retainGraph: createGraph },
    (goal, grad) => void grads.set(goal, exclusive(grad)),
  );

  let next = 0;
  const gradientOf = ({ shape, dtype, storage }: Tensor): Tensor =>
    grads.get(goals[next++]) ?? filled(op, shape, dtype, 0, storage.device);
  return [createGraph ? value : value.detach(), mapTensors(op, parameters, gradientOf)];
}

/**
 * A function that gives `[value, gradient]`: what `fn` gives, which must be one float, and its gradient by the first
 * argument. That may be nested arrays and plain objects of tensors, and the gradient has the same form.
 *
 * @example
 * ```ts
 * const loss = ({ w }: { w: sw.Tensor }, x: sw.Tensor) => w.mul(x).sum();
 * const [value, { w }] = sw.valueAndGrad(loss)({ w: sw.ones([2]) }, sw.tensor([3, 4]));
 * console.log(value.item(), w.toArray()); // 7 [3, 4]
 * ```
 * @throws {@link TensorError} from a call, if the first argument holds no tensor or holds a class's instance, or `fn`
 * gives more than one cell.
 * @category Gradients
 */
export function valueAndGrad<P, A extends unknown[]>(
  fn: (parameters: P, ...rest: A) => Tensor,
): (parameters: P, ...rest: A) => [value: Tensor, gradient: P] {
  checkFunction("valueAndGrad", fn);
  return (parameters, ...rest) =>
    scope(() => differentiate("valueAndGrad", (inputs: P) => fn(inputs, ...rest), parameters));
}

/**
 * Like {@link valueAndGrad}, but gives only the gradient. Applied again, it gives higher derivatives.
 *
 * @example
 * ```ts
 * const curvature = sw.grad(sw.grad((x: sw.Tensor) => x.pow(3)));
 * console.log(curvature(sw.tensor(2)).item()); // 12
 * ```
 * @throws {@link TensorError} from a call, if the first argument holds no tensor or holds a class's instance, or `fn`
 * gives more than one cell.
 * @category Gradients
 */
export function grad<P, A extends unknown[]>(
  fn: (parameters: P, ...rest: A) => Tensor,
): (parameters: P, ...rest: A) => P {
  checkFunction("grad", fn);
  return (parameters, ...rest) => scope(() => differentiate("grad", (inputs: P) => fn(inputs, ...rest), parameters)[1]);
}
