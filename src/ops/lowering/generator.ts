// The state behind random numbers, and the launches that draw on it. A number depends only on the seed, on how many
// launches came before, and on its cell, so backends and thread counts cannot change it.

import { withValues } from "../../core/context.js";
import { whenRun } from "../../core/dispatch.js";
import type { DType } from "../../core/dtypes.js";
import { show, TensorError } from "../../core/errors.js";
import { deviceNamed } from "../../core/registry.js";
import { Tensor } from "../../core/tensor.js";
import { download } from "../../core/transfer.js";
import { memoize } from "../../kernels/cache.js";
import type { Expr, Value } from "../../kernels/expr.js";
import { constant, counter, scalar } from "../../kernels/expr.js";
import { NONE } from "../../kernels/kernel.js";
import { normals, philox, uniform } from "../../kernels/philox.js";
import type { MapProgram } from "../../kernels/program.js";
import { defineProgram } from "../../kernels/program.js";
import { denseLayout } from "../../views/layout.js";
import { upTo } from "../../views/shape.js";
import type { Call, LaunchSpec } from "../framework/call.js";
import { uploaded } from "../framework/fresh.js";
import type { Parsed, Parser } from "../framework/parsers.js";
import { optional, parser } from "../framework/parsers.js";

/** A whole number that may be too large for a `number`. */
export const whole: Parser<number | bigint> = parser(
  "a whole number or a bigint",
  (value) => Number.isSafeInteger(value) || typeof value === "bigint",
);

/** The lowest `count` words of `value`, least significant first. */
export function wordsOf(value: bigint, count: number): number[] {
  return upTo(count).map((i) => Number(BigInt.asIntN(32, value >> BigInt(32 * i))));
}

/** Bytes in a generator's state. */
const STATE_BYTES = 16;
let generators = 0;

/**
 * A stream of random numbers, for the option `generator`. Without a seed it starts anywhere. One generator serves every
 * backend.
 *
 * @example
 * ```ts
 * const generator = new sw.Generator(7);
 * console.log(sw.rand([], { generator }).item() === sw.rand([], { seed: 7 }).item()); // true
 * ```
 * @throws {@link TensorError} if the seed is not a whole number.
 * @category Random
 */
export class Generator {
  /** @internal Traces are matched by their arguments' public fields, which must tell generators apart. */
  readonly id = ++generators;
  /** Two words of key, and two that count the launches which have used it. */
  readonly #state = new Int32Array(4);

  constructor(seed: number | bigint = Math.floor(Math.random() * 2 ** 53)) {
    this.#state.set(wordsOf(BigInt(whole("Generator", "seed", seed)), 2));
  }

  /**
   * Restarts the stream, and returns the generator. Only the seed's low 64 bits count.
   * @example
   * ```ts
   * console.log(new sw.Generator().manualSeed(7).initialSeed()); // 7n
   * ```
   * @throws {@link TensorError} if the seed is not a whole number.
   */
  manualSeed(seed: number | bigint): this {
    return this.#restart([...wordsOf(BigInt(whole("manualSeed", "seed", seed)), 2), 0, 0]);
  }

  /**
   * The seed that the stream started from, with which a run can be repeated.
   * @example
   * ```ts
   * console.log(typeof sw.defaultGenerator.initialSeed()); // "bigint"
   * ```
   */
  initialSeed(): bigint {
    return new BigUint64Array(this.#state.buffer)[0];
  }

  /**
   * Its place in its stream, as 16 `uint8` on `cpu`, which can be saved beside a model's weights.
   * @example
   * ```ts
   * console.log(sw.defaultGenerator.getState().shape); // [16]
   * ```
   * @throws {@link TensorError} while a function is traced, as under `vmap`.
   */
  getState(): Tensor<"uint8"> {
    const op = "getState";
    const data = { elements: new Uint8Array(this.#state.buffer), dtype: "uint8", borrowed: true } as const;
    return withValues(op, () => uploaded(op, data, denseLayout([STATE_BYTES]), "uint8", deviceNamed(op, "cpu")));
  }

  /**
   * Goes to the place that {@link getState} gave, as that tensor or as its `data()`, and returns the generator.
   * @example
   * ```ts
   * const generator = new sw.Generator();
   * const state = generator.getState();
   * const first = sw.randn([], { generator }).item();
   * console.log(sw.randn([], { generator: generator.setState(state) }).item() === first); // true
   * ```
   * @throws {@link TensorError} if `state` is not 16 bytes, or is a tensor on an asynchronous backend.
   */
  setState(state: Tensor | Uint8Array): this {
    const op = "setState";
    const isReadable = state instanceof Tensor && state.dtype === "uint8" && state.storage.device.synchronous;
    const bytes = isReadable ? download(op, state.check(op), "uint8") : state;
    if (bytes instanceof Uint8Array && bytes.length === STATE_BYTES) {
      return this.#restart(new Int32Array(Uint8Array.from(bytes).buffer));
    }
    throw new TensorError(op, `cannot read a state from ${show(state)}; give what getState gave, or await its data()`);
  }

  #restart(state: ArrayLike<number>): this {
    whenRun(() => this.#state.set(state));
    return this;
  }

  /** @internal The scalars of the next launch: what {@link block} reads, and then `others`. */
  next(others: readonly Value[]): Value[] {
    const state = this.#state;
    const scalars = [state[0], state[1], state[2], state[3], ...others];
    if (++state[2] === 0) state[3]++;
    return scalars;
  }
}

/**
 * The generator of calls that name neither a `generator` nor a `seed`.
 *
 * @example
 * ```ts
 * const state = sw.defaultGenerator.getState();
 * sw.rand([3]);
 * sw.defaultGenerator.setState(state); // as if nothing had been drawn
 * ```
 * @category Random
 */
export const defaultGenerator: Generator = new Generator();

/** The parsers of `SeedOptions`. */
export const SEEDING = {
  seed: optional(whole),
  generator: optional(parser<Generator>("a Generator", (value) => value instanceof Generator)),
};

/** How many scalars {@link block} reads. A program's own come after them. */
export const GENERATOR_SCALARS = 4;

/** Four random words of the cell that counter 0 numbers. Each `index` gives four others. */
export function block(index = 0): Expr[] {
  const [keyLow, keyHigh, launchLow, launchHigh] = upTo(GENERATOR_SCALARS).map((i) => scalar(i, "int32"));
  return philox([counter(0), constant(index, "int32"), launchLow, launchHigh], [keyLow, keyHigh]);
}

/** A block's words in runs of `length`. */
export function runsOf(length: number): Expr[][] {
  const words = block();
  return upTo(words.length / length).map((i) => words.slice(i * length, (i + 1) * length));
}

/** The standard normal or uniform floats that one block makes. */
export function floatsOf(normal: boolean, dtype: DType): Expr[] {
  return normal ? normals(block(), dtype) : runsOf(dtype === "float64" ? 2 : 1).map((run) => uniform(run, dtype));
}

/** The programs that store {@link floatsOf}. */
export const drawingFloats = memoize((normal: boolean, dtype: DType): MapProgram[] =>
  storing(floatsOf(normal, dtype), dtype),
);

/** The programs that store the first one, two, … of `values`, all made of one block. */
export function storing(values: readonly Expr[], dtype: DType): MapProgram[] {
  return values.map((_, last) => {
    const stored = values.slice(0, last + 1);
    return defineProgram({ kind: "map", inputs: [], outputs: stored.map(() => dtype), values: stored });
  });
}

/** The random launches of one call: from a generator that moves on at each run or, given a seed, always the same. */
export class Draws {
  readonly #call: Call;
  readonly #generator: Generator;
  readonly #repeats: boolean;

  constructor(call: Call, { seed, generator }: Parsed<typeof SEEDING>) {
    this.#call = call;
    this.#repeats = seed !== undefined;
    if (this.#repeats && generator) call.refuse("it was given a seed and a generator; give one of them");
    this.#generator = this.#repeats ? new Generator(seed) : (generator ?? defaultGenerator);
  }

  launch({ program, shape, inputs, outputs, counters, scalars: others = NONE, faults }: LaunchSpec): void {
    const generator = this.#generator;
    const scalars = this.#repeats ? generator.next(others) : [0, 0, 0, 0, ...others];
    const draw = this.#repeats ? undefined : () => generator.next(others);
    this.#call.launch({ program, shape, inputs, outputs, counters, scalars, faults, draw });
  }

  /**
   * Fills a new tensor with the programs of {@link storing}. Each value of a block goes to its own equal part of the
   * storage, which keeps stores dense, and a last block gives the few cells that are left.
   */
  fill(
    result: Tensor,
    programs: readonly MapProgram[],
    scalars?: readonly Value[],
    faults?: readonly string[],
  ): Tensor {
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
        faults,
      });
    const rest = result.numel % programs.length;
    const most = result.numel - rest;
    if (most > 0) part(programs.length, most / programs.length, 0);
    if (rest > 0) part(rest, 1, most);
    return result;
  }
}
