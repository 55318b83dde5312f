// Matrix products and convolutions: picks the shader that suits the shape, and shares a long k among workgroups.

import type { KernelOf } from "../../../../plugin.js";
import { countOf } from "../../../../plugin.js";
import type { Pass, Plan } from "../../runtime/plan.js";
import { roundUp } from "../../runtime/pool.js";
import { range, type Slot } from "../../wgsl/module.js";
import { accessAlong, isSmall, withDims } from "../geometry.js";
import { reduce } from "../reduce.js";
import { convolveDirectly, suitsDirect } from "./direct.js";
import { multiplyDots, suitsDots } from "./dots.js";
import { countsOf, liesAlongK, withStridesAlongK } from "./factors.js";
import { MATRIX_DEPTH, MATRIX_SIDES, tileOf, writeMatrices } from "./matrices.js";
import { DEPTH, type Tile } from "./panels.js";
import { DRIFTING_DEPTH, type Product, productOf, splitAlongK, transposed } from "./product.js";
import { TILINGS, writeTiles } from "./tiles.js";

export { withEpilogue } from "./product.js";

/** Tiles pay once a product fills this much of the smallest one, and half of a panel along k. */
const LEAST_FILL = 1 / 8;
/** Enough workgroups to give each unit of a large GPU one, and enough threads to keep those busy. */
const BUSY_GROUPS = 128;
const BUSY_THREADS = 2 ** 15;
/** The longest stretch of k that one workgroup adds up without drifting, and the shortest that is worth its own. */
const MOST_DEPTH = 2 ** 16;
const LEAST_DEPTH = 512;

function tilesOf({ shape }: Product, { height, width }: Tile): number {
  const [m, n] = shape.slice(-3);
  return countOf(shape.slice(0, -3)) * Math.ceil(m / height) * Math.ceil(n / width);
}

function mostlyFills({ shape }: Product, { height, width }: Tile): boolean {
  const [m, n] = shape.slice(-3);
  return 2 * m > height && 2 * n > width;
}

/** Whether `tile` is mostly filled, and leaves no part of the GPU idle. */
function keepsBusy(product: Product, tile: Tile): boolean {
  return mostlyFills(product, tile) && tilesOf(product, tile) >= BUSY_GROUPS;
}

/** Has `dispatch` run the tiles, each workgroup over a stretch of k, and adds the stretches up if there are several. */
function inTiles(
  plan: Plan,
  product: Product,
  tile: Tile,
  mostDepth: number,
  dispatch: (first: Product, pass: Pass, depth: number) => void,
): void {
  const { shape } = product;
  const [m, n, k] = range(shape.length).slice(-3);
  const tiles = tilesOf(product, tile);
  const wanted = Math.max(1, Math.floor(Math.min(BUSY_THREADS / (tiles * tile.threads), shape[k] / LEAST_DEPTH)));
  const depth = Math.min(mostDepth, roundUp(shape[k] / wanted, DEPTH));
  const chunks = Math.ceil(shape[k] / depth);
  const [first, second] = splitAlongK(plan, product, chunks);

  const alongK = liesAlongK(product);
  const access = accessAlong(first, (operand) => (alongK[operand] ? k : operand === 0 ? m : n));
  const counts = Object.fromEntries(countsOf(product).map((count, d) => [`count${d}`, count]));
  const args = { tiles, depth, rows: countOf(shape.slice(0, k)), ...counts };
  dispatch(first, { groups: tiles * chunks, access, args }, depth);
  if (second) reduce(plan, second);
}

function multiplyTiles(plan: Plan, product: Product): void {
  const { matrixUnits, threads } = plan.machine;
  const alongK = liesAlongK(product);
  const { inputs, outputs } = product.program;
  const isHalf = [inputs[0], inputs[1], outputs[0]].every((dtype) => dtype === "float16");
  if (matrixUnits && isHalf && mostlyFills(product, TILINGS[1])) {
    const { size, lanes } = matrixUnits;
    const side = MATRIX_SIDES[Number(keepsBusy(product, tileOf(matrixUnits, MATRIX_SIDES[1])))];
    inTiles(plan, product, tileOf(matrixUnits, side), MATRIX_DEPTH, (first, pass) =>
      plan.dispatch(first, pass, writeMatrices, size, lanes, side, ...alongK),
    );
    return;
  }
  const index = TILINGS.findLastIndex((tile, i) => i === 0 || (tile.threads <= threads && keepsBusy(product, tile)));
  inTiles(plan, product, TILINGS[index], MOST_DEPTH, (first, pass, depth) =>
    plan.dispatch(first, pass, writeTiles, index, ...alongK, depth > DRIFTING_DEPTH),
  );
}

function suitsTiles(product: Product): boolean {
  const [m, n, k] = product.shape.slice(-3);
  const [{ height, width }] = TILINGS;
  const fill = Math.min(1, m / height) * Math.min(1, n / width);
  return fill >= LEAST_FILL && 2 * k >= DEPTH && !isSmall(product) && product.program.outputs[0] !== "int64";
}

function multiplyPlain(plan: Plan, given: Product): void {
  const [m, n, k] = range(given.shape.length).slice(-3);
  const wide = given.shape[m] > given.shape[n] ? transposed(given) : given;
  // Neighbouring threads of a tile should store neighbouring cells.
  const [{ strides }] = given.outputs;
  const product = Math.abs(strides[n]) > Math.abs(strides[m]) ? transposed(given) : given;
  if (suitsDots(wide)) multiplyDots(plan, wide);
  else if (suitsTiles(product)) multiplyTiles(plan, product);
  else reduce(plan, withDims(product, [...range(k).filter((dim) => product.shape[dim] > 1), k]));
}

/** Plans a product in the form of a reduction. */
export function multiply(plan: Plan, product: Product): void {
  const { windows, quantized } = product.program;
  if (windows) (suitsDirect(product) ? convolveDirectly : multiplyTiles)(plan, product);
  else if (quantized) (suitsDots(product) ? multiplyDots : multiplyTiles)(plan, withStridesAlongK(product));
  else multiplyPlain(plan, product);
}

export function gemm(plan: Plan, kernel: KernelOf<"gemm", Slot>): void {
  multiply(plan, productOf(kernel));
}
