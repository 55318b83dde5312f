// What the conversions from plain objects share.

import type { DType } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import { parseValues } from "../core/host.js";
import type { Tensor } from "../core/tensor.js";
import { uploaded } from "../ops/framework/fresh.js";
import { CREATION, make } from "../ops/framework/making.js";
import * as arg from "../ops/framework/parsers.js";
import type { Layout } from "../views/layout.js";
import { denseLayout } from "../views/layout.js";
import type { Shape } from "../views/shape.js";

/** A typed array, or an array of plain values. */
export type List = ArrayLike<unknown> & { slice(start: number, end: number): List };

export const list: arg.Parser<List> = arg.parser(
  "a typed array or an array",
  (value) => Array.isArray(value) || (ArrayBuffer.isView(value) && "length" in value),
);

/** A parser for an object, which `fields` describes. */
export function having(fields: string): arg.Parser<Readonly<Record<string, unknown>>> {
  return arg.parser(`an object with ${fields}`, (value) => typeof value === "object" && value !== null);
}

/** The row-major layout of `shape`, if `data` fills that exactly. */
export function filledBy(op: string, data: List, shape: Shape): Layout {
  const layout = denseLayout(shape);
  if (layout.numel === data.length) return layout;
  throw new TensorError(op, `data has ${data.length} values, but shape ${show(shape)} has ${layout.numel} cells`);
}

/** A tensor of `layout` over a copy of `data`. Its dtype is that of `options`, or `own`, or that of `data`. */
export function tensorOver<D extends DType>(
  op: string,
  data: List,
  layout: Layout,
  options: unknown,
  own?: DType,
): Tensor<D> {
  return make(op, arg.parseOptions(op, CREATION, options), (_, wanted) => {
    const parsed = parseValues(op, data, wanted ?? own);
    if (parsed.shape.length > 1) throw new TensorError(op, "data holds arrays; give a flat list of values");
    return uploaded(op, parsed.data, layout, parsed.dtype);
  }) as Tensor<D>;
}
