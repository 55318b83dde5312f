// A backend brings an engine, which transforms rows. This makes of it a transform over any dims of any view.

import type { Implementation } from "../extend/declaration.js";
import type { Steps } from "../extend/steps.js";
import type { View } from "../extend/view.js";
import type { Kind, Transform } from "./kinds.js";
import { passesOf } from "./kinds.js";

/**
 * A transform of each item of `source` into that of `target`, times `scale`. An item is `[size]` if it is real and
 * `[2, size]` if it is complex, with any strides. The two have the same dtype, and the same batch of at least one dim.
 */
export interface RowTransform extends Omit<Transform, "dims"> {
  readonly source: View;
  readonly target: View;
  readonly scale: number;
}

/** The Fourier transform of rows on one backend. */
export interface Engine<S extends Steps> {
  /** Whether the target of a complex transform may be its source. */
  readonly inPlace: boolean;
  /** A half spectrum's first bin, and its last if `length` is even, must count as real. */
  run(rows: RowTransform, steps: S): void;
}

/** What the routine's implementations get. */
type Operands = Transform & { readonly x: View; readonly result: View; readonly scale: number };

/** The rows of `view` along `dim`, with all its other dims in the batch. */
function rowsOf(view: View, dim: number, isComplex: boolean): View {
  const along = isComplex ? dim + 1 : dim;
  const isCore = (_: number, d: number): boolean => d === along || (isComplex && d === 0);
  const isBatch = (size: number, d: number): boolean => !isCore(size, d);
  return view.with({
    batch: [...view.batch, ...view.shape.filter(isBatch)],
    batchStrides: [...view.batchStrides, ...view.strides.filter(isBatch)],
    shape: view.shape.filter(isCore),
    strides: view.strides.filter(isCore),
  });
}

/** Drops the batch dims of size 1, but for a last one, and merges the neighbours that both views step through evenly. */
function withMergedBatch(source: View, target: View): { source: View; target: View } {
  const [batch, from, to]: number[][] = [[1], [0], [0]];
  for (const [d, size] of target.batch.entries()) {
    if (size === 1) continue;
    const [last, fromStride, toStride] = [batch.length - 1, source.batchStrides[d], target.batchStrides[d]];
    const merges = batch[last] === 1 || (from[last] === size * fromStride && to[last] === size * toStride);
    const at = merges ? last : last + 1;
    [batch[at], from[at], to[at]] = [merges ? batch[last] * size : size, fromStride, toStride];
  }
  return { source: source.with({ batch, batchStrides: from }), target: target.with({ batch, batchStrides: to }) };
}

function rowsFor(kind: Kind, dim: number, source: View, target: View): { source: View; target: View } {
  return withMergedBatch(rowsOf(source, dim, kind !== "toHalf"), rowsOf(target, dim, kind !== "fromHalf"));
}

/** The routine's implementation by `engine`. */
export function implementationBy<S extends Steps>(engine: Engine<S>): Implementation<unknown, Operands, S> {
  return {
    run(operands, steps) {
      const { x, result, inverse } = operands;
      const passes = passesOf(operands);
      const spectrum = operands.kind === "fromHalf" ? x : result;
      let source = x;
      for (const [i, { kind, dim }] of passes.entries()) {
        const isLast = i === passes.length - 1;
        let target = source;
        if (isLast || (engine.inPlace && spectrum === result)) target = result;
        else if (i === 0 || !engine.inPlace) target = steps.scratch(x.dtype, spectrum.shape);
        const length = kind === "complex" ? spectrum.shape[dim + 1] : operands.length;
        const scale = i === 0 ? operands.scale : 1;
        engine.run({ kind, inverse, length, scale, ...rowsFor(kind, dim, source, target) }, steps);
        source = target;
      }
    },
  };
}
