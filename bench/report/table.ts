// A run as columns of text, for the terminal and for Markdown.

import type { Suite } from "../workloads/suites.js";
import {
  figure,
  isMissing,
  isOurs,
  isPeer,
  nameOf,
  oursOf,
  type Row,
  sizeOf,
  type Timed,
  timed,
  times,
} from "./run.js";

/** One line of a table: a workload and one of our times for it. */
interface Line {
  row: Row;
  ours?: Timed;
  peer?: Timed;
}

export interface Column {
  title: string;
  /** In the terminal, where lines are printed as they come. */
  width: number;
  numeric?: boolean;
  cell(line: Line): string;
}

function status(row: Row): string {
  const ours = row.timings.filter(isOurs);
  return ours.every(isMissing) ? "missing" : "FAILED";
}

const ratio = (a?: Timed, b?: Timed): number | undefined => a && b && a.micros / b.micros;
const shown = <T>(value: T | undefined, show: (value: T) => string): string => (value === undefined ? "" : show(value));
const peakOf = (row: Row): Timed | undefined => timed(row, ({ library }) => library === "peak")[0];
const gigaflops = ({ flops = 0 }: Row, timing?: Timed): string =>
  shown(timing, ({ micros }) => figure(flops / micros / 1000));

const WORKLOAD: Column[] = [
  { title: "Group", width: 10, cell: ({ row }) => row.group },
  { title: "Workload", width: 41, cell: ({ row }) => row.name },
  { title: "Size", width: 14, cell: ({ row }) => sizeOf(row) },
  { title: "Ours, µs", width: 9, numeric: true, cell: ({ row, ours }) => (ours ? figure(ours.micros) : status(row)) },
];

const AGAINST_PEERS: Column[] = [
  { title: "Best peer, µs", width: 13, numeric: true, cell: ({ peer }) => shown(peer?.micros, figure) },
  { title: "Ratio", width: 7, numeric: true, cell: ({ ours, peer }) => shown(ratio(peer, ours), times) },
  { title: "Best peer", width: 22, cell: ({ peer }) => shown(peer, nameOf) },
  { title: "Our way", width: 0, cell: ({ ours }) => ours?.way ?? "" },
];

const AGAINST_PEAK: Column[] = [
  { title: "GFLOP/s", width: 7, numeric: true, cell: ({ row, ours }) => gigaflops(row, ours) },
  { title: "Peak", width: 7, numeric: true, cell: ({ row }) => gigaflops(row, peakOf(row)) },
  {
    title: "Share",
    width: 6,
    numeric: true,
    cell: ({ row, ours }) => shown(ratio(peakOf(row), ours), (share) => `${Math.round(100 * share)}%`),
  },
];

const GROWTH: Column = { title: "Growth", width: 7, numeric: true, cell: ({ row }) => shown(row.growth, times) };

export const columnsOf = (suite: Suite): Column[] => [
  ...WORKLOAD,
  ...(suite === "peak" ? AGAINST_PEAK : suite === "scaling" ? [GROWTH] : AGAINST_PEERS),
];

/** The cells of a workload's lines: one for our best way, or in the `ways` suite one for each. */
export function cellsOf(suite: Suite, row: Row): string[][] {
  const [best, ...others] = oursOf(suite, row);
  const [peer] = timed(row, isPeer);
  return [best, ...others].map((ours) => columnsOf(suite).map(({ cell }) => cell({ row, ours, peer })));
}

export const aligned = (suite: Suite, cells: string[]): string =>
  columnsOf(suite)
    .map(({ width, numeric }, i) => (numeric ? cells[i].padStart(width) : cells[i].padEnd(width)))
    .join("  ")
    .trimEnd();

/** A line for each way that was left out, and with `verbose` for each that was timed. */
export const notesOf = (row: Row, verbose: boolean): string[] =>
  row.timings
    .filter((timing) => verbose || (timing.problem && !(isOurs(timing) && isMissing(timing))))
    .map((timing) => {
      const outcome = timing.problem?.split("\n")[0].slice(0, 200) ?? `${shown(timing.micros, figure)} µs`;
      return `${" ".repeat(14)}${nameOf(timing)}${timing.way && ` (${timing.way})`}: ${outcome}`;
    });
