// Deviations from a mean, and sums of their squares, which stay accurate for values that are large and close and
// neither overflow nor underflow on the way. Their results are in float32 at least.

import { operandOf, orderOf } from "../../core/dispatch.js";
import type { DType } from "../../core/dtypes.js";
import { DTYPES } from "../../core/dtypes.js";
import { Tensor } from "../../core/tensor.js";
import { memoize } from "../../kernels/cache.js";
import type { Expr } from "../../kernels/expr.js";
import { load, scalar, toValue } from "../../kernels/expr.js";
import { sumFold } from "../../kernels/folds.js";
import type { MapProgram, ReduceProgram } from "../../kernels/program.js";
import { defineProgram } from "../../kernels/program.js";
import { scaledMean, scaledMeanSquare, scaledSquares, scaledTerms } from "../../kernels/scaled.js";
import { Layout } from "../../views/layout.js";
import type { Call } from "../framework/call.js";
import { ratio } from "../framework/chain.js";
import { operation } from "../framework/operation.js";
import * as arg from "../framework/parsers.js";
import { Reduction } from "./reduction.js";

type Dims = readonly number[];

/**
 * Half the distance of input 0 from input 1, the first cell of its line. The mean of large and close values would
 * round, and that of these distances does not. A whole distance could overflow.
 */
function halfDistance(dtype: DType): Expr {
  return load(0, dtype).mulAdd(0.5, load(1, dtype).mul(-0.5));
}

/** Half the deviation from the mean, where input 2 is the mean of the half distances. */
function halfDeviation(dtype: DType): Expr {
  return halfDistance(dtype).sub(load(2, DTYPES[dtype].valueType));
}

function summing(inputs: DType[], element: Expr[], finish: Expr): ReduceProgram {
  const fold = sumFold(...element.map(({ type }) => type));
  return defineProgram({ kind: "reduce", inputs, outputs: [finish.type], element, fold, finish: [finish] });
}

const centering = memoize((dtype: DType): ReduceProgram => {
  const count = scalar(0, DTYPES[dtype].valueType);
  return summing([dtype, dtype], scaledTerms(halfDistance(dtype)), scaledMean(count));
});

const deviating = memoize((dtype: DType): MapProgram => {
  const type = DTYPES[dtype].valueType;
  return defineProgram({ kind: "map", inputs: [dtype, dtype, type], outputs: [type], values: [halfDeviation(dtype)] });
});

/** Scalar 0 is a quarter of the divisor, which makes up for the halves. Scalar 1 is the root of `eps`. */
const dispersing = memoize((dtype: DType, isRoot: boolean, hasEps: boolean): ReduceProgram => {
  const type = DTYPES[dtype].valueType;
  const dispersion = scaledMeanSquare(scalar(0, type), isRoot);
  const finish = hasEps ? dispersion.apply("hypot", scalar(1, type)) : dispersion;
  return summing([dtype, dtype, type], scaledSquares(halfDeviation(dtype)), finish);
});

const measuring = memoize((dtype: DType): ReduceProgram => {
  const x = load(0, dtype);
  return summing([dtype], scaledSquares(x), scaledMeanSquare(x.like(1), true));
});

function fold(
  call: Call,
  program: ReduceProgram,
  over: Reduction,
  keepdim: boolean,
  inputs: Tensor[],
  numbers: number[],
): Tensor {
  const [dtype] = program.outputs;
  const result = call.empty(over.resultShape(keepdim), dtype);
  call.launch({
    program,
    shape: over.shape,
    inner: over.dims.length,
    inputs: inputs.map((input) => over.along(input)),
    outputs: [over.result(result)],
    scalars: numbers.map((number) => toValue(number, DTYPES[dtype].valueType)),
  });
  return result;
}

/** A view of `x` that repeats the first cell of each line along `dims`, with no history. */
function firstCells({ storage, layout }: Tensor, dims: Dims): Tensor {
  const strides = layout.strides.map((stride, d) => (dims.includes(d) ? 0 : stride));
  return new Tensor(storage, new Layout(layout.shape, strides, layout.offset));
}

/** What {@link halfDeviations} and {@link dispersion} need to know of the mean of `x` over `dims`. */
export function centerOf(call: Call, x: Tensor, over: Reduction): Tensor {
  return fold(call, centering(x.dtype), over, true, [x, firstCells(x, over.dims)], [over.count]);
}

/** The Euclidean norm of `x`, with no history. */
export function euclideanNorm(call: Call, x: Tensor, over: Reduction, keepdim: boolean): Tensor {
  return fold(call, measuring(x.dtype), over, keepdim, [x], []);
}

/** `(size / length)^(ord − 1)`, the derivative of a norm of finite order by a cell's size; 0 where either is 0. */
export function powerSlope(sizes: Tensor, length: Tensor, ord: number): Tensor {
  const isSloped = sizes.ne(0).mul(length.ne(0));
  const [size, whole] = [sizes.where(isSloped, 1), length.where(length.ne(0), 1)];
  // A low power of their ratio can be in range where the ratio is not.
  const slope =
    ord > 0 && ord < 2 ? size.pow(ord - 1).div(whole.pow(ord - 1)) : size.div(whole.where(isSloped, 1)).pow(ord - 1);
  return slope.where(isSloped, 0);
}

const CENTERED = { x: arg.tensor, center: arg.tensor, dims: arg.dims as arg.Parser<Dims> };

/** Half of `x` less its mean over `dims`, which must be resolved. */
export const halfDeviations: (x: Tensor, center: Tensor, dims: Dims) => Tensor = operation({
  name: "deviations",
  positional: CENTERED,
  run({ x, center, dims }, call) {
    const { shape, contiguous } = x.layout;
    const result = call.empty(shape, center.dtype, contiguous ? undefined : orderOf(x.layout));
    const inputs = [x, firstCells(x, dims), center].map((input) => operandOf(input, shape));
    call.launch({ program: deviating(x.dtype), shape, inputs, outputs: [operandOf(result)] });
    return result;
  },
  gradient: {
    x:
      ({ dims }) =>
      (grad) =>
        grad.sub(grad.mean(dims, { keepdim: true })).mul(0.5),
  },
});

/** What to make of a sum of squared deviations. */
interface Dispersion {
  readonly divisor: number;
  /** Whether to take the square root, after adding `eps`. */
  readonly isRoot: boolean;
  readonly eps?: number;
  readonly keepdim: boolean;
}

/** The variance or the standard deviation of `x` over `dims`, which must be resolved. */
export const dispersion: (x: Tensor, center: Tensor, dims: Dims, options: Dispersion) => Tensor = operation({
  name: "std",
  positional: CENTERED,
  options: { divisor: arg.number, isRoot: arg.flag, eps: arg.optional(arg.number, 0), keepdim: arg.flag },
  run({ x, center, dims, divisor, isRoot, eps, keepdim }, call) {
    const over = new Reduction(call.op, x.layout.shape, dims);
    const inputs = [x, firstCells(x, dims), center];
    return fold(call, dispersing(x.dtype, isRoot, eps > 0), over, keepdim, inputs, [divisor / 4, Math.sqrt(eps)]);
  },
  gradient: {
    x: (forward) => {
      const { x, center, dims, divisor, isRoot } = forward;
      const root = isRoot ? forward.result : undefined;
      return (grad) => {
        const over = new Reduction("std", x.shape, dims);
        const halves = halfDeviations(x, center, dims);
        const slope = over.kept(grad).div(divisor / (root ? 2 : 4));
        return (root ? ratio(halves, over.kept(root)) : halves).mul(slope);
      };
    },
  },
});
