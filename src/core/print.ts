// A tensor's values as an aligned grid, with the middle of long dims left out.

import type { Shape } from "../views/shape.js";
import { countOf, upTo } from "../views/shape.js";
import type { DType } from "./dtypes.js";
import { isFloat } from "./dtypes.js";

const MOST_CELLS = 1000;
const EDGE_CELLS = 3;
const LINE_WIDTH = 80;
const GAP = -1;

/** The indices to show along each dim, with {@link GAP} for those left out. */
function shownIndices(shape: Shape): number[][] {
  if (countOf(shape) <= MOST_CELLS) return shape.map(upTo);
  let budget = MOST_CELLS;
  const indices = shape.toReversed().map((size) => {
    const edge = Math.min(EDGE_CELLS, Math.floor(budget / 2));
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
  if (!isFloat(dtype)) return String;
  const sizes = (values as number[]).map(Math.abs).filter((size) => size > 0 && size < Infinity);
  const [least, greatest] = [Math.min(...sizes), Math.max(...sizes)];
  const whole = sizes.every(Number.isInteger);
  const scientific = greatest >= 1e8 || (!whole && (least < 1e-4 || greatest > 1e4 * least));
  return (value) => (scientific ? Number(value).toExponential(4) : Number(value).toFixed(whole ? 0 : 4));
}

/** The grid, for lines that start `indent` columns in. `read` gives the element at an index. */
export function grid(shape: Shape, dtype: DType, indent: number, read: (index: number[]) => number | bigint): string {
  if (countOf(shape) === 0) return "[]";
  const indices = shownIndices(shape);
  let cells: number[][] = [[]];
  for (const along of indices) cells = cells.flatMap((cell) => along.filter((i) => i !== GAP).map((i) => [...cell, i]));
  const values = cells.map(read);
  const texts = values.map(notationFor(values, dtype));
  const width = Math.max(...texts.map((text) => text.length));

  let count = 0;
  const block = (dim: number): string => {
    if (dim === shape.length) return texts[count++].padStart(width);
    const items = indices[dim].map((i) => (i === GAP ? "..." : block(dim + 1)));
    const margin = " ".repeat(indent + dim + 1);
    if (dim < shape.length - 1) return `[${items.join(`,${"\n".repeat(dim < shape.length - 2 ? 2 : 1)}${margin}`)}]`;
    const perLine = Math.max(2 * EDGE_CELLS + 1, Math.floor((LINE_WIDTH - margin.length) / (width + 2)));
    return `[${items.map((item, i) => (i === 0 ? item : i % perLine ? `, ${item}` : `,\n${margin}${item}`)).join("")}]`;
  };
  return block(0);
}
