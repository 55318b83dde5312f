// A canvas's ImageData.

import type { DType } from "../core/dtypes.js";
import { isFloat } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import { download } from "../core/transfer.js";
import * as sw from "../index.js";
import * as arg from "../ops/framework/parsers.js";
import type { CreationOptions } from "../ops/framework/types.js";
import { filledBy, having, list, tensorOver } from "./elements.js";

/**
 * An `ImageData`, or a plain object like one: rows of pixels, each red, green, blue and alpha.
 * @category Interop
 */
export interface Pixels {
  readonly data: ArrayLike<number>;
  readonly width: number;
  readonly height: number;
}

/**
 * A `uint8` tensor of shape `[height, width, 4]` with a copy of `image`. With a `dtype`, values still run to 255.
 *
 * @example
 * ```ts
 * import { fromImageData } from "stridewise/interop";
 *
 * const image = { data: Uint8ClampedArray.of(255, 0, 0, 255, 0, 0, 255, 255), width: 2, height: 1 };
 * const planes = fromImageData(image, { dtype: "float32" }).narrow(2, 0, 3).permute([2, 0, 1]).div(255);
 * console.log(planes.toArray()); // [[[1, 0]], [[0, 0]], [[0, 1]]]
 * ```
 * @throws {@link TensorError} if `data` has not four values for each pixel.
 * @category Interop
 */
export function fromImageData<D extends DType = "uint8">(image: Pixels, options?: CreationOptions<D>): Tensor<D> {
  const op = "fromImageData";
  const fields = having("data, width and height")(op, "image", image);
  const data = list(op, "data", fields.data);
  const sizes = ["height", "width"].map((name) => arg.atLeast(0)(op, name, fields[name]));
  const layout = filledBy(op, data, arg.shape(op, "the image's shape", [...sizes, 4]));
  return tensorOver(op, data, layout, options, Array.isArray(data) ? "uint8" : undefined);
}

/** `x`'s values as bytes, by the rule of a `Uint8ClampedArray`. The cast saturates, and makes NaN 0. */
function toBytes(x: Tensor): Tensor {
  if (x.dtype === "bool") return x.astype("uint8").mul(255);
  if (isFloat(x.dtype)) return x.round().astype("uint8");
  return x.dtype === "uint8" ? x : x.clamp(0, x.dtype === "int8" ? 127 : 255).astype("uint8");
}

/**
 * The values that `x` has at the call, rounded half to even and clamped to 0 to 255; NaN is 0 and `true` 255. `x` is
 * `[height, width]` or `[height, width, 1]` for grey, or has 3 or 4 channels. Without alpha it is opaque. Where
 * there is no class `ImageData`, as in Node, the result is a plain object with the same fields.
 *
 * @example
 * ```ts
 * import { toImageData } from "stridewise/interop";
 *
 * const { data } = await toImageData(sw.tensor([[[-3, 127.6, 300]]]));
 * console.log([...data]); // [0, 128, 255, 255]
 * ```
 * @throws {@link TensorError} if `x` has another shape, or no pixels.
 * @category Interop
 */
export async function toImageData(x: Tensor): Promise<ImageData> {
  const op = "toImageData";
  const { shape, numel, backend } = arg.tensor(op, "x", x);
  const [height, width, channels = 1] = shape;
  if (shape.length < 2 || shape.length > 3 || ![1, 3, 4].includes(channels) || numel === 0) {
    const remedy = "give [height, width] or [height, width, 1, 3 or 4]; permute([1, 2, 0]) moves channels last";
    throw new TensorError(op, `shape ${show(shape)} is not an image of at least one pixel; ${remedy}`);
  }
  const [reading] = sw.scope(() => {
    let pixels = toBytes(x.detach()).reshape([height, width, channels]);
    if (channels < 4) {
      const colours = pixels;
      pixels = sw.full([height, width, 4], 255, { dtype: "uint8", backend });
      pixels.narrow(2, 0, 3).copy_(colours);
    }
    return [download(op, pixels, "uint8")];
  });
  const { buffer, byteOffset, length } = await reading;
  const data = new Uint8ClampedArray(buffer as ArrayBuffer, byteOffset, length);
  if (typeof ImageData === "function") return new ImageData(data, width, height);
  return { data, width, height, colorSpace: "srgb" };
}
