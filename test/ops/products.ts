// Products whose factors are converted as they are loaded, as cases that any backend can run.

import * as sw from "../../src/index.js";
import { pack, quantizedProduct } from "../../src/ops/lowering/quantized.js";

export interface Case {
  inputs(backend: string): sw.Tensor[];
  run(...inputs: sw.Tensor[]): sw.Tensor;
}

/** Whole numbers from `-range / 2` on, so that every order of adding gives the same sums. */
export function whole(shape: number[], seed: number, options: { backend?: string; dtype?: sw.DType } = {}, range = 8) {
  const length = shape.reduce((a, b) => a * b, 1);
  const data = Float32Array.from({ length }, (_, i) => ((Math.imul(i + seed, 0x9e3779b1) >>> 11) % range) - range / 2);
  return sw.tensor(data, { shape, dtype: "float32", ...options });
}

/** The cells of the case's result, with no negative zeros. */
export async function resultOn(backend: string, { inputs, run }: Case) {
  return Array.from(await run(...inputs(backend)).data(), (value) => Number(value) + 0);
}

export const narrowProduct = (dtype: sw.DType, m: number, n: number, k: number): Case => ({
  inputs: (backend) => [whole([m, k], 1, { backend }), whole([n, k], 2, { backend, dtype }, 256)],
  run: (x, weight) => x.matmul(weight.T),
});

/** Rows that are 0 but for one float16, of every exponent and both signs, times ones. */
export const halves: Case = {
  inputs(backend) {
    const magnitudes = [2 ** -24, 1023 * 2 ** -24, 65504, Infinity, NaN];
    for (let exponent = -14; exponent < 16; exponent++) magnitudes.push((1 + 341 / 1024) * 2 ** exponent);
    const values = magnitudes.flatMap((value) => [value, -value]);
    const rows = values.map((value, i) => Array.from({ length: 132 }, (_, j) => (j === (i * 7) % 132 ? value : 0)));
    return [sw.ones([1, 132], { backend }), sw.tensor(rows, { backend, dtype: "float16" })];
  },
  run: (x, weight) => x.matmul(weight.T),
};

export const quantized = (bits: 4 | 8, group: number, m: number, n: number, k: number): Case => ({
  inputs: (backend) => [
    whole([m, k], 1, { backend }),
    pack(whole([n, k], 2, { backend }, 2 ** bits), bits),
    whole([n, k / group], 3, { backend, dtype: "float16" }).div(4),
    whole([n], 4, { backend }),
  ],
  run: (x, words, scales, bias) => quantizedProduct(x, words, scales, bits, bias),
});

export const convolved = (shape: number[], weight: number[], options: object, dtype: sw.DType = "float32"): Case => ({
  inputs: (backend) => [shape, weight, [weight[0]]].map((sizes, i) => whole(sizes, i, { backend, dtype })),
  run: (x, weight, bias) => (x.ndim === 3 ? sw.conv1d : sw.conv2d)(x, weight, { ...options, bias }),
});

/** `test` under `vmap`, with a batch of three for the inputs numbered in `mapped`, and the others shared. */
export const batched = ({ inputs, run }: Case, mapped: number[]): Case => ({
  inputs: (backend) => inputs(backend).map((x, i) => (mapped.includes(i) ? sw.stack([x, x.flip(0), x.flip(-1)]) : x)),
  run: (...given) => sw.vmap(run, { inDims: given.map((_, i) => (mapped.includes(i) ? 0 : null)) })(...given),
});
