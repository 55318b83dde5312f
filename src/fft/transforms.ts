// The three transforms that the public functions are made of. They check nothing: the dtype is `float32` or `float64`,
// and `dims` has at least one dim, each once, counted from 0 without the dim of the planes, and none of size 0.

import type { Tensor } from "../core/tensor.js";
import { transform } from "./routines.js";

/** The direction of a transform, and a factor of its result. */
export interface Direction {
  /** Whether the exponent is `+2πi·jk/n` rather than `−2πi·jk/n`. */
  readonly inverse: boolean;
  readonly scale: number;
}

/** The row-major planes of the transform of `planes`, which are `[2, ...shape]`. */
export function complexToComplex(planes: Tensor, dims: readonly number[], { inverse, scale }: Direction): Tensor {
  return transform(planes, { kind: "complex", dims, inverse, scale, length: planes.shape[1 + dims[dims.length - 1]] });
}

/** The row-major planes of the transform of the real `x`, with only ⌊n/2⌋ + 1 bins along the last of `dims`. */
export function realToHalf(x: Tensor, dims: readonly number[], { inverse, scale }: Direction): Tensor {
  return transform(x, { kind: "toHalf", dims, inverse, scale, length: x.shape[dims[dims.length - 1]] });
}

/**
 * The real transform, of `length` along the last of `dims`, of the Hermitian spectrum whose ⌊length/2⌋ + 1 first bins are
 * `planes`. What keeps those from being Hermitian, such as the imaginary part of bin 0, is ignored.
 */
export function halfToReal(
  planes: Tensor,
  dims: readonly number[],
  length: number,
  { inverse, scale }: Direction,
): Tensor {
  return transform(planes, { kind: "fromHalf", dims, inverse, scale, length });
}
