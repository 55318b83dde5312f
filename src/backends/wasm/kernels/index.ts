import type { Planners } from "../runtime.js";
import { planGemm } from "./gemm/index.js";
import { planMap } from "./map.js";
import { planReduce } from "./reduce/index.js";
import { planRows } from "./row/index.js";
import { planScan } from "./scan/index.js";
import { planScatter } from "./scatter.js";
import { planSort } from "./sort/index.js";

/** How each kind of kernel is run. */
export const PLANNERS: Planners = {
  map: planMap,
  reduce: planReduce,
  scan: planScan,
  scatter: planScatter,
  gemm: planGemm,
  sort: planSort,
  row: planRows,
};
