// ReplayCache: a call that has the signature of an earlier one runs that call's graph, and none of its code. For a small
// operation that saves checking arguments and planning. For one that is made of others, such as softmax, it saves
// writing a fused twin.

import { context } from "../core/context.js";
import { asErrorOf } from "../core/errors.js";
import type { PlanTable, Remembered } from "../core/plans.js";
import { mix } from "../core/plans.js";
import { Tensor, watching } from "../core/tensor.js";
import { Tree } from "../core/tree.js";
import type { Value } from "../kernels/expr.js";
import type { Callee } from "./calls.js";
import { callOf } from "./calls.js";
import { emit } from "./emit.js";
import { fused, unfused } from "./fuse.js";
import type { Frame, Graph, Slot } from "./graph.js";
import { drawScalars } from "./graph.js";
import { LazyCapture } from "./lazy.js";
import { LoneLaunch } from "./lone.js";
import { Plan } from "./plan.js";
import { hashOfCall, Signature } from "./signature.js";
import { Trace } from "./trace.js";
import type { Finisher } from "./traced.js";
import { TracedFunction } from "./traced.js";

/** From this many cells on, fusing saves more than tracing costs even once. Size alone decides, so results repeat. */
const FUSED_CELLS = 2 ** 15;
/** Tracing costs many small calls, so it waits until a call has come this often. */
const CALLS_BEFORE_TRACE = 48;
/** A hash table of the calls that found no replay: at each place the hash of the latest, and how often that has come. */
const missed = { hashes: new Int32Array(1024), counts: new Int32Array(1024) };

/** Counts a call that found no replay, and says whether it has now come often enough. */
function isFrequent(hash: number): boolean {
  const { hashes, counts } = missed;
  const place = hash & (hashes.length - 1);
  // Of two calls that share a place, the one that has come more often keeps it.
  if (hashes[place] !== hash && counts[place]-- > 0) return false;
  counts[place] = hashes[place] === hash ? (counts[place] + 1) % CALLS_BEFORE_TRACE : 1;
  hashes[place] = hash;
  return counts[place] === 0;
}

/** For an operation with nothing to fuse: whether its tensors are so few and small that a replay pays. */
export function areSmall(tensors: readonly Tensor[]): boolean {
  return tensors.length <= 8 && tensors.every((x) => x.layout.numel < FUSED_CELLS);
}

/** Whether an operation on `x` is worth fusing. Where launches are asynchronous, each costs more than its cells. */
export function isWorthFusing({ layout, storage }: Tensor): boolean {
  return layout.numel >= FUSED_CELLS || !storage.device.synchronous;
}

/** A traced function that can run again and again. */
export class Replay<R = unknown> implements Callee {
  readonly traced: TracedFunction<R>;
  readonly graph: Graph;
  readonly #op: string;
  readonly #fuses: boolean;
  /** The scalars of its steps, unless it draws some. */
  readonly #scalars: readonly Value[] | undefined;
  /** The inputs that it writes to. */
  readonly #writes: readonly number[];
  readonly #outputs: readonly Slot[];
  #plan: Plan | undefined;

  constructor(op: string, traced: TracedFunction<R>, fuses: boolean) {
    const { slots, steps } = traced.graph;
    const written = steps.flatMap(({ outputs }) => outputs.map(({ buffer }) => buffer));
    this.traced = traced;
    this.graph = traced.graph;
    this.#op = op;
    this.#fuses = fuses;
    this.#scalars = steps.some(({ draw }) => draw !== undefined) ? undefined : drawScalars(traced.graph);
    this.#writes = [...new Set(written)].flatMap(({ role, index }) => (role === "input" ? index : []));
    this.#outputs = slots.filter(({ role }) => role === "output");
  }

  /** Does the graph's launches on `frame`, and returns that. */
  run(frame: Frame): Frame {
    const { capture } = context;
    const writes = this.#writes;
    const outputs = this.#outputs;
    if (capture?.isTrace) {
      emit(capture, this.graph, frame);
      return frame;
    }
    for (let i = 0; i < writes.length; i++) frame.storages[writes[i]].version++;
    const scalars = this.#scalars ?? drawScalars(this.graph);
    if (capture === undefined) this.runNow(frame, scalars);
    else {
      for (let i = 0; i < outputs.length; i++)
        capture.own(frame.storages[outputs[i].index]).mustBeStored = outputs[i].mustBeStored;
      if (this.graph.slots.length > 0) capture.record(this.#op, callOf(this, frame, scalars));
    }
    return frame;
  }

  runNow(frame: Frame, scalars: readonly Value[]): void {
    this.#plan ??= new Plan(this.#op, this.#fuses ? fused(this.graph) : unfused(this.graph));
    this.#plan.run(frame, scalars === this.#scalars ? undefined : scalars);
  }
}

interface Entry extends Remembered {
  readonly signature: Signature;
  /** None if no trace can stand for the call, or if it brings data, such as an array of indices, which is not kept. */
  readonly replay: Replay | undefined;
  readonly lone: LoneLaunch | undefined;
  /** Set if the call records gradients. Such a replay serves only captures, which fuse its backward pass too. */
  readonly finish: Finisher | undefined;
}

const NO_REPLAY = { replay: undefined, lone: undefined, finish: undefined };

function resultOf(replay: Replay, inputs: readonly Tensor[], finish?: Finisher): unknown {
  const { traced } = replay;
  const frame = replay.run(traced.frameFor(inputs));
  return traced.resultWith(finish ? finish(frame, inputs) : traced.outputsOf(frame, inputs));
}

/** What stands for a result where an entry does not serve a call. */
const NO_MATCH = null;

let functions = 0;

/** The replays of one function, which must read no value and capture no tensor. */
export class ReplayCache {
  readonly #op: string;
  readonly #fn: (...args: unknown[]) => unknown;
  readonly #number = functions++;
  #isDue = false;

  constructor(op: string, fn: (...args: never[]) => unknown) {
    this.#op = op;
    this.#fn = fn as (...args: unknown[]) => unknown;
  }

  /** The function's result for `args`, which hold the tensor `first`, if a replay for them is known. */
  take(first: unknown, args: readonly unknown[]): unknown {
    this.#isDue = false;
    if (!(first instanceof Tensor)) return undefined;
    const { plans } = first.storage.device;
    const latest = plans.latest[this.#number] as Entry | undefined;
    const result = latest === undefined ? NO_MATCH : this.#attempt(latest, args);
    return result !== NO_MATCH ? result : this.#lookUp(plans, args);
  }

  #lookUp(plans: PlanTable, args: readonly unknown[]): unknown {
    const hash = hashOfCall(mix(0, this.#number), args);
    const entries = plans.get(hash);
    for (let i = 0; i < entries.length; i++) {
      const result = entries[i].owner === this ? this.#attempt(entries[i] as Entry, args) : NO_MATCH;
      if (result === NO_MATCH) continue;
      while (plans.latest.length < this.#number) plans.latest.push(undefined);
      plans.latest[this.#number] = entries[i];
      return result;
    }
    // A capture's launches must stay the same from call to call, so it learns all at once or not at all.
    const { capture } = context;
    this.#isDue = capture instanceof LazyCapture ? capture.learnsWith !== undefined : isFrequent(hash);
    return undefined;
  }

  #attempt({ signature, replay, lone, finish }: Entry, args: readonly unknown[]): unknown {
    const inputs = new Array<Tensor>(signature.tensorCount);
    if (!signature.matches(args, inputs)) return NO_MATCH;
    if (lone !== undefined && context.capture === undefined) return lone.run(inputs);
    if (replay?.traced.suits(inputs) === false) return NO_MATCH;
    if (finish !== undefined && context.capture === undefined) return undefined;
    if (watching.trace !== undefined) for (const input of inputs) watching.trace.used(input);
    try {
      return replay && resultOf(replay, inputs, finish);
    } catch (error) {
      throw asErrorOf(this.#op, error);
    }
  }

  /** Whether the latest call found no replay, and is to be traced. If it is `tracked`, only a capture can use that. */
  isDue(tracked = false): boolean {
    const isDue = this.#isDue && (!tracked || context.capture instanceof LazyCapture);
    this.#isDue = false;
    return isDue;
  }

  /** Traces the function for `args`, which hold the tensor `first`, and gives its result. */
  learn(first: Tensor, args: readonly unknown[], fuses: boolean): unknown {
    const [op, tree, { capture }] = [this.#op, new Tree(args), context];
    const signature = new Signature(op, args, []);
    const trace = new Trace(op);
    const remember = (ways: Pick<Entry, "replay" | "lone" | "finish">): void => {
      const entry: Entry = { owner: this, weight: trace.launches.length, signature, ...ways };
      first.storage.device.plans.add(hashOfCall(mix(0, this.#number), args), entry);
    };
    const body = (): unknown => this.#fn(...tree.with(tree.tensors.map((tensor) => trace.standInFor(tensor))));
    let traced: TracedFunction | undefined;
    try {
      traced = trace.closing(() => new TracedFunction(trace, body));
      const replay = new Replay(op, traced, fuses);
      const finish = traced.tape && capture instanceof LazyCapture ? capture.learnsWith?.(trace, traced) : undefined;
      const hasData = traced.graph.slots.some(({ role, index }) => role === "input" && index >= tree.tensors.length);
      const lone = finish ? undefined : LoneLaunch.of(op, traced, tree.tensors);
      remember(hasData ? NO_REPLAY : { replay, lone, finish });
      return resultOf(replay, tree.tensors, finish);
    } catch (error) {
      if (traced !== undefined) throw error;
      // This call needs real tensors, as to read a value. If it is simply wrong, it fails again.
      const result = this.#fn(...args);
      remember(NO_REPLAY);
      return result;
    } finally {
      trace.release();
    }
  }
}
