// Fusion proper: each map that makes a temporary value moves into the kernels that read it, from the last to the first.

import { overlapsItself } from "../../views/overlap.js";
import { countOf } from "../../views/shape.js";
import { clobbers, footprintOf } from "../footprint.js";
import { plan } from "../planner.js";
import { inlined } from "./assembly.js";
import { expandedSize, nodesOf, paysToInline } from "./cost.js";
import type { Buffers, Draft } from "./draft.js";
import { valuesOf } from "./draft.js";
import type { Mapping } from "./mapping.js";
import { mappingOf } from "./mapping.js";

/** Past these, a kernel takes long to compile, and runs out of registers or of the locals that WebAssembly allows. */
const MOST_INPUTS = 24;
const MOST_NODES = 600;
const MOST_LOOKUP_AXES = 8;

/** Whether `draft` could overwrite one of its inputs before it has read it. */
export function spoilsItself<B>(draft: Draft<B>, buffers: Buffers<B>): boolean {
  return draft.inputs.some(
    ({ buffer }, i) =>
      clobbers(draft, i) ||
      draft.outputs.some(
        (output) => output.buffer !== buffer && buffers.homeOf(output.buffer) === buffers.homeOf(buffer),
      ),
  );
}

/** `reader` with the planned map `producer` inside it, and how many cells it computes of that; nothing if it cannot be. */
function absorb<B>(
  reader: Draft<B>,
  producer: Draft<B>,
  buffers: Buffers<B>,
): { draft: Draft<B>; reads: number } | undefined {
  if (reader.program.kind === "gemm" || reader.program.kind === "sort" || countOf(reader.shape) === 0) return undefined;
  const mappings = new Map<number, Mapping>();
  for (const [i, input] of reader.inputs.entries()) {
    if (input.buffer !== producer.outputs[0].buffer) continue;
    const mapping = mappingOf(reader.shape, input, producer);
    if (mapping === undefined || (producer.program.canFault && !keepsFaults(reader, i, producer, buffers)))
      return undefined;
    mappings.set(i, mapping);
  }
  const draft = inlined(reader, producer, mappings);
  const small = draft.inputs.length <= MOST_INPUTS && expandedSize(draft.program) <= MOST_NODES;
  if (!small || draft.inputs.some(({ lookup }) => lookup.length > MOST_LOOKUP_AXES) || spoilsItself(draft, buffers))
    return undefined;
  const loads = [...nodesOf(reader.program)].filter(
    ({ op, value, args }) => op === "load" && args.length > 0 && mappings.has(Number(value)),
  );
  return { draft, reads: countOf(reader.shape) * Math.max(mappings.size, loads.length) };
}

/** Whether `reader` would meet every fault of `producer`, and spoil no tensor of the user's when it does. */
function keepsFaults<B>(reader: Draft<B>, input: number, producer: Draft<B>, buffers: Buffers<B>): boolean {
  const footprint = footprintOf(reader, reader.inputs[input]);
  const readsAll = reader.inputs[input].lookup.length === 0 && footprint.numel === countOf(producer.shape);
  const skips = [...nodesOf(reader.program)].some(({ op }) => op === "rarely");
  return (
    readsAll && !overlapsItself(footprint) && !skips && reader.outputs.every(({ buffer }) => buffers.isInternal(buffer))
  );
}

/** Moves maps into their readers, wherever that gives the same results for less work. */
export function inlineMaps<B>(given: readonly Draft<B>[], buffers: Buffers<B>): Draft<B>[] {
  const values = valuesOf(given, buffers);
  const drafts: (Draft<B> | undefined)[] = [...given];
  const readersOf = new Map<B, Set<number>>();
  const nextWrite = new Map<unknown, number>();
  const noteReads = (index: number): void => {
    for (const { buffer } of drafts[index]?.inputs ?? [])
      readersOf.set(buffer, (readersOf.get(buffer) ?? new Set<number>()).add(index));
  };

  const dissolve = (draft: Draft<B>): boolean => {
    const [{ buffer }, second] = draft.outputs;
    if (draft.program.kind !== "map" || second || !values.has(buffer) || !buffers.isTemporary(buffer)) return false;
    const readers = [...(readersOf.get(buffer) ?? [])];
    const deadline = Math.min(...draft.inputs.map((input) => nextWrite.get(buffers.homeOf(input.buffer)) ?? Infinity));
    if (readers.length === 0 || readers.some((reader) => reader > deadline)) return false;
    const producer = { ...draft, ...plan(draft, (same) => same) };
    const fused: Draft<B>[] = [];
    let reads = 0;
    for (const reader of readers) {
      const result = absorb(drafts[reader] as Draft<B>, producer, buffers);
      reads += result?.reads ?? 0;
      if (result === undefined || !paysToInline(producer, drafts[reader] as Draft<B>, reads)) return false;
      fused.push(result.draft);
    }
    for (const [i, reader] of readers.entries()) {
      drafts[reader] = fused[i];
      noteReads(reader);
    }
    return true;
  };

  for (let index = given.length - 1; index >= 0; index--) {
    if (dissolve(given[index])) drafts[index] = undefined;
    else for (const { buffer } of given[index].outputs) nextWrite.set(buffers.homeOf(buffer), index);
    noteReads(index);
  }
  return drafts.filter((draft) => draft !== undefined);
}
