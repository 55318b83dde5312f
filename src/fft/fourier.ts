// The discrete Fourier transforms.

import { alongDims, alongOneDim } from "./declaring.js";
import type { ToComplex, ToComplexOverDims, ToReal, ToRealOverDims } from "./types.js";

const FFT = { kind: "complex", inverse: false } as const;
const IFFT = { kind: "complex", inverse: true } as const;
const RFFT = { kind: "toHalf", inverse: false } as const;
const IRFFT = { kind: "fromHalf", inverse: true } as const;
const HFFT = { kind: "fromHalf", inverse: false } as const;
const IHFFT = { kind: "toHalf", inverse: true } as const;

/**
 * The discrete Fourier transform along `dim`, by default the last: `y[k] = Σ x[j]·exp(−2πi·jk/n)`. `[…, n]` gives a
 * complex `[…, n]`.
 *
 * @example
 * ```ts
 * import { fft } from "stridewise/fft";
 *
 * const spectrum = fft(sw.tensor([1, 2, 3, 4]));
 * console.log(sw.real(spectrum).toArray(), sw.imag(spectrum).toArray()); // [10, -2, -2, -2] [0, 2, 0, -2]
 * ```
 * @throws {@link TensorError} if there is no such dim, or the length is 0.
 * @category Fourier transforms
 */
export const fft: ToComplex = alongOneDim("fft", FFT);

/**
 * The inverse of {@link fft}: `y[j] = Σ x[k]·exp(2πi·jk/n) / n`. `[…, n]` gives a complex `[…, n]`.
 *
 * @example
 * ```ts
 * import { fft, ifft } from "stridewise/fft";
 *
 * console.log(sw.real(ifft(fft(sw.tensor([1, 2, 3, 4])))).toArray()); // [1, 2, 3, 4]
 * ```
 * @throws {@link TensorError} if there is no such dim, or the length is 0.
 * @category Fourier transforms
 */
export const ifft: ToComplex = alongOneDim("ifft", IFFT);

/**
 * The half spectrum of a real signal: the bins of {@link fft} up to `n/2`, of which the rest are conjugates. `[…, n]`
 * gives a complex `[…, ⌊n/2⌋ + 1]`.
 *
 * @example
 * ```ts
 * import { rfft } from "stridewise/fft";
 *
 * const spectrum = rfft(sw.tensor([1, 2, 3, 4]));
 * console.log(sw.real(spectrum).toArray(), sw.imag(spectrum).toArray()); // [10, -2, -2] [0, 2, 0]
 * ```
 * @throws {@link TensorError} if `x` is complex, there is no such dim, or the length is 0.
 * @category Fourier transforms
 */
export const rfft: ToComplex = alongOneDim("rfft", RFFT);

/**
 * The inverse of {@link rfft}. `[…, m]` gives a real `[…, n]`, where `n` is `2(m − 1)` by default, so an odd length
 * must be given. The imaginary parts of bins 0 and `n/2` are ignored.
 *
 * @example
 * ```ts
 * import { irfft, rfft } from "stridewise/fft";
 *
 * console.log(irfft(rfft(sw.tensor([1, 2, 3])), { n: 3 }).round().toArray()); // [1, 2, 3]
 * ```
 * @throws {@link TensorError} if there is no such dim, or the length is 0.
 * @category Fourier transforms
 */
export const irfft: ToReal = alongOneDim("irfft", IRFFT);

/**
 * The {@link fft} of a Hermitian signal, of which `x` is the first half. `[…, m]` gives a real `[…, n]`, where `n` is
 * `2(m − 1)` by default.
 *
 * @example
 * ```ts
 * import { hfft } from "stridewise/fft";
 *
 * console.log(hfft(sw.tensor([1, 2, 3])).toArray()); // [8, -2, 0, -2]: the spectrum of [1, 2, 3, 2]
 * ```
 * @throws {@link TensorError} if there is no such dim, or the length is 0.
 * @category Fourier transforms
 */
export const hfft: ToReal = alongOneDim("hfft", HFFT);

/**
 * The inverse of {@link hfft}: the first half of the {@link ifft} of a real spectrum. `[…, n]` gives a complex `[…,
 * ⌊n/2⌋ + 1]`.
 *
 * @example
 * ```ts
 * import { ihfft } from "stridewise/fft";
 *
 * console.log(sw.real(ihfft(sw.tensor([8, -2, 0, -2]))).toArray()); // [1, 2, 3]
 * ```
 * @throws {@link TensorError} if `x` is complex, there is no such dim, or the length is 0.
 * @category Fourier transforms
 */
export const ihfft: ToComplex = alongOneDim("ihfft", IHFFT);

/**
 * {@link fft} along two dims, by default the last two. `[…, h, w]` gives a complex `[…, h, w]`.
 *
 * @example
 * ```ts
 * import { fft2 } from "stridewise/fft";
 *
 * console.log(sw.real(fft2(sw.tensor([[1, 2], [3, 4]]))).toArray()); // [[10, -2], [-4, 0]]
 * ```
 * @throws {@link TensorError} if a dim is missing or named twice, a length is 0, or `s` has not one for each dim.
 * @category Fourier transforms
 */
export const fft2: ToComplexOverDims = alongDims("fft2", FFT, 2);

/**
 * The inverse of {@link fft2}. `[…, h, w]` gives a complex `[…, h, w]`.
 *
 * @example
 * ```ts
 * import { ifft2 } from "stridewise/fft";
 *
 * console.log(sw.real(ifft2(sw.tensor([[10, -2], [-4, 0]]))).toArray()); // [[1, 2], [3, 4]]
 * ```
 * @throws {@link TensorError} if a dim is missing or named twice, a length is 0, or `s` has not one for each dim.
 * @category Fourier transforms
 */
export const ifft2: ToComplexOverDims = alongDims("ifft2", IFFT, 2);

/**
 * The half of a real signal's {@link fft2} that implies the rest. `[…, h, w]` gives a complex `[…, h, ⌊w/2⌋ + 1]`.
 *
 * @example
 * ```ts
 * import { rfft2 } from "stridewise/fft";
 *
 * console.log(rfft2(sw.ones([3, 48, 64])).shape); // [3, 48, 33]
 * ```
 * @throws {@link TensorError} if `x` is complex, a dim is missing or named twice, a length is 0, or `s` has not one for
 * each dim.
 * @category Fourier transforms
 */
export const rfft2: ToComplexOverDims = alongDims("rfft2", RFFT, 2);

/**
 * The inverse of {@link rfft2}. `[…, h, m]` gives a real `[…, h, 2(m − 1)]`, unless `s` says otherwise.
 *
 * @example
 * ```ts
 * import { irfft2, rfft2 } from "stridewise/fft";
 *
 * console.log(irfft2(rfft2(sw.ones([4, 5])), { s: [4, 5] }).shape); // [4, 5]
 * ```
 * @throws {@link TensorError} if a dim is missing or named twice, a length is 0, or `s` has not one for each dim.
 * @category Fourier transforms
 */
export const irfft2: ToRealOverDims = alongDims("irfft2", IRFFT, 2);

/**
 * The {@link fft2} of a Hermitian signal, of which `x` is half. `[…, h, m]` gives a real `[…, h, 2(m − 1)]`, unless `s`
 * says otherwise.
 *
 * @example
 * ```ts
 * import { hfft2 } from "stridewise/fft";
 *
 * console.log(hfft2(sw.tensor([[1, 2], [3, 4]])).toArray()); // [[10, -2], [-4, 0]]
 * ```
 * @throws {@link TensorError} if a dim is missing or named twice, a length is 0, or `s` has not one for each dim.
 * @category Fourier transforms
 */
export const hfft2: ToRealOverDims = alongDims("hfft2", HFFT, 2);

/**
 * The inverse of {@link hfft2}. A real `[…, h, w]` gives a complex `[…, h, ⌊w/2⌋ + 1]`.
 *
 * @example
 * ```ts
 * import { ihfft2 } from "stridewise/fft";
 *
 * console.log(ihfft2(sw.ones([4, 6])).shape); // [4, 4]
 * ```
 * @throws {@link TensorError} if `x` is complex, a dim is missing or named twice, a length is 0, or `s` has not one for
 * each dim.
 * @category Fourier transforms
 */
export const ihfft2: ToComplexOverDims = alongDims("ihfft2", IHFFT, 2);

/**
 * {@link fft} along several dims: by default all, or the last ones if `s` gives their lengths. The result is complex,
 * and has the shape of `x` but for `s`.
 *
 * @example
 * ```ts
 * import { fftn } from "stridewise/fft";
 *
 * console.log(fftn(sw.ones([2, 3, 4]), { s: [8, 8] }).shape); // [2, 8, 8]
 * ```
 * @throws {@link TensorError} if a dim is missing or named twice, a length is 0, or `s` has not one for each dim.
 * @category Fourier transforms
 */
export const fftn: ToComplexOverDims = alongDims("fftn", FFT);

/**
 * The inverse of {@link fftn}. The result is complex, and has the shape of `x` but for `s`.
 *
 * @example
 * ```ts
 * import { ifftn } from "stridewise/fft";
 *
 * console.log(sw.real(ifftn(sw.ones([2, 2]))).toArray()); // [[1, 0], [0, 0]]
 * ```
 * @throws {@link TensorError} if a dim is missing or named twice, a length is 0, or `s` has not one for each dim.
 * @category Fourier transforms
 */
export const ifftn: ToComplexOverDims = alongDims("ifftn", IFFT);

/**
 * The half of a real signal's {@link fftn} that implies the rest. The last of the dims, in the order given, goes from
 * size `n` to `⌊n/2⌋ + 1`.
 *
 * @example
 * ```ts
 * import { rfftn } from "stridewise/fft";
 *
 * console.log(rfftn(sw.ones([8, 8, 8]), [2, 0]).shape); // [5, 8, 8]
 * ```
 * @throws {@link TensorError} if `x` is complex, a dim is missing or named twice, a length is 0, or `s` has not one for
 * each dim.
 * @category Fourier transforms
 */
export const rfftn: ToComplexOverDims = alongDims("rfftn", RFFT);

/**
 * The inverse of {@link rfftn}. The result is real, and the last of the dims goes from size `m` to `2(m − 1)`, unless
 * `s` says otherwise.
 *
 * @example
 * ```ts
 * import { irfftn, rfftn } from "stridewise/fft";
 *
 * console.log(irfftn(rfftn(sw.ones([2, 3, 4]))).shape); // [2, 3, 4]
 * ```
 * @throws {@link TensorError} if a dim is missing or named twice, a length is 0, or `s` has not one for each dim.
 * @category Fourier transforms
 */
export const irfftn: ToRealOverDims = alongDims("irfftn", IRFFT);

/**
 * The {@link fftn} of a Hermitian signal, of which `x` is half. The result is real, and the last of the dims goes from
 * size `m` to `2(m − 1)`, unless `s` says otherwise.
 *
 * @example
 * ```ts
 * import { hfftn } from "stridewise/fft";
 *
 * console.log(hfftn(sw.ones([2, 3, 3])).shape); // [2, 3, 4]
 * ```
 * @throws {@link TensorError} if a dim is missing or named twice, a length is 0, or `s` has not one for each dim.
 * @category Fourier transforms
 */
export const hfftn: ToRealOverDims = alongDims("hfftn", HFFT);

/**
 * The inverse of {@link hfftn}. The result is complex, and the last of the dims goes from size `n` to `⌊n/2⌋ + 1`.
 *
 * @example
 * ```ts
 * import { ihfftn } from "stridewise/fft";
 *
 * console.log(ihfftn(sw.ones([2, 3, 4])).shape); // [2, 3, 3]
 * ```
 * @throws {@link TensorError} if `x` is complex, a dim is missing or named twice, a length is 0, or `s` has not one for
 * each dim.
 * @category Fourier transforms
 */
export const ihfftn: ToComplexOverDims = alongDims("ihfftn", IHFFT);
