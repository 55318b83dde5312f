// What the suite computes on: values, and the ways in which they lie in a buffer.

import type { RealDType, Scalar } from "../core/dtypes.js";
import { DTYPES, rangeOf } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import { tensor } from "../index.js";
import { extentOf, Layout } from "../views/layout.js";
import type { Shape } from "../views/shape.js";
import { countOf, upTo } from "../views/shape.js";

/** Gives the element at `place` in the buffer of the input numbered `input`. */
export type Values = (dtype: RealDType, input: number, place: number) => Scalar;

/** The same number in [0, 1) for the same arguments. */
export function noise(input: number, place: number): number {
  let bits = Math.imul(place + 1, 0x9e3779b9) ^ Math.imul(input + 1, 0x632be5ab);
  bits = Math.imul(bits ^ (bits >>> 16), 0x21f0aaad);
  bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
  return ((bits ^ (bits >>> 15)) >>> 0) / 2 ** 32;
}

/** Values drawn from `choices`. */
export function among(...choices: number[]): Values {
  return (dtype, input, place) => {
    const choice = choices[Math.floor(noise(input, place) * choices.length)];
    return DTYPES[dtype].signed ? choice : Math.abs(choice);
  };
}

/** Whole numbers whose sums are exact in any order, with many ties. */
export const small: Values = among(-4, -3, -2, -1, 0, 0, 1, 2, 3, 4);

/** Fractions from −2 to 2. */
export const fractions: Values = (_, input, place) => 4 * noise(input, place) - 2;

const FLOAT_EDGES = [
  ...[1, -0, 0.5, NaN, -2.5, 3, Infinity, 0, -1, 1.5, 1e-40, -Infinity, 2, 0.1, -0.75, 1e-6, 100, -17.25],
  ...[300.7, 2 ** 31, -(2 ** 63), 65520, 3e38, 1 + 2 ** -8, 1 + 3 * 2 ** -11, 1e-310],
];
const INTEGER_EDGES = [1n, 0n, -1n, 7n, 2n, -3n, 31n, 32n, 65n, 200n, -129n, 2n ** 24n + 1n, 2n ** 53n + 1n];

/** A buffer of so many {@link edges} pairs each edge of one input with each of the next. */
export const EDGE_PAIRS: number = FLOAT_EDGES.length ** 2;

function edgesOf(dtype: RealDType): readonly Scalar[] {
  if (DTYPES[dtype].category === "float") return FLOAT_EDGES;
  const [least, greatest] = rangeOf(dtype).map(BigInt);
  return [...new Set([greatest, ...INTEGER_EDGES.filter((edge) => edge > least && edge < greatest), least])];
}

/** Zeros, ties in rounding, the ends of the range, shift counts past the width, and all that is not finite. */
export const edges: Values = (dtype, input, place) => {
  const list = edgesOf(dtype);
  return list[(place + input * Math.floor(place / list.length)) % list.length];
};

/** How a view differs from a dense one. */
export interface Arrangement {
  readonly transposed?: boolean;
  /** How far apart its innermost cells lie. */
  readonly step?: number;
  /** How many elements lie before it, after it and between its rows. */
  readonly gap?: number;
  readonly flipped?: boolean;
  /** Inputs after the first, which may be written to, stand still along their first dim. */
  readonly broadcast?: boolean;
}

export const DENSE: Arrangement = {};
export const TRANSPOSED: Arrangement = { transposed: true, gap: 1 };
export const SCATTERED: Arrangement = { step: 2, gap: 1, flipped: true };

/** For each trial, how its inputs lie, in turn. */
export const ARRANGEMENTS: readonly (readonly Arrangement[])[] = [
  [DENSE],
  [{ gap: 3 }],
  [{ transposed: true }, DENSE],
  [DENSE, TRANSPOSED],
  [SCATTERED, { flipped: true }],
  [DENSE, { broadcast: true }],
];

/** A view of `shape`, and the length of a buffer for it. */
export function arrange(shape: Shape, arrangement: Arrangement): { layout: Layout; length: number } {
  const { transposed, step = 1, gap = 0, flipped, broadcast } = arrangement;
  const strides = shape.map(() => 0);
  let stride = step;
  for (const d of transposed ? upTo(shape.length) : upTo(shape.length).reverse()) {
    if (broadcast && d === 0) continue;
    strides[d] = flipped ? -stride : stride;
    stride = stride * (shape[d] || 1) + gap;
  }
  const { first, last } = shape.includes(0) ? { first: 0, last: -1 } : extentOf(new Layout(shape, strides, 0));
  return { layout: new Layout(shape, strides, gap - first), length: last - first + 1 + 2 * gap };
}

/** Indices into `size` places, with repeats, half of them counted from the end. */
export function indices(shape: Shape, size: number): Tensor {
  const values = Int32Array.from({ length: countOf(shape) }, (_, i) => Math.floor((2 * noise(9, i) - 1) * size));
  return tensor(values, { shape });
}

/** Indices that turn each row of `shape` by one more place than the last, so that none collide. */
export function rotations(shape: Shape): Tensor {
  const size = shape[shape.length - 1];
  return tensor(
    Int32Array.from({ length: countOf(shape) }, (_, i) => (i + Math.floor(i / size)) % size),
    { shape },
  );
}
