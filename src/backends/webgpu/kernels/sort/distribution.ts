// One pass of a counting sort: it moves each row's records into the order of a digit, and keeps the order of those
// that share one. Each tile of a row counts its digits, a scan turns the counts into places, and each tile then moves
// its records there.

import type { SortProgram } from "../../../../plugin.js";
import { defineProgram, load, NONE } from "../../../../plugin.js";
import type { Plan } from "../../runtime/plan.js";
import { type GpuKernel, range, type Slot, type Source, unroll } from "../../wgsl/module.js";
import type { Shader } from "../../wgsl/shader.js";
import { scan } from "../scan.js";
import { declareOrder, SORTING_OVERHEAD, type Sort, sizesOf } from "./keys.js";

/** The values of a byte. */
export const DIGITS = 256;
/** The records of a tile that each thread takes. */
const ROUNDS = 16;

/** What a pass reads and writes, as WGSL. Scratch buffer 0 is the pass's own. */
export interface Records {
  /** Defines the `digit` of the record at `position` in `row`. One of {@link DIGITS} or more leaves the record out. */
  read(shader: Shader): string;
  /** Stores that record at `place` in its row. */
  write(shader: Shader): string;
}

/** The tiles of a row of `length`, each of which is one workgroup's. */
export function tilesIn({ machine }: Plan, length: number): number {
  return Math.ceil(length / (ROUNDS * machine.threads));
}

/** Defines this workgroup's `row` and `tile`, and the row's indices. */
export function enterTile(shader: Shader, { program }: GpuKernel): string {
  declareOrder(shader, program as SortProgram);
  return /* wgsl */ `
    let row = group / ${shader.arg("tiles")};
    let tile = group - row * p.tiles;
    ${shader.unflatten("row", range(shader.rank - 1))}`;
}

/** Runs `body` for each `digit`, shared out among the threads. */
export function eachDigit({ threads }: Shader, body: string): string {
  return `for (var digit = thread; digit < ${DIGITS}u; digit += ${threads}u) { ${body} }`;
}

/** Runs `body` in every thread together, for each `position` in the tile. Those past the row's end are not `live`. */
function eachPosition(shader: Shader, body: string): string {
  const [length, tileCells] = [shader.size(shader.rank - 1), ROUNDS * shader.threads];
  return /* wgsl */ `
    let end = min(${length}, (tile + 1u) * ${tileCells}u);
    for (var first = tile * ${tileCells}u; first < end; first += ${shader.threads}u) {
      let position = min(first + thread, end - 1u);
      let live = first + thread < end;
      ${body}
    }`;
}

/** Counts the tile's digits, which `read` defines, and runs `report` for each `digit` and its `count`. */
export function countDigits(shader: Shader, read: string, report: string): string {
  shader.declare("tallies", `var<workgroup> tallies: array<atomic<u32>, ${DIGITS}>;`);
  return /* wgsl */ `
    ${eachPosition(shader, `${read} if (live && digit < ${DIGITS}u) { atomicAdd(&tallies[digit], 1u); }`)}
    workgroupBarrier();
    ${eachDigit(shader, `let count = atomicLoad(&tallies[digit]); ${report}`)}`;
}

/** A row's counts lie digit after digit, and within a digit tile after tile, which is the order of their records. */
const COUNT = `(row * ${DIGITS}u + digit) * p.tiles + tile`;

const RUNNING_SUM = defineProgram({
  kind: "scan",
  inputs: ["int32"],
  outputs: ["int32"],
  element: load(0, "int32"),
  op: "add",
});

/** Adds a pass to `plan`. Its records see `args`, and `scratch` as the buffers from number 1 on. */
export type Distribution = (plan: Plan, kernel: Sort, args: Record<string, number>, scratch: readonly Slot[]) => void;

export function distribution({ read, write }: Records): Distribution {
  const writeCount = (shader: Shader, kernel: GpuKernel): Source =>
    shader.finish(/* wgsl */ `
      ${enterTile(shader, kernel)}
      ${countDigits(shader, read(shader), `${shader.scratch(0, "u32")}[${COUNT}] = count;`)}`);

  // Each thread sets its own bit in its digit's mask. The bits below that are the records that go before its own.
  const writeMove = (shader: Shader, kernel: GpuKernel): Source => {
    const words = shader.threads / 32;
    shader.declare("masks", `var<workgroup> masks: array<atomic<u32>, ${words * DIGITS}>;`);
    shader.declare("places", `var<workgroup> places: array<u32, ${DIGITS}>;`);
    const maskOf = (word: string): string => `&masks[${word} * ${DIGITS}u + digit]`;
    const countPeers = (word: number): string => /* wgsl */ `{
      if (thread / 32u == ${word}u) { rank += peers; }
      peers += countOneBits(atomicLoad(${maskOf(`${word}u`)}));
    }`;
    const round = /* wgsl */ `
      ${read(shader)}
      let moves = live && digit < ${DIGITS}u;
      if (moves) { atomicOr(${maskOf("thread / 32u")}, bit); }
      workgroupBarrier();
      var rank = 0u;
      var peers = 0u;
      if (moves) {
        rank = countOneBits(atomicLoad(${maskOf("thread / 32u")}) & (bit - 1u));
        ${unroll(words, countPeers)}
        let place = places[digit] + rank;
        ${write(shader)}
      }
      workgroupBarrier();
      if (moves) {
        atomicStore(${maskOf("thread / 32u")}, 0u);
        if (rank == 0u) { places[digit] += peers; }
      }
      workgroupBarrier();`;
    return shader.finish(/* wgsl */ `
      ${enterTile(shader, kernel)}
      ${eachDigit(shader, `if (digit + tile > 0u) { places[digit] = ${shader.scratch(0, "u32")}[${COUNT} - 1u]; }`)}
      let bit = 1u << (thread % 32u);
      ${eachPosition(shader, round)}`);
  };

  return (plan, kernel, args, scratch) => {
    const { rows, length } = sizesOf(kernel);
    const tiles = tilesIn(plan, length);
    const buffer = plan.scratch("int32", rows * DIGITS * tiles);
    const counts = [{ buffer, offset: 0, strides: [DIGITS * tiles, 1], lookup: NONE }];
    const pass = {
      groups: rows * tiles,
      args: { ...args, tiles },
      scratch: [buffer, ...scratch],
      overhead: SORTING_OVERHEAD,
    };
    plan.dispatch(kernel, pass, writeCount);
    scan(plan, { ...kernel, program: RUNNING_SUM, shape: [rows, DIGITS * tiles], inputs: counts, outputs: counts });
    plan.dispatch(kernel, pass, writeMove);
  };
}
