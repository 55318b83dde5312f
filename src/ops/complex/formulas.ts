// Complex functions of one cell, in real arithmetic. Each avoids squares and sums that would overflow before its result
// does, and takes the side of a branch cut from the sign of a zero, as in C99 and Kahan's "Branch Cuts".

import { memoize } from "../../kernels/cache.js";
import type { Expr } from "../../kernels/expr.js";
import { select } from "../../kernels/expr.js";
import { flipSign } from "../../kernels/functions/floats.js";

/** The real and imaginary parts of a number. Those of a real operand end in the constant 0. */
export type Parts = readonly [re: Expr, im: Expr];

/** One cell of a result, from those of the operands. */
export type ComplexFormula = (...operands: Parts[]) => Parts;

const isReal = ([, im]: Parts): boolean => im.op === "constant" && im.value === 0;
const real = (x: Expr): Parts => [x, x.like(0)];
const choose = (condition: Expr, [a, b]: Parts, [c, d]: Parts): Parts => [
  select(condition, a, c),
  select(condition, b, d),
];
const isZero = ([a, b]: Parts): Expr => a.eq(0).and(b.eq(0));
const larger = ([a, b]: Parts): Expr => a.abs().max(b.abs());
/** Whether a part is infinite. As in C99, the number then is too, even if its other part is NaN. */
const isInfinite = ([a, b]: Parts): Expr => a.abs().eq(Infinity).or(b.abs().eq(Infinity));
const scaled = ([a, b]: Parts, factor: Expr | number): Parts => [a.mul(factor), b.mul(factor)];
/** `x·factor`, which stays zero even if the factor has overflowed. */
const times = (x: Expr, factor: Expr): Expr => select(x.eq(0), x, x.mul(factor));
/** `z ↦ −i·f(i·z)`, which turns a hyperbolic function into a circular one, and back. */
const rotated =
  (f: ComplexFormula): ComplexFormula =>
  ([a, b]) => {
    const [re, im] = f([b.neg(), a]);
    return [im, re.neg()];
  };

export const complex: ComplexFormula = ([re], [im]) => [re, im];
export const conj: ComplexFormula = ([a, b]) => [a, b.neg()];
export const neg: ComplexFormula = ([a, b]) => [a.neg(), b.neg()];
// A real term leaves the imaginary part alone, even the sign of its zero.
export const add: ComplexFormula = (z, w) => [z[0].add(w[0]), isReal(w) ? z[1] : isReal(z) ? w[1] : z[1].add(w[1])];
export const sub: ComplexFormula = (z, w) => [z[0].sub(w[0]), z[1].sub(w[1])];

export const mul: ComplexFormula = (z, w) => {
  const [[a, b], [c, d]] = [z, w];
  if (isReal(w)) return scaled(z, c);
  return isReal(z) ? scaled(w, a) : [a.mul(c).sub(b.mul(d)), a.mul(d).add(b.mul(c))];
};

/** Smith's method: all is divided by the divisor's larger part first. */
export const div: ComplexFormula = (z, w) => {
  if (isReal(w)) return [z[0].div(w[0]), z[1].div(w[0])];
  // Halved, no two terms add up to an overflow.
  const half = select(
    larger(z)
      .max(larger(w))
      .gt(2 ** 126),
    z[0].like(0.5),
    1,
  );
  // Multiplying both by −i swaps the parts.
  const swaps = w[0].abs().lt(w[1].abs());
  const [[a, b], [c, d]] = [z, w].map((x) => scaled(choose(swaps, [x[1], x[0].neg()], x), half));
  const ratio = select(d.eq(0), d, d.div(c));
  const divisor = c.add(d.mul(ratio));
  return [a.add(times(ratio, b)).div(divisor), b.sub(times(ratio, a)).div(divisor)];
};

export const sign: ComplexFormula = (z) => {
  const shrunk = div(z, real(larger(z)));
  return choose(isZero(z), z, div(shrunk, real(shrunk[0].apply("hypot", shrunk[1]))));
};

export const sqrt: ComplexFormula = (z) => {
  // A large number is shrunk so that the sum fits, and a small one is grown so that it keeps its digits.
  const factor = select(larger(z).gt(1), z[0].like(0.25), 2 ** 27);
  const [a, b] = scaled(z, factor.mul(factor));
  const major = a.abs().add(a.apply("hypot", b)).mul(0.5).sqrt().div(factor);
  const height = z[1].abs();
  const minor = select(height.eq(0).or(height.eq(Infinity)), height, height.div(major.mul(2)));
  const [re, im] = choose(a.lt(0), [minor, major], [major, minor]);
  return [re, flipSign(im, b)];
};

export const exp: ComplexFormula = ([a, b]) => {
  const root = a.mul(0.5).apply("exp");
  const [re, im] = [b.apply("cos"), b.apply("sin")].map((part) => times(times(part, root), root));
  return choose(a.eq(-Infinity).and(re.isNaN()), real(root), [re, im]);
};

export const expm1: ComplexFormula = (z) => {
  const [[a, b], [re, im]] = [z, exp(z)];
  const sine = b.mul(0.5).apply("sin");
  const nearZero = a.apply("expm1").mul(b.apply("cos")).sub(sine.mul(sine).mul(2));
  return [select(a.lt(1), nearZero, re.sub(1)), im];
};

export const log: ComplexFormula = (z) => {
  const [major, minor] = [larger(z), z[0].abs().min(z[1].abs())];
  const ratio = select(minor.eq(major), 1, minor.div(major));
  const re = major.apply("log").add(ratio.mul(ratio).apply("log1p").mul(0.5));
  return [select(isInfinite(z), Infinity, re), z[1].apply("atan2", z[0])];
};

export const log1p: ComplexFormula = (z) => {
  const [a, b] = z;
  const [re, im] = log([a.add(1), b]);
  return [select(larger(z).lt(0.5), a.mul(a.add(2)).add(b.mul(b)).apply("log1p").mul(0.5), re), im];
};

export const pow: ComplexFormula = (z, w) => {
  const power = choose(isZero(z).and(w[0].gt(0)), real(z[0].like(0)), exp(mul(log(z), w)));
  return choose(isZero(w), real(z[0].like(1)), power);
};

/** The power of a whole `n` other than 0, by squaring, which is exact where the products are. */
export const wholePower: (n: number) => ComplexFormula = memoize((n: number) => (z: Parts) => {
  if (n < 0) return wholePower(-n)(div(real(z[0].like(1)), z));
  if (n === 1) return z;
  const half = wholePower(n >> 1)(z);
  return n % 2 === 0 ? mul(half, half) : mul(mul(half, half), z);
});

/** `[sinh(a)·p, cosh(a)·q]`, from half of `a`. */
function hyperbolic(a: Expr, p: Expr, q: Expr): Parts {
  const [sine, cosine] = [a.mul(0.5).apply("sinh"), a.mul(0.5).apply("cosh")];
  return [times(times(p.mul(2), sine), cosine), q.add(times(times(q.mul(2), sine), sine))];
}

export const sinh: ComplexFormula = ([a, b]) => hyperbolic(a, b.apply("cos"), b.apply("sin"));

export const cosh: ComplexFormula = ([a, b]) => {
  const [im, re] = hyperbolic(a, b.apply("sin"), b.apply("cos"));
  return [re, im];
};

/** The addition theorem, for `tanh(a)` and `tanh(ib) = i·tan(b)`. */
export const tanh: ComplexFormula = ([a, b]) => {
  const [x, y, cosine] = [a.apply("tanh"), b.apply("tan"), a.apply("cosh")];
  const sum = div([x.mul(y.mul(y).add(1)), y.div(cosine).div(cosine)], real(x.mul(y).mul(x.mul(y)).add(1)));
  return choose(a.abs().eq(Infinity).and(y.isNaN()), real(x), sum);
};

export const sigmoid: ComplexFormula = (z) => {
  const [isNegative, one] = [z[0].lt(0), real(z[0].like(1))];
  const small = exp(choose(isNegative, z, neg(z)));
  return div(choose(isNegative, small, one), add(one, small));
};

/** The square roots of `1 − z` and `1 + z`. */
const rootsBeside = ([a, b]: Parts): Parts[] => [sqrt([a.neg().add(1), b.neg()]), sqrt([a.add(1), b])];

/** Whether 1 is lost beside `z`. The products of those roots may then overflow, and are not needed. */
const isFar = (z: Parts): Expr => isInfinite(z).or(larger(z).gt(2 ** 30));

export const asin: ComplexFormula = (z) => {
  const [[a, b], [c, d]] = rootsBeside(z);
  const [width, im] = choose(
    isFar(z),
    [z[1].abs(), flipSign(log(z)[0].add(Math.LN2), z[1])],
    [a.mul(c).sub(b.mul(d)), a.mul(d).sub(b.mul(c)).apply("asinh")],
  );
  return [z[0].apply("atan2", width), im];
};

export const acos: ComplexFormula = (z) => {
  const [[a], [c]] = rootsBeside(z);
  return [select(isFar(z), log(z)[1].abs(), a.apply("atan2", c).mul(2)), asin(z)[1].neg()];
};

export const acosh: ComplexFormula = (z) => {
  const [re, im] = acos(z);
  return [im.abs(), flipSign(re, z[1])];
};

export const atanh: ComplexFormula = (z) => {
  const [a, b] = z;
  const limit: Parts = [flipSign(a.like(0), a), select(b.isNaN(), b, flipSign(b.like(Math.PI / 2), b))];
  return choose(isInfinite(z), limit, scaled(sub(log1p(z), log1p(neg(z))), 0.5));
};

export const cos: ComplexFormula = ([a, b]) => cosh([b.neg(), a]);
export const sin: ComplexFormula = rotated(sinh);
export const tan: ComplexFormula = rotated(tanh);
export const asinh: ComplexFormula = rotated(asin);
export const atan: ComplexFormula = rotated(atanh);
