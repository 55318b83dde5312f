import type { Tensor } from "stridewise";

/** Gives each tile of [height, width, 3] its mean colour, by writing to a view. */
export function mosaic(image: Tensor): Tensor {
  const tiles = image.unfold(0, 10, 10).unfold(1, 10, 10);
  tiles.copy_(tiles.mean([3, 4], { keepdim: true }));
  tiles.slice("...", 0).mul_(0.6);
  tiles.slice("...", 0, "1:").mul_(0.6);
  return image;
}
