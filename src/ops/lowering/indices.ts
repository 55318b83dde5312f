// Tensors of indices: how they are given, and how a kernel checks them.

import { show, TensorError } from "../../core/errors.js";
import { parseValues } from "../../core/host.js";
import type { Tensor } from "../../core/tensor.js";
import { checkTensor } from "../../core/tensor.js";
import type { Expr } from "../../kernels/expr.js";
import { select } from "../../kernels/expr.js";
import { denseLayout } from "../../views/layout.js";
import { uploaded } from "../framework/fresh.js";
import type { Parser } from "../framework/parsers.js";

/**
 * Positions along a dim: a tensor of `int32` or `int64`, or a plain array of whole numbers. Negative ones count from
 * the end.
 * @category Tensors
 */
export type Indices = Tensor<"int32" | "int64"> | readonly (number | Indices)[];

/** Whether `value` is a whole number, or nested arrays of those. */
export function allWhole(value: unknown): boolean {
  return Array.isArray(value) ? value.every(allWhole) : Number.isInteger(value);
}

/** {@link Indices}, as a tensor. */
export const indices: Parser<Tensor> = (op, name, value) => {
  if (Array.isArray(value)) {
    const { data, shape } = parseValues(op, value, "int32");
    if (allWhole(value)) return uploaded(op, data, denseLayout(shape), "int32");
    throw new TensorError(op, `${name} must hold whole numbers, but is ${show(value)}`);
  }
  const index = checkTensor(op, name, value);
  if (index.dtype === "int32" || index.dtype === "int64") return index;
  throw new TensorError(op, `${name} must be int32 or int64, but is ${index.dtype}; convert it with astype`);
};

/** `place` as an `int32`. Unless it is from 0 up to `size`, it raises fault 1 and stays out of range. */
export function checkedPlace(place: Expr, size: Expr): Expr {
  const inside = place.ge(0).and(place.lt(size.cast(place.type)));
  return (place.type === "int32" ? place : select(inside, place, -1).cast("int32")).guard(inside);
}

/** Like {@link checkedPlace}, for an index that counts from the end if it is negative. */
export function checkedIndex(index: Expr, size: Expr): Expr {
  return checkedPlace(select(index.lt(0), index.add(size.cast(index.type)), index), size);
}
