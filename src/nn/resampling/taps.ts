// Resampling along one dim makes each cell of the result a weighted sum of a few cells of the input, its taps. The modes
// differ only in those, and they depend on sizes alone, so they are worked out on the host.

import { BoundedCache } from "../../kernels/cache.js";

/** One dim, and how its result lies over its input. */
export interface Axis {
  readonly from: number;
  readonly to: number;
  /** The distance between two cells of the result, in cells of the input. */
  readonly step: number;
  /** Whether the centres of the outer cells meet, rather than their outer edges. */
  readonly alignCorners: boolean;
}

type Tap = readonly [place: number, weight: number];

/** The cubic convolution kernel of Keys, at a distance of at most 2. */
function cubic(distance: number, a: number): number {
  const x = Math.abs(distance);
  return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

const triangle = (distance: number): number => Math.max(0, 1 - Math.abs(distance));

const range = (start: number, end: number): number[] => Array.from({ length: end - start }, (_, i) => start + i);

/** The cells within `reach` of the place that cell `i` has in the input. Those outside stand for the nearest edge. */
function interpolating(reach: number, filter: (distance: number) => number): (axis: Axis, i: number) => Tap[] {
  return ({ from, step, alignCorners }, i) => {
    const centre = alignCorners ? i * step : (i + 0.5) * step - 0.5;
    const first = Math.floor(centre) + 1 - reach;
    return range(first, first + 2 * reach).map((at) => [Math.min(Math.max(at, 0), from - 1), filter(at - centre)]);
  };
}

/** The same with a filter that widens as the result shrinks, as Pillow's does. Cells outside are left out. */
function antialiasing(reach: number, filter: (distance: number) => number): (axis: Axis, i: number) => Tap[] {
  return ({ from, step }, i) => {
    const [centre, width] = [(i + 0.5) * step, Math.max(step, 1)];
    const places = range(
      Math.max(Math.round(centre - reach * width), 0),
      Math.min(Math.round(centre + reach * width), from),
    );
    const weights = places.map((at) => filter((at + 0.5 - centre) / width));
    const total = weights.reduce((a, b) => a + b, 0);
    return places.map((at, k) => [at, weights[k] / total]);
  };
}

/** PyTorch finds the nearest cell in float32, which decides where it lies on a boundary. */
function nearest(shift: number): (axis: Axis, i: number) => Tap[] {
  return ({ from, step }, i) => [[Math.min(Math.floor(Math.fround((i + shift) * Math.fround(step))), from - 1), 1]];
}

const FILTERS = {
  nearest: nearest(0),
  "nearest-exact": nearest(0.5),
  linear: interpolating(1, triangle),
  cubic: interpolating(2, (distance) => cubic(distance, -0.75)),
  "antialiased linear": antialiasing(1, triangle),
  "antialiased cubic": antialiasing(2, (distance) => cubic(distance, -0.5)),
  area({ from, to }: Axis, i: number): Tap[] {
    const places = range(Math.floor((i * from) / to), Math.ceil(((i + 1) * from) / to));
    return places.map((at) => [at, 1 / places.length]);
  },
};

export type Filter = keyof typeof FILTERS;

/** Equally many taps for each cell of the result, as two arrays `[to, count]`. */
export interface Taps {
  readonly count: number;
  readonly places: Int32Array;
  readonly weights: Float64Array;
}

function tabulate(filter: Filter, axis: Axis): Taps {
  // A weight of 0 would make NaN of an infinite cell, so a short list repeats its last tap and shares that weight out.
  const lists = range(0, axis.to).map((i) => FILTERS[filter](axis, i).filter(([, weight]) => weight !== 0));
  const count = lists.reduce((most, { length }) => Math.max(most, length), 1);
  const [places, weights] = [new Int32Array(axis.to * count), new Float64Array(axis.to * count)];
  for (const [i, taps] of lists.entries()) {
    const last = taps.length - 1;
    for (let k = 0; k < count && last >= 0; k++) {
      const [place, weight] = taps[Math.min(k, last)];
      places[i * count + k] = place;
      weights[i * count + k] = k < last ? weight : weight / (count - last);
    }
  }
  return { count, places, weights };
}

/** Longer tables are not worth their memory. */
const MOST_CACHED_CELLS = 2 ** 14;
const tables = new BoundedCache<string, Taps>(32);

export function tapsOf(filter: Filter, axis: Axis): Taps {
  if (axis.from + axis.to > MOST_CACHED_CELLS) return tabulate(filter, axis);
  return tables.obtain(`${filter} ${Object.values(axis)}`, () => tabulate(filter, axis));
}
