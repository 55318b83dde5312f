// Sorting: picks the method that suits the rows' length and how much of each is wanted.

import type { KernelOf } from "../../../../plugin.js";
import type { WasmBuffer } from "../../memory/heap.js";
import type { Planner } from "../../runtime.js";
import { planLong } from "./long.js";
import { rowsJob } from "./rows.js";
import { SELECTION_RATIO } from "./selection.js";

type Plan = (kernel: KernelOf<"sort", WasmBuffer>) => void;

/** From this length on, a row's entries outgrow the second-level cache. */
const LONG_ROW = 65536;
const LEAST_SELECTED_ROW = 32;

/** Plans a `sort`. How many are wanted is a scalar, so there is a plan for each power of two, made when needed. */
export const planSort: Planner<"sort"> = (runtime, { shape }) => {
  const length = shape[shape.length - 1];
  const plans: Plan[] = [];
  const planFor = (kernel: KernelOf<"sort", WasmBuffer>, most: number | undefined): Plan => {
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
