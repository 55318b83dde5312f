// One of TensorFlow.js's backends, as the kernels see it. Its kernels are called directly and not through
// TensorFlow.js's engine, so the application's active backend, `tidy`, gradient tape and tensor count play no part.

import type { DataType, KernelBackend, NamedAttrMap, TensorInfo } from "@tensorflow/tfjs-core";
import * as tf from "@tensorflow/tfjs-core";
import type { Cursor, DType, Expr, Fold, Pressure, StoredArray, Value } from "../../plugin.js";
import { countOf, denseStrides } from "../../plugin.js";

/** The dtypes that both libraries have. */
export type SharedDType = DType & DataType;

export function isShared(dtype: string): dtype is SharedDType {
  return dtype === "float32" || dtype === "int32" || dtype === "bool";
}

/** One counted reference to TensorFlow.js's data. Rank 1 has no limit to meet, and keeps its shaders few. */
export interface Flat extends TensorInfo {
  readonly dtype: SharedDType;
  readonly shape: [length: number];
}

/** Cells of a {@link Flat}, for a loop whose shape is known. */
export interface View extends Cursor {
  readonly flat: Flat;
}

/** Computes one node of an expression. Each argument has one cell, or as many as the result. */
export type Operation = (args: readonly Flat[], type: SharedDType, scalars: readonly Value[]) => Flat;

/** What stands for a node that TensorFlow.js lacks, or computes otherwise than the contract says. */
export type Formula = (x: Expr, y: Expr, node: Expr) => Expr;

/** How an engine computes several nodes in one pass. */
export interface Fusion {
  takes(node: Expr): boolean;
  /** What computes `root` from `reads`. It takes all the nodes between them. */
  compile(root: Expr, reads: readonly Expr[]): Operation;
}

/** The key of `node` in a table of operations or formulas, such as `"lt float32"`. */
export const signatureOf = ({ op, args }: Expr): string => `${op} ${args.at(-1)?.type}`;

/** `flat` from its start, in row-major order. */
export function rowMajor(flat: Flat, shape: readonly number[]): View {
  return { flat, offset: 0, strides: denseStrides(shape) };
}

/** Whether `view` visits all of its data, in order. */
export function isWhole({ offset, strides }: Cursor, shape: readonly number[], length: number): boolean {
  const inOrder = denseStrides(shape).every((stride, dim) => shape[dim] === 1 || strides[dim] === stride);
  return offset === 0 && countOf(shape) === length && inOrder;
}

/** Arithmetic is TensorFlow.js's. It has no strided access, so each subclass moves cells in its own way. */
export abstract class Engine<B extends KernelBackend = KernelBackend> {
  readonly backend: B;
  readonly #name: string;
  /** The references that the open scopes will give up. */
  readonly #temporaries: Flat[] = [];

  abstract readonly timing: "synchronous" | "queued";
  abstract readonly emulated: boolean;
  abstract readonly pressure: Pressure;
  /** The most cells that a kernel works on at once, which bounds its temporaries. */
  abstract readonly pieceCells: number;
  abstract readonly operations: Readonly<Record<string, Operation>>;
  /** Applied one table after the other. */
  abstract readonly formulas: readonly Readonly<Record<string, Formula>>[];
  /** TensorFlow.js's reductions and scans that are right, by a key such as `"sum float32"` or `"add float32"`. */
  abstract readonly folds: Readonly<Partial<Record<`${Fold["name"] | "add" | "mul"} ${string}`, string>>>;
  readonly fusion: Fusion | undefined;

  constructor(name: string, backend: B) {
    this.#name = name;
    this.backend = backend;
  }

  /** The longest row to give TensorFlow.js's reduction or scan `kernel`. */
  abstract foldCells(kernel: string): number;
  /** Refuses a length that no tensor can have here. */
  abstract checkLength(dtype: SharedDType, length: number): void;
  /** A tensor with any contents. */
  abstract blank(dtype: SharedDType, length: number): Flat;
  abstract full(dtype: SharedDType, length: number, value: number): Flat;
  abstract upload(dtype: SharedDType, data: StoredArray): Flat;
  abstract download(flat: Flat): StoredArray | Promise<StoredArray>;
  /** Where `cursor` stands at each cell. */
  abstract positions(cursor: Cursor, shape: readonly number[]): Flat;
  /** Writes `target`, which must not share its data, in place. */
  abstract copy(target: View, source: View, shape: readonly number[]): void;
  /** The cells of `source` at `places`, and 0 for a negative place. */
  abstract take(source: Flat, places: Flat): Flat;
  /** The products of row-major `[batch, m, k]` and `[batch, k, n]`. */
  abstract multiply(a: Flat, b: Flat, sizes: readonly [batch: number, m: number, n: number, k: number]): Flat;
  /** Does one call's work in a scope. A failure that shows later rejects the promise. */
  abstract perform<T>(work: () => T | Promise<T>): T | Promise<T>;
  abstract isLost(): boolean;
  /** Where in `values` each row's first extreme lies, given those in `best`. Nothing, if it cannot be sure. */
  locate?(which: "max" | "min", values: Flat, best: Flat): Flat | undefined;
  /** `flat`'s elements in place, until the next allocation. */
  expose?(flat: Flat): StoredArray;
  synchronize?(): Promise<void>;
  reservedBytes?(): number;
  close?(): void;

  /** Runs one of TensorFlow.js's kernels. */
  run(kernel: string, inputs: Record<string, TensorInfo>, attrs: NamedAttrMap = {}): Flat {
    const { kernelFunc } = tf.getKernel(kernel, this.#name);
    return this.track(kernelFunc({ inputs, attrs, backend: this.backend }) as TensorInfo);
  }

  /** TensorFlow.js's elementwise kernel of that name. */
  protected elementwise(kernel: string): Operation {
    return ([a, b]) => this.run(kernel, b ? { a, b } : { x: a });
  }

  /** `view`'s cells in row-major order. */
  gather(view: View, shape: readonly number[]): Flat {
    if (isWhole(view, shape, view.flat.shape[0])) return this.share(view.flat);
    const result = this.blank(view.flat.dtype, countOf(shape));
    this.copy(rowMajor(result, shape), view, shape);
    return result;
  }

  /** `flat` with `length` cells, where it may have only one. */
  spread(flat: Flat, length: number): Flat {
    return this.gather({ flat, offset: 0, strides: [flat.shape[0] === 1 ? 0 : 1] }, [length]);
  }

  /** The same values in data of their own. */
  duplicate(flat: Flat): Flat {
    const result = this.blank(flat.dtype, flat.shape[0]);
    this.copy(rowMajor(result, flat.shape), rowMajor(flat, flat.shape), flat.shape);
    return result;
  }

  /** Hands a new reference to the present scope. */
  track({ dataId, dtype, shape }: TensorInfo): Flat {
    const flat: Flat = { dataId, dtype: dtype as SharedDType, shape: [countOf(shape)] };
    this.#temporaries.push(flat);
    return flat;
  }

  /** Another reference to `flat`'s data, for the present scope. */
  share(flat: Flat): Flat {
    this.backend.incRef(flat.dataId);
    return this.track(flat);
  }

  /** Gives up a reference before its scope ends. */
  release(flat: Flat): void {
    this.#temporaries.splice(this.#temporaries.lastIndexOf(flat), 1);
    this.backend.disposeData(flat.dataId);
  }

  /** Gives up the references that `work` makes, but for those that it returns, alone or in an array. */
  scope<T>(work: () => T): T {
    const mark = this.#temporaries.length;
    let kept: readonly unknown[] = [];
    try {
      const result = work();
      kept = Array.isArray(result) ? result : [result];
      return result;
    } finally {
      for (const flat of this.#temporaries.splice(mark)) {
        if (kept.includes(flat)) this.#temporaries.push(flat);
        else this.backend.disposeData(flat.dataId);
      }
    }
  }
}
