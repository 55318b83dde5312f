// The state behind random numbers, and the launches that draw on it. A number depends only on the seed, on how many
// launches came before, and on its cell, so backends and thread counts cannot change it.

import { whenRun } from "../../core/context.js";
import type { DType } from "../../core/dtypes.js";
import type { Tensor } from "../../core/tensor.js";
import type { Expr, Value } from "../../kernels/expr.js";
import { constant, counter, scalar } from "../../kernels/expr.js";
import { NONE } from "../../kernels/kernel.js";
import { philox } from "../../kernels/philox.js";
import type { MapProgram } from "../../kernels/program.js";
import { defineProgram } from "../../kernels/program.js";
import { upTo } from "../../views/shape.js";
import type { Call, LaunchSpec } from "../framework/call.js";
import type { Parser } from "../framework/parsers.js";
import { parser } from "../framework/parsers.js";

/** A whole number that may be too large for a `number`. */
export const whole: Parser<number | bigint> = parser(
  "a whole number or a bigint",
  (value) => Number.isSafeInteger(value) || typeof value === "bigint",
);

/** The lowest `count` words of `value`, least significant first. */
export function wordsOf(value: bigint, count: number): number[] {
  return upTo(count).map((i) => Number(BigInt.asIntN(32, value >> BigInt(32 * i))));
}

/** A key, and how many launches have used it. */
class Generator {
  readonly #key: number[];
  #launches = 0;

  constructor(seed: number | bigint) {
    this.#key = wordsOf(BigInt(seed), 2);
  }

  /** The scalars of the next launch: what {@link block} reads, and then `others`. */
  next(others: readonly Value[]): Value[] {
    const launch = this.#launches++;
    return [this.#key[0], this.#key[1], launch | 0, (launch / 2 ** 32) | 0, ...others];
  }
}

/** How many scalars {@link block} reads. A program's own come after them. */
export const GENERATOR_SCALARS = 4;

let shared = new Generator(Math.floor(Math.random() * 2 ** 53));

/** Restarts the generator that calls without a seed share. */
export function reseed(seed: number | bigint): void {
  whenRun(() => {
    shared = new Generator(seed);
  });
}

/** The four random words of the cell that counter 0 numbers. */
export function block(): Expr[] {
  const [keyLow, keyHigh, launchLow, launchHigh] = upTo(GENERATOR_SCALARS).map((i) => scalar(i, "int32"));
  return philox([counter(0), constant(0, "int32"), launchLow, launchHigh], [keyLow, keyHigh]);
}

/** The programs that store the first one, two, … of `values`, all made of one block. */
export function storing(values: readonly Expr[], dtype: DType): MapProgram[] {
  return values.map((_, last) => {
    const stored = values.slice(0, last + 1);
    return defineProgram({ kind: "map", inputs: [], outputs: stored.map(() => dtype), values: stored });
  });
}

/** The random launches of one call: from the shared generator or, given a seed, from one of their own. */
export class Draws {
  readonly #call: Call;
  readonly #own: Generator | undefined;

  constructor(call: Call, seed: number | bigint | undefined) {
    this.#call = call;
    this.#own = seed === undefined ? undefined : new Generator(seed);
  }

  launch({ program, shape, inputs, outputs, counters, scalars: others = NONE, faults }: LaunchSpec): void {
    const scalars = this.#own?.next(others) ?? [0, 0, 0, 0, ...others];
    const draw = this.#own ? undefined : () => shared.next(others);
    this.#call.launch({ program, shape, inputs, outputs, counters, scalars, faults, draw });
  }

  /**
   * Fills a new tensor with the programs of {@link storing}. Each value of a block goes to its own equal part of the
   * storage, which keeps stores dense, and a last block gives the few cells that are left.
   */
  fill(result: Tensor, programs: readonly MapProgram[], scalars?: readonly Value[]): Tensor {
    const part = (parts: number, length: number, start: number): void =>
      this.launch({
        program: programs[parts - 1],
        shape: [length],
        outputs: upTo(parts).map((i) => ({
          buffer: result.storage,
          offset: start + i * length,
          strides: [1],
          lookup: NONE,
        })),
        counters: [{ offset: 0, strides: [1] }],
        scalars,
      });
    const rest = result.numel % programs.length;
    const most = result.numel - rest;
    if (most > 0) part(programs.length, most / programs.length, 0);
    if (rest > 0) part(rest, 1, most);
    return result;
  }
}
