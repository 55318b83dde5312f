// Convolution with few filters in a group, such as a depthwise one, where a tile would be mostly empty. A thread
// computes four neighbouring outputs of one filter, and loads once each cell of a row that their windows share.

import type { Cursor, Window } from "../../../../plugin.js";
import { countOf, denseStrides } from "../../../../plugin.js";
import type { Plan } from "../../runtime/plan.js";
import { type GpuKernel, range, type Source, unroll } from "../../wgsl/module.js";
import type { Shader } from "../../wgsl/shader.js";
import { accessAlong, runsIn } from "../geometry.js";
import { cellUnder, countsOf, defineTaps } from "./factors.js";
import { DRIFTING_DEPTH, finisher, type Product, type ProductProgram } from "./product.js";

const THREADS = 128;
/** Roughly the instructions that find and load the cells of one product. */
const TAP_OVERHEAD = 8;
const MOST_FILTERS = 7;
/** A longer row of the window is taken a tap at a time. */
const MOST_UNROLLED_TAPS = 11;
/** A window of up to this many cells is unrolled whole. */
const MOST_UNROLLED_CELLS = 25;
/** Longer sums are better shared among workgroups, unless there are outputs enough to fill a GPU. */
const MOST_DEPTH = 1024;
const BUSY_OUTPUTS = 2 ** 16;

/** The kernel's dims are `[...batch, filter, ...places, k]`. `depth` is k if that is to be unrolled, and otherwise 0. */
function writeDirect(shader: Shader, kernel: GpuKernel, depth: number): Source {
  const program = kernel.program as ProductProgram;
  const windows = program.windows as readonly Window[];
  const k = shader.rank - 1;
  const places = shader.indices(k).slice(-windows.length);
  const { taps, dilation, stride } = windows[windows.length - 1];
  const span = taps <= MOST_UNROLLED_TAPS ? taps : 1;
  const [weights] = shader.inputs;
  const finish = finisher(shader, program);

  const shiftsOf = (tap: number): number[] => range(4).map((lane) => lane * stride + tap * dilation);
  const corner = windows.map((window, d) => `${places[d]} * ${window.stride}u`);
  const readCell = (shift: number): string =>
    `let cell${shift} = ${cellUnder(shader, windows, corner.with(-1, `${corner.at(-1)} + ${shift}u`))};`;
  const addTap = (tap: number): string => {
    const weight = weights.load(weights.at([...shader.indices(k), `(deep + ${tap}u)`]));
    return `sums = fma(vec4(${weight}), vec4(${shiftsOf(tap).map((shift) => `cell${shift}`)}), sums);`;
  };
  const addSpan = `
    ${defineTaps(windows, "deep")}
    ${unroll([...new Set(range(span).flatMap(shiftsOf))], readCell)}
    ${unroll(span, addTap)}`;
  const addAll = /* wgsl */ `
    for (var deep = 0u; deep < ${shader.size(k)}; deep += ${span}u) {
      ${addSpan}
      if ((deep + ${span}u) % ${DRIFTING_DEPTH}u < ${span}u) { totals += sums; sums = vec4f(); }
    }`;

  const body = /* wgsl */ `
    let run = group * ${THREADS}u + thread;
    if (run >= ${shader.arg("runs")}) { return; }
    ${shader.unflatten("run", range(k), { [k - 1]: 4 })}
    var sums: vec4f;
    var totals: vec4f;
    ${depth > 0 ? unroll(depth / span, (i) => `{ let deep = ${i * span}u; ${addSpan} }`) : addAll}
    ${finish(shader.indices(k), "totals + sums")}`;
  return shader.finish(body, { threads: THREADS });
}

export function suitsDirect({ program, shape }: Product): boolean {
  const [m, , k] = shape.slice(-3);
  return (
    program.windows !== undefined &&
    m <= MOST_FILTERS &&
    (k <= MOST_DEPTH || countOf(shape.slice(0, -1)) >= BUSY_OUTPUTS)
  );
}

export function convolveDirectly(plan: Plan, product: Product): void {
  const counts = countsOf(product);
  const [n, k] = range(product.shape.length).slice(-2);
  const unflattened = <C extends Cursor>(cursor: C): C => ({
    ...cursor,
    strides: cursor.strides.toSpliced(n, 1, ...denseStrides(counts).map((step) => step * cursor.strides[n])),
  });
  const kernel = {
    ...product,
    shape: product.shape.toSpliced(n, 1, ...counts),
    inputs: product.inputs.map(unflattened),
    outputs: product.outputs.map(unflattened),
    counters: product.counters.map(unflattened),
  };
  const runs = runsIn(kernel.shape.slice(0, -1), 4);
  const pass = {
    groups: Math.ceil(runs / THREADS),
    access: accessAlong(kernel, () => n + counts.length - 1),
    args: { runs },
    overhead: TAP_OVERHEAD,
  };
  plan.dispatch(kernel, pass, writeDirect, product.shape[k] <= MOST_UNROLLED_CELLS ? product.shape[k] : 0);
}
