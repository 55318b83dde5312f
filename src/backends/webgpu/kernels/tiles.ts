// The tiled matrix product. A workgroup computes one tile of the result, and each thread a block of that in registers.
// For each stretch of k, the threads bring a panel of A and one of B into workgroup memory, four cells a load.
//
// A panel is a grid of 4×4 blocks, each stored as the four vectors in which it was loaded, whichever way those
// run. So no cell is moved to transpose an operand: the multiplication only names a block's cells differently.

import type { ReduceProgram } from "../../../plugin.js";
import { type GpuKernel, range, type Source, unroll } from "../wgsl/module.js";
import type { Port } from "../wgsl/port.js";
import type { Shader } from "../wgsl/shader.js";

/** The length of a panel along k. */
export const DEPTH = 16;
/** Past this many products, a float32 total is too coarse to take them one by one, and gets them in batches. */
export const DRIFTING_DEPTH = 256;

/** The sides of a workgroup's tile, and how many of its rows a thread has. Each thread has four columns. */
export interface Tiling {
  readonly height: number;
  readonly width: number;
  readonly rows: number;
}

/** From the smallest to the largest. */
export const TILINGS: readonly Tiling[] = [
  { height: 32, width: 32, rows: 4 },
  { height: 64, width: 64, rows: 4 },
  { height: 128, width: 64, rows: 8 },
];

export function threadsOf({ height, width, rows }: Tiling): number {
  return (height / rows) * (width / 4);
}

/** The part of A or B that a workgroup holds. */
class Panel {
  readonly #shader: Shader;
  readonly #port: Port;
  readonly #dim: number;
  readonly #side: number;
  readonly #alongK: boolean;
  readonly #threads: number;
  /** One vector of padding spreads the stores of an operand that lies along k over the banks. */
  readonly #pitch: number;
  readonly #name: string;

  /** Of input number `input`, `side` cells long on the dim that is not k. */
  constructor(shader: Shader, input: number, side: number, alongK: boolean, threads: number) {
    this.#shader = shader;
    this.#port = shader.inputs[input];
    this.#dim = shader.rank - 3 + input;
    this.#side = side;
    this.#alongK = alongK;
    this.#threads = threads;
    this.#pitch = side / 4 + 1;
    this.#name = `panel${input}`;
    const vectors = DEPTH * this.#pitch;
    shader.declare(this.#name, `var<workgroup> ${this.#name}: array<vec4<${this.#port.type}>, ${vectors}>;`);
  }

  /** Writes `statement` for each vector that this thread brings, with its place in the panel as `across` and `deep`. */
  #eachVector(statement: (register: string) => string): string {
    const perLine = (this.#alongK ? DEPTH : this.#side) / 4;
    const [near, far] = this.#alongK ? ["deep", "across"] : ["across", "deep"];
    return unroll(
      (this.#side * DEPTH) / 4 / this.#threads,
      (i) => `{
        let ${near} = thread % ${perLine}u * 4u;
        let ${far} = thread / ${perLine}u + ${(i * this.#threads) / perLine}u;
        ${statement(`${this.#name}_next[${i}]`)}
      }`,
    );
  }

  get registers(): string {
    return `var ${this.#name}_next: array<vec4<${this.#port.type}>, ${(this.#side * DEPTH) / 4 / this.#threads}>;`;
  }

  /** Loads the stretch from `start` into registers. Cells past `end` are 0; those past the other side do no harm. */
  fetch(start: string): string {
    const k = this.#shader.rank - 1;
    const indices = this.#shader.indices().with(this.#dim, `(i${this.#dim} + across)`).with(k, `(${start} + deep)`);
    const vector = this.#port.loadQuad(this.#port.at(indices), this.#alongK ? k : this.#dim);
    const inside = this.#alongK ? `(${indices[k]} + vec4u(0u, 1u, 2u, 3u) < vec4(end))` : `${indices[k]} < end`;
    return this.#eachVector((register) => `${register} = select(vec4<${this.#port.type}>(), ${vector}, ${inside});`);
  }

  /** Moves the registers into workgroup memory. */
  publish(): string {
    const line = this.#alongK ? "(deep + across % 4u)" : "deep";
    return this.#eachVector((register) => `${this.#name}[${line} * ${this.#pitch}u + across / 4u] = ${register};`);
  }

  /** Defines `name`, the block that is number `across` along the side and starts at `deep` along k. */
  block(name: string, across: string, deep: number): string {
    return unroll(4, (i) => `let ${name}_${i} = ${this.#name}[${(deep + i) * this.#pitch}u + ${across}];`);
  }

  /** One cell of the block `name`. */
  cell(name: string, across: number, deep: number): string {
    return this.#alongK ? `${name}_${across}[${deep}]` : `${name}_${deep}[${across}]`;
  }
}

/** Declares `finish_row`, which finishes and stores four neighbouring sums. */
function declareFinish(shader: Shader, { finish }: ReduceProgram, vector: string): void {
  const indices = shader.indices(shader.rank - 1);
  const m = shader.rank - 3;
  const cell = { indices, live: `(i${m} < ${shader.size(m)})` };
  const run = shader.evaluateRun(finish, 4, cell, (lane) => [`sums[${lane}]`]);
  shader.declare(
    "finish_row",
    /* wgsl */ `
    fn finish_row(${indices.map((index) => `${index}: u32`)}, chunk: u32, sums: ${vector}) {
      ${run.code}
      ${shader.storeRun(run, `chunk * ${shader.arg("rows")}`)}
    }`,
  );
}

/** The shader of a reduction over `[...batch, m, n, k]` whose element is the product of its first two inputs. */
export function writeTiles(
  shader: Shader,
  { program }: GpuKernel,
  tiling: number,
  aAlongK: boolean,
  bAlongK: boolean,
  isDeep: boolean,
): Source {
  const { height, width, rows } = TILINGS[tiling];
  const threads = threadsOf(TILINGS[tiling]);
  const [m, n, k] = range(shader.rank).slice(-3);
  const a = new Panel(shader, 0, height, aAlongK, threads);
  const b = new Panel(shader, 1, width, bAlongK, threads);
  const vector = `vec4<${shader.inputs[0].type}>`;
  const isFloat = shader.inputs[0].valueType === "float32";
  const batched = isDeep && isFloat;
  declareFinish(shader, program as ReduceProgram, vector);

  const accumulate = (row: number, deep: number): string => {
    const factor = `${vector}(${a.cell(`a${row >> 2}`, row % 4, deep)})`;
    return `sums${row} = ${isFloat ? `fma(${factor}, line, sums${row})` : `${factor} * line + sums${row}`};`;
  };
  const multiplyBlocks = (deep: number): string => `{
    ${unroll(rows / 4, (i) => a.block(`a${i}`, `top / 4u + ${i}u`, deep))}
    ${b.block("b", "left / 4u", deep)}
    ${unroll(4, (step) => {
      const line = range(4).map((column) => b.cell("b", column, step));
      return `{ let line = vec4(${line}); ${unroll(rows, (row) => accumulate(row, step))} }`;
    })}
  }`;
  const bank = unroll(rows, (row) => `totals${row} += sums${row}; sums${row} = ${vector}();`);
  const finishRow = (row: number): string => {
    const indices = [...shader.indices(m), `i${m} + top + ${row}u`, `i${n} + left`];
    return `finish_row(${indices}, chunk, ${batched ? `totals${row} + ` : ""}sums${row});`;
  };

  const body = /* wgsl */ `
    let chunk = group / ${shader.arg("tiles")};
    ${shader.unflatten("group - chunk * p.tiles", range(k), { [m]: height, [n]: width })}
    let top = thread / ${width / 4}u * ${rows}u;
    let left = thread % ${width / 4}u * 4u;
    let begin = chunk * ${shader.arg("depth")};
    let end = min(${shader.size(k)}, begin + p.depth);
    ${unroll(rows, (row) => `var sums${row}: ${vector}; ${batched ? `var totals${row}: ${vector};` : ""}`)}
    ${a.registers} ${b.registers}
    ${a.fetch("begin")} ${b.fetch("begin")}
    for (var start = begin; start < end; start += ${DEPTH}u) {
      ${a.publish()} ${b.publish()}
      workgroupBarrier();
      // The next panels are on their way while these are multiplied.
      let next = start + ${DEPTH}u;
      if (next < end) { ${a.fetch("next")} ${b.fetch("next")} }
      ${unroll(DEPTH / 4, (block) => multiplyBlocks(4 * block))}
      ${batched ? `if (next % ${DRIFTING_DEPTH}u == 0u) { ${bank} }` : ""}
      workgroupBarrier();
    }
    ${unroll(rows, finishRow)}`;
  return shader.finish(body, { threads });
}
