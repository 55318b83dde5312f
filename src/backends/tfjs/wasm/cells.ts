// Strided loops over typed arrays in TensorFlow.js's WebAssembly memory.

import type { Cursor } from "../../../plugin.js";

/** Elements as their bits, so that the loops meet only two kinds of array. */
export type Cells = Int32Array | Uint8Array;

/** Below this, a loop is faster than a call of `set` or `fill`. */
const SHORT_ROW = 32;

/** The side of the squares in which a transposition stays within the cache. */
const TILE = 32;

/** Calls `visit` with the places of both cursors at each cell of the first `dims` dims. */
function walk(
  shape: readonly number[],
  dims: number,
  a: Cursor,
  b: Cursor,
  visit: (a: number, b: number) => void,
): void {
  const step = (dim: number, placeA: number, placeB: number): void => {
    if (dim >= dims) visit(placeA, placeB);
    else for (let i = 0; i < shape[dim]; i++) step(dim + 1, placeA + i * a.strides[dim], placeB + i * b.strides[dim]);
  };
  step(0, a.offset, b.offset);
}

export function copyCells(target: Cells, to: Cursor, source: Cells, from: Cursor, shape: readonly number[]): void {
  const last = shape.length - 1;
  const [rows, columns] = [shape[last - 1] ?? 1, shape[last] ?? 1];
  const [toRow, toStep] = [to.strides[last - 1] ?? 0, to.strides[last] ?? 0];
  const [fromRow, fromStep] = [from.strides[last - 1] ?? 0, from.strides[last] ?? 0];
  if (columns >= SHORT_ROW && toStep === 1 && (fromStep === 0 || fromStep === 1)) {
    walk(shape, last, to, from, (t, s) => {
      if (fromStep === 0) target.fill(source[s], t, t + columns);
      else target.set(source.subarray(s, s + columns), t);
    });
    return;
  }
  const width = rows === 1 ? columns : TILE;
  walk(shape, last - 1, to, from, (t, s) => {
    for (let top = 0; top < rows; top += TILE) {
      for (let left = 0; left < columns; left += width) {
        const [bottom, count] = [Math.min(rows, top + TILE), Math.min(width, columns - left)];
        for (let row = top; row < bottom; row++) {
          copyRow(
            target,
            t + row * toRow + left * toStep,
            toStep,
            source,
            s + row * fromRow + left * fromStep,
            fromStep,
            count,
          );
        }
      }
    }
  });
}

function copyRow(
  target: Cells,
  t: number,
  toStep: number,
  source: Cells,
  s: number,
  fromStep: number,
  count: number,
): void {
  for (let i = 0; i < count; i++, t += toStep, s += fromStep) target[t] = source[s];
}

/** Fills `target` with the places that `cursor` visits. */
export function listPlaces(target: Cells, cursor: Cursor, shape: readonly number[]): void {
  const last = shape.length - 1;
  const [count, step] = [shape[last] ?? 1, cursor.strides[last] ?? 0];
  let next = 0;
  walk(shape, last, cursor, cursor, (place) => {
    countRow(target, next, count, place, step);
    next += count;
  });
}

function countRow(target: Cells, start: number, count: number, place: number, step: number): void {
  for (let i = start; i < start + count; i++, place += step) target[i] = place;
}

export function takeCells(target: Cells, source: Cells, places: Cells): void {
  for (let i = 0; i < places.length; i++) target[i] = places[i] < 0 ? 0 : source[places[i]];
}
