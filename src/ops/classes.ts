// Operations on class numbers. Unlike an index, a class is never negative.

import { isTracing } from "../core/context.js";
import { operandOf } from "../core/dispatch.js";
import type { DType } from "../core/dtypes.js";
import { DTYPES, isFloat } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import { Tensor } from "../core/tensor.js";
import { areSmall } from "../graph/replay.js";
import { memoize } from "../kernels/cache.js";
import type { Expr } from "../kernels/expr.js";
import { constant, counter, load, scalar } from "../kernels/expr.js";
import type { MapProgram, ScatterProgram } from "../kernels/program.js";
import { defineProgram } from "../kernels/program.js";
import { countOf, removed } from "../views/shape.js";
import { where } from "./comparison.js";
import type { Call } from "./framework/call.js";
import { counterAlong, stepping } from "./framework/call.js";
import { chain } from "./framework/chain.js";
import { filled } from "./framework/fresh.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { Chosen, IntegerDType } from "./framework/types.js";
import { floats, typed, widened } from "./framework/widening.js";
import type { Indices } from "./lowering/indices.js";
import { checkedPlace, indices } from "./lowering/indices.js";
import { prefersCopies } from "./lowering/moving.js";

/**
 * Class numbers: a tensor of any integer dtype, or a plain array of whole numbers.
 * @category Tensors
 */
export type Classes = Tensor<IntegerDType> | Indices;

/** {@link Classes}, as a tensor. */
export const classes: arg.Parser<Tensor> = (op, name, value) =>
  value instanceof Tensor && DTYPES[value.dtype].category === "integer" ? value.check(op) : indices(op, name, value);

/** Input 0 as one of as many classes as scalar 0 says. */
function classOf(dtype: DType): Expr {
  return checkedPlace(load(0, dtype), scalar(0, "int32"));
}

const marking = memoize((dtype: DType, to: DType): MapProgram => {
  const values = [classOf(dtype).eq(counter(0)).cast(DTYPES[to].valueType)];
  return defineProgram({ kind: "map", inputs: [dtype], outputs: [to], values });
});

const checking = memoize(
  (dtype: DType): MapProgram =>
    defineProgram({
      kind: "map",
      inputs: [dtype],
      outputs: ["int32"],
      values: [classOf(dtype)],
    }),
);

/** Adds input 1, or else 1, to the bin of each class. */
const tallying = memoize(
  (dtype: DType, to: DType, isWeighted: boolean): ScatterProgram =>
    defineProgram({
      kind: "scatter",
      inputs: isWeighted ? [dtype, to] : [dtype],
      outputs: [to],
      value: isWeighted ? load(1, to) : constant(1, DTYPES[to].valueType),
      coordinates: [classOf(dtype)],
      accumulate: true,
    }),
);

/** Rows up to this length are written whole faster than one mark in each. */
const FEW_CLASSES = 8;

function noClass(count: number): string {
  return `a value is not one of the ${count} classes; each must be at least 0 and less than ${count}`;
}

/** `x` as `int32`, with a fault for a value that is not one of `count` classes. */
export function checked(call: Call, x: Tensor, count: number, fault: string = noClass(count)): Tensor {
  const { shape } = x.layout;
  const result = call.empty(shape, "int32");
  call.launch({
    program: checking(x.dtype),
    shape,
    inputs: [operandOf(x)],
    outputs: [operandOf(result)],
    scalars: [count],
    faults: [fault],
  });
  return result;
}

/** How many classes `x` needs, which takes a read. The parameter `name` would have said so. */
function classesIn(call: Call, x: Tensor, name: string): number {
  if (x.numel === 0) return 0;
  if (isTracing() || !x.storage.device.synchronous) {
    call.refuse(`the result's size depends on values that cannot be read here, on ${x.backend}; give ${name}`);
  }
  return Math.max(x.amax().item() + 1, 0);
}

/**
 * The options of {@link oneHot}.
 * @category Options
 */
export interface OneHotOptions<D extends DType = DType> {
  /** The result's dtype; `int64` by default. */
  readonly dtype?: D | undefined;
}

/**
 * Turns class numbers `[...]` into vectors `[..., numClasses]` that are 1 at that class and 0 elsewhere. By default
 * `numClasses` is the greatest value plus 1.
 *
 * @example
 * ```ts
 * console.log(sw.oneHot(sw.tensor([2, 0], { dtype: "int32" }), 3).toArray()); // [[0, 0, 1], [1, 0, 0]]
 * ```
 * @throws {@link TensorError} if a value is not a class, or `numClasses` is left out on an asynchronous backend or
 * inside `compile`.
 * @category Indexing
 */
export const oneHot: {
  <E extends DType = "int64">(x: Classes, numClasses?: number, options?: OneHotOptions<E>): Tensor<Chosen<E>>;
  <E extends DType = "int64">(x: Classes, options: OneHotOptions<E>): Tensor<Chosen<E>>;
} = operation({
  name: "oneHot",
  // A replay is always the one map, which is slower for a large result.
  fuse: ({ x, numClasses }) => numClasses >= 0 && !prefersCopies([x.numel, numClasses]),
  positional: { x: classes, numClasses: arg.optional(arg.atLeast(-1), -1) },
  options: { dtype: arg.optional(arg.dtype, "int64") },
  run({ x, numClasses, dtype }, call) {
    if (numClasses === -1) return oneHot(x, classesIn(call, x, "numClasses"), { dtype });
    if (numClasses === 0 && x.numel > 0) call.refuse(noClass(0));
    const shape = [...x.layout.shape, numClasses];
    const checks = { scalars: [numClasses], faults: [noClass(numClasses)] };
    if (prefersCopies(shape) && numClasses > FEW_CLASSES) {
      const marks = filled(call.op, shape, dtype, 0);
      const [inputs, outputs] = [[operandOf(x)], [stepping(marks, marks.layout.strides.slice(0, -1), [x.ndim])]];
      call.launch({ program: tallying(x.dtype, dtype, false), shape: x.layout.shape, inputs, outputs, ...checks });
      return marks;
    }
    const result = call.empty(shape, dtype);
    call.launch({
      program: marking(x.dtype, dtype),
      shape,
      inputs: [stepping(x, [...x.layout.strides, 0])],
      outputs: [operandOf(result)],
      counters: [counterAlong(shape, x.ndim)],
      ...checks,
    });
    return result;
  },
  gradient: {},
});

/**
 * The options of {@link bincount}.
 * @category Options
 */
export interface BincountOptions {
  /** What each value adds to its bin, instead of 1. */
  readonly weights?: Tensor | undefined;
  /** The least number of bins. */
  readonly minlength?: number | undefined;
  /** The exact number of bins. With it, the result's shape is known without reading the values. */
  readonly length?: number | undefined;
}

/**
 * Counts how often each whole number from 0 to the greatest occurs in the vector `x`, as `int64`. With `weights`, it
 * adds those up instead: as `float32` if they are floats of up to 32 bits, and otherwise as `float64`.
 *
 * @example
 * ```ts
 * console.log(sw.bincount(sw.tensor([1, 3, 1], { dtype: "int32" })).toArray()); // [0, 2, 0, 1]
 * ```
 * @throws {@link TensorError} if `x` is not a vector of integers, a value is negative or has no bin, `weights` has
 * another shape, or `length` is left out on an asynchronous backend or inside `compile`.
 * @category Indexing
 */
export const bincount: {
  (x: Classes, options?: BincountOptions & { readonly weights?: undefined }): Tensor<"int64">;
  (x: Classes, options: BincountOptions): Tensor;
} = operation({
  name: "bincount",
  fuse: ({ x, length }) => length !== undefined && areSmall([x]),
  positional: { x: classes },
  options: {
    weights: arg.optional(arg.tensor),
    minlength: arg.optional(arg.atLeast(0), 0),
    length: arg.optional(arg.atLeast(0)),
  },
  run({ x, weights, minlength, length }, call) {
    if (x.ndim !== 1) call.refuse(`x has shape ${show(x.shape)}; flatten it`);
    if (weights?.isSameSizeAs(x) === false) {
      call.refuse(`the weights have shape ${show(weights.shape)}; they need that of x, ${show(x.shape)}`);
    }
    const count = Math.max(length ?? classesIn(call, x, "{ length }"), minlength);
    if (count === 0 && x.numel > 0) call.refuse(noClass(count));
    const amounts = weights && (isFloat(weights.dtype) ? widened(weights) : weights.astype("float64"));
    // A GPU has atomic additions for 32 bits only.
    const totals = filled(call.op, [count], amounts?.dtype ?? (x.storage.device.synchronous ? "int64" : "int32"), 0);
    call.launch({
      program: tallying(x.dtype, totals.dtype, amounts !== undefined),
      shape: x.layout.shape,
      inputs: amounts ? [operandOf(x), operandOf(amounts)] : [operandOf(x)],
      outputs: [stepping(totals, [0], [0])],
      scalars: [count],
      faults: [noClass(count)],
    });
    return amounts ? totals : typed(totals, "int64");
  },
  gradient: {
    weights:
      ({ x }) =>
      (grad) =>
        grad.indexSelect(0, typed(x, "int32")),
  },
});

/**
 * The options of {@link crossEntropy}.
 * @category Options
 */
export interface CrossEntropyOptions {
  /** A factor for each class. */
  readonly weight?: Tensor | undefined;
  /** A target that adds nothing to the loss and is left out of the mean; −100 by default. */
  readonly ignoreIndex?: number | undefined;
  /** How the losses of the samples are combined; `"mean"` by default. */
  readonly reduction?: "mean" | "sum" | "none" | undefined;
  /** The fraction, from 0 to 1, of each target that is spread evenly over all classes. */
  readonly labelSmoothing?: number | undefined;
}

const share = arg.parser<number>("from 0 to 1", (value) => typeof value === "number" && value >= 0 && value <= 1);

/**
 * The cross entropy between the logits `x` and `target`. `x` is `[classes]` or `[batch, classes, ...]`. `target` holds
 * either the class of each sample, `[]` or `[batch, ...]`, or probabilities in the shape of `x`.
 *
 * @example
 * ```ts
 * console.log(sw.crossEntropy(sw.tensor([[0, -1000], [0, -1000]]), [0, 1]).item()); // 500
 * ```
 * @throws {@link TensorError} if a target is not a class, or the shape of `target` or `weight` does not suit `x`.
 * @category Statistics
 */
export const crossEntropy: <D extends DType>(
  x: Tensor<D>,
  target: Classes | Tensor,
  options?: CrossEntropyOptions,
) => Tensor<D> = operation({
  name: "crossEntropy",
  positional: {
    x: floats,
    target: (op, name, value) => (value instanceof Tensor && isFloat(value.dtype) ? floats : classes)(op, name, value),
  },
  options: {
    weight: arg.optional(floats),
    ignoreIndex: arg.optional(arg.integer, -100),
    reduction: arg.optional(arg.oneOf("mean", "sum", "none"), "mean"),
    labelSmoothing: arg.optional(share, 0),
  },
  fuse: true,
  run({ x, target, weight: given, ignoreIndex, reduction, labelSmoothing }, call) {
    const dim = x.ndim === 1 ? 0 : 1;
    const count = x.size(dim);
    const samples = removed(x.layout.shape, dim);
    if (!target.isSize(isFloat(target.dtype) ? x.shape : samples)) {
      call.refuse(
        `the target is ${target.summary}; give integer classes of shape ${show(samples)}, ` +
          `or float probabilities of shape ${show(x.shape)}`,
      );
    }
    if (given?.isSize([count]) === false) call.refuse(`weight has shape ${show(given.shape)}; it needs [${count}]`);
    // A weighted mean does not depend on the scale of the weights, so that is kept from overflowing it.
    const isRelative = reduction === "mean" && !isFloat(target.dtype) && count > 0;
    const weight = given && (isRelative ? widened(given).div(given.detach().abs().amax()) : widened(given));
    const logs = widened(x).logSoftmax(dim);
    // A class of weight or probability 0 adds nothing, even if its logit is −∞.
    const gains = weight ? chain(weight.reshape([count, ...samples.slice(dim).fill(1)]), logs) : logs;
    const smoothed = (gain: Tensor): Tensor =>
      labelSmoothing === 0 ? gain : gain.mul(1 - labelSmoothing).add(gains.mean(dim), { alpha: labelSmoothing });
    const reduced = (losses: Tensor, mass: () => Tensor | number): Tensor =>
      typed(reduction === "none" ? losses : reduction === "sum" ? losses.sum() : losses.sum().div(mass()), x.dtype);
    if (isFloat(target.dtype)) return reduced(smoothed(chain(target, gains).sum(dim)).neg(), () => countOf(samples));

    const counted = target.ne(ignoreIndex);
    const wanted = checked(call, where(counted, target, 0), count);
    const losses = where(counted, smoothed(gains.gather(dim, wanted.unsqueeze(dim)).squeeze(dim)).neg(), 0);
    return reduced(losses, () =>
      (weight ? weight.indexSelect(0, wanted.flatten()).mul(counted.flatten()) : counted).sum({ dtype: logs.dtype }),
    );
  },
});
