// What the product kernels share: reading factors, adding up their products, and storing the sums.

import type { DType, Expr, GemmProgram, ValueType } from "../../../../plugin.js";
import { DTYPES, isHalf, load, scalar } from "../../../../plugin.js";
import type { Arguments } from "../../arguments.js";
import type { Int, Local, V128 } from "../../assembler/index.js";
import { f32x4, f64x2, i32x4, i64x2, local, multiplyAdd, times, v128 } from "../../assembler/index.js";
import type { Run, Span } from "../../vector/access.js";
import { loadRun } from "../../vector/access.js";
import { Emitter } from "../../vector/emitter.js";
import type { Vector } from "../../vector/lanes.js";
import { registersFor, widen, widthOf } from "../../vector/lanes.js";

/** The most terms that a float sum takes one after another. Longer sums are sums of such sums, so as not to drift. */
export const RUN_TERMS = 256;

const SHAPES = { bool: i32x4, int32: i32x4, int64: i64x2, float32: f32x4, float64: f64x2 };

/** The bytes of one of the program's sums. */
export const sumWidthOf = ({ outputs }: GemmProgram): number => widthOf(DTYPES[outputs[0]].valueType);

/** Stores a vector of sums in the cells of `out`, with those of `c`. */
export type Finish = (sums: Vector, c: Run, out: Run, span: Span) => void;

/** The arithmetic of one program, in one function. Make it at the function's start. */
export class Sums {
  /** The type that sums are kept in, and the bytes of one. */
  readonly type: ValueType;
  readonly width: number;
  readonly add: (a: V128, b: V128) => V128;
  readonly #program: GemmProgram;
  readonly #args: Arguments;
  readonly #decoder: Emitter;
  readonly #factor: readonly Expr[];

  constructor(program: GemmProgram, args: Arguments) {
    this.type = DTYPES[program.outputs[0]].valueType;
    this.width = widthOf(this.type);
    this.add = SHAPES[this.type].add;
    this.#program = program;
    this.#args = args;
    this.#decoder = new Emitter(program, args);
    this.#factor = [load(0, program.inputs[0])];
  }

  /** Variables for `lanes` empty sums. */
  zeros(lanes: number): Local<"v128">[] {
    return times(registersFor(lanes, this.width), () => local(v128.zero));
  }

  /** A run of either factor, in the type of the sums. */
  load(run: Run, span: Span): Vector {
    const [dtype] = this.#program.inputs;
    if (isHalf(dtype)) return this.#decoder.evaluate(this.#factor, { ...span, runs: [run] })[0];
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
    const { inputs, outputs } = this.#program;
    const addend: DType | undefined = resumes ? outputs[0] : inputs[2];
    const emitter = new Emitter({ inputs: [type, addend ?? type], outputs }, this.#args);
    const scaled = load(0, type).mul(scalar(0, type));
    const roots = [addend ? scaled.add(resumes ? load(1, addend) : load(1, addend).mul(scalar(1, type))) : scaled];
    return (sums, c, out, { lanes, active }) =>
      emitter.store(roots, { lanes, active, runs: [out, resumes ? out : c, out], loaded: [sums] });
  }
}
