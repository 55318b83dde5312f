// A tensor's values as an aligned grid, with the middle of long dims left out.

import type { Shape } from "../views/shape.js";
import { countOf, upTo } from "../views/shape.js";
import type { DType, StoredArray } from "./dtypes.js";
import { isInexact } from "./dtypes.js";

/**
 * How tensors print.
 * @category Options
 */
export interface PrintOptions {
  /** The digits after the point; 4 at first. */
  readonly precision?: number | undefined;
  /** The most cells that are shown whole; 1000 at first. It may be `Infinity`. */
  readonly threshold?: number | undefined;
  /** The cells that are shown at each end of a dim, past `threshold`; 3 at first. */
  readonly edgeitems?: number | undefined;
  /** The columns after which a row is wrapped; 80 at first. */
  readonly linewidth?: number | undefined;
  /** Whether floats have exponents. With `null`, as at first, their sizes decide. */
  readonly sciMode?: boolean | null | undefined;
}

/** Whatever the threshold, a summary may have this many cells. */
const SUMMARY_CELLS = 1000;

/** The present options. */
export const printing: Required<PrintOptions> = {
  precision: 4,
  threshold: SUMMARY_CELLS,
  edgeitems: 3,
  linewidth: 80,
  sciMode: null,
};

const GAP = -1;

/** The indices to show along each dim, with {@link GAP} for those left out. */
function shownIndices(shape: Shape): number[][] {
  if (countOf(shape) <= printing.threshold) return shape.map(upTo);
  let budget = Math.max(SUMMARY_CELLS, 4 * printing.edgeitems ** 2);
  const indices = shape.toReversed().map((size) => {
    const edge = Math.min(printing.edgeitems, Math.floor(budget / 2));
    const shown = Math.min(size, Math.max(1, 2 * edge));
    budget /= shown;
    if (shown === size) return upTo(size);
    return [...upTo(edge || 1), GAP, ...upTo(edge).map((i) => size - edge + i)];
  });
  return indices.reverse();
}

/** One notation for all of `values`, so that their digits line up. */
function notationFor(values: readonly (number | bigint)[], dtype: DType): (value: number | bigint) => string {
  if (dtype === "bool") return (value) => String(value !== 0);
  if (!isInexact(dtype)) return String;
  const sizes = (values as number[]).map(Math.abs).filter((size) => size > 0 && size < Infinity);
  const least = sizes.reduce((a, b) => Math.min(a, b), Infinity);
  const greatest = sizes.reduce((a, b) => Math.max(a, b), 0);
  const { precision, sciMode } = printing;
  const whole = sizes.every(Number.isInteger);
  const scientific = sciMode ?? (greatest >= 1e8 || (!whole && (least < 1e-4 || greatest > 1e4 * least)));
  return (value) =>
    scientific ? Number(value).toExponential(precision) : Number(value).toFixed(whole ? 0 : precision);
}

/** The grid, for lines that start `indent` columns in. `read` gives the one or two parts of the cell at an index. */
export function grid(shape: Shape, dtype: DType, indent: number, read: (index: number[]) => StoredArray): string {
  if (countOf(shape) === 0) return "[]";
  const indices = shownIndices(shape);
  let cells: number[][] = [[]];
  for (const along of indices) cells = cells.flatMap((cell) => along.filter((i) => i !== GAP).map((i) => [...cell, i]));
  const values = cells.map((cell) => [...read(cell)]);
  const write = notationFor(values.flat(), dtype);
  const texts = values.map(([re, im]) =>
    im === undefined ? write(re) : `${write(re)}${im < 0 ? "" : "+"}${write(im)}i`,
  );
  const width = texts.reduce((most, text) => Math.max(most, text.length), 0);

  let count = 0;
  const block = (dim: number): string => {
    if (dim === shape.length) return texts[count++].padStart(width);
    const items = indices[dim].map((i) => (i === GAP ? "..." : block(dim + 1)));
    const margin = " ".repeat(indent + dim + 1);
    if (dim < shape.length - 1) return `[${items.join(`,${"\n".repeat(dim < shape.length - 2 ? 2 : 1)}${margin}`)}]`;
    const perLine = Math.max(1, Math.floor((printing.linewidth - margin.length) / (width + 2)));
    return `[${items.map((item, i) => (i === 0 ? item : i % perLine ? `, ${item}` : `,\n${margin}${item}`)).join("")}]`;
  };
  return block(0);
}
