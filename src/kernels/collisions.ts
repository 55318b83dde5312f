// What a backend needs to keep scattered sums from drifting.

import { isFloat } from "../core/dtypes.js";
import { countOf } from "../views/shape.js";
import { isHalf } from "./conversions.js";
import type { Axis, KernelOf } from "./kernel.js";

/** So many additions in a row lose less than 1e-5 of a float32 total. */
const SAFE_ADDITIONS = 512;

/**
 * Whether adding a scatter's values one by one, in the output's dtype, could drift or stall.
 * @example
 * ```ts
 * import { canDrift, defineProgram, scalar } from "stridewise/plugin";
 *
 * const [value, coordinates] = [scalar(0, "float32"), []];
 * const program = defineProgram({ kind: "scatter", inputs: [], outputs: ["float32"], value, coordinates, accumulate: true });
 * const outputs = [{ buffer: null, offset: 0, strides: [0], lookup: [] }];
 * console.log(canDrift({ program, shape: [10], outputs }), canDrift({ program, shape: [1e6], outputs })); // false true
 * ```
 * @category Kernels
 */
export function canDrift({ program, shape, outputs }: Scatter): boolean {
  const [dtype] = program.outputs;
  if (!program.accumulate || !isFloat(dtype)) return false;
  const colliding = countOf(shape.filter((_, d) => outputs[0].strides[d] === 0));
  return colliding > (isHalf(dtype) ? 1 : SAFE_ADDITIONS);
}

/** @inline */
type Scatter = Pick<KernelOf<"scatter", unknown>, "program" | "shape" | "outputs">;

/**
 * The steps through a dense buffer that has a cell for each cell of a scatter's output, in the same order.
 * @example
 * ```ts
 * import { shadowOf } from "stridewise/plugin";
 *
 * const outputs = [{ buffer: null, offset: 7, strides: [0, 2], lookup: [{ size: 5, stride: 100 }] }];
 * console.log(shadowOf({ shape: [9, 3], outputs })); // { length: 15, strides: [0, 1], lookup: [{ size: 5, stride: 3 }] }
 * ```
 * @category Kernels
 */
export function shadowOf({ shape, outputs: [output] }: Omit<Scatter, "program">): {
  length: number;
  strides: number[];
  lookup: Axis[];
} {
  const axes = [
    ...shape.map((size, d) => ({ size, stride: output.strides[d] })),
    ...output.lookup.map((axis) => ({ ...axis })),
  ];
  let length = 1;
  for (const axis of axes
    .filter(({ stride }) => stride !== 0)
    .sort((a, b) => Math.abs(a.stride) - Math.abs(b.stride))) {
    axis.stride = length;
    length *= axis.size;
  }
  return { length, strides: axes.slice(0, shape.length).map(({ stride }) => stride), lookup: axes.slice(shape.length) };
}
