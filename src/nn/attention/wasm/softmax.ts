// What happens to scores between the products: masks, the running softmax and its gradient, and dropout.
//
// Each function here takes `(rows, scores, key, count)`: the scratch memory moved on by a cell for each earlier row of
// the block, the scores of one panel, the position of their first key, and the number of keys.

import type { Code, Int, Local, V128 } from "../../../backends/wasm/assembler/index.js";
import {
  blend,
  choose,
  forRange,
  i32,
  i32x4,
  i64x2,
  local,
  stepped,
  subroutine,
  times,
  v128,
} from "../../../backends/wasm/assembler/index.js";
import { gather } from "../../../backends/wasm/vector/access.js";
import { splatConstant } from "../../../backends/wasm/vector/lanes.js";
import type { WasmCode, WasmView } from "../../../extend/wasm.js";
import type { Expr } from "../../../kernels/expr.js";
import { select } from "../../../kernels/expr.js";
import { expNearZero, reduce } from "../../../kernels/functions/exponential.js";
import { powerOfTwo } from "../../../kernels/functions/floats.js";
import { ROUNDS, SPREAD } from "../dropout.js";
import type { Form, PassCode } from "./form.js";

/** Below this, a weight counts as 0. Much lower, it would be subnormal, which slows a multiplication a hundredfold. */
const NEGLIGIBLE = { float32: -80, float64: -700 };

/** What emits `exp(score − greatest)`. Knowing that to be at most 1 spares it the checks of a general `exp`. */
export function weigher({ vectorize }: Pick<WasmCode, "vectorize">, { type }: Form): (...operands: V128[]) => V128 {
  return vectorize(type, (score: Expr, greatest: Expr) => {
    const x = score.sub(greatest);
    const [twos, rest] = reduce(x);
    return select(x.lt(NEGLIGIBLE[type]), 0, expNearZero(rest, "exp").mul(powerOfTwo(twos)));
  });
}

/** One of the pass's numbers, in every lane. */
export function splatNumber(code: PassCode, { simd, type }: Form, name: "scale" | "gain"): V128 {
  return simd.splat(code.number(name, type === "float64" ? "f64" : "f32"));
}

/** What gives dropout's factors for one key and the rows of vector `r`; nothing if there is no dropout. */
function dropper(code: PassCode, form: Form, rows: Local): ((key: Int, r: number) => V128) | undefined {
  if (code.views.seeds === undefined) return undefined;
  const [threshold, gain] = [
    local(i32x4.splat(code.number("threshold", "i32"))),
    local(splatNumber(code, form, "gain")),
  ];
  return (key, r) => {
    const x = local(v128.xor(v128.load(rows, form.table.seed + 16 * r), i32x4.splat(i32.mul(key, SPREAD))));
    for (const { shift, factor } of ROUNDS)
      x.set(i32x4.mul(v128.xor(x, i32x4.shr_u(x, shift)), splatConstant(factor, "int32")));
    return local(v128.and(i32x4.ge_s(x, threshold), gain));
  };
}

/** The panels of scores that one function goes through. */
export interface Strip {
  /** The bytes from one key's scores to the next. */
  readonly pitch: number;
  /** How many of a panel's two vectors are in use. */
  readonly vectors: number;
}

/** Runs `body` with the address of each key's scores, and its position. */
function forKeys({ pitch }: Strip, scores: Int, key: Int, count: Int, body: (at: Local, key: Local) => void): void {
  const at = local(scores);
  forRange(key, i32.add(key, count), 1, (position) => {
    body(at, position);
    at.add(pitch);
  });
}

/** The vector `scores` under the cells of `mask` that are at `addressOf` each lane. */
function masked(form: Form, mask: WasmView, scores: V128, addressOf: (lane: number) => Int): V128 {
  const { lanes, width } = form;
  if (mask.dtype !== "bool") return form.simd.add(scores, gather(lanes, width, addressOf)[0]);
  let flags = v128.zero;
  for (let lane = 0; lane < lanes; lane++) flags = v128.load8_lane(addressOf(lane), flags, lane * width);
  return blend((width === 8 ? i64x2 : i32x4).eq(flags, v128.zero), splatConstant(-Infinity, form.type), scores);
}

/** Defines what applies the mask, and hides the keys that come after a row's own position. */
export function defineHide(
  { views: { mask } }: PassCode,
  form: Form,
  strip: Strip,
  isCausal: boolean,
): (...args: Int[]) => void {
  const { table, lanes, width } = form;
  if (mask === undefined && !isCausal) return () => {};
  return subroutine(4, (rows, scores, key, count) => {
    for (let r = 0; mask && r < strip.vectors; r++) {
      const maskRows = times(lanes, (lane) => local(i32.load(rows, table.maskRow + 16 * r + lane * width)));
      const stride = local(mask.strides[2]);
      forKeys(strip, scores, key, count, (at, position) => {
        const offset = local(i32.mul(position, stride));
        v128.store(
          at,
          masked(form, mask, v128.load(at, 16 * r), (lane) => i32.add(maskRows[lane], offset)),
          16 * r,
        );
      });
    }
    if (!isCausal) return;
    // All rows see the keys that the first one sees.
    const ahead = local(i32.sub(i32.load(rows, table.limit), key));
    const seen = local(choose(i32.gt_s(ahead, 0), ahead, 0));
    forKeys(strip, stepped(scores, seen, strip.pitch), i32.add(key, seen), i32.sub(count, seen), (at, position) => {
      for (let r = 0; r < strip.vectors; r++) {
        const sees = i32x4.lt_s(i32x4.splat(position), v128.load(rows, table.limit + 16 * r));
        v128.store(at, blend(sees, v128.load(at, 16 * r), splatConstant(-Infinity, form.type)), 16 * r);
      }
    });
  });
}

/**
 * Defines one step of the running softmax. It turns scores into weights beside the greatest score so far, and sets each
 * row's fade: the factor that brings its earlier sums to that scale.
 */
export function defineSoftmax(code: PassCode, form: Form, strip: Strip): (...args: Int[]) => void {
  const { simd, table } = form;
  return subroutine(4, (rows, scores, key, count) => {
    const [weigh, drop] = [weigher(code, form), dropper(code, form, rows)];
    const column = (offset: number, r: number): Code<"v128"> => v128.load(rows, offset + 16 * r);
    const greatest = times(strip.vectors, (r) => local(column(table.greatest, r)));
    forKeys(strip, scores, key, count, (at) => {
      for (const [r, top] of greatest.entries()) top.set(simd.pmax(top, v128.load(at, 16 * r)));
    });
    const totals = greatest.map(() => local(v128.zero));
    forKeys(strip, scores, key, count, (at, position) => {
      for (const [r, total] of totals.entries()) {
        const weight = weigh(v128.load(at, 16 * r), greatest[r]);
        total.set(simd.add(total, weight));
        v128.store(at, drop ? simd.mul(weight, drop(position, r)) : weight, 16 * r);
      }
    });
    for (const [r, total] of totals.entries()) {
      const fade = weigh(column(table.greatest, r), greatest[r]);
      v128.store(rows, fade, table.fade + 16 * r);
      v128.store(rows, simd.add(simd.mul(column(table.total, r), fade), total), table.total + 16 * r);
      v128.store(rows, greatest[r], table.greatest + 16 * r);
    }
  });
}

/** `total`, or 1 for a row that sees no key, whose sums are all 0. */
export function divisorOf({ simd, type }: Form, total: V128): V128 {
  return blend(simd.eq(total, v128.zero), splatConstant(1, type), total);
}

/**
 * Defines the softmax's gradient. In `form.weights` it turns scores into weights after dropout, and in `form.dScores`
 * the gradients of those into the gradients of the scores.
 */
export function defineSoftmaxGradient(code: PassCode, form: Form, strip: Strip): (...args: Int[]) => void {
  const { simd, table } = form;
  const apart = form.dScores.offset - form.weights.offset;
  return subroutine(4, (rows, scores, key, count) => {
    const [weigh, drop] = [weigher(code, form), dropper(code, form, rows)];
    for (let r = 0; r < strip.vectors; r++) {
      const [greatest, total, mean] = [table.greatest, table.total, table.mean].map((offset) =>
        local(v128.load(rows, offset + 16 * r)),
      );
      const share = local(simd.div(splatConstant(1, form.type), divisorOf(form, total)));
      forKeys(strip, i32.add(scores, 16 * r), key, count, (at, position) => {
        const [weight, gain] = [local(simd.mul(weigh(v128.load(at), greatest), share)), drop?.(position, r)];
        const dropped = (cells: V128): V128 => (gain ? simd.mul(cells, gain) : cells);
        v128.store(at, simd.mul(weight, simd.sub(dropped(v128.load(at, apart)), mean)), apart);
        v128.store(at, dropped(weight));
      });
    }
  });
}
