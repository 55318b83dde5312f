// Sorts one long row on all threads. Blocks of it are dealt into buckets by their keys' leading digit, which leaves
// pieces that fit in the caches and can be sorted each on its own.

import type { KernelOf, Operand } from "../../../../plugin.js";
import { countOf } from "../../../../plugin.js";
import type { Arguments } from "../../arguments.js";
import { dimsOf } from "../../arguments.js";
import type { Code, Int, Local } from "../../assembler/index.js";
import { forRange, i32, least, local, stepped, when, whileLoop } from "../../assembler/index.js";
import type { WasmBuffer } from "../../memory/heap.js";
import type { Runtime, Share } from "../../runtime.js";
import { stepOf } from "../../vector/access.js";
import { extentOf } from "../tiling.js";
import { Entries, keyWidthOf, SLACK } from "./entries.js";
import type { Digit } from "./radix.js";
import { COUNT_BYTES, Radix } from "./radix.js";

type Sort = KernelOf<"sort", WasmBuffer>;
type Value = "phase" | "block" | "piece" | "room";

const BLOCKS = 8;
const LEAST_PIECE = 4096;
const [READ, COUNT, PLACE, DEAL, FINISH] = [0, 1, 2, 3, 4];

/** The bits of the leading digit. A `float64` spends three more on its exponent. */
const leadingBits = (keyWidth: number): number => (keyWidth === 4 ? 11 : 14);

/** The workspace holds each block's least and greatest key, each block's counts, and two arrays of entries. */
const BOUNDS_BYTES = 256;
const headerBytes = (keyWidth: number): number => BOUNDS_BYTES + BLOCKS * (4 << leadingBits(keyWidth));

function emitLong(entries: Entries, args: Arguments<Value>, { begin, end, scratch }: Share): void {
  const { values, workspace: bounds } = args;
  const radix = new Radix(entries);
  const sort = radix.defineSort();
  const bits = leadingBits(entries.keyWidth);
  const countsOf = (block: Int): Local => local(stepped(i32.add(bounds, BOUNDS_BYTES), block, 4 << bits));
  const unsorted = local(i32.add(bounds, headerBytes(entries.keyWidth)));
  const dealt = local(entries.at(unsorted, values.room));
  const inPhase = (phase: number, body: () => void): void => when(i32.eq(values.phase, phase), body);

  forRange(begin, end, 1, (chunk) => {
    const at = args.starts();
    const first = local(i32.mul(chunk, values.block));
    const [block, count] = [
      local(entries.at(unsorted, first)),
      local(least(values.block, i32.sub(args.size(0), first))),
    ];
    const leadingDigit = (): Digit => {
      const range = radix.range(bounds, 2 * BLOCKS);
      const total = radix.bitsOf(range);
      return { low: range.low, bits, shift: local(i32.sub(total, least(total, bits))) };
    };

    inPhase(READ, () => {
      entries.read(block, at[0], first, count);
      const { low, high } = radix.range(block, count);
      for (const [i, key] of [low, high].entries()) {
        entries.int.store(entries.at(bounds, i32.shl(chunk, 1)), key, i * entries.size);
      }
    });
    inPhase(COUNT, () => radix.count(block, count, leadingDigit(), countsOf(chunk)));
    inPhase(PLACE, () => {
      const next = local(dealt);
      forRange(countsOf(0), countsOf(1), 4, (counter) => {
        for (let i = 0; i < BLOCKS; i++) {
          const bytes = local(i32.load(counter, i * (4 << bits)));
          i32.store(counter, next, i * (4 << bits));
          next.add(bytes);
        }
      });
    });
    inPhase(DEAL, () => radix.scatter(block, count, leadingDigit(), countsOf(chunk)));
    inPhase(FINISH, () => {
      // The last block's counters now stand at the buckets' ends. A piece reaches to the end of a bucket.
      const [start, stop] = [chunk, i32.add(chunk, 1)].map((piece) => {
        const goal = local(entries.at(dealt, least(i32.mul(piece, values.piece), args.size(0))));
        const [counter, edge] = [countsOf(BLOCKS - 1), local(dealt)];
        whileLoop(i32.lt_u(edge, goal), () => {
          edge.set(i32.load(counter));
          counter.add(4);
        });
        return local(i32.div_u(i32.sub(edge, dealt), entries.size));
      });
      const wanted = local(args.scalar(0, "int32") as Code<"i32">);
      when(i32.lt_u(start, wanted), () => {
        sort(entries.at(dealt, start), entries.at(unsorted, start), i32.sub(stop, start), scratch);
        args.advance(at, 0, start);
        at[0].set(args.starts()[0]);
        entries.write(entries.at(dealt, start), i32.sub(least(stop, wanted), start), at, false);
      });
    });
  });
}

/** Plans a sort of long rows, one after another. */
export function planLong(runtime: Runtime, kernel: Sort): (kernel: Sort) => void {
  const { program, shape } = kernel;
  const [row] = dimsOf(kernel);
  const keyWidth = keyWidthOf(program.inputs[0]);
  const step = stepOf(row.strides[0], kernel.inputs[0].buffer.width);
  const [block, piece, room] = [
    4 * Math.ceil(row.size / BLOCKS / 4),
    extentOf(row.size, Math.max(LEAST_PIECE, row.size / 256)),
    row.size + SLACK,
  ];
  const jobs = [READ, COUNT, PLACE, DEAL, FINISH].map((phase) =>
    runtime.job<Value>(kernel, {
      variant: `long ${step}`,
      dims: [row],
      values: { phase, block, piece, room },
      chunks: phase === PLACE ? 1 : phase === FINISH ? Math.ceil(row.size / piece) : BLOCKS,
      nanoseconds: row.size * (phase === FINISH ? 6 : 1),
      scratch: COUNT_BYTES,
      generate: (args, share) => emitLong(new Entries(program, args, step), args, share),
    }),
  );
  const outer = shape.slice(0, -1);
  const rows = countOf(outer);
  return (next) => {
    const workspace = runtime.temporary("uint8", headerBytes(keyWidth) + 4 * keyWidth * room);
    for (let index = 0; index < rows; index++) {
      const atRow = (operand: Operand<WasmBuffer>): Operand<WasmBuffer> => {
        let [offset, rest] = [operand.offset, index];
        for (const [dim, size] of outer.entries()) {
          offset += (rest % size) * operand.strides[dim];
          rest = Math.floor(rest / size);
        }
        return { ...operand, offset };
      };
      const single = { ...next, inputs: next.inputs.map(atRow), outputs: next.outputs.map(atRow) };
      for (const job of jobs) runtime.run(job, single, workspace);
    }
  };
}
