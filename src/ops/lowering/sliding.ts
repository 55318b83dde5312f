// A window that slides over the last dims: the geometry that convolution and pooling share.

import { show } from "../../core/errors.js";
import type { Tensor } from "../../core/tensor.js";
import type { Window } from "../../kernels/program.js";
import type { Shape } from "../../views/shape.js";
import { checkInteger, checkIntegers } from "../../views/shape.js";
import type { Call } from "../framework/call.js";
import { filled } from "../framework/fresh.js";
import type { Parser } from "../framework/parsers.js";
import { parser } from "../framework/parsers.js";

/** How a window moves along one dim. Its `after` is only as much padding as the last window reaches. */
export interface Slide extends Window {
  /** The size of the dim, before padding. */
  readonly length: number;
  /** The number of windows. */
  readonly count: number;
}

/** Down the rows, and across the columns. */
export type Slides = readonly [down: Slide, across: Slide];

/** A whole number of at least `least` for each of `rank` dims, or one for them all. It gives one for each. */
export function eachDim(rank: number, least: number): Parser<readonly number[]> {
  const expected = `one whole number${rank > 1 ? `, or an array of ${rank}` : ""}`;
  const list = parser(expected, (value) => [1, rank].includes((value as unknown[]).length));
  return (op, name, value) => {
    const given = Array.isArray(value)
      ? checkIntegers(op, name, list(op, name, value), least)
      : [checkInteger(op, name, value, least)];
    return given.length === rank ? given : Array(rank).fill(given[0]);
  };
}

/** From a window's first cell to its last. */
export function reachOf({ taps, dilation }: Pick<Slide, "taps" | "dilation">): number {
  return (taps - 1) * dilation;
}

/** Completes a slide whose `after` is the padding on offer. With `overhangs`, the last window may pass that. */
export function slideOf(call: Call, slide: Omit<Slide, "count">, overhangs = false): Slide {
  const { length, taps, dilation, stride, before, after } = slide;
  const span = reachOf(slide) + 1;
  const steps = (before + length + after - span) / stride;
  let count = 1 + (overhangs ? Math.ceil(steps) : Math.floor(steps));
  if (overhangs && (count - 1) * stride >= before + length) count--;
  if (count < 1 || length === 0) {
    const dim = `a dim of size ${length} with padding ${show([before, after])}`;
    call.refuse(`a window that spans ${span} cells does not fit ${dim}; use a smaller window or a larger input`);
  }
  const reached = Math.max(0, (count - 1) * stride + span - before - length);
  return { length, taps, dilation, stride, before, after: reached, count };
}

/** Whether any window reaches outside. */
export function isPadded(slides: readonly Slide[]): boolean {
  return slides.some(({ before, after }) => before + after > 0);
}

/** `x` with `value` in the cells outside that windows reach. Unlike `pad`'s loads, these are not repeated by fusion. */
export function padded(x: Tensor, slides: readonly Slide[], value: number | bigint = 0): Tensor {
  if (!isPadded(slides)) return x;
  const result = filled("pad", paddedShape(x.layout.shape.slice(0, -slides.length), slides), x.dtype, value);
  inside(result, slides).copy_(x);
  return result;
}

/** The shape of padded images, after some `leading` sizes. */
export function paddedShape(leading: Shape, slides: readonly Slide[]): Shape {
  return [...leading, ...slides.map(({ before, length, after }) => before + length + after)];
}

/** Padded images without their padding. */
export function inside(x: Tensor, slides: readonly Slide[]): Tensor {
  return slides.reduce((part, { before, length }, d) => part.narrow(d - slides.length, before, length), x);
}
