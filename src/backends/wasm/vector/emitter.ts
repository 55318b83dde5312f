// Turns scalar expressions into SIMD code for a strip of cells, moving out of the loops what does not vary in them.

import type { Expr, ProgramBase, ValueType } from "../../../plugin.js";
import { DTYPES } from "../../../plugin.js";
import type { Arguments } from "../arguments.js";
import type { Code, Int, Local, Mark, V128 } from "../assembler/index.js";
import {
  blend,
  f32x4,
  f64x2,
  i8x16,
  i32,
  i32x4,
  i64x2,
  insertAt,
  least,
  local,
  mark,
  v128,
  when,
  whileLoop,
} from "../assembler/index.js";
import { FAULT } from "../memory/regions.js";
import type { Run, Span, Step } from "./access.js";
import { loadRun, storeRun } from "./access.js";
import { isShift, operationOf, shiftOf } from "./arithmetic.js";
import { cast } from "./casts.js";
import type { Vector } from "./lanes.js";
import { INTEGERS, registersFor, resizeMask, splatConstant, truncate, widen, widthOf } from "./lanes.js";
import { activeMask, addressesOf, loadAt, loadIfConsecutive, positionsOf } from "./lookup.js";
import { lower, storedForm } from "./lower.js";
import type { LaneType } from "./widths.js";
import { Widths } from "./widths.js";

/** The cells for which expressions are evaluated at once, and what their sources read. */
export interface Strip extends Span {
  /** The cursors: inputs, outputs, counters. Only those that are read or stored need be there. */
  readonly runs?: readonly Run[];
  /** The slots of a fold's two states. */
  readonly left?: readonly Vector[];
  readonly right?: readonly Vector[];
  /** Inputs that the caller has loaded itself, by number, in lanes as wide as their elements. */
  readonly loaded?: readonly (Vector | undefined)[];
  /** From {@link Emitter.row}: where to compute what is the same all along the runs. */
  readonly row?: Scope;
}

/** A stretch of code, and the values that have been computed in it: for each node, by width of lane. */
export interface Scope {
  readonly strip: Strip;
  readonly values: Map<Expr, Vector[]>;
  /** For a scope that is filled in later: its place. */
  readonly place?: Mark;
  /** For a branch: the scope round it. */
  readonly outer?: Scope;
  /** How each node varies over `strip`. */
  readonly levels: Map<Expr, Level>;
}

/** A value is the same for the whole launch, or along a row, or follows from the cell's index, or from data. */
const [LAUNCH, ROW, INDEX, DATA] = [0, 1, 2, 3];
type Level = number;

/** These change by no more than their one varying argument does. */
const SLIDING: readonly Expr["op"][] = ["add", "sub", "abs", "min", "max"];

const SPLATS = { int32: i32x4.splat, int64: i64x2.splat, float32: f32x4.splat, float64: f64x2.splat };

function newScope(strip: Strip, place?: Mark): Scope {
  return { strip, place, values: new Map(), levels: new Map() };
}

function branchOf(scope: Scope): Scope {
  return { ...scope, values: new Map(), outer: scope };
}

/** Cursors `at`, as runs with these `steps` and `strides`. Element `widths` are as `widthsOf` gives them. */
export function runsOf(
  at: readonly Code<"i32">[],
  steps: readonly Step[],
  strides: readonly Code<"i32">[],
  widths: readonly number[],
): Run[] {
  return steps.map((step, c) => {
    const stride =
      step === "general" ? local(strides[c]) : widths[c] * { unit: 1, broadcast: 0, reversed: -1, alternate: 2 }[step];
    return { at: at[c], step, stride };
  });
}

/** Emits a program's expressions into one function. Make it at the function's start: constants are loaded there. */
export class Emitter {
  readonly #program: Pick<ProgramBase, "inputs" | "outputs">;
  readonly #args: Arguments;
  readonly #widths: Widths;
  readonly #launch: Scope = newScope({ lanes: 4 }, mark());
  readonly #axes: Arguments["axes"];
  readonly #lowered = new Map<readonly Expr[], readonly Expr[]>();
  readonly #stored = new Map<readonly Expr[], readonly Expr[]>();

  constructor(program: Pick<ProgramBase, "inputs" | "outputs">, args: Arguments) {
    this.#program = program;
    this.#args = args;
    this.#widths = new Widths(program.inputs);
    this.#axes = args.axes.map((axes) =>
      axes.map(({ size, stride }) => ({ size: local(size), stride: local(stride) })),
    );
  }

  /**
   * The values of `roots`, in lanes of `widthOf` their type. Pass the same array each time, so that their
   * invariant parts are computed once. A result may be one of the strip's own variables.
   */
  evaluate(roots: readonly Expr[], strip: Strip): Vector[] {
    const scope = newScope(strip);
    return this.#lower(roots).map((root) => this.#value(root, widthOf(root.type), scope));
  }

  /** The values of `roots` as the outputs' dtypes hold them in memory, in lanes as wide as their elements. */
  encode(roots: readonly Expr[], strip: Strip): Vector[] {
    const { inputs, outputs } = this.#program;
    const forms = this.#stored.get(roots) ?? roots.map((root, i) => storedForm(root, outputs[i], inputs));
    this.#stored.set(roots, forms);
    const scope = newScope(strip);
    return this.#lower(forms).map((root, i) => this.#value(root, DTYPES[outputs[i]].bytes, scope));
  }

  /** Evaluates all of `roots`, and then stores each in the output of its number. */
  store(roots: readonly Expr[], strip: Strip): void {
    const { inputs, outputs } = this.#program;
    for (const [i, vector] of this.encode(roots, strip).entries()) {
      storeRun((strip.runs as Run[])[inputs.length + i], DTYPES[outputs[i]].bytes, strip, vector);
    }
  }

  /** Marks the start of a row that has at least one cell, along which the broadcast ones of `runs` stay put. */
  row(runs: readonly Run[]): Scope {
    return newScope({ lanes: 4, runs }, mark());
  }

  /**
   * Loops over `count` cells along `runs`, which it leaves where they are. `body` is emitted for whole
   * strips of `lanes` cells, and for what is left, in strips of 4 that have `active`.
   */
  sweep(runs: readonly Run[], count: Int, lanes: number, body: (strip: Strip) => void): void {
    if (typeof count === "number" && count > 0 && count <= 4) {
      body({ lanes: 4, active: i32.const(count), runs });
      return;
    }
    const left = local(count);
    const moving = runs.map((run) => (run.step === "broadcast" ? run : { ...run, at: local(run.at) }));
    const advance = (cells: number): void => {
      for (const { at, step, stride } of moving) {
        if (step !== "broadcast")
          (at as Local).add(typeof stride === "number" ? stride * cells : i32.mul(stride, cells));
      }
    };
    when(left, () => {
      const row = this.row(moving);
      whileLoop(i32.ge_u(left, lanes), () => {
        body({ lanes, runs: moving, row });
        advance(lanes);
        left.add(-lanes);
      });
      whileLoop(i32.gt_s(left, 0), () => {
        body({ lanes: 4, active: local(least(left, 4)), runs: moving, row });
        advance(4);
        left.add(-4);
      });
    });
  }

  #lower(roots: readonly Expr[]): readonly Expr[] {
    const lowered = this.#lowered.get(roots) ?? lower(roots, this.#program.inputs);
    this.#lowered.set(roots, lowered);
    return lowered;
  }

  #runOf({ op, value }: Expr, { runs = [] }: Strip): Run {
    const { inputs, outputs } = this.#program;
    return runs[Number(value) + (op === "counter" ? inputs.length + outputs.length : 0)];
  }

  #level(node: Expr, scope: Scope): Level {
    let level = scope.levels.get(node);
    if (level !== undefined) return level;
    const { op, args } = node;
    const { strip } = scope;
    level = Math.max(op === "guard" ? ROW : LAUNCH, ...args.map((arg) => this.#level(arg, scope)));
    if (op === "left" || op === "right" || (op === "load" && strip.loaded?.[Number(node.value)])) level = DATA;
    else if (op === "counter") level = this.#runOf(node, strip).step === "broadcast" ? ROW : INDEX;
    else if (op === "load") level = level <= ROW && this.#runOf(node, strip).step === "broadcast" ? ROW : DATA;
    scope.levels.set(node, level);
    return level;
  }

  /** `node` in lanes of `width` bytes. Only a mask or an `int32` can have a width other than its type's. */
  #value(node: Expr, width: number, scope: Scope): Vector {
    for (let around: Scope | undefined = scope; around; around = around.outer) {
      const known = around.values.get(node)?.[width];
      if (known) return known;
    }
    const level = this.#level(node, scope);
    // A rare branch keeps its constants to itself, so that they take no register from the loop.
    const home = scope.outer
      ? undefined
      : level === LAUNCH
        ? this.#launch
        : level === ROW
          ? scope.strip.row
          : undefined;
    const vector =
      home?.place && home !== scope
        ? this.#repeated(insertAt(home.place, () => this.#value(node, width, home))[0], width, scope)
        : level <= ROW && width < 4
          ? this.#narrowUniform(node, width, scope)
          : this.#resized(node, width, scope);
    const byWidth = scope.values.get(node) ?? [];
    byWidth[width] = vector;
    scope.values.set(node, byWidth);
    return vector;
  }

  #repeated(register: V128, width: number, { strip }: Scope): Vector {
    return Array(registersFor(strip.lanes, width)).fill(register);
  }

  /** Narrow lanes fill only part of a register in a short strip, but what is hoisted must serve any strip. */
  #narrowUniform(node: Expr, width: number, scope: Scope): Vector {
    const [whole] = this.#value(node, 4, scope);
    return this.#repeated(local(INTEGERS[width as 1 | 2].splat(i32x4.extract_lane(whole, 0))), width, scope);
  }

  /** Computes `node` in the lanes that suit it, and converts those to `width`. */
  #resized(node: Expr, width: number, scope: Scope): Vector {
    const { lanes } = scope.strip;
    const natural = this.#laneType(node, width);
    if (natural.width === width) return this.#compute(node, natural, scope);
    const isShared = this.#level(node, scope) > ROW || natural.width >= 4;
    const vector = isShared ? this.#value(node, natural.width, scope) : this.#compute(node, natural, scope);
    if (node.type === "bool") return resizeMask(vector, lanes, natural.width, width);
    return truncate(widen(vector, lanes, natural.width, width, natural.signed), natural.width, width);
  }

  #laneType(node: Expr, width: number): LaneType {
    if (node.type === "int32") return this.#widths.ofInteger(node, width);
    if (node.type !== "bool") return { width, signed: true };
    if (node.op === "constant" || node.op === "scalar") return { width, signed: true };
    const compares = node.op !== "load" && node.args.length > 0 && node.args[0].type !== "bool";
    return compares ? this.#widths.holding(node.args) : { width: this.#widths.ofMask(node), signed: true };
  }

  #compute(node: Expr, { width, signed }: LaneType, scope: Scope): Vector {
    const { op, type, args, value } = node;
    const { strip } = scope;
    const arg = (i: number): Vector => this.#value(args[i], width, scope);
    switch (op) {
      case "constant":
        return this.#repeated(local(splatConstant(value, type)), width, scope);
      case "scalar":
        return this.#repeated(local(this.#scalar(Number(value), type)), width, scope);
      case "counter":
        return positionsOf(this.#runOf(node, strip), strip.lanes);
      case "left":
      case "right":
        return (strip[op] as Vector[])[Number(value)];
      case "load": {
        const stored = this.#load(node, width, scope);
        return type === "bool" ? stored.map((register) => local(i8x16.neg(register))) : stored;
      }
      case "bitcast":
        return arg(0);
      case "cast":
        return cast(this.#value(args[0], widthOf(args[0].type), scope), args[0].type, type);
      case "guard":
        this.#guard(node, scope);
        return arg(1);
      case "rarely":
        return this.#rarely(node, width, scope);
      case "select": {
        const [mask, a, b] = [arg(0), arg(1), arg(2)];
        const isZero = args.map((branch) => branch.op === "constant" && Object.is(Number(branch.value), 0));
        return mask.map((m, r) =>
          local(isZero[2] ? v128.and(a[r], m) : isZero[1] ? v128.andnot(b[r], m) : blend(m, a[r], b[r])),
        );
      }
    }
    if (isShift(op) && this.#level(args[1], scope) <= ROW) {
      const shift = shiftOf(signed ? op : op === "shiftRight" ? "shiftRightUnsigned" : op, width);
      const count = args[1].op === "constant" ? Number(BigInt(args[1].value) & 63n) : i32x4.extract_lane(arg(1)[0], 0);
      return arg(0).map((register) => local(shift(register, count)));
    }
    const operation = operationOf(node, width, signed) as (...registers: V128[]) => V128;
    const vectors = args.map((_, i) => arg(i));
    return vectors[0].map((_, r) => local(operation(...vectors.map((vector) => vector[r]))));
  }

  #scalar(index: number, type: ValueType): V128 {
    const value = this.#args.scalar(index, type);
    return type === "bool" ? i32x4.splat(i32.sub(0, value)) : SPLATS[type](value);
  }

  #load(node: Expr, width: number, scope: Scope): Vector {
    const { strip } = scope;
    const input = Number(node.value);
    const loaded = strip.loaded?.[input];
    if (loaded) return loaded;
    const run = this.#runOf(node, strip);
    if (node.args.length === 0) return loadRun(run, width, strip);
    const axes = this.#axes[input];
    const coordinatesIn = (where: Scope): Vector[] => node.args.map((arg) => this.#value(arg, 4, where));
    const sliding = strip.lanes > 4 && !strip.active && run.step === "broadcast" ? this.#slidingArg(node, scope) : -1;
    if (sliding < 0) {
      const level = Math.max(...node.args.map((arg) => this.#level(arg, scope)));
      const pattern = level <= ROW ? "uniform" : level === INDEX ? "regular" : "scattered";
      return loadAt(run, axes, coordinatesIn(scope), pattern, width, strip);
    }

    // Four samples that span the strip show whether all its cells are consecutive.
    const gap = Math.ceil((strip.lanes - 1) / 3);
    const runs = strip.runs?.map((each) => ({ ...each, stride: i32.mul(each.stride, gap) }));
    const samples = { lanes: 4, runs, row: strip.row };
    const { addresses, inRange } = addressesOf(run, axes, coordinatesIn(newScope(samples)), samples);
    const isDense = i32x4.eq(i32x4.splat(axes[sliding].stride), splatConstant(width, "int32"));
    return loadIfConsecutive({ addresses, inRange: [v128.and(inRange[0], isDense)] }, gap * width, width, strip, () =>
      loadAt(run, axes, coordinatesIn(branchOf(scope)), "scattered", width, strip),
    );
  }

  /** The number of `node`'s one argument that varies, if that changes by 1 at most from lane to lane; or else −1. */
  #slidingArg({ args }: Expr, scope: Scope): number {
    const varying = args.filter((arg) => this.#level(arg, scope) > ROW);
    if (varying.length !== 1) return -1;
    const [node] = varying;
    const slides =
      node.op === "counter"
        ? this.#runOf(node, scope.strip).step === "unit"
        : SLIDING.includes(node.op) && this.#slidingArg(node, scope) >= 0;
    return slides ? args.indexOf(node) : -1;
  }

  /** Whether `mask` is set in any lane that exists. */
  #any(mask: Vector, { lanes, active }: Span): Code<"i32"> {
    const existing = active ? activeMask(lanes, active).map((register, r) => v128.and(register, mask[r])) : mask;
    return v128.any_true(existing.reduce((a, b) => v128.or(a, b)));
  }

  #guard({ args, value }: Expr, scope: Scope): void {
    const failed = this.#value(args[0], 4, scope).map((register) => v128.not(register));
    when(this.#any(failed, scope.strip), () => i32.store(FAULT, Number(value)));
  }

  #rarely({ args: [condition, uncommon, usual] }: Expr, width: number, scope: Scope): Vector {
    const result = this.#value(usual, width, scope).map((register) => local(register));
    const maskWidth = scope.strip.active ? 4 : Math.max(4, this.#widths.ofMask(condition));
    when(this.#any(this.#value(condition, maskWidth, scope), scope.strip), () => {
      const branch = branchOf(scope);
      const [mask, values] = [condition, uncommon].map((node) => this.#value(node, width, branch));
      for (const [r, register] of result.entries()) register.set(blend(mask[r], values[r], register));
    });
    return result;
  }
}
