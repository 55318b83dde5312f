// Sorting by comparison, for rows that are not long. A key's position breaks ties, so no two records are equal.
// Blocks are sorted in workgroup memory by a bitonic network, and then merged in pairs, pass after pass.

import type { SortProgram } from "../../../../plugin.js";
import type { Plan } from "../../runtime/plan.js";
import { type GpuKernel, range, type Slot, type Source, unroll } from "../../wgsl/module.js";
import type { Shader } from "../../wgsl/shader.js";
import { powerOfTwo } from "../geometry.js";
import { declareOrder, keyAt, SORTING_OVERHEAD as overhead, type Sort, sizesOf } from "./keys.js";

/** Up to this length, comparing every pair of a row costs less than the barriers of a network. */
const SHORT_ROW = 64;
/** The records that a workgroup sorts: some 12 KiB, if their keys have 64 bits. */
export const BLOCK = 1024;
/** The records that a thread merges, once it has searched for their start. */
const MERGED = 8;

/** A thread for each value, whose place is the number of records that precede its own. */
function writeRanks(shader: Shader, { program }: GpuKernel): Source {
  declareOrder(shader, program as SortProgram);
  const last = shader.rank - 1;
  return shader.finish(/* wgsl */ `
    let cell = group * ${shader.threads}u + thread;
    if (cell >= ${shader.arg("cells")}) { return; }
    ${shader.unflatten("cell", range(shader.rank))}
    let key = ${keyAt(shader, `i${last}`)};
    var place = cell - i${last};
    for (var other = 0u; other < ${shader.size(last)}; other++) {
      place += u32(precedes(${keyAt(shader, "other")}, other, key, i${last}));
    }
    ${shader.scratch(0, "u32")}[place] = i${last};`);
}

/** A record's place in workgroup memory. A gap after every 32 puts records that lie evenly apart in different banks. */
const placeOf = (record: string): string => `${record} + ${record} / 32u`;

/**
 * One round of the network: each thread takes four records into registers, orders `pairs` of them one after another,
 * and puts them back. Two steps so share a barrier and a trip to memory. The first two records lie `gap` apart, and
 * `upper` gives the places of the others.
 */
function round(shader: Shader, gap: string, upper: readonly string[], pairs: readonly (readonly number[])[]): string {
  const order = ([a, b]: readonly number[]): string => /* wgsl */ `
    if (precedes(r${b}.key, r${b}.at, r${a}.key, r${a}.at)) { let lesser = r${b}; r${b} = r${a}; r${a} = lesser; }`;
  return /* wgsl */ `
    workgroupBarrier();
    for (var quad = thread; quad < ${BLOCK / 4}u; quad += ${shader.threads}u) {
      let n0 = 4u * quad - 3u * (quad & (${gap} - 1u));
      let n1 = n0 + ${gap};
      ${unroll(upper, (place, i) => `let n${2 + i} = ${place};`)}
      ${unroll(4, (i) => `var r${i} = Record(keys[${placeOf(`n${i}`)}], positions[${placeOf(`n${i}`)}]);`)}
      ${unroll(pairs, order)}
      ${unroll(4, (i) => `keys[${placeOf(`n${i}`)}] = r${i}.key; positions[${placeOf(`n${i}`)}] = r${i}.at;`)}
    }`;
}

/** The three ways to pair four records. */
const [NEIGHBOURS, HALVES, MIRRORED] = [1, 2, 3].map((partner) => [
  [0, partner],
  [1, 2, 3].filter((other) => other !== partner),
]);

/** Sorts spans of a power of two. A row is padded to whole spans with records that come last. */
function writeBlocks(shader: Shader, { program }: GpuKernel, keepsKeys: boolean): Source {
  declareOrder(shader, program as SortProgram);
  const places = BLOCK + BLOCK / 32;
  shader.declare("Record", "struct Record { key: Key, at: u32 }");
  shader.declare(
    "block",
    `var<workgroup> keys: array<Key, ${places}>; var<workgroup> positions: array<u32, ${places}>;`,
  );
  const last = shader.rank - 1;
  const [span, padded, length] = [shader.arg("span"), shader.arg("padded"), shader.size(last)];
  const eachRecord = (body: string): string => /* wgsl */ `
    for (var record = thread; record < ${BLOCK}u; record += ${shader.threads}u) {
      let row = (group * ${BLOCK}u + record) / ${padded};
      let i${last} = group * ${BLOCK}u + record - row * ${padded};
      let live = row < ${shader.arg("rows")} && i${last} < ${length};
      let place = ${placeOf("record")};
      ${body}
    }`;
  const neighbours = round(shader, "1u", ["n0 + 2u", "n0 + 3u"], NEIGHBOURS);
  return shader.finish(/* wgsl */ `
    ${eachRecord(`
      ${shader.unflatten("row", range(last))}
      keys[place] = select(~Key(), ${keyAt(shader, `i${last}`)}, live);
      positions[place] = i${last};`)}
    ${neighbours}
    for (var size = 4u; size <= ${span}; size *= 2u) {
      // The first step of each size compares mirror images, so that all steps sort in one direction.
      var gap = size / 4u;
      ${round(shader, "gap", ["n1 ^ (size - 1u)", "n0 ^ (size - 1u)"], [...MIRRORED, ...NEIGHBOURS])}
      while (gap >= 4u) {
        gap /= 4u;
        ${round(shader, "gap", ["n1 + gap", "n2 + gap"], [...HALVES, ...NEIGHBOURS])}
      }
      if (gap == 2u) { ${neighbours} }
    }
    workgroupBarrier();
    ${eachRecord(`
      if (live) {
        ${shader.scratch(0, "u32")}[row * ${length} + i${last}] = positions[place];
        ${keepsKeys ? `${shader.scratch(1, "Key")}[row * ${length} + i${last}] = keys[place];` : ""}
      }`)}`);
}

/** Merges neighbouring sorted spans. The left one's records have the lower positions, so they win ties. */
function writeMerge(shader: Shader, { program }: GpuKernel): Source {
  declareOrder(shader, program as SortProgram);
  const [positions, keys, newPositions, newKeys] = range(4).map((i) => shader.scratch(i, i % 2 ? "Key" : "u32"));
  const [span, length] = [shader.arg("span"), shader.size(shader.rank - 1)];
  const leftFirst = (left: string, right: string): string => `precedes(${keys}[${left}], 0u, ${keys}[${right}], 1u)`;
  return shader.finish(/* wgsl */ `
    let row = (group * ${shader.threads}u + thread) / ${shader.arg("jobs")};
    if (row >= ${shader.arg("rows")}) { return; }
    let first = (group * ${shader.threads}u + thread - row * p.jobs) * ${MERGED}u;
    let taken = first & (2u * ${span} - 1u);
    let start = row * ${length} + first - taken;
    let middle = min(start + ${span}, (row + 1u) * ${length});
    let end = min(middle + ${span}, (row + 1u) * ${length});
    // How many of the records before this thread's come from the left span.
    var low = taken - min(taken, end - middle);
    var high = min(taken, middle - start);
    while (low < high) {
      let guess = (low + high) / 2u;
      if (${leftFirst("start + guess", "middle + taken - guess - 1u")}) { low = guess + 1u; } else { high = guess; }
    }
    var left = start + low;
    var right = middle + taken - low;
    for (var place = start + taken; place < min(end, start + taken + ${MERGED}u); place++) {
      let goes_left = right == end || (left < middle && ${leftFirst("left", "right")});
      let source = select(right, left, goes_left);
      ${newKeys}[place] = ${keys}[source];
      ${newPositions}[place] = ${positions}[source];
      left += u32(goes_left);
      right += u32(!goes_left);
    }`);
}

/** The positions of each row's values in sorted order, as a dense array. */
export function sortByComparing(plan: Plan, kernel: Sort): Slot {
  const { threads } = plan.machine;
  const { rows, length } = sizesOf(kernel);
  const keyType = kernel.program.inputs[0] === "int64" ? "int64" : "int32";
  const isLong = length > BLOCK;
  const newRecords = (): Slot[] =>
    (isLong ? (["int32", keyType] as const) : (["int32"] as const)).map((type) => plan.scratch(type, rows * length));

  let sorted = newRecords();
  if (length <= SHORT_ROW) {
    const cells = rows * length;
    plan.dispatch(
      kernel,
      { groups: Math.ceil(cells / threads), args: { cells }, scratch: sorted, overhead },
      writeRanks,
    );
    return sorted[0];
  }
  const span = Math.min(BLOCK, powerOfTwo(length));
  const padded = Math.ceil(length / span) * span;
  const pass = { groups: Math.ceil((rows * padded) / BLOCK), args: { rows, span, padded }, scratch: sorted, overhead };
  plan.dispatch(kernel, pass, writeBlocks, isLong);

  let spare = isLong ? newRecords() : [];
  const jobs = Math.ceil(length / MERGED);
  const groups = Math.ceil((rows * jobs) / threads);
  for (let span = BLOCK; span < length; span *= 2) {
    plan.dispatch(kernel, { groups, args: { rows, jobs, span }, scratch: [...sorted, ...spare], overhead }, writeMerge);
    [sorted, spare] = [spare, sorted];
  }
  return sorted[0];
}
