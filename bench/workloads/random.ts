// Seeded sizes and values, so that every library's process draws the same ones.

import { countOf, type InputSpec, specsOf, type Workload } from "./workload.js";

const ARRAYS = { float32: Float32Array, float64: Float64Array, int32: Int32Array, uint8: Uint8Array };

export interface Input {
  shape: number[];
  dtype: keyof typeof ARRAYS;
  storedAs?: "float16";
  constant?: boolean;
  complex?: boolean;
  data: InstanceType<(typeof ARRAYS)[keyof typeof ARRAYS]>;
}

/** Turns a workload's nominal size into the one to run. */
export type Size = (nominal: number) => number;

/** Mulberry32: uniform in [0, 1). */
function generator(seed: number): () => number {
  let state = seed;
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let bits = Math.imul(state ^ (state >>> 15), state | 1);
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
    return ((bits ^ (bits >>> 14)) >>> 0) / 2 ** 32;
  };
}

/** A seed moves each size by up to a fifth. `scale` stretches all but the tiny ones, which are there to be tiny. */
export function sizer(seed: number | undefined, scale: number): Size {
  const random = generator(seed ?? 0);
  return (nominal) => {
    const jitter = seed === undefined ? 1 : 0.8 + 0.4 * random();
    return nominal <= 32 ? Math.round(nominal * jitter) : Math.max(8, Math.round(nominal * jitter * scale));
  };
}

/** Gives each n×n matrix its form. The large cells of a regular one lie off the diagonal, so that its rows are swapped. */
function giveForm(data: Input["data"], n: number, form: InputSpec["matrix"]): void {
  const large = 3 * Math.sqrt(n);
  for (let start = 0; start < data.length; start += n * n) {
    for (let i = 0; i < n; i++) {
      if (form === "regular") data[start + i * n + ((i + 1) % n)] += large;
      else for (let j = 0; j < i; j++) data[start + j * n + i] = data[start + i * n + j];
      if (form === "positive definite") data[start + i * n + i] += large;
    }
  }
}

export function inputsOf(workload: Workload): Input[] {
  const random = generator(1);
  return specsOf(workload).map(
    ({ shape, range: [low, high] = [-1, 1], dtype = "float32", sorted, matrix, ...rest }) => {
      const data = new ARRAYS[dtype](countOf(shape) * (rest.complex ? 2 : 1));
      for (let i = 0; i < data.length; i++) data[i] = low + (high - low) * random();
      if (matrix) giveForm(data, shape[shape.length - 1], matrix);
      return { shape, dtype, ...rest, data: sorted ? data.sort() : data };
    },
  );
}
