// What a trace leaves: the graph of a function's launches, and how to make its results from a run of that graph.

import { dependOnOffsets } from "../core/context.js";
import { Owner } from "../core/lifetime.js";
import { checkSynchronous } from "../core/scope.js";
import { Storage } from "../core/storage.js";
import type { Edge, Family, GradNode, Section } from "../core/tape.js";
import { isLeaf, sectionBehind } from "../core/tape.js";
import { Tensor } from "../core/tensor.js";
import { Tree } from "../core/tree.js";
import { Layout, shifted } from "../views/layout.js";
import type { Batch } from "./batch.js";
import type { Frame, Graph, Slot } from "./graph.js";
import { slotLike, stepsOf } from "./graph.js";
import type { Trace } from "./trace.js";

/** How to make one tensor of the result. */
interface Recipe {
  readonly slot: number;
  readonly layout: Layout;
  /** The tensor that it is a view of, counted through the known tensors and then the results; −1 if there is none. */
  readonly base: number;
  /** Whether it is that very tensor. */
  readonly isBase: boolean;
  /** The tensor of the trace, if the function kept or stored that. */
  readonly kept: Tensor | undefined;
}

/** What the traced function recorded for its results' gradients. It reads stand-ins, and so runs only in a trace. */
export interface InnerTape extends Section {
  /** For each tensor of the result, its history in the trace. */
  readonly roots: readonly (Edge | undefined)[];
  /** The slots that its nodes saved. */
  readonly saved: readonly number[];
}

/** Gives the tensors that a run has made in `frame`, with their histories. `known` are as for {@link TracedFunction.outputsOf}. */
export type Finisher = (frame: Frame, known: readonly Tensor[]) => Tensor[];

/** Makes the finisher of a trace that has an inner tape. That takes the backward pass, which lies above this folder. */
export type Encloser = (trace: Trace, traced: TracedFunction) => Finisher;

/** A tensor, and the family that it had when the traced function returned. */
type Member = readonly [tensor: Tensor, family: Family | undefined];

function firstPlaces<T>(list: readonly T[]): Map<T, number> {
  const places = new Map<T, number>();
  for (let i = list.length - 1; i >= 0; i--) places.set(list[i], i);
  return places;
}

/** What a function left when it returned, before its scope closed. */
interface Observation<R> {
  readonly result: Tree<R>;
  readonly returned: readonly Member[];
  /** The stand-ins, and then the tensors from outside that it used. */
  readonly used: readonly Member[];
  /** The history of each returned tensor, with a reference that the caller must release. */
  readonly roots: readonly (Edge | undefined)[];
}

function observe<R>(trace: Trace, body: () => R, spared: unknown[] | undefined): Observation<R> {
  const memberOf = (tensor: Tensor): Member => [tensor, tensor.family];
  let seen: Observation<R> | undefined;
  trace.run(() => {
    const result = new Tree(checkSynchronous(trace.op, body()));
    for (const tensor of result.tensors) trace.hold(tensor.checkAny(trace.op).storage);
    if (trace.obstacle !== undefined) return;
    const roots = result.tensors.map(({ edge }) => edge);
    for (const edge of roots) edge?.node.retain();
    const used = [...trace.ports.map(({ standIn }) => standIn), ...trace.captured].map(memberOf);
    seen = { result, returned: result.tensors.map(memberOf), used, roots };
  }, spared);
  return seen as Observation<R>;
}

/** The graph of `trace`, whose first slots are its ports, and the slot of each storage. The `needed` ones outlast a run. */
function graphOf(trace: Trace, needed: ReadonlySet<Storage>): [Graph, Map<Storage, Slot>] {
  const slots = new Map<Storage, Slot>();
  const homes = new Map<Storage, number>();
  const slotOf = (storage: Storage): Slot => {
    if (!slots.has(storage)) {
      const role = !trace.locals.has(storage) ? "input" : needed.has(storage) ? "output" : "temporary";
      if (!homes.has(trace.homeOf(storage))) homes.set(trace.homeOf(storage), slots.size);
      slots.set(storage, slotLike(storage, slots.size, role, homes.get(trace.homeOf(storage))));
    }
    return slots.get(storage) as Slot;
  };
  for (const { standIn } of trace.ports) slotOf(standIn.storage);
  const steps = stepsOf(trace, ({ buffer }) => slotOf(buffer));
  needed.forEach(slotOf);
  return [{ slots: [...slots.values()], steps }, slots];
}

function recipesOf(
  known: readonly Member[],
  returned: readonly Member[],
  slotOf: (storage: Storage) => number,
): Recipe[] {
  const all = [...known, ...returned];
  const tensors = firstPlaces(all.map(([tensor]) => tensor));
  const families = firstPlaces(all.map(([tensor, family]) => family ?? tensor));
  return returned.map(([tensor, family], i) => {
    const [own, same] = [known.length + i, tensors.get(tensor) as number];
    const base = same < own ? same : (families.get(family ?? tensor) as number);
    const kept = same === own && !tensor.released && tensor.owner !== Owner.leaf ? tensor : undefined;
    return {
      slot: slotOf(tensor.storage),
      layout: tensor.layout,
      base: base < own ? base : -1,
      isBase: same < own,
      kept,
    };
  });
}

/** A function, traced for arguments of one signature. */
export class TracedFunction<R = unknown> {
  readonly graph: Graph;
  /** By slot, the storage that the trace saw. The ports' come first. */
  readonly storages: readonly Storage[];
  /** The tensors from outside that the function used. With the ports' before them, they are the known tensors. */
  readonly captured: readonly Tensor[];
  /** Whether the function kept a tensor that it did not return. */
  readonly keptOthers: boolean;
  readonly tape: InnerTape | undefined;
  readonly #result: Tree<R>;
  readonly #recipes: readonly Recipe[];
  readonly #offsets: readonly number[];
  /** The slots for which a frame needs storages, beyond the ports. */
  readonly #others: readonly Slot[];
  /** The storages of the tensors that the function kept. The first run gives these very storages their values. */
  #kept: ReadonlySet<Storage> | undefined;

  /** Runs `body`, which makes its stand-ins, in `trace`. Unless it throws, {@link release} must follow. */
  constructor(trace: Trace, body: () => R, spared?: unknown[]) {
    const { result, returned, used, roots } = observe(trace, body, spared);
    const ports = trace.ports.length;
    // The views that the function made of captured tensors have gone with its scope.
    const known = used.filter(([{ released, owner }], i) => i < ports || (!released && owner !== Owner.library));
    // A leaf that the function made and kept lives on outside.
    const isOutside = (node: GradNode): boolean => trace.isOutside(node) || (isLeaf(node) && node.marked !== null);
    const section = sectionBehind(
      roots.filter((edge) => edge !== undefined),
      isOutside,
    );
    const saved = new Set([...section.nodes].flatMap(sealed));
    const results = new Set(returned.map(([{ storage }]) => storage));
    const kept = [...trace.locals].filter(({ tensors }) => tensors > 0);
    const [graph, slots] = graphOf(trace, new Set([...results, ...saved, ...kept]));
    const slotOf = (storage: Storage): number => (slots.get(storage) as Slot).index;

    this.graph = graph;
    this.storages = [...slots.keys()];
    this.captured = known.slice(ports).map(([tensor]) => tensor);
    this.keptOthers = kept.some((storage) => !results.has(storage));
    this.#result = result;
    this.#recipes = recipesOf(known, returned, slotOf);
    this.#offsets = trace.ports.map(({ standIn }) => standIn.layout.offset);
    this.#others = graph.slots.slice(ports).filter(({ role }) => role !== "temporary");
    this.#kept = new Set(kept);

    const leading = roots.map((edge) =>
      edge && (section.nodes.has(edge.node) || isOutside(edge.node)) ? edge : undefined,
    );
    for (const [i, edge] of roots.entries()) if (!leading[i]) edge?.node.release();
    this.tape = leading.some(Boolean) ? { ...section, roots: leading, saved: [...saved].map(slotOf) } : undefined;
  }

  /** The layout of the result, if that is one tensor in new memory. */
  get soleResult(): Layout | undefined {
    const [recipe] = this.#recipes;
    const isSole = this.#result.with([recipe]) === recipe && this.graph.slots[recipe.slot].role === "output";
    return isSole ? recipe.layout : undefined;
  }

  /** Whether the graph holds for `inputs`, which have its signature. It may not if the function looked at offsets. */
  suits(inputs: readonly Tensor[]): boolean {
    const offsets = this.#offsets;
    for (let i = 0; i < offsets.length; i++) {
      const { offsetsSeen, length } = this.storages[i];
      if (!offsetsSeen) continue;
      if (length !== inputs[i].storage.length || offsets[i] !== inputs[i].layout.offset) return false;
      dependOnOffsets(inputs[i].storage);
    }
    return true;
  }

  /** A frame with `inputs` at the ports, and new storages for the outputs. */
  frameFor(inputs: readonly Tensor[], batch?: Batch): Frame {
    const offsets = this.#offsets;
    const others = this.#others;
    const storages = new Array<Storage>(this.storages.length);
    const shifts = new Array<number>(offsets.length);
    for (let i = 0; i < offsets.length; i++) {
      storages[i] = inputs[i].storage;
      shifts[i] = inputs[i].layout.offset - offsets[i];
    }
    for (let i = 0; i < others.length; i++) {
      const { index, role, device, dtype, length } = others[i];
      const isBatched = batch?.strides[index] !== undefined;
      const isItself = role === "input" || (!isBatched && this.#kept?.has(this.storages[index]));
      storages[index] = isItself
        ? this.storages[index]
        : new Storage("", device, dtype, isBatched ? length * batch.size : length, true);
    }
    this.#kept = undefined;
    return { storages, shifts };
  }

  /** The tensors of the result, once the graph has run on `frame`. In a batch, each has the examples as its first dim. */
  outputsOf({ storages, shifts }: Frame, known: readonly Tensor[], batch?: Batch): Tensor[] {
    const recipes = this.#recipes;
    const outputs = new Array<Tensor>(recipes.length);
    for (let i = 0; i < recipes.length; i++) {
      const { slot, layout, base, kept } = recipes[i];
      const relative = base < 0 ? undefined : (known[base] ?? outputs[base - known.length]);
      let place = shifted(layout, shifts[slot] ?? 0);
      if (batch && !batch.totals.has(slot))
        place = new Layout(
          [batch.size, ...place.shape],
          [batch.strides[slot] ?? 0, ...place.strides],
          place.offset,
          place.imaginary,
        );
      if (!this.isNew(i, batch)) outputs[i] = relative as Tensor;
      else if (kept?.storage === storages[slot] && !kept.released && !batch && this.graph.slots[slot].role === "output")
        outputs[i] = kept;
      else {
        outputs[i] = relative === undefined ? new Tensor(storages[slot], place) : relative.alias(place);
        if (kept?.owner === Owner.user) outputs[i].owner = Owner.user;
      }
    }
    return outputs;
  }

  /** Whether the result's tensor number `i` is a new object. In a batch, a captured one is expanded. */
  isNew(i: number, batch?: Batch): boolean {
    const { base, isBase } = this.#recipes[i];
    const ports = this.#offsets.length;
    return !isBase || (batch !== undefined && base >= ports && base < ports + this.captured.length);
  }

  /** What the function returned, with `outputs` for its tensors. */
  resultWith(outputs: readonly Tensor[]): R {
    return this.#result.with(outputs);
  }

  /** Lets go of the inner tape. */
  release(): void {
    for (const edge of this.tape?.roots ?? []) edge?.node.release();
  }
}

/** The results with a history that share new memory with another. A write to one could not reach the other's history. */
export function entangledAmong(trace: Trace, results: readonly Tensor[]): Set<Tensor> {
  const holders = new Map(results.map((x) => [x.storage, x]));
  const shared = new Set(results.flatMap((x) => (holders.get(x.storage) === x ? [] : x.storage)));
  return new Set(results.filter((x) => x.requiresGrad && shared.has(x.storage) && trace.locals.has(x.storage)));
}

/** Seals `node`, and gives the storages that it saved. */
function sealed(node: GradNode): Storage[] {
  node.seal();
  return node.saved.map(({ tensor }) => tensor.storage);
}
