// The gradient graph's parts, and their lifetimes. They count references, so that releasing the last tensor that
// leads to a node frees what that node saved, without waiting for the garbage collector.

import type { Layout } from "../views/layout.js";
import type { Shape } from "../views/shape.js";
import type { DType } from "./dtypes.js";
import { Owner, track } from "./lifetime.js";
import type { Tensor } from "./tensor.js";

/** Where a tensor's gradient goes: to one result of a node, in that result's shape and dtype. */
export interface Edge {
  readonly node: GradNode;
  readonly slot: number;
  readonly shape: Shape;
  readonly dtype: DType;
  /** Whether a family derived it, so that a view of its tensor may go straight to the family too. */
  readonly derived?: boolean;
}

/** A gradient that is zero but for the cells of `layout`, where its input is taken to be row-major. */
export interface Patch {
  readonly grad: Tensor;
  readonly layout: Layout;
}

/** A gradient for each result or input of a node; `undefined` stands for zeros. */
export type Gradients = readonly (Tensor | undefined)[];

/** Gives the gradients of those inputs that are `wanted`. Each may have a shape that its input broadcasts to. */
export type Backward = (results: Gradients, wanted: readonly boolean[]) => readonly (Tensor | Patch | undefined)[];

/** One recorded operation. */
export class GradNode {
  /** How many nodes have been made. */
  static count = 0;
  /** Greater in nodes that were made later. */
  readonly serial: number = GradNode.count++;
  readonly operation: string;
  /** One for each input, unless it needs no gradient. */
  inputs: readonly (Edge | undefined)[];
  /** Gone once the node is freed. */
  backward: Backward | undefined;
  /** The tensors that `backward` reads, each with the version of its storage at the time. */
  readonly saved: { readonly tensor: Tensor; readonly version: number | undefined }[] = [];
  /** Whether gradients are asked for here, so that a recorded write to its result is refused. */
  isParameter = false;
  #references = 0;

  constructor(operation: string, inputs: readonly (Edge | undefined)[], backward?: Backward) {
    this.operation = operation;
    this.inputs = inputs;
    this.backward = backward;
    for (const edge of inputs) edge?.node.retain();
  }

  /**
   * A handle on `tensor`'s present value for `backward` to read. `edge` must be an input's, or a result's. Unless
   * it is `checked`, writing to it does not stop a backward pass.
   */
  save(tensor: Tensor, edge: Edge | undefined, checked = true): Tensor {
    const handle = tensor.hold();
    // It borrows the edge: a reference to a result's would keep this node alive for ever.
    handle.history = edge;
    return this.keep(handle, checked);
  }

  /** Takes over a handle of the library's. */
  keep(handle: Tensor, checked = true): Tensor {
    this.saved.push({ tensor: handle, version: checked ? handle.storage.version : undefined });
    return handle;
  }

  retain(): void {
    this.#references++;
  }

  /** Drops a reference, and frees all that only this node led to. A graph may be too deep for recursion. */
  release(): void {
    if (--this.#references > 0) return;
    const unreachable: GradNode[] = [this];
    for (let node = unreachable.pop(); node !== undefined; node = unreachable.pop()) {
      for (const edge of node.inputs) if (edge && --edge.node.#references === 0) unreachable.push(edge.node);
      node.inputs = [];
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
  }
}

/** Where the gradients of a tensor that the user marked with `requiresGrad` add up. */
export class Leaf extends GradNode {
  /** The tensor that was marked, or `null` once that is released and nobody can ask for the gradient. */
  marked: Tensor | null;
  override isParameter = true;
  #grad: Tensor | null = null;

  constructor(marked: Tensor) {
    super("leaf", []);
    this.marked = marked;
  }

  get grad(): Tensor | null {
    return this.#grad?.released ? null : this.#grad;
  }

  /** The old gradient passes to the open scope, because the user may still hold it. */
  set grad(grad: Tensor | null) {
    const old = this.#grad;
    if (old === grad) return;
    if (old?.owner === Owner.leaf) {
      old.owner = Owner.scope;
      track(old);
    }
    if (grad?.owner === Owner.scope) grad.owner = Owner.leaf;
    this.#grad = grad;
  }

  /** Swaps its gradient for another, and leaves the owners of both as they are. */
  exchange(grad: Tensor | null): Tensor | null {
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
export class Family {
  /** The layout of the tensor that the others are views of. */
  readonly base: Layout;
  /** That tensor's history or, after a write, the history of the whole storage as one flat tensor. */
  edge: Edge | undefined;
  /** Set anew by each recorded write: derives a member's history from `edge`. */
  derive: ((layout: Layout) => Edge) | undefined = undefined;
  #members = 1;

  constructor(base: Layout, edge: Edge | undefined) {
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
  rewrite(edge: Edge, derive: (layout: Layout) => Edge): void {
    edge.node.retain();
    this.edge?.node.release();
    this.edge = edge;
    this.derive = derive;
  }
}
