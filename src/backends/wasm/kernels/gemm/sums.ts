// What the product kernels share: reading factors, adding up their products, and storing the sums.

import type { DType, Expr, GemmProgram, ValueType } from "../../../../plugin.js";
import { DTYPES, isFloat, load, scalar } from "../../../../plugin.js";
import type { Arguments } from "../../arguments.js";
import type { Int, Local, V128 } from "../../assembler/index.js";
import {
  block,
  f32x4,
  f64x2,
  i32,
  i32x4,
  i64x2,
  local,
  loop,
  multiplyAdd,
  times,
  v128,
} from "../../assembler/index.js";
import type { Run, Span } from "../../vector/access.js";
import { loadRun } from "../../vector/access.js";
import { Emitter } from "../../vector/emitter.js";
import type { Vector } from "../../vector/lanes.js";
import { registersFor, widen, widthOf } from "../../vector/lanes.js";
import { halfWidener } from "./halves.js";

/** The most terms that a float sum takes one after another. Longer sums are sums of such sums, so as not to drift. */
export const RUN_TERMS = 256;

const UNROLL = 4;

const SHAPES = { bool: i32x4, int32: i32x4, int64: i64x2, float32: f32x4, float64: f64x2 };

/** The bytes of one of the program's sums. */
export const sumWidthOf = ({ outputs }: GemmProgram): number => widthOf(DTYPES[outputs[0]].valueType);

/** Stores a vector of sums in the cells of `out`, with those of `c`. */
export type Finish = (sums: Vector, c: Run, out: Run, span: Span) => void;

/** Runs `takeStep` `depth` times, which is at least once. It counts from 0 again each time that `advance` has run. */
export function forSteps(depth: Int, takeStep: (step: number) => void, advance: (steps: number) => void): void {
  // Leaving after any step needs no second loop for the rest. It also stops V8 before 13
  // from loading the factors of all the steps first, for which there are too few registers.
  const left = local(depth);
  block((done) =>
    loop((again) => {
      for (let step = 0; step < UNROLL; step++) {
        if (step > 0) done(i32.eq(left, step));
        takeStep(step);
      }
      advance(UNROLL);
      left.add(-UNROLL);
      again(left);
    }),
  );
}

/** The arithmetic of one program, in one function. Make it at the function's start. */
export class Sums {
  /** The type that sums are kept in, and the bytes of one. */
  readonly type: ValueType;
  readonly width: number;
  readonly add: (a: V128, b: V128) => V128;
  readonly #program: GemmProgram;
  readonly #args: Arguments;
  readonly #decoder: Emitter;
  readonly #inputs: readonly Expr[][];
  readonly #widenHalves: ((bits: V128) => Vector) | undefined;

  constructor(program: GemmProgram, args: Arguments) {
    this.type = DTYPES[program.outputs[0]].valueType;
    this.width = widthOf(this.type);
    this.add = SHAPES[this.type].add;
    this.#program = program;
    this.#args = args;
    this.#decoder = new Emitter(program, args);
    this.#inputs = program.inputs.map((dtype, input) => [load(input, dtype).cast(this.type)]);
    if (program.inputs.includes("float16")) this.#widenHalves = halfWidener();
  }

  /** Variables for `lanes` empty sums. */
  zeros(lanes: number): Local<"v128">[] {
    return times(registersFor(lanes, this.width), () => local(v128.zero));
  }

  /** A run of input number `input`, in the type of the sums. */
  load(input: number, run: Run, span: Span): Vector {
    const { inputs } = this.#program;
    const dtype = inputs[input];
    if (this.#widenHalves && dtype === "float16" && span.lanes >= 8)
      return loadRun(run, 2, span).flatMap(this.#widenHalves);
    if (isFloat(this.type) && dtype !== this.type)
      return this.#decoder.evaluate(this.#inputs[input], { ...span, runs: inputs.map(() => run) })[0];
    const { bytes, signed } = DTYPES[dtype];
    return widen(loadRun(run, bytes, span), span.lanes, bytes, this.width, signed);
  }

  /** Consecutive elements that already have the type of the sums, `offset` bytes past `at`. */
  row(at: Int, lanes: number, offset: number): Vector {
    return times(registersFor(lanes, this.width), (r) => local(v128.load(at, offset + 16 * r)));
  }

  /** One such element, in every lane. */
  splat(at: Int, offset: number): Vector {
    return [local((this.width === 4 ? v128.load32_splat : v128.load64_splat)(at, offset))];
  }

  /** `sums += a·b`. An `a` of fewer registers repeats. */
  accumulate(sums: readonly Local<"v128">[], a: Vector, b: Vector): void {
    const shape = SHAPES[this.type];
    for (const [r, sum] of sums.entries()) {
      const factor = a[r % a.length];
      sum.set("sqrt" in shape ? multiplyAdd(shape, factor, b[r], sum) : shape.add(shape.mul(factor, b[r]), sum));
    }
  }

  /**
   * What stores `alpha·sums + beta·C` in the output or, if it `resumes` a sum, `alpha·sums` plus the output.
   * Alpha and beta are loaded at the place where this is called.
   */
  finisher(resumes = false): Finish {
    const { type } = this;
    const { inputs, outputs, quantized } = this.#program;
    const addend: DType | undefined = resumes ? outputs[0] : (quantized ? inputs.slice(0, -1) : inputs)[2];
    const emitter = new Emitter({ inputs: [type, addend ?? type], outputs }, this.#args);
    const scaled = load(0, type).mul(scalar(0, type));
    const roots = [addend ? scaled.add(resumes ? load(1, addend) : load(1, addend).mul(scalar(1, type))) : scaled];
    return (sums, c, out, { lanes, active }) =>
      emitter.store(roots, { lanes, active, runs: [out, resumes ? out : c, out], loaded: [sums] });
  }
}
