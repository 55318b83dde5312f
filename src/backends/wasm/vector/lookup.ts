// Loads at computed coordinates. One that is out of range reads from the zeros at the bottom of memory.

import type { AxisCode } from "../arguments.js";
import type { Code, V128 } from "../assembler/index.js";
import { blend, choose, i32, i32x4, local, stepped, times, v128, when } from "../assembler/index.js";
import { ZEROS } from "../memory/regions.js";
import type { Run, Span } from "./access.js";
import { gather, loadRun } from "./access.js";
import type { Vector } from "./lanes.js";
import { laneNumbers, registersFor, splatConstant } from "./lanes.js";

/** Where a run is at each lane, as `int32` lanes. */
export function positionsOf({ at, step, stride }: Run, lanes: number): Vector {
  const first = local(i32x4.splat(at));
  if (step === "broadcast") return Array(lanes / 4).fill(first);
  return times(lanes / 4, (r) => {
    const numbers = laneNumbers(4 * r);
    return local(i32x4.add(first, stride === 1 ? numbers : i32x4.mul(numbers, i32x4.splat(stride))));
  });
}

/** A mask, in `int32` lanes, of the lanes that exist. */
export function activeMask(lanes: number, active: Code<"i32">): Vector {
  return times(lanes / 4, (r) => local(i32x4.lt_s(laneNumbers(4 * r), i32x4.splat(active))));
}

/** The address of each lane's cell, and a mask of the lanes that exist and have every coordinate in range. */
interface Places {
  readonly addresses: Vector;
  readonly inRange: Vector;
}

/** Where `run` is when moved by `coordinates` along `axes`. */
export function addressesOf(
  run: Run,
  axes: readonly AxisCode[],
  coordinates: readonly Vector[],
  { lanes, active }: Span,
): Places {
  let addresses = positionsOf(run, lanes);
  let inRange = active && activeMask(lanes, active);
  for (const [axis, { size, stride }] of axes.entries()) {
    const coordinate = coordinates[axis];
    const [lasts, strides] = [local(i32x4.splat(i32.sub(size, 1))), local(i32x4.splat(stride))];
    const within = coordinate.map((register) => i32x4.le_u(register, lasts));
    inRange = within.map((register, r) => local(inRange ? v128.and(inRange[r], register) : register));
    addresses = addresses.map((register, r) => local(i32x4.add(register, i32x4.mul(coordinate[r], strides))));
  }
  return { addresses, inRange: inRange as Vector };
}

/** How the coordinates of a load vary from lane to lane. */
export type Pattern = "uniform" | "regular" | "scattered";

/** Loads lanes of `width` bytes from `run`, moved by `coordinates` along `axes`. */
export function loadAt(
  run: Run,
  axes: readonly AxisCode[],
  coordinates: readonly Vector[],
  pattern: Pattern,
  width: number,
  span: Span,
): Vector {
  const { lanes } = span;
  if (pattern === "uniform") {
    const firsts = coordinates.map((coordinate) => local(i32x4.extract_lane(coordinate[0], 0)));
    const inRange = local(
      firsts.map((first, axis) => i32.lt_u(first, axes[axis].size)).reduce((a, b) => i32.and(a, b)),
    );
    const moved = firsts.reduce<Code<"i32">>((at, first, axis) => stepped(at, first, axes[axis].stride), run.at);
    const stride = run.step === "general" ? local(choose(inRange, run.stride, 0)) : run.stride;
    return loadRun({ at: local(choose(inRange, moved, ZEROS)), step: run.step, stride }, width, span);
  }

  const { addresses, inRange } = addressesOf(run, axes, coordinates, span);
  const gatherLanes = (): Vector => {
    const safe = addresses.map((register, r) => local(blend(inRange[r], register, splatConstant(ZEROS, "int32"))));
    return gather(lanes, width, (lane) => i32x4.extract_lane(safe[lane >> 2], lane % 4));
  };
  if (pattern === "scattered") return gatherLanes();

  // Coordinates that are computed from the cell's index, as in padding, mostly name consecutive cells.
  return loadIfConsecutive({ addresses, inRange }, width, width, span, gatherLanes);
}

/** Loads consecutive cells if `places` are all in range and `gap` bytes apart, and else what `otherwise` gives. */
export function loadIfConsecutive(
  { addresses, inRange }: Places,
  gap: number,
  width: number,
  span: Span,
  otherwise: () => Vector,
): Vector {
  const at = local(i32x4.extract_lane(addresses[0], 0));
  const even = positionsOf({ at, step: "general", stride: gap }, 4 * addresses.length).map((register, r) =>
    v128.and(inRange[r], i32x4.eq(register, addresses[r])),
  );
  const result = times(registersFor(span.lanes, width), () => local(v128.zero));
  const assign = (vector: Vector): void => vector.forEach((register: V128, r) => void result[r].set(register));
  when(
    i32x4.all_true(even.reduce((a, b) => v128.and(a, b))),
    () => assign(loadRun({ at, step: "unit", stride: width }, width, span)),
    () => assign(otherwise()),
  );
  return result;
}
