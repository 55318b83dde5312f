// Convolution as a product of spectra.

import type { DType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import type { Dims } from "../ops/framework/types.js";
import { lengthened } from "../ops/lowering/operands.js";
import { countOf, resolveDims } from "../views/shape.js";
import { inPrecision, precisionOf } from "./operands.js";
import { transformed } from "./spectra.js";
import type { RealOrComplexResult } from "./types.js";

/**
 * The options of {@link fftconvolve}.
 * @category Options
 */
export interface FftconvolveOptions {
  /**
   * Which cells to give along a dim of sizes `n` and `m`: by default all `n + m − 1`; for `"same"`, the middle `n`; and
   * for `"valid"`, the `|n − m| + 1` at which one input covers the other.
   */
  readonly mode?: "full" | "same" | "valid" | undefined;
}

/** An even length of at least `least`, and at most a quarter more if it is large, that has few factors other than 2. */
function quickLength(least: number): number {
  return Math.min(...[1, 3, 5, 15].map((odd) => odd * 2 ** Math.max(1, Math.ceil(Math.log2(least / odd)))));
}

/** The part of the full convolution of `n` and `m` cells that `mode` keeps, and the length of a transform that gives it. */
function spanOf(mode: "full" | "same" | "valid", n: number, m: number): Record<"start" | "size" | "length", number> {
  const full = n + m - 1;
  const size = { full, same: n, valid: Math.abs(n - m) + 1 }[mode];
  const start = Math.floor((full - size) / 2);
  // The convolution is circular, so its tail may wrap around onto the cells before `start`, which are dropped.
  return { start, size, length: quickLength(full - start) };
}

/**
 * The convolution `out[k] = Σ x[j]·other[k − j]` along `dim`, by default the last, in `n log n` time. With several dims
 * it is the convolution over all of them. The other dims broadcast: `[…, n]` and `[…, m]` give `[…, n + m − 1]`.
 *
 * Its error in each cell is relative to the largest cells, and a NaN or an infinity spreads to all.
 *
 * @example
 * ```ts
 * import { fftconvolve } from "stridewise/fft";
 *
 * console.log(fftconvolve(sw.tensor([1, 2, 3]), sw.tensor([1, -1])).round().toArray()); // [1, 1, 1, -3]
 * console.log(fftconvolve(sw.ones([3, 48, 64]), sw.ones([9, 9]), [-2, -1], { mode: "valid" }).shape); // [3, 40, 56]
 * ```
 * @throws {@link TensorError} if a dim is missing or empty, the other dims do not broadcast, or for `"valid"`, neither
 * input covers the other.
 * @category Convolution
 */
export const fftconvolve: {
  <D extends DType, E extends DType>(
    x: Tensor<D>,
    other: Tensor<E>,
    dim?: Dims,
    options?: FftconvolveOptions,
  ): Tensor<RealOrComplexResult<D, E>>;
  <D extends DType, E extends DType>(
    x: Tensor<D>,
    other: Tensor<E>,
    options: FftconvolveOptions,
  ): Tensor<RealOrComplexResult<D, E>>;
} = operation({
  name: "fftconvolve",
  positional: { x: arg.anyTensor, other: arg.anyTensor, dim: arg.optional(arg.dims, -1) },
  options: { mode: arg.optional(arg.oneOf("full", "same", "valid"), "full") },
  repeatable: true,
  run({ x, other, dim, mode }, call) {
    const refuse = (remedy: string): never =>
      call.refuse(`cannot convolve ${show(x.shape)} and ${show(other.shape)} along ${show(dim)}; ${remedy}`);
    const [rank, precision] = [Math.max(x.ndim, other.ndim), precisionOf(x, other)];
    const [a, b] = [x, other].map((each) => inPrecision(each, precision).reshape(lengthened(each.shape, rank)));
    const dims = resolveDims(call.op, dim, a.shape);
    if (rank === 0 || dims.length === 0) refuse("give at least one dim");
    if (dims.some((d) => a.size(d) === 0 || b.size(d) === 0)) refuse("give both at least one cell there");
    const broadcasts = (size: number, d: number): boolean => size === 1 || b.size(d) === 1 || b.size(d) === size;
    if (!a.shape.every((size, d) => dims.includes(d) || broadcasts(size, d))) refuse("the other dims must broadcast");
    if (mode === "valid" && dims.some((d) => a.size(d) < b.size(d)) && dims.some((d) => a.size(d) > b.size(d))) {
      refuse('for mode "valid", one must be at least as large as the other along each');
    }

    const spans = dims.map((d) => spanOf(mode, a.size(d), b.size(d)));
    const lengths = spans.map(({ length }) => length);
    const isComplex = a.isComplex() || b.isComplex();
    const forward = { kind: isComplex ? "complex" : "toHalf", dims, lengths, inverse: false, scale: 1 } as const;
    // Scaling one factor, and not the result, keeps the product from overflowing where the result does not.
    const product = transformed(a, forward).mul(transformed(b, { ...forward, scale: 1 / countOf(lengths) }));
    const circular = transformed(product, { ...forward, kind: isComplex ? "complex" : "fromHalf", inverse: true });
    return spans.reduce((rest, { start, size }, i) => rest.narrow(dims[i], start, size), circular).contiguous();
  },
});
