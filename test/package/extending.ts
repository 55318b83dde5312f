// A user's own operations, which the installed package type-checks, compiles and differentiates.

import * as sw from "stridewise";
import { defineFormula, defineRoutine } from "stridewise/extend";

const cube = defineFormula({
  name: "cube",
  operands: ["x"],
  formula: ({ x }) => x.mul(x).mul(x),
  gradient: {
    x:
      ({ x }) =>
      (grad) =>
        grad.mul(sw.square(x)).mul(3),
  },
});

const energy = defineRoutine({
  name: "energy",
  inputs: { x: 1 },
  results: ({ x }) => ({ result: { shape: [], dtype: x.dtype } }),
  host({ x, result }) {
    for (const value of x.data) result.data[0] += value * value;
  },
  gradient:
    ({ x, result }) =>
    (grad) => ({ x: x.mul(grad.mul(2).view([...result.shape, 1])) }),
});

const mirror = defineRoutine({
  name: "mirror",
  inputs: { x: 1 },
  scalars: { gain: 1 },
  results: ({ x }) => ({ result: x }),
  decompose: ({ x, gain }) => x.flip([-1]).mul(gain),
  backends: {
    webgpu: {
      accepts: ({ x }, limits) => x.shape[0] <= limits.threads,
      run({ x, result, gain }, gpu) {
        const body = "set_result(group, thread, gain * get_x(group, x_shape[0] - 1 - thread));";
        const [groups, threads] = [x.items, x.shape[0]];
        gpu.dispatch({ body, inputs: { x }, outputs: { result }, floats: { gain }, groups, threads });
      },
    },
  },
  gradient:
    ({ gain }) =>
    (grad): { x: sw.Tensor } => ({ x: mirror(grad, { gain }) }),
});

/** For each operation, a compiled gradient at its second call, and the routines that ran on the backend itself. */
export async function differentiate(backend: string) {
  await sw.setBackend(backend);
  const losses = {
    formula: (x: sw.Tensor) => cube(x).sum(),
    host: (x: sw.Tensor) => energy(x).square().sum(),
    shader: (x: sw.Tensor) => mirror(x, { gain: 2 }).mul(x).sum(),
  };
  const report: Record<string, unknown> = {};
  for (const [name, loss] of Object.entries(losses)) {
    const slope = sw.compile(sw.grad(loss));
    slope(sw.ones([3]));
    const { result, kernels } = await sw.profile(() => slope(sw.tensor([1, 2, 3])));
    const native = kernels.some(({ kind, fallback }) => kind === "routine" && !fallback);
    report[name] = { slope: await result.toArrayAsync(), native };
  }
  return report;
}
