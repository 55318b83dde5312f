// The one launch behind every matrix product.

import type { Region } from "../../core/dispatch.js";
import type { DType, Scalar } from "../../core/dtypes.js";
import { DTYPES } from "../../core/dtypes.js";
import { show } from "../../core/errors.js";
import { promote, widenedFor } from "../../core/promotion.js";
import type { Storage } from "../../core/storage.js";
import type { Tensor } from "../../core/tensor.js";
import { memoize } from "../../kernels/cache.js";
import type { Operand } from "../../kernels/kernel.js";
import type { GemmProgram } from "../../kernels/program.js";
import { defineProgram } from "../../kernels/program.js";
import { broadcastStrides } from "../../views/layout.js";
import type { Shape } from "../../views/shape.js";
import { broadcastShapes, broadcastsTo } from "../../views/shape.js";
import type { Call } from "../framework/call.js";
import { stepping } from "../framework/call.js";
import { factorOf } from "../framework/elementwise.js";

/** The longest k of a product with windows or a quantized factor, whose sums have only two levels. */
export const MOST_EXTENDED_DEPTH: number = 2 ** 16;

const gemm = memoize(
  (a: DType, b: DType, dtype: DType, adds: boolean): GemmProgram =>
    defineProgram({ kind: "gemm", inputs: adds ? [a, b, dtype] : [a, b], outputs: [dtype] }),
);

/** Whether the backend can widen `factor` to `dtype` as it loads it. Such a conversion is always exact. */
function widensOnLoad({ storage }: Tensor, dtype: DType): boolean {
  const isNarrower = DTYPES[storage.dtype].bytes < DTYPES[dtype].bytes && storage.dtype !== "bool";
  return isNarrower && DTYPES[dtype].valueType === "float32" && storage.device.hasExtendedGemm;
}

/** What a product is added to, and the weights of the two. */
export interface Accumulation {
  readonly x?: Tensor;
  readonly alpha?: Scalar;
  readonly beta?: Scalar;
}

/** The strides of a factor over `batch`, which its dims before the last `own` broadcast to. */
function batchStrides({ layout }: Region, own: number, batch: Shape): number[] {
  const added = batch.length + own - layout.shape.length;
  return batch.map((size, d) => (d >= added && layout.shape[d - added] === size ? layout.strides[d - added] : 0));
}

/** `beta·x + alpha·(a @ b)`, by the rules of `matmul`: a vector is one row or column, and batch dims broadcast. */
export function product(call: Call, a: Tensor, b: Tensor, { x, alpha = 1, beta = 1 }: Accumulation): Tensor {
  const [left, right] = [a.layout, b.layout];
  const hasRows = left.shape.length > 1;
  const hasColumns = right.shape.length > 1;
  const leftK = left.shape.length - 1;
  const rightK = right.shape.length - (hasColumns ? 2 : 1);
  const k = left.shape[leftK];
  if (k === undefined || k !== right.shape[rightK]) {
    call.refuse(
      `cannot multiply ${show(left.shape)} by ${show(right.shape)}; the first's columns must match the second's rows`,
    );
  }
  const m = hasRows ? left.shape[leftK - 1] : 1;
  const n = hasColumns ? right.shape[rightK + 1] : 1;
  const batch = broadcastShapes(call.op, left.shape.slice(0, -2), right.shape.slice(0, -2));
  const shape = batch.slice();
  if (hasRows) shape.push(m);
  if (hasColumns) shape.push(n);
  if (x !== undefined && !broadcastsTo(x.layout.shape, shape)) {
    call.refuse(`cannot add ${show(x.shape)} to a product of shape ${show(shape)}; it must broadcast to that`);
  }
  const dtype = widenedFor(promote(promote(a.dtype, b.dtype), x?.dtype ?? a.dtype), call.target?.dtype);
  if (dtype === "bool") call.refuse("it is not defined for bool; convert with astype");
  const { valueType } = DTYPES[dtype];
  const scalars = [
    factorOf(call.op, "alpha", alpha, dtype, valueType),
    factorOf(call.op, "beta", beta, dtype, valueType),
  ];
  const cast = (tensor: Tensor): Tensor => (tensor.dtype === dtype ? tensor : tensor.astype(dtype));

  const alongResult = (tensor: Tensor): Operand<Storage> => {
    const strides = broadcastStrides(tensor.layout, shape);
    const steps = strides.slice(0, batch.length);
    steps.push(hasRows ? strides[batch.length] : 0, hasColumns ? strides[shape.length - 1] : 0, 0);
    return stepping(tensor, steps);
  };
  const first = widensOnLoad(a, dtype) ? a : cast(a);
  const second = widensOnLoad(b, dtype) ? b : cast(b);
  const rowSteps = batchStrides(first, hasRows ? 2 : 1, batch);
  rowSteps.push(hasRows ? first.layout.strides[leftK - 1] : 0, 0, first.layout.strides[leftK]);
  const columnSteps = batchStrides(second, hasColumns ? 2 : 1, batch);
  columnSteps.push(0, hasColumns ? second.layout.strides[rightK + 1] : 0, second.layout.strides[rightK]);
  const inputs = [stepping(first, rowSteps), stepping(second, columnSteps)];
  // With a beta of 0, NaN in `x` must not reach the result.
  if (x !== undefined && Number(beta) !== 0) inputs.push(alongResult(cast(x)));

  const result = call.output(shape, dtype);
  const program = gemm(first.dtype, second.dtype, dtype, inputs.length === 3);
  call.launch({ program, shape: [...batch, m, n, k], inner: 3, inputs, outputs: [alongResult(result)], scalars });
  return result;
}
