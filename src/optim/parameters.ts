import { context } from "../core/context.js";
import { show, TensorError } from "../core/errors.js";
import { checkAnyTensor, Tensor } from "../core/tensor.js";
import { Trace } from "../graph/trace.js";

export const isIterable = (value: unknown): value is Iterable<unknown> =>
  typeof value === "object" && value !== null && Symbol.iterator in value;

/** One tensor, or an iterable of them, as an array. A tensor is iterable too, but its rows are no parameters. */
export function parametersOf(op: string, given: unknown): Tensor[] {
  if (given instanceof Tensor) return [given.checkAny(op)];
  if (isIterable(given)) return Array.from(given, (item) => checkAnyTensor(op, "each parameter", item));
  throw new TensorError(op, `expected tensors, but got ${show(given)}; pass a list such as model.parameters()`);
}

/**
 * Whether a step only runs for `explain` or `infer`, and so must count for nothing. Any other trace would be replayed
 * with this step's numbers, so it is refused, and a pure compiled function then runs at every call.
 */
export function isRehearsal(): boolean {
  const { capture } = context;
  if (!(capture instanceof Trace)) return false;
  return capture.op === "explain" || capture.op === "infer" || capture.refuse("steps an optimizer or a schedule");
}
