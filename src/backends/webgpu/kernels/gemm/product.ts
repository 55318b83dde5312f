// A matrix product as a reduction of `a·b` along k that ends in `alpha·sum + beta·c`. In that form it can take an
// epilogue, be cut along k as any reduction is, and run as one where it is too thin for a shader of its own.

import type { DType, GemmProgram, Kernel, KernelOf, MapProgram, ReduceProgram } from "../../../../plugin.js";
import {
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
} from "../../../../plugin.js";
import type { Plan } from "../../runtime/plan.js";
import { range, type Slot } from "../../wgsl/module.js";
import type { Shader } from "../../wgsl/shader.js";
import { UNIT_DIM, withDims } from "../geometry.js";
import { type Reduction, split } from "../partials.js";

/** Past this many products, a float32 total is too coarse to take them one by one, and gets them in batches. */
export const DRIFTING_DEPTH = 256;

/** A reduction whose element is the product of its first two inputs, unless it says that B is read another way. */
export interface ProductProgram extends ReduceProgram, Pick<GemmProgram, "windows" | "quantized"> {
  /** If B is quantized, the number of the input that holds its scales. */
  readonly scales: number;
}

/** A product over `[...batch, m, n, k]`. */
export type Product<B = Slot> = Kernel<B, ProductProgram>;

function elementOf([a, b]: readonly DType[], output: DType): Expr[] {
  const type = DTYPES[output].valueType;
  return [load(0, a).cast(type).mul(load(1, b).cast(type))];
}

const programOf = memoizeWeakly(({ inputs, outputs, windows, quantized }: GemmProgram): ProductProgram => {
  const type = DTYPES[outputs[0]].valueType;
  const element = elementOf(inputs, outputs[0]);
  const scaled = folded(0, type).mul(scalar(0, type));
  const adds = inputs.length > (quantized ? 3 : 2);
  const finish = [adds ? scaled.add(load(2, inputs[2]).mul(scalar(1, type))) : scaled];
  const reduction = defineProgram({ kind: "reduce", inputs, outputs, element, fold: sumFold(type), finish });
  return { ...reduction, windows, quantized, scales: inputs.length - 1 };
});

/** `gemm` as a reduction. */
export function productOf<B>(gemm: KernelOf<"gemm", B>): Product<B> {
  return { ...gemm, program: programOf(gemm.program), inner: 1 };
}

/** The epilogue's inputs and scalars are numbered on from the product's, and its input 0 is the finished sum. */
const fusionOf = memoizeWeakly((product: ProductProgram) =>
  memoizeWeakly((epilogue: MapProgram): ProductProgram => {
    const { windows, quantized, scales, ...reduction } = product;
    const finish = rewrite(epilogue.values, (node) => {
      const renumbered = (by: number): Expr => new Expr(node.op, node.type, node.args, Number(node.value) + by);
      if (node.op === "scalar") return renumbered(2);
      if (node.op !== "load") return node;
      return node.value === 0 ? roundTo(product.finish[0], product.outputs[0]) : renumbered(product.inputs.length - 1);
    });
    const inputs = [...product.inputs, ...epilogue.inputs.slice(1)];
    return { ...defineProgram({ ...reduction, inputs, finish }), windows, quantized, scales };
  }),
);

/** `gemm`, with each cell put through `epilogue` before it is stored. */
export function withEpilogue<B>(gemm: KernelOf<"gemm", B>, epilogue: KernelOf<"map", B>): Product<B> {
  const { inputs, counters, scalars } = withDims(epilogue, [...range(epilogue.shape.length), UNIT_DIM]);
  return {
    ...gemm,
    program: fusionOf(programOf(gemm.program))(epilogue.program),
    inner: 1,
    inputs: [...gemm.inputs, ...inputs.slice(1)],
    counters,
    scalars: [gemm.scalars[0], gemm.scalars[1], ...scalars],
  };
}

const swappedOf = memoizeWeakly((program: ProductProgram): ProductProgram => {
  const { windows, quantized, scales, ...reduction } = program;
  const [a, b, ...rest] = program.inputs;
  const inputs = [b, a, ...rest];
  return { ...defineProgram({ ...reduction, inputs, element: elementOf(inputs, program.outputs[0]) }), scales };
});

/** Bᵀ·Aᵀ, which is a product of plain factors with m and n swapped. */
export function transposed(product: Product): Product {
  const [m, n, k] = range(product.shape.length).slice(-3);
  const [a, b, ...rest] = product.inputs;
  return withDims({ ...product, program: swappedOf(product.program), inputs: [b, a, ...rest] }, [...range(m), n, m, k]);
}

/** Shaders are kept by their program's identity, so each pair must give the same object. */
const partialOf = memoizeWeakly((whole: ProductProgram) =>
  memoizeWeakly((first: ReduceProgram): ProductProgram => ({ ...whole, ...first })),
);

/** The product that stores the sums over each of `chunks` stretches of k, and the reduction that finishes them. */
export function splitAlongK(plan: Plan, product: Product, chunks: number): [Product, Reduction?] {
  if (chunks === 1) return [product];
  const { first, second } = split(plan, product, chunks);
  return [{ ...first, program: partialOf(product.program)(first.program) }, second];
}

/**
 * Gives a writer of statements that finish and store a vector of `sums`: those of the cell at `indices`, which has one
 * for each dim but k, and of the three after it. Cells past an edge are skipped. `shift` moves the stores.
 */
export function finisher(
  shader: Shader,
  { element, finish }: ReduceProgram,
  shift = "0u",
): (indices: readonly string[], sums: string) => string {
  const names = shader.indices(shader.rank - 1);
  const row = shader.rank - 3;
  const cell = { indices: names, live: `(${names[row]} < ${shader.size(row)})` };
  const run = shader.evaluateRun(finish, 4, cell, (lane) => [`sums[${lane}]`]);
  shader.declare(
    "finish_row",
    /* wgsl */ `
    fn finish_row(${names.map((name) => `${name}: u32`)}, shift: u32, sums: ${element[0].isFloat ? "vec4f" : "vec4i"}) {
      ${run.code}
      ${shader.storeRun(run, "shift")}
    }`,
  );
  return (indices, sums) => `finish_row(${indices}, ${shift}, ${sums});`;
}
