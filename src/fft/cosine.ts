// The discrete cosine transforms of types 1 to 4. Each reorders its input, takes one Fourier transform, and rotates the
// bins. The rotations are by small angles, which the library's own `sin` and `cos` compute on every backend alike.

import type { DType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import { arange, cat, stack, where } from "../index.js";
import type { Implementation } from "../ops/framework/methods.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import { resolveRealDim } from "../views/shape.js";
import { binsOf } from "./kinds.js";
import { anyFlag, anyLength, anyNorm, inPrecision, lastDim, onBothParts, resized, scaleFor } from "./operands.js";
import { complexToComplex, halfToReal, realToHalf } from "./transforms.js";
import type { FftOptions, RealOrComplexResult } from "./types.js";

/**
 * The options of {@link dct} and {@link idct}.
 * @category Options
 */
export interface DctOptions extends FftOptions {
  /** 2 by default, which is the one that is simply called the DCT. */
  readonly type?: 1 | 2 | 3 | 4 | undefined;
  /** Whether the end cells are weighted by √2 so that the matrix is orthogonal; by default, if `norm` is `"ortho"`. */
  readonly orthogonalize?: boolean | undefined;
}

/** @inline */
type CosineTransform = {
  <D extends DType>(x: Tensor<D>, dim?: number, options?: DctOptions): Tensor<RealOrComplexResult<D>>;
  <D extends DType>(x: Tensor<D>, options: DctOptions): Tensor<RealOrComplexResult<D>>;
};

/** The real and imaginary parts of `(re + i·im)·exp(iθ)`, where `θ` is `first + k·step` at place `k` of the last dim. */
function rotated([re, im]: readonly Tensor[], step: number, first = 0): Tensor[] {
  const angles = arange(re.size(-1), { dtype: re.dtype }).mul(step).add(first);
  const [cos, sin] = [angles.cos(), angles.sin()];
  return [re.mul(cos).sub(im.mul(sin)), re.mul(sin).add(im.mul(cos))];
}

const interleaved = (even: Tensor, odd: Tensor): Tensor => stack([even, odd], -1).flatten(-2);

/** Type 1 is the Fourier transform of the signal followed by its mirror image. */
function typeOne(x: Tensor, scale: number): Tensor {
  const even = cat([x, x.index("...", "-2:0:-1")], -1);
  return realToHalf(even, [x.ndim - 1], { inverse: false, scale }).select(0, 0);
}

/** Makhoul's algorithm: the even samples forwards and the odd ones backwards. Bin `k` gives cells `k` and `n − k`. */
function typeTwo(x: Tensor, scale: number): Tensor {
  const n = x.size(-1);
  const reordered = cat([x.index("...", "::2"), x.index("...", "1::2").flip(-1)], -1);
  // The inverse transform gives the conjugates, whose imaginary parts have the sign that is wanted.
  const conjugates = realToHalf(reordered, [x.ndim - 1], { inverse: true, scale: 2 * scale });
  const [low, high] = rotated(conjugates.unbind(0), Math.PI / (2 * n));
  return cat([low, high.narrow(-1, 1, n - binsOf(n)).flip(-1)], -1);
}

/** The steps of type 2, backwards. */
function typeThree(x: Tensor, scale: number): Tensor {
  const n = x.size(-1);
  const [bins, pairs] = [binsOf(n), Math.ceil(n / 2)];
  const [low, high] = [x.narrow(-1, 0, bins), x.flip(-1).narrow(-1, 0, bins - 1)];
  const conjugates = stack(rotated([low, high.pad([1, 0])], -Math.PI / (2 * n)));
  const reordered = halfToReal(conjugates, [x.ndim - 1], n, { inverse: false, scale });
  return interleaved(reordered.narrow(-1, 0, pairs), reordered.flip(-1).narrow(-1, 0, pairs)).narrow(-1, 0, n);
}

/** An even length takes a complex transform of half the length. An odd one is the odd cells of a type 2 of twice it. */
function typeFour(x: Tensor, scale: number): Tensor {
  const n = x.size(-1);
  if (n % 2 === 1) return typeTwo(x.pad([0, n]), scale).index("...", "1::2");
  const step = -Math.PI / n;
  const pairs = stack(rotated([x.index("...", "::2"), x.index("...", "::-2")], step, step / 4));
  const spectrum = complexToComplex(pairs, [x.ndim - 1], { inverse: false, scale: 2 * scale });
  const [re, im] = rotated(spectrum.unbind(0), step);
  return interleaved(re, im.neg().flip(-1));
}

/** Each type along the last dim, the type of its inverse, and how many ends of its input and output are weighted. */
const TYPES = {
  1: { compute: typeOne, inverse: 1, inputEnds: 2, outputEnds: 2 },
  2: { compute: typeTwo, inverse: 3, inputEnds: 0, outputEnds: 1 },
  3: { compute: typeThree, inverse: 2, inputEnds: 1, outputEnds: 0 },
  4: { compute: typeFour, inverse: 4, inputEnds: 0, outputEnds: 0 },
} as const;

/** `x` with none of its ends, the first, or both, times `weight`. */
function weighted(x: Tensor, ends: 0 | 1 | 2, weight: number): Tensor {
  if (ends === 0) return x;
  const places = arange(x.size(-1), { dtype: "int32" });
  const isEnd = ends === 1 ? places.eq(0) : places.eq(0).logicalOr(places.eq(x.size(-1) - 1));
  return where(isEnd, x.mul(weight), x);
}

const anyType = arg.parser<keyof typeof TYPES>("1, 2, 3 or 4", (value) => [1, 2, 3, 4].includes(value as number));

function cosineTransform(name: string, inverse: boolean): Implementation {
  return operation({
    name,
    positional: { x: arg.anyTensor, dim: lastDim },
    options: { type: arg.optional(anyType, 2), n: anyLength, norm: anyNorm, orthogonalize: anyFlag },
    fuse: true,
    run({ x, dim: given, type, n, norm, orthogonalize = norm === "ortho" }, call) {
      // Counted from the end, it is the same dim of the planes.
      const dim = resolveRealDim(call.op, given, x.shape) - x.ndim;
      const length = n ?? x.size(dim);
      const period = 2 * (type === 1 ? length - 1 : length);
      if (period < 2) {
        const remedy = `give type ${type} a length of at least ${type === 1 ? 2 : 1}`;
        call.refuse(`the length along dim ${given} of shape ${show(x.shape)} is ${length}; ${remedy}`);
      }
      const { compute, inputEnds, outputEnds } = TYPES[inverse ? TYPES[type].inverse : type];
      return onBothParts(inPrecision(x), (real) => {
        const rows = resized(real, real.shape.with(dim, length)).transpose(dim, -1);
        const input = weighted(rows, orthogonalize ? inputEnds : 0, Math.SQRT2);
        const output = compute(input, scaleFor(norm, inverse, period));
        return weighted(output, orthogonalize ? outputEnds : 0, Math.SQRT1_2)
          .transpose(dim, -1)
          .contiguous();
      });
    },
  });
}

/**
 * The discrete cosine transform along `dim`, by default the last, as in SciPy. Type 2 is
 * `y[k] = 2·Σ x[j]·cos(πk(2j + 1)/2n)`. `[…, n]` gives `[…, n]`, and the parts of a complex input are transformed apart.
 *
 * @example
 * ```ts
 * import { dct } from "stridewise/fft";
 *
 * console.log(dct(sw.tensor([3, 3, 3, 3]), { norm: "ortho" }).round().abs().toArray()); // [6, 0, 0, 0]
 * ```
 * @throws {@link TensorError} if there is no such dim, or the length is 0, or for type 1 is below 2.
 * @category Cosine transforms
 */
export const dct: CosineTransform = cosineTransform("dct", false);

/**
 * The inverse of the {@link dct} that has the same options. `[…, n]` gives `[…, n]`.
 *
 * @example
 * ```ts
 * import { dct, idct } from "stridewise/fft";
 *
 * console.log(idct(dct(sw.tensor([1, 2, 4]))).round().toArray()); // [1, 2, 4]
 * ```
 * @throws {@link TensorError} if there is no such dim, or the length is 0, or for type 1 is below 2.
 * @category Cosine transforms
 */
export const idct: CosineTransform = cosineTransform("idct", true);
