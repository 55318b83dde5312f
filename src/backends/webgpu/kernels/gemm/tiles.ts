// The general product. Each thread keeps a block of its workgroup's tile in registers. Its rows and columns are
// interleaved with its neighbours', so that neighbours read neighbouring words of workgroup memory.
//
// A panel holds vectors as they were loaded, whichever way those run. So no cell is moved to transpose a factor: the
// multiplication only names the cells differently.

import { type GpuKernel, range, type Source, unroll } from "../../wgsl/module.js";
import type { Shader } from "../../wgsl/shader.js";
import { vectorOf } from "./factors.js";
import { DEPTH, forPanels, locateTile, Panel, type Tile } from "./panels.js";
import { DRIFTING_DEPTH, finisher, type ProductProgram } from "./product.js";

/** A tile, and how many of its rows and columns a thread has. */
interface Tiling extends Tile {
  readonly rows: number;
  readonly columns: number;
}

function tiling(height: number, width: number, rows: number, columns: number): Tiling {
  return { height, width, rows, columns, threads: (height / rows) * (width / columns) };
}

/** From the least efficient to the most. The panels of the last fill the 16 KiB that every device has. */
export const TILINGS: readonly Tiling[] = [
  tiling(32, 32, 4, 4),
  tiling(64, 64, 8, 4),
  tiling(128, 64, 8, 4),
  tiling(64, 128, 8, 8),
  tiling(128, 128, 8, 8),
];

/** A panel of vectors, of which each thread reads its own rows or columns. */
class VectorPanel extends Panel {
  /** How many rows or columns a thread has, how many threads share the side, and which of those this one is. */
  readonly #count: number;
  readonly #team: number;
  readonly #member: string;
  /** Whether a thread's cells come singly. Columns come in fours, so that the results can be stored as vectors. */
  readonly #single: boolean;

  constructor(shader: Shader, program: ProductProgram, tile: Tiling, input: number, alongK: boolean) {
    super(shader, program, tile, input, alongK);
    this.#count = input === 0 ? tile.rows : tile.columns;
    this.#team = this.side / this.#count;
    this.#member = input === 0 ? "down" : "along";
    this.#single = input === 0 && alongK;
    shader.declare(this.name, `var<workgroup> ${this.name}: array<${this.vector}, ${(this.side * DEPTH) / 4}>;`);
  }

  /** The index of the vector at `deep` along k and at cell `within` of the side's `four`th four. */
  #slot(four: string, within: string, deep: string): string {
    const pitch = `${this.side / 4}u`;
    // The XOR spreads over the banks the stores of threads that load one column.
    return this.alongK
      ? `(${deep} + ${within}) * ${pitch} + (${four} ^ (${deep} / 2u))`
      : `${deep} * ${pitch} + ${four}`;
  }

  protected store(cells: string): string {
    const slot = this.#single
      ? `across * ${DEPTH / 4}u + deep / 4u`
      : this.#slot("(across / 4u)", "across % 4u", "deep");
    return `${this.name}[${slot}] = ${cells};`;
  }

  /** Where this thread's row or column `i` lies in the tile. */
  place(i: number): string {
    return this.#single
      ? `${this.#member} + ${i * this.#team}u`
      : `4u * ${this.#member} + ${4 * (i >> 2) * this.#team + (i % 4)}u`;
  }

  /** Reads this thread's cells for the four steps along k from `deep` on. */
  read(deep: number): string {
    const slot = (i: number): string => {
      if (this.#single) return `(${this.place(i)}) * ${DEPTH / 4}u + ${deep / 4}u`;
      return `${this.#slot(this.#member, `${i % 4}u`, `${this.alongK ? deep : deep + (i % 4)}u`)} + ${(i >> 2) * this.#team}u`;
    };
    return unroll(this.#count, (i) => `let ${this.name}_${i} = ${this.name}[${slot(i)}];`);
  }

  /** What {@link read} has read of row or column `i` for one of its steps. */
  cell(i: number, step: number): string {
    return this.alongK ? `${this.name}_${i}[${step}]` : `${this.name}_${i - (i % 4) + step}[${i % 4}]`;
  }
}

/** The shader of a product, in tiles of number `index` of {@link TILINGS}. */
export function writeTiles(
  shader: Shader,
  kernel: GpuKernel,
  index: number,
  aAlongK: boolean,
  bAlongK: boolean,
  isDeep: boolean,
): Source {
  const program = kernel.program as ProductProgram;
  const tile = TILINGS[index];
  const [m, n] = range(shader.rank).slice(-3);
  const [a, b] = [aAlongK, bAlongK].map((alongK, input) => new VectorPanel(shader, program, tile, input, alongK));
  const vector = vectorOf(program);
  const { isFloat } = program.element[0];
  const finish = finisher(shader, program, `chunk * ${shader.arg("rows")}`);
  const sums = range(tile.rows).flatMap((row) => range(tile.columns / 4).map((four) => ({ row, column: 4 * four })));

  const accumulate = (step: number): string =>
    unroll(sums, ({ row, column }, i) => {
      const left = `${vector}(${a.cell(row, step)})`;
      const right = `vec4(${range(4).map((lane) => b.cell(column + lane, step))})`;
      return `sums${i} = ${isFloat ? `fma(${left}, ${right}, sums${i})` : `${left} * ${right} + sums${i}`};`;
    });
  const multiply = unroll(DEPTH / 4, (four) => `{ ${a.read(4 * four)} ${b.read(4 * four)} ${unroll(4, accumulate)} }`);

  // Totals are seldom touched. An index that the compiler cannot know keeps them from taking the sums' registers.
  const batched = isDeep && isFloat;
  const total = (i: number): string => `totals[p.zero + ${i}u]`;
  const bank = `if (next % ${DRIFTING_DEPTH}u == 0u) {
    ${unroll(sums, (_, i) => `${total(i)} += sums${i}; sums${i} = ${vector}();`)}
  }`;
  const store = unroll(sums, ({ row, column }, i) => {
    const indices = [...shader.indices(m), `i${m} + ${a.place(row)}`, `i${n} + ${b.place(column)}`];
    return finish(indices, batched ? `${total(i)} + sums${i}` : `sums${i}`);
  });

  const body = /* wgsl */ `
    ${locateTile(shader, tile)}
    let down = thread / ${tile.width / tile.columns}u;
    let along = thread % ${tile.width / tile.columns}u;
    ${unroll(sums, (_, i) => `var sums${i}: ${vector};`)}
    ${batched ? `var totals: array<${vector}, ${sums.length}>;` : ""}
    ${forPanels([a, b], batched ? multiply + bank : multiply)}
    ${store}`;
  return shader.finish(body, { threads: tile.threads });
}
