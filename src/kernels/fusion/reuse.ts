// Lets a kernel write its result over a temporary that it is the last to read, whose memory is still in the cache.

import { inStep, worksInPlace } from "../footprint.js";
import type { Operand } from "../kernel.js";
import type { Buffers, Draft } from "./draft.js";
import { valuesOf } from "./draft.js";

/** All that `draft` reads, in its epilogue too. */
export function readsOf<B>({ inputs, epilogue }: Draft<B>): readonly Operand<B>[] {
  return epilogue === undefined ? inputs : [...inputs, ...epilogue.inputs];
}

/** `drafts`, in which each such temporary has become the buffer that follows it. */
export function reuseTemporaries<B>(drafts: readonly Draft<B>[], buffers: Buffers<B>): Draft<B>[] {
  const values = valuesOf(drafts, buffers);
  const readLater = new Set<B>();
  const heirs = new Map<B, B>();
  const inherit = (operand: Operand<B>): Operand<B> => ({
    ...operand,
    buffer: heirs.get(operand.buffer) ?? operand.buffer,
  });
  const renamed = (draft: Draft<B>): Draft<B> => ({
    ...draft,
    inputs: draft.inputs.map(inherit),
    outputs: draft.outputs.map(inherit),
    epilogue: draft.epilogue && renamed(draft.epilogue),
  });

  return drafts
    .toReversed()
    .map((draft) => {
      const { program, shape, inputs, outputs } = draft;
      const [output] = outputs;
      const yields = ({ buffer }: Operand<B>, i: number): boolean =>
        values.has(buffer) &&
        buffers.isTemporary(buffer) &&
        !readLater.has(buffer) &&
        program.inputs[i] === program.outputs[0] &&
        buffers.lengthOf(buffer) === buffers.lengthOf(output.buffer) &&
        readsOf(draft).every(
          (read, j) => read.buffer !== buffer || (worksInPlace(draft, j) && inStep(shape, read, { ...output, buffer })),
        );
      const spent = outputs.length === 1 && values.has(output.buffer) ? inputs.find(yields) : undefined;
      if (spent !== undefined) heirs.set(spent.buffer, inherit(output).buffer);
      for (const { buffer } of readsOf(draft)) readLater.add(buffer);
      return renamed(draft);
    })
    .reverse();
}
