import { within } from "../core/context.js";
import { isFloat } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import { checkFunction, checkSynchronous, scope } from "../core/scope.js";
import type { Backward } from "../core/tape.js";
import { GradNode } from "../core/tape.js";
import { checkTensor, Tensor } from "../core/tensor.js";
import { tensorsIn } from "../core/tree.js";
import { copied, edgeTo, isTracked } from "../ops/framework/rules.js";
import { broadcastsTo } from "../views/shape.js";

const OP = "customGradient";

/**
 * The gradient of a {@link customGradient}: from the result's gradient, the result and the arguments, one for each
 * argument. `undefined` stands for zeros, and an only argument's needs no array.
 * @category Gradients
 */
export type CustomBackward<A extends unknown[]> = (
  grad: Tensor,
  result: Tensor,
  ...args: A
) => Tensor | readonly (Tensor | undefined)[];

function backwardOf<A extends unknown[]>(backward: CustomBackward<A>, result: Tensor, args: A): Backward {
  return ([grad], wanted) => {
    const given = checkSynchronous(OP, backward(grad as Tensor, result, ...args));
    const grads = Array.isArray(given) ? given : [given];
    return args.map((arg, i) => {
      if (!wanted[i] || grads[i] == null) return undefined;
      const { shape, storage, summary } = checkTensor(OP, `gradient ${i}`, grads[i]);
      const input = arg as Tensor;
      if (broadcastsTo(input.shape, shape) && storage.device === input.storage.device) return grads[i];
      throw new TensorError(
        OP,
        `gradient ${i} (${summary}) does not suit its argument; give shape ${show(input.shape)} on ${input.backend}`,
      );
    });
  };
}

/**
 * `forward`, with `backward` as its gradient. Gradients flow to the arguments that are tensors, and not to tensors that
 * `forward` captures.
 *
 * @example
 * ```ts
 * const steep = sw.customGradient(
 *   (x: sw.Tensor) => x.sign(),
 *   (grad, _result, x) => grad.where(x.abs().le(1), 0),
 * );
 * console.log(sw.grad((x: sw.Tensor) => steep(x).sum())(sw.tensor([0.5, 2])).toArray()); // [1, 0]
 * ```
 * @throws {@link TensorError} from a call, if `forward` gives no tensor or a nested tensor requires a gradient;
 * from a backward pass, if a gradient does not
 * suit its argument.
 * @category Gradients
 */
export function customGradient<A extends unknown[]>(
  forward: (...args: A) => Tensor,
  backward: CustomBackward<A>,
): (...args: A) => Tensor {
  checkFunction(OP, forward);
  checkFunction(OP, backward);
  return (...args) =>
    scope(() => {
      if (tensorsIn(args.filter((arg) => !(arg instanceof Tensor))).some(isTracked))
        throw new TensorError(OP, "a tensor inside an array or object would get no gradient; pass it as an argument");
      const value = checkTensor(
        OP,
        "the result",
        checkSynchronous(
          OP,
          within({ gradEnabled: false }, () => forward(...args)),
        ),
      );
      if (!args.some(isTracked) || !isFloat(value.dtype)) return value.detach();
      // A write to a view of an argument would change that behind its history's back.
      const shares = args.some((arg) => arg instanceof Tensor && arg.storage === value.storage);
      const result = shares ? copied(OP, value.detach()) : value.detach();
      const node = new GradNode(
        OP,
        args.map((arg) => (isTracked(arg) ? arg.edge : undefined)),
      );
      result.setEdge(edgeTo(node, result));
      const save = (arg: unknown): unknown => (arg instanceof Tensor ? node.save(arg.check(OP), arg.edge) : arg);
      node.backward = backwardOf(backward, save(result) as Tensor, args.map(save) as A);
      return result;
    });
}
