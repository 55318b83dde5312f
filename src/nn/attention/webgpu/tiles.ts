// The two products that every attention shader is made of. A workgroup owns some rows of one operand, and streams the
// rows of another past them, 32 at a time. Its threads form a square: `(down, across)` has the owned rows `down + 8·r`,
// and in the lanes of a vector the streamed rows `across + 8·lane`.

import type { GpuLimits } from "../../../extend/webgpu.js";
import { upTo } from "../../../views/shape.js";

export const THREADS = 64;
export const STREAMED = 32;

/** The most sums that a thread keeps in registers. */
const MOST_SUMS = 64;

/** The statements that `line` writes for each number below `count`. */
export const unroll = (count: number, line: (i: number) => string): string => upTo(count).map(line).join("\n");

/** A matrix in a buffer. */
export interface Factor {
  readonly columns: number;
  /** Four cells of a row, which counts from the first that is owned or streamed. They are zeros if there is no such row. */
  load(row: string, column: string): string;
}

/** The rows that a thread has, if the workgroup may own up to `rows` and adds up `columns` sums for each. */
export function rowsPerThread(rows: number, columns: number): number {
  return [4, 2].find((count) => rows > 4 * count && (count * columns) / 8 <= MOST_SUMS) ?? 1;
}

/** The vectors of a row that workgroup memory holds at a time. The larger number takes 23 kB, and the smaller 15. */
export function slabOf(limits: GpuLimits, columns: number): number {
  return columns > 32 && limits.workgroupBytes >= 23 * 1024 ? 16 : 8;
}

export class Tiles {
  /** The rows of a thread, and of the workgroup. */
  readonly rows: number;
  readonly owned: number;
  readonly #slab: number;
  /** One vector more than a slab, so that rows start in different banks. */
  readonly #pitch: number;

  constructor(rows: number, slab: number) {
    this.rows = rows;
    this.owned = 8 * rows;
    this.#slab = slab;
    this.#pitch = slab + 1;
  }

  get declarations(): string {
    return `var<workgroup> owned: array<vec4f, ${this.#pitch * this.owned}>;
      var<workgroup> streamed: array<vec4f, ${this.#pitch * STREAMED}>;
      var<workgroup> weights: array<vec4f, ${9 * this.owned}>;`;
  }

  /** What `line` writes for each of a thread's rows. It gets the row's number in the thread and in the workgroup. */
  forRows(line: (r: number, row: string) => string): string {
    return unroll(this.rows, (r) => line(r, `(down + ${8 * r}u)`));
  }

  /** Brings all of `factor` in, for {@link dots} to use again and again. It gives nothing if that does not fit. */
  keep(factor: Factor): string | undefined {
    return factor.columns <= 4 * this.#slab ? this.#stage("owned", factor, "0u") : undefined;
  }

  /** Defines `name0`, `name1`…: the dot products of the thread's owned rows with its streamed rows. */
  dots(name: string, owned: Factor | undefined, streamed: Factor): string {
    const pitch = this.#pitch;
    const lanes = (cell: number): string => `vec4f(${upTo(4).map((lane) => `b${lane}[${cell}]`)})`;
    return `${this.forRows((r) => `var ${name}${r} = vec4f();`)}
      for (var start = 0u; start < ${streamed.columns}u; start += ${4 * this.#slab}u) {
        workgroupBarrier();
        ${owned ? this.#stage("owned", owned, "start") : ""}
        ${this.#stage("streamed", streamed, "start")}
        workgroupBarrier();
        for (var i = 0u; i < ${this.#widthOf(streamed)}u; i++) {
          ${unroll(4, (lane) => `let b${lane} = streamed[(across + ${8 * lane}u) * ${pitch}u + i];`)}
          ${this.forRows(
            (r, row) => `let a${r} = owned[${row} * ${pitch}u + i];
              ${unroll(4, (cell) => `${name}${r} = fma(vec4f(a${r}[${cell}]), ${lanes(cell)}, ${name}${r});`)}`,
          )}
        }
      }`;
  }

  /** Declares the sums `name` of {@link mix}. */
  zeros(name: string, columns: number): string {
    return this.forRows((r) => unroll(Math.ceil(columns / 32), (i) => `var ${name}${r}_${i} = vec4f();`));
  }

  /**
   * Adds the rows of `streamed` to the sums `name`, each times its weight: the vectors `weight0`, `weight1`… for the name
   * `weight`. `before` runs after a barrier and may define those. With `fade`, the earlier sums are first multiplied.
   */
  mix(name: string, weight: string, streamed: Factor, { before = "", fade = "" } = {}): string {
    const perSlab = this.#slab / 8;
    const share = `${before} ${this.forRows((r, row) => `weights[${row} * 9u + across] = ${weight}${r};`)}`;
    return unroll(Math.ceil(streamed.columns / (32 * perSlab)), (slab) => {
      const count = Math.min(perSlab, Math.ceil(streamed.columns / 32) - slab * perSlab);
      const forSums = (line: (r: number, i: number, total: string) => string): string =>
        this.forRows((r) => unroll(count, (i) => line(r, i, `${name}${r}_${slab * perSlab + i}`)));
      const addLane = (lane: number): string => `{
        ${unroll(count, (i) => `let b${i} = streamed[(j + ${8 * lane}u) * ${this.#pitch}u + across + ${8 * i}u];`)}
        ${forSums((r, i) => `sum${r}_${i} = fma(vec4f(a${r}[${lane}]), b${i}, sum${r}_${i});`)}
      }`;
      // Each block has sums of its own, so that a long row does not drift.
      return `workgroupBarrier();
        ${this.#stage("streamed", streamed, `${4 * slab * this.#slab}u`)}
        ${slab === 0 ? share : ""}
        workgroupBarrier();
        {
          ${forSums((r, i) => `var sum${r}_${i} = vec4f();`)}
          for (var j = 0u; j < 8u; j++) {
            ${this.forRows((r, row) => `let a${r} = weights[${row} * 9u + j];`)}
            ${unroll(4, addLane)}
          }
          ${forSums((r, i, total) => `${total} = ${total}${fade && ` * ${fade}${r}`} + sum${r}_${i};`)}
        }`;
    });
  }

  /** What `store` writes for each cell of the sums `name` of the thread's row `r`. */
  forCells(name: string, r: number, columns: number, store: (column: string, value: string) => string): string {
    return unroll(
      Math.ceil(columns / 32),
      (i) => `for (var lane = 0u; lane < 4u; lane++) {
        let column = 4u * across + ${32 * i}u + lane;
        if (column < ${columns}u) { ${store("column", `${name}${r}_${i}[lane]`)} }
      }`,
    );
  }

  #widthOf({ columns }: Factor): number {
    return Math.min(this.#slab, Math.ceil(columns / 4));
  }

  /** Copies a slab of `factor`, from the column `start` on, to workgroup memory. Cells past a row's end are zeros. */
  #stage(target: "owned" | "streamed", factor: Factor, start: string): string {
    const width = this.#widthOf(factor);
    const count = width * (target === "owned" ? this.owned : STREAMED);
    const inside = `column + vec4u(0, 1, 2, 3) < vec4u(${factor.columns})`;
    return `for (var turn = 0u; turn < ${count}u; turn += ${THREADS}u) {
      ${count % THREADS ? `if (turn + thread >= ${count}u) { break; }` : ""}
      let line = (turn + thread) / ${width}u;
      let quad = (turn + thread) % ${width}u;
      let column = ${start} + 4u * quad;
      let cells = ${factor.load("line", "column")};
      ${target}[line * ${this.#pitch}u + quad] = ${factor.columns % (4 * width) ? `select(vec4f(), cells, ${inside})` : "cells"};
    }`;
  }
}
