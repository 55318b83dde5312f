// A window that slides over the last two dims: the geometry that convolution and pooling share.

import { show } from "../../core/errors.js";
import type { Tensor } from "../../core/tensor.js";
import { checkInteger, checkIntegers } from "../../views/shape.js";
import type { Call } from "./call.js";
import type { Parser } from "./parsers.js";
import { parser } from "./parsers.js";

/** How a window moves along one dim. */
export interface Slide {
  /** The size of the dim, before padding. */
  readonly length: number;
  /** How many cells the window takes, and how far apart they lie. */
  readonly taps: number;
  readonly dilation: number;
  readonly stride: number;
  /** The padding at the start, and as much at the end as the last window reaches. */
  readonly before: number;
  readonly after: number;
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
    return given.length === rank ? given : [given[0], given[0]];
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
export function isPadded(slides: Slides): boolean {
  return slides.some(({ before, after }) => before !== 0 || after !== 0);
}

/** `x` with `value` in the cells outside that windows reach. */
export function padded(x: Tensor, slides: Slides, value: number | bigint = 0): Tensor {
  const [down, across] = slides;
  return isPadded(slides) ? x.pad([across.before, across.after, down.before, down.after], { value }) : x;
}
