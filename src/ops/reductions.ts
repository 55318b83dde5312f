// Sums, products and extremes over some dims.

import type { DType, ValueType } from "../core/dtypes.js";
import { DTYPES, isFloat } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import { memoize } from "../kernels/cache.js";
import { convert } from "../kernels/conversions.js";
import { counter, load, scalar, toValue } from "../kernels/expr.js";
import type { Fold } from "../kernels/folds.js";
import { argExtremeFold, extremeFold, folded, prodFold, sumFold } from "../kernels/folds.js";
import type { ReduceProgram } from "../kernels/program.js";
import { defineProgram } from "../kernels/program.js";
import { scaledMean, scaledTerms } from "../kernels/scaled.js";
import { inverseOf } from "../views/reordering.js";
import type { Call } from "./framework/call.js";
import { chain } from "./framework/chain.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { Chosen, Dims, DTypeOptions, KeepdimOptions, OutOptions, Promoted, Totalled } from "./framework/types.js";
import { typed, widened } from "./framework/widening.js";
import { binadeOf, scaledProduct, timesPowerOfTwo } from "./lowering/binade.js";
import { Reduction, totalType } from "./lowering/reduction.js";
import { productsBefore } from "./scans.js";

/**
 * The options of a reduction.
 * @category Options
 */
export interface ReduceOptions<E extends DType = DType> extends KeepdimOptions, OutOptions<E> {}

/**
 * The options of {@link sum}, {@link prod} and {@link mean}.
 * @category Options
 */
export interface TotalOptions<E extends DType = DType> extends ReduceOptions<E>, DTypeOptions<E> {}

/** @inline */
export type Total = {
  <X extends Tensor, E extends DType = Totalled<X>>(x: X, dim?: Dims, options?: TotalOptions<E>): Tensor<Chosen<E>>;
  <X extends Tensor, E extends DType = Totalled<X>>(x: X, options: TotalOptions<E>): Tensor<Chosen<E>>;
};

/** @inline */
export type Extreme = {
  <X extends Tensor, E extends DType = Promoted<X>>(x: X, dim?: Dims, options?: ReduceOptions<E>): Tensor<Chosen<E>>;
  <X extends Tensor, E extends DType = Promoted<X>>(x: X, options: ReduceOptions<E>): Tensor<Chosen<E>>;
};

/** @inline */
export type ArgExtreme = {
  <E extends DType = "int32">(x: Tensor, dim?: number, options?: ReduceOptions<E>): Tensor<Chosen<E>>;
  <E extends DType = "int32">(x: Tensor, options: ReduceOptions<E>): Tensor<Chosen<E>>;
};

const keepdim = arg.optional(arg.flag, false);
const OVER_DIMS = { positional: { x: arg.tensor, dim: arg.optional(arg.dims) }, out: true, repeatable: true };
const TOTAL = { ...OVER_DIMS, options: { keepdim, dtype: arg.optional(arg.dtype) } };

function foldFor(name: string, type: ValueType): Fold {
  if (type === "bool") return extremeFold(name === "prod" || name === "min" ? "min" : "max", type);
  return name === "prod" ? prodFold(type) : name === "max" || name === "min" ? extremeFold(name, type) : sumFold(type);
}

const folding = memoize((name: "sum" | "prod" | "max" | "min", from: DType, to: DType): ReduceProgram => {
  const type = DTYPES[to].valueType;
  return defineProgram({
    kind: "reduce",
    inputs: [from],
    outputs: [to],
    element: [convert(load(0, from), from, to)],
    fold: foldFor(name, type),
    finish: [folded(0, type)],
  });
});

const averaging = memoize((from: DType, to: DType): ReduceProgram => {
  const type = DTYPES[to].valueType;
  return defineProgram({
    kind: "reduce",
    inputs: [from],
    outputs: [to],
    element: scaledTerms(convert(load(0, from), from, to)),
    fold: sumFold(type, type),
    finish: [scaledMean(scalar(0, type))],
  });
});

const locating = memoize((which: "max" | "min", dtype: DType): ReduceProgram => {
  const value = dtype === "bool" ? load(0, dtype).cast("int32") : load(0, dtype);
  const fold = argExtremeFold(which, value.type);
  return defineProgram({
    kind: "reduce",
    inputs: [dtype],
    outputs: ["int32"],
    element: [value, counter(0)],
    fold,
    finish: [folded(1, "int32")],
  });
});

function reduce(call: Call, program: ReduceProgram, x: Tensor, over: Reduction, keep: boolean, more?: object): Tensor {
  const result = call.output(over.resultShape(keep), program.outputs[0]);
  call.launch({
    program,
    shape: over.shape,
    inner: over.dims.length,
    inputs: [over.along(x)],
    outputs: [over.result(result)],
    ...more,
  });
  return result;
}

/**
 * The sum over `dim`, by default over all dims. Integers and booleans add up as `int64`. The rounding error of a float
 * sum stays small, however long it is.
 *
 * @example
 * ```ts
 * console.log(sw.sum(sw.arange(6).reshape([2, 3]), 1).toArray()); // [3, 12]
 * ```
 * @throws {@link TensorError} if a dim is out of range or repeated.
 * @category Reductions
 */
export const sum: Total = operation({
  name: "sum",
  ...TOTAL,
  run: ({ x, dim, keepdim, dtype }, call) =>
    reduce(
      call,
      folding("sum", x.dtype, dtype ?? totalType(x.dtype, call.target)),
      x,
      new Reduction(call.op, x.layout.shape, dim),
      keepdim,
    ),
  gradient: {
    x:
      ({ dim, shapes }) =>
      (grad) =>
        new Reduction("sum", shapes.x, dim).spread(grad),
  },
});

/**
 * The mean over `dim`, by default over all dims.
 *
 * @example
 * ```ts
 * console.log(sw.mean(sw.arange(6).reshape([2, 3]), 0).toArray()); // [1.5, 2.5, 3.5]
 * ```
 * @throws {@link TensorError} if a dim is out of range or repeated, or neither `x` nor `dtype` is a float.
 * @category Reductions
 */
export const mean: Total = operation({
  name: "mean",
  ...TOTAL,
  run({ x, dim, keepdim, dtype: named }, call) {
    const dtype = named ?? (isFloat(x.dtype) ? totalType(x.dtype, call.target) : x.dtype);
    if (!isFloat(dtype)) call.refuse(`the mean of ${dtype} is not defined; pass { dtype: "float32" }`);
    const over = new Reduction(call.op, x.layout.shape, dim);
    const scalars = [toValue(over.count, DTYPES[dtype].valueType)];
    return reduce(call, averaging(x.dtype, dtype), x, over, keepdim, { scalars });
  },
  gradient: {
    x:
      ({ dim, shapes }) =>
      (grad) => {
        const over = new Reduction("mean", shapes.x, dim);
        return over.spread(grad.div(over.count));
      },
  },
});

/** For each cell, the product of the others in its row. Dividing the whole by the cell would fail at a zero. */
function productOfOthers(rows: Tensor): Tensor {
  return productsBefore(rows, -1).mul(productsBefore(rows.flip(-1), -1).flip(-1));
}

/** `x` as floats of `dtype` or wider, with the cells that fold together in each row. */
function rowsOf(x: Tensor, over: Reduction, dtype: DType): Tensor {
  return widened(typed(x, dtype))
    .permute(over.order)
    .reshape([...over.resultShape(false), over.count]);
}

/**
 * The product over `dim`, by default over all dims. Integers and booleans multiply as `int64`. The partial products of
 * floats neither overflow nor underflow.
 *
 * @example
 * ```ts
 * console.log(sw.prod(sw.tensor([2, 3, 4])).item()); // 24
 * ```
 * @throws {@link TensorError} if a dim is out of range or repeated.
 * @category Reductions
 */
export const prod: Total = operation({
  name: "prod",
  ...TOTAL,
  repeatable: false,
  fuse: true,
  run({ x, dim, keepdim, dtype: named }, call) {
    const dtype = named ?? totalType(x.dtype, call.target);
    const over = new Reduction(call.op, x.layout.shape, dim);
    if (!isFloat(dtype) || over.count <= 2) return reduce(call, folding("prod", x.dtype, dtype), x, over, keepdim);
    const { values, exponents } = scaledProduct(rowsOf(x, over, dtype));
    return typed(timesPowerOfTwo(values, exponents), dtype).view(over.resultShape(keepdim));
  },
  gradient: {
    x:
      ({ x, dim }) =>
      (grad) => {
        const over = new Reduction("prod", x.shape, dim);
        const rows = rowsOf(x, over, grad.dtype);
        // Only the cells that can be divided out again go into the scaled product.
        const divides = rows.ne(0).mul(rows.isfinite());
        const divisors = rows.where(divides, 1);
        const { values, exponents } = scaledProduct(divisors);
        const [mantissas, powers] = binadeOf(divisors);
        const quotients = values.div(mantissas).mul(productOfOthers(rows.where(divides.logicalNot(), 1)));
        const others = timesPowerOfTwo(quotients, exponents.sub(powers));
        return chain(over.spread(grad), others.reshape(over.shape).permute(inverseOf(over.order)));
      },
  },
});

function extreme(which: "max" | "min"): Extreme {
  return operation({
    name: `a${which}`,
    ...OVER_DIMS,
    options: { keepdim },
    run: ({ x, dim, keepdim }, call) =>
      reduce(
        call,
        folding(which, x.dtype, x.dtype),
        x,
        new Reduction(call.op, x.layout.shape, dim).nonEmpty(),
        keepdim,
      ),
    gradient: {
      x:
        ({ x, dim, result }) =>
        (grad) => {
          const over = new Reduction(`a${which}`, x.shape, dim);
          const winners = x.eq(over.kept(result));
          return over
            .kept(grad)
            .div(winners.sum(over.dims, { keepdim: true, dtype: "int32" }))
            .mul(winners);
        },
    },
  });
}

/**
 * The greatest value over `dim`, by default over all dims. Any NaN makes the result NaN. Equal greatest values share
 * the gradient.
 *
 * @example
 * ```ts
 * console.log(sw.amax(sw.tensor([[1, 5], [4, 2]]), 1).toArray()); // [5, 4]
 * ```
 * @throws {@link TensorError} if a dim is out of range, repeated or empty.
 * @category Reductions
 */
export const amax: Extreme = extreme("max");

/**
 * The least value over `dim`, by default over all dims. Any NaN makes the result NaN. Equal least values share the
 * gradient.
 *
 * @example
 * ```ts
 * console.log(sw.amin(sw.tensor([[1, 5], [4, 2]]), 1).toArray()); // [1, 2]
 * ```
 * @throws {@link TensorError} if a dim is out of range, repeated or empty.
 * @category Reductions
 */
export const amin: Extreme = extreme("min");

function argExtreme(which: "max" | "min"): ArgExtreme {
  return operation({
    name: `arg${which}`,
    positional: { x: arg.tensor, dim: arg.optional(arg.integer) },
    options: { keepdim },
    out: true,
    repeatable: true,
    run({ x, dim, keepdim }, call) {
      const over = new Reduction(call.op, x.layout.shape, dim).nonEmpty();
      return reduce(call, locating(which, x.dtype), x, over, keepdim, { counters: [over.position()] });
    },
    gradient: {},
  });
}

/**
 * The `int32` index of the first greatest value along `dim`, or of the first NaN. Without `dim`, it is an index into
 * the flattened tensor.
 *
 * @example
 * ```ts
 * console.log(sw.argmax(sw.tensor([[1, 5], [4, 2]]), 1).toArray()); // [1, 0]
 * ```
 * @throws {@link TensorError} if the dim is out of range or empty.
 * @category Reductions
 */
export const argmax: ArgExtreme = argExtreme("max");

/**
 * The `int32` index of the first least value along `dim`, or of the first NaN. Without `dim`, it is an index into the
 * flattened tensor.
 *
 * @example
 * ```ts
 * console.log(sw.argmin(sw.tensor([[1, 5], [4, 2]]), 1).toArray()); // [0, 1]
 * ```
 * @throws {@link TensorError} if the dim is out of range or empty.
 * @category Reductions
 */
export const argmin: ArgExtreme = argExtreme("min");
