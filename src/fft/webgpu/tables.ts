// The constants of the shaders. All are worked out in doubles on the host, because WGSL promises its `sin` and `cos`
// only to 2⁻¹¹. A complex number takes two neighbouring cells.

import { chirpSpectrum } from "../host.js";
import { chirpOf, rootOfUnity } from "../roots.js";
import type { Stage } from "./lengths.js";
import { paddedLength, stagesOf } from "./lengths.js";

/** How many pairs of twiddles `stages` have in a {@link twiddleTable}. */
export function pairsOf(stages: readonly Stage[]): number {
  return stages.reduce((sum, { radix, step }) => sum + (radix >> 1) * step, 0);
}

/**
 * The twiddles of each stage of `length`: for each pair of legs from leg 1 on, for each butterfly, both legs' twiddles.
 * So one load brings two, and neighbouring threads load from neighbouring places.
 */
export function twiddleTable(length: number): Float32Array {
  const roots: number[] = [];
  for (const { radix, step } of stagesOf(length)) {
    for (let leg = 1; leg < radix; leg += 2) {
      for (let j = 0; j < step; j++) {
        roots.push(...rootOfUnity(leg * j, radix * step), ...rootOfUnity((leg + 1) * j, radix * step));
      }
    }
  }
  // A length of 1 has no stage, but a table cannot be empty.
  return Float32Array.from(length > 1 ? roots : [1, 0]);
}

const FINE_ROOTS = 1024;

/** The first roots of order `n`, and then every 1024th. Any other is the product of one of each, so the table stays small. */
export function rootTable(n: number): Float32Array {
  const table = new Float32Array(2 * (FINE_ROOTS + Math.ceil(n / FINE_ROOTS)));
  for (let k = 0; k < Math.min(n, FINE_ROOTS); k++) table.set(rootOfUnity(k, n), 2 * k);
  for (let k = 0; k < n; k += FINE_ROOTS) table.set(rootOfUnity(k, n), 2 * (FINE_ROOTS + k / FINE_ROOTS));
  return table;
}

/** WGSL for entry `index` of the table that is bound as `table`. */
export function entryOf(table: string, index: string): string {
  return `vec2f(get_${table}(0, 2 * (${index})), get_${table}(0, 2 * (${index}) + 1))`;
}

/** WGSL for root number `power`, from the {@link rootTable} that is bound as `table`. */
export function rootOf(table: string, power: string): string {
  const [fine, coarse] = [`${power} % ${FINE_ROOTS}`, `${FINE_ROOTS} + ${power} / ${FINE_ROOTS}`];
  return `mul(${entryOf(table, fine)}, ${entryOf(table, coarse)})`;
}

/** The factors that Bluestein's algorithm applies before and after its convolution. */
export function chirpTable(n: number): Float32Array {
  return new Float32Array(chirpOf(n));
}

/** The frequency response of that convolution. It is symmetric, so this is its first half. */
export function responseTable(n: number): Float32Array {
  const length = paddedLength(n);
  return new Float32Array(chirpSpectrum(chirpOf(n), length).subarray(0, length + 2));
}
