// What the functions of this entry ask of their arguments, and how they bring them to the dtype and size that they need.

import type { DType } from "../core/dtypes.js";
import { complexTypeOf, partTypeOf } from "../core/dtypes.js";
import { fromPlanes, planesOf } from "../core/planes.js";
import { asFloat, promote } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import * as arg from "../ops/framework/parsers.js";
import { typed } from "../ops/framework/widening.js";
import type { Shape } from "../views/shape.js";
import type { Norm } from "./types.js";

export const lastDim: arg.Parser<number> = arg.optional(arg.integer, -1);
export const anyLength: arg.Parser<number | undefined> = arg.optional(arg.atLeast(1));
export const anyFlag: arg.Parser<boolean | undefined> = arg.optional(arg.flag);
export const anyNorm: arg.Parser<Norm> = arg.optional(arg.oneOf("backward", "forward", "ortho"), "backward");

/** The factor of a transform of `samples` samples. */
export function scaleFor(norm: Norm, inverse: boolean, samples: number): number {
  if (norm === "ortho") return 1 / Math.sqrt(samples);
  return inverse === (norm === "backward") ? 1 / samples : 1;
}

/** The float dtype in which `tensors` are transformed together. Integers count as the default float, and 16 bits as 32. */
export function precisionOf(...tensors: Tensor[]): DType {
  return promote(asFloat(partTypeOf(tensors.map(({ dtype }) => dtype).reduce(promote))), "float32");
}

/** `x`, still real or complex, in floats of `precision`. */
export function inPrecision(x: Tensor, precision = precisionOf(x)): Tensor {
  return typed(x, x.isComplex() ? complexTypeOf(precision) : precision);
}

/** Applies a real linear `map` to `x`, or to both its parts at once as one more dim in front. */
export function onBothParts(x: Tensor, map: (real: Tensor) => Tensor): Tensor {
  return x.isComplex() ? fromPlanes(map(planesOf(x))) : map(x);
}

/** The real `x`, cut or padded with zeros to `shape`. It is a view unless some dim grows. */
export function resized(x: Tensor, shape: Shape): Tensor {
  const cut = shape.reduce((rest, size, dim) => (size < rest.size(dim) ? rest.narrow(dim, 0, size) : rest), x);
  const margins = shape.map((size, dim) => size - cut.size(dim));
  return margins.some(Boolean) ? cut.pad(margins.reverse().flatMap((margin) => [0, margin])) : cut;
}
