// A stable sort of each row. Values become unsigned keys, and a key's position breaks ties, so no two records are
// equal. Blocks are sorted in workgroup memory by a bitonic network, and then merged in pairs, pass after pass.
// Only positions come out of that: a map fetches the values that they point at.

import type { KernelOf, SortProgram } from "../../../plugin.js";
import { countOf, defineProgram, denseStrides, load, memoizeWeakly, NONE } from "../../../plugin.js";
import type { Plan } from "../runtime/plan.js";
import { type GpuKernel, range, type Slot, type Source, THREADS } from "../wgsl/module.js";
import type { Shader } from "../wgsl/shader.js";
import { outerShape, powerOfTwo, withUsualRank } from "./geometry.js";
import { map } from "./map.js";

/** Up to this length, comparing every pair of a row costs less than the barriers of a network. */
const SHORT_ROW = 64;
/** The records that a workgroup sorts: 12 KiB, if their keys have 64 bits. */
const BLOCK = 1024;
/** The records that a thread merges, once it has searched for their start. */
const MERGED = 8;

/** Declares `Key`, `key_of(value)` and `precedes(key, position, key, position)`. */
function declareOrder(shader: Shader, { descending }: SortProgram): void {
  const [{ valueType, type }] = shader.inputs;
  const isWide = valueType === "int64";
  const ascending = {
    bool: "u32(x)",
    int32: "(u32(x) ^ 0x80000000u)",
    int64: "(x ^ vec2u(0u, 0x80000000u))",
  }[valueType as string];
  // All NaNs are one key, the greatest, and both zeros are one key.
  const key = ascending ?? "select(select(float_rank(x), 0x80000000u, magnitude(x) == 0u), ~0u, is_nan(x))";
  const [less, same] = isWide ? ["lt_u64(a, b)", "all(a == b)"] : ["(a < b)", "(a == b)"];
  shader.declare(
    "order",
    /* wgsl */ `
    alias Key = ${isWide ? "vec2u" : "u32"};
    fn key_of(x: ${type}) -> Key { return ${descending ? "~" : ""}${key}; }
    fn precedes(a: Key, a_at: u32, b: Key, b_at: u32) -> bool { return ${less} | (${same} & (a_at < b_at)); }`,
  );
}

/** A thread for each value, whose place is the number of records that precede its own. */
function writeRanks(shader: Shader, { program }: GpuKernel): Source {
  declareOrder(shader, program as SortProgram);
  const [input] = shader.inputs;
  const last = shader.rank - 1;
  const keyAt = (position: string): string => `key_of(${input.load(input.at(shader.indices().with(last, position)))})`;
  return shader.finish(/* wgsl */ `
    let cell = group * ${THREADS}u + thread;
    if (cell >= ${shader.arg("cells")}) { return; }
    ${shader.unflatten("cell", range(shader.rank))}
    let key = ${keyAt(`i${last}`)};
    var place = cell - i${last};
    for (var other = 0u; other < ${shader.size(last)}; other++) {
      place += u32(precedes(${keyAt("other")}, other, key, i${last}));
    }
    ${shader.scratch(0, "u32")}[place] = i${last};`);
}

/** Sorts spans of a power of two. A row is padded to whole spans with records that come last. */
function writeBlocks(shader: Shader, { program }: GpuKernel, keepsKeys: boolean): Source {
  declareOrder(shader, program as SortProgram);
  shader.declare("block", `var<workgroup> keys: array<Key, ${BLOCK}>; var<workgroup> positions: array<u32, ${BLOCK}>;`);
  const [input] = shader.inputs;
  const last = shader.rank - 1;
  const [span, padded, length] = [shader.arg("span"), shader.arg("padded"), shader.size(last)];
  const eachRecord = (body: string): string => /* wgsl */ `
    for (var record = thread; record < ${BLOCK}u; record += ${THREADS}u) {
      let row = (group * ${BLOCK}u + record) / ${padded};
      let i${last} = group * ${BLOCK}u + record - row * ${padded};
      let live = row < ${shader.arg("rows")} && i${last} < ${length};
      ${body}
    }`;
  return shader.finish(/* wgsl */ `
    ${eachRecord(`
      ${shader.unflatten("row", range(last))}
      keys[record] = select(~Key(), key_of(${input.load(input.at(shader.indices()))}), live);
      positions[record] = i${last};`)}
    for (var size = 2u; size <= ${span}; size *= 2u) {
      for (var gap = size / 2u; gap > 0u; gap /= 2u) {
        workgroupBarrier();
        for (var pair = thread; pair < ${BLOCK / 2}u; pair += ${THREADS}u) {
          let low = 2u * pair - (pair & (gap - 1u));
          // The first round of each size compares mirror images, so that all rounds sort in one direction.
          let high = low ^ select(gap, size - 1u, 2u * gap == size);
          let low_key = keys[low];
          let low_at = positions[low];
          if (precedes(keys[high], positions[high], low_key, low_at)) {
            keys[low] = keys[high];
            positions[low] = positions[high];
            keys[high] = low_key;
            positions[high] = low_at;
          }
        }
      }
    }
    workgroupBarrier();
    ${eachRecord(`
      if (live) {
        ${shader.scratch(0, "u32")}[row * ${length} + i${last}] = positions[record];
        ${keepsKeys ? `${shader.scratch(1, "Key")}[row * ${length} + i${last}] = keys[record];` : ""}
      }`)}`);
}

/** Merges neighbouring sorted spans. The left one's records have the lower positions, so they win ties. */
function writeMerge(shader: Shader, { program }: GpuKernel): Source {
  declareOrder(shader, program as SortProgram);
  const [positions, keys, newPositions, newKeys] = range(4).map((i) => shader.scratch(i, i % 2 ? "Key" : "u32"));
  const [span, length] = [shader.arg("span"), shader.size(shader.rank - 1)];
  const leftFirst = (left: string, right: string): string => `precedes(${keys}[${left}], 0u, ${keys}[${right}], 1u)`;
  return shader.finish(/* wgsl */ `
    let row = (group * ${THREADS}u + thread) / ${shader.arg("jobs")};
    if (row >= ${shader.arg("rows")}) { return; }
    let first = (group * ${THREADS}u + thread - row * p.jobs) * ${MERGED}u;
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

const fetcherOf = memoizeWeakly(({ inputs: [dtype], outputs }: SortProgram) => {
  const position = load(1, "int32");
  const values = [load(0, dtype, [position]), position].slice(0, outputs.length);
  return defineProgram({ kind: "map", inputs: [dtype, "int32"], outputs, values });
});

/** The positions of each row's values in sorted order, as a dense array. */
function sortPositions(plan: Plan, kernel: KernelOf<"sort", Slot>): Slot {
  const [rows, length] = [countOf(outerShape(kernel)), kernel.shape[kernel.shape.length - 1]];
  const keyType = kernel.program.inputs[0] === "int64" ? "int64" : "int32";
  const isLong = length > BLOCK;
  const newRecords = (): Slot[] =>
    (isLong ? (["int32", keyType] as const) : (["int32"] as const)).map((type) => plan.scratch(type, rows * length));

  let sorted = newRecords();
  if (length <= SHORT_ROW) {
    const cells = rows * length;
    plan.dispatch(kernel, { groups: Math.ceil(cells / THREADS), args: { cells }, scratch: sorted }, writeRanks);
    return sorted[0];
  }
  const span = Math.min(BLOCK, powerOfTwo(length));
  const padded = Math.ceil(length / span) * span;
  const pass = { groups: Math.ceil((rows * padded) / BLOCK), args: { rows, span, padded }, scratch: sorted };
  plan.dispatch(kernel, pass, writeBlocks, isLong);

  let spare = isLong ? newRecords() : [];
  const jobs = Math.ceil(length / MERGED);
  const groups = Math.ceil((rows * jobs) / THREADS);
  for (let span = BLOCK; span < length; span *= 2) {
    plan.dispatch(kernel, { groups, args: { rows, jobs, span }, scratch: [...sorted, ...spare] }, writeMerge);
    [sorted, spare] = [spare, sorted];
  }
  return sorted[0];
}

export function sort(plan: Plan, given: KernelOf<"sort", Slot>): void {
  const kernel = withUsualRank(given);
  const { program, shape, inputs, scalars } = kernel;
  const last = shape.length - 1;
  const [{ strides }] = inputs;
  const values = {
    ...inputs[0],
    strides: strides.with(last, 0),
    lookup: [{ size: shape[last], stride: strides[last] }],
  };
  const positions = { buffer: sortPositions(plan, kernel), offset: 0, strides: denseStrides(shape), lookup: NONE };
  const kept = shape.with(last, Number(scalars[0]));
  map(plan, { ...kernel, program: fetcherOf(program), shape: kept, inner: 0, inputs: [values, positions] });
}
