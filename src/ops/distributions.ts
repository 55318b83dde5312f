// Random numbers of named distributions, whose parameters are plain numbers or tensors.

import { operandOf } from "../core/dispatch.js";
import type { DType } from "../core/dtypes.js";
import { isFloat } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import { asFloat, promote } from "../core/promotion.js";
import { Tensor } from "../core/tensor.js";
import { memoize } from "../kernels/cache.js";
import { castForStore, roundTo } from "../kernels/conversions.js";
import type { Expr } from "../kernels/expr.js";
import { load, scalar, select, toValue } from "../kernels/expr.js";
import { precisionOf } from "../kernels/philox.js";
import type { MapProgram } from "../kernels/program.js";
import { defineProgram } from "../kernels/program.js";
import { poissonAt, standardGamma } from "../kernels/variates.js";
import type { Shape } from "../views/shape.js";
import { broadcastShapes, broadcastsTo } from "../views/shape.js";
import { zerosLike } from "./creation.js";
import { finfo } from "./dtypes.js";
import type { Call } from "./framework/call.js";
import type { Operand } from "./framework/formula.js";
import { CREATION, make } from "./framework/making.js";
import type { Implementation } from "./framework/methods.js";
import { published } from "./framework/methods.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { GradientRules, Pullback } from "./framework/rules.js";
import { isTracked, recordRules, unchanged } from "./framework/rules.js";
import type { Chosen } from "./framework/types.js";
import { checkTogether } from "./framework/writes.js";
import { block, Draws, drawingFloats, floatsOf, GENERATOR_SCALARS, SEEDING, storing } from "./lowering/generator.js";
import type { RandomOptions, SeedOptions } from "./random.js";

/** A distribution, as a formula that turns standard random numbers into its own. */
interface Distribution {
  readonly name: string;
  readonly parameters: readonly string[];
  /** The standard numbers that it takes, one a cell. Without them, it makes as many as it needs of {@link block}s. */
  readonly noise?: "uniform" | "normal";
  /** What {@link accepts} asks, in words. */
  readonly needs: string;
  accepts(a: Expr, b: Expr): Expr;
  sample(noise: Expr, a: Expr, b: Expr, dtype: DType): Expr;
  /** The parameters are `a` and `b` here. One that has no rule is refused if it requires a gradient. */
  readonly gradient: GradientRules<Record<"a" | "b" | "noise", Tensor>>;
}

type WorkType = "float32" | "float64";

/**
 * The programs for parameters that are tensors of the `given` dtypes, or else scalars. Noise is the last input, unless
 * there would be no other: then it is drawn on the spot, by programs like those of {@link storing}.
 */
const sampling = memoize(
  (
    { noise, accepts, sample }: Distribution,
    dtype: DType,
    type: WorkType,
    ...given: (DType | false)[]
  ): MapProgram[] => {
    const inputs: DType[] = [];
    const loadsNoise = noise && given.some(Boolean);
    let scalars = loadsNoise ? 0 : GENERATOR_SCALARS;
    const [a, b] = given.map((own) => (own ? load(inputs.push(own) - 1, own).cast(type) : scalar(scalars++, type)));
    const valueAt = (standard: Expr): Expr => castForStore(sample(standard, a, b, dtype), dtype).guard(accepts(a, b));
    if (noise && !loadsNoise) return storing(floatsOf(noise === "normal", type).map(valueAt), dtype);
    const values = [valueAt(noise ? load(inputs.push(type) - 1, type) : a)];
    return [defineProgram({ kind: "map", inputs, outputs: [dtype], values })];
  },
);

const OPTIONS = { ...CREATION, ...SEEDING };

/** A new tensor of `distribution`. `wanted` is its shape, unless the parameters are to decide. */
function drawn(op: string, distribution: Distribution, given: unknown[], wanted: unknown, options: unknown): Tensor {
  const { parameters: names, gradient } = distribution;
  const parameters = names.map((name, i) => arg.operand(op, name, given[i]));
  const tensors = parameters.filter((parameter) => parameter instanceof Tensor);
  const joint = tensors.reduce<Shape>((shape, { layout }) => broadcastShapes(op, shape, layout.shape), []);
  const shape = wanted === undefined ? joint : arg.shape(op, "shape", wanted);
  const parsed = arg.parseOptions(op, OPTIONS, options);
  const promoted = asFloat(tensors.map(({ dtype }) => dtype).reduce(promote, "bool"));
  const dtype = parsed.dtype ?? promoted;
  const type = [dtype, ...tensors.map((x) => x.dtype)].includes("float64") ? "float64" : "float32";

  const create = (call: Call): Tensor => {
    if (!broadcastsTo(joint, shape))
      call.refuse(`parameters of shape ${show(joint)} do not broadcast to ${show(shape)}; reshape them`);
    if (!isFloat(dtype) && distribution !== BERNOULLI) call.refuse(`it makes floats, not ${dtype}; use astype`);
    if (isTracked(parameters[0]) && !gradient.a) call.refuse(`it has no gradient for ${names[0]}; detach that`);
    const draws = new Draws(call, parsed);
    const result = call.empty(shape, dtype);
    for (const x of tensors) checkTogether(op, result, x);
    const programs = sampling(distribution, dtype, type, ...parameters.map((x) => x instanceof Tensor && x.dtype));
    const scalars = parameters.flatMap((x) => (x instanceof Tensor ? [] : toValue(x, type)));
    const faults = [`a parameter is out of range; give ${distribution.needs}`];
    if (distribution.noise && tensors.length === 0) return draws.fill(result, programs, scalars, faults);

    const noise =
      distribution.noise && draws.fill(call.empty(shape, type), drawingFloats(distribution.noise === "normal", type));
    const inputs = (noise ? [...tensors, noise] : tensors).map((x) => operandOf(x, shape));
    const kernel = { program: programs[0], shape, inputs, outputs: [operandOf(result)], scalars, faults };
    if (noise) call.launch(kernel);
    else draws.launch({ ...kernel, counters: [{ offset: 0, strides: result.layout.strides }] });
    recordRules(op, gradient, { a: parameters[0], b: parameters[1], noise } as never, result);
    return result;
  };
  return make(op, parsed, create, tensors[0]);
}

/** The function `name(...parameters, shape?, options?)`. If it is a `method`, that is of its first parameter. */
function sampler(distribution: Distribution, method = false): Implementation {
  const { name, parameters } = distribution;
  return published(
    { name, parameters: [...(method ? ["x"] : parameters), "shape"], differentiable: true },
    (...given) => {
      const rest = given.splice(parameters.length);
      const [shape, options, extra] = arg.isOptions(rest[0]) ? [undefined, ...rest] : rest;
      arg.checkNoMore(name, extra);
      return drawn(name, distribution, given, shape, options) as never;
    },
  );
}

/** The function `name_(x, ...parameters, options?)`, whose parameters have `defaults`. */
function filler(distribution: Distribution, ...defaults: number[]): Implementation {
  const { name, parameters } = distribution;
  const parsers = parameters.map((each, i) => [each, arg.optional(arg.operand, defaults[i])]);
  return operation({
    name: `${name}_`,
    positional: { x: arg.tensor, ...(Object.fromEntries(parsers) as object) },
    options: SEEDING,
    run({ x, seed, generator, ...named }, { op }) {
      const options = { seed, generator, dtype: x.dtype };
      return x.copy_(drawn(op, distribution, Object.values(named), x.layout.shape, options));
    },
  });
}

/** A count does not move with a small change of its parameter. */
const FLAT = { a: () => (grad: Tensor) => zerosLike(grad) };
const isPositive = (x: Expr): Expr => x.gt(0).and(x.lt(Infinity));

/** The gradient by a rate, which divides the result. */
function byRate(result: Tensor, rate: Tensor): Pullback {
  return (grad) => grad.mul(result).div(rate).neg();
}

const NORMAL: Distribution = {
  name: "normal",
  parameters: ["mean", "std"],
  noise: "normal",
  needs: "a std of at least 0",
  accepts: (_, std) => std.ge(0),
  sample: (z, mean, std) => z.mulAdd(std, mean),
  gradient: {
    a: () => unchanged,
    b:
      ({ noise }) =>
      (grad) =>
        grad.mul(noise),
  },
};

const UNIFORM: Distribution = {
  name: "uniform",
  parameters: ["low", "high"],
  noise: "uniform",
  needs: "a low that is at most high, and a finite distance between them",
  accepts: (low, high) => low.le(high).and(high.sub(low).lt(Infinity)),
  sample(u, low, high, dtype) {
    const value = u.mulAdd(high.sub(low), low);
    return select(roundTo(value, dtype).lt(high), value, low);
  },
  gradient: {
    a:
      ({ noise }) =>
      (grad) =>
        grad.sub(grad.mul(noise)),
    b: NORMAL.gradient.b,
  },
};

const EXPONENTIAL: Distribution = {
  name: "exponential",
  parameters: ["rate"],
  noise: "uniform",
  needs: "a finite rate above 0",
  accepts: isPositive,
  // Half of the uniform numbers' step stands in for 0, whose logarithm a Gumbel number would take.
  sample: (u, rate) =>
    u
      .like(1)
      .sub(u)
      .apply("log")
      .neg()
      .max(2 ** -(precisionOf(u.type) + 1))
      .div(rate),
  gradient: { a: ({ result, a }) => byRate(result, a) },
};

const BERNOULLI: Distribution = {
  name: "bernoulli",
  parameters: ["p"],
  noise: "uniform",
  needs: "chances from 0 to 1",
  accepts: (p) => p.ge(0).and(p.le(1)),
  sample: (u, p) => u.lt(p),
  gradient: FLAT,
};

const POISSON: Distribution = {
  name: "poisson",
  parameters: ["rate"],
  noise: "normal",
  needs: "a finite rate of at least 0",
  accepts: (rate) => rate.ge(0).and(rate.lt(Infinity)),
  sample: poissonAt,
  gradient: FLAT,
};

const GAMMA: Distribution = {
  name: "gamma",
  parameters: ["concentration", "rate"],
  needs: "a finite concentration and rate above 0",
  accepts: (concentration, rate) => isPositive(concentration).and(isPositive(rate)),
  sample: (_, concentration, rate, dtype) => standardGamma(concentration, block).div(rate).max(finfo(dtype).tiny),
  gradient: { b: ({ result, b }) => byRate(result, b) },
};

/** @inline */
export type OneParameterSampler = {
  <E extends DType = DType>(x: Operand, shape?: Shape, options?: RandomOptions<E>): Tensor<Chosen<E>>;
  <E extends DType = DType>(x: Operand, options: RandomOptions<E>): Tensor<Chosen<E>>;
};

/**
 * Normal random numbers. In this and the other distributions, the parameters broadcast to `shape`, or to each other if
 * it is left out, and by default the result has their dtype. Gradients flow to them as through `mean + std·randn`.
 *
 * @example
 * ```ts
 * const x = sw.normal(sw.tensor([0, 100]), 0.1, [1000, 2]);
 * console.log(x.mean(0).abs().round().toArray()); // [0, 100]
 * ```
 * @throws {@link TensorError} if `std` is negative, or the shapes do not broadcast.
 * @category Random
 */
export const normal: {
  <E extends DType = DType>(mean: Operand, std: Operand, shape?: Shape, options?: RandomOptions<E>): Tensor<Chosen<E>>;
  <E extends DType = DType>(mean: Operand, std: Operand, options: RandomOptions<E>): Tensor<Chosen<E>>;
} = sampler(NORMAL);

/**
 * Uniform random numbers, from `low` inclusive to `high` exclusive. Gradients flow to both.
 *
 * @example
 * ```ts
 * console.log(sw.uniform(-3, -2, [1000]).floor().mean().item()); // -3
 * ```
 * @throws {@link TensorError} if `low` is above `high`, their distance is not finite, or the shapes do not broadcast.
 * @category Random
 */
export const uniform: {
  <E extends DType = DType>(low: Operand, high: Operand, shape?: Shape, options?: RandomOptions<E>): Tensor<Chosen<E>>;
  <E extends DType = DType>(low: Operand, high: Operand, options: RandomOptions<E>): Tensor<Chosen<E>>;
} = sampler(UNIFORM);

/**
 * Exponential random numbers, of mean `1 / rate`. Gradients flow to the rate.
 *
 * @example
 * ```ts
 * console.log(sw.exponential(0.5, [10000]).mean().round().item()); // 2
 * ```
 * @throws {@link TensorError} if the rate is not finite and above 0, or the shapes do not broadcast.
 * @category Random
 */
export const exponential: {
  <E extends DType = DType>(rate: Operand, shape?: Shape, options?: RandomOptions<E>): Tensor<Chosen<E>>;
  <E extends DType = DType>(rate: Operand, options: RandomOptions<E>): Tensor<Chosen<E>>;
} = sampler(EXPONENTIAL);

/**
 * Random values that are 1 with probability `x`, and otherwise 0. The result may have any dtype, so `bool` makes a
 * mask.
 *
 * @example
 * ```ts
 * console.log(sw.bernoulli(sw.tensor([0, 1])).toArray()); // [0, 1]
 * console.log(sw.tensor([1]).bernoulli([2], { dtype: "bool" }).toArray()); // [true, true]
 * ```
 * @throws {@link TensorError} if a probability is not from 0 to 1, or the shapes do not broadcast.
 * @category Random
 */
export const bernoulli: OneParameterSampler = sampler(BERNOULLI, true);

/**
 * Poisson random counts of mean `x`, as floats. Their distribution function is accurate to about 1e-6.
 *
 * @example
 * ```ts
 * console.log(sw.poisson(3, [10000]).mean().round().item()); // 3
 * console.log(sw.zeros([2]).poisson().toArray()); // [0, 0]
 * ```
 * @throws {@link TensorError} if a rate is negative or not finite, or the shapes do not broadcast.
 * @category Random
 */
export const poisson: OneParameterSampler = sampler(POISSON, true);

/**
 * Gamma random numbers, of mean `concentration / rate`. A result is never below the smallest normal number of its
 * dtype. Gradients flow to the rate.
 *
 * @example
 * ```ts
 * console.log(sw.gamma(6, 2, [10000]).mean().round().item()); // 3
 * ```
 * @throws {@link TensorError} if a parameter is not finite and above 0, `concentration` requires a gradient, or the
 * shapes do not broadcast.
 * @category Random
 */
export const gamma: {
  <E extends DType = DType>(
    concentration: Operand,
    rate: Operand,
    shape?: Shape,
    options?: RandomOptions<E>,
  ): Tensor<Chosen<E>>;
  <E extends DType = DType>(concentration: Operand, rate: Operand, options: RandomOptions<E>): Tensor<Chosen<E>>;
} = sampler(GAMMA);

/**
 * Fills `x` from {@link normal}, by default of mean 0 and std 1, and returns it.
 *
 * @example
 * ```ts
 * const weights = sw.normal_(sw.empty([100, 100]), 0, 2);
 * console.log(weights.std().round().item(), weights.normal_().std().round().item()); // 2 1
 * ```
 * @throws {@link TensorError} in the same cases as `normal`, and if the cells of `x` overlap.
 * @category Random
 */
export const normal_: {
  <D extends DType>(x: Tensor<D>, mean?: Operand, std?: Operand, options?: SeedOptions): Tensor<D>;
  <D extends DType>(x: Tensor<D>, options: SeedOptions): Tensor<D>;
} = filler(NORMAL, 0, 1);

/**
 * Fills `x` from {@link uniform}, by default from 0 up to 1, and returns it.
 *
 * @example
 * ```ts
 * const x = sw.uniform_(sw.empty([2]), 5, 6);
 * console.log(x.floor().toArray(), x.uniform_().floor().toArray()); // [5, 5] [0, 0]
 * ```
 * @throws {@link TensorError} in the same cases as `uniform`, and if the cells of `x` overlap.
 * @category Random
 */
export const uniform_: {
  <D extends DType>(x: Tensor<D>, low?: Operand, high?: Operand, options?: SeedOptions): Tensor<D>;
  <D extends DType>(x: Tensor<D>, options: SeedOptions): Tensor<D>;
} = filler(UNIFORM, 0, 1);

/**
 * Fills `x` from {@link exponential}, by default of rate 1, and returns it.
 *
 * @example
 * ```ts
 * const x = sw.exponential_(sw.empty([10000]), 0.5);
 * console.log(x.mean().round().item(), x.exponential_().mean().round().item()); // 2 1
 * ```
 * @throws {@link TensorError} in the same cases as `exponential`, and if the cells of `x` overlap.
 * @category Random
 */
export const exponential_: {
  <D extends DType>(x: Tensor<D>, rate?: Operand, options?: SeedOptions): Tensor<D>;
  <D extends DType>(x: Tensor<D>, options: SeedOptions): Tensor<D>;
} = filler(EXPONENTIAL, 1);

/**
 * Fills `x` from {@link bernoulli}, by default with a probability of 0.5, and returns it.
 *
 * @example
 * ```ts
 * const x = sw.bernoulli_(sw.empty([2]), 1);
 * console.log(x.toArray(), x.bernoulli_(0).toArray()); // [1, 1] [0, 0]
 * ```
 * @throws {@link TensorError} in the same cases as `bernoulli`, and if the cells of `x` overlap.
 * @category Random
 */
export const bernoulli_: {
  <D extends DType>(x: Tensor<D>, p?: Operand, options?: SeedOptions): Tensor<D>;
  <D extends DType>(x: Tensor<D>, options: SeedOptions): Tensor<D>;
} = filler(BERNOULLI, 0.5);
