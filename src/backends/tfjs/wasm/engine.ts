// TensorFlow.js's WebAssembly backend. Cells are moved in its memory, as its own `Slice` moves them.

import type { BackendWasm } from "@tensorflow/tfjs-backend-wasm";
import type { NamedAttrMap, TensorInfo } from "@tensorflow/tfjs-core";
import type { Cursor, StoredArray } from "../../../plugin.js";
import { countOf, DTYPES, Pressure, TensorError } from "../../../plugin.js";
import type { Flat, Operation, SharedDType, View } from "../engine.js";
import { Engine, isWhole, rowMajor } from "../engine.js";
import { COMMON_FORMULAS, FLOAT_KERNELS, onType } from "../formulas.js";
import { instanceOf, isRemoved, missing, registerQuietly } from "../instance.js";
import { type Cells, copyCells, listPlaces, takeCells } from "./cells.js";
import { WASM_FORMULAS } from "./formulas.js";
import { INTEGER_LOOPS } from "./integers.js";

const CIRCULAR_KERNELS = { tan: "Tan", asin: "Asin", acos: "Acos", atan: "Atan", atan2: "Atan2" };
const { add, sub, mul, min, max, eq, ne, lt, le } = FLOAT_KERNELS;
const INTEGER_KERNELS = { add, sub, mul, min, max, eq, ne, lt, le, and: "BitwiseAnd" };
const BOOL_KERNELS = { and: "LogicalAnd", or: "LogicalOr", not: "LogicalNot", eq, ne };

/** XNNPACK's. The others broadcast a hundred times slower than a scalar can be written out. */
const BROADCASTING = new Set([add, sub, mul, FLOAT_KERNELS.div]);

/** Its kernels count bytes in signed 32-bit integers. */
const MAX_BYTES = 2 ** 31 - 1;

/** From this many products on, a matrix is worth a call of its own: only a lone one takes XNNPACK's fast path. */
const LARGE_PRODUCT = 2 ** 14;

/** Emscripten's, whose types TensorFlow.js does not bring. */
interface Allocator {
  _malloc(bytes: number): number;
  _free(address: number): void;
}

class WasmEngine extends Engine<BackendWasm> {
  readonly timing = "synchronous";
  readonly emulated = false;
  readonly pieceCells = 2 ** 22;
  readonly pressure = new Pressure(Infinity, MAX_BYTES);
  readonly formulas = [COMMON_FORMULAS, WASM_FORMULAS];
  readonly folds = {
    ...{ "sum float32": "Sum", "prod float32": "Prod", "max float32": "Max", "min float32": "Min" },
    ...{ "sum int32": "Sum", "max int32": "Max", "min int32": "Min", "max bool": "Any", "min bool": "All" },
    ...{ "add float32": "Cumsum", "mul float32": "Cumprod", "add int32": "Cumsum", "mul int32": "Cumprod" },
  };
  readonly operations: Readonly<Record<string, Operation>> = {
    ...this.#operationsOn("float32", { ...FLOAT_KERNELS, ...CIRCULAR_KERNELS, sinh: "Sinh", cosh: "Cosh" }),
    ...this.#operationsOn("int32", INTEGER_KERNELS),
    ...this.#operationsOn("bool", BOOL_KERNELS),
    ...onType("int32", INTEGER_LOOPS, (loop) => (args) => {
      const [a, b] = this.#alike(args);
      const result = this.blank("int32", a.shape[0]);
      loop(this.#cells(result) as Int32Array, this.#cells(a) as Int32Array, this.#cells(b) as Int32Array, a.shape[0]);
      return result;
    }),
    "max float32": (args) => this.#max(args),
    "select float32": (args) => this.#select(args),
    "select int32": (args) => this.#select(args),
  };

  /** A long sum drifts. A product must stay in order, or a part of it may overflow where the whole does not. */
  foldCells(kernel: string): number {
    return kernel === "Sum" || kernel === "Cumsum" ? 64 : Infinity;
  }

  checkLength(dtype: SharedDType, length: number): void {
    if (length * DTYPES[dtype].bytes <= MAX_BYTES) return;
    throw new TensorError("tfjs-wasm", `${length} cells of ${dtype} exceed TensorFlow.js's 2 GiB; work in pieces`);
  }

  blank(dtype: SharedDType, length: number): Flat {
    this.#checkRoom(length * DTYPES[dtype].bytes);
    return this.track(this.backend.makeOutput([length], dtype));
  }

  full(dtype: SharedDType, length: number, value: number): Flat {
    const flat = this.blank(dtype, length);
    this.backend.typedArrayFromHeap(flat).fill(value);
    return flat;
  }

  upload(dtype: SharedDType, data: StoredArray): Flat {
    const flat = this.blank(dtype, data.length);
    this.backend.typedArrayFromHeap(flat).set(data as Uint8Array);
    return flat;
  }

  download(flat: Flat): StoredArray {
    return this.backend.typedArrayFromHeap(flat).slice();
  }

  positions(cursor: Cursor, shape: readonly number[]): Flat {
    const flat = this.blank("int32", countOf(shape));
    listPlaces(this.#cells(flat), cursor, shape);
    return flat;
  }

  copy(target: View, source: View, shape: readonly number[]): void {
    copyCells(this.#cells(target.flat), target, this.#cells(source.flat), source, shape);
  }

  override gather(view: View, shape: readonly number[]): Flat {
    const { flat, offset, strides } = view;
    const [columns, rows] = shape;
    const isTransposed =
      shape.length === 2 && isWhole({ offset, strides: strides.toReversed() }, [rows, columns], flat.shape[0]);
    if (!isTransposed || flat.dtype !== "float32") return super.gather(view, shape);
    return this.run("Transpose", { x: { ...flat, shape: [rows, columns] } }, { perm: [1, 0] });
  }

  take(source: Flat, places: Flat): Flat {
    const flat = this.blank(source.dtype, places.shape[0]);
    takeCells(this.#cells(flat), this.#cells(source), this.#cells(places));
    return flat;
  }

  multiply(a: Flat, b: Flat, [batch, m, n, k]: readonly [number, number, number, number]): Flat {
    if (batch === 1 || m * n * k < LARGE_PRODUCT) {
      // XNNPACK keeps its packed copy of `b` for as long as that lives, and would miss a write in place.
      const weights = this.backend.refCount(b.dataId) > 1 ? this.duplicate(b) : b;
      this.#checkRoom(4 * batch * n * (m + 2 * k));
      const inputs = { a: { ...a, shape: [batch, m, k] }, b: { ...weights, shape: [batch, k, n] } };
      return super.run("BatchMatMul", inputs, { transposeA: false, transposeB: false });
    }
    const products = this.blank("float32", batch * m * n);
    for (let i = 0; i < batch; i++) {
      const matrix = (flat: Flat, cells: number): View => ({ flat, offset: i * cells, strides: [1] });
      this.scope(() => {
        const [left, right] = [this.gather(matrix(a, m * k), [m * k]), this.gather(matrix(b, k * n), [k * n])];
        this.copy(matrix(products, m * n), rowMajor(this.multiply(left, right, [1, m, n, k]), [m * n]), [m * n]);
      });
    }
    return products;
  }

  override run(kernel: string, inputs: Record<string, TensorInfo>, attrs?: NamedAttrMap): Flat {
    let cells = 0;
    for (const name in inputs) cells = Math.max(cells, countOf(inputs[name].shape));
    this.#checkRoom(4 * cells);
    return super.run(kernel, inputs, attrs);
  }

  /** `ArgMax` takes the first of a tie here, but passes over NaN. */
  override locate(which: "max" | "min", values: Flat, best: Flat): Flat | undefined {
    if (values.dtype === "bool" || this.backend.typedArrayFromHeap(best).includes(NaN)) return undefined;
    const [rows] = best.shape;
    const width = values.shape[0] / rows;
    const x = { ...values, shape: [rows, width] };
    const places = this.run(which === "max" ? "ArgMax" : "ArgMin", { x }, { axis: 1 });
    const cells = this.#cells(places);
    for (let row = 0; row < rows; row++) cells[row] += row * width;
    return places;
  }

  perform<T>(work: () => T): T {
    return this.scope(work);
  }

  override expose(flat: Flat): StoredArray {
    return this.backend.typedArrayFromHeap(flat);
  }

  isLost(): boolean {
    return isRemoved("wasm", this.backend);
  }

  #operationsOn(type: SharedDType, kernels: Readonly<Record<string, string>>): Record<string, Operation> {
    return {
      ...onType(type, kernels, (kernel): Operation => {
        const operation = this.elementwise(kernel);
        if (type === "float32" && BROADCASTING.has(kernel)) return operation;
        return (args, ...rest) => operation(this.#alike(args), ...rest);
      }),
      [`cast ${type}`]: ([x], dtype) => this.run("Cast", { x }, { dtype }),
    };
  }

  /** `args`, each spread to the length of the longest. */
  #alike(args: readonly Flat[]): Flat[] {
    const length = Math.max(...args.map(({ shape }) => shape[0]));
    return args.map((arg) => this.spread(arg, length));
  }

  #select(args: readonly Flat[]): Flat {
    const [condition, t, e] = this.#alike(args);
    return this.run("Select", { condition, t, e });
  }

  /** `Relu` is XNNPACK's, and forty times as fast as `Maximum`. */
  #max(args: readonly Flat[]): Flat {
    if (args[1].shape[0] === 1 && this.#cells(args[1])[0] === 0) return this.run("Relu", { x: args[0] });
    const [a, b] = this.#alike(args);
    return this.run("Maximum", { a, b });
  }

  /** Valid until the memory next grows. */
  #cells(flat: Flat): Cells {
    return this.backend.typedArrayFromHeap(flat.dtype === "bool" ? flat : { ...flat, dtype: "int32" }) as Cells;
  }

  /** TensorFlow.js does not check its allocations, and writes over its own data at address 0 when one fails. */
  #checkRoom(bytes: number): void {
    const wasm = this.backend.wasm as unknown as Allocator;
    const address = wasm._malloc(bytes);
    wasm._free(address);
    if (address !== 0) return;
    throw new TensorError("tfjs-wasm", "TensorFlow.js's memory is full; release tensors with scope or dispose");
  }
}

export async function startWasm(): Promise<Engine> {
  await registerQuietly("wasm", () => import("@tensorflow/tfjs-backend-wasm").catch(missing("wasm")));
  return new WasmEngine("wasm", await instanceOf<BackendWasm>("wasm"));
}
