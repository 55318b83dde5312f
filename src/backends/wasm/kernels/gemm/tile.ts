// The heart of the general product. A tile of the output stays in registers while k runs: each step multiplies
// a row of B, in vectors, by one element of A for each of the tile's rows.

import type { GemmProgram } from "../../../../plugin.js";
import type { Arguments } from "../../arguments.js";
import type { Code, Int } from "../../assembler/index.js";
import { block, choose, code, i32, least, local, loop, times, when } from "../../assembler/index.js";
import type { Span, Step } from "../../vector/access.js";
import type { Vector } from "../../vector/lanes.js";
import type { PackStep } from "./packing.js";
import type { Finish } from "./sums.js";
import { forSteps, Sums } from "./sums.js";

/** What the code depends on, beyond the program. */
export interface TileForm {
  /** The cursor that plays A. If it is 1, the product is computed as the transpose of Bᵀ·Aᵀ. */
  readonly a: number;
  /** A tile's size. */
  readonly rows: number;
  readonly lanes: number;
  /** How each cursor moves along a row: A along k, and the others along n. */
  readonly steps: readonly Step[];
  /** How each factor is packed, unless it is read where it lies. */
  readonly packA?: PackStep;
  readonly packB?: PackStep;
  /** Whether B, which is read where it lies, is fetched into the cache a block at a time. */
  readonly fetchesB: boolean;
  /** Whether k takes more than one block. */
  readonly resumes: boolean;
  /** k, if it is small enough to unroll whole. */
  readonly depth?: number;
  /** n if, besides, each product of the batch is one tile of exactly `rows` rows. */
  readonly columns?: number;
}

/** A block's extent along each dim, and the bytes of a row of packed A, a panel of packed B and all its panels. */
export type TileValue = "columns" | "rows" | "depth" | "batch" | "pitchA" | "pitchB" | "bytesB";

/** The job's dims. Further ones are more of the batch. */
export const [K, N, M, BATCH] = [0, 1, 2, 3];

/** Emits tiles into one function. Make it at the function's start. */
export class Tiles {
  readonly #program: GemmProgram;
  readonly #form: TileForm;
  readonly #args: Arguments<TileValue>;
  readonly #sums: Sums;
  /** A shallow tile keeps alpha and beta in registers. A deep one needs them all for its sums. */
  readonly #finish: Finish | undefined;

  constructor(program: GemmProgram, form: TileForm, args: Arguments<TileValue>) {
    this.#program = program;
    this.#form = form;
    this.#args = args;
    this.#sums = new Sums(program, args);
    this.#finish = form.depth === undefined ? undefined : this.#sums.finisher();
  }

  /**
   * Computes a row of tiles, from the cursors `from`. There may be more `rows` than a tile has, or fewer.
   * Unless `k` is 0, the output holds the sums over the earlier blocks.
   */
  band(from: readonly Code<"i32">[], rows: Int, columns: Int, depth: Int, k?: Code<"i32">): void {
    const { a: A, lanes, packA, packB } = this.#form;
    const { values } = this.#args;
    const [at, left] = [from.map((cursor) => local(cursor)), local(columns)];
    const rowStride = local(packA ? values.pitchA : this.#args.strides(M)[A]);
    const rowsOfA = [at[A]];
    for (let i = 1; i < this.#form.rows; i++) {
      const next = typeof rows === "number" ? rowStride : choose(i32.gt_u(rows, i), rowStride, 0);
      rowsOfA.push(local(i32.add(rowsOfA[i - 1], next)));
    }
    loop((again) => {
      const span = { lanes, active: typeof columns === "number" ? code(columns) : local(least(left, lanes)) };
      const tile = this.#multiply(rowsOfA, at[1 - A], depth, span);
      const store = (finish: Finish): void => this.#store(tile, at, rows, span, finish);
      const start = (): void => store(this.#finish ?? this.#sums.finisher());
      if (k) when(k, () => store(this.#sums.finisher(true)), start);
      else start();
      if (typeof columns === "number") return;
      for (const [c, stride] of this.#args.strides(N).entries()) {
        if (c !== A) at[c].add(c === 1 - A && packB ? values.pitchB : i32.mul(stride, lanes));
      }
      left.add(-lanes);
      again(i32.gt_s(left, 0));
    });
  }

  /** The sums of one tile, whose factors start at `rowsOfA` and `b`. */
  #multiply(rowsOfA: readonly Code<"i32">[], b: Code<"i32">, depth: Int, span: Span): Vector[] {
    const { a: A, lanes, steps, packA, packB } = this.#form;
    const [sums, B] = [this.#sums, 1 - A];
    const [alongN, alongK] = [this.#args.strides(N), this.#args.strides(K)];
    // A stride that is known goes into the loads' offsets, so that an unrolled loop moves its pointers once.
    const knownA = packA || (steps[A] === "unit" && this.#program.inputs[A] === sums.type) ? sums.width : 0;
    const knownB = packB ? lanes * sums.width : 0;
    const [strideA, strideB, stride] = [local(alongK[A]), local(alongK[B]), local(alongN[B])];
    const [atA, atB] = [rowsOfA.map((row) => local(row)), local(b)];
    const tile = atA.map(() => sums.zeros(lanes));

    const takeStep = (k: number): void => {
      const row = knownB ? sums.row(atB, lanes, k * knownB) : sums.load(B, { at: atB, step: steps[B], stride }, span);
      if (!knownB) atB.add(strideB);
      for (const [i, at] of atA.entries()) {
        const element = knownA
          ? sums.splat(at, k * knownA)
          : sums.load(A, { at, step: "broadcast", stride }, { lanes: 4 });
        sums.accumulate(tile[i], element, row);
        if (!knownA) at.add(strideA);
      }
    };
    if (typeof depth === "number") {
      times(depth, takeStep);
      return tile;
    }

    forSteps(depth, takeStep, (steps) => {
      if (knownA) for (const at of atA) at.add(steps * knownA);
      if (knownB) atB.add(steps * knownB);
    });
    return tile;
  }

  /** Stores the first `rows` rows of a tile. */
  #store(tile: readonly Vector[], at: readonly Code<"i32">[], rows: Int, span: Span, finish: Finish): void {
    const [alongN, alongM] = [this.#args.strides(N), this.#args.strides(M)];
    // Without a C, its cursor's number is the output's.
    const cursors = [2, at.length - 1];
    const runs = cursors.map((c) => ({ at: local(at[c]), step: this.#form.steps[c], stride: local(alongN[c]) }));
    const rowStrides = cursors.map((c) => local(alongM[c]));
    block((done) => {
      for (const [i, sums] of tile.entries()) {
        if (i > 0 && typeof rows !== "number") done(i32.eq(rows, i));
        finish(sums, runs[0], runs[1], span);
        for (const [c, run] of runs.entries()) run.at.add(rowStrides[c]);
      }
    });
  }
}
