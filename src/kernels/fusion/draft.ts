// A kernel on its way through fusion, and what fusion must know of the buffers.

import type { Layout } from "../../views/layout.js";
import { extentOf } from "../../views/layout.js";
import { overlappingDim } from "../../views/overlap.js";
import type { Backend } from "../backend.js";
import { clobbers, footprintOf } from "../footprint.js";
import type { Cursor, Kernel, Operand } from "../kernel.js";
import { plan } from "../planner.js";

/** Where a scalar comes from: a fixed value, or item `index` of what `draw` gives at each run. */
export interface Origin {
  readonly draw?: unknown;
  readonly index: number;
}

/** A kernel with the record of where its parts came from. */
export interface Draft<B> extends Kernel<B> {
  /** One for each scalar. Scalars are merged by origin and never by value, so a new value compiles nothing. */
  readonly origins: readonly Origin[];
  /** What each fault means. Fusion only passes these on. */
  readonly faults: readonly object[];
  /** The operations that it does the work of, in order. */
  readonly operations: readonly string[];
  /** Whether it repeats an earlier kernel to save memory, so that the two must not be merged. */
  readonly recomputes?: boolean;
  /** Of a gemm: a map over its product, in place, whose input 0 is that product. */
  readonly epilogue?: Draft<B>;
}

/** What fusion needs to know of buffers of type `B`. */
export interface Buffers<B> {
  /** Whether `buffer` is made by the kernels, and so shares memory with no other. */
  isInternal(buffer: B): boolean;
  /** Whether `buffer` is internal and nothing reads it once the kernels have run. */
  isTemporary(buffer: B): boolean;
  /** The same for two buffers exactly when they may share memory. */
  homeOf(buffer: B): unknown;
  lengthOf(buffer: B): number;
  /** The backend that holds `buffer`, which may offer kernels that not all have. */
  backendOf(buffer: B): Backend;
  /** A new temporary of the same dtype as `like`. */
  create(like: B, length: number): B;
}

/** A run of elements of a buffer. */
export interface Span {
  readonly first: number;
  readonly last: number;
}

/** The elements that `draft` sets through `output`, if those are a run with no gaps. */
export function spanWritten<B>(draft: Kernel<B>, output: Operand<B>): Span | undefined {
  if (draft.program.kind === "scatter") return undefined;
  const footprint: Layout = footprintOf(draft, output);
  const span = extentOf(footprint);
  if (footprint.contiguous && footprint.numel > 0) return span;
  return span.last - span.first + 1 === footprint.numel && overlappingDim(footprint) === undefined ? span : undefined;
}

/** The buffers that one kernel sets whole, and no other writes: values, which can be computed anywhere. */
export function valuesOf<B>(drafts: readonly Draft<B>[], buffers: Buffers<B>): Set<B> {
  const values = new Set<B>();
  const written = new Set<B>();
  for (const draft of drafts) {
    for (const output of draft.outputs) {
      const { buffer } = output;
      const span = buffers.isInternal(buffer) && !written.has(buffer) ? spanWritten(draft, output) : undefined;
      const whole = span?.first === 0 && span.last === buffers.lengthOf(buffer) - 1;
      if (whole && !draft.inputs.some((input) => input.buffer === buffer)) values.add(buffer);
      else values.delete(buffer);
      written.add(buffer);
    }
  }
  return values;
}

/** All that `draft` reads, in its epilogue too. */
export function readsOf<B>({ inputs, epilogue }: Draft<B>): readonly Operand<B>[] {
  return epilogue === undefined ? inputs : [...inputs, ...epilogue.inputs];
}

/** Whether `draft` could overwrite one of its inputs before it has read it. */
export function spoilsItself<B>(draft: Kernel<B>, buffers: Buffers<B>): boolean {
  return draft.inputs.some(
    ({ buffer }, i) =>
      clobbers(draft, i) ||
      draft.outputs.some(
        (output) => output.buffer !== buffer && buffers.homeOf(output.buffer) === buffers.homeOf(buffer),
      ),
  );
}

/** Gives a cursor its strides in another loop over the same cells. */
export type Restatement = <C extends Cursor>(cursor: C) => C;

/** `draft` as a loop over `shape`. */
export function restated<B>(draft: Draft<B>, shape: readonly number[], move: Restatement): Draft<B> {
  const { inputs, outputs, counters } = draft;
  return { ...draft, shape, inputs: inputs.map(move), outputs: outputs.map(move), counters: counters.map(move) };
}

/** `draft` with the simplest loop that visits its cells. */
export function simplified<B>(draft: Draft<B>): Draft<B> {
  if (draft.shape.length === 1 && draft.shape[0] > 1) return draft;
  const { shape, inner, inputs, outputs, counters } = plan(draft, (same) => same);
  return { ...draft, shape, inner, inputs, outputs, counters };
}

/** Adds `item` to the list that `lists` holds for `key`. */
export function append<K, V>(lists: Map<K, V[]>, key: K, item: V): void {
  const list = lists.get(key);
  if (list === undefined) lists.set(key, [item]);
  else list.push(item);
}
