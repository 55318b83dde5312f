// Routines that between them use every part of the public door.

import type { Expr, Steps, View, WasmCode } from "../../src/extend/index.js";
import { asm, defineRoutine } from "../../src/extend/index.js";
import type { Tensor } from "../../src/index.js";
import * as sw from "../../src/index.js";

const { f32, f32x4, f64x2, forRange, i32, local, repeat, v128, when } = asm;

function smoothRows({ views: { x, result }, begin, end, number }: WasmCode<"x" | "result", "decay">, reverse: boolean) {
  const [decay, length] = [local(number("decay", "f32")), local(x.shape[0])];
  const first = reverse ? i32.sub(length, 1) : 0;
  forRange(begin, end, 1, (item) => {
    const [from, to, level] = [x.address(item, first), result.address(item, first), local(f32.const(0))];
    repeat(length, () => {
      level.set(f32.add(f32.mul(decay, level), f32.load(from)));
      f32.store(to, level);
      from.add(i32.mul(x.strides[0], reverse ? -1 : 1));
      to.add(reverse ? -4 : 4);
    });
  });
}

/** `y[i] = decay·y[i − 1] + x[i]`. Its gradient is itself, backwards. It declines rows of more than 100 on the GPU. */
export const smooth = defineRoutine({
  name: "smooth",
  inputs: { x: 1 },
  options: { reverse: false },
  scalars: { decay: 0.5 },
  results: ({ x }) => ({ result: x }),
  host({ x, result, decay, reverse }) {
    const [n] = x.shape;
    for (let k = 0, level = 0; k < n; k++) {
      const i = reverse ? n - 1 - k : k;
      result.data[i] = level = decay * level + x.data[i];
    }
  },
  backends: {
    wasm: {
      accepts: ({ x }) => x.dtype === "float32",
      run({ x, result, decay, reverse }, wasm) {
        const pass = {
          views: { x, result },
          numbers: { decay },
          chunks: x.items,
          nanoseconds: 2 * x.items * x.shape[0],
        };
        wasm.run(pass, smoothRows, reverse);
      },
    },
    webgpu: {
      accepts: ({ x }) => x.shape[0] <= 100,
      run({ x, result, decay, reverse }, gpu) {
        const body = `let item = 64 * group + thread;
          if (item >= x_items) { return; }
          var level = 0.0;
          for (var k = 0u; k < x_shape[0]; k++) {
            let i = ${reverse ? "x_shape[0] - 1 - k" : "k"};
            level = decay * level + get_x(item, i);
            set_result(item, i, level);
          }`;
        gpu.dispatch({
          body,
          inputs: { x },
          outputs: { result },
          floats: { decay },
          threads: 64,
          groups: Math.ceil(x.items / 64),
        });
      },
    },
  },
  gradient:
    ({ decay, reverse }) =>
    (grad): { x: Tensor } => ({ x: smooth(grad, { decay, reverse: !reverse }) }),
});

const SINGULAR = "the diagonal has a zero; regularize the matrix";
const dividing = (x: Expr, pivot: Expr) => x.div(pivot).guard(pivot.ne(0));

/** Solves the first half, takes that from the second by a product, and solves the second. */
function substitute(steps: Steps, a: View, x: View) {
  const half = a.shape[0] >> 1;
  if (half === 0) return steps.map(x, [x, a], dividing);
  const [top, bottom] = [x.narrow(0, 0, half), x.narrow(0, half)];
  substitute(steps, a.narrow(0, 0, half).narrow(1, 0, half), top);
  steps.matmul(bottom, a.narrow(0, half).narrow(1, 0, half), top, { alpha: -1, beta: 1 });
  substitute(steps, a.narrow(0, half).narrow(1, half), bottom);
}

const inSteps = {
  run({ a, b, result }: Record<"a" | "b" | "result", View>, steps: Steps) {
    const x = steps.scratch(b.dtype, b.shape);
    steps.map(x, [b, 2], (cell, two) => cell.mul(two).sub(cell));
    substitute(steps, a, x);
    steps.copy(result, x);
  },
};

/** Solves `tril(a)·x = b`, out of the backend's own kernels. */
export const solveLower = defineRoutine({
  name: "solveLower",
  inputs: { a: 2, b: 2 },
  faults: [SINGULAR],
  results: ({ a, b }, refuse) =>
    a.shape[0] === a.shape[1] && a.shape[1] === b.shape[0] ? { result: b } : refuse("a must be [n, n] and b [n, k]"),
  host({ a, b, result }) {
    const [n, k] = b.shape;
    for (let i = 0; i < n; i++) {
      if (a.data[i * n + i] === 0) return 1;
      for (let j = 0; j < k; j++) {
        for (let p = 0; p < i; p++) b.data[i * k + j] -= a.data[i * n + p] * result.data[p * k + j];
        result.data[i * k + j] = b.data[i * k + j] / a.data[i * n + i];
      }
    }
  },
  backends: { wasm: inSteps, webgpu: inSteps },
  gradient:
    ({ a, result }) =>
    (grad, needed): { a: Tensor | false; b: Tensor } => {
      const b = solveLower(a.transpose(-1, -2).flip([-1, -2]), grad.flip([-2])).flip([-2]);
      return { a: needed.a && b.matmul(result.transpose(-1, -2)).tril().neg(), b };
    },
});

const ramp = (n: number) => Float32Array.from({ length: n }, (_, i) => i / n);

function exponentiate({ views, begin, end, scratch, vectorize, raise }: WasmCode<"x" | "values" | "total">) {
  const dtype = views.x.dtype as "float32" | "float64";
  const [vector, scalar, width] = dtype === "float32" ? ([f32x4, f32, 4] as const) : ([f64x2, asm.f64, 8] as const);
  const exp = vectorize(dtype, (x) => x.apply("exp"));
  forRange(begin, end, 1, (item) => {
    const [from, to] = [views.x.address(item), views.values.address(item)];
    v128.store(scratch, v128.zero);
    forRange(0, i32.mul(views.x.shape[0], width), 16, (at) => {
      const value = local(exp(v128.load(i32.add(from, at))));
      v128.store(i32.add(to, at), value);
      v128.store(scratch, vector.add(v128.load(scratch), value));
    });
    const lanes = asm.times(16 / width, (lane) => scalar.load(scratch, lane * width));
    const total = local(lanes.reduce((sum, lane) => scalar.add(sum, lane)) as never);
    scalar.store(views.total.address(item), total);
    when(scalar.ne(total, total), () => raise(1));
  });
}

/** Exponentials and their sum, of `x + bias` plus a ramp from 0 to 1. The backends take whole vectors only. */
export const exponentials = defineRoutine({
  name: "exponentials",
  inputs: { x: 1 },
  optionalInputs: { bias: 0 },
  dense: ["x"],
  faults: ["a value is NaN; replace it"],
  results: ({ x }) => ({ values: x, total: { shape: [], dtype: x.dtype } }),
  decompose({ x, bias }) {
    const n = x.shape[x.ndim - 1];
    const ramped = x.add(sw.arange(n).astype("float32").div(n));
    const values = (bias ? ramped.add(bias.unsqueeze(-1)) : ramped).exp();
    return { values, total: values.sum(-1) };
  },
  backends: {
    wasm: {
      accepts: ({ x, bias }) => x.shape[0] % 4 === 0 && x.dtype !== "float16" && bias === undefined,
      run({ x, values, total }, wasm) {
        if (x.strides[0] !== 1) throw new Error("x is not dense");
        wasm.map(values, [x, wasm.table(ramp, x.shape[0])], (cell, step) => cell.add(step.cast(cell.type)));
        const views = { x: values, values, total };
        wasm.run({ views, chunks: x.items, nanoseconds: x.items * x.shape[0], scratch: 16 }, exponentiate);
      },
    },
    webgpu: {
      accepts: ({ x, bias }, limits) =>
        x.shape[0] % 4 === 0 && x.shape[0] <= Math.min(512, limits.threads) && bias === undefined,
      run({ x, values, total }, gpu) {
        gpu.dispatch({
          declarations: "var<workgroup> sums: array<f32, 128>;",
          body: `if (thread < quads) {
              let quad = exp(get_x(group, 4 * thread) + get_ramp(0, 4 * thread));
              for (var i = 0u; i < 4; i++) { set_values(group, 4 * thread + i, quad[i]); }
              sums[thread] = dot(quad, vec4(1.0));
            }
            workgroupBarrier();
            if (thread > 0) { return; }
            var sum = 0.0;
            for (var i = 0u; i < quads; i++) { sum += sums[i]; }
            if ((bitcast<u32>(sum) & 0x7fffffff) > 0x7f800000) { raise(1); }
            set_total(group, sum);`,
          inputs: { x, ramp: gpu.table(ramp, x.shape[0]) },
          outputs: { values, total },
          quads: ["x", "ramp"],
          integers: { quads: x.shape[0] / 4 },
          groups: x.items,
          threads: 128,
          // So dear that each workgroup is a dispatch of its own.
          cost: 2 ** 40,
        });
      },
    },
  },
  gradient:
    ({ values }) =>
    (grads) => {
      const x = values.mul(sw.add(grads.values ?? 0, grads.total?.unsqueeze(-1) ?? 0));
      return { x, bias: x.sum(-1) };
    },
});

const noise = (shape: number[], dtype: sw.DType = "float32") => sw.randn(shape, { seed: shape.length }).astype(dtype);
const triangle = (batch: number[], n: number) =>
  noise([...batch, n, n])
    .div(n)
    .add(sw.eye(n).mul(2));

/** Each routine as a function of tensors, and inputs for it. */
export const TRIALS: Record<string, { fn: (...inputs: Tensor[]) => unknown; samples: () => Tensor[][] }> = {
  smooth: {
    fn: (x) => smooth(x, { decay: 0.75 }),
    samples: () =>
      [[2, 3], [5], [3, 2, 130], [2, 0], [0, 3]].map((shape) => [noise(shape)]).concat([[noise([3, 7], "float16")]]),
  },
  solveLower: {
    fn: solveLower,
    samples: () => [
      [triangle([], 2), noise([2, 2, 1])],
      [triangle([2, 1], 5), noise([3, 5, 4])],
    ],
  },
  exponentials: {
    fn: (x, bias) => exponentials(x, { bias }),
    samples: () => [[noise([2, 4])], [noise([2, 3, 24])], [noise([3, 5])], [noise([4]), noise([3, 1])]],
  },
};
