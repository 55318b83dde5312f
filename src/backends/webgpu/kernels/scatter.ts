// Indexed stores and additions, a thread for each cell. Cells that collide meet in atomics.

import type { KernelOf, Operand, ScatterProgram } from "../../../plugin.js";
import { canDrift, countOf, NONE, shadowOf } from "../../../plugin.js";
import type { Plan } from "../runtime/plan.js";
import { type GpuKernel, range, type Slot, type Source } from "../wgsl/module.js";
import type { Shader } from "../wgsl/shader.js";
import { clearing, passesOf, settling, spareBitsFor } from "./fixed-point.js";
import { withDims, withUsualRank } from "./geometry.js";
import { map } from "./map.js";

type Action = "add" | "raise" | "storeContended" | "storeHigh" | "storeLow";

function write(shader: Shader, kernel: GpuKernel, action: Action): Source {
  const { value, coordinates } = kernel.program as ScatterProgram;
  const [output] = shader.outputs;
  const indices = shader.indices();
  const { code, values } = shader.evaluate([value, ...coordinates], { indices });
  const { inside, shift } = output.lookUp(values.slice(1));
  return shader.finish(/* wgsl */ `
    let cell = group * ${shader.threads}u + thread;
    if (cell >= ${shader.arg("cells")}) { return; }
    ${shader.unflatten("cell", range(shader.rank))}
    ${code}
    if (${inside}) { ${output[action](`${output.at(indices)} + ${shift}`, values[0])} }`);
}

type Scatter = KernelOf<"scatter", Slot>;

function dispatch(plan: Plan, given: Scatter, action: Action): void {
  const kernel = withUsualRank(given);
  const cells = countOf(kernel.shape);
  plan.dispatch(kernel, { groups: Math.ceil(cells / plan.machine.threads), args: { cells } }, write, action);
}

function addInFixedPoint(plan: Plan, kernel: Scatter): void {
  const { program, shape, inputs } = kernel;
  const [target] = kernel.outputs;
  const { length, ...steps } = shadowOf(kernel);
  // One buffer holds the totals and the peaks, so that no pass binds more buffers than a plain one.
  const buffer = plan.scratch("int32", 3 * length);
  const [totals, peaks] = [0, 2 * length].map((offset): Operand<Slot> => ({ buffer, offset, ...steps }));
  const spareBits = spareBitsFor(countOf(shape.filter((_, d) => target.strides[d] === 0)));
  const { sizes, terms } = passesOf(program);
  const bare = { inner: 0, inputs: NONE, counters: NONE, scalars: NONE };
  const words = { buffer, offset: 0, strides: [1], lookup: NONE };
  map(plan, { ...bare, program: clearing(), shape: [3 * length], outputs: [words] });
  dispatch(plan, { ...kernel, program: sizes, outputs: [peaks] }, "raise");
  dispatch(plan, { ...kernel, program: terms(spareBits), inputs: [...inputs, peaks], outputs: [totals] }, "add");

  // The last pass loops over the target's own cells, in the order in which they lie.
  const stridesOf = ({ strides, lookup }: Operand<Slot>): number[] => [
    ...strides,
    ...lookup.map(({ stride }) => stride),
  ];
  const [extents, dense] = [[...shape, ...target.lookup.map(({ size }) => size)], stridesOf(totals)];
  const dims = range(dense.length)
    .filter((d) => dense[d] !== 0)
    .sort((a, b) => dense[b] - dense[a]);
  const operands = [target, totals, peaks].map((operand) => ({
    ...operand,
    strides: stridesOf(operand),
    lookup: NONE,
  }));
  const last = { ...bare, program: settling(program.outputs[0], spareBits), shape: extents };
  map(plan, withDims({ ...last, inputs: operands, outputs: [operands[0]] }, dims));
}

export function scatter(plan: Plan, kernel: Scatter): void {
  const { accumulate, outputs } = kernel.program;
  if (canDrift(kernel)) addInFixedPoint(plan, kernel);
  else if (accumulate) dispatch(plan, kernel, "add");
  else if (outputs[0] !== "int64") dispatch(plan, kernel, "storeContended");
  else for (const action of ["storeHigh", "storeLow"] as const) dispatch(plan, kernel, action);
}
