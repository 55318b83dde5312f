// Real functions on fixed-point BigInts, as the truth that the scalar functions are fitted to and tested against.
// The fixed point spans every double with 300 bits to spare, and a series runs until 160 bits have settled.

/** A real number times 2 ** FRACTION_BITS. */
export type Real = bigint;

export const FRACTION_BITS = 1400n;
export const ONE: Real = 1n << FRACTION_BITS;
const SETTLED_BITS = 160n;

export const abs = (x: Real): Real => (x < 0n ? -x : x);
export const mul = (x: Real, y: Real): Real => (x * y) >> FRACTION_BITS;
export const div = (x: Real, y: Real): Real => (x << FRACTION_BITS) / y;

/** The whole number e for which 2 ** e ≤ |x| < 2 ** (e + 1). */
export function exponentOf(x: Real): number {
  const digits = abs(x).toString(16);
  return digits.length * 4 + 27 - Math.clz32(parseInt(digits[0], 16)) - Number(FRACTION_BITS);
}

const view = new DataView(new ArrayBuffer(8));

/** A finite double, exactly. */
export function real(x: number): Real {
  view.setFloat64(0, Math.abs(x));
  const bits = view.getBigUint64(0);
  const biased = bits >> 52n || 1n;
  const size = (bits - ((biased - 1n) << 52n)) << (biased - 1075n + FRACTION_BITS);
  return x < 0 ? -size : size;
}

/** The nearest double. */
export function toNumber(x: Real): number {
  const exponent = Math.max(exponentOf(x), -1022);
  return Number(x >> (FRACTION_BITS + BigInt(exponent - 100))) * 2 ** -100 * 2 ** exponent;
}

export function sqrt(x: Real): Real {
  if (x === 0n) return 0n;
  const half = BigInt(exponentOf(x) >> 1);
  const reduced = x >> (2n * half);
  let root = real(Math.sqrt(toNumber(reduced)));
  for (let step = 0; step < 2; step++) root = (root + div(reduced, root)) / 2n;
  return root << half;
}

/** Σ term(n) / divisor(n), where term(0) is `first` and each term comes from the one before. */
function series(first: Real, next: (term: Real, n: bigint) => Real, divisor = (_: bigint) => 1n, bits = SETTLED_BITS) {
  const negligible = (abs(first) >> bits) + 2n;
  let sum = 0n;
  for (let n = 0n, term = first; abs(term) > negligible; term = next(term, ++n)) sum += term / divisor(n);
  return sum;
}

/** atanh(x) for `sign` 1, and atan(x) for −1. */
function inverseTangent(x: Real, sign: bigint, bits?: bigint): Real {
  const ratio = sign * mul(x, x);
  return series(
    x,
    (term) => mul(term, ratio),
    (n) => 2n * n + 1n,
    bits,
  );
}

export const PI =
  16n * inverseTangent(ONE / 5n, -1n, FRACTION_BITS) - 4n * inverseTangent(ONE / 239n, -1n, FRACTION_BITS);
export const LN2 = 2n * inverseTangent(ONE / 3n, 1n, FRACTION_BITS);
const SQRT_PI = sqrt(PI);
export const SQRT2 = sqrt(2n * ONE);

/** Past ±1,000, far outside the doubles, the argument is clamped. */
export function exp(x: Real): Real {
  if (abs(x) > 1000n * ONE) return x < 0n ? 0n : exp(1000n * ONE);
  const [twos, rest] = [x / LN2, x % LN2];
  return (ONE + series(rest, (term, n) => mul(term, rest) / (n + 1n))) << twos;
}

export function log(x: Real): Real {
  const twos = BigInt(exponentOf(mul(x, SQRT2)));
  const rest = x >> twos;
  return twos * LN2 + 2n * inverseTangent(div(rest - ONE, rest + ONE), 1n);
}

export function sin(x: Real): Real {
  const turns = (abs(x) + PI / 2n) / PI;
  const rest = abs(x) - turns * PI;
  const ratio = -mul(rest, rest);
  const size = series(rest, (term, n) => mul(term, ratio) / (2n * n * (2n * n + 1n)));
  return x < 0n === (turns % 2n === 1n) ? size : -size;
}

export const cos = (x: Real): Real => sin(x + PI / 2n);

export function atan2(y: Real, x: Real): Real {
  if (y < 0n) return -atan2(-y, x);
  if (x < 0n) return PI - atan2(y, -x);
  if (y > x) return PI / 2n - atan2(x, y);
  const ratio = div(y, x);
  return ratio > ONE / 4n ? 2n * atan2(ratio, ONE + sqrt(ONE + mul(ratio, ratio))) : inverseTangent(ratio, -1n);
}

export const asin = (x: Real): Real => atan2(x, sqrt(ONE - mul(x, x)));

/** By a series of positive terms up to 6, and from there by Laplace's continued fraction. */
export function erfc(x: Real): Real {
  if (x < 0n) return 2n * ONE - erfc(-x);
  const square = mul(x, x);
  const density = div(exp(-square), SQRT_PI);
  if (x < 6n * ONE) {
    const sum = series(x, (term, n) => (2n * mul(term, square)) / (2n * n + 1n));
    return ONE - 2n * mul(density, sum);
  }
  let fraction = x;
  for (let n = 40n; n > 0n; n--) fraction = x + div((n * ONE) / 2n, fraction);
  return div(density, fraction);
}

/** B₂ to B₂₀, as fractions. */
const BERNOULLI = "1/6 -1/30 1/42 -1/30 5/66 -691/2730 7/6 -3617/510 43867/798 -174611/330"
  .split(" ")
  .map((fraction) => fraction.split("/").map(BigInt));

/** log |Γ(x)|, by Stirling's series from 100 on, by recurrence below that, and by reflection below 0. */
export function lgamma(x: Real): Real {
  if (x < 0n) return log(PI) - log(abs(sin(mul(PI, x % ONE)))) - lgamma(ONE - x);
  let [z, product] = [x, ONE];
  for (; z < 100n * ONE; z += ONE) product = mul(product, z);
  let [sum, power] = [mul(z - ONE / 2n, log(z)) - z + log(2n * PI) / 2n, div(ONE, z)];
  for (const [j, [above, below]] of BERNOULLI.entries()) {
    sum += (power * above) / (below * BigInt((2 * j + 1) * (2 * j + 2)));
    power = div(power, mul(z, z));
  }
  return sum - log(product);
}

/** 2·√(2/π), the slope at 0 of the logit in the tanh form of GELU. */
export const GELU_SLOPE = div(2n * SQRT2, SQRT_PI);
/** The weight of the cubic term there. */
export const GELU_CUBIC = (44_715n * ONE) / 1_000_000n;
