import { show, TensorError } from "../core/errors.js";
import { checkTensor, Tensor } from "../core/tensor.js";
import * as arg from "../ops/framework/parsers.js";

export const nonNegative: arg.Parser<number> = arg.parser(
  "a number of at least 0",
  (value) => typeof value === "number" && value >= 0,
);

export const isIterable = (value: unknown): value is Iterable<unknown> =>
  typeof value === "object" && value !== null && Symbol.iterator in value;

/** One tensor, or an iterable of them, as an array. A tensor is iterable too, but its rows are no parameters. */
export function parametersOf(op: string, given: unknown): Tensor[] {
  if (given instanceof Tensor) return [given.check(op)];
  if (isIterable(given)) return Array.from(given, (item) => checkTensor(op, "each parameter", item));
  throw new TensorError(op, `expected tensors, but got ${show(given)}; pass a list such as model.parameters()`);
}
