// Gradients of views in general: a view's gradient goes to the places of a flat tensor that the view reads.

import type { Tensor } from "../../core/tensor.js";
import { Layout } from "../../views/layout.js";
import { overlappingDim } from "../../views/overlap.js";
import { upTo } from "../../views/shape.js";
import { filled } from "./fresh.js";

/** The cells of `layout` in a tensor that stands for a whole storage. */
export function through(flat: Tensor, { shape, strides, offset }: Layout): Tensor {
  const dense = flat.contiguous();
  return dense.asStrided(shape, strides, dense.offset + offset);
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

/** A flat tensor of `length` cells, each the sum of the gradients of the cells of `layout` that lie there. */
export function spread(grad: Tensor, layout: Layout, length: number): Tensor {
  const flat = filled("backward", [length], grad.dtype, 0);
  if (layout.numel === 0) return flat;
  const repeated = upTo(layout.shape.length).filter((d) => layout.strides[d] === 0 && layout.shape[d] > 1);
  const total = repeated.length === 0 ? grad : grad.sum(repeated, { keepdim: true, dtype: grad.dtype });
  const target = through(flat, new Layout(total.layout.shape, layout.strides, layout.offset));
  if (overlappingDim(target.layout) === undefined) target.copy_(total);
  else addInto(target, total);
  return flat;
}
