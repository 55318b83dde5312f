// Which weights dropout keeps. No mask is stored: each pass hashes the row's seed with the key's position again.

/** Spreads the positions of keys over all 32 bits. */
export const SPREAD = 0x9e3779b1 | 0;

/** The rounds of MurmurHash3's finalizer. Each is `x = (x ^ (x >>> shift)) · factor`. */
export const ROUNDS = [
  { shift: 16, factor: 0x85ebca6b | 0 },
  { shift: 13, factor: 0xc2b2ae35 | 0 },
] as const;

/** A weight is kept if its hash, as a signed integer, is at least this. */
export const thresholdOf = (dropoutP: number): number => Math.min(Math.round((dropoutP - 0.5) * 2 ** 32), 2 ** 31 - 1);

/** What a weight that is kept is multiplied by. */
export const gainOf = (dropoutP: number): number => (dropoutP < 1 ? 1 / (1 - dropoutP) : 0);
