import type { Tensor } from "stridewise";

/** Sobel's operator on [height, width, 3]. Each neighbour is a shifted view. */
export function edges(image: Tensor): Tensor {
  const framed = image.pad([0, 0, 1, 1, 1, 1], { mode: "replicate" });
  const slope = (x: Tensor): Tensor => {
    const change = x.slice("2:").sub(x.slice(":-2"));
    const sides = change.slice(":", ":-2").add(change.slice(":", "2:"));
    return sides.add(change.slice(":", "1:-1"), { alpha: 2 });
  };
  const across = slope(framed.transpose(0, 1)).transpose(0, 1);
  return slope(framed).hypot(across);
}
