// What the body of an operation works with.

import { context } from "../../core/context.js";
import type { Launch, Region } from "../../core/dispatch.js";
import { copy, launch } from "../../core/dispatch.js";
import type { DType } from "../../core/dtypes.js";
import { isInexact } from "../../core/dtypes.js";
import { TensorError } from "../../core/errors.js";
import type { Storage } from "../../core/storage.js";
import { Tensor } from "../../core/tensor.js";
import { tensorsIn } from "../../core/tree.js";
import type { Cursor, Operand } from "../../kernels/kernel.js";
import { NONE } from "../../kernels/kernel.js";
import { denseLayout } from "../../views/layout.js";
import type { Shape } from "../../views/shape.js";
import { uninitialized } from "./fresh.js";
import { checkShape, checkTogether } from "./writes.js";

/** A {@link Launch} in which what is empty may be left out. */
export interface LaunchSpec extends Partial<Omit<Launch, "faults">> {
  readonly program: Launch["program"];
  readonly shape: Shape;
  readonly outputs: Launch["outputs"];
  /** The cause and remedy of each fault of the program, from fault 1 on. */
  readonly faults?: readonly string[];
}

/** One call of an operation. Whatever its body makes and does not return is released when it ends. */
export class Call {
  readonly op: string;
  /** The tensor that the user wants the result in: `x` in place, or `out`. */
  target: Tensor | undefined = undefined;
  /** Whether an argument needs a gradient. */
  tracked = false;
  /** Its first tensor. */
  first: Tensor | undefined = undefined;
  /** What its own launches wrote while gradients were being recorded. No node knows of those. */
  readonly #unrecorded: Storage[] = [];

  constructor(op: string) {
    this.op = op;
  }

  /** Takes note of an argument. New tensors go where the first tensor is, and the others must be there too. */
  admit(argument: unknown): void {
    if (argument instanceof Tensor) {
      if (this.first !== undefined) checkTogether(this.op, this.first, argument);
      else context.device = argument.storage.device;
      this.first ??= argument;
      if (argument.edge !== undefined) this.tracked = context.gradEnabled;
    } else if (Array.isArray(argument) && argument[0] instanceof Tensor) {
      for (const item of argument) this.admit(item);
    }
  }

  /** Refuses the call. `reason` gives the cause, with shapes or values, and after a semicolon the remedy. */
  refuse(reason: string): never {
    throw new TensorError(this.op, reason);
  }

  /** Returns `result`, unless a launch computed it of a tracked tensor with no rule: its gradient would be lost. */
  checkRecorded<R>(result: R): R {
    const isLost = (x: Tensor): boolean =>
      isInexact(x.dtype) && !x.requiresGrad && this.#unrecorded.includes(x.storage);
    if (this.#unrecorded.length === 0 || !tensorsIn(result).some(isLost)) return result;
    return this.refuse("it has no gradient rule, but an argument requires a gradient; detach that, or use noGrad");
  }

  /** A new tensor with any contents, whose dims lie in memory as in `order`; row-major by default. */
  empty(shape: Shape, dtype: DType, order?: readonly number[]): Tensor {
    return uninitialized(this.op, denseLayout(shape, order), dtype);
  }

  /** Where the last launch puts the result: the target if that takes no cast, or else a new tensor. */
  output(shape: Shape, dtype: DType, order?: readonly number[]): Tensor {
    const { target } = this;
    if (target === undefined) return this.empty(shape, dtype, order);
    checkShape(this.op, target, shape);
    return target.dtype === dtype ? target : this.empty(shape, dtype, order);
  }

  /** A tensor that starts as `x` and becomes the result: `x` itself in place, and otherwise a copy. */
  editable(x: Tensor): Tensor {
    if (x === this.target) return x;
    const result = this.empty(x.layout.shape, x.dtype);
    copy(this.op, result, x);
    return result;
  }

  launch({
    program,
    shape,
    inner = 0,
    inputs = NONE,
    outputs,
    counters = NONE,
    scalars = NONE,
    faults,
    draw,
  }: LaunchSpec): void {
    if (this.tracked && context.gradEnabled) this.#unrecorded.push(...outputs.map(({ buffer }) => buffer));
    const reports = faults?.map((reason) => ({ operation: this.op, reason }));
    launch(this.op, { program, shape, inner, inputs, outputs, counters, scalars, faults: reports, draw });
  }
}

/** `region` as an operand that steps by `strides` through the loop, and whose dims `lookup` an expression indexes. */
export function stepping(
  { storage, layout }: Region,
  strides: readonly number[],
  lookup?: readonly number[],
): Operand<Storage> {
  const axes = lookup?.map((dim) => ({ size: layout.shape[dim], stride: layout.strides[dim] }));
  return { buffer: storage, offset: layout.offset, strides, lookup: axes ?? NONE };
}

/** A counter that is `start` plus the cell's index along `dim` of a loop over `shape`. */
export function counterAlong(shape: Shape, dim: number, start = 0): Cursor {
  return { offset: start, strides: shape.map((_, d) => (d === dim ? 1 : 0)) };
}
