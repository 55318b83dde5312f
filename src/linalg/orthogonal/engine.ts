// The orthogonal factorizations are written once, over a routine's steps. An engine adds one backend's inner kernels.

import type { DType, StoredArray } from "../../core/dtypes.js";
import type { Steps } from "../../extend/steps.js";
import type { View } from "../../extend/view.js";

/** The most columns of a panel. */
export const PANEL_COLUMNS = 16;

/** What QR needs of a backend. */
export interface Engine {
  readonly steps: Steps;
  /** The cells from one column of a work matrix to the next. Those past its `rows` hold zeros. */
  pitchOf(rows: number): number;
  /** Taller matrices, or all if there is no such kernel, are factored column by column in general steps. */
  readonly panels?: {
    readonly mostRows: number;
    /** Turns `a` into R, and writes its reflectors to `v` and their triangular factor to `t`. Those start as zeros. */
    factor(a: View, v: View, t: View): void;
  };
}

/** Plane rotations for `count` items of a batch, from item `first` on. */
export interface Rotations {
  /** `int32` `[rotations, 2]`: the columns `p` and `q`, which become `c·p + s·q` and `c·q − s·p`. */
  readonly columns: View;
  /** `[rotations, 2]`: `c` and `s`. */
  readonly angles: View;
  /** `int32` `[count + 1]`: where each item's rotations start, and where the last ones end. */
  readonly starts: View;
  readonly first: number;
  readonly count: number;
  readonly length: number;
}

/** An engine whose memory JavaScript can read between steps, as an iteration needs. */
export interface HostEngine extends Engine {
  array(view: View): StoredArray;
  /** Applies `rotations`, in order, to the columns of the work matrix `q`. */
  rotate(q: View, rotations: Rotations): void;
}

/** Sets every cell of `view` to `value`. */
export function fill(steps: Steps, view: View, value: number): void {
  steps.map(view, [value], (cell) => cell);
}

/** Scratch memory that holds zeros. */
export function zeros(steps: Steps, dtype: DType, shape: readonly number[]): View {
  const view = steps.scratch(dtype, shape);
  fill(steps, view, 0);
  return view;
}

/** A column-major matrix of zeros, laid out as the engine's kernels need it. */
export function workMatrix({ steps, pitchOf }: Engine, dtype: DType, rows: number, columns: number): View {
  return zeros(steps, dtype, [columns, pitchOf(rows)]).narrow(1, 0, rows).mT;
}

/** The main diagonal of `a`. */
export function diagonalOf(a: View): View {
  return a.with({ shape: [Math.min(...a.shape)], strides: [a.strides[0] + a.strides[1]] });
}

/** `size` rows and columns of `a`, from `start` on. By default, all the rest. */
export function cornerOf(a: View, start: number, size?: number): View {
  return a.narrow(0, start, size).narrow(1, start, size);
}

/** Sets `a` to the leading rows and columns of an identity matrix. */
export function setIdentity(steps: Steps, a: View): void {
  fill(steps, a, 0);
  fill(steps, diagonalOf(a), 1);
}
