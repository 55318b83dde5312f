// What the tiled shaders share. A workgroup computes one tile of the result. For each stretch of k, its threads
// bring a panel of A and one of B into workgroup memory, four cells a load, and then multiply those.

import { range, unroll } from "../../wgsl/module.js";
import type { Shader } from "../../wgsl/shader.js";
import { type Factor, factorOf, vectorOf } from "./factors.js";
import type { ProductProgram } from "./product.js";

/** The length of a panel along k. */
export const DEPTH = 16;

/** The sides of a workgroup's tile, and its threads. */
export interface Tile {
  readonly height: number;
  readonly width: number;
  readonly threads: number;
}

/** The part of A or B that a workgroup holds, on its way through the threads' registers. */
export abstract class Panel {
  /** The name of its array in workgroup memory. */
  readonly name: string;
  protected readonly alongK: boolean;
  /** Its length along m or n. */
  protected readonly side: number;
  protected readonly vector: string;
  readonly #factor: Factor;
  readonly #corner: string;
  readonly #threads: number;

  constructor(shader: Shader, program: ProductProgram, tile: Tile, input: number, alongK: boolean) {
    this.name = `panel${input}`;
    this.alongK = alongK;
    this.side = input === 0 ? tile.height : tile.width;
    this.vector = vectorOf(program);
    this.#factor = factorOf(shader, program, input, alongK);
    this.#corner = `i${shader.rank - 3 + input}`;
    this.#threads = tile.threads;
  }

  /** Stores the vector `cells`, whose first cell is at `across` and `deep` in the panel, in workgroup memory. */
  protected abstract store(cells: string): string;

  get #count(): number {
    return (this.side * DEPTH) / 4 / this.#threads;
  }

  /** Writes `statement` for each vector that this thread brings, with its place in the panel as `across` and `deep`. */
  #eachVector(statement: (register: string) => string): string {
    const perLine = (this.alongK ? DEPTH : this.side) / 4;
    const [near, far] = this.alongK ? ["deep", "across"] : ["across", "deep"];
    return unroll(
      this.#count,
      (i) => `{
        let ${near} = thread % ${perLine}u * 4u;
        let ${far} = thread / ${perLine}u + ${(i * this.#threads) / perLine}u;
        ${statement(`${this.name}_next${i}`)}
      }`,
    );
  }

  setUp(): string {
    return `${unroll(this.#count, (i) => `var ${this.name}_next${i}: ${this.vector};`)}
      ${this.#factor.setUp?.(`${this.#corner} + thread % ${this.side / 4}u * 4u`) ?? ""}`;
  }

  /** Loads the stretch from `start` into registers. Cells past m or n do no harm, since their sums are not stored. */
  fetch(start: string): string {
    return this.#eachVector((register) => this.#factor.read(register, `${this.#corner} + across`, `${start} + deep`));
  }

  /** Clears the registers' cells from `count` on along k. */
  trim(count: string): string {
    const inside = this.alongK ? `deep + vec4u(0u, 1u, 2u, 3u) < vec4(${count})` : `deep < ${count}`;
    return this.#eachVector((register) => `${register} = select(${this.vector}(), ${register}, (${inside}));`);
  }

  publish(): string {
    return this.#eachVector((register) => this.store(register));
  }
}

/** Defines the indices of the workgroup's first cell, and its stretch of k: number `chunk`, from `begin` to `end`. */
export function locateTile(shader: Shader, { height, width }: Tile): string {
  const [m, n, k] = range(shader.rank).slice(-3);
  return /* wgsl */ `
    let chunk = group / ${shader.arg("tiles")};
    ${shader.unflatten("group - chunk * p.tiles", range(k), { [m]: height, [n]: width })}
    let begin = chunk * ${shader.arg("depth")};
    let end = min(${shader.size(k)}, begin + p.depth);`;
}

/** The loop over k. It runs `multiply` on each pair of panels, which reach up to `next`. Only the last checks bounds. */
export function forPanels(panels: readonly Panel[], multiply: string): string {
  return /* wgsl */ `
    ${unroll(panels, (panel) => panel.setUp() + panel.fetch("begin"))}
    for (var start = begin; start < end; start += ${DEPTH}u) {
      let next = start + ${DEPTH}u;
      if (next > end) { ${unroll(panels, (panel) => panel.trim("end - start"))} }
      ${unroll(panels, (panel) => panel.publish())}
      workgroupBarrier();
      // The next panels are on their way while these are multiplied.
      if (next < end) { ${unroll(panels, (panel) => panel.fetch("next"))} }
      ${multiply}
      workgroupBarrier();
    }`;
}
