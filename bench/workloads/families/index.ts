// Each family of operations on a small and a large input, and on inputs ten times apart.

import type { Size } from "../random.js";
import { inGroup, type Workload } from "../workload.js";
import { distributions } from "./distributions.js";
import { everyday } from "./everyday.js";
import { indexing } from "./indexing.js";
import { dtypes, making, math } from "./math.js";
import { statistics } from "./statistics.js";
import { subscripts } from "./subscripts.js";
import { windows } from "./windows.js";

const atSize = (label: string, rows: number, columns: number): Workload[] =>
  Object.entries({ math, statistics, indexing, subscripts, everyday, windows, dtypes, making, distributions }).flatMap(
    ([group, family]) =>
      inGroup(group, family(rows, columns)).map((workload) => ({ ...workload, name: `${workload.name}, ${label}` })),
  );

/** The same operation's sizes side by side. */
const interleaved = (...lists: Workload[][]): Workload[] => lists[0].flatMap((_, i) => lists.map((list) => list[i]));

export const families = (size: Size): Workload[] =>
  interleaved(atSize("small", size(8), size(16)), atSize("large", size(512), size(1024)));

/** Each side grows alone, so that work quadratic in either one shows as a hundredfold. */
export function scaling(size: Size): Workload[] {
  const [rows, columns] = [size(200), size(500)];
  const base = atSize("base", rows, columns);
  const grown = (list: Workload[]): Workload[] => list.map((workload, i) => ({ ...workload, tenTimes: base[i].name }));
  return interleaved(
    base,
    grown(atSize("10× rows", 10 * rows, columns)),
    grown(atSize("10× columns", rows, 10 * columns)),
  );
}
