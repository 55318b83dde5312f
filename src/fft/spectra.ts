// A Fourier transform of any real or complex floats, to any lengths, in terms of the three on planes.

import { fromPlanes, planesOf } from "../core/planes.js";
import type { Tensor } from "../core/tensor.js";
import { cat, stack } from "../index.js";
import type { Shape } from "../views/shape.js";
import type { Kind } from "./kinds.js";
import { binsOf } from "./kinds.js";
import { resized } from "./operands.js";
import type { Direction } from "./transforms.js";
import { complexToComplex, halfToReal, realToHalf } from "./transforms.js";

/** A transform over `dims`, which count from 0, of a signal that has `lengths` along them. */
export interface Request extends Direction {
  readonly kind: Kind;
  readonly dims: readonly number[];
  readonly lengths: Shape;
}

/** The planes of a real signal's whole spectrum, from those of its half. Bin `−k` is the conjugate of bin `k`. */
function withMirrorImage(half: Tensor, dims: readonly number[], length: number): Tensor {
  const [others, halved] = [dims.slice(0, -1).map((dim) => dim + 1), dims[dims.length - 1] + 1];
  const missing = length - half.size(halved);
  if (missing === 0) return half;
  let mirrored = half.narrow(halved, 1, missing).flip([...others, halved]);
  // Along the other dims, bin 0 is its own mirror image.
  if (others.length > 0) mirrored = mirrored.roll(Array<number>(others.length).fill(1), others);
  const [re, im] = mirrored.unbind(0);
  return cat([half, stack([re, im.neg()])], halved);
}

/** The transform of `x`, whose floats have 32 or 64 bits. For the kind `toHalf` it must be real. */
export function transformed(x: Tensor, request: Request): Tensor {
  const { kind, dims, lengths } = request;
  const length = lengths[lengths.length - 1];
  const shape = [...x.shape];
  for (const [i, dim] of dims.entries()) shape[dim] = lengths[i];
  if (kind === "fromHalf") {
    shape[dims[dims.length - 1]] = binsOf(length);
    // Padding gives a real spectrum its imaginary parts.
    return halfToReal(resized(x.isComplex() ? planesOf(x) : x.unsqueeze(0), [2, ...shape]), dims, length, request);
  }
  if (x.isComplex()) return fromPlanes(complexToComplex(resized(planesOf(x), [2, ...shape]), dims, request));
  const half = realToHalf(resized(x, shape), dims, request);
  return fromPlanes(kind === "toHalf" ? half : withMirrorImage(half, dims, length));
}
