// Levelling: a coarse diagonal scaling, for a matrix whose cells span too wide a range for balancing to square them.
// It works on logarithms. Take each cell as an edge from its row to its column. No diagonal scaling changes the product
// along a cycle, so the greatest geometric mean of a cycle is the lowest that the largest cell can be brought to.

import { upTo } from "../../views/shape.js";
import type { Matrix } from "./matrix.js";

/** Balancing alone copes with a largest cell that is up to this many powers of two too high. */
const TOLERATED_EXCESS = 16;
/** The other cells need not go lower than this many powers of two below the diagonal. */
const DEPTH_BELOW_DIAGONAL = 8;

/** `x·2^exponent`, in three steps, because the power alone may not fit. */
function timesPowerOfTwo(x: number, exponent: number): number {
  const third = Math.trunc(exponent / 3);
  return x === 0 ? x : x * 2 ** third * 2 ** third * 2 ** (exponent - 2 * third);
}

/** Whether a cycle of one or two cells comes near to `top`, the logarithm of the largest cell. Most matrices have one. */
function hasHighShortCycle(a: Matrix, top: number): boolean {
  const least = 2 ** (top - TOLERATED_EXCESS);
  for (let i = 0; i < a.n; i++) {
    for (let j = i; j < a.n; j++) if (Math.min(Math.abs(a.get(i, j)), Math.abs(a.get(j, i))) >= least) return true;
  }
  return false;
}

/** The greatest mean of `weights` along a cycle, by Karp's theorem; −∞ if there is no cycle. */
function greatestCycleMean(weights: Float64Array, n: number): number {
  // For each length and each start, the greatest sum along a walk.
  const walks = [new Float64Array(n)];
  while (walks.length <= n) {
    const shorter = walks[walks.length - 1];
    const longer = new Float64Array(n).fill(-Infinity);
    for (let i = 0; i < n; i++) {
      for (let j = 0; j < n; j++)
        if (weights[i * n + j] + shorter[j] > longer[i]) longer[i] = weights[i * n + j] + shorter[j];
    }
    walks.push(longer);
  }
  const means = walks[n].map((longest, i) =>
    longest === -Infinity ? longest : Math.min(...upTo(n).map((length) => (longest - walks[length][i]) / (n - length))),
  );
  return Math.max(...means);
}

/** For each start and each end, the greatest sum along a path of how far its `weights` lie above `level`. */
function heaviestPaths(weights: Float64Array, n: number, level: number): Float64Array {
  const paths = weights.map((weight, at) => (at % (n + 1) === 0 ? 0 : weight - level));
  for (let via = 0; via < n; via++) {
    for (let i = 0; i < n; i++) {
      const first = paths[i * n + via];
      if (first === -Infinity) continue;
      for (let j = 0; j < n; j++)
        if (first + paths[via * n + j] > paths[i * n + j]) paths[i * n + j] = first + paths[via * n + j];
    }
  }
  return paths;
}

/**
 * Exponents that leave no path above the level. Among rows that all lead to each other, they make the ways to and from
 * one of them equally heavy, which restores a symmetric matrix. Such a group then rises as a whole, until its ways to
 * the other groups are low enough.
 */
function exponentsFor(paths: Float64Array, n: number): number[] {
  const rows = upTo(n);
  const path = (from: number, to: number): number => paths[from * n + to];
  const reached = rows.map((from) => rows.filter((to) => path(from, to) > -Infinity));
  const exponents = new Array<number>(n);
  // In this order, a group comes after all that it leads to.
  for (const root of rows.toSorted((a, b) => reached[a].length - reached[b].length)) {
    if (exponents[root] !== undefined) continue;
    const group = reached[root].filter((i) => exponents[i] === undefined);
    const beyond = reached[root].filter((i) => exponents[i] !== undefined);
    const heightOf = (i: number): number => (path(i, root) - path(root, i)) / 2;
    let rise = 0;
    for (const i of group) for (const j of beyond) rise = Math.max(rise, path(i, j) + exponents[j] - heightOf(i));
    for (const i of group) exponents[i] = Math.round(heightOf(i) + rise);
  }
  return exponents;
}

/** Levels one matrix after another, and remembers how it did the last. */
export class Levelling {
  /** Cell `[i, j]` was multiplied by `2^(exponents[j] − exponents[i])`, if the matrix was changed at all. */
  #exponents: readonly number[] | undefined;

  /** Brings the largest cell of `a` down, if that gains much. It says whether it has. */
  level(a: Matrix, largest: number): boolean {
    const { n, cells } = a;
    const top = Math.log2(largest);
    this.forget();
    if (hasHighShortCycle(a, top)) return false;
    const weights = cells.map((cell) => Math.log2(Math.abs(cell)));
    let diagonal = -Infinity;
    for (let at = 0; at < n * n; at += n + 1) {
      diagonal = Math.max(diagonal, weights[at]);
      weights[at] = -Infinity;
    }
    // The margin keeps rounding from lifting a cycle above the level.
    const level = Math.max(greatestCycleMean(weights, n), diagonal - DEPTH_BELOW_DIAGONAL) + 1;
    if (level === -Infinity || level > top - TOLERATED_EXCESS) return false;
    const exponents = exponentsFor(heaviestPaths(weights, n, level), n);
    for (let i = 0; i < n; i++) {
      for (let j = 0; j < n; j++) a.set(i, j, timesPowerOfTwo(a.get(i, j), exponents[j] - exponents[i]));
    }
    this.#exponents = exponents;
    return true;
  }

  /** The vectors that follow are those of a matrix that was not levelled. */
  forget(): void {
    this.#exponents = undefined;
  }

  /** Turns the eigenvector in the rows from `start` to `end` into one of the matrix before, with a largest cell near 1. */
  undo({ n, cells }: Matrix, start: number, end: number): void {
    const exponents = this.#exponents;
    if (exponents === undefined) return;
    const vector = cells.subarray(start * n, end * n);
    const top = vector.reduce(
      (most, cell, at) => Math.max(most, Math.log2(Math.abs(cell)) + exponents[at % n]),
      -Infinity,
    );
    vector.set(vector.map((cell, at) => timesPowerOfTwo(cell, exponents[at % n] - Math.round(top))));
  }
}
