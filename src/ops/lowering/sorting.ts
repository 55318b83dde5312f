// The launch of the sort kernel.

import type { DType } from "../../core/dtypes.js";
import { show } from "../../core/errors.js";
import type { Tensor } from "../../core/tensor.js";
import { memoize } from "../../kernels/cache.js";
import { defineProgram, type SortProgram } from "../../kernels/program.js";
import { replaced } from "../../views/shape.js";
import { type Call, stepping } from "../framework/call.js";
import type { Picked } from "../ordering.js";
import { Reduction } from "./reduction.js";

const sorting = memoize(
  (dtype: DType, descending: boolean): SortProgram =>
    defineProgram({ kind: "sort", inputs: [dtype], outputs: [dtype, "int32"], descending }),
);

/** The first `k` cells along `dim` in sorted order; by default all. With `onlyLast`, the others may be in any order. */
export function sorted(call: Call, x: Tensor, dim: number, descending: boolean, k?: number, onlyLast = false): Picked {
  const line = Reduction.line(call.op, x.layout.shape, dim);
  const count = k ?? line.count;
  if (count > line.count)
    call.refuse(`dim ${dim} of shape ${show(x.shape)} has fewer than ${k} cells; use a smaller k`);
  const shape = x.ndim === 0 && count === 1 ? [] : replaced(x.layout.shape, line.dims[0], count);
  const outputs = [call.empty(shape, x.dtype), call.empty(shape, "int32")];
  call.launch({
    program: sorting(x.dtype, descending),
    shape: line.shape,
    inner: 1,
    inputs: [line.along(x)],
    outputs: outputs.map((output) =>
      stepping(
        output,
        line.order.map((d) => output.layout.strides[d] ?? 0),
      ),
    ),
    scalars: onlyLast ? [count, 1] : [count],
  });
  return { values: outputs[0], indices: outputs[1] };
}
