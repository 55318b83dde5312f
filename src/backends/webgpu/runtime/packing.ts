// A shader may bind only a few buffers, often eight, and a fused kernel can have many more operands. The smallest
// are then copied side by side into shared buffers, and back again if the kernel writes to them.

import type { Kernel, Operand } from "../../../plugin.js";
import { DTYPES, TensorError } from "../../../plugin.js";
import type { DeviceBuffer } from "./memory.js";
import type { Machine } from "./plan.js";
import { roundUp } from "./pool.js";

/** How many more buffers than `kernel`'s own its shaders may bind: one for faults, and one for partial results. */
function extraBindings({ program: { canFault, kind } }: Kernel<DeviceBuffer>): number {
  return Number(canFault) + Number(kind !== "map" && kind !== "scatter" && kind !== "row");
}

/** Whether `kernel` has more buffers than a shader may bind. */
export function needsPacking({ maxBuffers }: Machine, kernel: Kernel<DeviceBuffer>): boolean {
  const { inputs, outputs } = kernel;
  const room = maxBuffers - extraBindings(kernel);
  return (
    inputs.length + outputs.length > room && new Set([...inputs, ...outputs].map(({ buffer }) => buffer)).size > room
  );
}

/** The bytes of one buffer that a kernel can reach. The start keeps vectors of any dtype aligned. */
interface Span {
  readonly buffer: DeviceBuffer;
  start: number;
  end: number;
}

function spansOf({ shape, inputs, outputs }: Kernel<DeviceBuffer>): Span[] {
  const spans = new Map<DeviceBuffer, Span>();
  for (const { buffer, offset, strides, lookup } of [...inputs, ...outputs]) {
    const axes = [...shape.map((size, d) => ({ size, stride: strides[d] })), ...lookup];
    const reaches = axes.map(({ size, stride }) => Math.max(0, size - 1) * stride);
    const first = reaches.reduce((place, reach) => place + Math.min(0, reach), offset);
    const last = reaches.reduce((place, reach) => place + Math.max(0, reach), offset);
    const { bytes } = DTYPES[buffer.dtype];
    const span = spans.get(buffer) ?? { buffer, start: Infinity, end: 0 };
    span.start = Math.min(span.start, Math.floor((first * bytes) / 32) * 32);
    span.end = Math.max(span.end, Math.min(roundUp((last + 1) * bytes, 4), buffer.block.size));
    spans.set(buffer, span);
  }
  return [...spans.values()];
}

const roomFor = ({ start, end }: Span): number => roundUp(Math.max(0, end - start), 32);
const roomForAll = (spans: readonly Span[]): number => spans.reduce((bytes, span) => bytes + roomFor(span), 0);

/** Groups of spans that each fit in one buffer, and that together leave the kernel within its bindings. */
function chooseGroups({ maxBuffers, memory }: Machine, kernel: Kernel<DeviceBuffer>): Span[][] {
  const spans = spansOf(kernel);
  const groups: Span[][] = [];
  let excess = spans.length + extraBindings(kernel) - maxBuffers;
  for (const span of spans.sort((a, b) => roomFor(a) - roomFor(b))) {
    if (excess <= 0) break;
    const group = groups.at(-1);
    if (group !== undefined && roomForAll(group) + roomFor(span) <= memory.pool.limit) {
      group.push(span);
      excess--;
    } else groups.push([span]);
  }
  if (excess <= 0) return groups;
  const limit = `this GPU's maxStorageBuffersPerShaderStage of ${maxBuffers}`;
  throw new TensorError("webgpu", `a kernel on ${spans.length} large tensors exceeds ${limit}; work in pieces`);
}

/** Calls `run` with a kernel that means the same as `kernel`, on no more buffers than a shader may bind. */
export function runPacked<R>(
  machine: Machine,
  kernel: Kernel<DeviceBuffer>,
  run: (packed: Kernel<DeviceBuffer>) => R,
): R {
  const { stream, memory } = machine;
  const groups = chooseGroups(machine, kernel);
  const packs = memory.allocateAll(groups.map(roomForAll));
  const moves = new Map<DeviceBuffer, Span & { pack: DeviceBuffer; offset: number }>();
  for (const [g, group] of groups.entries()) {
    for (const [i, span] of group.entries()) {
      moves.set(span.buffer, { ...span, pack: packs[g], offset: roomForAll(group.slice(0, i)) });
    }
  }
  const moved = (operand: Operand<DeviceBuffer>): Operand<DeviceBuffer> => {
    const move = moves.get(operand.buffer);
    if (move === undefined) return operand;
    const shift = (move.offset - move.start) / DTYPES[operand.buffer.dtype].bytes;
    return { ...operand, buffer: move.pack, offset: operand.offset + shift };
  };

  const copies = [...moves.values()].map(({ buffer, start, end, pack, offset }) => ({
    home: { block: buffer.block, offset: start },
    away: { block: pack.block, offset },
    bytes: end - start,
    isWritten: kernel.outputs.some((output) => output.buffer === buffer),
  }));
  for (const { home, away, bytes } of copies) if (bytes > 0) stream.copy(home, away, bytes);
  try {
    const result = run({ ...kernel, inputs: kernel.inputs.map(moved), outputs: kernel.outputs.map(moved) });
    for (const { home, away, bytes, isWritten } of copies) if (isWritten) stream.copy(away, home, bytes);
    return result;
  } finally {
    memory.freeAll(packs);
  }
}
