// The frequency of each bin, and the two orders in which bins may lie.

import type { DType } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import { CREATION } from "../ops/framework/making.js";
import type { Implementation } from "../ops/framework/methods.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import type { Chosen, CreationOptions, Dims } from "../ops/framework/types.js";
import { checkInteger, resolveDims, upTo } from "../views/shape.js";
import { binsOf } from "./kinds.js";
import { tabulated } from "./tabulating.js";

/**
 * The options of {@link fftfreq} and {@link rfftfreq}.
 * @category Options
 */
export interface FrequencyOptions<D extends DType = DType> extends CreationOptions<D> {
  /** The time or distance between samples; 1 by default. With one over the sample rate, the result is in hertz. */
  readonly d?: number | undefined;
}

const spacing = arg.parser<number>("a finite number other than 0", (value) => Number.isFinite(value) && value !== 0);
const FREQUENCY_OPTIONS = { ...CREATION, d: arg.optional(spacing, 1) };

/**
 * The frequency of each of the `n` bins of an {@link fft}, in cycles for each unit of `d`. The negative ones come last.
 *
 * @example
 * ```ts
 * import { fftfreq } from "stridewise/fft";
 *
 * console.log(fftfreq(4, { d: 1 / 8000 }).toArray()); // [0, 2000, -4000, -2000]
 * ```
 * @throws {@link TensorError} if `n` is not a whole number above 0, `d` is 0, or the dtype is no float.
 * @category Frequencies
 */
export function fftfreq<D extends DType = "float32">(n: number, options?: FrequencyOptions<D>): Tensor<Chosen<D>> {
  const op = "fftfreq";
  const { d, ...creation } = arg.parseOptions(op, FREQUENCY_OPTIONS, options);
  return tabulated(op, checkInteger(op, "n", n, 1), creation, (k) => (2 * k < n ? k : k - n) / (n * d));
}

/**
 * The frequency of each of the `⌊n/2⌋ + 1` bins of an {@link rfft} of `n` samples, in cycles for each unit of `d`.
 *
 * @example
 * ```ts
 * import { rfftfreq } from "stridewise/fft";
 *
 * console.log(rfftfreq(4, { d: 1 / 8000 }).toArray()); // [0, 2000, 4000]
 * ```
 * @throws {@link TensorError} if `n` is not a whole number above 0, `d` is 0, or the dtype is no float.
 * @category Frequencies
 */
export function rfftfreq<D extends DType = "float32">(n: number, options?: FrequencyOptions<D>): Tensor<Chosen<D>> {
  const op = "rfftfreq";
  const { d, ...creation } = arg.parseOptions(op, FREQUENCY_OPTIONS, options);
  return tabulated(op, binsOf(checkInteger(op, "n", n, 1)), creation, (k) => k / (n * d));
}

/** Rolls each dim by half its size, rounded down, forwards or backwards. */
function shiftingByHalf(name: string, direction: 1 | -1): Implementation {
  return operation({
    name,
    positional: { x: arg.anyTensor, dim: arg.optional(arg.dims) },
    repeatable: true,
    run({ x, dim = upTo(x.ndim) }, call) {
      const dims = resolveDims(call.op, dim, x.shape);
      if (x.ndim === 0 || dims.length === 0) return x.clone();
      const shifts = dims.map((each) => direction * Math.floor(x.size(each) / 2));
      return x.roll(shifts, dims);
    },
  });
}

/**
 * A copy of `x` with its bins in the order of their frequencies, so that bin 0 is in the middle. It shifts the dims
 * `dim`, by default all.
 *
 * @example
 * ```ts
 * import { fftshift } from "stridewise/fft";
 *
 * console.log(fftshift(sw.tensor([0, 1, 2, -2, -1])).toArray()); // [-2, -1, 0, 1, 2]
 * ```
 * @throws {@link TensorError} if a dim is missing or named twice.
 * @category Frequencies
 */
export const fftshift: <D extends DType>(x: Tensor<D>, dim?: Dims) => Tensor<D> = shiftingByHalf("fftshift", 1);

/**
 * The inverse of {@link fftshift}, from which it differs along dims of odd size.
 *
 * @example
 * ```ts
 * import { ifftshift } from "stridewise/fft";
 *
 * console.log(ifftshift(sw.tensor([-2, -1, 0, 1, 2])).toArray()); // [0, 1, 2, -2, -1]
 * ```
 * @throws {@link TensorError} if a dim is missing or named twice.
 * @category Frequencies
 */
export const ifftshift: <D extends DType>(x: Tensor<D>, dim?: Dims) => Tensor<D> = shiftingByHalf("ifftshift", -1);
