// Radix selection: finds the first few of a long row without sorting it. The last key that is wanted, the bound, is
// found a byte at a time from the top, by counting the digits of those keys that match it so far.

import type { SortProgram } from "../../../../plugin.js";
import type { Plan } from "../../runtime/plan.js";
import type { GpuKernel, Slot, Source } from "../../wgsl/module.js";
import { ATOMIC } from "../../wgsl/port.js";
import type { Shader } from "../../wgsl/shader.js";
import { countDigits, DIGITS, distribution, eachDigit, enterTile, tilesIn } from "./distribution.js";
import { declareOrder, keyAt, keyBits, SORTING_OVERHEAD, type Sort, sizesOf } from "./keys.js";

/** A `Search` takes at most this many words. */
const SEARCH_WORDS = 4;

/** This row's search: the bound's bytes so far, and how many of the keys that start with them are wanted. */
function searchOf(shader: Shader): string {
  shader.declare("Search", "struct Search { bound: Key, wanted: u32 }");
  return `${shader.scratch(1, "Search")}[row]`;
}

const histogramOf = (shader: Shader): string => `&${shader.scratch(0, ATOMIC)}[row * ${DIGITS}u + digit]`;

function writeStart(shader: Shader, { program }: GpuKernel): Source {
  declareOrder(shader, program as SortProgram);
  return shader.finish(/* wgsl */ `
    let row = group;
    ${eachDigit(shader, `atomicStore(${histogramOf(shader)}, 0u);`)}
    if (thread == 0u) { ${searchOf(shader)} = Search(Key(), ${shader.arg("wanted")}); }`);
}

function writeCount(shader: Shader, kernel: GpuKernel): Source {
  const read = /* wgsl */ `
    let top = shift_down(${keyAt(shader, "position")}, ${shader.arg("shift")});
    let digit = select(${DIGITS}u, word_from(top, 0u) & 0xffu, is_same(shift_down(top, 8u), bound));`;
  return shader.finish(/* wgsl */ `
    ${enterTile(shader, kernel)}
    let bound = ${searchOf(shader)}.bound;
    ${countDigits(shader, read, `if (count > 0u) { atomicAdd(${histogramOf(shader)}, count); }`)}`);
}

/** Adds a byte to the bound, and clears the histogram for the next. */
function writeNarrow(shader: Shader, { program }: GpuKernel): Source {
  declareOrder(shader, program as SortProgram);
  shader.declare("counts", `var<workgroup> counts: array<u32, ${DIGITS}>;`);
  return shader.finish(/* wgsl */ `
    let row = group;
    ${eachDigit(shader, `counts[digit] = atomicExchange(${histogramOf(shader)}, 0u);`)}
    workgroupBarrier();
    if (thread == 0u) {
      let search = ${searchOf(shader)};
      var wanted = search.wanted;
      var digit = 0u;
      for (; digit < ${DIGITS - 1}u && counts[digit] < wanted; digit++) { wanted -= counts[digit]; }
      ${searchOf(shader)} = Search(append_byte(search.bound, digit), wanted);
    }`);
}

/** Keys below the bound go first, and then as many of those that equal it as there is room for. */
const gather = distribution({
  read: (shader) => /* wgsl */ `
    let key = ${keyAt(shader, "position")};
    let bound = ${searchOf(shader)}.bound;
    let digit = select(select(${DIGITS}u, 1u, is_same(key, bound)), 0u, is_less(key, bound));`,
  write: (shader) =>
    `if (place < ${shader.arg("wanted")}) { ${shader.scratch(2, "u32")}[row * p.wanted + place] = position; }`,
});

/**
 * The positions of the first `wanted` of each row's values in sorted order, as a dense array. The last is in its
 * place, and equal values are in order, but the rest are not.
 */
export function selectFirst(plan: Plan, kernel: Sort, wanted: number): Slot {
  const { rows, length } = sizesOf(kernel);
  const tiles = tilesIn(plan, length);
  const [histograms, searches, positions] = [DIGITS, SEARCH_WORDS, wanted].map((words) =>
    plan.scratch("int32", rows * words),
  );
  const scratch = [histograms, searches];
  plan.dispatch(kernel, { groups: rows, args: { wanted }, scratch }, writeStart);
  for (let shift = keyBits(kernel.program.inputs[0]) - 8; shift >= 0; shift -= 8) {
    plan.dispatch(
      kernel,
      { groups: rows * tiles, args: { tiles, shift }, scratch, overhead: SORTING_OVERHEAD },
      writeCount,
    );
    plan.dispatch(kernel, { groups: rows, scratch }, writeNarrow);
  }
  gather(plan, kernel, { wanted }, [searches, positions]);
  return positions;
}
