// Elementwise kernels. Threads follow the output, four cells each where it can be stored as vectors. An input that
// lies the other way is read along its own rows into a tile of workgroup memory, and handed over there.

import type { KernelOf, MapProgram } from "../../../plugin.js";
import { countOf } from "../../../plugin.js";
import type { Pass, Plan } from "../runtime/plan.js";
import { type GpuKernel, range, type Slot, type Source, unroll } from "../wgsl/module.js";
import type { Shader } from "../wgsl/shader.js";
import { accessAlong, isSmall, runsIn, withDims, withUsualRank } from "./geometry.js";

const TILE = 32;
/** Each row of a tile is one cell longer, so that a column lies in 32 different banks. */
const PITCH = TILE + 1;
/** As many tiles of 32-bit words as fit in the 16 KiB that every device has. */
const MOST_TILES = 3;
/** A tile is not worth it unless both of its sides are at least this long. */
const LEAST_SIDE = 8;

function writeRuns(shader: Shader, { program }: GpuKernel, width: number): Source {
  const { rank } = shader;
  const run = shader.evaluateRun((program as MapProgram).values, width, { indices: shader.indices() });
  return shader.finish(/* wgsl */ `
    let run = ${shader.arg("firstRun")} + group * ${shader.threads}u + thread;
    if (run >= ${shader.arg("endRun")}) { return; }
    ${shader.unflatten("run", range(rank), { [rank - 1]: width })}
    ${run.code}
    ${shader.storeRun(run)}`);
}

/** A thread for each run from `firstRun` up to `endRun`. */
function passOver({ machine }: Plan, firstRun: number, endRun: number): Pass {
  return { groups: Math.ceil((endRun - firstRun) / machine.threads), args: { firstRun, endRun } };
}

/** The `staged` inputs are contiguous along the last dim but one. */
function writeTiles(shader: Shader, { program }: GpuKernel, ...staged: number[]): Source {
  const [down, across] = [shader.rank - 2, shader.rank - 1];
  const cellAt = (row: string, column: string): string[] =>
    shader.indices().with(down, `(i${down} + ${row})`).with(across, `(i${across} + ${column})`);
  const tileOf = (input: number): string =>
    shader.declare(
      `tile${input}`,
      `var<workgroup> tile${input}: array<${shader.inputs[input].type}, ${TILE * PITCH}>;`,
    );
  const stage = (input: number): string => {
    const port = shader.inputs[input];
    return `${tileOf(input)}[near * ${PITCH}u + far] = ${port.load(port.at(cellAt("near", "far")))};`;
  };
  const loaded = shader.inputs.map((_, i) => (staged.includes(i) ? `${tileOf(i)}[far * ${PITCH}u + near]` : undefined));
  const run = shader.evaluateRun((program as MapProgram).values, 1, { indices: cellAt("far", "near"), loaded });
  const eachLine = `for (var far = thread / ${TILE}u; far < ${TILE}u; far += ${shader.threads / TILE}u)`;
  return shader.finish(/* wgsl */ `
    ${shader.unflatten("group", range(shader.rank), { [down]: TILE, [across]: TILE })}
    let near = thread % ${TILE}u;
    ${eachLine} {
      if (i${down} + near < ${shader.size(down)} && i${across} + far < ${shader.size(across)}) {
        ${unroll(staged, stage)}
      }
    }
    workgroupBarrier();
    ${eachLine} {
      if (i${down} + far < ${shader.size(down)} && i${across} + near < ${shader.size(across)}) {
        ${run.code}
        ${shader.storeRun(run)}
      }
    }`);
}

/** The dim along which some inputs are contiguous although the loop's last is another, and those inputs. */
function findTransposed({ program, shape, inputs }: GpuKernel): { dim: number; staged: number[] } | undefined {
  const last = shape.length - 1;
  if (shape[last] < LEAST_SIDE) return undefined;
  for (let dim = last - 1; dim >= 0; dim--) {
    const staged = range(inputs.length).filter((input) => {
      const { strides, lookup } = inputs[input];
      return lookup.length === 0 && Math.abs(strides[dim]) === 1 && Math.abs(strides[last]) >= LEAST_SIDE;
    });
    const room = staged.some((input) => program.inputs[input] === "int64") ? 1 : MOST_TILES;
    if (staged.length > 0 && shape[dim] >= LEAST_SIDE) return { dim, staged: staged.slice(0, room) };
  }
  return undefined;
}

export function map(plan: Plan, given: KernelOf<"map", Slot>): void {
  const kernel = withUsualRank(given);
  const { shape, inputs } = kernel;
  const last = shape.length - 1;
  const transposed = isSmall(kernel) ? undefined : findTransposed(kernel);
  if (transposed) {
    const { dim, staged } = transposed;
    const tiled = withDims(kernel, [...range(last).filter((other) => other !== dim), dim, last]);
    const groups = countOf(tiled.shape.map((size, d) => (d < last - 1 ? size : Math.ceil(size / TILE))));
    plan.dispatch(tiled, { groups }, writeTiles, ...staged);
    return;
  }
  const access = isSmall(kernel) ? [] : accessAlong(kernel, () => last);
  const width = access.length > 0 && access.slice(inputs.length).every((way) => way === "quad") ? 4 : 1;
  const runs = runsIn(shape, width);
  plan.dispatch(kernel, { ...passOver(plan, 0, runs), access: width === 4 ? access : [] }, writeRuns, width);
}

/** Like {@link map}, for only the cells from `first` up to `end`, counted in row-major order. */
export function mapPart(plan: Plan, kernel: KernelOf<"map", Slot>, first: number, end: number): void {
  plan.dispatch(withUsualRank(kernel), passOver(plan, first, end), writeRuns, 1);
}
