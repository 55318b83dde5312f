import type { Tensor } from "stridewise";

/** A kaleidoscope on [height, width, 3]. A flip is only a negative stride. */
export function mirror(image: Tensor): Tensor {
  for (const dim of [0, 1]) {
    const [near, far] = image.chunk(2, dim);
    near.copy_(far.flip(dim));
  }
  return image;
}
