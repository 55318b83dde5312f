// Runs a traced function in the place of the real one, gradients included. The tape that the trace recorded reads
// stand-ins, so one node of the outer tape encloses it. That node's backward pass is a trace again, which walks the
// inner tape and is run in the same way. So derivatives of any order need nothing more.

import { gradientsAt } from "../autograd/engine.js";
import { context } from "../core/context.js";
import { Owner } from "../core/lifetime.js";
import type { Storage } from "../core/storage.js";
import type { Edge, Gradients } from "../core/tape.js";
import { GradNode } from "../core/tape.js";
import { Tensor } from "../core/tensor.js";
import { mapTensors, tensorsIn } from "../core/tree.js";
import type { Batch } from "../graph/batch.js";
import { batched } from "../graph/batch.js";
import { emit } from "../graph/emit.js";
import type { Frame } from "../graph/graph.js";
import { captured } from "../graph/lazy.js";
import { Pacer } from "../graph/pacer.js";
import { Replay } from "../graph/replay.js";
import { Signature } from "../graph/signature.js";
import { Trace } from "../graph/trace.js";
import type { Encloser, InnerTape } from "../graph/traced.js";
import { entangledAmong, TracedFunction } from "../graph/traced.js";
import { copied, edgeTo } from "../ops/framework/rules.js";
import { extentOf, Layout, shifted } from "../views/layout.js";

/** Where the values of a traced storage lie in one run. */
interface Binding {
  readonly storage: Storage;
  readonly shift: number;
  /** How far apart the examples of a batch lie, unless they share it. */
  readonly stride: number | undefined;
}

/** What ties an inner tape to one run. */
interface Environment {
  readonly nodes: ReadonlySet<GradNode>;
  readonly bindings: ReadonlyMap<Storage, Binding>;
  /** For the node at which a stand-in's history starts, the history of the real tensor. */
  readonly edges: ReadonlyMap<GradNode, Edge>;
}

/** Which slots a run keeps for its backward pass, and how that pass gets the rest of what the inner tape saved. */
export interface Retention {
  readonly slots: readonly number[];
  /** Fills in the other saved slots of a frame that has `slots`, for as long as the open scope lasts. */
  restore(frame: Frame): void;
}

/** What a single run may be told beside its function. */
interface CallOptions<R> {
  /** By default, a run keeps all that its inner tape saved. */
  retention?(traced: TracedFunction): Retention;
  /** The tensors of the result of which only the sum over the batch is wanted. */
  totals?(result: R): Tensor[];
  /** Where the function may store tensors, which then get values too. */
  readonly spared?: unknown[];
  /** May take the trace over, and give the result itself. */
  remember?(traced: TracedFunction<R>): R | undefined;
}

const MOST_BACKWARD_REPLAYS = 8;
const NO_ENVIRONMENT: Environment = { nodes: new Set(), bindings: new Map(), edges: new Map() };
const pacer = new Pacer();

/** A trace that is run once, at once: as it is, or for each of `size` examples. */
export class OneRunTrace extends Trace {
  readonly #size: number | undefined;
  readonly #environment: Environment;

  constructor(op: string, size?: number, environment = NO_ENVIRONMENT) {
    super(op);
    this.#size = size;
    this.#environment = environment;
    for (const [name, { storage }] of environment.bindings) if (name !== storage) this.admit(name, storage);
  }

  /** A stand-in for `x` or, in a batch, for one index of its first dim. Its storage is just long enough for that. */
  enter(x: Tensor): Tensor {
    if (this.#size === undefined) return this.standInFor(x);
    const { shape, strides, imaginary } = x.layout;
    const example = new Layout(shape.slice(1), strides.slice(1), 0, imaginary);
    const { first, last } = example.numel === 0 ? { first: 0, last: -1 } : extentOf(example);
    return this.standInFor(x, Owner.scope, shifted(example, -first), last - first + 1);
  }

  override isOutside(node: GradNode): boolean {
    return super.isOutside(node) && !this.#environment.nodes.has(node);
  }

  /** Traces `body`, runs its launches, and gives its result with real tensors. */
  call<R>(body: () => R, { retention, totals, remember, spared }: CallOptions<R> = {}): R {
    let summed: Storage[] = [];
    const finish = (result: R): R => {
      summed = totals?.(result).map(({ storage }) => storage) ?? [];
      const entangled = entangledAmong(this, tensorsIn(result));
      return entangled.size === 0 ? result : mapTensors(result, (x) => (entangled.has(x) ? copied(this.op, x) : x));
    };
    try {
      const traced = this.closing(() => new TracedFunction(this, () => finish(body()), spared));
      try {
        return remember?.(traced) ?? this.#run(traced, traced.tape && retention?.(traced), summed);
      } finally {
        traced.release();
      }
    } finally {
      this.release();
    }
  }

  #run<R>(traced: TracedFunction<R>, retention: Retention | undefined, summed: readonly Storage[]): R {
    const { op, ports } = this;
    const bindings = traced.storages.map((storage) => this.#environment.bindings.get(storage));
    const strides = bindings.map((binding, i) =>
      i < ports.length ? ports[i].real.layout.strides[0] : binding?.stride,
    );
    const totals = summed.map((storage) => traced.storages.indexOf(storage));
    const batch = this.#size === undefined ? undefined : batched(op, traced.graph, this.#size, strides, totals);
    const known = [...ports.map(({ real }) => real), ...traced.captured];
    const frame = traced.frameFor(known, batch);
    for (const [i, binding] of bindings.entries())
      if (binding) [frame.storages[i], frame.shifts[i]] = [binding.storage, binding.shift];
    return captured(op, pacer, (capture) => {
      emit(capture, batch ?? traced.graph, frame);
      if (traced.tape === undefined) return traced.resultWith(traced.outputsOf(frame, known, batch));
      const enclosure = new Enclosure(this, traced, { batch, retention, edges: this.#environment.edges });
      return traced.resultWith(enclosure.outputsOf(frame, known));
    });
  }
}

/** A handle on all of `storage`, which holds it for `owner`. */
export function handleOn(storage: Storage, owner: Owner): Tensor {
  return new Tensor(storage, new Layout([storage.length], [1], 0), owner);
}

/** How a run differs from a plain replay. */
interface Circumstances {
  readonly batch?: Batch;
  readonly retention?: Retention;
  /** Those of the environment in which it was traced. */
  readonly edges?: Environment["edges"];
}

/** A backward pass through an inner tape, traced for some gradients and wanted inputs. */
interface BackwardReplay {
  readonly signature: Signature;
  readonly replay: Replay<Gradients>;
  /** For each of its inputs beyond the ports, its slot and the forward pass's. */
  readonly saved: readonly (readonly [backward: number, forward: number])[];
}

/** Gives the results of a traced function's runs the histories that the function would have given them. */
class Enclosure {
  readonly #op: string;
  readonly #traced: TracedFunction;
  readonly #tape: InnerTape;
  readonly #circumstances: Circumstances;
  /** For each exit, the number of the port at which it lies, or −1. */
  readonly #ports: readonly number[];
  /** The numbers of the results that need a history. */
  readonly #tracked: readonly number[];
  readonly #roots: readonly Edge[];
  readonly #hasUserRule: boolean;
  /** Kept only for a function that runs many times. */
  readonly #replays: BackwardReplay[] | undefined;

  constructor({ op, ports }: Trace, traced: TracedFunction, circumstances?: Circumstances) {
    const tape = traced.tape as InnerTape;
    const portsByNode = new Map(ports.map(({ node }, i) => [node, i]));
    this.#op = op;
    this.#traced = traced;
    this.#tape = tape;
    this.#circumstances = circumstances ?? {};
    this.#ports = tape.exits.map(({ node }) => portsByNode.get(node) ?? -1);
    this.#tracked = [...tape.roots.keys()].filter((i) => tape.roots[i] && traced.isNew(i, circumstances?.batch));
    this.#roots = tape.roots.filter((root) => root !== undefined);
    this.#hasUserRule = [...tape.nodes].some(({ hasUserRule, hooks }) => hasUserRule || hooks !== undefined);
    this.#replays = circumstances ? undefined : [];
  }

  outputsOf(frame: Frame, known: readonly Tensor[]): Tensor[] {
    const { batch, retention, edges } = this.#circumstances;
    const outputs = this.#traced.outputsOf(frame, known, batch);
    if (this.#tracked.length === 0) return outputs;
    const inputs = this.#tape.exits.map((exit, i) => known[this.#ports[i]]?.edge ?? edges?.get(exit.node) ?? exit);
    const node = new GradNode(this.#op, inputs);
    const kept: Frame = { storages: [], shifts: frame.shifts };
    for (const slot of retention?.slots ?? this.#tape.saved)
      kept.storages[slot] = node.keep(handleOn(frame.storages[slot], Owner.library)).storage;
    node.enclose(this.#roots);
    node.hasUserRule = this.#hasUserRule;
    node.backward = this.#backward.bind(this, kept, inputs);
    for (const i of this.#tracked) outputs[i].setEdge(edgeTo(node, outputs[i], i));
    return outputs;
  }

  /** The gradients at the exits, whose real edges are `inputs`, for a run that has left `kept`. */
  #backward(kept: Frame, inputs: readonly Edge[], grads: Gradients, wanted: readonly boolean[]): Gradients {
    for (const known of this.#replays ?? []) {
      const seeds: Tensor[] = [];
      const isAlike = known.signature.matches([grads, wanted], seeds) && known.replay.traced.suits(seeds);
      if (isAlike) return replayed(known, kept, seeds);
    }

    const [op, traced, { nodes, exits, roots, saved }] = [this.#op, this.#traced, this.#tape];
    const { batch, retention } = this.#circumstances;
    const frame = { ...kept, storages: kept.storages.slice() };
    retention?.restore(frame);
    const bindingOf = (slot: number): [Storage, Binding] => [
      traced.storages[slot],
      { storage: frame.storages[slot], shift: frame.shifts[slot] ?? 0, stride: batch?.strides[slot] },
    ];
    const edges = new Map(exits.flatMap((exit, i) => (inputs[i] === exit ? [] : [[exit.node, inputs[i]]])));
    const trace = new OneRunTrace(op, batch?.size, { nodes, edges, bindings: new Map(saved.map(bindingOf)) });
    const createGraph = context.gradEnabled;
    const walk = (): Gradients => {
      const seeds = roots.flatMap((edge, i) => (edge && grads[i] ? { edge, grad: trace.enter(grads[i]) } : []));
      const goals = exits.map((exit, i) => (wanted[i] ? exit : undefined));
      return gradientsAt(goals, seeds, { op, createGraph, retainGraph: true });
    };
    if (createGraph) return trace.call(walk);
    // The engine sums the gradient of a captured tensor over the batch, unless a product has done that already.
    const totals = (all: Gradients): Tensor[] => {
      const ofExamples = new Set(all.map((x, i) => edges.has(exits[i].node) && x?.storage));
      return all.flatMap((x) => (x && !ofExamples.has(x.storage) ? x : []));
    };
    return trace.call(walk, { totals, remember: (backward) => this.#remember(backward, kept, grads, wanted) });
  }

  /** Keeps `backward` for later passes and runs it, unless it reads data that the forward pass did not save. */
  #remember(
    backward: TracedFunction<Gradients>,
    kept: Frame,
    grads: Gradients,
    wanted: readonly boolean[],
  ): Gradients | undefined {
    if (this.#replays === undefined) return undefined;
    const seeds: Tensor[] = [];
    const signature = new Signature(this.#op, [grads, wanted], seeds);
    const slots = new Map(this.#tape.saved.map((slot) => [this.#traced.storages[slot], slot]));
    const others = backward.graph.slots.filter(({ role, index }) => role === "input" && index >= seeds.length);
    const saved = others.map(({ index }) => [index, slots.get(backward.storages[index]) ?? -1] as const);
    if (saved.some(([, slot]) => slot < 0)) return undefined;
    const known = { signature, replay: new Replay(this.#op, backward, true), saved };
    if (this.#replays.unshift(known) > MOST_BACKWARD_REPLAYS) this.#replays.pop();
    return replayed(known, kept, seeds);
  }
}

function replayed({ replay, saved }: BackwardReplay, kept: Frame, seeds: readonly Tensor[]): Gradients {
  const { traced } = replay;
  const frame = traced.frameFor(seeds);
  for (const [backward, forward] of saved) {
    frame.storages[backward] = kept.storages[forward];
    frame.shifts[backward] = kept.shifts[forward] ?? 0;
  }
  return traced.resultWith(traced.outputsOf(replay.run(frame), seeds));
}

/** What gives histories to the results of a function that is replayed. */
export const enclose: Encloser = (trace, traced) => {
  const enclosure = new Enclosure(trace, traced);
  return (frame, known) => enclosure.outputsOf(frame, known);
};
