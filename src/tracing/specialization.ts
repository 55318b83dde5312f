// One function, traced for one signature: its plan, what that plan takes for granted, and how its results are made.

import { within } from "../core/context.js";
import { Owner } from "../core/lifetime.js";
import { checkSynchronous, scope } from "../core/scope.js";
import type { Storage } from "../core/storage.js";
import type { Edge, Family, Leaf } from "../core/tape.js";
import { Tensor } from "../core/tensor.js";
import { isSameTree, mapTensors, placesOf } from "../core/tree.js";
import type { Layout } from "../views/layout.js";
import { isAlike, shifted } from "../views/layout.js";
import type { Plan } from "./plan.js";
import type { Signature } from "./signature.js";
import type { Recording } from "./trace.js";
import { storagesOf, Trace } from "./trace.js";

/** A function of any arguments. */
export type Traceable = (...args: never[]) => unknown;

/** What one run worked on and made. */
export interface Run {
  readonly args: readonly unknown[];
  /** The tensors of the trace's ports. */
  readonly inputs: readonly Tensor[];
  /** One for each of the plan's given and made slots. */
  readonly storages: readonly Storage[];
  readonly shifts: readonly number[];
  /** The tensors of the result, in order. */
  readonly outputs: readonly Tensor[];
}

/** The backward pass of a traced function, traced in turn. */
export interface Derivative {
  /** Every storage that it touches. Those of the forward pass must outlast that. */
  readonly storages: ReadonlySet<Storage>;
  /** Gives what records a run of `forward`. */
  link(forward: Plan): (run: Run) => void;
}

/** How to specialize a function. */
export interface Job {
  readonly op: string;
  readonly fn: Traceable;
  readonly fused: boolean;
  /** Called while tracing, once `fn` has given `outputs` of which some have a history. */
  differentiate?(trace: Trace, outputs: readonly Tensor[]): Derivative | undefined;
}

/** A tensor as it was when the traced function returned. */
interface Snapshot {
  readonly tensor: Tensor;
  readonly storage: Storage;
  readonly layout: Layout;
  readonly family: Family | undefined;
  readonly edge: Edge | undefined;
  readonly owner: Owner;
}

function snapshotOf(tensor: Tensor): Snapshot {
  const { storage, layout, family, edge, owner } = tensor;
  return { tensor, storage, layout, family, edge, owner };
}

/** How to make one output. `kin` counts through the inputs, the captured tensors and the outputs before it. */
interface Recipe {
  readonly slot: number;
  readonly layout: Layout;
  /** The tensor that it is, or is a view of; −1 if there is none. */
  readonly kin: number;
  readonly isKin: boolean;
  readonly kept: boolean;
}

/** What becomes of a leaf's gradient. */
interface Touch {
  /** The argument whose leaf it is, or else the leaf. */
  readonly leaf: number | Leaf;
  readonly before: Layout | undefined;
  /** The output that replaces it, `null` to clear it, or nothing to leave it. */
  readonly after: number | null | undefined;
}

/** All that a trace leaves. */
interface Findings {
  readonly forward: Recording;
  readonly result: unknown;
  readonly inputs: readonly Snapshot[];
  readonly captured: readonly Snapshot[];
  readonly outputs: readonly Snapshot[];
  readonly touches: readonly Touch[];
  readonly disposed: readonly number[];
  readonly derivative: Derivative | undefined;
}

function observe(job: Job, trace: Trace, args: readonly unknown[]): Findings {
  const { op, fn } = job;
  const standIns = mapTensors(op, args, (tensor) => trace.standInFor(tensor));
  const untouched = mapTensors(op, standIns, (tensor) => tensor);
  const argumentSteps = placesOf(trace.ports.map(({ node }) => node));
  const tensors: Tensor[] = [];
  const returned = checkSynchronous(op, fn(...(standIns as never[])));
  const result = mapTensors(op, returned, (tensor) => tensors[tensors.push(tensor.check(op)) - 1]);
  const remarked = trace.ports.some(({ standIn, node }) => !standIn.released && standIn.history?.node !== node);
  if (remarked || !isSameTree(untouched, standIns))
    trace.giveUp("it assigns to an array or object among its arguments, or calls requiresGrad_ on one");
  const reals = new Map<Tensor | null, Tensor>(trace.ports.map(({ standIn, real }) => [standIn, real]));
  const touches = [...trace.leaves].map(([leaf, before]): Touch => {
    const { grad } = leaf;
    const unchanged = reals.get(grad) === before;
    const after = unchanged ? undefined : grad && tensors.push(grad) - 1;
    return { leaf: argumentSteps.get(leaf) ?? leaf, before: before?.layout, after };
  });
  if (trace.obstacle !== undefined) trace.giveUp(trace.obstacle);
  for (const { storage } of tensors) trace.hold(storage);

  const forward = trace.cut();
  const inputs = trace.ports.map(({ standIn }) => snapshotOf(standIn));
  const disposed = inputs.flatMap(({ tensor }, i) => (tensor.released ? [i] : []));
  const outputs = tensors.map(snapshotOf);
  const captured = [...trace.captured].filter(({ owner }) => owner !== Owner.library).map(snapshotOf);
  const derivative = outputs.some(({ edge }) => edge) ? job.differentiate?.(trace, tensors) : undefined;
  return { forward, result, inputs, captured, outputs, touches, disposed, derivative };
}

function recipesFor(outputs: readonly Snapshot[], given: readonly Snapshot[], plan: Plan): Recipe[] {
  const known = [...given, ...outputs];
  const tensors = placesOf(known.map(({ tensor }) => tensor));
  const families = placesOf(known.map(({ tensor, family }) => family ?? tensor));
  const slots = placesOf(plan.slots);
  return outputs.map(({ tensor, storage, layout, family, owner }, i) => {
    const own = given.length + i;
    const same = tensors.get(tensor) as number;
    const kin = same < own ? same : (families.get(family ?? tensor) as number);
    return {
      slot: slots.get(storage) as number,
      layout,
      kin: kin < own ? kin : -1,
      isKin: same < own,
      kept: owner === Owner.user,
    };
  });
}

/** A traced function, ready to run on arguments of the same signature. */
export class Specialization {
  readonly plan: Plan;
  /** The storages with data of their own that it reads or writes, and holds until it is released. */
  readonly constants: readonly Storage[];
  readonly #op: string;
  readonly #result: unknown;
  readonly #recipes: readonly Recipe[];
  readonly #touches: readonly Touch[];
  readonly #disposed: readonly number[];
  /** For each port, its offset when traced and, if the function saw that, the length of its storage. */
  readonly #ports: readonly { readonly offset: number; readonly length: number | undefined }[];
  /** For each given slot, the first that had the same memory, or −1 if the plan does not write to that. */
  readonly #aliases: readonly number[];
  readonly #record: ((run: Run) => void) | undefined;
  #captured: readonly Snapshot[];

  /** Traces `job.fn`. Throws `Untraceable` if it must run eagerly. */
  constructor(job: Job, args: readonly unknown[]) {
    const trace = new Trace(job.op);
    try {
      let findings: Findings | undefined;
      scope(() => {
        findings = within({ tracer: trace }, () => observe(job, trace, args));
      });
      const { forward, result, inputs, captured, outputs, touches, disposed, derivative } = findings as Findings;
      const returned = new Set(outputs.map(({ storage }) => storage));
      const needed = new Set([...returned, ...(derivative?.storages ?? [])]);
      const touched = storagesOf(forward);
      const made = [...needed].filter(
        (storage) => trace.isInternal(storage) && (touched.has(storage) || returned.has(storage)),
      );
      this.constants = [...new Set([...touched, ...needed])].filter(({ buffer }) => buffer !== undefined);
      const given = [...inputs.map(({ storage }) => storage), ...this.constants];
      this.plan = trace.plan(forward, given, made, job.fused);
      this.#record = derivative?.link(this.plan);

      // Those that the function made of captured tensors have gone with its scope.
      this.#captured = captured.filter(({ tensor }) => !tensor.released);
      this.#recipes = recipesFor(outputs, [...inputs, ...this.#captured], this.plan);
      this.#ports = inputs.map(({ storage, layout }) => ({
        offset: layout.offset,
        length: trace.pinned.has(storage) ? storage.length : undefined,
      }));
      const memory = [...trace.ports.map(({ real }) => real.storage), ...this.constants];
      const places = placesOf(memory);
      const written = new Set(this.plan.writes.map((slot) => memory[slot]));
      this.#aliases = memory.map((storage) => (written.has(storage) ? (places.get(storage) as number) : -1));
      this.#op = job.op;
      this.#result = result;
      this.#touches = touches;
      this.#disposed = disposed;
      for (const storage of this.constants) storage.retain();
    } finally {
      trace.close();
    }
  }

  /** Whether a captured tensor has been released or has become another, or a backend has closed. */
  get isStale(): boolean {
    const changed = ({ tensor, storage, layout, edge }: Snapshot): boolean =>
      tensor.released || tensor.storage !== storage || tensor.layout !== layout || tensor.edge !== edge;
    return this.#captured.some(changed) || this.plan.devices.some(({ closed }) => closed);
  }

  /** Goes on with the data that it holds of captured tensors that were released. Says whether it can. */
  outliveCaptured(): boolean {
    const before = this.#captured;
    this.#captured = before.map((snapshot) => {
      if (!snapshot.tensor.released || snapshot.edge !== undefined) return snapshot;
      const tensor = new Tensor(snapshot.storage, snapshot.layout, Owner.library);
      // The plan's own reference keeps the data, for as long as it needs it.
      snapshot.storage.release();
      return snapshotOf(tensor);
    });
    return !this.isStale;
  }

  #leafOf({ leaf }: Touch, args: readonly Tensor[]): Leaf {
    return typeof leaf === "number" ? (args[leaf].history?.node as Leaf) : leaf;
  }

  /** The tensors for its ports, if all that it takes for granted beyond the signature holds. */
  inputsFor({ tensors }: Pick<Signature, "tensors">): readonly Tensor[] | undefined {
    const inputs = this.#touches.length === 0 ? tensors : [...tensors];
    let leaves: Set<Leaf> | undefined;
    for (const touch of this.#touches) {
      const leaf = this.#leafOf(touch, tensors);
      // It was traced with one name for each leaf, but an argument may now be a captured tensor too.
      if (leaves?.has(leaf)) return undefined;
      leaves = (leaves ?? new Set()).add(leaf);
      const { grad } = leaf;
      if (grad && touch.before ? grad.requiresGrad || !isAlike(grad.layout, touch.before) : grad || touch.before)
        return undefined;
      if (grad) inputs.push(grad);
    }
    for (let i = 0; i < inputs.length; i++) {
      const { offset, length } = this.#ports[i];
      if (length !== undefined && (length !== inputs[i].storage.length || offset !== inputs[i].layout.offset))
        return undefined;
    }
    // The signature says which arguments share memory, but not whether a gradient or a captured tensor does.
    const aliases = this.#aliases;
    if (this.plan.writes.length === 0 || aliases.length === tensors.length) return inputs;
    const memory = [...inputs.map(({ storage }) => storage), ...this.constants];
    const places = placesOf(memory);
    const isAsTraced = (storage: Storage, slot: number): boolean =>
      aliases[slot] < 0 ? aliases[places.get(storage) as number] < 0 : aliases[slot] === places.get(storage);
    return memory.every(isAsTraced) ? inputs : undefined;
  }

  /** Does what the function would. */
  run(args: readonly unknown[], inputs: readonly Tensor[]): unknown {
    const storages = inputs.map(({ storage }) => storage);
    const shifts = inputs.map(({ layout }, i) => layout.offset - this.#ports[i].offset);
    for (const storage of this.constants) storages.push(storage);
    this.plan.run(storages, shifts);

    const outputs: Tensor[] = [];
    const captured = this.#captured;
    for (const { slot, layout, kin, isKin, kept } of this.#recipes) {
      const place = slot < shifts.length ? shifted(layout, shifts[slot]) : layout;
      const relative =
        kin < 0
          ? undefined
          : (inputs[kin] ?? captured[kin - inputs.length]?.tensor ?? outputs[kin - inputs.length - captured.length]);
      if (relative === undefined) outputs.push(new Tensor(storages[slot], place));
      else outputs.push(isKin && relative.owner !== Owner.library ? relative : relative.alias(place));
      if (kept && !isKin) outputs[outputs.length - 1].owner = Owner.user;
    }
    this.#record?.({ args, inputs, storages, shifts, outputs });
    for (const port of this.#disposed) inputs[port].dispose();
    for (const touch of this.#touches) {
      if (touch.after !== undefined)
        this.#leafOf(touch, inputs).grad = touch.after === null ? null : outputs[touch.after];
    }
    let next = 0;
    return mapTensors(this.#op, this.#result, () => outputs[next++]);
  }

  release(): void {
    for (const storage of this.constants) storage.release();
  }
}
