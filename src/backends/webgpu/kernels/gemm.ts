// A matrix product is a reduction of `a·b` along k that ends in `alpha·sum + beta·c`. Thin and tiny products, where
// no cell of A or B is used often, run as just that. The others share tiles of A and B in workgroup memory.

import type { GemmProgram, KernelOf, MapProgram } from "../../../plugin.js";
import {
  countOf,
  DTYPES,
  defineProgram,
  Expr,
  folded,
  load,
  memoizeWeakly,
  rewrite,
  roundTo,
  scalar,
  sumFold,
} from "../../../plugin.js";
import type { Plan } from "../runtime/plan.js";
import { roundUp } from "../runtime/pool.js";
import { range, type Slot, THREADS } from "../wgsl/module.js";
import { accessAlong, isSmall, UNIT_DIM, withDims } from "./geometry.js";
import { type Reduction, split } from "./partials.js";
import { reduce } from "./reduce.js";
import { DEPTH, DRIFTING_DEPTH, TILINGS, type Tiling, threadsOf, writeTiles } from "./tiles.js";

/** Tiles pay once a product fills this much of the smallest one, and half of a panel along k. */
const LEAST_FILL = 1 / 8;
/** Enough full workgroups to give each unit of a large GPU one. */
const BUSY_GROUPS = 128;
/** The longest stretch of k for one workgroup, whose sums have two levels, and the shortest worth cutting off. */
const MOST_DEPTH = 2 ** 16;
const LEAST_DEPTH = 512;

const reductionOf = memoizeWeakly(({ inputs, outputs }: GemmProgram) => {
  const [dtype] = outputs;
  const type = DTYPES[dtype].valueType;
  const element = [load(0, dtype).mul(load(1, dtype))];
  const scaled = folded(0, type).mul(scalar(0, type));
  const finish = [inputs.length > 2 ? scaled.add(load(2, dtype).mul(scalar(1, type))) : scaled];
  return defineProgram({ kind: "reduce", inputs, outputs, element, fold: sumFold(type), finish });
});

/** The transposed product, Bᵀ·Aᵀ, if that lets neighbouring threads store neighbouring cells. */
function alongOutputRows(kernel: Reduction): Reduction {
  const [m, n, k] = range(kernel.shape.length).slice(-3);
  const [{ strides }] = kernel.outputs;
  if (Math.abs(strides[n]) <= Math.abs(strides[m])) return kernel;
  const [a, b, ...rest] = kernel.inputs;
  return withDims({ ...kernel, inputs: [b, a, ...rest] }, [...range(m), n, m, k]);
}

function multiplyTiles(plan: Plan, kernel: Reduction): void {
  const { shape, inputs } = kernel;
  const [m, n, k] = range(shape.length).slice(-3);
  const tilesOf = ({ height, width }: Tiling): number =>
    countOf(shape.slice(0, m)) * Math.ceil(shape[m] / height) * Math.ceil(shape[n] / width);
  // The largest tile that is mostly filled and leaves no part of the GPU idle, or else the smallest.
  const tiling = TILINGS.findLastIndex(
    (tile, i) => i === 0 || (2 * shape[m] > tile.height && 2 * shape[n] > tile.width && tilesOf(tile) >= BUSY_GROUPS),
  );
  const tiles = tilesOf(TILINGS[tiling]);
  const idle = (BUSY_GROUPS * THREADS) / (tiles * threadsOf(TILINGS[tiling]));
  const wanted = Math.max(1, Math.floor(Math.min(idle, shape[k] / LEAST_DEPTH)));
  const depth = Math.min(MOST_DEPTH, roundUp(shape[k] / wanted, DEPTH));
  const chunks = Math.ceil(shape[k] / depth);
  const halves = chunks > 1 ? split(plan, kernel, chunks) : undefined;

  const liesAlongK = [m, n].map((side, i) => Math.abs(inputs[i].strides[k]) < Math.abs(inputs[i].strides[side]));
  const first = halves?.first ?? kernel;
  const access = accessAlong(first, (operand) => (liesAlongK[operand] ? k : operand === 0 ? m : n));
  const pass = { groups: tiles * chunks, access, args: { tiles, depth, rows: countOf(shape.slice(0, k)) } };
  plan.dispatch(first, pass, writeTiles, tiling, liesAlongK[0], liesAlongK[1], depth > DRIFTING_DEPTH);
  if (halves) reduce(plan, halves.second);
}

function suitsTiles(kernel: Reduction): boolean {
  const [m, n, k] = kernel.shape.slice(-3);
  const [{ height, width }] = TILINGS;
  const fill = Math.min(1, m / height) * Math.min(1, n / width);
  return fill >= LEAST_FILL && 2 * k >= DEPTH && !isSmall(kernel) && kernel.program.outputs[0] !== "int64";
}

/** Runs a reduction over `[...batch, m, n, k]` whose element is the product of its first two inputs. */
export function multiply(plan: Plan, product: Reduction): void {
  const kernel = alongOutputRows(product);
  const k = kernel.shape.length - 1;
  if (suitsTiles(kernel)) multiplyTiles(plan, kernel);
  else reduce(plan, withDims(kernel, [...range(k).filter((dim) => kernel.shape[dim] > 1), k]));
}

export function gemm(plan: Plan, product: KernelOf<"gemm", Slot>): void {
  multiply(plan, { ...product, program: reductionOf(product.program), inner: 1 });
}

/** The epilogue's inputs and scalars are numbered on from the product's, and its input 0 is the finished sum. */
const fusionOf = memoizeWeakly((product: GemmProgram) =>
  memoizeWeakly((epilogue: MapProgram) => {
    const reduction = reductionOf(product);
    const finish = rewrite(epilogue.values, (node) => {
      const renumbered = (by: number): Expr => new Expr(node.op, node.type, node.args, Number(node.value) + by);
      if (node.op === "scalar") return renumbered(2);
      if (node.op !== "load") return node;
      return node.value === 0
        ? roundTo(reduction.finish[0], product.outputs[0])
        : renumbered(product.inputs.length - 1);
    });
    return defineProgram({ ...reduction, inputs: [...product.inputs, ...epilogue.inputs.slice(1)], finish });
  }),
);

/** What {@link multiply} runs to put each cell of `product` through `epilogue` before it is stored. */
export function withEpilogue<B>(product: KernelOf<"gemm", B>, epilogue: KernelOf<"map", B>): KernelOf<"reduce", B> {
  const { inputs, counters, scalars } = withDims(epilogue, [...range(epilogue.shape.length), UNIT_DIM]);
  return {
    ...product,
    program: fusionOf(product.program)(epilogue.program),
    inner: 1,
    inputs: [...product.inputs, ...inputs.slice(1)],
    counters,
    scalars: [product.scalars[0], product.scalars[1], ...scalars],
  };
}
