// Moves the cells of a strided run between memory and lanes, bit for bit.

import type { Code, Int, V128 } from "../assembler/index.js";
import { i32, least, local, shuffle, stepped, times, v128, when } from "../assembler/index.js";
import type { Vector } from "./lanes.js";
import { registersFor } from "./lanes.js";

/** How a cursor moves from one lane to the next. Code is compiled for each. `alternate` takes every other element. */
export type Step = "unit" | "broadcast" | "reversed" | "alternate" | "general";

/** The step of a cursor with this `stride`, whose elements have `width` bytes (1 for a counter). */
export function stepOf(stride: number, width: number): Step {
  return stride === width ? "unit" : stride === 0 ? "broadcast" : stride === -width ? "reversed" : "general";
}

/** A cursor along the lanes. */
export interface Run {
  /** Where it is at the first lane: a variable, or a cheap expression. */
  readonly at: Code<"i32">;
  readonly step: Step;
  /** What `at` gains for each lane: a variable, or a number. */
  readonly stride: Int;
}

/** The cells that one vector covers. */
export interface Span {
  /** 4, 8 or 16. */
  readonly lanes: number;
  /** If only the first so many lanes exist: from 1 to `lanes`. The others load anything, and store nothing. */
  readonly active?: Code<"i32">;
}

type Width = 1 | 2 | 4 | 8;
const SPLATS = { 1: v128.load8_splat, 2: v128.load16_splat, 4: v128.load32_splat, 8: v128.load64_splat };
const LANE_LOADS = { 1: v128.load8_lane, 2: v128.load16_lane, 4: v128.load32_lane, 8: v128.load64_lane };
const LANE_STORES = { 1: v128.store8_lane, 2: v128.store16_lane, 4: v128.store32_lane, 8: v128.store64_lane };

/** Loads lanes of `width` bytes one by one, each from its own address. */
export function gather(lanes: number, width: number, addressOf: (lane: number) => Int): Vector {
  const perRegister = Math.min(lanes, 16 / width);
  return times(lanes / perRegister, (r) => {
    let register = SPLATS[width as Width](addressOf(r * perRegister));
    for (let i = 1; i < perRegister; i++)
      register = LANE_LOADS[width as Width](addressOf(r * perRegister + i), register, i);
    return local(register);
  });
}

/** Stores one lane of `width` bytes. */
export function storeLane(address: Int, vector: Vector, width: number, lane: number): void {
  const perRegister = 16 / width;
  LANE_STORES[width as Width](address, vector[Math.floor(lane / perRegister)], lane % perRegister);
}

/** Reverses the first `count` lanes of a register. */
function reverse(register: V128, width: number, count: number): V128 {
  const order = times(16 / width, (i) => (i < count ? count - 1 - i : i));
  return local(shuffle(register, register, order));
}

/** Loads a run's cells into lanes of their own `width`. It may read a little past them, within the heap's margin. */
export function loadRun({ at, step, stride }: Run, width: number, { lanes, active }: Span): Vector {
  const registers = registersFor(lanes, width);
  const bytes = Math.min(16, lanes * width);
  const load = bytes === 16 ? v128.load : bytes === 8 ? v128.load64_zero : v128.load32_zero;
  switch (step) {
    case "unit":
      return times(registers, (r) => local(load(at, 16 * r)));
    case "broadcast":
      return Array(registers).fill(local(SPLATS[width as Width](at)));
    case "reversed": {
      const lowest = local(i32.sub(at, (lanes - 1) * width));
      return times(registers, (r) => reverse(local(load(lowest, 16 * (registers - 1 - r))), width, bytes / width));
    }
    case "alternate": {
      const evens = times(16 / width, (i) => 2 * i);
      return times(registers, (r) => local(shuffle(v128.load(at, 32 * r), v128.load(at, 32 * r + 16), evens)));
    }
    case "general": {
      const last = active && local(i32.sub(active, 1));
      let address = at;
      return gather(lanes, width, (lane) => {
        if (lane > 0) address = local(last ? stepped(at, least(lane, last), stride) : i32.add(address, stride));
        return address;
      });
    }
  }
}

/** Stores lanes of `width` bytes in a run's cells, and touches no others. */
export function storeRun({ at, step, stride }: Run, width: number, { lanes, active }: Span, vector: Vector): void {
  const storeLanes = (count: number, exists?: Code<"i32">, lane = 0, address = at): void => {
    storeLane(address, vector, width, lane);
    if (lane + 1 === count) return;
    const rest = (): void => storeLanes(count, exists, lane + 1, local(i32.add(address, stride)));
    if (exists) when(i32.gt_u(exists, lane + 1), rest);
    else rest();
  };
  const storeWhole = (): void => {
    const bytes = Math.min(16, lanes * width);
    const first = step === "unit" ? at : local(i32.sub(at, (lanes - 1) * width));
    const ordered =
      step === "unit" ? vector : vector.map((register) => reverse(register, width, bytes / width)).reverse();
    if (bytes < 16) storeLane(first, ordered, bytes, 0);
    else for (const [r, register] of ordered.entries()) v128.store(first, register, 16 * r);
  };
  if (step !== "unit" && step !== "reversed") storeLanes(lanes, active);
  else if (active) when(i32.eq(active, lanes), storeWhole, () => storeLanes(lanes - 1, active));
  else storeWhole();
}
