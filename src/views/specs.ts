// NumPy's basic slicing.

import { show, TensorError } from "../core/errors.js";
import { Layout } from "./layout.js";
import { checkInteger, resolveIndex } from "./shape.js";

/**
 * What to take along one dim: an index, which drops the dim; `[start, stop, step]`, any of which may be left out;
 * or NumPy's text, such as `"1:-1"`, `"::-1"`, `"..."` or, for several dims, `"0, ::2"`.
 * @category Views
 */
export type SliceSpec = number | string | readonly [start?: number | null, stop?: number | null, step?: number | null];

type Range = readonly (number | undefined)[];
const REST = "...";

function parse(op: string, spec: unknown): (number | Range | typeof REST)[] {
  if (typeof spec === "number") return [spec];
  if (Array.isArray(spec) && spec.length <= 3) {
    return [Array.from(spec, (bound) => (bound == null ? undefined : checkInteger(op, "a bound or step", bound)))];
  }
  const refuse = (): never => {
    throw new TensorError(op, `${show(spec)} is no slice; give an index, [start, stop, step], or text such as "1:-1"`);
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

/** The first index and the number of cells that a range takes of a dim. As in Python, bounds are clamped. */
function resolveRange([start, stop]: Range, step: number, size: number): [first: number, count: number] {
  const [least, greatest] = step > 0 ? [0, size] : [-1, size - 1];
  const clamped = (bound: number): number => Math.min(Math.max(bound < 0 ? bound + size : bound, least), greatest);
  const first = start === undefined ? (step > 0 ? least : greatest) : clamped(start);
  const end = stop === undefined ? (step > 0 ? greatest : least) : clamped(stop);
  return [first, Math.max(0, Math.ceil((end - first) / step))];
}

/** The cells that `specs` take of the leading dims; those after `"..."` apply to the trailing ones. */
export function sliced(op: string, layout: Layout, specs: readonly unknown[]): Layout {
  const parts = specs.flatMap((spec) => parse(op, spec));
  const rest = parts.includes(REST) ? parts.indexOf(REST) : parts.push(REST) - 1;
  const whole = layout.shape.length - (parts.length - 1);
  if (whole < 0 || parts.lastIndexOf(REST) !== rest) {
    throw new TensorError(
      op,
      `${show(specs)} does not suit shape ${show(layout.shape)}; give at most one spec a dim, and one "..."`,
    );
  }
  parts.splice(rest, 1, ...Array<Range>(whole).fill([]));

  const shape: number[] = [];
  const strides: number[] = [];
  let { offset } = layout;
  for (const [d, part] of (parts as (number | Range)[]).entries()) {
    const stride = layout.strides[d];
    if (typeof part === "number") {
      offset += resolveIndex(op, part, layout.shape, d) * stride;
      continue;
    }
    const step = part[2] ?? 1;
    if (step === 0) throw new TensorError(op, `${show(specs)} has a step of 0; use any other`);
    const [first, count] = resolveRange(part, step, layout.shape[d]);
    shape.push(count);
    strides.push(count > 1 ? stride * step || 0 : stride);
    if (count > 0) offset += first * stride;
  }
  return new Layout(shape, strides, offset);
}
