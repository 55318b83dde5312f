// How a length is taken apart: into the stages of one workgroup, or into passes over memory.

import { primeFactors } from "../roots.js";
import { RADICES } from "./butterflies.js";

/** One stage of a transform by decimation in frequency. It splits each run of `radix · step` cells into `radix` runs. */
export interface Stage {
  readonly radix: number;
  readonly step: number;
}

/** Whether each prime factor of `length` has a butterfly. */
export function isSmooth(length: number): boolean {
  return primeFactors(length).every((prime) => RADICES.includes(prime));
}

/** The stages of a smooth `length`. */
export function stagesOf(length: number): Stage[] {
  const radix = RADICES.find((candidate) => length % candidate === 0);
  return radix === undefined ? [] : [{ radix, step: length / radix }, ...stagesOf(length / radix)];
}

/** A smooth `length` as a product of a few factors of like size, of which none is above `most`. */
export function splitEvenly(length: number, most: number, count = 2): number[] {
  const factors = new Array<number>(count).fill(1);
  for (const prime of primeFactors(length).reverse()) factors[factors.indexOf(Math.min(...factors))] *= prime;
  return Math.max(...factors) <= most ? factors : splitEvenly(length, most, count + 1);
}

/** The length of Bluestein's convolution for `length`. There are three to an octave, so most lengths share a shader. */
export function paddedLength(length: number): number {
  const least = 2 * length - 1;
  const unit = 2 ** (29 - Math.clz32(least));
  return unit * ([5, 6].find((units) => unit * units >= least) ?? 8);
}
