// Reductions. A row is shared by some of a workgroup's threads, its lanes. Each takes a few dozen steps at most,
// a tree merges the lanes, and further passes merge the workgroups, so that float sums do not drift.

import type { ReduceProgram } from "../../../plugin.js";
import { countOf } from "../../../plugin.js";
import type { Plan } from "../runtime/plan.js";
import { UNTILED } from "../runtime/watchdog.js";
import { type GpuKernel, range, type Source, unroll } from "../wgsl/module.js";
import type { Access } from "../wgsl/port.js";
import type { Shader } from "../wgsl/shader.js";
import { State } from "../wgsl/state.js";
import { accessAlong, isSmall, liesAcrossRows, outerShape, powerOfTwo, runsIn, withUsualRank } from "./geometry.js";
import { type Reduction, split } from "./partials.js";

/** The most and, where there is a choice, the fewest steps that a thread takes. */
const MOST_STEPS = 64;
const FEWEST_STEPS = 8;
/** Enough workgroups to keep a large GPU busy. */
const BUSY_GROUPS = 512;
/** The fewest rows side by side in a workgroup: their cells fill the 32 bytes that a GPU fetches at least. */
const LEAST_HEIGHT = 8;
/** With more slots than this, the lanes' states may not fit in 16 KiB of workgroup memory. */
const MOST_SHARED_SLOTS = 4;

/** How the lanes of a row lie in a workgroup, and so how they are merged. */
type Teamwork = "alone" | "along" | "subgroups" | "across";

function mergeLanes(shader: Shader, state: State, teamwork: Teamwork): string {
  if (teamwork === "alone") return "";
  const states = shader.declare("states", `var<workgroup> states: array<${state.type}, ${shader.threads}>;`);
  if (teamwork === "subgroups") {
    return /* wgsl */ `
      for (var gap = 1u; gap < min(lanes, subgroup_size); gap *= 2u) {
        state = ${state.merge("state", state.shuffled("state", "gap"))};
      }
      if (lanes > subgroup_size) {
        ${states}[thread] = state;
        workgroupBarrier();
        if (lane == 0u) {
          for (var other = subgroup_size; other < lanes; other += subgroup_size) {
            state = ${state.merge("state", `${states}[thread + other]`)};
          }
        }
      }`;
  }
  return /* wgsl */ `
    for (var gap = lanes / 2u; gap > 0u; gap /= 2u) {
      if (lane >= gap && lane < 2u * gap) { ${states}[thread] = state; }
      workgroupBarrier();
      if (lane < gap) {
        state = ${state.merge("state", `${states}[thread + gap${teamwork === "across" ? " * height" : ""}]`)};
      }
    }`;
}

function write(shader: Shader, kernel: GpuKernel, teamwork: Teamwork, width: number): Source {
  const { element, fold, finish } = kernel.program as ReduceProgram;
  const state = new State(shader, fold);
  const outer = range(shader.rank);
  const inner = outer.splice(shader.rank - kernel.inner);
  const [rows, steps, chunkSteps] = ["rows", "steps", "chunkSteps"].map((name) => shader.arg(name));
  const run = shader.evaluateRun(element, width, { indices: shader.indices() });
  const [a, b, c, d] = run.lanes.map((_, lane) => `element${lane}`);
  const end = shader.evaluateRun(finish, 1, { indices: shader.indices(outer.length), state: state.slots("state") });
  const body = /* wgsl */ `
    let lanes = ${teamwork === "alone" ? "1u" : shader.arg("lanes")};
    let height = ${shader.threads}u / lanes;
    let lane = ${teamwork === "across" ? "thread / height" : "thread % lanes"};
    let chunk = group / ${shader.arg("tiles")};
    let row = (group - chunk * p.tiles) * height + ${teamwork === "across" ? "thread % height" : "thread / lanes"};
    ${shader.unflatten("row", outer)}
    var state = ${state.identity};
    let end = select(0u, min(${steps}, (chunk + 1u) * ${chunkSteps}), row < ${rows});
    for (var step = chunk * ${chunkSteps} + lane; step < end; step += lanes) {
      ${shader.unflatten("step", inner, { [shader.rank - 1]: width })}
      ${run.code}
      ${unroll(run.lanes, ({ values, live }, lane) => `let element${lane} = ${state.of(values, live)};`)}
      state = ${state.merge("state", width === 1 ? a : state.merge(state.merge(a, b), state.merge(c, d)))};
    }
    ${mergeLanes(shader, state, teamwork)}
    if (lane == 0u && row < ${rows}) {
      ${end.code}
      ${shader.storeRun(end, `chunk * ${rows}`)}
    }`;
  return shader.finish(body, { subgroups: teamwork === "subgroups" });
}

/** How a reduction's threads are laid over its cells. */
interface Arrangement {
  readonly teamwork: Teamwork;
  readonly rows: number;
  readonly lanes: number;
  /** The workgroups that cover one chunk of every row. */
  readonly tiles: number;
  /** The cells that a thread takes in one step, and how many such steps cover a row. */
  readonly width: number;
  readonly steps: number;
  readonly access: readonly Access[];
}

function arrange({ machine }: Plan, kernel: Reduction, mostCells = Infinity): Arrangement {
  const { threads } = machine;
  const { shape, inner, inputs, program } = kernel;
  const rows = countOf(outerShape(kernel));
  const across = liesAcrossRows(kernel);
  const last = shape.length - 1;
  const access = across || isSmall(kernel) ? [] : accessAlong(kernel, () => last).slice(0, inputs.length);
  // Across rows, four cells a step are four loads under way at once. That hides latency as four lanes would, but
  // needs no barrier.
  const width = access.includes("quad") || (across && !isSmall(kernel) && shape[last] > 2) ? 4 : 1;
  const steps = runsIn(shape.slice(-inner), width);
  const shared = Math.min(steps, mostCells / width);
  // Across rows, a thread's loads lie beside its neighbours' anyway, so lanes only fill what the rows leave idle.
  const mostLanes = across ? threads / powerOfTwo(Math.min(rows, threads)) : threads;
  const isShort = shared <= (across ? 4 * FEWEST_STEPS : (2 * FEWEST_STEPS) / width);
  const alone = isShort || mostLanes === 1 || program.element.length > MOST_SHARED_SLOTS;
  const lanes = alone ? 1 : Math.min(mostLanes, powerOfTwo(shared / 4));
  const teamwork = alone ? "alone" : across ? "across" : machine.subgroups ? "subgroups" : "along";
  const tiles = Math.ceil((rows * lanes) / threads);
  return { teamwork, rows, lanes, tiles, width, steps, access: width === 4 ? access : [] };
}

function dispatch(plan: Plan, kernel: Reduction, arrangement: Arrangement, chunkSteps: number): void {
  const { teamwork, rows, lanes, tiles, width, steps, access } = arrangement;
  const groups = tiles * Math.max(1, Math.ceil(steps / chunkSteps));
  const args = { rows, lanes, tiles, steps, chunkSteps };
  plan.dispatch(kernel, { groups, access, args, overhead: UNTILED }, write, teamwork, width);
}

/** Runs the first half of a {@link split} along one inner dim, whose chunks have `cells` cells, a multiple of 4. */
export function foldChunks(plan: Plan, first: Reduction, cells: number): void {
  const arrangement = arrange(plan, first, cells);
  dispatch(plan, first, arrangement, cells / arrangement.width);
}

/**
 * Across a few thousand rows, as in a vector times a matrix, narrow workgroups with many lanes wake the GPU as well
 * as chunks do, and need no second pass.
 */
function narrowed({ machine: { threads } }: Plan, kernel: Reduction, wide: Arrangement): Arrangement | undefined {
  const { rows, steps } = wide;
  if (!liesAcrossRows(kernel) || kernel.program.element.length > MOST_SHARED_SLOTS) return undefined;
  const height = Math.max(LEAST_HEIGHT, powerOfTwo((2 * rows) / BUSY_GROUPS));
  const lanes = threads / height;
  if (lanes <= wide.lanes || steps / lanes > 4 * FEWEST_STEPS) return undefined;
  return { ...wide, teamwork: "across", lanes, tiles: Math.ceil(rows / height) };
}

export function reduce(plan: Plan, given: Reduction): void {
  const kernel = withUsualRank(given);
  const arrangement = arrange(plan, kernel);
  const { lanes, tiles, steps } = arrangement;
  // A second pass has its own cost, so a row is cut only if it is long, or if that wakes much more of the GPU.
  const threadSteps = Math.ceil(steps / lanes);
  const busySteps = Math.min(MOST_STEPS, Math.max(FEWEST_STEPS, Math.ceil((threadSteps * tiles) / BUSY_GROUPS)));
  if (threadSteps <= Math.min(MOST_STEPS, 4 * busySteps)) {
    dispatch(plan, kernel, arrangement, steps || 1);
    return;
  }
  const narrow = narrowed(plan, kernel, arrangement);
  if (narrow !== undefined) {
    dispatch(plan, kernel, narrow, steps);
    return;
  }
  const { first, second } = split(plan, kernel, Math.ceil(threadSteps / busySteps));
  dispatch(plan, first, arrangement, busySteps * lanes);
  reduce(plan, second);
}
