// WGSL for transforms in workgroup memory. A workgroup holds `ROWS` rows of `LENGTH` cells, end to end.
//
// Every butterfly writes the cells that it read, so a stage needs one barrier and no second array. The spectrum is left
// in digit-reversed order, which costs nothing: whoever reads it asks `place_of` where a frequency lies.

import type { GpuSteps } from "../../extend/webgpu.js";
import { BoundedCache } from "../../kernels/cache.js";
import { butterflies, COMPLEX_ARITHMETIC, repeated } from "./butterflies.js";
import type { Fragment } from "./ends.js";
import { bindingsOf } from "./ends.js";
import { stagesOf } from "./lengths.js";
import { pairsOf, twiddleTable } from "./tables.js";

/** The bytes of a cell, and how many cells lie side by side in the banks of workgroup memory. */
const [CELL_BYTES, BANKS] = [8, 16];
/** The cells that a workgroup takes if it has the choice. More would leave room for too few workgroups at once. */
const USUAL_CELLS = 2048;
/** A job below this size is spread thinly over many workgroups, since it cannot fill the device. */
const SMALL_JOB_CELLS = 2 ** 16;
/** Eight floats are the least that a GPU fetches from memory at once. */
export const ROWS_SIDE_BY_SIDE = 8;
/** Every device allows so many. */
export const THREADS = 128;

const powerOfTwoUpTo = (most: number): number => 2 ** (31 - Math.clz32(Math.max(most, 1)));

/** The most cells that a workgroup takes on this device. */
export function capacityOf({ limits }: GpuSteps): number {
  return Math.min(2 * USUAL_CELLS, powerOfTwoUpTo(limits.workgroupBytes / CELL_BYTES));
}

/**
 * Runs `statements` for cell `t` of each `slot` that holds one of the `live` rows. Neighbouring threads take neighbouring
 * cells of a row, or if `isAcross`, the same cell of neighbouring rows.
 */
export function forEachCell(isAcross: boolean, statements: string): string {
  if (!isAcross) {
    return /* wgsl */ `
      for (var cell = thread; cell < live * LENGTH; cell += ${THREADS}) {
        let slot = cell / LENGTH;
        let t = cell % LENGTH;
        ${statements}
      }`;
  }
  return /* wgsl */ `
    if (thread % ROWS < live) {
      let slot = thread % ROWS;
      for (var t = thread / ROWS; t < LENGTH; t += ${THREADS} / ROWS) { ${statements} }
    }`;
}

/** One stage, or its transpose, which applies the twiddles before the butterfly and not after it. */
function stageOf(length: number, index: number, isTransposed: boolean): string {
  const stages = stagesOf(length);
  const { radix, step } = stages[index];
  const twiddlePair = (pair: number): string => {
    const [first, second] = [2 * pair + 1, 2 * pair + 2];
    return /* wgsl */ `{
      let pair = get_twiddles(0, 4 * (${pairsOf(stages.slice(0, index)) + pair * step} + butterfly % ${step}));
      legs[${first}] = mul(legs[${first}], pair.xy);
      ${second < radix ? `legs[${second}] = mul(legs[${second}], pair.zw);` : ""}
    }`;
  };
  const steps = [`legs = dft${radix}(legs);`, step > 1 ? repeated(radix >> 1, twiddlePair) : ""];
  const cell = (leg: number): string => `cells[banked(first + ${leg * step})]`;
  return /* wgsl */ `
    for (var butterfly = thread; butterfly < live * ${length / radix}; butterfly += ${THREADS}) {
      let first = butterfly / ${step} * ${radix * step} + butterfly % ${step};
      var legs = array(${repeated(radix, cell, ", ")});
      ${(isTransposed ? steps.reverse() : steps).join("\n")}
      ${repeated(radix, (leg) => `${cell(leg)} = legs[${leg}];`)}
    }
    workgroupBarrier();`;
}

/** What one workgroup holds, and the parts of a shader that follow from that. */
export interface Tile {
  readonly length: number;
  readonly rows: number;
  readonly declarations: string;
  /** Transforms rows that are in order, and leaves them digit-reversed. */
  readonly scrambling: string;
  /** The same transform of rows that are digit-reversed, which leaves them in order. */
  readonly unscrambling: string;
}

function createTile(length: number, rows: number): Tile {
  const stages = stagesOf(length);
  const digits = stages.map(({ radix, step }) => `+ k / ${length / (radix * step)} % ${radix} * ${step}`);
  return {
    length,
    rows,
    declarations: /* wgsl */ `
      const LENGTH = ${length}u;
      const ROWS = ${rows}u;
      var<workgroup> cells: array<vec2f, ${BANKS * Math.ceil((rows * length) / BANKS)}>;
      // Cells that lie a power of two apart would otherwise share a bank.
      fn banked(cell: u32) -> u32 { return cell ^ (((cell / ${BANKS}) ^ (cell / ${BANKS ** 2})) % ${BANKS}); }
      fn place_of(k: u32) -> u32 { return 0u ${digits.join(" ")}; }
      ${COMPLEX_ARITHMETIC}
      ${butterflies(stages.map(({ radix }) => radix))}`,
    scrambling: repeated(stages.length, (i) => stageOf(length, i, false)),
    unscrambling: repeated(stages.length, (i) => stageOf(length, stages.length - 1 - i, true)),
  };
}

const tiles = new BoundedCache<string, Tile>(128);

/** The tile for `slots` rows of a smooth `length`. Of rows that lie across memory, it takes enough to use each fetch. */
export function tileFor(gpu: GpuSteps, slots: number, length: number, isAcross: boolean): Tile {
  const wanted = Math.max(isAcross ? ROWS_SIDE_BY_SIDE * length : 0, USUAL_CELLS);
  const cells = slots * length < SMALL_JOB_CELLS ? THREADS : Math.min(wanted, capacityOf(gpu));
  const rows = Math.min(powerOfTwoUpTo(cells / length), THREADS);
  return tiles.obtain(`${length} ${rows}`, () => createTile(length, rows));
}

/** Runs `shader` on `slots` rows, a tile to each workgroup. It sees that the tile has `live` rows, from `first_slot` on. */
export function dispatchOver(
  gpu: GpuSteps,
  { length, rows, declarations }: Tile,
  slots: number,
  shader: Fragment,
): void {
  gpu.dispatch({
    body: `let first_slot = group * ROWS; let live = min(ROWS, slots - first_slot); ${shader.code}`,
    declarations,
    ...bindingsOf(shader, { inputs: { twiddles: gpu.table(twiddleTable, length) }, integers: { slots } }),
    quads: ["twiddles"],
    groups: Math.ceil(slots / rows),
    threads: THREADS,
    cost: rows * length * (50 + 10 * Math.log2(length)),
  });
}
