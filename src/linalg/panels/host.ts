// Gaussian elimination as the textbooks have it, on typed arrays. It is the reference for the blocked algorithms.

import type { HostArray } from "../../extend/declaration.js";
import type { Fault } from "../../kernels/backend.js";

type LuArrays = Readonly<Record<"a" | "LU" | "pivots", HostArray>>;

/** Swaps row `i` of a matrix whose rows have `length` cells with its `partner`. */
export function swapHostRows(data: Float32Array | Float64Array, length: number, i: number, partner: number): void {
  const held = data.slice(i * length, (i + 1) * length);
  data.copyWithin(i * length, partner * length, (partner + 1) * length);
  data.set(held, partner * length);
}

/** The packed factors of `a`, and its pivots. */
export function luOnHost({ a, LU: { data }, pivots }: LuArrays, refusesSingular: boolean): Fault {
  const [m, n] = a.shape;
  const rounded = a.dtype === "float32" ? Math.fround : Number;
  data.set(a.data);
  for (let j = 0; j < Math.min(m, n); j++) {
    let chosen = j;
    for (let i = j + 1; i < m; i++) if (Math.abs(data[i * n + j]) > Math.abs(data[chosen * n + j])) chosen = i;
    swapHostRows(data as Float64Array, n, j, chosen);
    pivots.data[j] = chosen + 1;
    const pivot = data[j * n + j];
    if (pivot === 0 && refusesSingular) return 1;
    for (let i = j + 1; i < m; i++) {
      if (pivot !== 0) data[i * n + j] /= pivot;
      for (let c = j + 1; c < n; c++) data[i * n + c] -= rounded(data[i * n + j] * data[j * n + c]);
    }
  }
}

/** The same for a complex matrix. The first dim of `a` and of `LU` has their two planes. */
export function complexLuOnHost({ a, LU: { data }, pivots }: LuArrays, refusesSingular: boolean): Fault {
  const [, m, n] = a.shape;
  const [re, im] = [data.subarray(0, m * n), data.subarray(m * n)] as Float64Array[];
  const rounded = a.dtype === "float32" ? Math.fround : Number;
  const sizeAt = (at: number): number => Math.abs(re[at]) + Math.abs(im[at]);
  data.set(a.data);
  for (let j = 0; j < Math.min(m, n); j++) {
    let chosen = j;
    for (let i = j + 1; i < m; i++) if (sizeAt(i * n + j) > sizeAt(chosen * n + j)) chosen = i;
    for (const plane of [re, im]) swapHostRows(plane, n, j, chosen);
    pivots.data[j] = chosen + 1;
    const size = Math.max(Math.abs(re[j * n + j]), Math.abs(im[j * n + j]));
    if (size === 0 && refusesSingular) return 1;
    if (size === 0) continue;
    // The pivot is scaled before it is squared.
    const [x, y] = [re[j * n + j] / size, im[j * n + j] / size];
    for (let i = j + 1; i < m; i++) {
      const [p, q] = [re[i * n + j] / size, im[i * n + j] / size];
      const [along, across] = [p * x + q * y, q * x - p * y].map((part) => rounded(part / (x * x + y * y)));
      re[i * n + j] = along;
      im[i * n + j] = across;
      for (let c = j + 1; c < n; c++) {
        re[i * n + c] -= rounded(along * re[j * n + c] - across * im[j * n + c]);
        im[i * n + c] -= rounded(along * im[j * n + c] + across * re[j * n + c]);
      }
    }
  }
}
