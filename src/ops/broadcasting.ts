// Views of several tensors that have one shape.

import { show } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import type { Shape } from "../views/shape.js";
import { broadcastShapes as broadcastPair } from "../views/shape.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";

function jointShape(op: string, shapes: readonly unknown[]): Shape {
  return shapes.reduce<Shape>((joint, shape) => broadcastPair(op, joint, arg.shape(op, "each shape", shape)), []);
}

/**
 * The shape that all of `shapes` broadcast to.
 *
 * @example
 * ```ts
 * console.log(sw.broadcastShapes([2, 1], [3], [])); // [2, 3]
 * ```
 * @throws {@link TensorError} if they do not broadcast.
 * @category Views
 */
export function broadcastShapes(...shapes: Shape[]): Shape {
  return jointShape("broadcastShapes", shapes);
}

/**
 * Views of `tensors`, each expanded to the shape that they all broadcast to.
 *
 * @example
 * ```ts
 * const [a, b] = sw.broadcastTensors([sw.zeros([2, 1]), sw.zeros([3])]);
 * console.log(a.shape, b.shape); // [2, 3] [2, 3]
 * ```
 * @throws {@link TensorError} if they do not broadcast.
 * @category Views
 */
export const broadcastTensors: <X extends readonly Tensor[]>(tensors: readonly [...X]) => [...X] = operation({
  name: "broadcastTensors",
  positional: { tensors: arg.anyTensors },
  run({ tensors }, { op }) {
    const shape = jointShape(
      op,
      tensors.map((x) => x.shape),
    );
    return tensors.map((x) => x.expand(shape));
  },
});

/**
 * The options of {@link meshgrid}.
 * @category Options
 */
export interface MeshgridOptions {
  /** With `"ij"`, the default, vector `i` runs along dim `i`. `"xy"`, as in NumPy, swaps the first two dims. */
  readonly indexing?: "ij" | "xy" | undefined;
}

/**
 * Makes coordinate grids from vectors, as views. Vectors `[m]` and `[n]` give two tensors `[m, n]`: the first varies
 * along dim 0, and the second along dim 1. More vectors add more dims.
 *
 * @example
 * ```ts
 * const [rows, columns] = sw.meshgrid([sw.arange(2), sw.arange(3)]);
 * console.log(rows.toArray(), columns.toArray()); // [[0, 0, 0], [1, 1, 1]] [[0, 1, 2], [0, 1, 2]]
 * ```
 * @throws {@link TensorError} if a tensor has more than one dim.
 * @category Views
 */
export const meshgrid: <X extends readonly Tensor[]>(tensors: readonly [...X], options?: MeshgridOptions) => [...X] =
  operation({
    name: "meshgrid",
    positional: { tensors: arg.anyTensors },
    options: { indexing: arg.optional(arg.oneOf("ij", "xy")) },
    run({ tensors, indexing }, call) {
      const lines = tensors.map((x, i) => {
        if (x.ndim > 1) call.refuse(`shape ${show(x.shape)} is not a vector; flatten it`);
        const dim = indexing === "xy" && i < 2 && tensors.length > 1 ? 1 - i : i;
        return x.view(tensors.map((_, d) => (d === dim ? x.numel : 1)));
      });
      return broadcastTensors(lines);
    },
  });
