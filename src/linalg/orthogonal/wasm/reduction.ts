// What the Householder reductions to tridiagonal, bidiagonal and Hessenberg form share on `wasm`. Each step must read
// all that is left of the matrix to find the next update. So it applies the last update as it reads, and the matrix
// passes through the cache only once. A step has a short serial *lead*, and then a *sweep* over the columns, whose
// parts threads can share.

import type { Code, Int, Local } from "../../../backends/wasm/assembler/index.js";
import { forRange, i32, local, stepped, when } from "../../../backends/wasm/assembler/index.js";
import type { View } from "../../../extend/view.js";
import type { WasmCode, WasmSteps, WasmView } from "../../../extend/wasm.js";
import { zeros } from "../engine.js";
import type { Slot, Vector } from "./vectors.js";
import { Rows, RUN_BYTES, Vectors } from "./vectors.js";

/** A shorter sweep would not repay the two passes that sharing it takes. */
const LEAST_SHARED_NANOSECONDS = 40_000;
/** A power of two. It is fixed, so that the order of the sums does not depend on the threads. */
const SHARED_PARTS = 8;
/** The vectors of `room` before the parts' sums. */
const OWN_VECTORS = 2;

/** What a pass does: one step's lead, its sweep, or all steps from that one on. */
export type Phase = "lead" | "sweep" | "rest";

/** The code of a reduction of `a`. `room` has vectors as long as a column, which last from step to step. */
export type ReductionCode<V extends string> = WasmCode<V | "a" | "room", "step">;

/** The start of the run of `run` bytes that holds byte `at`. */
export const runOf = (at: Int, run: number): Code<"i32"> => i32.and(at, -run);

/** The step before `k`. For the first step any will do, since the update that it finds is zero. */
export const previous = (k: Local): Code<"i32"> => i32.sub(k, i32.ne(k, 0));

/** Where the τ of reflector `k` goes, on the diagonal of its block. */
export const tauAddress = (t: WasmView, item: Local, k: Int): Local => t.address(item, k, i32.rem_u(k, t.shape[1]));

/** One step on one item, within the function that does its lead or its sweep. Places along a column count bytes. */
export class Step {
  readonly real: Vectors;
  /** The place of the diagonal in the step's column, that of the cell below, and the column's end. */
  readonly head: Local;
  readonly next: Local;
  readonly end: Local;
  /** The rows that the step works on, and perhaps a few before them. */
  readonly rows: Rows;
  /** The bytes of a cell, which are those of two floats if it is complex. */
  readonly #cell: Local;
  readonly #pitch: Local;
  readonly #parts: Local;
  readonly #column: Local;
  readonly #room: Local;

  /** `column` and `room` are the addresses of column `k` and of the item's room. The rows above `top` are finished. */
  constructor(code: ReductionCode<never>, k: Local, column: Local, room: Local, top: Int = k) {
    const { a } = code.views;
    this.real = new Vectors(code, a.dtype);
    this.#cell = local(a.strides[0]);
    [this.head, this.next, this.end] = [k, i32.add(k, 1), a.shape[0]].map((row) => local(i32.mul(row, this.#cell)));
    this.rows = new Rows(this.real, local(runOf(i32.mul(top, this.#cell), RUN_BYTES)), this.end);
    this.#pitch = local(a.strides[1]);
    this.#parts = local(i32.sub(code.views.room.shape[0], OWN_VECTORS));
    this.#column = column;
    this.#room = room;
  }

  /** The address of one of the two vectors that a reduction has for itself. */
  vector(index: Int): Local {
    return local(stepped(this.#room, index, this.#pitch));
  }

  /** The address of the column or vector after the one at `address`. */
  after(address: Local): Local {
    return local(i32.add(address, this.#pitch));
  }

  /** Clears the vector in which `part` sums, and gives its address. */
  startSum(part: Local): Local {
    const sum = this.vector(i32.add(part, OWN_VECTORS));
    this.rows.clear(sum);
    return sum;
  }

  /** Adds up the sums of the last sweep's parts, and gives the address of the total. */
  finishSum(): Local {
    const [total, one] = [this.vector(OWN_VECTORS), local(this.real.constant(1))];
    forRange(1, this.#parts, 1, (part) => this.rows.addMultiple(total, one, stepped(total, part, this.#pitch)));
    return total;
  }

  /** Gives `body` the address and the place of each later column of `part`. Parts take turns at runs of columns. */
  forColumns(part: Local, body: (column: Local, j: Local) => void): void {
    const column = local(this.#column);
    forRange(this.next, this.end, this.#cell, (j) => {
      column.add(this.#pitch);
      when(i32.eq(i32.and(i32.div_u(j, RUN_BYTES), i32.sub(this.#parts, 1)), part), () => body(column, j));
    });
  }
}

/** What calls a reduction's two functions. Being functions, they turn into optimized code from one step to the next. */
interface Calls {
  lead(item: Local, k: Local): void;
  sweep(item: Local, k: Local, part: Local): void;
}

/** Emits the chunks of `phase`: a part of an item for a sweep, and otherwise an item. */
export function emitPhase(code: ReductionCode<never>, phase: Phase, { lead, sweep }: Calls): void {
  const { a, room } = code.views;
  const [step, parts] = [local(code.number("step", "i32")), local(i32.sub(room.shape[0], OWN_VECTORS))];
  forRange(code.begin, code.end, 1, (chunk) => {
    if (phase === "lead") return lead(chunk, step);
    if (phase === "sweep") return sweep(local(i32.div_u(chunk, parts)), step, local(i32.rem_u(chunk, parts)));
    forRange(step, i32.sub(a.shape[0], 1), 1, (k) => {
      lead(chunk, k);
      forRange(0, parts, 1, (part) => sweep(chunk, k, part));
    });
  });
}

/**
 * Gives what adds `last·qᵀ + p·lastᵀ` to one vector of the column at place `j`. Its slots are those of that column, of
 * `last` and of `p`.
 */
export function updaterOf(real: Vectors, last: Local, q: Local, j: Local): (slots: Slot[]) => Vector {
  const [lastJ, qJ] = [last, q].map((vector) => real.cell(i32.add(vector, j)));
  return ([cells, last, p]) => {
    const updated = local(real.mulAdd(last.load(), qJ, real.mulAdd(p.load(), lastJ, cells.load())));
    cells.store(updated);
    return updated;
  };
}

/** The code of a reduction that applies the same reflectors, `v` and `t`, from both sides. */
export type SimilarityCode = ReductionCode<"v" | "t">;

/**
 * {@link emitPhase} for such a reduction. Its functions get the step, and the addresses of its column, the room, its
 * reflector and the last one. Then the lead gets those of the two reflectors' τ, and the sweep gets its part.
 */
export function emitSimilarity(
  code: SimilarityCode,
  phase: Phase,
  { lead, sweep }: Record<keyof Calls, (...args: Int[]) => void>,
): void {
  const { a, room, v, t } = code.views;
  const common = (item: Local, k: Local): Local[] => [
    k,
    a.address(item, 0, k),
    room.address(item),
    v.address(item, 0, k),
    v.address(item, 0, previous(k)),
  ];
  emitPhase(code, phase, {
    lead: (item, k) => lead(...common(item, k), tauAddress(t, item, k), tauAddress(t, item, previous(k))),
    sweep: (item, k, part) => sweep(...common(item, k), part),
  });
}

/**
 * Runs the reduction that `generate` emits. Its sweep takes `nanosecondsPerCell` for each cell of the square that is
 * left.
 */
export function reduce<V extends string>(
  steps: WasmSteps,
  operands: Readonly<Record<V | "a", View>>,
  generate: (code: ReductionCode<V>, phase: Phase) => void,
  nanosecondsPerCell: number,
): void {
  const { dtype, shape, strides, items } = operands.a;
  const sweepTime = (step: number): number => nanosecondsPerCell * (shape[0] - step + 50) * (shape[0] - step);
  const parts = sweepTime(0) < LEAST_SHARED_NANOSECONDS ? 1 : SHARED_PARTS;
  const views: Record<V | "a" | "room", View> = {
    ...operands,
    room: zeros(steps, dtype, [OWN_VECTORS + parts, strides[1]]),
  };
  const run = (phase: Phase, step: number, chunks: number, nanoseconds: number): void =>
    steps.run({ views, numbers: { step }, chunks: items * chunks, nanoseconds: items * nanoseconds }, generate, phase);
  let step = 0;
  for (; sweepTime(step) >= LEAST_SHARED_NANOSECONDS; step++) {
    run("lead", step, 1, shape[0]);
    run("sweep", step, parts, sweepTime(step));
  }
  run("rest", step, 1, (sweepTime(step) * (shape[0] - step)) / 2);
}
