// Operations that are made of others run as plans, so that softmax and its like need no fused twins.

import { context } from "../core/context.js";
import type { Tensor } from "../core/tensor.js";
import { Signature, SignatureCache } from "./signature.js";
import { Specialization } from "./specialization.js";

const MOST_SIGNATURES = 16;
/** From this many cells on, fusing saves more than tracing costs even once. Size alone decides, so results repeat. */
const FUSED_CELLS = 2 ** 15;
/** A smaller call is replayed launch for launch, once it has come this often. */
const CALLS_BEFORE_REPLAY = 16;

/** For an operation with nothing to fuse: whether its tensors are so few and small that a replay pays. */
export function areSmall(tensors: readonly Tensor[]): boolean {
  return tensors.length <= 8 && tensors.every((x) => x.layout.numel < FUSED_CELLS);
}

interface Entry {
  calls: number;
  specialization?: Specialization;
}

/** A plan that was run again, and the tensors that it was given. */
export interface Replay {
  readonly specialization: Specialization;
  readonly tensors: readonly Tensor[];
}

/** A faster `body`, which must read no values and capture no tensors. It tells `caller` when it replays. */
export function composite<A, R>(op: string, body: (args: A) => R): (args: A, caller: { replayed?: Replay }) => R {
  const cache = new SignatureCache<Entry>(MOST_SIGNATURES);
  return (args, caller) => {
    const list = [args];
    const signature = context.tracer === undefined ? new Signature(op, list) : undefined;
    if (signature === undefined || signature.tracked) return body(args);
    const entry = cache.find(signature) ?? cache.add(signature, { calls: 0 });
    const tensors = entry.specialization?.inputsFor(signature);
    if (tensors !== undefined) {
      caller.replayed = { specialization: entry.specialization as Specialization, tensors };
      return caller.replayed.specialization.run(list, tensors) as R;
    }

    const fused = signature.largest >= FUSED_CELLS;
    if (!fused && ++entry.calls !== CALLS_BEFORE_REPLAY) return body(args);
    const specialization = new Specialization({ op, fn: body, fused }, list);
    // An operation keeps no data between calls.
    if (specialization.constants.length === 0) entry.specialization = specialization;
    try {
      return specialization.run(list, signature.tensors) as R;
    } finally {
      specialization.release();
    }
  };
}
