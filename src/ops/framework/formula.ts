// An elementwise formula, and the program that it makes for one combination of operand types.

import type { FaultReport } from "../../core/device.js";
import type { Complex, DType, DTypeInfo, Scalar, ValueType } from "../../core/dtypes.js";
import { DTYPE_NAMES, DTYPES, isFloat } from "../../core/dtypes.js";
import { TensorError } from "../../core/errors.js";
import type { Weight } from "../../core/promotion.js";
import { checkHolds, resultType, scalarType, widenedFor } from "../../core/promotion.js";
import { settings } from "../../core/settings.js";
import { Tensor } from "../../core/tensor.js";
import { castForStore, roundTo } from "../../kernels/conversions.js";
import type { Expr } from "../../kernels/expr.js";
import { constant, load, scalar, select } from "../../kernels/expr.js";
import type { MapProgram } from "../../kernels/program.js";
import { defineProgram } from "../../kernels/program.js";
import type { Parsed, Parsers } from "./parsers.js";
import type { GradientRules } from "./rules.js";

/**
 * An operand of an elementwise operation: a tensor, or a plain value that stands for one.
 * @category Tensors
 */
export type Operand = Tensor | Scalar;

/**
 * An {@link Operand}, or a plain complex value `{ re, im }`. An operation that is not defined for complex numbers
 * refuses such a value when it runs, as it refuses a complex tensor.
 * @category Tensors
 */
export type AnyOperand = Operand | Complex;

type Operands<N extends string, O extends string, T> = { readonly [K in N]: K extends O ? T | undefined : T };

/** An elementwise operation. `N` names its operands, `O` the optional ones, `F` its factors and `S` its settings. */
export interface Formula<N extends string, O extends N, F extends string, S extends Parsers> {
  readonly name: string;
  /** At most three. */
  readonly operands: readonly N[];
  readonly optional?: readonly O[];
  /** An operand that must be boolean, and takes no part in promotion. */
  readonly condition?: NoInfer<N>;
  /** Optional numbers that reach the kernel at its launch and do not promote, such as `alpha`. */
  readonly factors?: readonly F[];
  /** Options that change the formula. Each must have few values. */
  readonly settings?: S;
  /** Values which, as a plain last operand, reach the formula as a constant, so that it can take a short cut. */
  readonly literals?: readonly number[];
  readonly inPlace?: boolean;
  /** The categories of promoted dtype that it is not defined for. */
  readonly refuses?: readonly DTypeInfo["category"][];
  /** The dtype to compute in, where that is not the promoted one. `x` is the dtype of that operand. */
  dtype?(promoted: DType, call: Parsed<S> & { readonly x: DType }): DType;
  /** Whether the result is boolean, whatever it computes in. */
  readonly compares?: boolean;
  /** Refuses plain values that the formula cannot take. */
  check?(op: string, operands: readonly (Operand | undefined)[], dtype: DType): void;
  /** The cause and remedy of each fault that the formula guards against. */
  readonly faults?: readonly string[];
  /** One cell of the result, which is then cast to the result's dtype. Booleans arrive as `int32` 0 and 1. */
  formula(args: Operands<N, O, Expr> & { readonly [K in NoInfer<F>]?: Expr } & Parsed<S>, dtype: DType): Expr;
  readonly gradient?: GradientRules<Operands<N, O, Operand> & { readonly [K in NoInfer<F>]?: Scalar } & Parsed<S>>;
}

/** A formula, whatever its names. */
export type AnyFormula = Formula<string, never, string, Parsers>;

/** The options of one call. */
export type Options = Readonly<Record<string, unknown>>;

/** A formula's program for some types of operand, and how to launch it. */
export interface Variant {
  readonly program: MapProgram;
  /** The dtype that it computes in. */
  readonly dtype: DType;
  /** The operands that are launch scalars, and their types. The factors that were given follow them. */
  readonly scalars: readonly { readonly operand: number; readonly type: ValueType }[];
  readonly factors: readonly string[];
  readonly valueType: ValueType;
  readonly faults: readonly FaultReport[] | undefined;
}

const RANK_0 = DTYPE_NAMES.length;
const ABSENT = 2 * RANK_0;
const BOOLEAN = ABSENT + 1;
const INTEGER = ABSENT + 2;
const WIDE_INTEGER = ABSENT + 3;
const BIGINT = ABSENT + 4;
const FRACTION = ABSENT + 5;
const LITERAL = ABSENT + 6;
const WIDE_KINDS = [WIDE_INTEGER, BIGINT, RANK_0 + DTYPE_NAMES.indexOf("int64")];
/** More than there are kinds. */
export const KINDS = 128;

/** @internal All that a variant depends on in a tensor operand, as a small number. */
export function kindOfTensor(tensor: Tensor): number {
  return tensor.storage.dtypeIndex + (tensor.layout.shape.length === 0 ? RANK_0 : 0);
}

/** Like {@link kindOfTensor}, for the other operands. */
export function kindOfValue(value: Scalar | undefined, literals: readonly number[] | undefined): number {
  if (value === undefined) return ABSENT;
  if (typeof value === "boolean") return BOOLEAN;
  const literal = literals?.indexOf(value as number) ?? -1;
  if (literal >= 0) return LITERAL + literal;
  if (typeof value === "number" && (value | 0) === value) return INTEGER;
  return scalarType(value) !== "int64" ? FRACTION : typeof value === "bigint" ? BIGINT : WIDE_INTEGER;
}

/** An operand as promotion sees it. */
export function typeOf(operand: AnyOperand): { dtype: DType; weight: Weight } {
  if (!(operand instanceof Tensor))
    return { dtype: typeof operand === "object" ? "complex64" : scalarType(operand), weight: "scalar" };
  return { dtype: operand.dtype, weight: operand.ndim === 0 ? "rank 0" : "tensor" };
}

/** The dtype that `formula` computes in. */
function dtypeFor(
  op: string,
  formula: AnyFormula,
  operands: readonly (Operand | undefined)[],
  options: Options,
): DType {
  const named = (name: string | undefined): Operand | undefined => operands[formula.operands.indexOf(name ?? "")];
  const condition = named(formula.condition);
  if (condition !== undefined && typeOf(condition).dtype !== "bool") {
    throw new TensorError(
      op,
      `${formula.condition} must be bool, but is ${typeOf(condition).dtype}; compare it, as with ne(0)`,
    );
  }
  const values = operands.filter((value, i) => value !== undefined && formula.operands[i] !== formula.condition);
  const types = (values as Operand[]).map(typeOf);
  const plainNumbers =
    values.every((value) => !(value instanceof Tensor)) && values.some((value) => typeof value === "number");
  // Numbers alone are what `tensor` would make of them, unless integers are all that the formula takes.
  const promoted = plainNumbers && !formula.refuses?.includes("float") ? settings.defaultFloat : resultType(types);
  if (formula.refuses?.includes(DTYPES[promoted].category as never)) {
    throw new TensorError(op, `it is not defined for ${promoted}; convert with astype`);
  }
  return formula.dtype?.(promoted, { ...options, x: typeOf(named("x") ?? 0).dtype }) ?? promoted;
}

/** `value` as it is compared with a float of `dtype`: rounded to that, unless it would become zero or infinite. */
function comparable(value: Expr, dtype: DType): Expr {
  const rounded = roundTo(value, dtype);
  return rounded === value ? value : select(rounded.eq(0).or(rounded.abs().eq(Infinity)), value, rounded);
}

/** Builds the variant for operands like these, and a target of dtype `target` if there is one. */
export function variantOf(
  op: string,
  formula: AnyFormula,
  operands: readonly (Operand | undefined)[],
  options: Options,
  target: DType | undefined,
): Variant {
  const own = dtypeFor(op, formula, operands, options);
  if (target !== undefined) checkHolds(op, target, formula.compares ? "bool" : own);
  // The meaning of an operation on bits depends on their number.
  const dtype = formula.compares || formula.refuses?.includes("float") ? own : widenedFor(own, target);
  const resultDType = formula.compares ? "bool" : dtype;
  const stored = target ?? resultDType;

  const last = operands.length - 1;
  const kinds = operands.map((value, i) =>
    value instanceof Tensor ? kindOfTensor(value) : kindOfValue(value, i === last ? formula.literals : undefined),
  );
  // No operand is narrowed to `dtype`, be it plain or of rank 0: a byte is less than 300, and an int32 less than 2⁴⁰.
  const wide = !isFloat(dtype) && kinds.some((kind) => WIDE_KINDS.includes(kind));
  const valueType = wide ? "int64" : dtype === "bool" ? "int32" : DTYPES[dtype].valueType;

  const inputs: DType[] = [];
  const scalars: Variant["scalars"][number][] = [];
  const args: Record<string, unknown> = { ...options };
  for (const [operand, value] of operands.entries()) {
    if (value === undefined) continue;
    const name = formula.operands[operand];
    const isCondition = name === formula.condition;
    const type = isCondition || dtype === "bool" ? "bool" : valueType;
    let term: Expr;
    if (value instanceof Tensor) term = load(inputs.push(value.dtype) - 1, value.dtype).cast(type);
    else term = kinds[operand] >= LITERAL ? constant(value, type) : scalar(scalars.push({ operand, type }) - 1, type);
    if (formula.compares && term.isFloat && typeOf(value).dtype !== dtype) term = comparable(term, dtype);
    args[name] = isCondition ? term : term.cast(valueType);
  }
  const factors = (formula.factors ?? []).filter((name) => options[name] !== undefined);
  for (const [i, name] of factors.entries()) args[name] = scalar(scalars.length + i, valueType);

  const result = formula.formula(args as never, dtype).cast(DTYPES[resultDType].valueType);
  const value = stored === resultDType ? result : castForStore(roundTo(result, resultDType), stored);
  const program = defineProgram({ kind: "map", inputs, outputs: [stored], values: [value] });
  const faults = formula.faults?.map((reason) => ({ operation: formula.name, reason }));
  return { program, dtype, scalars, factors, valueType, faults };
}
