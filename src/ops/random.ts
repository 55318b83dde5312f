// Tensors of independent random numbers.

import type { DType } from "../core/dtypes.js";
import { DTYPES, isFloat, partTypeOf, rangeOf } from "../core/dtypes.js";
import { fromPlanes } from "../core/planes.js";
import { settings } from "../core/settings.js";
import type { Tensor } from "../core/tensor.js";
import { memoize } from "../kernels/cache.js";
import { scalar, toValue } from "../kernels/expr.js";
import { below, joined, precisionOf } from "../kernels/philox.js";
import type { MapProgram } from "../kernels/program.js";
import type { Shape } from "../views/shape.js";
import { upTo } from "../views/shape.js";
import { ANY_CREATION, CREATION, make } from "./framework/making.js";
import * as arg from "./framework/parsers.js";
import type { Chosen, CreationOptions } from "./framework/types.js";
import type { Generator } from "./lowering/generator.js";
import {
  Draws,
  defaultGenerator,
  drawingFloats,
  GENERATOR_SCALARS,
  runsOf,
  SEEDING,
  storing,
  whole,
  wordsOf,
} from "./lowering/generator.js";

/**
 * Where a call's random numbers come from; by default {@link defaultGenerator}.
 * @category Options
 */
export interface SeedOptions {
  /** Gives the numbers that would follow `manualSeed(seed)`, and leaves every generator alone. */
  readonly seed?: number | bigint | undefined;
  /** The generator to draw from. The call advances it. */
  readonly generator?: Generator | undefined;
}

/**
 * The options of {@link rand} and the other random functions.
 * @category Options
 */
export interface RandomOptions<D extends DType = DType> extends CreationOptions<D>, SeedOptions {}

const RANDOM = { ...CREATION, ...SEEDING };
const RANDOM_FLOATS = { ...ANY_CREATION, ...SEEDING };

/**
 * Restarts {@link defaultGenerator}, which otherwise starts from a random seed. The same seed and calls give the same
 * uniform numbers on every backend and with any number of threads. Only the seed's low 64 bits count.
 *
 * @example
 * ```ts
 * sw.manualSeed(7);
 * console.log(sw.rand([]).item() === sw.rand([], { seed: 7 }).item()); // true
 * ```
 * @throws {@link TensorError} if the seed is not a whole number.
 * @category Random
 */
export function manualSeed(seed: number | bigint): void;
export function manualSeed(seed: number | bigint, extra?: unknown): void {
  arg.checkNoMore("manualSeed", extra);
  defaultGenerator.manualSeed(seed);
}

function floats(op: string, normal: boolean, shape: unknown, options: unknown, like?: Tensor): Tensor {
  const sizes = like?.layout.shape ?? arg.shape(op, "shape", shape);
  const parsed = arg.parseOptions(op, RANDOM_FLOATS, options);
  return make(
    op,
    parsed,
    (call, dtype = settings.defaultFloat) => {
      const part = partTypeOf(dtype);
      if (!isFloat(part)) call.refuse(`it makes floats, not ${dtype}; give a float dtype, or use randint`);
      const draws = new Draws(call, parsed).fill(
        call.empty(part === dtype ? sizes : [2, ...sizes], part),
        drawingFloats(normal, part),
      );
      // Each part has half of a complex number's variance.
      return part === dtype ? draws : fromPlanes(normal ? draws.mul_(Math.SQRT1_2) : draws);
    },
    like,
  );
}

/**
 * Uniform random numbers, from 0 inclusive to 1 exclusive.
 *
 * @example
 * ```ts
 * console.log(sw.rand([2, 3]).lt(1).all().item()); // true
 * ```
 * @throws {@link TensorError} if the shape is not valid, or the dtype is not a float.
 * @category Random
 */
export function rand<D extends DType = "float32">(shape: Shape, options?: RandomOptions<D>): Tensor<Chosen<D>> {
  return floats("rand", false, shape, options);
}

/**
 * Normal random numbers, of mean 0 and variance 1. Backends agree on them up to rounding.
 *
 * @example
 * ```ts
 * console.log(Math.round(sw.randn([10000]).std().item())); // 1
 * ```
 * @throws {@link TensorError} if the shape is not valid, or the dtype is not a float.
 * @category Random
 */
export function randn<D extends DType = "float32">(shape: Shape, options?: RandomOptions<D>): Tensor<Chosen<D>> {
  return floats("randn", true, shape, options);
}

/**
 * {@link rand}, with the shape, dtype and backend of `x`.
 *
 * @example
 * ```ts
 * console.log(sw.randLike(sw.zeros([2, 3])).shape); // [2, 3]
 * ```
 * @throws {@link TensorError} if the dtype is not a float.
 * @category Random
 */
export function randLike<E extends DType, D extends DType = E>(
  x: Tensor<E>,
  options?: RandomOptions<D>,
): Tensor<Chosen<D>> {
  return floats("randLike", false, undefined, options, arg.anyTensor("randLike", "x", x));
}

/**
 * {@link randn}, with the shape, dtype and backend of `x`.
 *
 * @example
 * ```ts
 * console.log(sw.randnLike(sw.zeros([2, 3])).shape); // [2, 3]
 * ```
 * @throws {@link TensorError} if the dtype is not a float.
 * @category Random
 */
export function randnLike<E extends DType, D extends DType = E>(
  x: Tensor<E>,
  options?: RandomOptions<D>,
): Tensor<Chosen<D>> {
  return floats("randnLike", true, undefined, options, arg.anyTensor("randnLike", "x", x));
}

/** The least and greatest of the unbroken run of whole numbers that `dtype` holds. */
function wholeRangeOf(dtype: DType): ReturnType<typeof rangeOf> {
  const exact = 2 ** precisionOf(dtype);
  return isFloat(dtype) ? [-exact, exact] : rangeOf(dtype);
}

/** The type that whole numbers for `dtype` are worked out in. */
function integerType(dtype: DType): "int32" | "int64" {
  return DTYPES[dtype].bytes === 8 ? "int64" : "int32";
}

/** Each number takes `words` random words. The scalars are the least number, and the `limbs` words of the range. */
const drawingIntegers = memoize((dtype: DType, words: number, limbs: number): MapProgram[] => {
  const low = scalar(GENERATOR_SCALARS, integerType(dtype));
  const range = upTo(limbs).map((i) => scalar(GENERATOR_SCALARS + 1 + i, "int32"));
  const steps = runsOf(words).map((run) => below(run, range));
  return storing(
    steps.map((step) => low.add(low.type === "int64" ? joined(step) : step[0]).cast(DTYPES[dtype].valueType)),
    dtype,
  );
});

function integers(op: string, bounds: unknown[], shape: unknown, options: unknown, like?: Tensor): Tensor {
  const [low, high] = ["low", "high"].map((name, i) => BigInt(whole(op, name, bounds[i])));
  const sizes = like?.layout.shape ?? arg.shape(op, "shape", shape);
  const parsed = arg.parseOptions(op, RANDOM, options);
  return make(
    op,
    parsed,
    (call, dtype = "int64") => {
      const [least, greatest] = wholeRangeOf(dtype);
      if (low >= high) call.refuse(`there is no number from ${low} up to ${high}; high must be above low`);
      if (low < least || high - 1n > greatest) {
        call.refuse(`${dtype} holds ${least} to ${greatest}, not ${low} to ${high - 1n}; use a wider dtype`);
      }
      const range = high - low;
      const limbs = Math.ceil(range.toString(2).length / 32);
      return new Draws(call, parsed).fill(
        call.empty(sizes, dtype),
        drawingIntegers(dtype, range <= 2 ** 16 ? 2 : 4, limbs),
        [toValue(low, integerType(dtype)), ...wordsOf(range, limbs)],
      );
    },
    like,
  );
}

/**
 * Whole numbers from `low` inclusive to `high` exclusive, `int64` by default. Their probabilities differ by less than
 * one part in 2⁴⁸.
 *
 * @example
 * ```ts
 * const dice = sw.randint(1, 7, [1000]);
 * console.log(dice.min().item(), dice.max().item()); // 1 6
 * ```
 * @throws {@link TensorError} if `high` is not above `low`, or the dtype cannot hold every such number.
 * @category Random
 */
export function randint<D extends DType = "int64">(
  low: number | bigint,
  high: number | bigint,
  shape: Shape,
  options?: RandomOptions<D>,
): Tensor<Chosen<D>> {
  return integers("randint", [low, high], shape, options);
}

/**
 * {@link randint}, with the shape, dtype and backend of `x`.
 *
 * @example
 * ```ts
 * console.log(sw.randintLike(sw.zeros([2]), 5, 6).toArray()); // [5, 5]
 * ```
 * @throws {@link TensorError} if `high` is not above `low`, or the dtype cannot hold every such number.
 * @category Random
 */
export function randintLike<E extends DType, D extends DType = E>(
  x: Tensor<E>,
  low: number | bigint,
  high: number | bigint,
  options?: RandomOptions<D>,
): Tensor<Chosen<D>> {
  return integers("randintLike", [low, high], undefined, options, arg.tensor("randintLike", "x", x));
}

/** Keys of 32 bits would tie in long permutations, and a stable sort would leave those in order. */
const drawingKeys = memoize((): MapProgram[] => storing(runsOf(2).map(joined), "int64"));

/**
 * The whole numbers from 0 up to `n` in random order, `int32` by default.
 *
 * @example
 * ```ts
 * console.log(sw.randperm(4).sort().values.toArray()); // [0, 1, 2, 3]
 * ```
 * @throws {@link TensorError} if `n` is negative, or the dtype cannot hold `n − 1`.
 * @category Random
 */
export function randperm<D extends DType = "int32">(n: number, options?: RandomOptions<D>): Tensor<Chosen<D>> {
  const op = "randperm";
  const shape = [arg.atLeast(0)(op, "n", n)];
  const parsed = arg.parseOptions(op, RANDOM, options);
  return make(op, parsed, (call, dtype = "int32") => {
    if (n - 1 > wholeRangeOf(dtype)[1]) call.refuse(`${dtype} cannot hold ${n - 1}; use a wider dtype`);
    return new Draws(call, parsed).fill(call.empty(shape, "int64"), drawingKeys()).argsort().astype(dtype);
  });
}
