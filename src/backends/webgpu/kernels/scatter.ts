// Indexed stores and additions, a thread for each cell. Cells that collide meet in atomics.

import type { KernelOf, Operand, ScatterProgram } from "../../../plugin.js";
import { canDrift, countOf, NONE, shadowOf } from "../../../plugin.js";
import type { Plan } from "../runtime/plan.js";
import { type GpuKernel, range, type Slot, type Source } from "../wgsl/module.js";
import type { Shader } from "../wgsl/shader.js";
import { clearing, passesOf, settling, spareBitsFor } from "./fixed-point.js";
import { withDims, withUsualRank } from "./geometry.js";
import { map, mapPart } from "./map.js";

type Action = "add" | "raise" | "storeContended" | "storeHigh" | "storeLow";

/** The places from `first` up to `end` of an output that is dense. */
interface Part {
  readonly first: number;
  readonly end: number;
}

/** If it `isPartial`, it leaves out the cells that land outside a {@link Part}. */
function write(shader: Shader, kernel: GpuKernel, action: Action, isPartial: boolean): Source {
  const { value, coordinates } = kernel.program as ScatterProgram;
  const [output] = shader.outputs;
  const indices = shader.indices();
  const { code, values } = shader.evaluate([value, ...coordinates], { indices });
  const { inside, shift } = output.lookUp(values.slice(1));
  const skipOtherParts = (): string => /* wgsl */ `
    let place = at - ${output.at([])};
    if (place < ${shader.arg("first")} || place >= ${shader.arg("end")}) { return; }`;
  return shader.finish(/* wgsl */ `
    let cell = group * ${shader.threads}u + thread;
    if (cell >= ${shader.arg("cells")}) { return; }
    ${shader.unflatten("cell", range(shader.rank))}
    ${code}
    let at = ${output.at(indices)} + ${shift};
    ${isPartial ? skipOtherParts() : ""}
    if (${inside}) { ${output[action]("at", values[0])} }`);
}

type Scatter = KernelOf<"scatter", Slot>;

function dispatch(plan: Plan, given: Scatter, action: Action, part?: Part): void {
  const kernel = withUsualRank(given);
  const cells = countOf(kernel.shape);
  const pass = { groups: Math.ceil(cells / plan.machine.threads), args: { cells, ...part } };
  plan.dispatch(kernel, pass, write, action, part !== undefined);
}

/** The fields of a map that has no inputs. */
const BARE = { inner: 0, inputs: NONE, counters: NONE, scalars: NONE };

/** The map that adds `totals` to the output of `kernel`. It visits that output's cells in the order of the totals. */
function settlingOf(
  { program, shape, outputs: [target] }: Scatter,
  totals: Operand<Slot>,
  peaks: Operand<Slot>,
  spareBits: number,
): KernelOf<"map", Slot> {
  const inputs = [target, totals, peaks].map((operand) => ({
    ...operand,
    strides: [...operand.strides, ...operand.lookup.map(({ stride }) => stride)],
    lookup: NONE,
  }));
  const dense = inputs[1].strides;
  const dims = range(dense.length)
    .filter((d) => dense[d] !== 0)
    .sort((a, b) => dense[b] - dense[a]);
  const extents = [...shape, ...target.lookup.map(({ size }) => size)];
  const settle = settling(program.outputs[0], spareBits);
  return withDims({ ...BARE, program: settle, shape: extents, inputs, outputs: [inputs[0]] }, dims);
}

/** Two words for a place's total, and one for its peak. */
const PLACE_WORDS = 3;

/** The totals take more room than the output does. If that is more than a buffer has, they are found part by part. */
function addInFixedPoint(plan: Plan, kernel: Scatter): void {
  const { program, shape, inputs } = kernel;
  const { length, ...steps } = shadowOf(kernel);
  const room = Math.min(length, Math.floor(plan.machine.memory.pool.limit / (4 * PLACE_WORDS)));
  // One buffer holds the totals and the peaks, so that no pass binds more buffers than a plain one.
  const buffer = plan.scratch("int32", PLACE_WORDS * room);
  const words = { buffer, offset: 0, strides: [1], lookup: NONE };
  const spareBits = spareBitsFor(countOf(shape.filter((_, d) => kernel.outputs[0].strides[d] === 0)));
  const { sizes, terms } = passesOf(program);
  for (let first = 0; first < length; first += room) {
    const end = Math.min(first + room, length);
    const part = room < length ? { first, end } : undefined;
    const [totals, peaks] = [0, 2 * room].map((start): Operand<Slot> => ({ buffer, offset: start - first, ...steps }));
    map(plan, { ...BARE, program: clearing(), shape: [PLACE_WORDS * room], outputs: [words] });
    dispatch(plan, { ...kernel, program: sizes, outputs: [peaks] }, "raise", part);
    dispatch(
      plan,
      { ...kernel, program: terms(spareBits), inputs: [...inputs, peaks], outputs: [totals] },
      "add",
      part,
    );
    mapPart(plan, settlingOf(kernel, totals, peaks, spareBits), first, end);
  }
}

export function scatter(plan: Plan, kernel: Scatter): void {
  const { accumulate, outputs } = kernel.program;
  if (canDrift(kernel)) addInFixedPoint(plan, kernel);
  else if (accumulate) dispatch(plan, kernel, "add");
  else if (outputs[0] !== "int64") dispatch(plan, kernel, "storeContended");
  else for (const action of ["storeHigh", "storeLow"] as const) dispatch(plan, kernel, action);
}
