// Finds where integers and masks can stay in lanes narrower than 32 bits, so that one instruction does 8 or 16 cells.

import type { DType, Expr } from "../../../plugin.js";
import { DTYPES, isHalf, rangeOf } from "../../../plugin.js";
import { widthOf } from "./lanes.js";

type Range = readonly [least: number, greatest: number];

const ANY: Range = [-(2 ** 31), 2 ** 31 - 1];

/** A width of lane, and how to read its top bit. */
export interface LaneType {
  readonly width: number;
  readonly signed: boolean;
}

/** Operations whose low bytes depend only on their arguments' low bytes. */
const WRAPPING = new Set(["add", "sub", "mul", "neg", "and", "or", "xor", "not", "select", "guard"]);

/** What is known of the values of lowered expressions. */
export class Widths {
  readonly #inputs: readonly DType[];
  readonly #ranges = new Map<Expr, Range>();
  readonly #masks = new Map<Expr, number>();

  constructor(inputs: readonly DType[]) {
    this.#inputs = inputs;
  }

  /** The narrowest lanes that hold every value of all `nodes`, which are numbers of one type. */
  holding(nodes: readonly Expr[]): LaneType {
    if (nodes[0].type !== "int32") return { width: widthOf(nodes[0].type), signed: true };
    const bounds = nodes.flatMap((node) => this.#range(node));
    const [least, greatest] = [Math.min(...bounds), Math.max(...bounds)];
    for (const width of [1, 2]) {
      const count = 256 ** width;
      if (least >= -count / 2 && greatest < count / 2) return { width, signed: true };
      if (least >= 0 && greatest < count) return { width, signed: false };
    }
    return { width: 4, signed: true };
  }

  /** The width at which a boolean is best computed. */
  ofMask(node: Expr): number {
    let width = this.#masks.get(node);
    if (width === undefined) {
      const { op, args } = node;
      if (op === "left" || op === "right" || op === "rarely") width = 4;
      else if (op === "load" || args.length === 0) width = 1;
      else if (args[0].type !== "bool") width = this.holding(args).width;
      else width = Math.max(...args.map((arg) => this.ofMask(arg)));
      this.#masks.set(node, width);
    }
    return width;
  }

  /** The lanes in which to compute an `int32` of which only the low `width` bytes are wanted. */
  ofInteger(node: Expr, width: number): LaneType {
    const { op, args } = node;
    const atLeast = (lanes: LaneType): LaneType => (lanes.width < width ? { width, signed: true } : lanes);
    if (op === "load")
      return { width: DTYPES[this.#inputs[Number(node.value)]].bytes, signed: this.#range(node)[0] < 0 };
    // There is no instruction that multiplies bytes.
    if (WRAPPING.has(op)) return { width: op === "mul" ? Math.max(width, 2) : width, signed: true };
    if (op === "min" || op === "max") return atLeast(this.holding(args));
    if (op === "abs" && this.holding(args).signed) return atLeast(this.holding([node, ...args]));
    if (args[1]?.op === "constant" && Number(args[1].value) >>> 0 < 8) {
      if (op === "shiftLeft") return { width, signed: true };
      if (op === "shiftRight") return atLeast(this.holding([args[0]]));
    }
    return { width: 4, signed: true };
  }

  #range(node: Expr): Range {
    let range = this.#ranges.get(node);
    if (range === undefined) {
      const bounds = this.#bounds(node);
      const [least, greatest] = [Math.min(...bounds), Math.max(...bounds)];
      range = least < ANY[0] || greatest > ANY[1] ? ANY : [least, greatest];
      this.#ranges.set(node, range);
    }
    return range;
  }

  /** Numbers between which the value lies, if it does not wrap. */
  #bounds({ op, args, value }: Expr): readonly number[] {
    if (op === "constant") return [Number(value)];
    if (op === "load") {
      const dtype = this.#inputs[Number(value)];
      return isHalf(dtype) ? [0, 0xffff] : (rangeOf(dtype) as Range);
    }
    const ranges = args.filter((arg) => arg.type === "int32").map((arg) => this.#range(arg));
    const [a, b] = ranges;
    const corners = (combine: (x: number, y: number) => number): number[] =>
      a.flatMap((x) => b.map((y) => combine(x, y)));
    switch (op) {
      case "select":
      case "rarely":
      case "guard":
        return ranges.flat();
      case "add":
        return corners((x, y) => x + y);
      case "sub":
        return corners((x, y) => x - y);
      case "mul":
        return corners((x, y) => x * y);
      case "min":
      case "max":
        return corners(Math[op]);
      case "abs":
        return [0, ...a.map(Math.abs)];
      case "shiftRight":
        return b[0] === b[1] ? corners((x, y) => x >> y) : ANY;
      case "and":
        return a[0] < 0 && b[0] < 0
          ? ANY
          : [0, Math.min(...ranges.map(([least, most]) => (least < 0 ? ANY[1] : most)))];
      default:
        return ANY;
    }
  }
}
