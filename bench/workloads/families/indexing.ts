// Joining, padding, gathering and scattering.

import type { Tensor1D, Tensor3D } from "@tensorflow/tfjs-core";
import type { InputSpec, Task } from "../workload.js";

export function indexing(rows: number, columns: number): Task[] {
  const shape = [rows, columns];
  const indices = (shape: number[], bound: number): InputSpec => ({ shape, dtype: "int32", range: [0, bound] });
  const border: [number, number][] = [
    [2, 2],
    [2, 2],
  ];
  const shift: [number, number][] = [
    [1, 0],
    [3, 0],
  ];
  const copies: Task[] = [
    {
      name: "cat along dim 1",
      inputs: [shape, shape],
      stridewise: (sw, a, b) => sw.cat([a, b], 1),
      tfjs: (tf, a, b) => tf.concat([a, b], 1),
      jax: (np, a, b) => np.concatenate([a, b], 1),
      numpy: (np, a, b) => np.concatenate([a, b], 1),
      onnx: (g, a, b) => g.node("Concat", [a, b], { axis: 1 }),
    },
    {
      name: "repeat",
      inputs: [shape],
      stridewise: (sw, x) => sw.repeat(x, [2, 2]),
      tfjs: (tf, x) => tf.tile(x, [2, 2]),
      jax: (np, x) => np.tile(x, [2, 2]),
      numpy: (np, x) => np.tile(x, [2, 2]),
      onnx: (g, x) => g.node("Tile", [x, g.integers([2, 2])]),
    },
    {
      name: "pad",
      inputs: [shape],
      stridewise: (sw, x) => sw.pad(x, [2, 2, 2, 2]),
      tfjs: (tf, x) => tf.pad(x, border),
      jax: (np, x) => np.pad(x, border),
      numpy: (np, x) => np.pad(x, 2),
      onnx: (g, x) => g.node("Pad", [x, g.integers([2, 2, 2, 2])]),
    },
    {
      name: "pad by reflection",
      inputs: [shape],
      stridewise: (sw, x) => sw.pad(x, [2, 2, 2, 2], { mode: "reflect" }),
      tfjs: (tf, x) => tf.mirrorPad(x, border, "reflect"),
      onnx: (g, x) => g.node("Pad", [x, g.integers([2, 2, 2, 2])], { mode: "reflect" }),
    },
    {
      name: "roll",
      inputs: [shape],
      stridewise: (sw, x) => sw.roll(x, [3], [1]),
      jax: (np, x) => np.roll(x, 3, 1),
      numpy: (np, x) => np.roll(x, 3, 1),
    },
    {
      name: "translate",
      inputs: [shape],
      stridewise: (sw, x) => sw.translate(x, [1, 3]),
      tfjs: (tf, x) => tf.tidy(() => tf.pad(tf.slice(x, [0, 0], [rows - 1, columns - 3]), shift)),
      jax: (np, x) => np.pad(x.slice([0, rows - 1], [0, columns - 3]), shift),
      onnx: (g, x) => g.node("Pad", [x, g.integers([1, 3, -1, -3])]),
    },
    {
      name: "tril",
      inputs: [shape],
      stridewise: (sw, x) => sw.tril(x),
      jax: (np, x) => np.tril(x),
      numpy: (np, x) => np.tril(x),
      onnx: (g, x) => g.node("Trilu", [x], { upper: 0 }),
    },
    {
      name: "scale to twice the size",
      inputs: [shape],
      stridewise: (sw, x) => sw.scale(x, [2 * rows, 2 * columns]),
      tfjs: (tf, x) =>
        tf.tidy(() => tf.image.resizeNearestNeighbor(tf.expandDims<Tensor3D>(x, 2), [2 * rows, 2 * columns])),
      jax: (np, x) => np.repeat(np.repeat(x, 2, 0), 2, 1),
      onnx: (g, x) => g.node("Resize", [x, "", "", g.integers([2 * rows, 2 * columns])]),
    },
    {
      name: "indexSelect of rows",
      inputs: [shape, indices([rows], rows)],
      stridewise: (sw, x, index) => sw.indexSelect(x, 0, index),
      tfjs: (tf, x, index) => tf.gather(x, index),
      jax: (np, x, index) => np.take(x, index, 0),
      numpy: (np, x, index) => np.take(x, index, 0),
      onnx: (g, x, index) => g.node("Gather", [x, index]),
    },
    {
      name: "gather along rows",
      inputs: [shape, indices(shape, columns)],
      stridewise: (sw, x, index) => sw.gather(x, 1, index),
      // Its wasm backend gathers wrongly with `batchDims`, so this gathers from the flattened rows.
      tfjs: (tf, x, index) =>
        tf.tidy(() => {
          const starts = tf.expandDims(tf.range(0, rows * columns, columns, "int32"), 1);
          return tf.gather(tf.reshape(x, [-1]), tf.add(index, starts));
        }),
      jax: (np, x, index) => np.takeAlongAxis(x, index, 1),
      numpy: (np, x, index) => np.take_along_axis(x, index, 1),
      onnx: (g, x, index) => g.node("GatherElements", [x, index], { axis: 1 }),
    },
    {
      name: "oneHot",
      inputs: [indices([rows], columns)],
      stridewise: (sw, index) => sw.oneHot(index, columns, { dtype: "int32" }),
      tfjs: (tf, index) => tf.oneHot(index, columns),
      jax: (np, index) => np.nn.oneHot(index, columns),
    },
    ...[4, 256].map(
      (bins): Task => ({
        name: `bincount, ${bins} bins`,
        inputs: [indices([rows * columns], bins)],
        stridewise: (sw, index) => sw.bincount(index, { length: bins }),
        tfjs: (tf, index) => tf.tidy(() => tf.bincount(index as Tensor1D, tf.tensor1d([]), bins)),
        numpy: (np, index) => np.bincount(index, undefined, bins),
      }),
    ),
  ];
  const sums: Task[] = [
    {
      name: "scatterAdd along rows",
      inputs: [shape, indices(shape, columns), shape],
      stridewise: (sw, x, index, source) => sw.scatterAdd(x, 1, index, source),
      onnx: (g, x, index, source) => g.node("ScatterElements", [x, index, source], { axis: 1, reduction: "add" }),
    },
    {
      name: "indexAdd of rows",
      inputs: [shape, indices([rows], rows), shape],
      stridewise: (sw, x, index, source) => sw.indexAdd(x, 0, index, source),
      tfjs: (tf, x, index, source) => tf.tidy(() => tf.add(x, tf.scatterND(tf.expandDims(index, 1), source, shape))),
    },
  ];
  return [...copies.map((task): Task => ({ ...task, compare: "equal" })), ...sums];
}
