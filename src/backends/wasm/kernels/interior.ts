// Away from the ends of a row, the loads of `roll`, `pad` and their like read consecutive cells, as a slice's do. A map
// finds that interior once for each row, and runs there with plain loads and no coordinates.
//
// Such coordinates are piecewise affine in the cell's index. If each comparison in them comes out the same at both ends
// of a stretch, they are affine over all of it, so the two ends tell where every cell between them lies.

import type { Expr, MapProgram } from "../../../plugin.js";
import { load, rewrite, schedule } from "../../../plugin.js";
import type { Arguments } from "../arguments.js";
import type { Code, Int } from "../assembler/index.js";
import {
  block,
  choose,
  i32,
  i32x4,
  local,
  repeat,
  shuffle,
  stepped,
  v128,
  when,
  whileLoop,
} from "../assembler/index.js";
import type { Run, Step } from "../vector/access.js";
import { Emitter } from "../vector/emitter.js";
import { addressesOf, positionsOf } from "../vector/lookup.js";

const PIECEWISE_AFFINE: readonly Expr["op"][] = ["add", "sub", "min", "max", "abs", "select", "lt", "le"];
/** The cells at each end that are first taken for a margin, and the fewest that an interior is worth finding for. */
const FIRST_MARGIN = 4;
const LEAST_INTERIOR = 16;
export const LEAST_ROW_WITH_INTERIOR = 2 * (FIRST_MARGIN + LEAST_INTERIOR);

/** How a map's loads at computed coordinates become plain ones. */
export interface Interior {
  readonly loads: readonly Expr[];
  /** What must be the same at both ends. */
  readonly conditions: readonly Expr[];
  /** The map, reading each of `loads` from an input of its own, after the others. */
  readonly program: Pick<MapProgram, "inputs" | "outputs" | "values">;
}

function conditionOf(node: Expr): Expr[] {
  const { op, args } = node;
  if (op === "lt" || op === "le") return [node];
  return op === "min" || op === "max" || op === "abs" ? [args[0].lt(args[1] ?? 0)] : [];
}

/** The interior of a map whose cursors move by `steps` along a row, if it has any such load. */
export function interiorOf({ inputs, outputs, values }: MapProgram, steps: readonly Step[]): Interior | undefined {
  const { nodes, roots } = schedule(values);
  const [uniform, affine] = [new Set<Expr>(), new Set<Expr>()];
  const loads: Expr[] = [];
  for (const node of nodes) {
    const { op, type, args, value } = node;
    const cursor = Number(value) + (op === "counter" ? inputs.length + outputs.length : 0);
    const step = op === "load" || op === "counter" ? steps[cursor] : "broadcast";
    const hasAffineArgs = args.every((arg) => uniform.has(arg) || affine.has(arg));
    const isWhole = type === "int32" || type === "bool";
    if (op !== "guard" && step === "broadcast" && args.every((arg) => uniform.has(arg))) uniform.add(node);
    else if (op === "counter" ? step === "unit" : PIECEWISE_AFFINE.includes(op) && isWhole && hasAffineArgs)
      affine.add(node);
    else if (op === "load" && args.length > 0 && hasAffineArgs && (step === "unit" || step === "broadcast"))
      loads.push(node);
  }
  if (loads.length === 0) return undefined;

  const coordinates = new Set(loads.flatMap(({ args }) => args));
  for (const { args } of coordinates) for (const arg of args) coordinates.add(arg);
  const dtypes = loads.map(({ value }) => inputs[Number(value)]);
  return {
    loads,
    conditions: [...coordinates].filter((node) => affine.has(node)).flatMap(conditionOf),
    program: {
      inputs: [...inputs, ...dtypes],
      outputs,
      values: rewrite(roots, (node) => {
        const place = loads.indexOf(node);
        return place < 0 ? node : load(inputs.length + place, dtypes[place]);
      }),
    },
  };
}

/** Emits a map over `count` cells along `runs`. */
export type RowSweep = (runs: readonly Run[], count: Int) => void;

function movedBy(runs: readonly Run[], cells: Int): Run[] {
  return runs.map((run) => ({ ...run, at: local(stepped(run.at, cells, run.stride)) }));
}

/** Like `sweep`, which `emitter` emits and which it keeps for the margins. Make it at the function's start. */
export function withInterior(
  { loads, conditions, program }: Interior,
  { emitter, args, widths, lanes }: { emitter: Emitter; args: Arguments; widths: readonly number[]; lanes: number },
  sweep: RowSweep,
): RowSweep {
  const plain = new Emitter(program, args);
  const coordinates = loads.flatMap((node) => node.args);

  /** Whether all the loads are consecutive and in range for `count` cells along `runs`, and where each starts. */
  const probe = (runs: readonly Run[], count: Code<"i32">): { holds: Code<"i32">; starts: Run[] } => {
    // Lane 0 is the first cell, and lane 1 the last.
    const gap = local(i32.sub(count, 1));
    const ends = { lanes: 4, runs: runs.map((run) => ({ ...run, stride: i32.mul(run.stride, gap) })) };
    const checks = emitter
      .evaluate(conditions, ends)
      .map(([mask]) => i32x4.eq(mask, shuffle(mask, mask, [1, 0, 2, 3])));
    const places = emitter.evaluate(coordinates, ends);
    const starts = loads.map((node): Run => {
      const input = Number(node.value);
      const { addresses, inRange } = addressesOf(
        ends.runs[input],
        args.axes[input],
        places.splice(0, node.args.length),
        ends,
      );
      const at = local(i32x4.extract_lane(addresses[0], 0));
      const [consecutive] = positionsOf({ at, step: "general", stride: i32.mul(gap, widths[input]) }, 4);
      checks.push(inRange[0], i32x4.eq(addresses[0], consecutive));
      return { at, step: "unit", stride: widths[input] };
    });
    const all = local(checks.reduce((a, b) => v128.and(a, b)));
    return { holds: i32.and(i32x4.extract_lane(all, 0), i32x4.extract_lane(all, 1)), starts };
  };

  return (runs, count) => {
    const [margin, found] = [local(FIRST_MARGIN), local(0)];
    const between = i32.sub(count, i32.mul(margin, 2));
    block((done) =>
      whileLoop(i32.ge_s(between, LEAST_INTERIOR), () => {
        const inside = movedBy(runs, margin);
        const { holds, starts } = probe(inside, between);
        when(holds, () => {
          const all = inside.toSpliced(program.inputs.length - loads.length, 0, ...starts);
          plain.sweep(all, between, lanes, (strip) => plain.store(program.values, strip));
          found.set(1);
          done();
        });
        margin.set(i32.mul(margin, 4));
      }),
    );
    const first = local(0);
    repeat(i32.add(found, 1), () => {
      sweep(movedBy(runs, first), choose(found, margin, count));
      first.set(i32.sub(count, margin));
    });
  };
}
