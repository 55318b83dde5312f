// How a row of some length is transformed in scratch memory: by which radices, and whether as a convolution.

import { BoundedCache } from "../../kernels/cache.js";
import type { Kind } from "../kinds.js";
import { binsOf } from "../kinds.js";
import { primeFactors } from "../roots.js";

/** The radices that have straight-line code, with the nanoseconds that a stage of each takes for one element. */
const STAGE_TIMES: ReadonlyMap<number, number> = new Map([
  [8, 0.75],
  [4, 0.55],
  [2, 0.45],
  [6, 0.7],
  [3, 0.55],
  [5, 0.7],
  [7, 0.9],
]);

export const CODELETS: readonly number[] = [...STAGE_TIMES.keys()];

/** Other primes take time in proportion to themselves, and have a stage up to this one. */
export const GREATEST_RADIX = 97;

const stageTime = (radix: number): number => STAGE_TIMES.get(radix) ?? 1 + 0.22 * radix;
/** For one element: a product with a table, and the way into scratch memory and out again. */
const PRODUCT_TIME = 0.4;
const MOVING_TIME = 1.6;

/** The stages of a complex transform of `size` elements, from the outermost on, and their nanoseconds. */
interface Factoring {
  readonly size: number;
  readonly radices: readonly number[];
  readonly nanoseconds: number;
}

/** The transform of one group of rows. */
export interface RowPlan extends Factoring {
  readonly kind: Kind;
  readonly length: number;
  /** Whether pairs of real samples are packed as complex ones, which halves the work. The length must be even. */
  readonly isPacked: boolean;
  /** The length of the complex transform at the core, how many of its inputs are not zero, and how many bins count. */
  readonly count: number;
  readonly given: number;
  readonly wanted: number;
  /** Whether that is a convolution of a greater `size`, by Bluestein's algorithm. */
  readonly isChirped: boolean;
}

/** The quickest radices for a number whose prime factors all have codelets. */
function radicesOf(size: number, known: Map<number, number[]>): number[] {
  let best = size === 1 ? [] : known.get(size);
  if (best !== undefined) return best;
  for (const radix of CODELETS) {
    const radices = size % radix === 0 ? [radix, ...radicesOf(size / radix, known)] : undefined;
    if (radices && (best === undefined || timeOf(radices) < timeOf(best) - 1e-9)) best = radices;
  }
  known.set(size, best as number[]);
  return best as number[];
}

const timeOf = (radices: readonly number[]): number => radices.reduce((time, radix) => time + stageTime(radix), 0);

function factoring(size: number, known = new Map<number, number[]>()): Factoring {
  const others = primeFactors(size).filter((prime) => !STAGE_TIMES.has(prime));
  const smooth = others.reduce((rest, prime) => rest / prime, size);
  // Odd radices go last, where they keep the legs of the earlier stages from sharing a set of the cache.
  const radices = [...radicesOf(smooth, known), ...others];
  return {
    size,
    radices,
    nanoseconds: others.some((prime) => prime > GREATEST_RADIX) ? Infinity : size * timeOf(radices),
  };
}

/** The quickest transform of at least `least` elements. */
export function paddedFactoring(least: number): Factoring {
  const known = new Map<number, number[]>();
  let best: Factoring | undefined;
  for (const odd of [1, 3, 5, 7, 9, 15, 21, 25, 27, 35, 45, 75]) {
    let size = odd;
    while (size < least) size *= 2;
    const candidate = factoring(size, known);
    if (best === undefined || candidate.nanoseconds < best.nanoseconds) best = candidate;
  }
  return best as Factoring;
}

function makePlan(kind: Kind, length: number): RowPlan {
  const isPacked = kind !== "complex" && length % 2 === 0;
  const count = isPacked ? length / 2 : length;
  const [given, wanted] = (["fromHalf", "toHalf"] as const).map((half) =>
    kind === half && !isPacked ? binsOf(count) : count,
  );
  const [direct, padded] = [factoring(count), paddedFactoring(given + wanted - 1)];
  const convolving = 2 * padded.nanoseconds + PRODUCT_TIME * (given + 2 * padded.size + wanted);
  const isChirped = convolving < direct.nanoseconds;
  const nanoseconds = Math.min(convolving, direct.nanoseconds) + MOVING_TIME * count;
  return { ...(isChirped ? padded : direct), nanoseconds, kind, length, isPacked, count, given, wanted, isChirped };
}

const plans = new BoundedCache<string, RowPlan>(256);

/** The plan for rows of `length` samples. */
export function rowPlanOf(kind: Kind, length: number): RowPlan {
  return plans.obtain(kind + length, () => makePlan(kind, length));
}
