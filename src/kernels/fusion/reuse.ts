// Lets a kernel write its result over a temporary that it is the last to read, whose memory is still in the cache.

import { inStep, worksInPlace } from "../footprint.js";
import type { Operand } from "../kernel.js";
import type { Buffers, Draft } from "./draft.js";
import { readsOf } from "./draft.js";

/** `drafts`, in which each such temporary has become the buffer that follows it. */
export function reuseTemporaries<B>(
  drafts: readonly Draft<B>[],
  buffers: Buffers<B>,
  values: ReadonlySet<B>,
): Draft<B>[] {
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
      for (const [o, output] of outputs.entries()) {
        const yields = ({ buffer }: Operand<B>, i: number): boolean =>
          values.has(buffer) &&
          buffers.isTemporary(buffer) &&
          !readLater.has(buffer) &&
          !heirs.has(buffer) &&
          program.inputs[i] === program.outputs[o] &&
          buffers.lengthOf(buffer) === buffers.lengthOf(output.buffer) &&
          readsOf(draft).every(
            (read, j) =>
              read.buffer !== buffer || (worksInPlace(draft, j) && inStep(shape, read, { ...output, buffer })),
          );
        const spent = values.has(output.buffer) ? inputs.find(yields) : undefined;
        if (spent !== undefined) heirs.set(spent.buffer, inherit(output).buffer);
      }
      for (const { buffer } of readsOf(draft)) readLater.add(buffer);
      return readsOf(draft)
        .concat(outputs)
        .some(({ buffer }) => heirs.has(buffer))
        ? renamed(draft)
        : draft;
    })
    .reverse();
}
