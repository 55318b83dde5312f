// The parts of the gradient graph, and their lifetimes. They count references, so that releasing the last tensor that
// leads to a node frees what that node saved, without waiting for the garbage collector.

import type { Layout } from "../views/layout.js";
import type { Shape } from "../views/shape.js";
import { isCapturing } from "./context.js";
import type { DType } from "./dtypes.js";
import type { Scoped } from "./lifetime.js";
import { callScope, handOver, Owner } from "./lifetime.js";

/** A tensor, as the graph sees it. */
interface Tracked<T extends Tracked<T>> extends Scoped {
  history: Edge<T> | undefined;
  hold(): T;
  drop(): void;
}

/** Where a tensor's gradient goes: to one result of a node, in that result's shape and dtype. */
export interface Edge<T extends Tracked<T>> {
  readonly node: GradNode<T>;
  readonly slot: number;
  readonly shape: Shape;
  readonly dtype: DType;
  /** Whether a family derived it, so that a view of its tensor may go straight to the family too. */
  readonly derived?: boolean;
}

/** A gradient that is zero but for the cells of `layout`, where its input is taken to be row-major. */
export interface Patch<T> {
  readonly grad: T;
  readonly layout: Layout;
}

/** A gradient for each result or input of a node; `undefined` stands for zeros. */
export type Gradients<T> = readonly (T | undefined)[];

/** Gives the gradients of those inputs that are `wanted`. Each may have a shape that its input broadcasts to. */
export type Backward<T> = (results: Gradients<T>, wanted: readonly boolean[]) => readonly (T | Patch<T> | undefined)[];

/** One recorded operation. */
export class GradNode<T extends Tracked<T>> {
  /** How many nodes have been made. */
  static count = 0;
  /** Greater in nodes that were made later. */
  readonly serial: number = GradNode.count++;
  readonly operation: string;
  /** One for each input, unless it needs no gradient. */
  inputs: readonly (Edge<T> | undefined)[];
  /** Gone once the node is freed. */
  backward: Backward<T> | undefined;
  /** The saved tensors, which `backward` reads, each with its storage's version counter at the time. */
  readonly saved: { readonly tensor: T; version: number | undefined }[] = [];
  /** The roots of a tape that `backward` walks for itself. */
  #enclosed: readonly Edge<T>[] | undefined = undefined;
  /** Users' functions that see, and may replace, the gradient of a result. */
  hooks: { readonly slot: number; readonly hook: (grad: T) => unknown }[] | undefined = undefined;
  /** Whether `backward` runs a rule of the user's, which may not be linear or recorded as forward mode needs. */
  hasUserRule = false;
  /** Where results that are no leaves retain their gradients. */
  retainers: Leaf<T>[] | undefined = undefined;
  /** Whether its launches were captured, in which case a backward pass through it is captured too. */
  readonly wasCaptured: boolean = isCapturing();
  /** Whether gradients are asked for here, so that a recorded write to its result is refused. */
  isParameter = false;
  #references = 0;

  constructor(operation: string, inputs: readonly (Edge<T> | undefined)[], backward?: Backward<T>) {
    this.operation = operation;
    this.inputs = inputs;
    this.backward = backward;
    for (const edge of inputs) edge?.node.retain();
  }

  /** A handle on `tensor`'s present value for `backward` to read. `edge` must be an input's, or a result's. */
  save(tensor: T, edge: Edge<T> | undefined): T {
    const handle = tensor.hold();
    // It borrows the edge: a reference to a result's would keep this node alive for ever.
    handle.history = edge;
    return this.keep(handle);
  }

  /** Takes over a handle of the library's. */
  keep(handle: T): T {
    this.saved.push({ tensor: handle, version: handle.storage.version });
    return handle;
  }

  /** Keeps the tape behind `roots` alive until this node is freed. */
  enclose(roots: readonly Edge<T>[]): void {
    for (const { node } of roots) node.retain();
    this.#enclosed = roots;
  }

  /** Settles for good whether each saved tensor is intact. From here on, a node that encloses this one checks that. */
  seal(): void {
    for (const entry of this.saved)
      if (entry.version !== undefined) entry.version = entry.version === entry.tensor.storage.version ? undefined : -1;
  }

  retain(): void {
    this.#references++;
  }

  /** Drops a reference, and frees all that only this node led to. A graph may be too deep for recursion. */
  release(): void {
    if (--this.#references > 0) return;
    const unreachable: GradNode<T>[] = [this];
    for (let node = unreachable.pop(); node !== undefined; node = unreachable.pop()) {
      for (const edge of node.#enclosed ? [...node.inputs, ...node.#enclosed] : node.inputs)
        if (edge && --edge.node.#references === 0) unreachable.push(edge.node);
      node.inputs = [];
      node.#enclosed = undefined;
      node.free();
    }
  }

  /** Releases what it saved. */
  free(): void {
    this.backward = undefined;
    for (const { tensor } of this.saved.splice(0)) {
      tensor.history = undefined;
      tensor.drop();
    }
    const enclosed = this.#enclosed ?? [];
    this.#enclosed = undefined;
    for (const { node } of enclosed) node.release();
  }
}

/** Where the gradients of a tensor that the user marked with `requiresGrad` add up. */
export class Leaf<T extends Tracked<T>> extends GradNode<T> {
  /** The tensor that was marked, or `null` once that is released and nobody can ask for the gradient. */
  marked: T | null;
  override isParameter = true;
  #grad: T | null = null;
  /** When it got that gradient. */
  #since = 0;

  constructor(marked: T) {
    super("leaf", []);
    this.marked = marked;
  }

  get grad(): T | null {
    const grad = this.#grad;
    // A compiled backward pass that met a fault leaves a gradient with no data.
    return grad === null || grad.released || (grad.storage.buffer ?? grad.storage.capture) === undefined ? null : grad;
  }

  /** The old gradient passes to the open scope, because the user may still hold it. */
  set grad(grad: T | null) {
    const old = this.#grad;
    if (old === grad) return;
    if (old?.owner === Owner.leaf) handOver(old, this.#since);
    if (grad?.owner === Owner.scope) grad.owner = Owner.leaf;
    this.#grad = grad;
    this.#since = callScope.serial;
  }

  /** Swaps its gradient for another, and leaves the owners of both as they are. */
  exchange(grad: T | null): T | null {
    const old = this.#grad;
    this.#grad = grad;
    return old;
  }

  override free(): void {
    this.marked = null;
    const old = this.#grad;
    if (old?.owner === Owner.leaf && !old.escaping) old.dispose();
    else this.grad = null;
  }
}

/** A tensor and its views, for which a recorded write through one of them changes the history of all. */
export class Family<T extends Tracked<T>> {
  /** The layout of the tensor that the others are views of. */
  readonly base: Layout;
  /** That tensor's history or, after a write, the history of the whole storage as one flat tensor. */
  edge: Edge<T> | undefined;
  /** Set anew by each recorded write: derives a member's history from `edge`. */
  derive: ((layout: Layout) => Edge<T>) | undefined = undefined;
  #members = 1;

  constructor(base: Layout, edge: Edge<T> | undefined) {
    this.base = base;
    this.edge = edge;
    edge?.node.retain();
  }

  join(): this {
    this.#members++;
    return this;
  }

  leave(): void {
    if (--this.#members === 0) this.edge?.node.release();
  }

  /** Takes note of a write, after which the storage's history is `edge`. */
  rewrite(edge: Edge<T>, derive: (layout: Layout) => Edge<T>): void {
    edge.node.retain();
    this.edge?.node.release();
    this.edge = edge;
    this.derive = derive;
  }
}
