// A float as a mantissa from 1 to 2 and a power of two, so that products can leave the range of floats on the way.

import { operandOf, orderOf } from "../../core/dispatch.js";
import type { DType } from "../../core/dtypes.js";
import type { Storage } from "../../core/storage.js";
import type { Tensor } from "../../core/tensor.js";
import { memoize } from "../../kernels/cache.js";
import type { Expr } from "../../kernels/expr.js";
import { constant, load, rarely, select } from "../../kernels/expr.js";
import { formatOf, powerOfTwo } from "../../kernels/functions/floats.js";
import type { Operand } from "../../kernels/kernel.js";
import type { MapProgram } from "../../kernels/program.js";
import { defineProgram } from "../../kernels/program.js";
import { upTo } from "../../views/shape.js";
import type { Call } from "../framework/call.js";
import { elementwise } from "../framework/elementwise.js";
import { operation } from "../framework/operation.js";
import * as arg from "../framework/parsers.js";

/** `read` of a normal number, given how far it was lifted to become one. Zero, infinity and NaN give `otherwise`. */
function ofNormal(x: Expr, read: (normal: Expr, lift: number) => Expr, otherwise: Expr | number): Expr {
  const { fractionBits, bias } = formatOf(x);
  const size = x.abs();
  const fits = size.lt(Infinity);
  const odd = select(fits.and(size.gt(0)), read(x.mul(2 ** fractionBits), fractionBits), otherwise);
  return rarely(fits.and(size.ge(2 ** (1 - bias))).not(), odd, read(x, 0));
}

function exponentIn(x: Expr): Expr {
  const { fractionBits, bias } = formatOf(x);
  const fieldOf = (normal: Expr): Expr => normal.abs().bitcast().shiftRight(fractionBits).cast("int32");
  return ofNormal(x, (normal, lift) => fieldOf(normal).sub(bias + lift), 0);
}

function mantissaIn(x: Expr): Expr {
  const [field, one] = [Infinity, 1].map((value) => x.like(value).bitcast());
  return ofNormal(x, (normal) => normal.bitcast().and(field.not()).or(one).bitcast(), x);
}

/** `x·2^exponent`, for whole exponents of any size. */
export const timesPowerOfTwo: (x: Tensor, exponent: Tensor) => Tensor = elementwise({
  name: "prod",
  operands: ["x", "exponent"],
  formula({ x, exponent }) {
    // Three steps reach from the least float to beyond the greatest.
    const most = 3 * (formatOf(x).bias - 1);
    const whole = exponent.max(-most).min(most);
    const first = whole.div(3).trunc();
    const second = whole.sub(first).mul(0.5).trunc();
    return [first, second, whole.sub(first).sub(second)].reduce((result, step) => result.mul(powerOfTwo(step)), x);
  },
  gradient: {
    x:
      ({ exponent }) =>
      (grad) =>
        timesPowerOfTwo(grad, exponent as Tensor),
  },
});

/** The exponents of so many floats add up within `int32`. */
export const MOST_INT32_FACTORS = 2 ** 20;
/** One map multiplies so many cells. */
const FACTORS = 8;

const times = (a: Expr, b: Expr): Expr => a.mul(b);
const plus = (a: Expr, b: Expr): Expr => a.add(b);

/** The mantissa and exponent of a product of `count` floats. If they have exponents already, those are more inputs. */
const multiplying = memoize(
  (dtype: DType, count: number, hasExponents: boolean, type: "int32" | "int64"): MapProgram => {
    const cells = upTo(count).map((i) => load(i, dtype));
    const given = hasExponents ? cells.map((_, i) => load(count + i, type)) : [];
    const pairs = cells.flatMap((cell, i) => (i % 2 ? [] : cell.mul(cells[i + 1] ?? 1)));
    const plain = pairs.reduce(times);
    // If none of the four pairs is large and their product is not small, then nothing has left the range on the way.
    const bound = 2 ** Math.floor(formatOf(plain).bias / 6);
    const squares = pairs.reduce((sum, pair) => pair.mulAdd(pair, sum), plain.like(0));
    const strays = squares
      .lt(bound ** 2)
      .and(plain.abs().gt(bound ** -3))
      .not();
    const product = hasExponents ? plain : rarely(strays, cells.map(mantissaIn).reduce(times), plain);
    const shifts = hasExponents ? given : [rarely(strays, cells.map(exponentIn).reduce(plus), constant(0, "int32"))];
    return defineProgram({
      kind: "map",
      inputs: [...cells, ...given].map((input) => input.type),
      outputs: [dtype, type],
      values: [mantissaIn(product), [exponentIn(product), ...shifts].map((shift) => shift.cast(type)).reduce(plus)],
    });
  },
);

/** Multiplies rows of floats, or of mantissas and their exponents, down to one such pair for each. */
function multiplied(call: Call, parts: Tensor[], type: "int32" | "int64"): Tensor[] {
  const [{ layout, dtype }] = parts;
  const length = layout.shape.at(-1) as number;
  const [step, rest] = [Math.floor(length / FACTORS), length % FACTORS];
  const shape = layout.shape.with(-1, Math.ceil(length / FACTORS));
  const results = [dtype, type].map((each) => call.empty(shape, each, orderOf(layout)));
  const launch = (count: number, size: number, first: number): void => {
    if (count * size === 0) return;
    const cellsOf = (x: Tensor, start: number): Operand<Storage> => operandOf(x.narrow(-1, start, size));
    call.launch({
      program: multiplying(dtype, count, parts.length > 1, type),
      shape: shape.with(-1, size),
      inputs: parts.flatMap((part) => upTo(count).map((i) => cellsOf(part, first * FACTORS + i * size))),
      outputs: results.map((result) => cellsOf(result, first)),
    });
  };
  launch(FACTORS, step, 0);
  launch(rest, 1, step);
  return length > FACTORS ? multiplied(call, results, type) : results;
}

/** The product of each row as a mantissa and an exponent. Its gradient divides by the cells, if a row has several. */
export const scaledProduct: (rows: Tensor) => { values: Tensor; exponents: Tensor } = operation({
  name: "prod",
  positional: { rows: arg.tensor },
  run({ rows }, call) {
    const [values, exponents] = multiplied(call, [rows], rows.size(-1) > MOST_INT32_FACTORS ? "int64" : "int32");
    return { values, exponents };
  },
  gradient: {
    rows:
      ({ rows, result: { values, exponents } }) =>
      (grad) =>
        rows.size(-1) === 1 ? timesPowerOfTwo(grad, exponents.neg()) : grad.mul(values).div(rows),
  },
});

/** The mantissa of each cell and its `int32` exponent, which is 0 for zero, infinity and NaN. */
export function binadeOf(x: Tensor): Tensor[] {
  return Object.values(scaledProduct(x.unsqueeze(-1))).map((part) => part.squeeze(-1));
}
