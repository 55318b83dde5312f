// Launches in which each cell reads the input at a place that is computed from its own.

import { isCapturing } from "../../core/context.js";
import { copy, fill, operandOf } from "../../core/dispatch.js";
import type { DType, Scalar } from "../../core/dtypes.js";
import { DTYPES } from "../../core/dtypes.js";
import { elementOf } from "../../core/host.js";
import type { Tensor } from "../../core/tensor.js";
import { memoize } from "../../kernels/cache.js";
import type { Expr, Value } from "../../kernels/expr.js";
import { counter, load, scalar, select, toValue } from "../../kernels/expr.js";
import type { MapProgram } from "../../kernels/program.js";
import { defineProgram } from "../../kernels/program.js";
import { denseStrides } from "../../views/layout.js";
import type { Shape } from "../../views/shape.js";
import { countOf, replaced, upTo } from "../../views/shape.js";
import type { Call } from "../framework/call.js";
import { counterAlong, stepping } from "../framework/call.js";

/** How a place `at`, which may lie outside of a dim, maps into it. `next` gives a further launch scalar. */
const RULES = {
  constant: (at: Expr): Expr => at,
  replicate: (at: Expr, size: Expr): Expr => at.max(0).min(size.sub(1)),
  reflect: (at: Expr, size: Expr): Expr => size.sub(1).sub(size.sub(1).sub(at.abs()).abs()),
  circular: (at: Expr, size: Expr): Expr => select(at.lt(0), at.add(size), select(at.lt(size), at, at.sub(size))),
  /** `floor(at · size / length)` with no overflow and no division: an estimate that may be one low, and its repair. */
  scale(at: Expr, size: Expr, next: () => Expr): Expr {
    const [length, whole, fraction] = [next(), next(), next()];
    const estimate = at.mul(whole).add(at.mulHigh(fraction));
    const excess = at.mul(size).sub(estimate.add(1).mul(length));
    return estimate.add(excess.ge(0).cast("int32"));
  },
};

type Rule = keyof typeof RULES;

/** A dim that moves: cell `i` of the result reads place `start + i`, which the rule maps with the help of `scalars`. */
export interface Move {
  readonly dim: number;
  readonly start: number;
  readonly scalars?: readonly number[];
}

const moving = memoize((rule: Rule, dtype: DType, moves: number, padded: boolean): MapProgram => {
  let scalars = 0;
  const next = (): Expr => scalar(scalars++, "int32");
  const axes = upTo(moves).map((i) => {
    const size = next();
    return { size, at: RULES[rule](counter(i), size, next) };
  });
  const cell = load(
    0,
    dtype,
    axes.map(({ at }) => at),
  );
  // A load from outside gives 0 by itself.
  const checks = padded ? axes.map(({ at, size }) => at.ge(0).and(at.lt(size))) : [];
  const value = checks.reduce((inner, inside) => select(inside, inner, scalar(scalars, cell.type)), cell);
  return defineProgram({ kind: "map", inputs: [dtype], outputs: [dtype], values: [value] });
});

/** From this many cells on, a copy of the middle and a launch for each margin beat one launch that checks every load. */
const CELLS_WORTH_CUTTING = 2 ** 14;

/** Whether a result of `shape` is better made of plain copies. A traced one stays one launch, which can be fused. */
export function prefersCopies(shape: Shape): boolean {
  return !isCapturing() && countOf(shape) >= CELLS_WORTH_CUTTING;
}

/** A tensor of `shape` whose cells come from `x` as `all` and `rule` say. Other dims stay as they are. */
export function move(
  call: Call,
  rule: Rule,
  x: Tensor,
  shape: Shape,
  all: readonly Move[],
  padding: Scalar = 0,
): Tensor {
  const { dtype, layout } = x;
  const moves = all.filter(({ dim, start }) => start !== 0 || shape[dim] !== layout.shape[dim]);
  const dims = moves.map(({ dim }) => dim);
  const strides = layout.strides.map((stride, d) => (dims.includes(d) ? 0 : stride));
  const scalars: Value[] = [];
  for (const each of moves) scalars.push(layout.shape[each.dim], ...(each.scalars ?? []));
  const padded = moves.length > 0 && !Object.is(padding, 0);
  const element = padded ? elementOf(call.op, padding, dtype) : 0;
  if (padded) scalars.push(toValue(element, DTYPES[dtype].valueType));
  const result = call.empty(shape, dtype);
  const launch = (part: Tensor, starts: readonly number[]): void =>
    call.launch({
      program: moving(rule, dtype, moves.length, padded),
      shape: part.layout.shape,
      inputs: [stepping(x, strides, dims)],
      outputs: [operandOf(part)],
      counters: dims.map((dim, i) => counterAlong(shape, dim, starts[i])),
      scalars,
    });

  const starts = moves.map(({ start }) => start);
  if (rule === "scale" || !prefersCopies(shape)) {
    launch(result, starts);
    return result;
  }
  const margin = rule === "constant" ? (part: Tensor): void => fill(call.op, part, element) : launch;
  let [middle, source] = [result, x];
  for (const [i, { dim, start }] of moves.entries()) {
    const [first, end] = [-start, layout.shape[dim] - start].map((at) => Math.max(0, Math.min(at, shape[dim])));
    margin(middle.narrow(dim, 0, first), starts);
    margin(middle.narrow(dim, end, shape[dim] - end), replaced(starts, i, start + end));
    if (first === end) return result;
    starts[i] += first;
    middle = middle.narrow(dim, first, end - first);
    source = source.narrow(dim, starts[i], end - first);
  }
  copy(call.op, middle, source);
  return result;
}

/** `x` with each cell `runs[d]` times in a row along each dim, and all of that `tiles[d]` times. */
export function tiled(call: Call, x: Tensor, tiles: readonly number[], runs: readonly number[]): Tensor {
  const { shape: sizes, strides } = x.layout;
  const result = call.empty(
    sizes.map((size, d) => tiles[d] * size * runs[d]),
    x.dtype,
  );
  const shape = sizes.flatMap((size, d) => [tiles[d], size, runs[d]]);
  call.launch({
    program: moving("constant", x.dtype, 0, false),
    shape,
    inputs: [
      stepping(
        x,
        strides.flatMap((stride) => [0, stride, 0]),
      ),
    ],
    outputs: [stepping(result, denseStrides(shape))],
  });
  return result;
}
