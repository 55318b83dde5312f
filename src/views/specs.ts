// NumPy's subscripts, as far as layouts go: basic slicing, and where the dims that arrays index end up.

import { show, TensorError } from "../core/errors.js";
import { Layout } from "./layout.js";
import type { Shape } from "./shape.js";
import { checkInteger, checkLimits, resolveIndex } from "./shape.js";

/**
 * What to take along one dim: an index, which drops the dim; `[start, stop, step]`, any of which may be left out;
 * or NumPy's text, such as `"1:-1"`, `"::-1"`, `"..."` or, for several dims, `"0, ::2"`.
 * @category Views
 */
export type SliceSpec = number | string | readonly [start?: number | null, stop?: number | null, step?: number | null];

type Range = readonly (number | undefined)[];
const REST = "...";
/** A whole dim that an array indexes. */
const INDEXED = "indexed";
/** The new dim that a mask of rank 0 indexes. */
const NEW_INDEXED = "new";
type Part = number | Range | null | typeof REST | typeof INDEXED | typeof NEW_INDEXED;

/** Specs, parsed for one shape. */
export interface Subscript {
  /** One for each dim, and for each new one. */
  readonly parts: readonly Part[];
  /** Where in the view the indexed dims lie, side by side. */
  readonly dim: number;
}

function parse(op: string, spec: unknown): Part[] {
  if (typeof spec === "number") return [spec];
  if (Array.isArray(spec) && spec.length <= 3) {
    return [Array.from(spec, (bound) => (bound == null ? undefined : checkInteger(op, "a bound or step", bound)))];
  }
  const refuse = (): never => {
    const list = op === "slice" ? "[start, stop, step]" : "an array or tensor of them, null";
    throw new TensorError(op, `${show(spec)} is not a slice; give an index, ${list}, or text such as "1:-1"`);
  };
  if (typeof spec !== "string") return refuse();
  return spec.split(",").map((part) => {
    const fields = part.split(":").map((field) => field.trim());
    if (fields.length === 1 && fields[0] === REST) return REST;
    if (fields.length > 3 || !fields.every((field) => /^([-+]?\d+)?$/.test(field))) return refuse();
    if (fields.length === 1) return fields[0] === "" ? refuse() : Number(fields[0]);
    return fields.map((field) => (field === "" ? undefined : Number(field)));
  });
}

const isNew = (part: Part): boolean => part === null || part === NEW_INDEXED;
const isIndexed = (part: Part): boolean => part === INDEXED || part === NEW_INDEXED;
/** Beside an array, NumPy counts an integer as one too. */
const isAdvanced = (part: Part): boolean => isIndexed(part) || typeof part === "number";

/**
 * Matches `specs` with the leading dims of `shape`, and those after `"..."` with the trailing ones. With `covered`,
 * which gives the number of dims that an array indexes, a spec may also be an array or `null`.
 */
export function subscriptOf(
  op: string,
  shape: Shape,
  specs: readonly unknown[],
  covered?: (spec: unknown) => number | undefined,
): Subscript {
  const parts: Part[] = [];
  for (const spec of specs) {
    const dims = covered?.(spec);
    if (covered && spec === null) parts.push(null);
    else if (dims === undefined) parts.push(...parse(op, spec));
    else if (dims === 0) parts.push(NEW_INDEXED);
    else for (let d = 0; d < dims; d++) parts.push(INDEXED);
  }
  const rest = parts.includes(REST) ? parts.indexOf(REST) : parts.push(REST) - 1;
  const whole = shape.length - (parts.length - 1) + parts.filter(isNew).length;
  if (whole < 0 || parts.lastIndexOf(REST) !== rest) {
    throw new TensorError(
      op,
      `${show(specs)} does not match shape ${show(shape)}; give at most one for each dim, and one "..."`,
    );
  }
  // Arrays with anything else between them put their dims first.
  const areAdjacent = parts.slice(parts.findIndex(isAdvanced), parts.findLastIndex(isAdvanced)).every(isAdvanced);
  parts.splice(rest, 1, ...Array<Range>(whole).fill([]));
  return { parts, dim: areAdjacent ? Math.max(0, parts.findIndex(isAdvanced)) : 0 };
}

/** The first index and the number of cells that a range takes of a dim. As in Python, bounds are clamped. */
function resolveRange([start, stop]: Range, step: number, size: number): [first: number, count: number] {
  const [least, greatest] = step > 0 ? [0, size] : [-1, size - 1];
  const clamped = (bound: number): number => Math.min(Math.max(bound < 0 ? bound + size : bound, least), greatest);
  const first = start === undefined ? (step > 0 ? least : greatest) : clamped(start);
  const end = stop === undefined ? (step > 0 ? greatest : least) : clamped(stop);
  return [first, Math.max(0, Math.ceil((end - first) / step))];
}

/** The cells that a subscript takes, with the dims that arrays index left whole. */
export function sliced(op: string, layout: Layout, { parts, dim }: Subscript): Layout {
  const shape: number[] = [];
  const strides: number[] = [];
  let { offset } = layout;
  let [d, indexed] = [0, dim];
  for (const part of parts) {
    let size = isNew(part) ? 1 : layout.shape[d];
    let stride = isNew(part) ? 0 : layout.strides[d++];
    if (typeof part === "number") {
      offset += resolveIndex(op, part, layout.shape, d - 1) * stride;
      continue;
    }
    if (Array.isArray(part)) {
      const step = part[2] ?? 1;
      if (step === 0) throw new TensorError(op, `the slice of dim ${d - 1} has a step of 0; use any other`);
      const [first, count] = resolveRange(part, step, size);
      if (count > 0) offset += first * stride;
      if (count > 1) stride = stride * step || 0;
      size = count;
    }
    const place = isIndexed(part) ? indexed++ : shape.length;
    shape.splice(place, 0, size);
    strides.splice(place, 0, stride);
  }
  return new Layout(checkLimits(op, shape), strides, offset);
}
