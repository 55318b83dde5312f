// A float as a mantissa from 1 to 2 and a power of two, so that products can leave the range of floats on the way.

import { operandOf, orderOf } from "../../core/dispatch.js";
import type { DType } from "../../core/dtypes.js";
import type { Tensor } from "../../core/tensor.js";
import { memoize } from "../../kernels/cache.js";
import type { Expr } from "../../kernels/expr.js";
import { load, rarely, select } from "../../kernels/expr.js";
import { formatOf, powerOfTwo } from "../../kernels/functions/floats.js";
import type { MapProgram } from "../../kernels/program.js";
import { defineProgram } from "../../kernels/program.js";
import { Call } from "../framework/call.js";
import { elementwise } from "../framework/elementwise.js";

/** `read` of a normal number, given how far it was lifted to become one. Zero, infinity and NaN give `otherwise`. */
function ofNormal(x: Expr, read: (normal: Expr, lift: number) => Expr, otherwise: Expr | number): Expr {
  const { fractionBits, bias } = formatOf(x);
  const size = x.abs();
  const fits = size.lt(Infinity);
  const odd = select(fits.and(size.gt(0)), read(x.mul(2 ** fractionBits), fractionBits), otherwise);
  return rarely(fits.and(size.ge(2 ** (1 - bias))).not(), odd, read(x, 0));
}

const reading = memoize((dtype: DType): MapProgram => {
  const x = load(0, dtype);
  const { fractionBits, bias } = formatOf(x);
  const fieldOf = (normal: Expr): Expr => normal.abs().bitcast().shiftRight(fractionBits).cast("int32");
  const values = [ofNormal(x, (normal, lift) => fieldOf(normal).sub(bias + lift), 0)];
  return defineProgram({ kind: "map", inputs: [dtype], outputs: ["int32"], values });
});

/** The exponent of `x`, as `int32`; 0 for zero, infinity and NaN. */
export function exponentOf(x: Tensor): Tensor {
  const call = new Call("prod");
  const { shape } = x.layout;
  const result = call.empty(shape, "int32", orderOf(x.layout));
  call.launch({ program: reading(x.dtype), shape, inputs: [operandOf(x)], outputs: [operandOf(result)] });
  return result;
}

/** `x` over two to its exponent. */
export const mantissaOf: (x: Tensor) => Tensor = elementwise({
  name: "prod",
  operands: ["x"],
  formula({ x }) {
    const [field, one] = [Infinity, 1].map((value) => x.like(value).bitcast());
    return ofNormal(x, (normal) => normal.bitcast().and(field.not()).or(one).bitcast(), x);
  },
  gradient: {
    x:
      ({ x }) =>
      (grad) =>
        timesPowerOfTwo(grad, exponentOf(x as Tensor).neg()),
  },
});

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
