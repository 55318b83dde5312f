// PFFFT, called as a C program would: its plan and all buffers are made once, and rows stay in its own format.
// That packs the last bin of a half spectrum into the first one's imaginary part, and leaves an inverse unscaled.

import type { Input } from "../workloads/random.js";
import { countOf, type PffftRecipe } from "../workloads/workload.js";
import { type Job, type Library, waysOf } from "./library.js";

const IN_BROWSER = { locateFile: (name: string) => `/@echogarden/pffft-wasm/dist/simd/${name}` };

export async function start(): Promise<Library> {
  const { default: load } = await import("@echogarden/pffft-wasm/simd");
  const pffft = await load("window" in globalThis ? IN_BROWSER : {});

  function jobOf(transform: PffftRecipe, { data, shape }: Input): Job {
    const [isComplex, isBackward] = [Number(transform === "fft"), Number(transform === "irfft")];
    const [rows, size] = [countOf(shape.slice(0, -1)), shape[shape.length - 1]];
    const length = isBackward ? 2 * (size - 1) : size;
    const floats = isComplex ? 2 * length : length;
    const setup = pffft._pffft_new_setup(length, isComplex);
    const buffers = [rows, rows, 1].map((count) => pffft._pffft_aligned_malloc(4 * floats * count));
    const [input, output, work] = buffers;
    const rowAt = (start: number, row: number): Float32Array =>
      pffft.HEAPF32.subarray(start / 4 + row * floats, start / 4 + (row + 1) * floats);

    for (let row = 0; row < rows; row++) {
      const first = (row * data.length) / rows;
      rowAt(input, row).set(data.subarray(first, first + floats));
      if (isBackward) rowAt(input, row)[1] = data[first + length];
    }

    function repeat(calls: number): void {
      for (let i = 0; i < calls; i++) {
        for (let at = 0; at < 4 * floats * rows; at += 4 * floats) {
          pffft._pffft_transform_ordered(setup, input + at, output + at, work, isBackward);
        }
      }
    }

    return {
      repeat,
      async read() {
        repeat(1);
        const width = transform === "rfft" ? floats + 2 : floats;
        const result = new Float32Array(rows * width);
        for (let row = 0, first = 0; row < rows; row++, first += width) {
          result.set(rowAt(output, row), first);
          if (transform === "rfft") [result[first + 1], result[first + length]] = [0, result[first + 1]];
        }
        return [isBackward ? result.map((sample) => sample / length) : result];
      },
      dispose() {
        pffft._pffft_destroy_setup(setup);
        for (const buffer of buffers) pffft._pffft_aligned_free(buffer);
      },
    };
  }

  return (workload) => waysOf(workload.pffft, (transform) => (inputs) => jobOf(transform, inputs[0]));
}
