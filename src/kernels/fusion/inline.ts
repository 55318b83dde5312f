// Each map that makes a temporary value moves into the kernels that read it, from the last to the first.

import type { Inlining } from "./consumer.js";
import { Consumer } from "./consumer.js";
import { paysToInline } from "./cost.js";
import type { Buffers, Draft } from "./draft.js";
import { simplified } from "./draft.js";

/**
 * Into how many more kernels a map may be copied than read it at first. With no bound, each step of a recurrence
 * whose steps are all kept would be computed again by every later one.
 */
const MOST_EXTRA_COPIES = 3;

/** Who reads a buffer. */
interface Readers<B> {
  readonly consumers: Set<Consumer<B>>;
  /** How many inputs of the given kernels it is. */
  uses: number;
}

/** Moves maps into their readers, wherever that gives the same results for less work. */
export function inlineMaps<B>(given: readonly Draft<B>[], buffers: Buffers<B>, values: ReadonlySet<B>): Draft<B>[] {
  const readersOf = new Map<B, Readers<B>>();
  const nextWrite = new Map<unknown, number>();

  /** The consumers that have taken `draft` in, if all of them can. */
  const dissolve = (draft: Draft<B>): Iterable<Consumer<B>> | undefined => {
    const [{ buffer }, second] = draft.outputs;
    if (draft.program.kind !== "map" || second || !values.has(buffer) || !buffers.isTemporary(buffer)) return undefined;
    const readers = readersOf.get(buffer);
    if (readers === undefined || readers.consumers.size > readers.uses + MOST_EXTRA_COPIES) return undefined;
    const deadline = Math.min(...draft.inputs.map((input) => nextWrite.get(buffers.homeOf(input.buffer)) ?? Infinity));
    const producer = simplified(draft);
    const inlinings: Inlining<B>[] = [];
    let cells = 0;
    for (const consumer of readers.consumers) {
      const inlining = consumer.index <= deadline ? consumer.tryInlining(producer) : undefined;
      cells += inlining?.cells ?? 0;
      if (inlining === undefined || !paysToInline(producer, inlining.reader, cells)) return undefined;
      inlinings.push(inlining);
    }
    for (const inlining of inlinings) inlining.commit();
    return readers.consumers;
  };

  const remaining: Consumer<B>[] = [];
  for (let index = given.length - 1; index >= 0; index--) {
    const draft = given[index];
    let hosts = dissolve(draft);
    if (hosts === undefined) {
      remaining.push(new Consumer(draft, index, buffers));
      hosts = remaining.slice(-1);
      for (const { buffer } of draft.outputs) nextWrite.set(buffers.homeOf(buffer), index);
    }
    for (const { buffer } of draft.inputs) {
      if (!values.has(buffer)) continue;
      const readers = readersOf.get(buffer) ?? { consumers: new Set(), uses: 0 };
      for (const host of hosts) readers.consumers.add(host);
      readers.uses++;
      readersOf.set(buffer, readers);
    }
  }
  return remaining.reverse().map((consumer) => consumer.finish());
}
