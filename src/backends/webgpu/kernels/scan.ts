// Running sums and products. A workgroup walks along its rows and carries their totals, so each cell is read once.
// Where there are too few rows to fill the GPU, they are cut into chunks and read twice: each chunk is reduced, those
// totals are scanned, and each chunk is scanned from the total before it. To read them once, a workgroup would have to
// wait for the one before it, and WebGPU does not promise that the other makes progress meanwhile.

import type { Expr, Fold, KernelOf, ReduceProgram, ScanProgram } from "../../../plugin.js";
import { constant, countOf, defineProgram, folded, load, memoizeWeakly, prodFold, sumFold } from "../../../plugin.js";
import type { Plan } from "../runtime/plan.js";
import { UNTILED } from "../runtime/watchdog.js";
import { type GpuKernel, range, type Slot, type Source, unroll } from "../wgsl/module.js";
import type { Run, Shader } from "../wgsl/shader.js";
import { State } from "../wgsl/state.js";
import { accessAlong, isSmall, liesAcrossRows, outerShape, powerOfTwo, withUsualRank } from "./geometry.js";
import { type Reduction, split } from "./partials.js";
import { foldChunks } from "./reduce.js";
import { fromScaled, scaledProduct, toScaled } from "./scaled.js";

/** The neighbouring cells that a thread takes in one step. */
const STRETCH = 8;
/** Threads that share a row are summed in teams of this many. */
const TEAM = 16;
/** With fewer rows than this side by side, threads that go across them would not read whole cache lines. */
const LEAST_ROWS_ACROSS = 16;
/** Enough workgroups, each with a stretch of loads under way in every thread, to keep a large GPU's memory busy. */
const BUSY_GROUPS = 256;
/** The totals of this many steps are added up apart, and a walk has so many such batches, so that sums do not drift. */
const BATCH_STEPS = 16;
/** A walk this short takes less time than the two more dispatches that chunks need. */
const SHORT_WALK_STEPS = 8;

/** How the threads that share a row, its lanes, lie in a workgroup. */
type Teamwork = "alone" | "along" | "across";

/** A scan is run as a reduction that finishes and stores its state after every cell. */
const reductionOf = memoizeWeakly(({ inputs, outputs, element, op }: ScanProgram) => {
  const { type } = element;
  const reduction = (value: Expr, fold: Fold, finish = folded(0, type)): ReduceProgram =>
    defineProgram({ kind: "reduce", inputs, outputs, element: [value], fold, finish: [finish] });
  // −0 changes no sum, whereas 0 changes −0.
  if (op === "add") return reduction(element, { ...sumFold(type), identity: [constant(-0, type)] });
  if (!element.isFloat) return reduction(element, prodFold(type));
  return reduction(toScaled(element), scaledProduct(), fromScaled(folded(0, "int64")));
});

/** Stores what `states` finish as, one in each lane of `run`. */
function storeFinished(shader: Shader, { finish }: ReduceProgram, run: Run, states: readonly string[][]): string {
  const ends = run.lanes.map(({ indices }, i) => shader.evaluate(finish, { indices, state: states[i] }));
  const lanes = run.lanes.map((lane, i) => ({ ...lane, values: ends[i].values }));
  return `${unroll(ends, ({ code }) => code)}\n${shader.storeRun({ ...run, lanes })}`;
}

/** From each lane's `own` total, defines `before`, that of the row's earlier lanes, and `whole`, that of them all. */
function scanLanes(shader: Shader, state: State, teamwork: Teamwork, own: string): string {
  if (teamwork === "alone") return `let before = ${state.identity}; let whole = ${own};`;
  const teams = shader.threads / TEAM;
  shader.declare("totals", `var<workgroup> totals: array<${state.type}, ${shader.threads + teams}>;`);
  // A gap after each team puts the teams, which are summed side by side, in different banks.
  const totalOf = (team: string, member: string): string => `totals[(${team}) * ${TEAM + 1}u + ${member}]`;
  return /* wgsl */ `
    let first_team = place * (lanes / ${TEAM}u);
    let team = first_team + lane / ${TEAM}u;
    ${totalOf("team", `lane % ${TEAM}u`)} = ${own};
    workgroupBarrier();
    if (thread < ${teams}u) {
      var running = ${state.identity};
      for (var member = 0u; member < ${TEAM}u; member++) {
        running = ${state.merge("running", totalOf("thread", "member"))};
        ${totalOf("thread", "member")} = running;
      }
    }
    workgroupBarrier();
    var before = ${state.identity};
    var whole = ${state.identity};
    for (var other = first_team; other < first_team + lanes / ${TEAM}u; other++) {
      if (other == team) { before = whole; }
      whole = ${state.merge("whole", totalOf("other", `${TEAM - 1}u`))};
    }
    if (lane % ${TEAM}u != 0u) { before = ${state.merge("before", totalOf("team", `lane % ${TEAM}u - 1u`))}; }
    workgroupBarrier();`;
}

function write(shader: Shader, kernel: GpuKernel, teamwork: Teamwork, isChunked: boolean): Source {
  const program = kernel.program as ReduceProgram;
  const state = new State(shader, program.fold);
  const last = shader.rank - 1;
  const [rows, tiles, steps, chunkSteps] = ["rows", "tiles", "steps", "chunkSteps"].map((name) => shader.arg(name));
  const runs = range(STRETCH / 4).map((quad) => {
    const indices = shader.indices().with(last, `(i${last} + ${4 * quad}u)`);
    return shader.evaluateRun(program.element, 4, { indices, live: `(row < ${rows})` });
  });
  const elements = runs.flatMap(({ lanes }) => lanes.map(({ values, live }) => state.of(values, live)));
  const results = (quad: number): string[][] =>
    range(4).map((i) => state.slots(state.merge("start", `upTo${4 * quad + i}`)));
  const carryIn = (): string =>
    `if (chunk > 0u && row < ${rows}) { carry = ${shader.scratch(0, state.type)}[(chunk - 1u) * ${rows} + row]; }`;
  return shader.finish(/* wgsl */ `
    let lanes = ${teamwork === "along" ? shader.arg("lanes") : `${teamwork === "alone" ? 1 : TEAM}u`};
    let height = ${shader.threads}u / lanes;
    let lane = ${teamwork === "across" ? "thread / height" : "thread % lanes"};
    let place = ${teamwork === "across" ? "thread % height" : "thread / lanes"};
    let chunk = group / ${tiles};
    let row = (group - chunk * ${tiles}) * height + place;
    ${shader.unflatten("row", range(last))}
    var carry = ${state.identity};
    ${isChunked ? carryIn() : ""}
    var batch = ${state.identity};
    for (var step = chunk * ${chunkSteps}; step < min(${steps}, (chunk + 1u) * ${chunkSteps}); step++) {
      let i${last} = (step * lanes + lane) * ${STRETCH}u;
      ${unroll(runs, ({ code }) => code)}
      ${unroll(elements, (own, i) => `let upTo${i} = ${i === 0 ? own : state.merge(`upTo${i - 1}`, own)};`)}
      ${scanLanes(shader, state, teamwork, `upTo${STRETCH - 1}`)}
      let start = ${state.merge("carry", state.merge("batch", "before"))};
      ${unroll(runs, (run, quad) => storeFinished(shader, program, run, results(quad)))}
      batch = ${state.merge("batch", "whole")};
      if ((step + 1u) % ${BATCH_STEPS}u == 0u) { carry = ${state.merge("carry", "batch")}; batch = ${state.identity}; }
    }`);
}

const carrierOf = memoizeWeakly(({ element: [{ type }], fold }: ReduceProgram) =>
  defineProgram({
    kind: "reduce",
    inputs: [type],
    outputs: [type],
    element: [load(0, type)],
    fold,
    finish: [folded(0, type)],
  }),
);

/** The running totals of each row's chunks, chunk after chunk. */
function carriesOf(plan: Plan, kernel: Reduction, cells: number): Slot {
  const chunks = Math.ceil(kernel.shape[kernel.shape.length - 1] / cells);
  const { first, states } = split(plan, kernel, chunks);
  foldChunks(plan, first, cells);
  const rows = countOf(outerShape(kernel));
  const totals = [{ ...states[0], strides: [rows > 1 ? 1 : 0, rows] }];
  scanStates(plan, {
    ...kernel,
    program: carrierOf(kernel.program),
    shape: [rows, chunks],
    inputs: totals,
    outputs: totals,
    counters: [],
  });
  return states[0].buffer;
}

/** How many threads share a row, and how they lie. */
function teamUp(threads: number, kernel: Reduction): { teamwork: Teamwork; lanes: number } {
  const [rows, length] = [countOf(outerShape(kernel)), kernel.shape[kernel.shape.length - 1]];
  const across = liesAcrossRows(kernel) && rows >= LEAST_ROWS_ACROSS;
  if (length <= 4 * STRETCH || (across && rows >= BUSY_GROUPS * threads)) return { teamwork: "alone", lanes: 1 };
  if (across) return { teamwork: "across", lanes: TEAM };
  return { teamwork: "along", lanes: Math.max(TEAM, Math.min(threads, powerOfTwo(length / STRETCH))) };
}

function scanStates(plan: Plan, kernel: Reduction): void {
  const { threads } = plan.machine;
  const last = kernel.shape.length - 1;
  const rows = countOf(outerShape(kernel));
  const { teamwork, lanes } = teamUp(threads, kernel);
  const tiles = Math.ceil((rows * lanes) / threads);
  const steps = Math.ceil(kernel.shape[last] / (lanes * STRETCH));
  const isWalked = steps <= (tiles >= BUSY_GROUPS ? BATCH_STEPS ** 2 : SHORT_WALK_STEPS);
  // Across rows, one thread reduces a chunk, so it must be short.
  const mostSteps = teamwork === "across" ? 1 : BATCH_STEPS;
  const chunkSteps = isWalked ? steps : Math.min(mostSteps, Math.ceil((steps * tiles) / (4 * BUSY_GROUPS)));
  const chunks = Math.ceil(steps / chunkSteps);
  const pass = {
    groups: tiles * chunks,
    access: isSmall(kernel) ? [] : accessAlong(kernel, () => last),
    args: { rows, lanes, tiles, steps, chunkSteps },
    scratch: chunks > 1 ? [carriesOf(plan, kernel, chunkSteps * lanes * STRETCH)] : [],
    overhead: UNTILED,
  };
  plan.dispatch(kernel, pass, write, teamwork, chunks > 1);
}

export function scan(plan: Plan, given: KernelOf<"scan", Slot>): void {
  scanStates(plan, { ...withUsualRank(given), program: reductionOf(given.program) });
}
