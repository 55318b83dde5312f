// PyTorch's rules for the dtype of a result.

import type { DType, Scalar } from "./dtypes.js";
import { complexTypeOf, DTYPES, isComplexType, isFloat, partTypeOf } from "./dtypes.js";
import { TensorError } from "./errors.js";
import { settings } from "./settings.js";

const RANKS = { bool: 0, integer: 1, float: 2, complex: 3 } as const;

function rankOf(dtype: DType): number {
  return RANKS[DTYPES[dtype].category];
}

/** The narrowest dtype that can stand for both. */
export function promote(a: DType, b: DType): DType {
  if (a === b) return a;
  if (isComplexType(a) || isComplexType(b)) return complexTypeOf(promote(partTypeOf(a), partTypeOf(b)));
  if (rankOf(a) !== rankOf(b)) return rankOf(a) > rankOf(b) ? a : b;
  if (DTYPES[a].bytes !== DTYPES[b].bytes) return DTYPES[a].bytes > DTYPES[b].bytes ? a : b;
  return isFloat(a) ? "float32" : "int16";
}

/** How much say an operand has in a result's dtype. */
export type Weight = "tensor" | "rank 0" | "scalar";

/** The dtype of a result. An operand of less weight counts only if it is of a higher category. */
export function resultType(operands: readonly { readonly dtype: DType; readonly weight: Weight }[]): DType {
  let result: DType | undefined;
  for (const weight of ["tensor", "rank 0", "scalar"]) {
    const dtypes = operands.filter((operand) => operand.weight === weight).map(({ dtype }): DType => partTypeOf(dtype));
    if (dtypes.length === 0) continue;
    const joint = dtypes.reduce(promote);
    if (result !== undefined && rankOf(joint) <= rankOf(result)) continue;
    result = weight === "scalar" && isFloat(joint) ? settings.defaultFloat : joint;
  }
  result ??= settings.defaultFloat;
  return operands.some(({ dtype }) => isComplexType(dtype)) ? complexTypeOf(result) : result;
}

/** The dtype that a plain value counts as. Whole numbers are integers, as far as `int64` reaches. */
export function scalarType(value: Scalar): "bool" | "int64" | "float32" {
  if (typeof value === "boolean") return "bool";
  const whole = typeof value === "bigint" || Number.isInteger(value);
  return whole && value >= -(2 ** 63) && value < 2 ** 63 ? "int64" : "float32";
}

/** `dtype` if it is a float, else the default one. */
export function asFloat(dtype: DType): DType {
  return isFloat(dtype) ? dtype : settings.defaultFloat;
}

/** The dtype to compute a result of `dtype` in, so that it neither wraps nor rounds on its way to a wider `target`. */
export function widenedFor(dtype: DType, target: DType | undefined): DType {
  if (target === undefined || dtype === "bool" || promote(dtype, target) !== target) return dtype;
  return isFloat(target) && !isFloat(dtype) ? "int64" : target;
}

/** Whether a result of dtype `from` may be written to a tensor of dtype `to`. */
export function canHold(to: DType, from: DType): boolean {
  return rankOf(from) <= rankOf(to);
}

/** Refuses to write a result to a tensor of a lower category. */
export function checkHolds(op: string, to: DType, from: DType): void {
  if (canHold(to, from)) return;
  throw new TensorError(
    op,
    `cannot write a ${from} result to a tensor of ${to}; use a target of ${from}, or convert it`,
  );
}
