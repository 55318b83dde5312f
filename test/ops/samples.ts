// Turns the calls of records.ts into arguments, and compares results.

import { expect } from "vitest";
import { isFloat } from "../../src/core/dtypes.js";
import * as sw from "../../src/index.js";
import { Input } from "./records.js";

interface Drawing {
  readonly dtype: sw.DType;
  readonly seed?: number;
  readonly strided?: boolean;
  readonly requiresGrad?: boolean;
}

const GOLDEN = (Math.sqrt(5) - 1) / 2;

/** Applies `change` to whatever in arrays and plain objects is neither. */
function mapped(value, change) {
  if (Array.isArray(value)) return value.map((item) => mapped(item, change));
  if (value?.constructor !== Object) return change(value);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapped(item, change)]));
}

/** Values in no order, one from each equal part of the range, so that no step of a difference crosses a tie. */
function valuesOf({ shape, range: [low, high] }: Input, seed: number): Float64Array {
  const count = shape.reduce((a, b) => a * b, 1);
  const noise = (i: number) => (((i + 1) * GOLDEN + (seed + 1) * Math.SQRT2) % 1) * 0.8 + 0.1;
  const parts = Array.from({ length: count }, (_, i) => i).sort((a, b) => noise(a) - noise(b));
  return Float64Array.from(parts, (part, i) => low + ((high - low) * (part + noise(i))) / count);
}

/** The same values in a column-major, reversed view, with a gap after each cell. */
export function scattered(x: sw.Tensor): sw.Tensor {
  const whole = sw.ones([...x.shape.toReversed(), 2], { dtype: x.dtype });
  return whole
    .select(-1, 0)
    .T.flip([...x.shape.keys()])
    .copy_(x);
}

/** What the gaps of a {@link scattered} tensor hold. */
export const gapsOf = (x: sw.Tensor) => x.asStrided([x.numel], [2], Math.min(x.numel, 1)).dataSync();

/** The arguments of `call`, on the present backend. */
export function argumentsOf(call: unknown[], { dtype, seed = 0, strided, requiresGrad }: Drawing) {
  let drawn = 10 * seed;
  return mapped(call, (input) => {
    if (!(input instanceof Input)) return input;
    const values = valuesOf(input, drawn++);
    const own = input.dtype ?? dtype;
    const x = sw.tensor(isFloat(own) ? values : values.map(Math.floor), { shape: input.shape, dtype: own });
    return strided ? scattered(x) : x.requiresGrad_(Boolean(requiresGrad) && isFloat(own));
  });
}

/** A result with plain data in the place of each tensor. */
export const snapshot = (result) =>
  mapped(result, (x) => (x instanceof sw.Tensor ? { shape: x.shape, dtype: x.dtype, values: x.dataSync() } : x));

/** Of the greatest value: a few roundings, or for the 16-bit floats, which round once, one step. */
const TOLERANCES = { float16: 2 ** -10, bfloat16: 2 ** -7, float32: 2 ** -18, float64: 2 ** -47 };

/** Holds `result` against a {@link snapshot}. */
export function expectAlike(result, wanted, label: string): void {
  if (!(result instanceof sw.Tensor)) {
    if (typeof wanted === "object") expect(Object.keys(result), label).toEqual(Object.keys(wanted));
    else expect(result, label).toBe(wanted);
    for (const key in wanted) expectAlike(result[key], wanted[key], `${label}, ${key}`);
    return;
  }
  const { values, ...type } = snapshot(result);
  expect(type, label).toEqual({ shape: wanted.shape, dtype: wanted.dtype });
  const greatest = wanted.values.reduce((most, v) => Math.max(most, Number.isFinite(v) ? Math.abs(v) : 0), 0);
  const slack = TOLERANCES[type.dtype] * greatest;
  const isAlike = (a, b) => a === b || Object.is(a, b) || (slack > 0 && Math.abs(a - b) <= slack);
  const cell = values.findIndex((value, i) => !isAlike(value, wanted.values[i]));
  if (cell >= 0) expect(values[cell], `${label}, cell ${cell} of [${type.shape}]`).toBe(wanted.values[cell]);
}
