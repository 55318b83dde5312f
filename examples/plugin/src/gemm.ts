// A matrix product on typed arrays, for `registerKernel`. A call into a native library would stand where its loops do.

import type { KernelPlugin } from "stridewise/plugin";
import { eachCell } from "./backend.js";

export const rowsGemm: KernelPlugin<"gemm"> = {
  contract: 1,
  name: "rows gemm",
  accepts: ({ program }) => program.outputs[0] === "float32",
  run({ shape, inputs, outputs, scalars }) {
    const [m, n, k] = shape.slice(-3);
    const [alpha, beta] = scalars.map(Number);
    const operands = [outputs[0], ...inputs];
    const [out, a, b, c] = operands.map(({ buffer, strides }) => {
      const [byM, byN, byK] = strides.slice(-3);
      return { data: buffer as Float32Array, byM, byN, byK };
    });
    // Sums are kept in doubles, so that they do not drift along a long k.
    const sums = new Float64Array(n);

    eachCell(shape.slice(0, -3), operands, ([atOut, atA, atB, atC]) => {
      for (let i = 0; i < m; i++) {
        sums.fill(0);
        for (let p = 0; p < k; p++) {
          const factor = a.data[atA + i * a.byM + p * a.byK];
          for (let j = 0; j < n; j++) sums[j] += factor * b.data[atB + p * b.byK + j * b.byN];
        }
        for (let j = 0; j < n; j++) {
          const added = c === undefined ? 0 : beta * c.data[atC + i * c.byM + j * c.byN];
          out.data[atOut + i * out.byM + j * out.byN] = alpha * sums[j] + added;
        }
      }
    });
  },
};
