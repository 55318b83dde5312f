// A map that alone reads a reduction's or a product's result becomes the tail of that kernel.

import { countOf } from "../../views/shape.js";
import { plan } from "../planner.js";
import { finished, relooped } from "./assembly.js";
import { hasShortRows } from "./cost.js";
import type { Buffers, Draft, Restatement } from "./draft.js";
import { append, spoilsItself } from "./draft.js";

/**
 * Restates the cursors of `tail` over the first `rank` dims of `head`'s loop, if its input number `input` reads each
 * cell of `head`'s result once. Each of those dims must be one of the tail's, or a part of one.
 */
function alignment<B>(head: Draft<B>, rank: number, tail: Draft<B>, input: number): Restatement | undefined {
  const [written] = head.outputs;
  const read = tail.inputs[input];
  const sizes = head.shape.slice(0, rank);
  const stepsAlong = (t: number, d: number): number => written.strides[d] / read.strides[t];
  const holds = (t: number, d: number): boolean =>
    Number.isInteger(stepsAlong(t, d)) && stepsAlong(t, d) > 0 && tail.shape[t] % (stepsAlong(t, d) * sizes[d]) === 0;
  const partners = sizes.map((size, d) => (size > 1 ? tail.shape.findIndex((_, t) => holds(t, d)) : undefined));
  const paired = !partners.includes(-1) && countOf(sizes) === countOf(tail.shape);
  if (!paired || read.offset !== written.offset || read.lookup.length > 0) return undefined;
  return (cursor) => ({
    ...cursor,
    strides: partners.map((t, d) => (t === undefined ? 0 : cursor.strides[t] * stepsAlong(t, d))),
  });
}

function withTail<B>(head: Draft<B>, given: Draft<B>, buffers: Buffers<B>): Draft<B> | undefined {
  // Planning merges dims, as a convolution has merged the rows and columns of its result.
  const tail = { ...given, ...plan(given, (same) => same) };
  const { program, shape } = head;
  const isResult = ({ buffer }: { buffer: B }): boolean => buffer === head.outputs[0].buffer;
  if (
    tail.program.kind !== "map" ||
    tail.program.canFault ||
    tail.outputs.length > 1 ||
    tail.inputs.filter(isResult).length > 1
  )
    return undefined;
  const input = tail.inputs.findIndex(isResult);
  const rank = shape.length - (program.kind === "gemm" ? 1 : head.inner);
  const move = alignment(head, rank, tail, input);
  if (move === undefined) return undefined;
  const target = move(tail.outputs[0]);
  const output = { ...target, strides: shape.map((_, d) => target.strides[d] ?? 0) };

  if (program.kind === "reduce") {
    // A target with gaps would cut the whole reduction into rows as short as its own.
    if (hasShortRows(tail)) return undefined;
    const alone = tail.inputs.length === 1 && tail.counters.length === 0;
    return alone && (!program.canFault || buffers.isInternal(output.buffer)) ? finished(head, tail, output) : undefined;
  }
  // The product goes straight to the tail's output, so nothing else that the tail reads may lie there.
  const home = buffers.homeOf(output.buffer);
  if (
    program.outputs[0] !== tail.program.outputs[0] ||
    tail.inputs.some(({ buffer }) => buffers.homeOf(buffer) === home)
  )
    return undefined;
  const epilogue = relooped(tail, shape.slice(0, rank), input, move);
  const operations = [...head.operations, ...tail.operations];
  return { ...head, outputs: [output], operations, epilogue: { ...epilogue, inputs: epilogue.inputs.with(0, target) } };
}

/** Joins each reduction and gemm with the one map that reads its result, in that map's place. */
export function attachTails<B>(given: readonly Draft<B>[], buffers: Buffers<B>, values: ReadonlySet<B>): Draft<B>[] {
  const drafts: (Draft<B> | undefined)[] = [...given];
  const readersOf = new Map<B, number[]>();
  const nextWrite = new Map<unknown, number>();
  for (let index = given.length - 1; index >= 0; index--) {
    const head = given[index];
    const [{ buffer }, second] = head.outputs;
    const [reader, another] = readersOf.get(buffer) ?? [];
    const foldsOrMultiplies = head.program.kind === "reduce" || head.program.kind === "gemm";
    const canWait = (input: { buffer: B }): boolean =>
      reader <= (nextWrite.get(buffers.homeOf(input.buffer)) ?? Infinity);
    const candidate = foldsOrMultiplies && !second && values.has(buffer) && buffers.isTemporary(buffer);
    const joined =
      candidate && reader !== undefined && another === undefined && head.inputs.every(canWait)
        ? withTail(head, drafts[reader] as Draft<B>, buffers)
        : undefined;
    const moved = joined !== undefined && !spoilsItself(joined, buffers);
    if (moved) [drafts[index], drafts[reader]] = [undefined, joined];
    for (const read of new Set(head.inputs.map((input) => input.buffer)))
      append(readersOf, read, moved ? reader : index);
    for (const output of head.outputs) nextWrite.set(buffers.homeOf(output.buffer), index);
  }
  return drafts.filter((draft) => draft !== undefined);
}
