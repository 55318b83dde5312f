// Running sums and products along one dim.

import type { DType } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import { memoize } from "../kernels/cache.js";
import { convert } from "../kernels/conversions.js";
import { load } from "../kernels/expr.js";
import type { ScanProgram } from "../kernels/program.js";
import { defineProgram } from "../kernels/program.js";
import type { Call } from "./framework/call.js";
import { filled } from "./framework/fresh.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { Chosen, DTypeOptions, OutOptions, Totalled } from "./framework/types.js";
import { Reduction, totalType } from "./lowering/reduction.js";

/**
 * The options of {@link cumsum} and {@link cumprod}.
 * @category Options
 */
export interface ScanOptions<E extends DType = DType> extends DTypeOptions<E>, OutOptions<E> {}

/** @inline */
export type Scan = <X extends Tensor, E extends DType = Totalled<X>>(
  x: X,
  dim: number,
  options?: ScanOptions<E>,
) => Tensor<Chosen<E>>;

const SCAN = {
  positional: { x: arg.tensor, dim: arg.integer },
  options: { dtype: arg.optional(arg.dtype) },
  inPlace: true,
  out: true,
  repeatable: true,
};

const scanning = memoize(
  (op: "add" | "mul", from: DType, to: DType): ScanProgram =>
    defineProgram({ kind: "scan", inputs: [from], outputs: [to], element: convert(load(0, from), from, to), op }),
);

function scan(call: Call, op: "add" | "mul", x: Tensor, dim: number, dtype = totalType(x.dtype, call.target)): Tensor {
  if (dtype === "bool") call.refuse("it is not defined for bool; give another dtype, or none");
  const line = Reduction.line(call.op, x.layout.shape, dim);
  const result = call.output(x.layout.shape, dtype);
  call.launch({
    program: scanning(op, x.dtype, dtype),
    shape: line.shape,
    inner: 1,
    inputs: [line.along(x)],
    outputs: [line.along(result)],
  });
  return result;
}

/**
 * The running sum along `dim`. Integers and booleans add up as `int64`. The rounding error of a float sum stays small,
 * however long it is.
 *
 * @example
 * ```ts
 * console.log(sw.cumsum(sw.tensor([1, 2, 3]), 0).toArray()); // [1, 3, 6]
 * ```
 * @throws {@link TensorError} if there is no such dim.
 * @category Reductions
 */
export const cumsum: Scan = operation({
  name: "cumsum",
  ...SCAN,
  run: ({ x, dim, dtype }, call) => scan(call, "add", x, dim, dtype),
  gradient: {
    x:
      ({ dim }) =>
      (grad) =>
        grad.flip(dim).cumsum(dim).flip(dim),
  },
});

/** For each cell of a float tensor, the product of those before it along `dim`. */
export function productsBefore(x: Tensor, dim: number): Tensor {
  const result = filled("cumprod", x.shape, x.dtype, 1);
  const rest = x.size(dim) - 1;
  if (rest > 0) cumprod(x.narrow(dim, 0, rest), dim, { out: result.narrow(dim, 1, rest) });
  return result;
}

/**
 * The sums `grad[i] + x[i+1]·(grad[i+1] + x[i+2]·(…))` along `dim`, by doubling the reach of each cell. It never
 * divides, so zeros need no case of their own at any order of derivative.
 */
function discountedSums(grad: Tensor, x: Tensor, dim: number): Tensor {
  const length = x.size(dim);
  const sums = grad.clone();
  let factors = x.narrow(dim, 1, length - 1);
  for (let reach = 1; reach < length; reach *= 2) {
    sums.narrow(dim, 0, length - reach).addcmul_(factors, sums.narrow(dim, reach, length - reach));
    const next = length - 2 * reach;
    if (next <= 0) break;
    factors = factors.narrow(dim, 0, next).mul(factors.narrow(dim, reach, next));
  }
  return sums;
}

/**
 * The running product along `dim`. Integers and booleans multiply as `int64`.
 *
 * @example
 * ```ts
 * console.log(sw.cumprod(sw.tensor([1, 2, 3]), 0).toArray()); // [1, 2, 6]
 * ```
 * @throws {@link TensorError} if there is no such dim.
 * @category Reductions
 */
export const cumprod: Scan = operation({
  name: "cumprod",
  ...SCAN,
  run: ({ x, dim, dtype }, call) => scan(call, "mul", x, dim, dtype),
  gradient: {
    x:
      ({ x, dim }) =>
      (grad) => {
        if (x.numel <= 1) return grad;
        const factors = x.astype(grad.dtype);
        return productsBefore(factors, dim).mul(discountedSums(grad, factors, dim));
      },
  },
});
