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
  readonly isKept: boolean;
}

/** What the traced function recorded for its results' gradients. It reads stand-ins, and so runs only in a trace. */
export interface InnerTape extends Section {
  /** For each tensor of the result, its history in the trace. */
  readonly roots: readonly (Edge | undefined)[];
  /** The slots that its nodes saved. */
  readonly saved: readonly number[];
}

/** Gives the tensors that a run has made in `frame`, with their histories. `known` are as for {@link Traced.outputsOf}. */
export type Finisher = (frame: Frame, known: readonly Tensor[]) => Tensor[];

/** Makes the finisher of a trace that has an inner tape. That takes the backward pass, which lies above this folder. */
export type Encloser = (trace: Trace, traced: Traced) => Finisher;

/** A tensor, and the family that it had when the traced function returned. */
type Member = readonly [tensor: Tensor, family: Family | undefined];

function firstPlaces<T>(list: readonly T[]): Map<T, number> {
  const places = new Map<T, number>();
  for (let i = list.length - 1; i >= 0; i--) places.set(list[i], i);
  return places;
}

/** A function, traced for arguments of one signature. */
export class Traced<R = unknown> {
  readonly graph: Graph;
  /** By slot, the storage that the trace saw. The ports' come first. */
  readonly storages: readonly Storage[];
  /** The tensors from outside that the function used. With the ports' before them, they are the known tensors. */
  readonly captured: readonly Tensor[];
  /** The slots of tensors that the function kept and did not return. The next run gives those their values. */
  readonly escaped: ReadonlySet<number>;
  readonly tape: InnerTape | undefined;
  readonly #result: Tree<R>;
  readonly #recipes: readonly Recipe[];
  readonly #offsets: readonly number[];
  /** The slots for which a frame needs storages, beyond the ports. */
  readonly #others: readonly Slot[];

  /** Runs `body`, which makes its stand-ins, in `trace`. Unless it throws, {@link release} must follow. */
  constructor(trace: Trace, body: () => R) {
    const roots: (Edge | undefined)[] = [];
    let [returned, outside, result]: [Member[], Member[], Tree<R>?] = [[], []];
    let kept: boolean[] = [];
    try {
      trace.run(() => {
        result = new Tree(checkSynchronous(trace.op, body()));
        for (const tensor of result.tensors) {
          trace.hold(tensor.check(trace.op).storage);
          roots.push(tensor.edge);
          tensor.edge?.node.retain();
        }
        const standIns = trace.ports.map(({ standIn }) => standIn);
        outside = [...standIns, ...trace.captured].map((tensor) => [tensor, tensor.family]);
        returned = result.tensors.map((tensor) => [tensor, tensor.family]);
        kept = result.tensors.map(({ owner }) => owner === Owner.user);
      });
    } catch (error) {
      for (const edge of roots) edge?.node.release();
      throw error;
    }
    this.#result = result as unknown as Tree<R>;
    this.#offsets = trace.ports.map(({ standIn }) => standIn.layout.offset);

    // The views that the function made of captured tensors have gone with its scope.
    const known = outside.filter(
      ([{ released, owner }], i) => i < trace.ports.length || (!released && owner !== Owner.library),
    );
    this.captured = known.slice(trace.ports.length).map(([tensor]) => tensor);

    // A leaf that the function made and kept lives on outside.
    const isOutside = (node: GradNode): boolean => trace.isOutside(node) || (isLeaf(node) && node.marked !== null);
    const section = sectionBehind(
      roots.filter((edge) => edge !== undefined),
      isOutside,
    );
    const saved = new Set([...section.nodes].flatMap((node) => sealed(node)));
    const results = new Set(returned.map(([{ storage }]) => storage));
    const escapes = (storage: Storage): boolean => storage.tensors > 0 && !results.has(storage);
    const slots = new Map<Storage, Slot>();
    const homes = new Map<Storage, number>();
    const slotOf = (storage: Storage): Slot => {
      if (!slots.has(storage)) {
        const isNeeded = results.has(storage) || saved.has(storage) || escapes(storage);
        const role = !trace.locals.has(storage) ? "input" : isNeeded ? "output" : "temporary";
        if (!homes.has(trace.homeOf(storage))) homes.set(trace.homeOf(storage), slots.size);
        slots.set(storage, slotLike(storage, slots.size, role, homes.get(trace.homeOf(storage))));
      }
      return slots.get(storage) as Slot;
    };
    for (const { standIn } of trace.ports) slotOf(standIn.storage);
    const steps = stepsOf(trace, ({ buffer }) => slotOf(buffer));
    for (const storage of [...results, ...saved]) slotOf(storage);
    this.escaped = new Set([...trace.locals].filter(escapes).map((storage) => slotOf(storage).index));
    this.graph = { slots: [...slots.values()], steps };
    this.storages = [...slots.keys()];
    this.#others = this.graph.slots.slice(trace.ports.length).filter(({ role }) => role !== "temporary");

    const all = [...known, ...returned];
    const tensors = firstPlaces(all.map(([tensor]) => tensor));
    const families = firstPlaces(all.map(([tensor, family]) => family ?? tensor));
    this.#recipes = returned.map(([tensor, family], i) => {
      const [own, same] = [known.length + i, tensors.get(tensor) as number];
      const base = same < own ? same : (families.get(family ?? tensor) as number);
      const { layout, storage } = tensor;
      return { slot: slotOf(storage).index, layout, base: base < own ? base : -1, isBase: same < own, isKept: kept[i] };
    });

    const leadsOut = (edge?: Edge): boolean => !!edge && (section.nodes.has(edge.node) || isOutside(edge.node));
    for (const edge of roots) if (!leadsOut(edge)) edge?.node.release();
    this.tape = roots.some(leadsOut)
      ? {
          ...section,
          roots: roots.map((edge) => (leadsOut(edge) ? edge : undefined)),
          saved: [...saved].map((storage) => slotOf(storage).index),
        }
      : undefined;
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
      const isItself = role === "input" || (this.escaped.size > 0 && this.escaped.has(index) && !isBatched);
      storages[index] = isItself
        ? this.storages[index]
        : new Storage("", device, dtype, isBatched ? length * batch.size : length, true);
    }
    return { storages, shifts };
  }

  /** The tensors of the result, once the graph has run on `frame`. In a batch, each has the examples as its first dim. */
  outputsOf({ storages, shifts }: Frame, known: readonly Tensor[], batch?: Batch): Tensor[] {
    const recipes = this.#recipes;
    const outputs = new Array<Tensor>(recipes.length);
    for (let i = 0; i < recipes.length; i++) {
      const { slot, layout, base, isBase, isKept } = recipes[i];
      const relative = base < 0 ? undefined : (known[base] ?? outputs[base - known.length]);
      let place = shifted(layout, shifts[slot] ?? 0);
      if (batch && !batch.totals.has(slot))
        place = new Layout([batch.size, ...place.shape], [batch.strides[slot] ?? 0, ...place.strides], place.offset);
      if (!this.isNew(i, batch)) outputs[i] = relative as Tensor;
      else outputs[i] = relative === undefined ? new Tensor(storages[slot], place) : relative.alias(place);
      if (isKept && !isBase) outputs[i].owner = Owner.user;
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
