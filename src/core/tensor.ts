/// <reference lib="esnext.disposable" preserve="true" />

import { isPromise } from "../kernels/promises.js";
import type { Layout } from "../views/layout.js";
import { sameSteps } from "../views/layout.js";
import type { Shape } from "../views/shape.js";
import { checkIntegers, resolveRealDim, sameList, upTo } from "../views/shape.js";
import { cellAt } from "../views/slicing.js";
import { dependOnOffsets, isTracing } from "./context.js";
import type { Complex, ComplexDType, DataArrays, DType, IfNever, StoredArray } from "./dtypes.js";
import { complexTypeOf, isInexact } from "./dtypes.js";
import { show, TensorError } from "./errors.js";
import type { Edge, GradNode } from "./gradnode.js";
import { Family, Leaf } from "./gradnode.js";
import type { Nested } from "./host.js";
import { nest, plainValue } from "./host.js";
import { Owner, reclaim, track } from "./lifetime.js";
import { grid } from "./print.js";
import type { Storage } from "./storage.js";
import { download, hostType } from "./transfer.js";

/**
 * What `item`, `get` and `toArray` give for a dtype. Where the dtype is not known, the type says number.
 * @category Tensors
 */
export type Item<D extends DType> = IfNever<
  D & "bool",
  { [K in DType]: K extends ComplexDType ? Complex : number }[D],
  [D] extends ["bool"] ? boolean : number
>;

/** @internal What a trace must learn of tensors and gradients, beside the launches. */
export interface Watcher {
  /** An operation was given `tensor`. */
  used(tensor: Tensor): void;
  /** A leaf's gradient is about to be read or changed. */
  touched(leaf: Leaf<Tensor>, changes: boolean): void;
  /** A backward pass is about to go through `node`. */
  walked(node: GradNode<Tensor>): void;
  /** The gradient of a result of `node` is to be given to a hook, or retained. */
  observed(node: GradNode<Tensor>, isRetained: boolean): void;
  /** A write is about to change the history of `target`. If only some cells of its storage are in use, it gives those. */
  rewrote(target: Tensor): Layout | undefined;
}

/** @internal The innermost open trace. */
export const watching: { trace: Watcher | undefined } = { trace: undefined };

declare const dtypeHint: unique symbol;

/**
 * A strided view of a {@link Storage}: cell `i` lies at `offset + Σ i[d]·strides[d]`. Every operation is also one
 * of its methods.
 *
 * `D` is the dtype where the types know it, and makes `data()` precise. It never stands in the way of an
 * assignment to or from a plain `Tensor`.
 *
 * @example
 * ```ts
 * const x = sw.arange(6).reshape([2, 3]);
 * x.select(1, 0).fill_(9);
 * console.log(x.toArray()); // [[9, 1, 2], [9, 4, 5]]
 * ```
 * @category Tensors
 * @hideconstructor
 */
export class Tensor<D extends DType = DType> {
  /** @hidden A method's parameter is bivariant, which is what makes `D` a hint. */
  declare readonly [dtypeHint]?: { is(dtype: D): void };
  /** The elements that it shares with its views. */
  readonly storage: Storage;
  /** @internal */
  layout: Layout;
  /** @internal */
  owner: Owner;
  /** @internal */
  released = false;
  /** @internal Whether the scope that is closing returns it. */
  escaping = false;
  /** @internal Where its gradient went when it last looked; {@link edge} is up to date. */
  history: Edge<Tensor> | undefined = undefined;
  /** @internal Shared with its views, once it has any. */
  family: Family<Tensor> | undefined = undefined;
  /** @internal The family's `derive` when `history` was set. */
  derivedBy: Family<Tensor>["derive"] = undefined;
  /** @internal Where its gradient adds up, if it is no leaf but retains that. */
  retained: Leaf<Tensor> | undefined = undefined;

  /** @internal */
  constructor(storage: Storage, layout: Layout, owner: Owner = Owner.scope) {
    if (layout === undefined) throw new TensorError("Tensor", "it has no public constructor; use tensor()");
    this.storage = storage.retain(owner === Owner.library ? 0 : 1);
    this.layout = layout;
    this.owner = owner;
    if (owner === Owner.scope) track(this);
  }

  /** The size of each dim. */
  get shape(): Shape {
    return this.layout.frozenShape;
  }

  /** How many elements apart the neighbours along each dim lie. A stride may be zero or negative. */
  get strides(): readonly number[] {
    return Object.freeze(this.layout.strides.slice());
  }

  /** The place of its first cell in its storage, in elements. */
  get offset(): number {
    dependOnOffsets(this.storage);
    return this.layout.offset;
  }

  /** The number of dims. */
  get ndim(): number {
    return this.layout.shape.length;
  }

  /** The number of cells. */
  get numel(): number {
    return this.layout.numel;
  }

  /** The type of its elements. */
  get dtype(): DType {
    return this.layout.imaginary === undefined ? this.storage.dtype : complexTypeOf(this.storage.dtype);
  }

  /** The name of the backend that holds its data. */
  get backend(): string {
    return this.storage.device.name;
  }

  /**
   * A view with the dims in reverse order.
   * @example
   * ```ts
   * console.log(sw.zeros([2, 3]).T.shape); // [3, 2]
   * ```
   * @category Views
   */
  get T(): Tensor<D> {
    return this.permute(upTo(this.ndim).reverse());
  }

  /**
   * A view with the last two dims swapped, which transposes each matrix of a batch.
   * @example
   * ```ts
   * console.log(sw.zeros([5, 2, 3]).mT.shape); // [5, 3, 2]
   * ```
   * @throws {@link TensorError} if it has fewer than two dims.
   * @category Views
   */
  get mT(): Tensor<D> {
    if (this.ndim >= 2) return this.transpose(-2, -1);
    throw new TensorError("mT", `shape ${show(this.layout.shape)} is not a matrix; give at least two dims`);
  }

  /**
   * The conjugate transpose of each matrix of a batch. For a real tensor that is the view {@link mT}.
   * @example
   * ```ts
   * console.log(sw.full([1, 1], { re: 1, im: 2 }).mH.item()); // { re: 1, im: -2 }
   * ```
   * @throws {@link TensorError} if it has fewer than two dims.
   * @category Complex numbers
   */
  get mH(): Tensor<D> {
    const transposed = this.mT;
    try {
      return transposed.conj();
    } finally {
      transposed.dispose();
    }
  }

  /**
   * Whether gradients flow to it or through it. Assigning to it calls {@link requiresGrad_}.
   * @category Gradients
   */
  get requiresGrad(): boolean {
    return this.edge !== undefined;
  }

  set requiresGrad(requiresGrad: boolean) {
    this.requiresGrad_(requiresGrad);
  }

  /**
   * The gradient that `backward` has added up for this leaf, or `null`. A tensor that is no leaf has one only
   * after {@link retainGrad}. It belongs to the tensor, so no scope releases it.
   * Set it to `null` to start afresh; the old gradient then passes to the open scope.
   * @example
   * ```ts
   * const x = sw.tensor([1, 2], { requiresGrad: true });
   * x.mul(x).sum().backward();
   * console.log(x.grad?.toArray()); // [2, 4]
   * x.grad = null;
   * ```
   * @throws {@link TensorError} on setting a tensor of another shape, dtype or backend, or one on a non-leaf.
   * @category Gradients
   */
  get grad(): Tensor<D> | null {
    const leaf = this.accumulator;
    if (leaf === undefined) return null;
    watching.trace?.touched(leaf, false);
    return leaf.grad;
  }

  set grad(grad: Tensor | null) {
    const leaf = this.accumulator;
    if (grad != null) {
      checkAnyTensor("grad", "the gradient", grad);
      if (leaf === undefined) throw new TensorError("grad", "only a leaf has a gradient to set; call requiresGrad_");
      if (!grad.isSameSizeAs(this) || grad.dtype !== this.dtype || grad.storage.device !== this.storage.device) {
        const remedy = "give one of the same shape, dtype and backend";
        throw new TensorError("grad", `${grad.summary} cannot be the gradient of ${this.summary}; ${remedy}`);
      }
    }
    if (leaf === undefined) return;
    watching.trace?.touched(leaf, true);
    leaf.grad = grad ?? null;
  }

  /** @internal */
  get accumulator(): Leaf<Tensor> | undefined {
    const node = this.history?.node;
    return node instanceof Leaf ? node : this.retained;
  }

  /**
   * The size of one dim.
   * @example
   * ```ts
   * console.log(sw.zeros([2, 3]).size(-1)); // 3
   * ```
   * @throws {@link TensorError} if there is no such dim.
   */
  size(dim: number): number {
    return this.layout.shape[resolveRealDim("size", dim, this.layout.shape)];
  }

  /**
   * The stride of one dim, in elements.
   * @example
   * ```ts
   * console.log(sw.zeros([2, 3]).stride(0)); // 3
   * ```
   * @throws {@link TensorError} if there is no such dim.
   */
  stride(dim: number): number {
    return this.layout.strides[resolveRealDim("stride", dim, this.layout.shape)];
  }

  /**
   * Whether its cells lie in row-major order with no gaps.
   * @example
   * ```ts
   * console.log(sw.zeros([2, 3]).T.isContiguous()); // false
   * ```
   */
  isContiguous(): boolean {
    return this.layout.contiguous;
  }

  /**
   * Whether its dtype is `complex64` or `complex128`.
   * @example
   * ```ts
   * console.log(sw.complex(1, 2).isComplex()); // true
   * ```
   * @category Complex numbers
   */
  isComplex(): boolean {
    return this.layout.imaginary !== undefined;
  }

  /**
   * Whether `other` is the very same view of the same storage.
   * @example
   * ```ts
   * const x = sw.zeros([2, 3]);
   * console.log(x.T.T.isSetTo(x), x.clone().isSetTo(x)); // true false
   * ```
   * @throws {@link TensorError} if `other` is not a tensor.
   */
  isSetTo(other: Tensor): boolean {
    const { storage, layout } = checkAnyTensor("isSetTo", "other", other);
    const { shape, strides } = this.layout;
    const alike = sameList(shape, layout.shape) && sameSteps(shape, strides, layout.strides);
    return (
      storage === this.storage && alike && layout.imaginary === this.layout.imaginary && this.offset === other.offset
    );
  }

  /**
   * Whether `other` has the same shape.
   * @example
   * ```ts
   * console.log(sw.zeros([2, 3]).isSameSizeAs(sw.ones([2, 3]))); // true
   * ```
   * @throws {@link TensorError} if `other` is not a tensor.
   */
  isSameSizeAs(other: Tensor): boolean {
    return sameList(this.layout.shape, checkAnyTensor("isSameSizeAs", "other", other).layout.shape);
  }

  /**
   * Whether it has this shape.
   * @example
   * ```ts
   * console.log(sw.zeros([2, 3]).isSize([2, 3])); // true
   * ```
   * @throws {@link TensorError} if `shape` is not an array of whole numbers.
   */
  isSize(shape: Shape): boolean {
    return sameList(this.layout.shape, checkIntegers("isSize", "shape", shape));
  }

  /**
   * Its values at the time of the call, in a fresh row-major typed array.
   * @example
   * ```ts
   * const values: Float32Array = await sw.ones([2, 2]).data();
   * console.log(values.length); // 4
   * ```
   * @throws {@link TensorError} if it was released, or the work that made it has failed.
   * @category Reading
   */
  async data<E extends DType>(this: Tensor<E>): Promise<DataArrays[E]> {
    return this.read("data") as DataArrays[E];
  }

  /**
   * Like {@link data}, on a synchronous backend.
   * @example
   * ```ts
   * console.log(sw.tensor([1n, 2n]).dataSync()); // BigInt64Array [1n, 2n]
   * ```
   * @throws {@link TensorError} if it was released, or its backend is asynchronous.
   * @category Reading
   */
  dataSync<E extends DType>(this: Tensor<E>): DataArrays[E] {
    return this.readNow("dataSync", "data") as DataArrays[E];
  }

  /**
   * The value of its only cell, on a synchronous backend.
   * @example
   * ```ts
   * console.log(sw.ones([3]).sum().item()); // 3
   * ```
   * @throws {@link TensorError} if it is not one cell, a number cannot hold its `int64`, or its backend is
   * asynchronous.
   * @category Reading
   */
  item<E extends DType>(this: Tensor<E>): Item<E> {
    return plainValue("item", this.single("item").readNow("item", "itemAsync"), this.dtype) as Item<E>;
  }

  /**
   * Like {@link item}, on any backend.
   * @example
   * ```ts
   * console.log(await sw.ones([3]).sum().itemAsync()); // 3
   * ```
   * @throws {@link TensorError} if it is not one cell, or a number cannot hold its `int64`.
   * @category Reading
   */
  async itemAsync<E extends DType>(this: Tensor<E>): Promise<Item<E>> {
    const { dtype } = this;
    return plainValue("itemAsync", await this.single("itemAsync").read("itemAsync"), dtype) as Item<E>;
  }

  /**
   * Its values as nested arrays, on a synchronous backend. Types do not know a tensor's rank, so the depth of the
   * result is what you declare, or name as in `toArray<number[]>()`. They check only the type of its cells.
   * @example
   * ```ts
   * const rows: number[][] = sw.eye(2).toArray();
   * console.log(rows); // [[1, 0], [0, 1]]
   * ```
   * @throws {@link TensorError} if a number cannot hold one of its `int64`, or its backend is asynchronous.
   * @category Reading
   */
  toArray<R extends Nested<Item<D>> = Nested<Item<D>>>(): R {
    return nest("toArray", this.readNow("toArray", "toArrayAsync"), this.layout.shape, this.dtype) as R;
  }

  /**
   * Like {@link toArray}, on any backend.
   * @example
   * ```ts
   * console.log(await sw.eye(2).toArrayAsync()); // [[1, 0], [0, 1]]
   * ```
   * @throws {@link TensorError} if a number cannot hold one of its `int64`.
   * @category Reading
   */
  async toArrayAsync<R extends Nested<Item<D>> = Nested<Item<D>>>(): Promise<R> {
    const { dtype, layout } = this;
    return nest("toArrayAsync", await this.read("toArrayAsync"), layout.shape, dtype) as R;
  }

  /**
   * The value at one index for each dim, on a synchronous backend.
   * @example
   * ```ts
   * console.log(sw.arange(6).reshape([2, 3]).get(1, -1)); // 5
   * ```
   * @throws {@link TensorError} if an index is missing or out of range, or its backend is asynchronous.
   * @category Reading
   */
  get<E extends DType>(this: Tensor<E>, ...index: number[]): Item<E> {
    const elements = this.readNow("get", "slice(…).itemAsync", cellAt("get", this.layout, index));
    return plainValue("get", elements, this.dtype) as Item<E>;
  }

  /**
   * Its values as an aligned grid, summarised if they are many. Where they cannot be read at once, only its shape,
   * dtype and backend. `console.log` prints the same.
   * @example
   * ```ts
   * console.log(sw.eye(2).toString());
   * ```
   * @category Reading
   */
  toString(): string {
    const { device, buffer, capture } = this.storage;
    if (this.released || device.closed) return `Tensor(released, ${this.summary})`;
    if (!device.synchronous || (buffer ?? capture) === undefined || isTracing()) return `Tensor(${this.summary})`;
    const read = (index: number[]): StoredArray => this.readNow("toString", "", cellAt("", this.layout, index));
    return `Tensor(${grid(this.layout.shape, this.dtype, "Tensor(".length, read)}, ${this.summary})`;
  }

  /** @internal */
  [Symbol.for("nodejs.util.inspect.custom")](): string {
    return this.toString();
  }

  /** @internal Otherwise `loss < 0.1` would compare its text, and be false without a word. */
  [Symbol.toPrimitive](hint: string): string {
    if (hint !== "number") return this.toString();
    throw new TensorError(
      "Number",
      `a tensor (${this.summary}) is not a number; use item(), or methods such as mul and lt`,
    );
  }

  /** @internal */
  toJSON(): unknown {
    return this.toArray();
  }

  /** @internal */
  get [Symbol.toStringTag](): string {
    return "Tensor";
  }

  /**
   * Views of each index along the first dim.
   * @example
   * ```ts
   * for (const row of sw.eye(2)) console.log(row.toArray());
   * ```
   * @throws {@link TensorError} at rank 0.
   * @category Views
   */
  *[Symbol.iterator](): Generator<Tensor<D>, void> {
    // Each `select` would make a gradient of the whole size, where `unbind` makes one for all.
    if (this.requiresGrad) yield* this.unbind();
    else for (let i = 0; i < this.size(0); i++) yield this.select(0, i);
  }

  /**
   * Releases this tensor. Its data lives on while any view of it does. Releasing it again does nothing.
   * @example
   * ```ts
   * const x = sw.ones([1000]);
   * x.dispose();
   * ```
   * @category Memory
   */
  dispose(): void {
    if (this.released || this.owner === Owner.library) return;
    this.released = true;
    this.storage.release(1);
    if (this.history === undefined && this.family === undefined) return;
    // Its gradient goes now, and not with the last graph that leads here: the gradient may be such a graph.
    const leaf = this.accumulator;
    if (leaf?.marked === this) leaf.free();
    this.disown();
  }

  /**
   * Releases it at the end of a `using` block.
   * @example
   * ```ts
   * using x = sw.ones([1000]);
   * console.log(x.sum().item()); // 1000
   * ```
   * @category Memory
   */
  [Symbol.dispose](): void {
    this.dispose();
  }

  /** @internal Its shape, dtype and backend, for messages. */
  get summary(): string {
    return `${this.dtype} ${show(this.layout.shape)} on ${this.backend}`;
  }

  /** @internal Refuses a tensor that can no longer be used, or is complex. So code is real only, unless it says otherwise. */
  check(op: string): this {
    if (this.layout.imaginary === undefined) return this.checkAny(op);
    throw new TensorError(op, `it is not defined for ${this.dtype}; take the real, imag or abs of the tensor`);
  }

  /** @internal Like {@link check}, for code that also takes complex tensors. */
  checkAny(op: string): this {
    const { storage } = this;
    if (this.owner === Owner.collector) reclaim(this);
    if (this.released) {
      const remedy = "dispose it later, return it from the scope or compiled function that made it, or pass it to keep";
      throw new TensorError(op, `a tensor (${this.summary}) was released; ${remedy}`);
    }
    if (storage.device.closed) {
      const why = storage.device.lost ? "lost; make the tensor again" : "closed; move the tensor before closeBackend";
      throw new TensorError(op, `the backend of a tensor (${this.summary}) was ${why}`);
    }
    if (storage.buffer === undefined && storage.capture === undefined) {
      const cause = "it was made while tracing, as under vmap, or by a compiled call that failed";
      const remedy = "return it from the function, instead of using keep";
      throw new TensorError(op, `a tensor (${this.summary}) has no data: ${cause}; ${remedy}`);
    }
    watching.trace?.used(this);
    return this;
  }

  /** @internal A handle on the same cells, with no history, for the library to hold until it calls {@link drop}. */
  hold(): Tensor {
    return new Tensor(this.storage, this.layout, Owner.library);
  }

  /** @internal Releases what {@link hold} gave. */
  drop(): void {
    this.released = true;
    this.storage.release();
    this.disown();
  }

  /** @internal A view that takes part in this tensor's history, and as yet has none of its own. */
  alias(layout: Layout): Tensor {
    const view = new Tensor(this.storage, layout);
    // The library never writes to what it holds, and a family would hold the edge that a saved result only borrows.
    if (this.owner === Owner.library) return view;
    this.family ??= new Family<Tensor>(this.layout, this.history);
    view.family = this.family.join();
    view.derivedBy = this.family.derive;
    return view;
  }

  /** @internal Where its gradient goes, after any writes through its family. */
  get edge(): Edge<Tensor> | undefined {
    const derive = this.family?.derive;
    if (derive !== this.derivedBy) this.setEdge(derive?.(this.layout));
    return this.history;
  }

  /** @internal */
  setEdge(edge: Edge<Tensor> | undefined): void {
    edge?.node.retain();
    this.history?.node.release();
    this.history = edge;
    this.derivedBy = this.family?.derive;
    if (this.retained === undefined || edge === undefined) return;
    // Its views must now send their gradients by way of it.
    this.history = { ...edge, derived: false };
    edge.node.retainers = [...(edge.node.retainers ?? []), this.retained];
  }

  /** @internal Forgets its history and its family. */
  disown(): void {
    this.family?.leave();
    this.family = undefined;
    this.setEdge(undefined);
  }

  /** @internal Makes it a leaf that collects gradients. */
  becomeLeaf(op: string): this {
    const { dtype, layout } = this;
    if (!isInexact(dtype)) throw new TensorError(op, `only floats have gradients, and this is ${dtype}; use astype`);
    this.disown();
    this.setEdge({ node: new Leaf<Tensor>(this), slot: 0, shape: layout.shape, dtype });
    return this;
  }

  /** @internal Makes it the same view as `other`, with the same history. */
  becomeLike({ storage, layout, family, edge }: Pick<Tensor, "storage" | "layout" | "family" | "edge">): void {
    const old = this.storage;
    this.family?.leave();
    Object.assign(this, { storage: storage.retain(1), layout, family: family?.join() });
    this.setEdge(edge);
    old.release(1);
  }

  private single(op: string): this {
    if (this.numel === 1) return this;
    throw new TensorError(
      op,
      `it needs exactly one cell, but the shape is ${show(this.layout.shape)}; reduce it, or use toArray`,
    );
  }

  private read(op: string, layout = this.layout): StoredArray | Promise<StoredArray> {
    return download(op, { storage: this.checkAny(op).storage, layout }, hostType(this.dtype));
  }

  private readNow(op: string, asynchronous: string, layout = this.layout): StoredArray {
    if (this.storage.device.synchronous || isTracing()) return this.read(op, layout) as StoredArray;
    throw new TensorError(op, `backend ${show(this.backend)} is asynchronous; use await ${asynchronous}()`);
  }
}

/** Like {@link checkTensor}, but the tensor may be complex. */
export function checkAnyTensor(op: string, name: string, value: unknown): Tensor {
  return value instanceof Tensor ? value.checkAny(op) : checkTensor(op, name, value);
}

/** Returns `value` if it is a real tensor that can be used. `wanted` names all that the caller would have taken. */
export function checkTensor(op: string, name: string, value: unknown, wanted = "a tensor"): Tensor {
  if (value instanceof Tensor) return value.check(op);
  if ((value as Tensor | undefined)?.[Symbol.toStringTag] === "Tensor" && "storage" in (value as object)) {
    const remedy = "install one copy, as with npm dedupe, and make it a peer dependency of plugins";
    throw new TensorError(op, `${name} is a tensor of another copy of stridewise; ${remedy}`);
  }
  const remedy = isPromise(value) ? "await it" : "make one with tensor()";
  throw new TensorError(op, `${name} must be ${wanted}, but is ${show(value)}; ${remedy}`);
}
