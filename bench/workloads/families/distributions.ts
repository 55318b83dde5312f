// Random numbers of named distributions. numpy-ts draws `float64` only.

import type { JaxRecipe, Task } from "../workload.js";

export function distributions(rows: number, columns: number): Task[] {
  const shape = [rows, columns];
  // The input only gives the shape, and jax-js something to derive its key from at run time.
  const keyed =
    (draw: JaxRecipe): JaxRecipe =>
    (np, x) =>
      draw(np, np.random.key(x.slice(0, 0).astype(np.uint32)));
  const tasks: Omit<Task, "inputs">[] = [
    {
      name: "normal",
      stridewise: (sw) => sw.normal(3, 2, shape),
      tfjs: (tf) => tf.randomNormal(shape, 3, 2),
      numpy: (np) => np.random.normal(3, 2, shape),
      jax: keyed((np, key) => np.random.normal(key, shape).mul(2).add(3)),
      onnx: (g, x) => g.node("Add", [g.node("Mul", [g.node("RandomNormalLike", [x]), g.scalar(2)]), g.scalar(3)]),
    },
    {
      name: "uniform",
      stridewise: (sw) => sw.uniform(0, 5, shape),
      tfjs: (tf) => tf.randomUniform(shape, 0, 5),
      numpy: (np) => np.random.uniform(0, 5, shape),
      jax: keyed((np, key) => np.random.uniform(key, shape, { maxval: 5 })),
      onnx: (g, x) => g.node("Mul", [g.node("RandomUniformLike", [x]), g.scalar(5)]),
    },
    {
      name: "bernoulli",
      stridewise: (sw) => sw.bernoulli(0.3, shape),
      numpy: (np) => np.random.binomial(1, 0.3, shape),
      jax: keyed((np, key) => np.random.bernoulli(key, 0.3, shape)),
      onnx: (g, x) => g.node("Cast", [g.node("Less", [g.node("RandomUniformLike", [x]), g.scalar(0.3)])], { to: 1 }),
    },
    {
      name: "exponential",
      stridewise: (sw) => sw.exponential(2, shape),
      numpy: (np) => np.random.exponential(0.5, shape),
      jax: keyed((np, key) => np.random.exponential(key, shape).mul(0.5)),
    },
    ...[4, 100].map(
      (rate): Omit<Task, "inputs"> => ({
        name: `poisson of rate ${rate}`,
        stridewise: (sw) => sw.poisson(rate, shape),
        numpy: (np) => np.random.poisson(rate, shape),
      }),
    ),
    {
      name: "gamma",
      stridewise: (sw) => sw.gamma(2.5, 2, shape),
      tfjs: (tf) => tf.randomGamma(shape, 2.5, 0.5),
      numpy: (np) => np.random.gamma(2.5, 0.5, shape),
    },
  ];
  return tasks.map((task) => ({ ...task, inputs: [shape], compare: "moments" }));
}
