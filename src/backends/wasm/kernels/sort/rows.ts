// Sorts rows that fit in the caches, or selects from rows of any length. A chunk is some rows.

import type { KernelOf } from "../../../../plugin.js";
import { cellsOf, dimsOf } from "../../arguments.js";
import type { Code } from "../../assembler/index.js";
import { forRange, i32, local, repeat, subroutine } from "../../assembler/index.js";
import type { WasmBuffer } from "../../memory/heap.js";
import type { JobSpec } from "../../runtime.js";
import { stepOf } from "../../vector/access.js";
import { extentOf, locateTile } from "../tiling.js";
import { Entries, keyWidthOf, SLACK } from "./entries.js";
import { COUNT_BYTES, Radix, rankedLength } from "./radix.js";
import { emitRanking } from "./ranking.js";
import { emitSelection, SELECTION_RATIO } from "./selection.js";

const CHUNK_NANOSECONDS = 4000;
const LEAST_WINDOW = 8192;

/** The job that sorts each row of `kernel` or, given the `most` that are wanted of each, selects. */
export function rowsJob(kernel: KernelOf<"sort", WasmBuffer>, most?: number): JobSpec<"rows" | "room" | "window"> {
  const { program } = kernel;
  const dims = dimsOf(kernel, 2);
  const [{ size: length, strides }, { size: height }] = dims;
  const keyWidth = keyWidthOf(program.inputs[0]);
  const step = stepOf(strides[0], kernel.inputs[0].buffer.width);
  const method = most ? "select" : length <= rankedLength(keyWidth) ? "rank" : "radix";
  const window = Math.max(LEAST_WINDOW, 4 * SELECTION_RATIO * (most ?? 0));
  const room = Math.min(length, most ? 2 * window : length) + (most ?? 0) + SLACK;
  const perRow = 10 + length * (most ? 1 : 6);
  const rows = extentOf(height, CHUNK_NANOSECONDS / perRow);
  return {
    variant: `${method} ${step}`,
    dims,
    values: { rows, room, window },
    chunks: Math.ceil(height / rows) * cellsOf(dims.slice(2)),
    nanoseconds: perRow * cellsOf(dims.slice(1)),
    scratch: COUNT_BYTES + 4 * keyWidth * room,
    generate(args, { begin, end, scratch }) {
      const entries = new Entries(program, args, step);
      const sort = method === "rank" ? undefined : new Radix(entries).defineSort();
      const sortRow = subroutine(4, (counts, ...at) => {
        const [length, wanted] = [local(args.size(0)), local(args.scalar(0, "int32") as Code<"i32">)];
        const home = local(i32.add(counts, COUNT_BYTES));
        const spare = local(entries.at(home, args.values.room));
        if (sort && method === "select") {
          const selection = { home, spare, row: at[0], length, wanted, window: args.values.window };
          emitSelection(entries, selection, (...range) => sort(...range, counts));
        } else {
          entries.read(sort ? home : spare, at[0], 0, length);
          if (sort) sort(home, spare, length, counts);
          else emitRanking(entries, spare, home, length);
        }
        entries.write(home, wanted, at, true);
      });
      forRange(begin, end, 1, (chunk) => {
        const at = args.starts();
        repeat(locateTile(args, at, chunk, [args.values.rows], 1)[0], () => {
          sortRow(scratch, ...at);
          args.advance(at, 1);
        });
      });
    },
  };
}
