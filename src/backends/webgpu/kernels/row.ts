// Reductions along a row and the maps around them, in one dispatch. Some threads of a workgroup, the row's lanes,
// hold its cells in registers, and merge their states through workgroup memory after each pass. A row that is too
// long for that is read again in each pass, from the cache.

import type { Expr, KernelOf, RowLoop, RowPass, RowProgram, SlotValues } from "../../../plugin.js";
import { passesOf, rowLoopOf } from "../../../plugin.js";
import type { Plan } from "../runtime/plan.js";
import { UNTILED } from "../runtime/watchdog.js";
import { typeName } from "../wgsl/expression.js";
import { type GpuKernel, range, type Slot, type Source, THREADS, unroll } from "../wgsl/module.js";
import type { Run, Shader } from "../wgsl/shader.js";
import { accessAlong, isSmall, powerOfTwo, withUsualRank } from "./geometry.js";
import { Folds, LEAST_TEAM } from "./row-folds.js";

/** The most cells that a thread holds in registers, and how many it takes where there is a choice. */
const MOST_HELD = 32;
const USUAL_HELD = 16;
/** The fewest lanes, or rows side by side, whose loads fill whole lines of the cache. */
const LEAST_LANES = 8;
const LEAST_HEIGHT = 16;
/** A thread that reads a row again folds blocks of this many steps, and at most this many blocks. */
const BLOCK = 64;
/** With fewer workgroups, much of a GPU idles, so a long row is better cut up among them by a reduction. */
const ENOUGH_GROUPS = 64;

/** The most lanes that a row can have. Across rows, neighbouring threads take neighbouring rows. */
function mostLanesOf({ isAcross, breadth }: RowLoop, threads: number): number {
  return isAcross ? threads / Math.min(powerOfTwo(breadth), LEAST_HEIGHT) : threads;
}

/** Whether one dispatch beats a reduction and a map for each pass. */
export function fusesRows(loop: RowLoop): boolean {
  const lanes = mostLanesOf(loop, THREADS);
  const groups = (loop.rows * lanes) / THREADS;
  return loop.length / lanes <= (groups < ENOUGH_GROUPS ? BLOCK : BLOCK * BLOCK);
}

/** `held` is how many steps of `width` cells a thread holds in registers, or 0 if it reads the row in each pass. */
function write(shader: Shader, kernel: GpuKernel, across: boolean, width: number, held: number): Source {
  const program = kernel.program as RowProgram;
  const passes = passesOf(program, held > 0 ? 1 : Infinity);
  const last = shader.rank - 1;
  const keptSlots = passes.flatMap(({ kept }) => kept.slots);
  const slotCount = passes.reduce(
    (count, { shared, folds }) => count + shared.slots.length + Folds.slotsOf(folds),
    keptSlots.length,
  );
  const nameOf = (slot: number, step = 0, cell = 0): string =>
    keptSlots.includes(slot) ? `kept${slot}_${step}_${cell}` : `slot${slot}`;
  const namesAt = (step?: number, cell?: number): string[] => range(slotCount).map((slot) => nameOf(slot, step, cell));
  const atHead = (roots: readonly Expr[]): Run =>
    shader.evaluateRun(roots, 1, { indices: shader.indices(last), state: namesAt(), live: "(lane == 0u && end > 0u)" });

  const share = ({ slots, values }: SlotValues): string => {
    const { code, lanes } = atHead(values);
    return `${code}\n${unroll(slots, (slot, i) => `let ${nameOf(slot)} = ${lanes[0].values[i]};`)}`;
  };

  /** Evaluates `roots` at the thread's step `at`, and does `use` with them. */
  const takeStep = (at: string, step: number, roots: readonly Expr[], use: (run: Run) => string): string => {
    const run = shader.evaluateRun(roots, width, { indices: shader.indices() }, (cell) => namesAt(step, cell));
    return `if (${at} < end) { let i${last} = (${at}) * ${width}u;\n${run.code}\n${use(run)} }`;
  };
  const eachHeld = (roots: readonly Expr[], use: (run: Run, step: number) => string): string =>
    unroll(held, (step) => takeStep(`lane + ${step}u * lanes`, step, roots, (run) => use(run, step)));

  const fold = (pass: RowPass): string => {
    const { kept } = pass;
    const folds = new Folds(shader, pass.folds);
    const totals = folds.slots.map((slot) => nameOf(slot));
    const roots = [...folds.elements, ...kept.values];
    const keep = ({ lanes }: Run, step: number): string =>
      unroll(lanes, ({ values }, cell) =>
        unroll(kept.slots, (slot, i) => `${nameOf(slot, step, cell)} = ${values[totals.length + i]};`),
      );
    const registers = unroll(kept.slots, (slot, i) =>
      unroll(
        held * width,
        (n) => `var ${nameOf(slot, Math.floor(n / width), n % width)}: ${typeName(kept.values[i].type)};`,
      ),
    );
    const parts = totals.map((name) => `${name}_part`);
    const sweep =
      held > 0
        ? eachHeld(roots, (run, step) => `${keep(run, step)}\n${folds.append(totals, run)}`)
        : /* wgsl */ `
          for (var first = lane; first < end; first += ${BLOCK}u * lanes) {
            ${folds.start(parts)}
            for (var step = first; step < min(end, first + ${BLOCK}u * lanes); step += lanes) {
              ${takeStep("step", 0, roots, (run) => folds.append(parts, run))}
            }
            ${folds.merge(totals, parts)}
          }`;
    return `${registers}\n${folds.start(totals)}\n${sweep}\n${folds.mergeLanes(totals)}`;
  };

  const store = ({ values }: RowPass): string => {
    const outputsOf = (perRow: boolean): number[] =>
      range(values.length).filter((i) => program.perRow[program.inputs.length + i] === perRow);
    const [cells, heads] = [false, true].map((perRow) => ({
      roots: outputsOf(perRow).map((i) => values[i]),
      use: (run: Run) => shader.storeRun(run, "0u", outputsOf(perRow)),
    }));
    const head = atHead(heads.roots);
    const again = (): string =>
      `for (var step = lane; step < end; step += lanes) { ${takeStep("step", 0, cells.roots, cells.use)} }`;
    const sweep = cells.roots.length === 0 ? "" : held > 0 ? eachHeld(cells.roots, cells.use) : again();
    return `${head.code}\n${heads.use(head)}\n${sweep}`;
  };

  return shader.finish(/* wgsl */ `
    let lanes = ${shader.arg("lanes")};
    let height = ${shader.threads}u / lanes;
    let lane = ${across ? "thread / height" : "thread % lanes"};
    let place = ${across ? "thread % height" : "thread / lanes"};
    let row = group * height + place;
    let end = select(0u, ${shader.arg("steps")}, row < ${shader.arg("rows")});
    ${shader.unflatten("row", range(last))}
    ${unroll(passes, (pass) => `${share(pass.shared)}\n${pass.folds.length > 0 ? fold(pass) : store(pass)}`)}`);
}

export function row(plan: Plan, given: KernelOf<"row", Slot>): void {
  const { threads } = plan.machine;
  const loop = rowLoopOf(given);
  const { rows, length, isAcross } = loop;
  const kernel = withUsualRank(given);
  const access = isAcross || isSmall(kernel) ? [] : accessAlong(kernel, () => kernel.shape.length - 1);
  const isVector = (way: string, i: number): boolean => i < kernel.inputs.length || way !== "cells";
  const width = access.includes("quad") && access.every(isVector) ? 4 : 1;
  const steps = Math.ceil(length / width);
  const wanted = isSmall(kernel)
    ? steps / 4
    : Math.max(length / USUAL_HELD, isAcross ? 1 : Math.min(steps, LEAST_LANES));
  const lanes = wanted <= 1 ? 1 : Math.min(mostLanesOf(loop, threads), powerOfTwo(Math.max(wanted, LEAST_TEAM)));
  const needed = powerOfTwo(steps / lanes);
  // Small launches are all overhead, so one short shader serves every length.
  const held = isSmall(kernel) || needed * width > MOST_HELD ? 0 : needed;
  const args = { rows, lanes, steps, teams: Folds.teamsOf(lanes) };
  const pass = {
    groups: Math.ceil((rows * lanes) / threads),
    access: width === 4 ? access : [],
    args,
    overhead: UNTILED,
  };
  plan.dispatch(kernel, pass, write, isAcross, width, held);
}
