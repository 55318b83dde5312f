// A few rows by a matrix that lies along k, as in decoding with a narrow weight. The matrix is read once. Some lanes
// of a workgroup share four of its columns, multiply them by each row, and merge their sums in a tree.

import type { Quantization } from "../../../../plugin.js";
import { countOf, DTYPES } from "../../../../plugin.js";
import type { Plan } from "../../runtime/plan.js";
import { type GpuKernel, range, type Source, unroll } from "../../wgsl/module.js";
import type { Shader } from "../../wgsl/shader.js";
import { accessAlong } from "../geometry.js";
import { blockAt, blockOf, factorOf, fieldsOf, liesAlongK } from "./factors.js";
import { DRIFTING_DEPTH, finisher, type Product, type ProductProgram } from "./product.js";

const THREADS = 128;
const FEWEST_LANES = 32;
/** Enough threads to keep a large GPU's memory busy. */
const BUSY_THREADS = 2 ** 15;
/** The most rows that one team takes, and that are worth reading the matrix again for. */
const TEAM_ROWS = 4;
const MOST_ROWS = 8;
const LEAST_DEPTH = 128;
/** The longest k whose sums do not drift, as a lane adds up its fours one by one. */
const mostDepth = (lanes: number): number => 4 * DRIFTING_DEPTH * lanes;

/** Defines `x0`, `x1`… as four cells of each of the team's rows, from `deep` on. */
function readRows(shader: Shader, program: ProductProgram, height: number, deep: string): string {
  const a = factorOf(shader, program, 0, true);
  return unroll(height, (row) => a.read(`var x${row}`, `i${shader.rank - 3} + ${row}u`, deep));
}

/** Adds to each row's `sums` its dot products with the vectors `w0` to `w3`. */
function addDots(height: number, sums: string): string {
  return unroll(height, (row) => `${sums}${row} += vec4(${range(4).map((column) => `dot(x${row}, w${column})`)});`);
}

function sumPlain(shader: Shader, program: ProductProgram, height: number, lanes: number): string {
  const b = factorOf(shader, program, 1, true);
  const read = (deep: string): string =>
    readRows(shader, program, height, deep) +
    unroll(4, (column) => b.read(`var w${column}`, `i${shader.rank - 2} + ${column}u`, deep));
  const vectors = [...range(height).map((row) => `x${row}`), ...range(4).map((column) => `w${column}`)];
  // A lane has 16 bytes of each column under way at once.
  const fours = 4 / DTYPES[program.inputs[1]].bytes;
  const stretch = 4 * lanes * fours;
  return /* wgsl */ `
    var deep = 4u * lane;
    for (; deep < depth - depth % ${stretch}u; deep += ${stretch}u) {
      ${unroll(fours, (four) => `{ ${read(`deep + ${4 * lanes * four}u`)} ${addDots(height, "sums")} }`)}
    }
    for (; deep < depth; deep += ${4 * lanes}u) {
      ${read("deep")}
      let inside = deep + vec4u(0u, 1u, 2u, 3u) < vec4(depth);
      ${unroll(vectors, (vector) => `${vector} = select(vec4f(), ${vector}, inside);`)}
      ${addDots(height, "sums")}
    }`;
}

/** `unscaled` is cleared by hand: on lavapipe, a variable with no initializer keeps its value from the last round. */
function sumQuantized(shader: Shader, program: ProductProgram, height: number, lanes: number): string {
  const quantized = program.quantized as Quantization;
  const block = blockOf(quantized);
  const blocks = range(4).map((column) => blockAt(shader, program, `i${shader.rank - 2} + ${column}u`, "deep"));
  const addField = (field: number): string => `{
    ${readRows(shader, program, height, `deep + ${4 * field}u`)}
    ${unroll(4, (column) => `let w${column} = ${fieldsOf(quantized, `words${column}`, `${field}u`)};`)}
    ${addDots(height, "unscaled")}
  }`;
  return /* wgsl */ `
    for (var deep = ${block}u * lane; deep < depth; deep += ${block * lanes}u) {
      ${unroll(blocks, ([words], column) => `let words${column} = ${words};`)}
      let scales = vec4(${blocks.map(([, scale]) => scale)});
      ${unroll(height, (row) => `var unscaled${row} = vec4f();`)}
      ${unroll(block / 4, addField)}
      ${unroll(height, (row) => `sums${row} = fma(unscaled${row}, scales, sums${row});`)}
    }`;
}

function writeDots(shader: Shader, kernel: GpuKernel, height: number, lanes: number): Source {
  const program = kernel.program as ProductProgram;
  const [m, n, k] = range(shader.rank).slice(-3);
  const finish = finisher(shader, program);
  shader.declare("shares", `var<workgroup> shares: array<vec4f, ${height * THREADS}>;`);
  const shareOf = (thread: string, row: number): string => `shares[${thread} + ${row * THREADS}u]`;
  const body = /* wgsl */ `
    let team = group * ${THREADS / lanes}u + thread / ${lanes}u;
    let lane = thread % ${lanes}u;
    ${shader.unflatten("team", range(k), { [m]: height, [n]: 4 })}
    let depth = ${shader.size(k)};
    ${unroll(height, (row) => `var sums${row}: vec4f;`)}
    ${(program.quantized ? sumQuantized : sumPlain)(shader, program, height, lanes)}
    for (var gap = ${lanes / 2}u; gap > 0u; gap /= 2u) {
      if (lane >= gap && lane < 2u * gap) { ${unroll(height, (row) => `${shareOf("thread", row)} = sums${row};`)} }
      workgroupBarrier();
      if (lane < gap) { ${unroll(height, (row) => `sums${row} += ${shareOf("thread + gap", row)};`)} }
    }
    if (lane == 0u && team < ${shader.arg("teams")}) {
      ${unroll(height, (row) => finish(shader.indices(k).with(m, `i${m} + ${row}u`), `sums${row}`))}
    }`;
  return shader.finish(body, { threads: THREADS });
}

/** Whether `product` is a few rows by a matrix that lies along k. One row of float32 is as quick as a reduction. */
export function suitsDots(product: Product): boolean {
  const { element, inputs, quantized, windows } = product.program;
  const [m, n, k] = product.shape.slice(-3);
  if (!element[0].isFloat || windows || m > MOST_ROWS || k > mostDepth(THREADS)) return false;
  return (
    quantized !== undefined ||
    (liesAlongK(product)[1] && n >= 4 * MOST_ROWS && k >= LEAST_DEPTH && (m > 1 || inputs[1] !== "float32"))
  );
}

export function multiplyDots(plan: Plan, product: Product): void {
  const { shape, program } = product;
  const [m, n, k] = range(shape.length).slice(-3);
  const height = Math.ceil(shape[m] / Math.ceil(shape[m] / TEAM_ROWS));
  const teams = countOf(shape.slice(0, m)) * Math.ceil(shape[m] / height) * Math.ceil(shape[n] / 4);
  const step = program.quantized ? blockOf(program.quantized) : 4;
  const wakesMore = teams * FEWEST_LANES < BUSY_THREADS && shape[k] >= step * THREADS;
  const lanes = wakesMore || shape[k] > mostDepth(FEWEST_LANES) ? THREADS : FEWEST_LANES;
  const access = accessAlong(product, (operand) => (operand < 2 ? k : n));
  plan.dispatch(
    product,
    { groups: Math.ceil((teams * lanes) / THREADS), access, args: { teams } },
    writeDots,
    height,
    lanes,
  );
}
