// Vector code for either float dtype. A scalar is a vector with the same value in every lane.

import type { Int, Local, V128 } from "../../../backends/wasm/assembler/index.js";
import { forRange, i32, local, multiplyAdd, shuffle, times, v128 } from "../../../backends/wasm/assembler/index.js";
import type { DType } from "../../../core/dtypes.js";
import type { WasmCode } from "../../../extend/wasm.js";
import type { Expr } from "../../../kernels/expr.js";
import type { Floats } from "../../panels/vectors.js";
import { complexMultiplier, floatsOf, splat } from "../../panels/vectors.js";
import { betaOf, tailFactorOf, tauOf } from "../reflectors.js";

/** A vector variable. */
export type Vector = Local<"v128">;

type Formula = (...lanes: Expr[]) => Expr;

/** The bytes that a loop along a column takes at a time. It may run past the column's end, into the zeros there. */
export const RUN_BYTES = 64;

/** The numbers of a Householder reflector. */
export interface Reflector {
  readonly beta: Vector;
  readonly tau: Vector;
  readonly tailFactor: Vector;
}

/** Emits arithmetic on vectors of one dtype. */
export class Vectors {
  /** The bytes of a cell. */
  readonly width: number;
  readonly lanes: number;
  /** The instructions for these lanes. */
  readonly op: Floats["vector"];
  readonly #floats: Floats;
  readonly #vectorize: (formula: Formula) => (...vectors: V128[]) => V128;

  constructor({ vectorize }: Pick<WasmCode, "vectorize">, dtype: DType) {
    this.#floats = floatsOf(dtype);
    this.#vectorize = (formula) => vectorize(dtype as "float32" | "float64", formula);
    ({ width: this.width, lanes: this.lanes, vector: this.op } = this.#floats);
  }

  constant(value: number): V128 {
    return splat(this.#floats, value);
  }

  /** `a·b + c`. */
  mulAdd(a: V128, b: V128, c: V128): V128 {
    return multiplyAdd(this.op, a, b, c);
  }

  /** Gives what multiplies complex cells by `re + i·im`. */
  multiplierBy(re: V128, im: V128): (cells: V128) => V128 {
    return complexMultiplier(this.#floats, re, im);
  }

  /** `formula` of the lanes of `vectors`. */
  apply(formula: Formula, ...vectors: V128[]): Vector {
    return local(this.#vectorize(formula)(...vectors));
  }

  /** The cell at `address`, in every lane. */
  cell(address: Int, offset = 0): Vector {
    return local(this.#floats.loadSplat(address, offset));
  }

  setCell(address: Int, vector: V128): void {
    this.#floats.storeLane(address, vector, 0);
  }

  /** The sum of all lanes of `parts`, in every lane. */
  total(parts: readonly V128[]): Vector {
    const sum = local(parts.reduce((a, b) => this.op.add(a, b)));
    for (let gap = this.lanes / 2; gap >= 1; gap /= 2) {
      sum.set(
        this.op.add(
          sum,
          shuffle(
            sum,
            sum,
            times(this.lanes, (lane) => lane ^ gap),
          ),
        ),
      );
    }
    return sum;
  }

  /** The reflector of a vector that starts with `alpha`, and whose other squares sum to `tail`. */
  reflector(alpha: V128, tail: V128): Reflector {
    const beta = this.apply(betaOf, alpha, tail);
    return { beta, tau: this.apply(tauOf, alpha, beta), tailFactor: this.apply(tailFactorOf, alpha, beta) };
  }
}

/** One vector of a column. */
export interface Slot {
  load(): V128;
  store(value: V128): void;
}

/** Gives `body` each vector of the `run` bytes at `at` in `columns`, and its number within that run. */
export function forRun(
  columns: readonly Int[],
  at: Int,
  run: number,
  body: (slots: Slot[], part: number) => void,
): void {
  const addresses = columns.map((column) => local(i32.add(column, at)));
  times(run / 16, (part) => {
    const slotAt = (address: Local): Slot => ({
      load: () => v128.load(address, 16 * part),
      store: (value) => v128.store(address, value, 16 * part),
    });
    body(addresses.map(slotAt), part);
  });
}

/** Emits loops over the same rows of columns, which are given by their addresses. */
export class Rows {
  readonly #real: Vectors;
  readonly #start: Int;
  readonly #end: Int;

  /** The rows are those from `start` up to `end`, in bytes. */
  constructor(real: Vectors, start: Int, end: Int) {
    this.#real = real;
    this.#start = start;
    this.#end = end;
  }

  forEach(columns: readonly Int[], body: (slots: Slot[], part: number) => void): void {
    forRange(this.#start, this.#end, RUN_BYTES, (at) => forRun(columns, at, RUN_BYTES, body));
  }

  /** The sum of the products of the two vectors that `factors` gives. */
  sum(columns: readonly Int[], factors: (slots: Slot[]) => [V128, V128]): Vector {
    const sums = times(RUN_BYTES / 16, () => local(v128.zero));
    this.forEach(columns, (slots, part) => sums[part].set(this.#real.mulAdd(...factors(slots), sums[part])));
    return this.#real.total(sums);
  }

  dot(x: Int, y: Int): Vector {
    return this.sum([x, y], ([x, y]) => [x.load(), y.load()]);
  }

  /** `y += factor·x`. */
  addMultiple(y: Int, factor: Vector, x: Int): void {
    this.forEach([y, x], ([y, x]) => y.store(this.#real.mulAdd(factor, x.load(), y.load())));
  }

  clear(x: Int): void {
    this.forEach([x], ([x]) => x.store(v128.zero));
  }
}

/** Makes the column `v` a reflector that turns the column `x` into `[β, 0, …]`, from byte `head` up to `end`. */
export function annihilate(real: Vectors, x: Int, v: Int, head: Int, end: Int): Reflector {
  const tail = new Rows(real, local(i32.add(head, real.width)), end);
  const reflector = real.reflector(real.cell(i32.add(x, head)), tail.dot(x, x));
  tail.forEach([x, v], ([x, v]) => {
    v.store(real.op.mul(x.load(), reflector.tailFactor));
    x.store(v128.zero);
  });
  real.setCell(i32.add(x, head), reflector.beta);
  real.setCell(i32.add(v, head), real.constant(1));
  return reflector;
}
