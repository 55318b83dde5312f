// The reference: attention one row at a time, in float64.

import type { HostArray } from "../../extend/declaration.js";
import { gainOf, ROUNDS, SPREAD, thresholdOf } from "./dropout.js";
import type { Backward, Forward, Inputs } from "./operands.js";
import { LOWEST } from "./operands.js";

type Cells = HostArray["data"];

function dot(a: Cells, aRow: number, b: Cells, bRow: number, size: number): number {
  let sum = 0;
  for (let i = 0; i < size; i++) sum += a[aRow * size + i] * b[bRow * size + i];
  return sum;
}

function addScaled(to: Cells, toRow: number, factor: number, from: Cells, fromRow: number, size: number): void {
  for (let i = 0; i < size; i++) to[toRow * size + i] += factor * from[fromRow * size + i];
}

/** One query's weights of the keys that it sees. */
interface Row {
  readonly greatest: number;
  readonly total: number;
  readonly weights: Float64Array;
  /** What dropout multiplies the weight of `key` by. */
  gain(key: number): number;
}

/** Calls `visit` for each query of each head, in the order that they lie in. */
function forEachRow(inputs: Inputs<HostArray>, visit: (index: number, row: Row) => void): void {
  const { q, k, mask, length, seeds, isCausal, scale, dropoutP } = inputs;
  const [[heads, queries, size], end] = [q.shape, length?.data[0] ?? k.shape[0]];
  const [maskHeads, maskQueries, maskKeys] = mask?.shape ?? [];
  const [threshold, gain, scores] = [thresholdOf(dropoutP), gainOf(dropoutP), new Float64Array(end)];

  for (let index = 0; index < heads * queries; index++) {
    const [head, query] = [Math.floor(index / queries), index % queries];
    const seen = isCausal ? Math.max(0, query + 1 + (length ? end - queries : 0)) : end;
    const weights = scores.subarray(0, seen);
    const maskRow = ((head % maskHeads) * maskQueries + (query % maskQueries)) * maskKeys;
    let [greatest, total] = [LOWEST.float64, 0];
    for (let key = 0; key < weights.length; key++) {
      let score = scale * dot(q.data, index, k.data, key, size);
      if (mask?.dtype === "bool") score = mask.data[maskRow + (key % maskKeys)] ? score : -Infinity;
      else if (mask) score += mask.data[maskRow + (key % maskKeys)];
      weights[key] = score;
      greatest = Math.max(greatest, score);
    }
    for (let key = 0; key < weights.length; key++) total += weights[key] = Math.exp(weights[key] - greatest);
    for (let key = 0; key < weights.length && total !== 0; key++) weights[key] /= total;

    const gainAt = (key: number): number => {
      if (seeds === undefined) return 1;
      const start = seeds.data[index] ^ Math.imul(key, SPREAD);
      return ROUNDS.reduce((x, { shift, factor }) => Math.imul(x ^ (x >>> shift), factor), start) >= threshold
        ? gain
        : 0;
    };
    visit(index, { greatest, total, weights, gain: gainAt });
  }
}

export function hostForward(operands: Forward<HostArray>): undefined {
  const { v, out, stats } = operands;
  const sums = new Float64Array(v.shape[1]);
  forEachRow(operands, (row, { greatest, total, weights, gain }) => {
    sums.fill(0);
    for (let key = 0; key < weights.length; key++)
      addScaled(sums, 0, weights[key] * gain(key), v.data, key, sums.length);
    out.data.set(sums, row * sums.length);
    stats.data.set([greatest, total], 2 * row);
  });
}

export function hostBackward(operands: Backward<HostArray>): undefined {
  const { q, k, v, grad, scale } = operands;
  const [size, valueSize] = [k.shape[1], v.shape[1]];
  const [dq, dk, dv] = [q, k, v].map(({ data }) => new Float64Array(data.length));
  const dWeights = new Float64Array(k.shape[0]);
  forEachRow(operands, (row, { weights, gain }) => {
    let mean = 0;
    for (let key = 0; key < weights.length; key++) {
      dWeights[key] = gain(key) * dot(grad.data, row, v.data, key, valueSize);
      mean += weights[key] * dWeights[key];
    }
    for (let key = 0; key < weights.length; key++) {
      const ds = scale * weights[key] * (dWeights[key] - mean);
      addScaled(dq, row, ds, k.data, key, size);
      addScaled(dk, key, ds, q.data, row, size);
      addScaled(dv, key, weights[key] * gain(key), grad.data, row, valueSize);
    }
  });
  operands.dq.data.set(dq);
  operands.dk.data.set(dk);
  operands.dv.data.set(dv);
}
