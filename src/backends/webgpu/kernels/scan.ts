// Running sums and products, in linear work: reduce each chunk of a row, scan those totals in the same way, and
// then scan each chunk from the total before it. No workgroup waits for another, which WebGPU does not allow.

import type { Expr, Fold, KernelOf, ReduceProgram, ScanProgram } from "../../../plugin.js";
import { constant, countOf, defineProgram, folded, load, memoizeWeakly, prodFold, sumFold } from "../../../plugin.js";
import type { Plan } from "../runtime/plan.js";
import { type GpuKernel, range, type Slot, type Source, THREADS, unroll } from "../wgsl/module.js";
import type { Run, Shader } from "../wgsl/shader.js";
import { State } from "../wgsl/state.js";
import { accessAlong, isSmall, liesAcrossRows, outerShape, powerOfTwo, withUsualRank } from "./geometry.js";
import { type Reduction, split } from "./partials.js";
import { foldChunks } from "./reduce.js";
import { fromScaled, scaledProduct, toScaled } from "./scaled.js";

/** The cells that one thread scans when it works alone. */
const SOLO_CELLS = 32;
/** Threads that share a chunk are summed in teams of this many, so that two barriers suffice. */
const TEAM = 16;
/** With fewer rows than this side by side, threads that go across them would not read whole cache lines. */
const LEAST_ROWS_ACROSS = 16;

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

/** Defines the indices of `row`, and as `carry` the total of the chunks before `chunk`. */
function enterChunk(shader: Shader, state: State, isChunked: boolean): string {
  const total = (): string => {
    const totals = shader.scratch(0, state.type);
    return `if (chunk > 0u && row < ${shader.arg("rows")}) { carry = ${totals}[(chunk - 1u) * p.rows + row]; }`;
  };
  return /* wgsl */ `
    ${shader.unflatten("row", range(shader.rank - 1))}
    var carry = ${state.identity};
    ${isChunked ? total() : ""}`;
}

function writeSolo(shader: Shader, kernel: GpuKernel, isChunked: boolean): Source {
  const program = kernel.program as ReduceProgram;
  const state = new State(shader, program.fold);
  const last = shader.rank - 1;
  const run = shader.evaluateRun(program.element, 1, { indices: shader.indices() });
  return shader.finish(/* wgsl */ `
    let chunk = (group * ${THREADS}u + thread) / ${shader.arg("rows")};
    let row = group * ${THREADS}u + thread - chunk * p.rows;
    if (chunk >= ${shader.arg("chunks")}) { return; }
    ${enterChunk(shader, state, isChunked)}
    var total = ${state.identity};
    let end = min(${shader.size(last)}, (chunk + 1u) * ${SOLO_CELLS}u);
    for (var i${last} = chunk * ${SOLO_CELLS}u; i${last} < end; i${last}++) {
      ${run.code}
      total = ${state.merge("total", state.of(run.lanes[0].values, "true"))};
      ${storeFinished(shader, program, run, [state.slots(state.merge("carry", "total"))])}
    }`);
}

/** Each of a chunk's lanes takes four neighbouring cells. */
function writeShared(shader: Shader, kernel: GpuKernel, isChunked: boolean): Source {
  const program = kernel.program as ReduceProgram;
  const state = new State(shader, program.fold);
  shader.declare("totals", `var<workgroup> totals: array<${state.type}, ${THREADS + THREADS / TEAM}>;`);
  // A gap after each team puts the teams, which are summed side by side, in different banks.
  const totalOf = (thread: string): string => `totals[${thread} + (${thread}) / ${TEAM}u]`;
  const live = `(row < ${shader.arg("rows")})`;
  const run = shader.evaluateRun(program.element, 4, { indices: shader.indices(), live });
  const results = run.lanes.map((_, i) => state.slots(state.merge("carry", `upTo${i}`)));
  return shader.finish(/* wgsl */ `
    let lanes = ${shader.arg("lanes")};
    let lane = thread % lanes;
    let job = group * (${THREADS}u / lanes) + thread / lanes;
    let row = job / ${shader.arg("chunks")};
    let chunk = job - row * p.chunks;
    let i${shader.rank - 1} = 4u * (chunk * lanes + lane);
    ${enterChunk(shader, state, isChunked)}
    ${run.code}
    ${unroll(run.lanes, ({ values, live }, i) => {
      const own = state.of(values, live);
      return `let upTo${i} = ${i === 0 ? own : state.merge(`upTo${i - 1}`, own)};`;
    })}
    ${totalOf("thread")} = upTo3;
    workgroupBarrier();
    if (thread < ${THREADS / TEAM}u) {
      var total = ${state.identity};
      for (var member = thread * ${TEAM}u; member < (thread + 1u) * ${TEAM}u; member++) {
        total = ${state.merge("total", totalOf("member"))};
        ${totalOf("member")} = total;
      }
    }
    workgroupBarrier();
    var before = ${state.identity};
    for (var end = ${TEAM}u; end <= lane; end += ${TEAM}u) {
      before = ${state.merge("before", totalOf("thread - lane + end - 1u"))};
    }
    if (lane % ${TEAM}u != 0u) { before = ${state.merge("before", totalOf("thread - 1u"))}; }
    carry = ${state.merge("carry", "before")};
    ${storeFinished(shader, program, run, results)}`);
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

function scanStates(plan: Plan, kernel: Reduction): void {
  const last = kernel.shape.length - 1;
  const [rows, length] = [countOf(outerShape(kernel)), kernel.shape[last]];
  const solo = length <= SOLO_CELLS || (liesAcrossRows(kernel) && rows >= LEAST_ROWS_ACROSS);
  const lanes = solo ? 1 : Math.min(THREADS, powerOfTwo(length / 4));
  const cells = solo ? SOLO_CELLS : 4 * lanes;
  const chunks = Math.ceil(length / cells);
  const pass = {
    groups: Math.ceil((rows * chunks * lanes) / THREADS),
    access: solo || isSmall(kernel) ? [] : accessAlong(kernel, () => last),
    args: { rows, chunks, lanes },
    scratch: chunks > 1 ? [carriesOf(plan, kernel, cells)] : [],
  };
  plan.dispatch(kernel, pass, solo ? writeSolo : writeShared, chunks > 1);
}

export function scan(plan: Plan, given: KernelOf<"scan", Slot>): void {
  scanStates(plan, { ...withUsualRank(given), program: reductionOf(given.program) });
}
