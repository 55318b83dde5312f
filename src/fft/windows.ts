// Windows, which taper a frame towards its ends so that a tone leaks less into the bins around it.

import type { DType } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import { CREATION } from "../ops/framework/making.js";
import * as arg from "../ops/framework/parsers.js";
import type { Chosen, CreationOptions } from "../ops/framework/types.js";
import { checkInteger } from "../views/shape.js";
import { finite, tabulated } from "./tabulating.js";

/**
 * The options of every window.
 * @category Options
 */
export interface WindowOptions<D extends DType = DType> extends CreationOptions<D> {
  /**
   * By default true, which suits {@link stft}: the window is the symmetric one of one more sample, without its last.
   * False gives the symmetric window, which suits the design of filters and is what NumPy gives.
   */
  readonly periodic?: boolean | undefined;
}

/**
 * The options of {@link hammingWindow}.
 * @category Options
 */
export interface HammingOptions<D extends DType = DType> extends WindowOptions<D> {
  /** 0.54 by default. */
  readonly alpha?: number | undefined;
  /** 0.46 by default. */
  readonly beta?: number | undefined;
}

/**
 * The options of {@link kaiserWindow}.
 * @category Options
 */
export interface KaiserOptions<D extends DType = DType> extends WindowOptions<D> {
  /** 12 by default. The greater it is, the narrower the window and the lower its side lobes; 0 gives ones. */
  readonly beta?: number | undefined;
}

const WINDOW = { ...CREATION, periodic: arg.optional(arg.flag, true) };
const HAMMING = { ...WINDOW, alpha: arg.optional(finite, 0.54), beta: arg.optional(finite, 0.46) };
const KAISER = { ...WINDOW, beta: arg.optional(finite, 12) };

/** A window of `length` samples. `height` is given a place from 0, at either end, to 1 in the middle. */
function windowOf(
  op: string,
  length: number,
  options: arg.Parsed<typeof WINDOW>,
  height: (place: number) => number,
): Tensor<never> {
  const count = checkInteger(op, "length", length, 0);
  const span = options.periodic ? count : count - 1;
  return tabulated(op, count, options, (i) => (count === 1 ? 1 : height((2 * Math.min(i, span - i)) / span)));
}

/**
 * The Hann window, `0.5 − 0.5·cos(2πi/N)`, where `N` is `length`, or one less if it is not `periodic`.
 *
 * @example
 * ```ts
 * import { hannWindow } from "stridewise/fft";
 *
 * console.log(hannWindow(4).toArray()); // [0, 0.5, 1, 0.5]
 * ```
 * @throws {@link TensorError} if `length` is not a whole number of at least 0, or the dtype is no float.
 * @category Windows
 */
export function hannWindow<D extends DType = "float32">(length: number, options?: WindowOptions<D>): Tensor<Chosen<D>> {
  const op = "hannWindow";
  return windowOf(op, length, arg.parseOptions(op, WINDOW, options), (place) => Math.sin((Math.PI * place) / 2) ** 2);
}

/**
 * The Hamming window, `alpha − beta·cos(2πi/N)`, where `N` is `length`, or one less if it is not `periodic`.
 *
 * @example
 * ```ts
 * import { hammingWindow } from "stridewise/fft";
 *
 * console.log(hammingWindow(3, { periodic: false }).toArray()); // [0.08, 1, 0.08]
 * ```
 * @throws {@link TensorError} if `length` is not a whole number of at least 0, or the dtype is no float.
 * @category Windows
 */
export function hammingWindow<D extends DType = "float32">(
  length: number,
  options?: HammingOptions<D>,
): Tensor<Chosen<D>> {
  const op = "hammingWindow";
  const { alpha, beta, ...rest } = arg.parseOptions(op, HAMMING, options);
  return windowOf(op, length, rest, (place) => alpha - beta * Math.cos(Math.PI * place));
}

/**
 * The Blackman window, `0.42 − 0.5·cos(2πi/N) + 0.08·cos(4πi/N)`, where `N` is `length`, or one less if it is not
 * `periodic`.
 *
 * @example
 * ```ts
 * import { blackmanWindow } from "stridewise/fft";
 *
 * console.log(blackmanWindow(4).toArray()); // [0, 0.34, 1, 0.34]
 * ```
 * @throws {@link TensorError} if `length` is not a whole number of at least 0, or the dtype is no float.
 * @category Windows
 */
export function blackmanWindow<D extends DType = "float32">(
  length: number,
  options?: WindowOptions<D>,
): Tensor<Chosen<D>> {
  const op = "blackmanWindow";
  return windowOf(op, length, arg.parseOptions(op, WINDOW, options), (place) => {
    // In terms of the Hann window, the ends are exactly 0 and not slightly below it.
    const hann = Math.sin((Math.PI * place) / 2) ** 2;
    return hann * (0.36 + 0.64 * hann);
  });
}

/**
 * The Bartlett window, a triangle: `1 − |2i/N − 1|`, where `N` is `length`, or one less if it is not `periodic`.
 *
 * @example
 * ```ts
 * import { bartlettWindow } from "stridewise/fft";
 *
 * console.log(bartlettWindow(5, { periodic: false }).toArray()); // [0, 0.5, 1, 0.5, 0]
 * ```
 * @throws {@link TensorError} if `length` is not a whole number of at least 0, or the dtype is no float.
 * @category Windows
 */
export function bartlettWindow<D extends DType = "float32">(
  length: number,
  options?: WindowOptions<D>,
): Tensor<Chosen<D>> {
  const op = "bartlettWindow";
  return windowOf(op, length, arg.parseOptions(op, WINDOW, options), (place) => place);
}

/** From here on, the terms of the asymptotic series of `I₀` fall below a double's precision before they grow again. */
const LARGE_ARGUMENT = 25;

/** `exp(−x)·I₀(x)` for `x ≥ 0`, where `I₀` is the modified Bessel function, which overflows by itself. */
function scaledBessel(x: number): number {
  const isLarge = x >= LARGE_ARGUMENT;
  let sum = 0;
  for (let k = 1, term = 1; sum + term !== sum; k++) {
    sum += term;
    term *= isLarge ? (2 * k - 1) ** 2 / (8 * k * x) : (x / (2 * k)) ** 2;
  }
  return isLarge ? sum / Math.sqrt(2 * Math.PI) / Math.sqrt(x) : sum * Math.exp(-x);
}

/**
 * The Kaiser window, `I₀(beta·√(1 − (2i/N − 1)²)) / I₀(beta)`, where `N` is `length`, or one less if it is not `periodic`.
 *
 * @example
 * ```ts
 * import { kaiserWindow } from "stridewise/fft";
 *
 * console.log(kaiserWindow(3, { beta: 2, periodic: false }).toArray()); // [0.438…, 1, 0.438…]
 * ```
 * @throws {@link TensorError} if `length` is not a whole number of at least 0, or the dtype is no float.
 * @category Windows
 */
export function kaiserWindow<D extends DType = "float32">(
  length: number,
  options?: KaiserOptions<D>,
): Tensor<Chosen<D>> {
  const op = "kaiserWindow";
  const { beta, ...rest } = arg.parseOptions(op, KAISER, options);
  const peak = Math.abs(beta);
  const divisor = scaledBessel(peak);
  return windowOf(op, length, rest, (place) => {
    const x = peak * Math.sqrt(place * (2 - place));
    return (Math.exp(x - peak) * scaledBessel(x)) / divisor;
  });
}
