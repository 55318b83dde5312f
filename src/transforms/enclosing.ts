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
import { Trace } from "../graph/trace.js";
import type { InnerTape } from "../graph/traced.js";
import { Traced } from "../graph/traced.js";
import { copied, edgeTo } from "../ops/framework/rules.js";
import { denseLayout, extentOf, Layout } from "../views/layout.js";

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

/** One run of a traced function. */
export interface Run {
  readonly op: string;
  readonly traced: Traced;
  readonly frame: Frame;
  readonly batch: Batch | undefined;
  /** The tensors at its ports, and then those that it captured. */
  readonly known: readonly Tensor[];
  readonly edges: Environment["edges"];
}

/** Which slots a run keeps for its backward pass, and how that pass gets the rest of what the inner tape saved. */
export interface Retention {
  readonly slots: readonly number[];
  /** Fills in the other saved slots of a frame that has `slots`, for as long as the open scope lasts. */
  restore?(frame: Frame): void;
}

const NO_ENVIRONMENT: Environment = { nodes: new Set(), bindings: new Map(), edges: new Map() };
const pacer = new Pacer();

/** A trace that is run once, at once: as it is, or for each of `size` examples. */
export class SingleTrace extends Trace {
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
    const example = new Layout(x.layout.shape.slice(1), x.layout.strides.slice(1), 0);
    const { first, last } = example.numel === 0 ? { first: 0, last: -1 } : extentOf(example);
    return this.standInFor(x, Owner.scope, new Layout(example.shape, example.strides, 0 - first), last - first + 1);
  }

  override isOutside(node: GradNode): boolean {
    return super.isOutside(node) && !this.#environment.nodes.has(node);
  }

  /** Traces `body`, runs its launches, and gives its result with real tensors. */
  call<R>(body: () => R, retention?: (run: Run) => Retention, totals?: (result: R) => Tensor[]): R {
    let summed: Storage[] = [];
    const finish = (result: R): R => {
      summed = totals?.(result).map(({ storage }) => storage) ?? [];
      return separated(this, result);
    };
    try {
      const traced = this.closing(() => new Traced(this, () => finish(body())));
      try {
        return this.#run(traced, retention, summed);
      } finally {
        traced.release();
      }
    } finally {
      this.release();
    }
  }

  #run<R>(traced: Traced<R>, retention: ((run: Run) => Retention) | undefined, summed: readonly Storage[]): R {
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
    const edges = new Map([
      ...this.#environment.edges,
      ...edgesAt(
        ports.map(({ node }) => node),
        known,
      ),
    ]);
    return captured(op, pacer, (capture) => {
      emit(capture, batch ?? traced.graph, frame);
      const run = { op, traced, frame, batch, known, edges };
      return traced.resultWith(outputsOf(run, retention));
    });
  }
}

/** For each port's node, the history of the tensor that is now at that port. */
export function edgesAt(nodes: readonly (GradNode | undefined)[], inputs: readonly Tensor[]): Map<GradNode, Edge> {
  return new Map(nodes.flatMap((node, i) => (node ? [[node, inputs[i].edge as Edge]] : [])));
}

/** The results with a history that share new memory with another. A write to one could not reach the other's history. */
export function entangledAmong(trace: Trace, results: readonly Tensor[]): Set<Tensor> {
  const holders = new Map(results.map((x) => [x.storage, x]));
  const shared = new Set(results.flatMap((x) => (holders.get(x.storage) === x ? [] : x.storage)));
  return new Set(results.filter((x) => x.requiresGrad && shared.has(x.storage) && trace.locals.has(x.storage)));
}

function separated<R>(trace: Trace, result: R): R {
  const entangled = entangledAmong(trace, tensorsIn(result));
  return entangled.size === 0 ? result : mapTensors(result, (x) => (entangled.has(x) ? copied(trace.op, x) : x));
}

/** A handle on all of `storage`, which holds it for `owner`. */
export function handleOn(storage: Storage, owner: Owner): Tensor {
  return new Tensor(storage, denseLayout([storage.length]), owner);
}

/** The tensors that `run` gives, with the history that its function would have given them. */
export function outputsOf(run: Run, retention?: (run: Run) => Retention): Tensor[] {
  const { op, traced, frame, batch, known, edges } = run;
  const { tape } = traced;
  const outputs = traced.outputsOf(frame, known, batch);
  if (tape === undefined) return outputs;
  const settled = new Set(known);
  const tracked = [...outputs.keys()].filter(
    (i) => tape.roots[i] && !settled.has(outputs[i]) && settled.add(outputs[i]),
  );
  if (tracked.length === 0) return outputs;

  const node = new GradNode(
    op,
    tape.exits.map((exit) => edges.get(exit.node) ?? exit),
  );
  const { slots, restore } = retention?.(run) ?? { slots: tape.saved };
  const kept: Frame = { storages: [], shifts: frame.shifts };
  for (const slot of slots) kept.storages[slot] = node.keep(handleOn(frame.storages[slot], Owner.library)).storage;
  node.enclose(tape.roots.filter((root) => root !== undefined));
  node.backward = backwardThrough({ op, traced, frame: kept, batch, edges }, restore);
  for (const i of tracked) outputs[i].setEdge(edgeTo(node, outputs[i], i));
  return outputs;
}

/** Apart from {@link outputsOf}, so that the closure holds no storage that was not kept. */
function backwardThrough(run: Omit<Run, "known">, restore: Retention["restore"]): GradNode["backward"] {
  const { op, traced, batch, edges } = run;
  const { nodes, exits, roots, saved } = traced.tape as InnerTape;
  return (grads, wanted): Gradients => {
    const frame = { ...run.frame, storages: run.frame.storages.slice() };
    restore?.(frame);
    const bindingOf = (slot: number): [Storage, Binding] => [
      traced.storages[slot],
      { storage: frame.storages[slot], shift: frame.shifts[slot] ?? 0, stride: batch?.strides[slot] },
    ];
    const trace = new SingleTrace(op, batch?.size, { nodes, edges, bindings: new Map(saved.map(bindingOf)) });
    const createGraph = context.gradEnabled;
    const walk = (): Gradients => {
      const seeds = roots.flatMap((edge, i) => (edge && grads[i] ? { edge, grad: trace.enter(grads[i]) } : []));
      const goals = exits.map((exit, i) => (wanted[i] ? exit : undefined));
      return gradientsAt(goals, seeds, { op, createGraph, retainGraph: true });
    };
    // The engine sums the gradient of a captured tensor over the batch, unless a product has done that already.
    const ofCaptured = (all: Gradients): Tensor[] => {
      const ofExamples = new Set(all.map((x, i) => edges.has(exits[i].node) && x?.storage));
      return all.flatMap((x) => (x && !ofExamples.has(x.storage) ? x : []));
    };
    return trace.call(walk, undefined, createGraph ? undefined : ofCaptured);
  };
}
