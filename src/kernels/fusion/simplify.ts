// The passes before fusion proper: they turn writes in place into values, and drop repeated and dead work.

import { extentOf } from "../../views/layout.js";
import { footprintOf } from "../footprint.js";
import type { Operand } from "../kernel.js";
import type { Buffers, Draft, Span } from "./draft.js";
import { spanWritten } from "./draft.js";

/** A write that nothing has disturbed yet, and the kernels that have read from it. */
interface OpenWrite<B> {
  readonly writer: number;
  readonly buffer: B;
  readonly span: Span;
  readonly readers: number[];
}

/** Sends each write that a later one replaces whole to a temporary, so that a chain in place fuses like any other. */
export function renameOverwritten<B>(given: readonly Draft<B>[], buffers: Buffers<B>): Draft<B>[] {
  const drafts = [...given];
  const open = new Map<unknown, OpenWrite<B>>();

  const rename = ({ writer, buffer, span, readers }: OpenWrite<B>): void => {
    const temporary = buffers.create(buffer, span.last - span.first + 1);
    const move = (operand: Operand<B>): Operand<B> =>
      operand.buffer === buffer ? { ...operand, buffer: temporary, offset: operand.offset - span.first } : operand;
    drafts[writer] = { ...drafts[writer], outputs: drafts[writer].outputs.map(move) };
    for (const reader of readers) drafts[reader] = { ...drafts[reader], inputs: drafts[reader].inputs.map(move) };
  };

  for (const [index, draft] of given.entries()) {
    for (const input of draft.inputs) {
      const home = buffers.homeOf(input.buffer);
      const write = open.get(home);
      if (write === undefined) continue;
      const { first, last } = extentOf(footprintOf(draft, input));
      if (input.buffer === write.buffer && first >= write.span.first && last <= write.span.last)
        write.readers.push(index);
      else open.delete(home);
    }
    for (const output of draft.outputs) {
      const { buffer } = output;
      const home = buffers.homeOf(buffer);
      const write = open.get(home);
      const span = spanWritten(draft, output);
      if (span && write?.buffer === buffer && span.first <= write.span.first && span.last >= write.span.last)
        rename(write);
      if (span && draft.outputs.length === 1) open.set(home, { writer: index, buffer, span, readers: [] });
      else open.delete(home);
    }
  }
  return drafts;
}

/** Computes once what several kernels compute alike. */
export function mergeEqual<B>(drafts: readonly Draft<B>[], buffers: Buffers<B>, values: ReadonlySet<B>): Draft<B>[] {
  const numbers = new Map<unknown, number>();
  const numberOf = (thing: unknown): number => numbers.get(thing) ?? numbers.set(thing, numbers.size).size - 1;
  const lastWrite = new Map<unknown, number>();
  const known = new Map<string, Draft<B>>();
  const replaced = new Map<B, B>();

  const current = (input: Operand<B>): Operand<B> => ({ ...input, buffer: replaced.get(input.buffer) ?? input.buffer });
  const keyOf = ({ program, shape, inner, inputs, outputs, counters, scalars, origins }: Draft<B>): string => {
    let key = `${numberOf(program.key)} ${shape} ${inner}`;
    for (const { buffer, lookup } of inputs) {
      key += `|${numberOf(buffer)} ${lastWrite.get(buffers.homeOf(buffer))}`;
      for (const { size, stride } of lookup) key += ` ${size} ${stride}`;
    }
    for (const { offset, strides } of [...inputs, ...outputs, ...counters]) key += `|${offset} ${strides}`;
    // A scalar that varies is known by where it comes from, because its present value says nothing of the next run's.
    for (const [i, { draw, index }] of origins.entries())
      key += draw ? `|${numberOf(draw)} ${index}` : Object.is(scalars[i], -0) ? "|-0" : `|${scalars[i]}`;
    return key;
  };

  return drafts.flatMap((given, index) => {
    const { inputs, outputs } = given;
    const draft = inputs.some(({ buffer }) => replaced.has(buffer)) ? { ...given, inputs: inputs.map(current) } : given;
    const key = !draft.recomputes && outputs.every(({ buffer }) => values.has(buffer)) ? keyOf(draft) : undefined;
    for (const { buffer } of outputs) lastWrite.set(buffers.homeOf(buffer), index);
    if (key === undefined) return draft;
    const twin = known.get(key);
    if (twin === undefined) known.set(key, draft);
    if (twin === undefined || !outputs.every(({ buffer }) => buffers.isTemporary(buffer))) return draft;
    for (const [i, { buffer }] of outputs.entries()) replaced.set(buffer, twin.outputs[i].buffer);
    return [];
  });
}

/** Leaves out the kernels whose results nothing reads. One that may fault stays, as it would throw when run eagerly. */
export function dropDead<B>(drafts: readonly Draft<B>[], buffers: Buffers<B>): Draft<B>[] {
  const read = new Set<B>();
  const live: Draft<B>[] = [];
  for (const draft of drafts.toReversed()) {
    if (
      !draft.program.canFault &&
      draft.outputs.every(({ buffer }) => buffers.isTemporary(buffer) && !read.has(buffer))
    )
      continue;
    for (const { buffer } of draft.inputs) read.add(buffer);
    live.push(draft);
  }
  return live.reverse();
}
