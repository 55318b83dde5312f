// The ways in which an operation carries over to complex arguments. Each makes a form: the body, and perhaps the
// gradient, of the variant that takes the operation's place when an argument is complex.

import { isComplexType, partTypeOf } from "../../core/dtypes.js";
import { isComplexValue, isList } from "../../core/host.js";
import { resultType } from "../../core/promotion.js";
import { Tensor } from "../../core/tensor.js";
import { add, mul, sub } from "../arithmetic.js";
import type { Call } from "../framework/call.js";
import type { AnyOperand } from "../framework/formula.js";
import { typeOf } from "../framework/formula.js";
import { filled } from "../framework/fresh.js";
import { involvesComplex } from "../framework/methods.js";
import type { Declaration } from "../framework/operation.js";
import type { Parsers } from "../framework/parsers.js";
import { typed } from "../framework/widening.js";
import type { ComplexFormula } from "./formulas.js";
import { complex, conj, imag, real } from "./parts.js";
import { pointwise } from "./pointwise.js";

/** The arguments of a call, by name. A form knows which of them may be plain values, or absent. */
export type Args = Readonly<Record<string, Tensor>>;

/** Calls the real operation with some of the arguments replaced. */
export type Original = (changes?: Readonly<Record<string, unknown>>) => Tensor;

export interface Form extends Pick<Declaration<Parsers, Parsers, Tensor>, "compares" | "fuse" | "repeatable"> {
  run(args: Args, original: Original, call: Call): Tensor;
  readonly gradient?: Readonly<Record<string, (forward: Args) => (grad: Tensor) => Tensor>>;
}

/** A form that is made of other operations, through which its gradient flows. */
export function composed(run: Form["run"]): Form {
  return { fuse: true, run };
}

/** The real part of an argument, or the imaginary one. Lists and dtypes have parts too. */
export function partOf(value: unknown, part: 0 | 1): unknown {
  if (isList(value)) return Array.from(value, (item) => partOf(item, part));
  if (isComplexValue(value)) return part ? value.im : value.re;
  if (isComplexType(value)) return partTypeOf(value);
  if (value instanceof Tensor) {
    if (!part) return real(value);
    return value.isComplex() ? imag(value) : filled("", [], value.dtype, 0).expand(value.shape);
  }
  return part && value !== undefined ? 0 : value;
}

/** The parameters that hold values, and not dims, indices or masks. */
const VALUES = ["x", "other", "src", "source", "value", "values", "prepend", "append", "dtype"];

/** The real operation on the real parts, and on the imaginary ones. */
export function onParts(args: Args, original: Original): [Tensor, Tensor] {
  const values = VALUES.map((name) => args[name]);
  const dtype = resultType(
    values.filter((x) => x instanceof Tensor || (typeof x === "object" && involvesComplex(x))).map(typeOf),
  );
  // A real tensor is promoted first, or the parts of the other values would be rounded to its dtype.
  const widened = values.map((x) =>
    x instanceof Tensor && !x.isComplex() && isComplexType(dtype) ? typed(x, partTypeOf(dtype)) : x,
  );
  const on = (part: 0 | 1): Tensor =>
    original(Object.fromEntries(VALUES.map((name, i) => [name, partOf(widened[i], part)])));
  return [on(0), on(1)];
}

/** For an operation that treats the two parts alike and apart, as all do that only move or add cells. */
export const partwise: Form = composed((args, original) => complex(...onParts(args, original)));

/** `product(a, b)` of complex factors, where `product` is real, and linear in each. A real factor halves the work. */
export function multiplied(product: (a: unknown, b: unknown) => Tensor, a: unknown, b: unknown): Tensor {
  const term = (i: 0 | 1, j: 0 | 1): Tensor => product(partOf(a, i), partOf(b, j));
  if (!involvesComplex(b)) return complex(term(0, 0), term(1, 0));
  if (!involvesComplex(a)) return complex(term(0, 0), term(0, 1));
  return complex(sub(term(0, 0), term(1, 1)), add(term(0, 1), term(1, 0)));
}

/** For a product of `x` and `other`. */
export const bilinear: Form = composed(({ x, other }, original) =>
  multiplied((x, other) => original({ x, other }), x, other),
);

/** The gradient that passes through a factor. In PyTorch's convention, that takes the factor's conjugate. */
export function timesConjugate(grad: Tensor, factor: AnyOperand): Tensor {
  return mul(grad, conjugated(factor));
}

/** The conjugate of a tensor or a plain value. */
export function conjugated(z: AnyOperand): Tensor {
  return (z instanceof Tensor ? conj(z) : isComplexValue(z) ? { re: z.re, im: -z.im } : z) as Tensor;
}

/** For a function of each cell of `x`, and of `other` if it has that. */
export function cellwise(formula: ComplexFormula, gradient: Form["gradient"]): Form {
  return {
    repeatable: true,
    run: ({ x, other }, _, call) => pointwise(call, formula, ...[x, other].slice(0, formula.length)),
    gradient,
  };
}

/** For an analytic function, whose `derivative` is given in terms of `x`, or of its `result`. */
export function analytic(formula: ComplexFormula, derivative: (z: Tensor) => Tensor, of: "x" | "result" = "x"): Form {
  return cellwise(formula, {
    x:
      ({ [of]: saved }) =>
      (grad) =>
        timesConjugate(grad, derivative(saved)),
  });
}
