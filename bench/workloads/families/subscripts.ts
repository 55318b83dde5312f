// NumPy's subscripts, distinct values, and the smaller functions of the array API.

import type { InputSpec, Task } from "../workload.js";

export function subscripts(rows: number, columns: number): Task[] {
  const shape = [rows, columns];
  const cells = rows * columns;
  const below = (bound: number, ...shape: number[]): InputSpec => ({ shape, dtype: "int32", range: [0, bound] });
  const exact: Task[] = [
    {
      name: "index by rows and columns",
      inputs: [shape, below(rows, cells), below(columns, cells)],
      stridewise: (sw, x, i, j) => sw.index(x, i, j),
      tfjs: (tf, x, i, j) => tf.tidy(() => tf.gatherND(x, tf.stack([i, j], 1))),
      jax: (_, x, i, j) => x.slice(i, j),
      numpy: (np, x, i, j) => np.vindex(x, i, j),
      onnx: (g, x, i, j) =>
        g.node("Gather", [
          g.reshape(x, [cells]),
          g.node("Add", [
            g.node("Mul", [g.node("Cast", [i], { to: 7 }), g.integers([columns])]),
            g.node("Cast", [j], { to: 7 }),
          ]),
        ]),
    },
    {
      name: "index by a list and a slice",
      inputs: [shape, below(rows, rows)],
      stridewise: (sw, x, i) => sw.index(x, i, "2:"),
      tfjs: (tf, x, i) => tf.tidy(() => tf.gather(tf.slice(x, [0, 2]), i)),
      jax: (_, x, i) => x.slice(i, [2]),
      numpy: (np, x, i) => np.vindex(x, i, "2:"),
      onnx: (g, x, i) => g.node("Gather", [g.slice(x, [0, 2], shape), i]),
    },
    {
      name: "index by a mask",
      inputs: [shape],
      stridewise: (sw, x) => sw.scope(() => sw.index(x, sw.gt(x, 0))),
      numpy(np, x) {
        using mask = np.greater(x, 0);
        return np.bindex(x, mask);
      },
      onnx: (g, x) => g.node("Compress", [x, g.reshape(g.node("Greater", [x, g.scalar(0)]), [cells])]),
    },
    {
      name: "indexPut under a mask",
      inputs: [shape],
      stridewise: (sw, x) => sw.scope(() => sw.indexPut(x, [sw.gt(x, 0)], 0)),
      tfjs: (tf, x) => tf.tidy(() => tf.where(tf.greater(x, 0), 0, x)),
      jax: (np, x) => np.where(np.greater(x.ref, 0), 0, x),
      numpy(np, x) {
        using mask = np.greater(x, 0);
        const result = x.copy();
        np.putmask(result, mask, [0]);
        return result;
      },
      onnx: (g, x) => g.node("Where", [g.node("Greater", [x, g.scalar(0)]), g.scalar(0), x]),
    },
    {
      name: "unique, with counts and inverse",
      inputs: [below(cells / 4, cells)],
      async stridewise(sw, x) {
        const { values, indices, inverse, counts } = await sw.unique(x);
        return [values, indices, inverse, counts];
      },
      numpy(np, x) {
        const { values, indices, inverse_indices, counts } = np.unique_all(x);
        return [values, indices, inverse_indices, counts];
      },
    },
  ];
  const rounded: Task[] = [
    {
      name: "indexPut, accumulating",
      inputs: [shape, below(rows, cells), below(columns, cells), [cells]],
      stridewise: (sw, x, i, j, values) => sw.indexPut(x, [i, j], values, { accumulate: true }),
      tfjs: (tf, x, i, j, values) => tf.tidy(() => tf.add(x, tf.scatterND(tf.stack([i, j], 1), values, shape))),
      onnx(g, x, i, j, values) {
        const columns = [i, j].map((each) => g.reshape(g.node("Cast", [each], { to: 7 }), [cells, 1]));
        return g.node("ScatterND", [x, g.node("Concat", columns, { axis: 1 }), values], { reduction: "add" });
      },
    },
    {
      name: "vecdot",
      inputs: [shape, shape],
      stridewise: (sw, a, b) => sw.vecdot(a, b),
      tfjs: (tf, a, b) => tf.tidy(() => tf.sum(tf.mul(a, b), 1)),
      jax: (np, a, b) => np.vecdot(a, b),
      numpy: (np, a, b) => np.vecdot(a, b),
      onnx: (g, a, b) => g.node("ReduceSum", [g.node("Mul", [a, b]), g.integers([1])], { keepdims: 0 }),
    },
    {
      name: "pow(7)",
      inputs: [shape],
      stridewise: (sw, x) => sw.pow(x, 7),
      tfjs: (tf, x) => tf.tidy(() => tf.pow(x, 7)),
      jax: (np, x) => np.power(x, 7),
      numpy: (np, x) => np.power(x, 7),
      onnx: (g, x) => g.node("Pow", [x, g.scalar(7)]),
    },
  ];
  return [...exact.map((task): Task => ({ ...task, compare: "equal" })), ...rounded];
}
