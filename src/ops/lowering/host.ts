// Routines of the main entry: loops over typed arrays, for work that the kernel kinds can only do by sorting.

import type { StoredArray } from "../../core/dtypes.js";
import type { Storage } from "../../core/storage.js";
import type { Tensor } from "../../core/tensor.js";
import type { Fault } from "../../kernels/backend.js";
import type { Kernel, Operand } from "../../kernels/kernel.js";
import type { RoutineProgram } from "../../kernels/routine.js";
import { forEachPlace } from "../../views/layout.js";
import { upTo } from "../../views/shape.js";
import { type Call, type LaunchSpec, stepping } from "../framework/call.js";

/** One item of an operand, as a matrix. The code is the same for every typed array. */
export interface Item {
  readonly data: Float64Array;
  start: number;
  readonly rows: number;
  readonly rowStep: number;
  readonly columns: number;
  readonly columnStep: number;
}

/** Whether the host can work on `x` where it lies. */
export const isOnHost = ({ storage: { device } }: Tensor): boolean => device.backend.expose !== undefined;

/**
 * Makes the function that launches `run` for each item: the last `rank` dims of the outputs and then of the inputs,
 * which have one batch shape. A vector has only rows.
 */
export function hostRoutine(
  name: string,
  rank: 1 | 2,
  run: (items: Item[], scalars: number[]) => Fault,
): (call: Call, outputs: Tensor[], inputs: Tensor[], more: Partial<LaunchSpec>) => void {
  const runAll = ({ shape, inputs, outputs, scalars }: Kernel<StoredArray>): Fault => {
    const operands = outputs.concat(inputs);
    const items = operands.map(
      ({ buffer, lookup: [down, across = down] }): Item => ({
        data: buffer as Float64Array,
        start: 0,
        rows: down.size | 0,
        rowStep: down.stride | 0,
        columns: across.size | 0,
        columnStep: across.stride | 0,
      }),
    );
    let fault: Fault = 0;
    forEachPlace(shape, operands, (starts) => {
      for (let i = 0; i < items.length; i++) items[i].start = starts[i] | 0;
      fault ||= run(items, scalars as number[]);
    });
    return fault;
  };
  return (call, outputs, inputs, more) => {
    const shape = inputs[0].layout.shape.slice(0, -rank);
    const item = upTo(rank).map((d) => shape.length + d);
    const operands = (all: Tensor[]): Operand<Storage>[] =>
      all.map((x) => stepping(x, x.strides.slice(0, -rank), item));
    const [from, to] = [inputs, outputs].map((all) => all.map((x) => x.storage.dtype));
    const key = `${name} ${from} ${to}`;
    const program: RoutineProgram = {
      kind: "routine",
      key,
      canFault: "faults" in more,
      inputs: from,
      outputs: to,
      run: runAll,
    };
    call.launch({ program: program as never, shape, inputs: operands(inputs), outputs: operands(outputs), ...more });
  };
}
