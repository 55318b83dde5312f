// The capture behind `compile`. The function runs on its real tensors, so all that it does in JavaScript is simply
// done. Only its launches wait, until it ends or needs a value. Then they run as one fused plan.

import type { Capture, Launch } from "../core/context.js";
import { context } from "../core/context.js";
import { run } from "../core/dispatch.js";
import type { Storage } from "../core/storage.js";
import { checkBytes } from "../core/storage.js";
import type { Operand } from "../kernels/kernel.js";
import { LIMITS } from "../views/shape.js";
import { runCall } from "./calls.js";
import type { Launches } from "./graph.js";
import { cellsOf } from "./graph.js";
import type { Match } from "./matching.js";
import { CachedPlan, hashOf } from "./matching.js";
import type { Pacer } from "./pacer.js";
import type { Encloser } from "./traced.js";

/** From this many cells a launch on, planning costs little beside a single run. */
const HEAVY_CELLS = 2 ** 20;

function isHeavy(launches: readonly Launch[], storages: readonly Storage[]): boolean {
  return cellsOf(launches) >= HEAVY_CELLS * launches.length || storages.some(({ bytes }) => bytes > LIMITS.bytes);
}

/** Runs launches one by one, and frees each temporary at its last use. */
function runUnfused({ ops, launches }: Launches, owned: readonly Storage[]): void {
  const storagesOf = ({ inputs, outputs }: Launch): Storage[] => [...inputs, ...outputs].map(({ buffer }) => buffer);
  const uses = launches.map(storagesOf);
  for (const storages of uses) for (const storage of storages) storage.retain();
  let done = 0;
  try {
    for (; done < launches.length; done++) {
      if (!runCall(launches[done])) {
        for (const storage of uses[done]) if (storage.buffer === undefined) storage.allocate(ops[done]);
        run(ops[done], launches[done]);
      }
      for (const storage of uses[done]) storage.release();
    }
  } catch (error) {
    const unfinished = new Set(launches.slice(done).flatMap(({ outputs }) => outputs.map(({ buffer }) => buffer)));
    for (const storage of owned) if (unfinished.has(storage)) storage.discard();
    throw error;
  } finally {
    for (const storage of uses.slice(done).flat()) storage.release();
  }
}

export class LazyCapture implements Capture, Launches {
  readonly isTrace = false;
  ops: string[] = [];
  launches: Launch[] = [];
  /** Set if each operation is to be traced for a replay now, as pays only beside the cost of a plan. */
  readonly learnsWith: Encloser | undefined;
  readonly #pacer: Pacer;
  #owned: Storage[] = [];
  /** The storages with data that the launches touch, which the function may release before they run. */
  #borrowed: Storage[] = [];
  #wasInterrupted = false;

  constructor(pacer: Pacer, encloser: Encloser | undefined) {
    this.learnsWith = pacer.expectsPlan ? encloser : undefined;
    this.#pacer = pacer;
  }

  own(storage: Storage): Storage {
    storage.capture = this;
    this.#owned.push(storage);
    return storage;
  }

  record(op: string, launch: Launch): void {
    this.#borrow(launch.inputs);
    this.#borrow(launch.outputs);
    this.ops.push(op);
    this.launches.push(launch.draw === undefined ? launch : { ...launch, scalars: launch.draw() });
  }

  #borrow(operands: readonly Operand<Storage>[]): void {
    for (let i = 0; i < operands.length; i++)
      if (operands[i].buffer.capture !== this) this.#borrowed.push(operands[i].buffer.retain());
  }

  aliases(): boolean {
    return false;
  }

  flush(op: string): void {
    this.#wasInterrupted = true;
    try {
      this.finish(op);
    } finally {
      [this.ops, this.launches, this.#owned, this.#borrowed] = [[], [], [], []];
    }
  }

  /** Runs the launches, and gives a buffer to each of its storages that is still held. */
  finish(op: string): void {
    const owned = this.#owned;
    const borrowed = this.#borrowed;
    for (let i = 0; i < owned.length; i++) owned[i].capture = undefined;
    try {
      if (this.launches.length > 0) this.#run(op);
      for (let i = 0; i < owned.length; i++) {
        const storage = owned[i];
        if (storage.references === 0 || storage.buffer !== undefined) continue;
        checkBytes(op, storage.dtype, storage.length);
        storage.allocate(op);
      }
    } finally {
      for (let i = 0; i < borrowed.length; i++) borrowed[i].release();
    }
  }

  #run(op: string): void {
    const storages: Storage[] = [];
    const hash = hashOf(this.launches, storages);
    const { plans } = storages[0].device;
    const candidates = plans.get(hash);
    let cached: CachedPlan | undefined;
    let match: Match | undefined;
    for (let i = 0; i < candidates.length && match === undefined; i++) {
      if (candidates[i].owner !== CachedPlan) continue;
      cached = candidates[i] as CachedPlan;
      match = cached.match(this, storages);
    }
    if (match !== undefined && cached?.serves(match)) this.#pacer.hit();
    else if (match !== undefined || isHeavy(this.launches, storages) || this.#pacer.missed(hash)) {
      const outdated = match && cached;
      this.#pacer.expectsPlan = true;
      cached = new CachedPlan(op, this, storages, outdated);
      plans.add(hash, cached, outdated);
      match = cached.match(this, storages) as Match;
    } else {
      runUnfused(this, this.#owned);
      return;
    }
    cached.plan.run(match, match.scalars);
    if (!this.#wasInterrupted) this.#pacer.captured(cached.weight, cached.cells, storages[0].device.synchronous);
  }
}

/** Calls `fn` with its launches captured, and then runs them, even if it throws. Inside a capture, it just calls `fn`. */
export function captured<R>(op: string, pacer: Pacer, fn: (capture: Capture) => R, encloser?: Encloser): R {
  if (context.capture !== undefined) return fn(context.capture);
  const capture = new LazyCapture(pacer, encloser);
  context.capture = capture;
  try {
    return fn(capture);
  } finally {
    context.capture = undefined;
    capture.finish(op);
  }
}

/** Like {@link captured}, but calls `fn` eagerly where `pacer` has found that capturing does not pay. */
export function fusing<R>(op: string, pacer: Pacer, fn: () => R): R {
  if (context.capture !== undefined || !pacer.skips()) return captured(op, pacer, fn);
  try {
    return fn();
  } finally {
    pacer.skipped();
  }
}
