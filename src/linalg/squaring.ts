// Squares each matrix as often as a tensor says. That count depends on the data, so only a routine can follow it.

import { defineRoutine } from "../extend/routine.js";
import { select } from "../kernels/expr.js";

/** No count of `float32` is greater. A GPU is given all these rounds, and returns at once from those that are not due. */
const MOST_GPU_ROUNDS = 128;
const THREADS = 64;

/** A thread for each cell. Rounds write the two buffers in turn, and the last of an item is followed by one copy. */
const ROUND = `
  let n = to_shape[0];
  let cell = ${THREADS} * group + thread;
  let item = cell / n / n;
  if (item >= to_items || turn > u32(get_counts(item))) { return; }
  let i = cell / n % n;
  let j = cell % n;
  var sum = 0.0;
  for (var p = 0u; p < n; p++) { sum += get_source(item, i, p) * get_source(item, p, j); }
  set_to(item, i, j, select(sum, get_source(item, i, j), turn == u32(get_counts(item))));`;

/** `a` to the power `2^counts`, where `counts` is `int32`. */
export const squareRepeatedly = /* @__PURE__ */ defineRoutine({
  name: "matrixExp",
  inputs: { a: 2, counts: 0 },
  results: ({ a }) => ({ result: a }),
  host({ a, counts, result }) {
    const [n] = a.shape;
    result.data.set(a.data);
    for (let round = 0; round < counts.data[0]; round++) {
      for (let i = 0; i < n; i++) {
        for (let j = 0; j < n; j++) {
          let sum = 0;
          for (let p = 0; p < n; p++) sum += a.data[i * n + p] * a.data[p * n + j];
          result.data[i * n + j] = sum;
        }
      }
      a.data.set(result.data);
    }
  },
  backends: {
    wasm: {
      run({ a, counts, result }, wasm) {
        const [square, dense] = [wasm.scratch(a.dtype, a.shape), wasm.scratch("int32", [])];
        wasm.copy(result, a);
        wasm.copy(dense, counts);
        const rounds = (wasm.array(dense) as Int32Array).reduce((most, count) => Math.max(most, count), 0);
        for (let round = 0; round < rounds; round++) {
          wasm.matmul(square, result, result);
          wasm.map(result, [square, result, dense, round], (squared, kept, count, done) =>
            select(count.cast(done.type).gt(done), squared, kept),
          );
        }
      },
    },
    webgpu: {
      run({ a, counts, result }, gpu) {
        const [n] = a.shape;
        const buffers = [result, gpu.scratch(a.dtype, a.shape)];
        const pass = { body: ROUND, threads: THREADS, groups: Math.ceil((a.items * n * n) / THREADS) };
        gpu.copy(result, a);
        for (let turn = 0; turn < MOST_GPU_ROUNDS; turn++) {
          const [source, to] = turn % 2 === 0 ? buffers : buffers.toReversed();
          gpu.dispatch({
            ...pass,
            inputs: { source, counts },
            outputs: { to },
            integers: { turn },
            cost: 8 * THREADS * n,
          });
        }
      },
    },
  },
});
