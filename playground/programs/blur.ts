import type { Tensor } from "stridewise";

/** A box blur of [height, width, 3]. The windows overlap, and none is copied. */
export function blur(image: Tensor): Tensor {
  const framed = image.pad([0, 0, 6, 6, 6, 6], { mode: "replicate" });
  const down = framed.unfold(0, 13, 1).mean(-1);
  return down.unfold(1, 13, 1).mean(-1);
}
