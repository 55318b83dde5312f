import type { Layout } from "./layout.js";
import { extentOf, forEachPlace } from "./layout.js";
import { upTo } from "./shape.js";

/**
 * Nothing if each dim of `layout` steps clear of all that the dims inside it reach. Otherwise the shorter of two
 * dims that run into each other.
 */
export function overlappingDim({ shape, strides }: Layout): number | undefined {
  const dims = upTo(shape.length).filter((d) => shape[d] > 1);
  dims.sort((a, b) => Math.abs(strides[a]) - Math.abs(strides[b]));
  let reach = 0;
  for (const [i, d] of dims.entries()) {
    if (Math.abs(strides[d]) <= reach) return i > 0 && shape[dims[i - 1]] < shape[d] ? dims[i - 1] : d;
    reach += (shape[d] - 1) * Math.abs(strides[d]);
  }
  return undefined;
}

/** Whether two cells of `layout` lie in the same place. */
export function overlapsItself(layout: Layout): boolean {
  if (layout.contiguous || overlappingDim(layout) === undefined) return false;
  const { shape, strides, numel } = layout;
  const { first, last } = extentOf(layout);
  if (numel > last - first + 1 || shape.some((size, d) => size > 1 && strides[d] === 0)) return true;

  // Interleaved dims, which only asStrided and stepped windows make, have no short test.
  const places = new Int32Array(numel);
  let count = 0;
  forEachPlace(shape, [layout], ([place]) => {
    places[count++] = place;
  });
  return places.sort().some((place, i) => place === places[i - 1]);
}

function greatestCommonDivisor(a: number, b: number): number {
  return b === 0 ? Math.abs(a) : greatestCommonDivisor(b, a % b);
}

/** False only if two layouts on one storage surely share no place. */
export function mayOverlap(a: Layout, b: Layout): boolean {
  if (a.numel === 0 || b.numel === 0) return false;
  const [reachA, reachB] = [extentOf(a), extentOf(b)];
  if (reachA.last < reachB.first || reachB.last < reachA.first) return false;
  // Two columns of a matrix interleave, but stay a fixed distance apart modulo the row's length.
  let period = 0;
  for (const { shape, strides } of [a, b]) {
    for (let d = 0; d < shape.length; d++) if (shape[d] > 1) period = greatestCommonDivisor(period, strides[d]);
  }
  return period === 0 || (a.offset - b.offset) % period === 0;
}
