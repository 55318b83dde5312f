// A finished run, as `--json` saves it, and the figures that follow from it.

import type { Contestant } from "../hosts/runner.js";
import type { Suite } from "../workloads/suites.js";
import { countOf } from "../workloads/workload.js";

/** One way of one contestant: its median microseconds a call, or why it has none. */
export interface Timing extends Omit<Contestant, "backend"> {
  way: string;
  micros?: number;
  problem?: string;
}

export interface Row {
  group: string;
  name: string;
  shapes: number[][];
  flops?: number;
  /** Our time over that for a tenth of the size. */
  growth?: number;
  timings: Timing[];
}

export interface Run {
  suite: Suite;
  command: string;
  /** The processor, runtime, threads and GPU adapter, in words. */
  setting: string;
  rows: Row[];
}

export const NAMES: Record<Timing["library"], string> = {
  stridewise: "stridewise",
  tfjs: "TensorFlow.js",
  jax: "jax-js",
  numpy: "numpy-ts",
  onnx: "onnxruntime",
  pffft: "PFFFT",
  peak: "SIMD peak",
};

export type Timed = Timing & { micros: number };

export const isOurs = ({ library }: Timing): boolean => library === "stridewise";
export const isPeer = ({ library }: Timing): boolean => library !== "stridewise" && library !== "peak";

/** An operation that the package does not export, as opposed to one that fails. */
export const isMissing = ({ problem = "" }: Timing): boolean =>
  /^TypeError: sw\d*[.[]\w+]? is not a function/.test(problem);

export const timed = (row: Row, whose: (timing: Timing) => boolean): Timed[] =>
  row.timings
    .filter((timing): timing is Timed => whose(timing) && timing.micros !== undefined)
    .sort((a, b) => a.micros - b.micros);

/** Our times that count: the best, or in the `ways` suite all. */
export const oursOf = (suite: Suite, row: Row): Timed[] =>
  timed(row, isOurs).slice(0, suite === "ways" ? undefined : 1);

/** How many times faster we are than the best peer. */
export function ratiosOf(suite: Suite, row: Row): number[] {
  const [peer] = timed(row, isPeer);
  return peer ? oursOf(suite, row).map((ours) => peer.micros / ours.micros) : [];
}

const geometricMean = (values: number[]): number =>
  Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);

export const figure = (value: number): string => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });
export const times = (ratio: number): string => `${ratio.toFixed(ratio < 10 ? 2 : 1)}×`;
export const nameOf = ({ library, threads }: Timing): string => NAMES[library] + (threads > 1 ? ", threads" : "");

/** The shape of the first input of highest rank, or a product's m×k×n. */
export function sizeOf({ shapes, flops }: Row): string {
  if (flops) {
    const [result, left] = shapes;
    const depth = countOf(left) / countOf(result.slice(0, -1));
    return result.toSpliced(-1, 0, depth).join("×");
  }
  return shapes.toSorted((a, b) => b.length - a.length)[0]?.join("×") ?? "";
}

/** Linear work grows tenfold, or somewhat more where it leaves a cache. Quadratic work grows a hundredfold. */
const STEEP = 40;

function growthSummary(rows: Row[]): string {
  const growths = rows.flatMap(({ growth }) => growth ?? []);
  if (growths.length === 0) return "";
  const steep = rows.filter(({ growth = 0 }) => growth > STEEP).map(({ name }) => name);
  return `At ten times the size, time grows at most ${times(Math.max(...growths))}. Over ${STEEP}×: ${steep.join("; ") || "none"}.`;
}

export function summaryOf({ suite, rows }: Run): string {
  const ratios = rows.flatMap((row) => ratiosOf(suite, row));
  if (ratios.length === 0) return growthSummary(rows);
  const compared = rows.filter((row) => ratiosOf(suite, row).length > 0).length;
  const mean = `Geometric mean ${times(geometricMean(ratios))} the best peer on ${compared} of ${rows.length} workloads`;
  const under = (limit: number): number => ratios.filter((ratio) => ratio < limit).length;
  return `${mean}; lowest ${times(Math.min(...ratios))}; ${under(2)} under 2×, ${under(1)} behind.`;
}
