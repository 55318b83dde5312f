// `compile(fn, { pure: true })`: the function is traced once for each signature, and from then on only replayed.

import { context } from "../core/context.js";
import { chosen } from "../core/registry.js";
import type { Callable } from "../core/scope.js";
import { checkSynchronous } from "../core/scope.js";
import type { Storage } from "../core/storage.js";
import type { GradNode, Leaf } from "../core/tape.js";
import { isLeaf } from "../core/tape.js";
import type { Tensor } from "../core/tensor.js";
import { hasHiddenState, Tree, tensorsIn } from "../core/tree.js";
import type { Graph } from "../graph/graph.js";
import { captured } from "../graph/lazy.js";
import { Pacer } from "../graph/pacer.js";
import { Replay } from "../graph/replay.js";
import { Signature } from "../graph/signature.js";
import { Trace } from "../graph/trace.js";
import type { Finisher } from "../graph/traced.js";
import { entangledAmong, TracedFunction } from "../graph/traced.js";
import { enclose } from "./enclosing.js";

const MOST_SIGNATURES = 64;
const pacer = new Pacer();

/** A trace in which a `.grad` is one more argument, and one more result. */
export class PureTrace extends Trace {
  /** The leaves from outside whose `.grad` the function touched, each with the gradient that it had. */
  readonly leaves = new Map<Leaf, Tensor | null>();
  readonly #realLeaves = new Set<GradNode>();

  override touched(leaf: Leaf): void {
    if (!this.isOutside(leaf) || this.leaves.has(leaf)) return;
    const real = (this.ports.find(({ node }) => node === leaf)?.real.edge?.node ?? leaf) as Leaf;
    if (this.#realLeaves.has(real) || real.grad?.requiresGrad)
      this.refuse("uses a .grad that has a history, or one through two references");
    this.#realLeaves.add(real);
    this.leaves.set(leaf, real.grad);
    leaf.hooks = real.hooks;
    // No scope that happens to be open may take it, as none takes the gradient that it stands for.
    leaf.exchange(real.grad && this.standInFor(real.grad, real.grad.owner));
  }

  override walked(node: GradNode): void {
    if (this.isOutside(node)) this.refuse("runs a backward pass through a graph that was made outside of it");
  }

  override closing<R>(fn: () => R): R {
    try {
      return super.closing(fn);
    } finally {
      for (const [leaf, grad] of this.leaves) leaf.exchange(this.#realLeaves.has(leaf) ? grad : null)?.dispose();
    }
  }
}

/** `this`, the arguments, and the backend that new tensors go to. */
type Given = [self: unknown, args: unknown[], backend: string | undefined];

/** What the function returned, and the gradient that it left in each leaf that it touched. */
type Outcome = [result: unknown, grads: (Tensor | null)[]];

function outcomeOf(trace: PureTrace, fn: Callable, given: Given): Outcome {
  const tree = new Tree(given);
  const standIns = tree.tensors.map((tensor) => trace.standInFor(tensor));
  const call = (lent: Given): unknown => {
    const [before, after] = [new Signature(trace.op, lent, []), [] as Tensor[]];
    const result = checkSynchronous(trace.op, fn.apply(lent[0], lent[1]));
    if (!before.matches(lent, after) || after.some((tensor, i) => tensor !== standIns[i]))
      trace.refuse("assigns to an object among its arguments, or calls dispose or requiresGrad_ on one");
    return result;
  };
  const outcome: Outcome = [tree.lend(trace.op, standIns, call), [...trace.leaves.keys()].map(({ grad }) => grad)];
  const results = tensorsIn(outcome);
  if (results.some(({ edge }) => isLeaf(edge?.node) && !trace.isOutside(edge.node))) trace.refuse("returns a new leaf");
  if (entangledAmong(trace, results).size > 0) trace.refuse("returns two views of one result with a history");
  return outcome;
}

/** A function, traced for one signature, and all that it took for granted. */
class Specialization {
  readonly #op: string;
  readonly #replay: Replay<Outcome>;
  /** Each leaf whose `.grad` it touches or, for an argument's, the number of that tensor. */
  readonly #leaves: readonly (Leaf | number)[];
  readonly #finish: Finisher | undefined;
  /** The signature of those gradients and of the captured tensors, which goes on from that of the arguments. */
  readonly #state: Signature;
  readonly #captured: readonly Pick<Tensor, "storage" | "layout" | "edge">[];
  /** The storages with data of their own that it reads or writes. */
  readonly #constants: readonly Storage[];
  #hasRun = false;

  constructor(trace: PureTrace, fn: Callable, given: Given) {
    const traced = trace.closing(() => new TracedFunction(trace, () => outcomeOf(trace, fn, given)));
    const nodes = trace.ports.map(({ node }) => node);
    const args = tensorsIn(given);
    this.#op = trace.op;
    this.#replay = new Replay(trace.op, traced, true);
    this.#finish = traced.tape && enclose(trace, traced);
    this.#leaves = [...trace.leaves.keys()].map((leaf) => (nodes.includes(leaf) ? nodes.indexOf(leaf) : leaf));
    this.#captured = traced.captured.map(({ storage, layout, edge }) => ({ storage, layout, edge }));
    const found: Tensor[] = [];
    new Signature(trace.op, given, found);
    this.#state = new Signature(trace.op, this.stateOf(args), found);
    this.#constants = traced.graph.slots.flatMap(({ role, index }) =>
      role === "input" && index >= nodes.length ? traced.storages[index].retain() : [],
    );
  }

  get graph(): Graph {
    return this.#replay.traced.graph;
  }

  /** Whether the function kept a tensor for later, as it may on its first call. Its next call will then differ. */
  get keptState(): boolean {
    return this.#replay.traced.keptOthers;
  }

  /** Whether a captured tensor has been released or has become another, or a backend has closed. */
  get isStale(): boolean {
    const { captured: tensors, graph } = this.#replay.traced;
    const changed = this.#captured.some(({ storage, layout, edge }, i) => {
      const tensor = tensors[i];
      return tensor.released || tensor.storage !== storage || tensor.layout !== layout || tensor.edge !== edge;
    });
    return changed || graph.slots.some(({ device }) => device.closed);
  }

  #leavesOf(args: readonly Tensor[]): Leaf[] {
    return this.#leaves.map((leaf) => (typeof leaf === "number" ? (args[leaf].history?.node as Leaf) : leaf));
  }

  /** What it depends on beside the arguments, whose tensors are `args`. */
  stateOf(args: readonly Tensor[]): unknown[] {
    const leaves = this.#leavesOf(args);
    return [
      new Set(leaves).size,
      ...leaves.flatMap(({ grad, hooks }) => [grad, hooks]),
      ...this.#replay.traced.captured,
    ];
  }

  /** Whether it serves a call with the tensors `known`, to which it adds the gradients and captured tensors. */
  serves(known: Tensor[]): boolean {
    const { traced } = this.#replay;
    const isStateless = this.#leaves.length + traced.captured.length === 0;
    return (isStateless || this.#state.matches(this.stateOf(known), known)) && traced.suits(known);
  }

  /** Does what the function would. */
  run(known: readonly Tensor[]): unknown {
    // The first run looks for a plan among those of captures, which a call with other plain numbers may have left.
    if (!this.#hasRun && context.capture === undefined) return captured(this.#op, pacer, () => this.run(known));
    this.#hasRun = true;
    const { traced } = this.#replay;
    const frame = this.#replay.run(traced.frameFor(known));
    const outputs = this.#finish?.(frame, known) ?? traced.outputsOf(frame, known);
    const [result, grads] = traced.resultWith(outputs);
    if (grads.length > 0) for (const [i, leaf] of this.#leavesOf(known).entries()) leaf.grad = grads[i];
    return result;
  }

  release(): void {
    this.#replay.traced.release();
    for (const storage of this.#constants) storage.release();
  }
}

/** `fn`, specialized for `given`; or why no graph can stand for it. */
function specialize(trace: PureTrace, fn: Callable, given: Given): Specialization | string {
  try {
    return new Specialization(trace, fn, given);
  } catch (error) {
    if (trace.obstacle === undefined) throw error;
    return `it ${trace.obstacle}`;
  } finally {
    trace.release();
  }
}

/** A trace for which a read of values is only one more reason to have no graph. */
class ExplainingTrace extends PureTrace {
  override flush(): never {
    this.refuse("reads the values of a tensor");
  }
}

/** The graph of a call of `fn`, which is not run; or why it has none. */
export function graphOf(op: string, fn: Callable, self: unknown, args: unknown[]): Graph | string {
  const found = specialize(new ExplainingTrace(op), fn, [self, args, undefined]);
  if (typeof found === "string") return found;
  found.release();
  return found.graph;
}

interface Entry {
  readonly signature: Signature;
  readonly found: Specialization | string;
}

/** The specializations of one function, for the latest few signatures. */
export class PureFunction {
  readonly #op: string;
  readonly #fn: Callable;
  /** Calls the function where no graph can stand for it. */
  readonly #fallback: Callable;
  /** The latest used comes first. */
  readonly #entries: Entry[] = [];

  constructor(op: string, fn: Callable, fallback: Callable) {
    this.#op = op;
    this.#fn = fn;
    this.#fallback = fallback;
  }

  call(self: unknown, args: unknown[]): unknown {
    const given: Given = [self, args, (context.device ?? chosen.device)?.name];
    const entries = this.#entries;
    for (let i = 0; i < entries.length; i++) {
      const { signature, found } = entries[i];
      const known: Tensor[] = [];
      if (!signature.matches(given, known)) continue;
      if (typeof found === "string") return this.#fallback.apply(self, args);
      if (found.isStale) this.#forget(i--);
      else if (found.serves(known)) {
        if (i > 0) entries.unshift(...entries.splice(i, 1));
        return found.run(known);
      }
    }

    const known: Tensor[] = [];
    const signature = new Signature(this.#op, given, known);
    const isOpaque = new Tree(given).values.some(hasHiddenState);
    const found = isOpaque
      ? "it is given an instance with private state"
      : specialize(new PureTrace(this.#op), this.#fn, given);
    if (entries.unshift({ signature, found }) > MOST_SIGNATURES) this.#forget(MOST_SIGNATURES);
    if (typeof found === "string") return this.#fallback.apply(self, args);
    try {
      return found.run([...known, ...tensorsIn(found.stateOf(known))]);
    } finally {
      if (found.keptState) this.#forget(0);
    }
  }

  #forget(index: number): void {
    const [{ found }] = this.#entries.splice(index, 1);
    if (typeof found !== "string") found.release();
  }

  clear(): void {
    while (this.#entries.length > 0) this.#forget(0);
  }
}
