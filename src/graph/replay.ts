// Replays: a call that has the signature of an earlier one runs that call's graph, and none of its code. For a small
// operation that saves checking arguments and planning. For one that is made of others, such as softmax, it saves
// writing a fused twin.

import { context } from "../core/context.js";
import { asErrorOf } from "../core/errors.js";
import type { Remembered } from "../core/plans.js";
import { Tensor, watching } from "../core/tensor.js";
import { Tree } from "../core/tree.js";
import { emit } from "./emit.js";
import { fused, unfused } from "./fuse.js";
import type { Frame } from "./graph.js";
import { drawScalars } from "./graph.js";
import { Plan } from "./plan.js";
import { hashOfCall, Signature } from "./signature.js";
import { Trace } from "./trace.js";
import { Traced } from "./traced.js";

/** From this many cells on, fusing saves more than tracing costs even once. Size alone decides, so results repeat. */
const FUSED_CELLS = 2 ** 15;
/** Tracing costs many small calls, so it waits for this many calls that look like earlier ones. */
const MISSES_PER_TRACE = 63;
/** The hash of the latest call that found no replay, at each of some places. */
const missed = new Int32Array(1024);

/** For an operation with nothing to fuse: whether its tensors are so few and small that a replay pays. */
export function areSmall(tensors: readonly Tensor[]): boolean {
  return tensors.length <= 8 && tensors.every((x) => x.layout.numel < FUSED_CELLS);
}

/** Whether an operation on `x` is worth fusing. Where launches are asynchronous, each costs more than its cells. */
export function isWorthFusing({ layout, storage }: Tensor): boolean {
  return layout.numel >= FUSED_CELLS || !storage.device.synchronous;
}

/** A traced function that can run again and again. */
export class Replay<R = unknown> {
  readonly traced: Traced<R>;
  readonly #op: string;
  readonly #fuses: boolean;
  readonly #draws: boolean;
  /** The inputs that it writes to. */
  readonly #writes: readonly number[];
  #plan: Plan | undefined;

  constructor(op: string, traced: Traced<R>, fuses: boolean) {
    const { steps } = traced.graph;
    const written = steps.flatMap(({ outputs }) => outputs.map(({ buffer }) => buffer));
    this.traced = traced;
    this.#op = op;
    this.#fuses = fuses;
    this.#draws = steps.some(({ draw }) => draw !== undefined);
    this.#writes = [...new Set(written)].flatMap(({ role, index }) => (role === "input" ? index : []));
  }

  /** Does the graph's launches with `inputs` at its ports. */
  run(inputs: readonly Tensor[]): Frame {
    const { graph } = this.traced;
    const frame = this.traced.frameFor(inputs);
    if (context.capture !== undefined) emit(context.capture, graph, frame);
    else {
      const writes = this.#writes;
      this.#plan ??= new Plan(this.#op, this.#fuses ? fused(graph) : unfused(graph));
      for (let i = 0; i < writes.length; i++) frame.storages[writes[i]].version++;
      this.#plan.run(frame, this.#draws ? drawScalars(graph) : undefined);
    }
    return frame;
  }
}

interface Entry extends Remembered {
  readonly signature: Signature;
  /** None if the call brings data of its own, such as an array of indices: an operation keeps no data between calls. */
  readonly replay: Replay | undefined;
}

function resultOf(replay: Replay, inputs: readonly Tensor[]): unknown {
  const { traced } = replay;
  return traced.resultWith(traced.outputsOf(replay.run(inputs), inputs));
}

let seeds = 0;

/** The replays of one function, which must record no gradient, read no value and capture no tensor. */
export class Replays {
  readonly #op: string;
  readonly #fn: (...args: unknown[]) => unknown;
  readonly #seed = Math.imul(++seeds, 0x2545f491) >> 2;
  #misses = 0;

  constructor(op: string, fn: (...args: never[]) => unknown) {
    this.#op = op;
    this.#fn = fn as (...args: unknown[]) => unknown;
  }

  /** The function's result for `args`, which hold the tensor `first`, if a replay for them is known. */
  take(first: unknown, args: readonly unknown[]): unknown {
    if (!(first instanceof Tensor)) return undefined;
    const hash = hashOfCall(this.#seed, args);
    const entries = first.storage.device.plans.get(hash);
    for (let i = 0; i < entries.length; i++) {
      const { owner, signature, replay } = entries[i] as Entry;
      const inputs: Tensor[] = [];
      if (owner !== this || !signature.matches(args, inputs) || replay?.traced.suits(inputs) === false) continue;
      if (watching.trace !== undefined) for (const input of inputs) watching.trace.used(input);
      try {
        return replay && resultOf(replay, inputs);
      } catch (error) {
        throw asErrorOf(this.#op, error);
      }
    }
    if (missed[hash & 1023] === hash) this.#misses++;
    missed[hash & 1023] = hash;
    return undefined;
  }

  /** Whether calls repeat often enough for one more to be traced. */
  isDue(): boolean {
    if (this.#misses < MISSES_PER_TRACE) return false;
    this.#misses = 0;
    return true;
  }

  /** Traces the function for `args`, which hold the tensor `first`. With `runs`, it also gives the result. */
  learn(first: Tensor, args: readonly unknown[], fuses: boolean, runs = false): unknown {
    const tree = new Tree(args);
    const signature = new Signature(this.#op, args, []);
    const trace = new Trace(this.#op);
    try {
      const body = (): unknown => this.#fn(...tree.with(tree.tensors.map((tensor) => trace.standInFor(tensor))));
      const traced = trace.closing(() => new Traced(trace, body));
      const replay = new Replay(this.#op, traced, fuses);
      const hasData = traced.graph.slots.some(({ role, index }) => role === "input" && index >= tree.tensors.length);
      const entry: Entry = {
        owner: this,
        weight: trace.launches.length,
        signature,
        replay: hasData ? undefined : replay,
      };
      first.storage.device.plans.add(hashOfCall(this.#seed, args), entry);
      traced.release();
      return runs ? resultOf(replay, tree.tensors) : undefined;
    } finally {
      trace.release();
    }
  }
}
