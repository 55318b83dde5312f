// Sorting: picks the method that suits the rows' length and how much of each is wanted.

import type { KernelOf } from "../../../../plugin.js";
import { dimsOf } from "../../arguments.js";
import type { WasmBuffer } from "../../memory/heap.js";
import type { Planner, Runtime } from "../../runtime.js";
import { CACHE_LINE } from "../boxes.js";
import { copyWithin, denseTemporary, launchWithin } from "../composing.js";
import { planLong } from "./long.js";
import { rowsJob } from "./rows.js";
import { SELECTION_RATIO } from "./selection.js";

type Sort = KernelOf<"sort", WasmBuffer>;
type Plan = (kernel: Sort) => void;

/** From this length on, a row's entries outgrow the second-level cache. */
const LONG_ROW = 65536;
const LEAST_SELECTED_ROW = 32;

/** Rows this long whose elements are a cache line apart evict each other, if the stride is a power of two. */
const LEAST_STAGED_ROW = 128;

/** Sorts on dense copies of the `staged` operands. A map transposes far faster than rows are gathered one by one. */
function sortStaged(runtime: Runtime, kernel: Sort, staged: readonly boolean[]): void {
  const { shape, scalars } = kernel;
  const operands = [...kernel.inputs, ...kernel.outputs];
  const shapes = operands.map((_, i) => (i === 0 ? shape : [...shape.slice(0, -1), Number(scalars[0])]));
  const dense = operands.map((operand, i) =>
    staged[i] ? denseTemporary(runtime, operand.buffer.dtype, shapes[i]) : operand,
  );
  if (staged[0]) copyWithin(runtime, shape, operands[0], dense[0]);
  launchWithin(runtime, { ...kernel, inputs: dense.slice(0, 1), outputs: dense.slice(1) });
  for (const i of [1, 2]) if (staged[i]) copyWithin(runtime, shapes[i], dense[i], operands[i]);
}

/** Plans a `sort`. How many are wanted is a scalar, so there is a plan for each power of two, made when needed. */
export const planSort: Planner<"sort"> = (runtime, planned) => {
  const [{ size: length, strides }, across] = dimsOf(planned, 2);
  const staged = strides.map(
    (stride) => Math.abs(stride) >= CACHE_LINE && length >= LEAST_STAGED_ROW && across.size >= 4,
  );
  if (staged.includes(true)) return (kernel) => sortStaged(runtime, kernel, staged);

  const plans: Plan[] = [];
  const planFor = (kernel: Sort, most: number | undefined): Plan => {
    if (most === undefined && length >= LONG_ROW) return planLong(runtime, kernel);
    const job = runtime.job(kernel, rowsJob(kernel, most));
    return (next) => runtime.run(job, next);
  };
  return (kernel) => {
    const wanted = Number(kernel.scalars[0]);
    const bits = length >= Math.max(LEAST_SELECTED_ROW, SELECTION_RATIO * wanted) ? 32 - Math.clz32(wanted) : 0;
    plans[bits] ??= planFor(kernel, bits === 0 ? undefined : 2 ** bits);
    plans[bits](kernel);
  };
};
