// One traced backward pass serves whichever results get a gradient. What follows from the others alone is set to
// zero: computed from zeros, it would be NaN wherever a derivative is infinite.

import { within } from "../core/context.js";
import { fill } from "../core/dispatch.js";
import type { Storage } from "../core/storage.js";
import type { GradNode } from "../core/tape.js";
import { Tensor } from "../core/tensor.js";
import type { Recording, Trace } from "../tracing/trace.js";
import { denseLayout } from "../views/layout.js";

/** `backward` for when only the seeds `live` have a gradient. What follows from the others alone joins `dead`. */
type Pruner = (backward: Recording, live: Set<Storage>, dead: Set<Storage>) => Recording;

/** Watches the backward pass through `nodes`, which is about to be traced. */
export function prunerOf(trace: Trace, nodes: readonly GradNode[]): Pruner {
  /** What each rule was given, by what it gave. No kernel links the two where that is a constant, as for `round`. */
  const causes = new Map<Storage, Storage[]>();
  for (const node of nodes) {
    const { backward } = node;
    if (backward === undefined) continue;
    node.backward = (grads, wanted) => {
      const given = grads.flatMap((grad) => grad?.storage ?? []);
      const parts = backward(grads, wanted);
      for (const part of parts) {
        const grad = part instanceof Tensor ? part : part?.grad;
        if (grad && !causes.has(grad.storage)) causes.set(grad.storage, given);
      }
      return parts;
    };
  }

  return ({ drafts, effects }, live, dead) => {
    const isDecided = (storage: Storage): boolean => live.has(storage) || dead.has(storage);
    const kept = drafts.flatMap((draft) => {
      const outputs = draft.outputs.map(({ buffer }) => buffer);
      const operands = [...draft.inputs.map(({ buffer }) => buffer), ...outputs];
      const sources = operands.some(isDecided) ? operands : outputs.flatMap((storage) => causes.get(storage) ?? []);
      if (!sources.some(isDecided)) return draft;
      const isLive = sources.some((storage) => live.has(storage));
      for (const storage of outputs) {
        (isLive ? live : dead).add(storage);
        if (isLive) dead.delete(storage);
        else within({ tracer: trace }, () => fill("compile", { storage, layout: denseLayout([storage.length]) }, 0));
      }
      return isLive ? draft : trace.cut().drafts;
    });
    return { drafts: kept, effects };
  };
}
