import type { Tensor } from "stridewise";
import { fft2, fftfreq, fftshift, ifft2 } from "stridewise/fft";

/** Keeps the mean of [height, width], and its waves from `low` to `high` cycles per pixel. */
export function bandPass(image: Tensor, low: number, high: number) {
  const [down, across] = image.shape.map((size) => fftfreq(size));
  const frequency = down.unsqueeze(1).hypot(across);
  const kept = frequency.clamp(low, high).eq(frequency).logicalOr(frequency.eq(0));
  const spectrum = fft2(image, { norm: "ortho" });
  return {
    filtered: ifft2(spectrum.mul(kept), { norm: "ortho" }).real(),
    strength: fftshift(spectrum.abs()),
    kept: fftshift(kept),
  };
}
