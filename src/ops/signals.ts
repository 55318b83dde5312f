// Differences, integrals, interpolation and convolution of sampled values.

import type { Complex, DType, Scalar } from "../core/dtypes.js";
import { isFloat } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import { asFloat, promote } from "../core/promotion.js";
import { Tensor } from "../core/tensor.js";
import { replaced, resolveRealDim } from "../views/shape.js";
import { where } from "./comparison.js";
import type { AnyOperand, Operand } from "./framework/formula.js";
import { published } from "./framework/methods.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { Promoted } from "./framework/types.js";
import { typed, widened } from "./framework/widening.js";
import { cat } from "./joining.js";
import { bisect } from "./lowering/bisection.js";
import { blend, fraction } from "./lowering/interpolation.js";
import { asTensor, difference, type Values, values } from "./lowering/operands.js";

const lastDim = arg.optional(arg.integer, -1);
const anOperand = arg.optional(arg.operand);

/** `x` without its last cell along `dim`, and without its first. */
function neighbours(x: Tensor, dim: number): Tensor[] {
  const size = x.size(dim);
  return [0, Math.min(size, 1)].map((start) => x.narrow(dim, start, Math.max(size - 1, 0)));
}

/** The float dtype that the tensors among `operands` promote to, and the dtype that this computes in. */
function floatsFor(...operands: unknown[]): [dtype: DType, wide: DType] {
  const dtype = asFloat(operands.flatMap((x) => (x instanceof Tensor ? x.dtype : [])).reduce(promote));
  return [dtype, promote(dtype, "float32")];
}

/**
 * The options of {@link diff}.
 * @category Options
 */
export interface DiffOptions<Y extends AnyOperand = AnyOperand, Z extends AnyOperand = AnyOperand> {
  /** How many times to take the differences; 1 by default. */
  readonly n?: number | undefined;
  /** Values to put before `x` along the dim, before the differences are taken. A single value fills one slice. */
  readonly prepend?: Y | undefined;
  /** Values to put after `x`, in the same way. */
  readonly append?: Z | undefined;
}

/**
 * The differences `x[i + 1] − x[i]` along `dim`, by default the last, which becomes shorter by `n`. For booleans, it is
 * whether the neighbours differ.
 *
 * @example
 * ```ts
 * console.log(sw.diff(sw.tensor([1, 4, 9]), { prepend: 0 }).toArray()); // [1, 3, 5]
 * ```
 * @throws {@link TensorError} if there is no such dim, or `prepend` or `append` differs from `x` along another dim.
 * @category Statistics
 */
export const diff: {
  <X extends Tensor, Y extends AnyOperand = never, Z extends AnyOperand = never>(
    x: X,
    dim?: number,
    options?: DiffOptions<Y, Z>,
  ): Tensor<Promoted<X | Y | Z>>;
  <X extends Tensor, Y extends AnyOperand = never, Z extends AnyOperand = never>(
    x: X,
    options: DiffOptions<Y, Z>,
  ): Tensor<Promoted<X | Y | Z>>;
} = operation({
  name: "diff",
  positional: { x: arg.tensor, dim: lastDim },
  options: { n: arg.optional(arg.atLeast(0), 1), prepend: anOperand, append: anOperand },
  fuse: true,
  run({ x, dim: given, n, prepend, append }, call) {
    const dim = resolveRealDim(call.op, given, x.layout.shape);
    if (n === 0) return x.clone();
    const parts = [prepend, x, append].flatMap((part) => (part === undefined ? [] : asTensor(call.op, part, x)));
    const slices = parts.map((part) => (part.ndim > 0 ? part : part.expand(replaced(x.shape, dim, 1))));
    const whole = parts.length > 1 ? cat(slices, dim) : x;
    let result = widened(whole);
    for (let left = Math.min(n, whole.size(dim) + 1); left > 0; left--) {
      const [before, after] = neighbours(result, dim);
      result = whole.dtype === "bool" ? after.ne(before) : after.sub(before);
    }
    return typed(result, whole.dtype);
  },
});

/**
 * The options of {@link trapezoid}.
 * @category Options
 */
export interface TrapezoidOptions {
  /** Where the samples were taken: a vector, or a tensor that broadcasts with them. */
  readonly x?: Tensor | undefined;
  /** The distance between samples, if `x` is not given; 1 by default. */
  readonly dx?: number | undefined;
}

const integrate = operation({
  name: "trapezoid",
  positional: { y: arg.tensor, dim: lastDim },
  options: { x: arg.optional(arg.tensor), dx: arg.optional(arg.number) },
  fuse: true,
  run({ y, dim: given, x, dx }, call) {
    // Counted from the end, the dim is the same in whatever broadcasts with the samples.
    const dim = resolveRealDim(call.op, given, y.layout.shape) - y.ndim;
    const [dtype, wide] = floatsFor(y, x);
    const along = x?.ndim === 1 ? x.view([-1, ...y.shape.slice(y.ndim + dim + 1).fill(1)]) : x;
    if (x && (dx !== undefined || along?.size(dim) !== y.size(dim))) {
      call.refuse(`x has shape ${show(x.shape)}; give either dx, or ${y.size(dim)} positions along the dim`);
    }
    const [before, after] = neighbours(typed(y, wide), dim);
    // Halves of the heights add up, and halves of the places subtract, with no overflow.
    let halfWidths: Operand = (dx ?? 1) / 2;
    if (along) {
      const [low, high] = neighbours(along, dim);
      halfWidths = isFloat(along.dtype) ? typed(along, wide).mul(0.5).diff(dim) : difference(high, low, wide).mul(0.5);
    }
    return typed(before.mul(0.5).add(after, { alpha: 0.5 }).mul(halfWidths).sum(dim).mul(2), dtype);
  },
});

/**
 * The integral of the samples along `dim`, by default the last, by the trapezoidal rule, as floats.
 *
 * @example
 * ```ts
 * console.log(sw.trapezoid(sw.tensor([1, 5, 10]), { dx: 2 }).item()); // 21
 * ```
 * @throws {@link TensorError} if there is no such dim, or the option `x` does not have a position for each sample.
 * @category Statistics
 */
export const trapezoid: {
  (x: Tensor, dim?: number, options?: TrapezoidOptions): Tensor;
  (x: Tensor, options: TrapezoidOptions): Tensor;
  // The samples are the method's own tensor, although an option has taken the name `x`.
} = published({ name: "trapezoid", parameters: ["x", "dim"], differentiable: true }, integrate);

/**
 * The options of {@link interp}.
 * @category Options
 */
export interface InterpOptions {
  /** The result before the first point; by default that point's value. */
  readonly left?: Operand | undefined;
  /** The result after the last point; by default that point's value. */
  readonly right?: Operand | undefined;
}

/**
 * Linear interpolation: evaluates at each cell of `x` the line through the points `(xp[i], fp[i])`, as floats. `xp` and
 * `fp` are `[n]`, with `xp` in ascending order. The result has the shape of `x`.
 *
 * @example
 * ```ts
 * console.log(sw.interp(sw.tensor([-1, 0.5, 2]), [0, 1, 3], [10, 20, 0]).toArray()); // [10, 15, 10]
 * ```
 * @throws {@link TensorError} unless `xp` and `fp` are vectors of one size, with at least one cell.
 * @category Statistics
 */
export const interp: (x: Tensor, xp: Values, fp: Values, options?: InterpOptions) => Tensor = operation({
  name: "interp",
  positional: { x: arg.tensor, xp: values, fp: values },
  options: { left: anOperand, right: anOperand },
  fuse: true,
  run({ x, xp, fp, left, right }, call) {
    const [dtype, wide] = floatsFor(x, xp, fp);
    const points = asTensor(call.op, xp, isFloat(x.dtype) ? { dtype: wide } : x);
    const heights = typed(asTensor(call.op, fp, { dtype: wide }), wide);
    const areWhole = !isFloat(x.dtype) && !isFloat(points.dtype);
    const [at, places] = [x, points].map((each) => (areWhole ? each : typed(each, wide)));
    if (places.ndim !== 1 || places.numel === 0 || !heights.isSameSizeAs(places)) {
      call.refuse(`xp has shape ${show(places.shape)} and fp ${show(heights.shape)}; give vectors of one size above 0`);
    }
    const segments = bisect(call, "right", places.slice("1:-1"), at).flatten();
    // A lone point is both ends of the one segment.
    const [low, high, start, end] = [places, heights].flatMap((all) =>
      [all, all.slice(all.numel > 1 ? "1:" : ":")].map((ends) => ends.gather(0, segments).view(at.shape)),
    );
    const weight = areWhole
      ? fraction(difference(at, low, wide), 0, difference(high, low, wide))
      : fraction(at, low, high);
    let result = blend(start, end, weight);
    if (left !== undefined) result = where(at.lt(places.select(0, 0)), left, result);
    if (right !== undefined) result = where(at.gt(places.select(0, -1)), right, result);
    return typed(result, dtype);
  },
});

/**
 * The options of {@link convolve}.
 * @category Options
 */
export interface ConvolveOptions {
  /**
   * `"full"`, the default, gives every position at which the vectors overlap. `"same"` gives as many as the longer
   * vector has cells, and `"valid"` only those at which the vectors overlap completely.
   */
  readonly mode?: "full" | "same" | "valid" | undefined;
}

/**
 * The convolution of two vectors, as in NumPy: `out[i] = Σ x[j]·other[i − j]`. `[m]` and `[n]` give `[m + n − 1]`. The
 * mode `"same"` keeps the middle `max(m, n)` cells, and `"valid"` the middle `|m − n| + 1`.
 *
 * @example
 * ```ts
 * console.log(sw.convolve(sw.tensor([1, 2, 3]), [1, -1]).toArray()); // [1, 1, 1, -3]
 * ```
 * @throws {@link TensorError} unless both are vectors with at least one cell, and for booleans.
 * @category Products
 */
export const convolve: <X extends Tensor, Y extends Values | readonly (Scalar | Complex)[]>(
  x: X,
  other: Y,
  options?: ConvolveOptions,
) => Tensor<Promoted<X | (Y extends readonly unknown[] ? Y[number] : Y)>> = operation({
  name: "convolve",
  positional: { x: arg.tensor, other: values },
  options: { mode: arg.optional(arg.oneOf("full", "same", "valid"), "full") },
  fuse: true,
  run({ x, other, mode }, call) {
    const both = [x, asTensor(call.op, other, x)];
    if (both.some(({ ndim, numel }) => ndim !== 1 || numel === 0)) {
      call.refuse(`the shapes are ${show(both.map(({ shape }) => shape))}; give two vectors that are not empty`);
    }
    const [signal, taps] = both.sort((a, b) => b.numel - a.numel);
    const reach = taps.numel - 1;
    const widths = { full: [reach, reach], same: [reach - (reach >> 1), reach >> 1], valid: [0, 0] }[mode];
    return signal
      .pad(widths)
      .view([1, -1])
      .conv1d(taps.flip(0).view([1, 1, -1]))
      .view([-1]);
  },
});
