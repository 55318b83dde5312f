// The general product. A tile of the output stays in registers while k runs: each step multiplies a row of B,
// in vectors, by one element of A for each of the tile's rows. A chunk is a block of such tiles.

import type { GemmProgram } from "../../../../plugin.js";
import type { Arguments } from "../../arguments.js";
import type { Code, Int, Local } from "../../assembler/index.js";
import {
  block,
  choose,
  forRange,
  i32,
  least,
  local,
  loop,
  repeat,
  subroutine,
  when,
  whileLoop,
} from "../../assembler/index.js";
import type { Share } from "../../runtime.js";
import type { Span, Step } from "../../vector/access.js";
import type { Vector } from "../../vector/lanes.js";
import { locateTile } from "../tiling.js";
import type { Packing } from "./packing.js";
import { definePack } from "./packing.js";
import { Sums } from "./sums.js";

/** What the code depends on, beyond the program. */
export interface TileForm {
  /** The cursor that plays A. If it is 1, the product is computed as the transpose of Bᵀ·Aᵀ. */
  readonly a: number;
  /** A tile's size. */
  readonly rows: number;
  readonly lanes: number;
  /** How each cursor moves along a row: of the output, or for A, of A. */
  readonly steps: readonly Step[];
  /** How each factor is packed, unless it is read where it lies. */
  readonly packA?: Packing["step"];
  readonly packB?: Packing["step"];
  /** Whether k takes more than one block. */
  readonly resumes: boolean;
  /** k, if it is small enough to unroll whole. */
  readonly depth?: number;
  /** Whether, besides, each product of the batch is one tile of exactly `rows` rows. */
  readonly single: boolean;
}

/** A block's extent along each dim, and the bytes of a row of packed A, a panel of packed B and all of them. */
export type TileValue = "columns" | "rows" | "depth" | "batch" | "pitchA" | "pitchB" | "bytesB";

type Call = (...args: Int[]) => void;

/** The job's dims. Further ones are more of the batch. */
const [K, N, M, BATCH] = [0, 1, 2, 3];
const UNROLL = 4;

class TileKernel {
  readonly #program: GemmProgram;
  readonly #form: TileForm;
  readonly #args: Arguments<TileValue>;
  readonly #sums: Sums;

  constructor(program: GemmProgram, form: TileForm, args: Arguments<TileValue>) {
    this.#program = program;
    this.#form = form;
    this.#args = args;
    this.#sums = new Sums(program, args);
  }

  /** The sums of one tile, whose factors start at `rowsOfA` and `b`. */
  #multiply(rowsOfA: readonly Code<"i32">[], b: Code<"i32">, depth: Int, span: Span): Vector[] {
    const { a: A, lanes, steps, packA, packB } = this.#form;
    const [sums, B] = [this.#sums, 1 - A];
    const dtype = this.#program.inputs[0];
    const [alongN, alongK] = [this.#args.strides(N), this.#args.strides(K)];
    // A stride that is known goes into the loads' offsets, so that an unrolled loop moves its pointers once.
    const knownA = packA || (steps[A] === "unit" && dtype === sums.type) ? sums.width : 0;
    const knownB = packB ? lanes * sums.width : 0;
    const [strideA, strideB, stride] = [local(alongK[A]), local(alongK[B]), local(alongN[B])];
    const [atA, atB] = [rowsOfA.map((row) => local(row)), local(b)];
    const tile = atA.map(() => sums.zeros(lanes));

    const takeSteps = (count: number): void => {
      for (let k = 0; k < count; k++) {
        const row = knownB
          ? sums.row(atB, lanes, k * knownB)
          : sums.load(dtype, { at: atB, step: steps[B], stride }, span);
        if (!knownB) atB.add(strideB);
        for (const [i, at] of atA.entries()) {
          const element = knownA
            ? sums.splat(at, k * knownA)
            : sums.load(dtype, { at, step: "broadcast", stride }, { lanes: 4 });
          sums.accumulate(tile[i], element, row);
          if (!knownA) at.add(strideA);
        }
      }
      if (knownA) for (const at of atA) at.add(count * knownA);
      if (knownB) atB.add(count * knownB);
    };

    if (typeof depth === "number") takeSteps(depth);
    else {
      const left = local(depth);
      for (const count of [UNROLL, 1]) {
        whileLoop(i32.ge_u(left, count), () => {
          takeSteps(count);
          left.add(-count);
        });
      }
    }
    return tile;
  }

  /** Stores the first `rows` rows of a tile. */
  #store(tile: readonly Vector[], at: readonly Code<"i32">[], rows: Int, span: Span, resumes: boolean): void {
    const finish = this.#sums.finisher(resumes);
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

  /** Computes a row of tiles. It uses up `at` and `columns`. */
  #band(at: readonly Local[], rows: Int, columns: Local, depth: Int, isResumed?: Code<"i32">): void {
    const { a: A, lanes, packA, packB, single } = this.#form;
    const { values } = this.#args;
    const rowStride = local(packA ? values.pitchA : this.#args.strides(M)[A]);
    const rowsOfA = [at[A]];
    for (let i = 1; i < this.#form.rows; i++) {
      const next = typeof rows === "number" ? rowStride : choose(i32.gt_u(rows, i), rowStride, 0);
      rowsOfA.push(local(i32.add(rowsOfA[i - 1], next)));
    }
    loop((again) => {
      const span = { lanes, active: single ? columns : local(least(columns, lanes)) };
      const tile = this.#multiply(rowsOfA, at[1 - A], depth, span);
      const store = (resumes: boolean) => () => this.#store(tile, at, rows, span, resumes);
      if (isResumed) when(isResumed, store(true), store(false));
      else store(false)();
      if (single) return;
      for (const [c, stride] of this.#args.strides(N).entries()) {
        if (c !== A) at[c].add(c === 1 - A && packB ? values.pitchB : i32.mul(stride, lanes));
      }
      columns.add(-lanes);
      again(i32.gt_s(columns, 0));
    });
  }

  /** Defines `pack(from, to, rows, columns)` for a factor whose rows and columns run along these dims. */
  #definePack(
    cursor: number,
    dims: readonly number[],
    packing: Pick<Packing, "step" | "lanes" | "rowPitch" | "panelPitch">,
  ): Call {
    const [rowStride, columnStride] = dims.map((dim) => this.#args.strides(dim)[cursor]);
    return definePack(this.#sums, { ...packing, dtype: this.#program.inputs[0], rowStride, columnStride });
  }

  /** Returns what computes one block, whose cursors start at `corner`. */
  #defineBlock(scratch: Local): (corner: readonly Local[], rows: Local, columns: Local) => void {
    const { a: A, rows: height, lanes, packA: stepA, packB: stepB, resumes, depth: knownDepth, single } = this.#form;
    const [args, B] = [this.#args, 1 - A];
    const { values, cursors } = args;
    const { width } = this.#sums;
    if (single) return (corner, _, columns) => this.#band(corner, height, columns, knownDepth as number);

    const packA =
      stepA && this.#definePack(A, [M, K], { step: stepA, lanes: 8, rowPitch: values.pitchA, panelPitch: 8 * width });
    const packB =
      stepB && this.#definePack(B, [K, N], { step: stepB, lanes, rowPitch: lanes * width, panelPitch: values.pitchB });
    const emitBand = (...params: Local[]): void => {
      const [rows, columns, depth, k] = params.slice(cursors);
      this.#band(params.slice(0, cursors), rows, columns, knownDepth ?? depth, resumes ? k : undefined);
    };
    // A call keeps the outer loops' variables out of the registers, and lets the engine switch to optimised code.
    const band: Call =
      knownDepth === undefined
        ? subroutine(cursors + 4, emitBand)
        : (...params) => emitBand(...params.map((param) => local(param)));

    return (corner, rows, columns) => {
      const k = local(0);
      loop((again) => {
        const at = corner.map((cursor) => local(cursor));
        const depth = local(least(values.depth, i32.sub(args.size(K), k)));
        if (resumes) args.advance(at, K, k);
        if (packB) {
          packB(at[B], scratch, depth, columns);
          at[B].set(scratch);
        }
        if (packA) {
          const packed = local(i32.add(scratch, values.bytesB));
          packA(at[A], packed, rows, depth);
          at[A].set(packed);
        }
        forRange(0, rows, height, (row) => {
          band(...at, i32.sub(rows, row), columns, depth, k);
          for (const [c, stride] of args.strides(M).entries()) {
            if (c !== B) at[c].add(i32.mul(c === A && packA ? values.pitchA : stride, height));
          }
        });
        if (!resumes) return;
        k.add(depth);
        again(i32.lt_u(k, args.size(K)));
      });
    };
  }

  emit({ begin, end, scratch }: Share): void {
    const args = this.#args;
    const { values } = args;
    const computeBlock = this.#defineBlock(scratch);
    forRange(begin, end, 1, (chunk) => {
      const corner = args.starts();
      const [columns, rows, batch] = locateTile(args, corner, chunk, [values.columns, values.rows, values.batch], N);
      repeat(batch, () => {
        computeBlock(corner, rows, columns);
        args.advance(corner, BATCH);
      });
    });
  }
}

/** Emits the kernel. */
export function emitTiles(program: GemmProgram, form: TileForm, args: Arguments<TileValue>, share: Share): void {
  new TileKernel(program, form, args).emit(share);
}
