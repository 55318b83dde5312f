// A complex tensor lies in a real storage. These views turn it into a real tensor of shape [2, ...shape], its planes,
// and back. PyTorch's gradient of a complex tensor is just the gradient of its planes, so work on those needs no rules
// of its own.

import { Layout, withPartsAt } from "../views/layout.js";
import { context } from "./context.js";
import { GradNode } from "./tape.js";
import { Tensor } from "./tensor.js";

/** A view of `x` that has no history yet. One that is made of a tracked tensor without recording never gets any. */
export function aliasOf(x: Tensor, layout: Layout): Tensor {
  return x.edge === undefined || context.gradEnabled ? x.alias(layout) : new Tensor(x.storage, layout);
}

/** A view of `x` whose gradient goes back through `pullback`. */
export function reinterpreted(op: string, x: Tensor, layout: Layout, pullback: (grad: Tensor) => Tensor): Tensor {
  const result = aliasOf(x, layout);
  if (x.history === undefined || !context.gradEnabled) return result;
  const node = new GradNode(op, [x.history], ([grad]) => [pullback(grad as Tensor)]);
  result.setEdge({ node, slot: 0, shape: layout.shape, dtype: result.dtype });
  return result;
}

/** The complex tensor `z` as a real view, whose first dim has the real parts and then the imaginary ones. */
export function planesOf(z: Tensor): Tensor {
  return reinterpreted("viewAsReal", z, withPartsAt(z.layout, 0), fromPlanes);
}

/** Undoes {@link planesOf}, for any `float32` or `float64` tensor whose first dim has size 2. */
export function fromPlanes(planes: Tensor): Tensor {
  const { shape, strides, offset } = planes.layout;
  return reinterpreted(
    "viewAsComplex",
    planes,
    new Layout(shape.slice(1), strides.slice(1), offset, strides[0]),
    planesOf,
  );
}

/** A real tensor itself, or the planes of a complex one. */
export function asReal(x: Tensor): Tensor {
  return x.isComplex() ? planesOf(x) : x;
}
