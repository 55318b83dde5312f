// Reading a value through a view, without the value: which cell of its producer's loop each read stands for.

import type { Cursor, Kernel, Operand } from "../kernel.js";

/** An affine map to the indices of a producer's loop, from a reader's loop and its lookup coordinates. */
export interface Mapping {
  /** The producer's index at the reader's first cell. */
  readonly start: readonly number[];
  /** How the producer's index moves with one step along each of the reader's dims. */
  readonly steps: readonly (readonly number[])[];
  /** The same for each of its lookup axes. */
  readonly lookupSteps: readonly (readonly number[])[];
}

/** The index at which the dense, descending `strides` reach `distance`. */
function digitsOf(distance: number, strides: readonly number[]): number[] {
  let rest = distance;
  return strides.map((stride) => {
    const digit = Math.trunc(rest / stride);
    rest -= digit * stride;
    return digit;
  });
}

/**
 * How `read`, in a loop over `shape`, walks the loop of `producer`, a planned map that fills the buffer. There is no
 * such map where a step would carry from one of the producer's dims into the next, as after some reshapes.
 */
export function mappingOf<B>(shape: readonly number[], read: Operand<B>, producer: Kernel<B>): Mapping | undefined {
  const [{ strides }] = producer.outputs;
  if (strides.some((stride, d) => stride <= (strides[d + 1] ?? 0))) return undefined;
  const moves = [...shape.map((size, d) => ({ size, stride: read.strides[d] })), ...read.lookup];
  const steps = moves.map(({ size, stride }) => digitsOf(size > 1 ? stride : 0, strides));
  const start = digitsOf(read.offset, strides);
  for (const [d, size] of producer.shape.entries()) {
    let [least, greatest] = [start[d], start[d]];
    for (const [i, step] of steps.entries()) {
      const reach = step[d] * (moves[i].size - 1);
      if (reach < 0) least += reach;
      else greatest += reach;
    }
    if (least < 0 || greatest >= size) return undefined;
  }
  return { start, steps: steps.slice(0, shape.length), lookupSteps: steps.slice(shape.length) };
}

/** How far a cursor with `strides` moves when the index moves by `step`. */
export function distanceOf(step: readonly number[], strides: readonly number[]): number {
  return step.reduce((sum, digit, d) => sum + digit * strides[d], 0);
}

/** One of the producer's cursors, as it moves through the reader's loop. */
export function mapped({ offset, strides }: Cursor, { start, steps }: Mapping): Cursor {
  return { offset: offset + distanceOf(start, strides), strides: steps.map((step) => distanceOf(step, strides)) };
}
