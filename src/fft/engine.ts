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

/** The batch of rows along `dim`: the other dims but those of size 1, merged where both views allow it. */
function rowsFor(kind: Kind, dim: number, source: View, target: View): { source: View; target: View } {
  const [batch, from, to] = [[1], [0], [0]];
  const add = (size: number, fromStride: number, toStride: number): void => {
    if (size === 1) return;
    const last = batch.length - 1;
    const merges = batch[last] === 1 || (from[last] === size * fromStride && to[last] === size * toStride);
    const at = merges ? last : last + 1;
    batch[at] = merges ? batch[last] * size : size;
    from[at] = fromStride;
    to[at] = toStride;
  };
  // A complex view has the dim of its planes first.
  const [fromPlanes, toPlanes] = [kind === "toHalf" ? 0 : 1, kind === "fromHalf" ? 0 : 1];
  for (let d = 0; d < target.batch.length; d++) add(target.batch[d], source.batchStrides[d], target.batchStrides[d]);
  for (let d = 0; d + toPlanes < target.shape.length; d++) {
    if (d !== dim) add(target.shape[d + toPlanes], source.strides[d + fromPlanes], target.strides[d + toPlanes]);
  }
  const rowsOf = (view: View, planes: number, batchStrides: number[]): View => {
    const core = (list: readonly number[]): number[] => (planes ? [list[0], list[dim + 1]] : [list[dim]]);
    return view.with({ batch, batchStrides, shape: core(view.shape), strides: core(view.strides) });
  };
  return { source: rowsOf(source, fromPlanes, from), target: rowsOf(target, toPlanes, to) };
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
        const rows = rowsFor(kind, dim, source, target);
        engine.run({ kind, inverse, length, scale, source: rows.source, target: rows.target }, steps);
        source = target;
      }
    },
  };
}
