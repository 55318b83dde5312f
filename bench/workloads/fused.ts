// Chains of operations, where a library gains by fusing them.

import type { Size } from "./random.js";
import { eagerOrCompiled, inGroup, type Task, type Workload } from "./workload.js";

const EPSILON = 1e-5;

export const softmax = (shape: number[]): Task => ({
  name: "softmax over rows",
  inputs: [{ shape, range: [-4, 4] }],
  stridewise: (sw, x) => sw.softmax(x, 1),
  tfjs: (tf, x) => tf.softmax(x),
  jax: (np, x) => np.nn.softmax(x, 1),
  numpy: (np, x) => {
    using largest = np.max(x, 1, true) as typeof x;
    using shifted = np.subtract(x, largest);
    using powers = np.exp(shifted);
    using total = np.sum(powers, 1, true) as typeof x;
    return np.divide(powers, total);
  },
  onnx: (g, x) => g.node("Softmax", [x]),
});

const layerNormChain = (shape: number[]): Task => ({
  name: "layer norm from mean, sub, mul, sqrt, div",
  inputs: [shape],
  stridewise: eagerOrCompiled((_, x) => {
    const centred = x.sub(x.mean(1, { keepdim: true }));
    return centred.div(centred.mul(centred).mean(1, { keepdim: true }).add(EPSILON).sqrt());
  }),
  tfjs: (tf, x) =>
    tf.tidy(() => {
      const centred = tf.sub(x, tf.mean(x, 1, true));
      return tf.div(centred, tf.sqrt(tf.add(tf.mean(tf.mul(centred, centred), 1, true), EPSILON)));
    }),
  jax: (np, x) => {
    const centred = x.ref.sub(x.mean(1, { keepdims: true }));
    return centred.ref.div(np.sqrt(centred.ref.mul(centred).mean(1, { keepdims: true }).add(EPSILON)));
  },
  numpy: (np, x) => {
    using mean = np.mean(x, 1, true) as typeof x;
    using centred = np.subtract(x, mean);
    using squares = np.multiply(centred, centred);
    using variance = np.mean(squares, 1, true) as typeof x;
    using padded = np.add(variance, EPSILON);
    using deviation = np.sqrt(padded);
    return np.divide(centred, deviation);
  },
  onnx: (g, x) => {
    const centred = g.node("Sub", [x, g.node("ReduceMean", [x, g.integers([1])])]);
    const variance = g.node("ReduceMean", [g.node("Mul", [centred, centred]), g.integers([1])]);
    return g.node("Div", [centred, g.node("Sqrt", [g.node("Add", [variance, g.scalar(EPSILON)])])]);
  },
});

const decay = (values: number): Task => ({
  name: "exp(−sqrt(a² + b²)) · a",
  inputs: [[values], [values]],
  stridewise: eagerOrCompiled((_, a, b) => a.mul(a).add(b.mul(b)).sqrt().neg().exp().mul(a)),
  tfjs: (tf, a, b) => tf.tidy(() => tf.mul(tf.exp(tf.neg(tf.sqrt(tf.add(tf.square(a), tf.square(b))))), a)),
  jax: (np, a, b) => np.exp(np.sqrt(np.square(a.ref).add(np.square(b))).neg()).mul(a),
  numpy: (np, a, b) => {
    using aa = np.multiply(a, a);
    using bb = np.multiply(b, b);
    using squared = np.add(aa, bb);
    using length = np.sqrt(squared);
    using exponent = np.negative(length);
    using factor = np.exp(exponent);
    return np.multiply(factor, a);
  },
  onnx: (g, a, b) => {
    const squared = g.node("Add", [g.node("Mul", [a, a]), g.node("Mul", [b, b])]);
    return g.node("Mul", [g.node("Exp", [g.node("Neg", [g.node("Sqrt", [squared])])]), a]);
  },
});

function stencil(m: number, n: number): Task {
  const [rows, columns] = [m - 2, n - 2];
  // The corners of the four neighbouring views. The centre's is (1, 1).
  const around = <T>(at: (row: number, column: number) => T): T[] => [at(0, 1), at(2, 1), at(1, 0), at(1, 2)];
  return {
    name: "five-point stencil from narrowed views",
    inputs: [[m, n]],
    stridewise: eagerOrCompiled((_, x) => {
      const at = (i: number, j: number) => x.narrow(0, i, rows).narrow(1, j, columns);
      const [up, down, left, right] = around(at);
      return up.add(down).add(left).add(right).sub(at(1, 1).mul(4));
    }),
    tfjs: (tf, x) =>
      tf.tidy(() => {
        const at = (i: number, j: number) => tf.slice(x, [i, j], [rows, columns]);
        const [up, down, left, right] = around(at);
        return tf.sub(tf.add(tf.add(tf.add(up, down), left), right), tf.mul(at(1, 1), 4));
      }),
    jax: (_, x) => {
      const [up, down, left, right] = around((i, j) => x.ref.slice([i, i + rows], [j, j + columns]));
      const centre = x.slice([1, m - 1], [1, n - 1]);
      return up.add(down).add(left).add(right).sub(centre.mul(4));
    },
    numpy: (np, x) => {
      // It copies a view and adds the copies many times faster than it adds the views.
      const at = (i: number, j: number) => np.ascontiguousarray(x.slice(`${i}:${i + rows}`, `${j}:${j + columns}`));
      const copies = [...around(at), at(1, 1)];
      const [up, down, left, right, middle] = copies;
      using two = np.add(up, down);
      using three = np.add(two, left);
      using four = np.add(three, right);
      using centre = np.multiply(middle, 4);
      for (const copy of copies) copy.dispose();
      return np.subtract(four, centre);
    },
    onnx: (g, x) => {
      const at = (i: number, j: number) => g.slice(x, [i, j], [i + rows, j + columns]);
      return g.node("Sub", [g.node("Sum", around(at)), g.node("Mul", [at(1, 1), g.scalar(4)])]);
    },
  };
}

const rolledStencil = (shape: number[]): Task => ({
  name: "five-point stencil by roll",
  inputs: [shape],
  stridewise: eagerOrCompiled((_, x) =>
    x.roll(1, 0).add(x.roll(-1, 0)).add(x.roll(1, 1)).add(x.roll(-1, 1)).sub(x.mul(4)),
  ),
  tfjs: (tf, x) =>
    tf.tidy(() => {
      const rolled = (cut: number, dim: number) => tf.concat(tf.split(x, [cut, shape[dim] - cut], dim).reverse(), dim);
      const around = [0, 1].flatMap((dim) => [rolled(1, dim), rolled(shape[dim] - 1, dim)]);
      return tf.sub(tf.addN(around), tf.mul(x, 4));
    }),
});

const complexProduct = (values: number): Task => ({
  name: "complex product from real parts",
  inputs: [[values], [values], [values], [values]],
  stridewise: eagerOrCompiled((_, a, b, c, d) => [a.mul(c).sub(b.mul(d)), a.mul(d).add(b.mul(c))]),
  tfjs: (tf, a, b, c, d) => tf.tidy(() => [tf.sub(tf.mul(a, c), tf.mul(b, d)), tf.add(tf.mul(a, d), tf.mul(b, c))]),
  jax: (_, a, b, c, d) => [a.ref.mul(c.ref).sub(b.ref.mul(d.ref)), a.mul(d).add(b.mul(c))],
});

/** Chains that no peer has one operation for, beside those of the main suite. */
export const chains = (size: Size): Workload[] =>
  inGroup("chains", [rolledStencil([size(1024), size(1024)]), complexProduct(size(1024) * size(1024))]);

export const fused = (size: Size): Workload[] =>
  inGroup("fused", [
    softmax([size(1024), size(1024)]),
    layerNormChain([size(1024), size(1024)]),
    decay(size(1024) * size(1024)),
    stencil(size(1024), size(1024)),
  ]);
