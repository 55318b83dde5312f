// Gradients of views in general: a view's gradient goes to the places of a flat tensor that the view reads.

import { orderOf } from "../../core/dispatch.js";
import type { Tensor } from "../../core/tensor.js";
import { isHalf } from "../../kernels/conversions.js";
import { extentOf, Layout, withPartsAt } from "../../views/layout.js";
import { overlappingDim, overlapsItself } from "../../views/overlap.js";
import { upTo } from "../../views/shape.js";
import { filled } from "./fresh.js";
import { widened } from "./widening.js";

/** The cells of `layout` in a tensor that stands for a whole storage. */
export function through(flat: Tensor, { shape, strides, offset }: Layout): Tensor {
  const dense = flat.contiguous();
  return dense.asStrided(shape, strides, dense.offset + offset);
}

/** Where a view of `cells` would lie if those had no gaps between them. No two dims of `cells` may interleave. */
export function withoutGaps(cells: Layout, view: Layout): Layout {
  if (view.numel === 0) return view;
  const dims = orderOf(cells).filter((d) => cells.shape[d] > 1);
  const placeOf = (step: number): number => {
    let rest = view.offset + step - extentOf(cells).first;
    let place = 0;
    for (const d of dims) {
      place = place * cells.shape[d] + Math.floor(rest / Math.abs(cells.strides[d]));
      rest %= cells.strides[d];
    }
    return place;
  };
  const strides = view.strides.map((step) => placeOf(step) - placeOf(0));
  return new Layout(view.shape, strides, placeOf(0));
}

/** Adds `grad` to `target`, whose cells may overlap, in as few slices as keep each of them apart. */
export function addInto(target: Tensor, grad: Tensor): void {
  const dim = overlappingDim(target.layout);
  if (dim === undefined) {
    target.add_(grad);
    return;
  }
  for (let i = 0; i < target.size(dim); i++) addInto(target.select(dim, i), grad.select(dim, i));
}

/** Whether nothing else holds `grad`'s memory, and it lies there in row-major order. */
export function isAlone({ storage, layout }: Tensor): boolean {
  const { contiguous, numel } = withPartsAt(layout, 0);
  return !storage.isShared && contiguous && numel === storage.length;
}

/** What a tensor of `layout` gets of its storage's gradient. Cells that share a place share it equally. */
export function shareOf(flat: Tensor, layout: Layout): Tensor {
  const share = through(flat, layout);
  if (!overlapsItself(layout)) return share;
  return share.div(through(spread(filled("backward", layout.shape, flat.dtype, 1), layout, flat.numel), layout));
}

/** Adds the gradient of each cell of `layout` to its place in `onto`: a row-major tensor, or that many new zeros. */
export function spread(grad: Tensor, layout: Layout, onto: Tensor | number): Tensor {
  const flat = typeof onto === "number" ? filled("backward", [onto], grad.dtype, 0) : onto;
  if (layout.numel === 0) return flat;
  const repeated = upTo(layout.shape.length).filter((d) => layout.strides[d] === 0 && layout.shape[d] > 1);
  const total = repeated.length === 0 ? grad : grad.sum(repeated, { keepdim: true, dtype: grad.dtype });
  const target = through(flat, new Layout(total.layout.shape, layout.strides, layout.offset));
  const overlaps = overlappingDim(target.layout) !== undefined;
  if (overlaps && isHalf(flat.dtype)) {
    // Added slice by slice, 16 bits would stall.
    const { first, last } = extentOf(layout);
    const sums = spread(
      widened(grad),
      new Layout(layout.shape, layout.strides, layout.offset - first),
      last - first + 1,
    );
    through(flat, new Layout([sums.numel], [1], first)).add_(sums);
  } else if (flat !== onto && !overlaps) target.copy_(total);
  else addInto(target, total);
  return flat;
}
