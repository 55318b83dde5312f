// The engine of `cpu`: the reference kernels, and a loop for rotations. It also serves as the host function.

import type { StoredArray } from "../../core/dtypes.js";
import { deviceNamed } from "../../core/registry.js";
import type { HostArray } from "../../extend/declaration.js";
import { mapValues } from "../../extend/fields.js";
import { Steps } from "../../extend/steps.js";
import { View } from "../../extend/view.js";
import type { Fault } from "../../kernels/backend.js";
import { denseStrides } from "../../views/layout.js";
import type { HostEngine, Rotations } from "./engine.js";

function rotate(target: View, rotations: Rotations): void {
  const [cells, angles] = [target.buffer, rotations.angles.buffer] as Float64Array[];
  const [columns, starts] = [rotations.columns.buffer, rotations.starts.buffer] as Int32Array[];
  const [[rows], [, pitch]] = [target.shape, target.strides];
  for (let item = 0; item < rotations.count; item++) {
    const { offset } = target.item(rotations.first + item);
    for (let at = 2 * starts[item]; at < 2 * starts[item + 1]; at += 2) {
      const [p, q, c, s] = [offset + pitch * columns[at], offset + pitch * columns[at + 1], angles[at], angles[at + 1]];
      for (let i = 0; i < rows; i++) {
        const x = cells[p + i];
        cells[p + i] = c * x + s * cells[q + i];
        cells[q + i] = c * cells[q + i] - s * x;
      }
    }
  }
}

/** The engine for the steps of `cpu`. */
export function cpuEngine(steps: Steps): HostEngine {
  return { steps, pitchOf: (rows) => rows, array: ({ buffer }) => buffer as StoredArray, rotate };
}

/** Runs an implementation for `cpu` on the arrays of a host function. */
export function onHost<K extends string>(
  arrays: Readonly<Record<K, HostArray>>,
  run: (views: Readonly<Record<K, View>>, steps: Steps) => Fault,
): Fault {
  const views = mapValues<HostArray, View>(
    arrays,
    ({ data, dtype, shape }) =>
      new View(data, dtype, { offset: 0, batch: [], batchStrides: [], shape, strides: denseStrides(shape) }),
  );
  const steps = new Steps(deviceNamed("linalg", "cpu").backend, []);
  return steps.complete(() => run(views as Record<K, View>, steps)) as Fault;
}
