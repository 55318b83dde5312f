// The public way to declare an elementwise operation. It checks what the library's own formulas are trusted with.

import type { DType } from "../core/dtypes.js";
import { isFloat } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import { asFloat } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import { Expr } from "../kernels/expr.js";
import { schedule } from "../kernels/traverse.js";
import { isWellTyped } from "../kernels/typing.js";
import { elementwise } from "../ops/framework/elementwise.js";
import type { AnyFormula, Operand } from "../ops/framework/formula.js";
import * as arg from "../ops/framework/parsers.js";
import type { Pullback } from "../ops/framework/rules.js";
import { isTracked } from "../ops/framework/rules.js";
import type { OutOptions } from "../ops/framework/types.js";
import type { Shape } from "../views/shape.js";
import type { Args, Named } from "./declaration.js";
import {
  callable,
  checkAmong,
  checkDistinct,
  checkGradient,
  leavingAlone,
  missingRule,
  nullable,
  recordOf,
  strings,
  takeFrom,
} from "./fields.js";

const OP = "defineFormula";
const MOST_OPERANDS = 3;

/**
 * An elementwise operation whose operands are named `N`.
 * @category Formulas
 */
export interface FormulaDeclaration<N extends readonly string[]> {
  readonly name: string;
  /** One to three. Each may be a tensor or a plain number, and they broadcast and promote. */
  readonly operands: N;
  /**
   * Whether integers and booleans keep their dtype, so that the formula's constants and quotients are integers for them
   * too. By default they become floats, as in `exp`.
   */
  readonly integers?: boolean | undefined;
  /** Whether the result is `bool`, whatever it is computed in. */
  readonly compares?: boolean | undefined;
  /** The cause and remedy of each fault that the formula guards against, from number 1 on. */
  readonly faults?: readonly string[] | undefined;
  /** One cell of the result. It is called once for each combination of dtypes; `dtype` is the one to compute in. */
  formula(cells: Named<Expr, N[number]>, dtype: DType): Expr;
  /**
   * For each operand, its gradient from the result's in ordinary operations; `null` if none is to flow. Each tensor
   * that the outer function takes from its argument is saved. An operand may be a plain number.
   */
  readonly gradient?:
    | Named<
        null | ((forward: Named<Operand, N[number]> & Named<Tensor, "result">) => (grad: Tensor) => Tensor),
        never,
        N[number]
      >
    | undefined;
}

/**
 * The function of a formula whose operands are named `N`.
 * @category Formulas
 */
export type FormulaFunction<N extends readonly string[]> = (
  ...args: [...operands: { [K in keyof N]: Operand }, options?: OutOptions]
) => Tensor;

const FIELDS = {
  name: arg.text,
  operands: strings,
  integers: arg.optional(arg.flag),
  compares: arg.optional(arg.flag),
  faults: arg.optional(strings, []),
  formula: callable,
  gradient: arg.optional(recordOf(nullable(callable)), {}),
};

/** Returns `value` if it is an expression of `cells` alone, since code generators trust what they are given. */
function checkExpression(op: string, value: unknown, cells: Args<Expr>, faults: number): Expr {
  const refuse = (reason: string): never => {
    throw new TensorError(op, reason);
  };
  if (!(value instanceof Expr)) return refuse(`the formula gave ${show(value)}; build an expression from its argument`);
  const given = Object.values(cells);
  // Equal nodes come once, so those after the cells' own are what the formula added.
  for (const node of schedule([...given, value]).nodes.slice(schedule(given).nodes.length)) {
    if (!isWellTyped(node)) refuse(`${show(node.op)} is not defined for ${show(node.args.map(({ type }) => type))}`);
    if (node.op === "load" || (node.args.length === 0 && node.op !== "constant")) {
      refuse(`the formula reads a ${node.op} of its own; use only its argument and constants`);
    }
    if (node.op === "guard" && !(Number.isInteger(node.value) && node.value >= 1 && node.value <= faults)) {
      refuse(`a guard raises fault ${node.value}, but ${faults} are declared; add its message to faults`);
    }
  }
  return value;
}

/** `rule` for the operand `name`, with a check of what it gives. */
function checkedRule(op: string, name: string, rule: (forward: never) => unknown): (forward: Args) => Pullback {
  return (forward) => {
    const shape = (forward.shapes as Args<Shape>)[name];
    return checkedPullback(op, name, shape, takeFrom(op, (key) => forward[key], rule) as Pullback);
  };
}

/** Apart from `checkedRule`, so that the closure holds no tensor that was not saved. */
function checkedPullback(op: string, name: string, shape: Shape, pullback: Pullback): Pullback {
  return (grad, index) => {
    const given = leavingAlone(op, [grad], () => pullback(grad, index));
    return checkGradient(op, name, given, shape, grad.backend);
  };
}

/**
 * Makes an elementwise operation from the formula for one cell. Like the library's own, it takes every dtype and view and
 * `{ out }`, runs on every backend, and fuses under `compile`.
 *
 * @example
 * ```ts
 * import { defineFormula } from "stridewise/extend";
 *
 * const softsign = defineFormula({
 *   name: "softsign",
 *   operands: ["x"],
 *   formula: ({ x }) => x.div(x.abs().add(1)),
 *   gradient: { x: ({ x }) => (grad) => grad.div(sw.abs(x).add(1).square()) },
 * });
 * console.log(sw.grad((x: sw.Tensor) => softsign(x).sum())(sw.tensor([0, 1])).toArray()); // [1, 0.25]
 * ```
 * @throws {@link TensorError} naming the field, if the declaration is wrong. A call throws if an operand requires a
 * gradient and has no rule.
 * @category Formulas
 */
export function defineFormula<const N extends readonly string[]>(
  declaration: FormulaDeclaration<N>,
): FormulaFunction<N> {
  const { name, operands, integers, compares, faults, formula, gradient } = arg.parseOptions(OP, FIELDS, declaration);
  if (operands.length < 1 || operands.length > MOST_OPERANDS) {
    const remedy = "combine formulas of 1 to 3, which compile fuses";
    throw new TensorError(OP, `${name} has ${operands.length} operands; ${remedy}`);
  }
  checkDistinct(OP, [...operands, "result", "shapes", "out"]);
  checkAmong(OP, "gradient", Object.keys(gradient), operands);
  const rules = Object.entries(gradient).flatMap(([key, rule]) => (rule ? [[key, checkedRule(name, key, rule)]] : []));
  return elementwise<string>({
    name,
    operands: [...operands],
    dtype: integers ? undefined : asFloat,
    compares,
    faults,
    check(op, values, dtype) {
      const lost = operands.find((key, i) => isTracked(values[i]) && !Object.hasOwn(gradient, key));
      if (lost !== undefined && isFloat(dtype) && !compares) throw missingRule(op, lost);
    },
    formula(args, dtype) {
      const cells = Object.fromEntries(operands.map((key) => [key, args[key] as Expr]));
      return checkExpression(name, formula(...([cells, dtype] as never[])), cells, faults.length);
    },
    gradient: Object.fromEntries(rules) as AnyFormula["gradient"],
  });
}
