// The short way to declare an operation that is one scalar function of one float.

import { asFloat } from "../../core/promotion.js";
import type { Tensor } from "../../core/tensor.js";
import type { Expr } from "../../kernels/expr.js";
import type { FunctionName } from "../../kernels/functions/names.js";
import { elementwise } from "./elementwise.js";
import type { Forward, Pullback } from "./rules.js";
import type { FloatUnary } from "./types.js";

/** The gradient rule of a lone operand, which must be a tensor to need one. */
type Rule = (forward: Forward<{ readonly x: Tensor }, Tensor>) => Pullback;

/** An operation that converts integers to floats, and has an in-place form. By default it applies the function `name`. */
export function floatFunction(name: FunctionName, rule: Rule): FloatUnary;
export function floatFunction(name: string, rule: Rule, formula: (x: Expr) => Expr): FloatUnary;
export function floatFunction(
  name: string,
  rule: Rule,
  formula = (x: Expr) => x.apply(name as FunctionName),
): FloatUnary {
  return elementwise({
    name,
    operands: ["x"],
    inPlace: true,
    dtype: asFloat,
    formula: ({ x }) => formula(x),
    gradient: { x: rule as never },
  });
}
