// Launches a scatter. To keep its sums from drifting, a backend may take time and memory for each cell of the output,
// so a few cells of a large output are summed in a compact copy.

import type { Storage } from "../../core/storage.js";
import { memoizeWeakly } from "../../kernels/cache.js";
import { canDrift, shadowOf } from "../../kernels/collisions.js";
import { counter, load } from "../../kernels/expr.js";
import type { Operand } from "../../kernels/kernel.js";
import type { ScatterProgram } from "../../kernels/program.js";
import { defineProgram } from "../../kernels/program.js";
import { schedule } from "../../kernels/traverse.js";
import { denseStrides } from "../../views/layout.js";
import type { Shape } from "../../views/shape.js";
import { countOf } from "../../views/shape.js";
import type { Call, LaunchSpec } from "../framework/call.js";

/** A compact copy pays once the output has so many times the cells of the loop. */
const SPARSE = 4;

interface Scatter extends Omit<LaunchSpec, "counters"> {
  readonly program: ScatterProgram;
  readonly inputs: readonly Operand<Storage>[];
}

/**
 * The steps of a compact sum. Of the cells that collide, one `claims` the place, and its position is their slot in the
 * copy. The other steps take the claims as one more input, and the tensor that they copy from as another.
 */
const stepsOf = memoizeWeakly((program: ScatterProgram) => {
  const { inputs, outputs, coordinates } = program;
  const [dtype] = outputs;
  // Claims count from 1, so that a load out of range gives no slot.
  const slot = [load(inputs.length, "int32", coordinates).sub(1)];
  const copying = { ...program, inputs: [...inputs, "int32" as const, dtype], accumulate: false };
  return {
    indices: schedule(coordinates).nodes.flatMap(({ op, value }) => (op === "load" ? [Number(value)] : [])),
    claim: defineProgram<"scatter">({ ...program, outputs: ["int32"], value: counter(0), accumulate: false }),
    fetch: defineProgram<"scatter">({
      ...copying,
      value: load(inputs.length + 1, dtype, coordinates),
      coordinates: slot,
    }),
    add: defineProgram<"scatter">({ ...program, inputs: [...inputs, "int32"], coordinates: slot }),
    store: defineProgram<"scatter">({ ...copying, value: load(inputs.length + 1, dtype, slot) }),
  };
});

/** Launches `scatter`, whose coordinates follow from its inputs and scalars. */
export function launchScatter(call: Call, scatter: Scatter): void {
  const { program, shape, inputs, outputs } = scatter;
  const cells = countOf(shape);
  if (cells === 0 || !canDrift(scatter) || shadowOf(scatter).length <= SPARSE * cells) {
    call.launch(scatter);
    return;
  }
  const [target] = outputs;
  const { indices, claim, fetch, add, store } = stepsOf(program);
  const varies = (d: number): boolean => indices.some((input) => inputs[input].strides[d] !== 0);
  const only = (list: Shape, keeps: (d: number) => boolean, otherwise: number): number[] =>
    list.map((item, d) => (keeps(d) ? item : otherwise));
  const temporary = (dtype: (typeof program.outputs)[0], like: Operand<Storage>): Operand<Storage> => {
    const { length, ...steps } = shadowOf({ shape, outputs: [like] });
    return { buffer: call.empty([length], dtype).storage, offset: 0, ...steps };
  };

  const isRival = (d: number): boolean => varies(d) && target.strides[d] === 0;
  const rivals = only(shape, isRival, 1);
  const claims = temporary("int32", { ...target, strides: only(target.strides, varies, 0) });
  const stride = Math.max(...target.lookup.map((axis) => Math.abs(axis.stride)), 1);
  const copy = temporary(program.outputs[0], { ...target, lookup: [{ size: countOf(rivals), stride }] });
  const counters = [{ offset: 1, strides: only(denseStrides(rivals), isRival, 0) }];
  call.launch({ ...scatter, program: claim, shape: only(shape, varies, 1), outputs: [claims], counters });
  call.launch({ ...scatter, program: fetch, inputs: [...inputs, claims, target], outputs: [copy] });
  call.launch({ ...scatter, program: add, inputs: [...inputs, claims], outputs: [copy] });
  call.launch({ ...scatter, program: store, inputs: [...inputs, claims, copy] });
}
