// Whether tensors agree, exactly or within a tolerance.

import type { DType } from "../core/dtypes.js";
import { TensorError } from "../core/errors.js";
import { asFloat } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import { promoted } from "./complex/pointwise.js";
import { full } from "./creation.js";
import { elementwise } from "./framework/elementwise.js";
import type { AnyOperand, Operand } from "./framework/formula.js";
import type { Implementation, OperationInfo } from "./framework/methods.js";
import { involvesComplex, published } from "./framework/methods.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { Chosen, OutOptions } from "./framework/types.js";

/**
 * The options of {@link allclose}.
 * @category Options
 */
export interface Tolerances {
  /** The relative tolerance, which is multiplied by `|other|`; 1e-5 by default. */
  readonly rtol?: number | undefined;
  /** The absolute tolerance; 1e-8 by default. */
  readonly atol?: number | undefined;
  /** Whether NaN is close to NaN; by default it is not. */
  readonly equalNan?: boolean | undefined;
}

/**
 * The options of {@link isclose}.
 * @category Options
 */
export interface IscloseOptions<E extends DType = DType> extends Tolerances, OutOptions<E> {}

const tolerance = arg.parser<number>("a number of at least 0", (value) => typeof value === "number" && value >= 0);

const TOLERANCES = {
  rtol: arg.optional(tolerance, 1e-5),
  atol: arg.optional(tolerance, 1e-8),
  equalNan: arg.optional(arg.flag, false),
};

const within: (x: Operand, other: Operand, options: Tolerances) => Tensor<"bool"> = elementwise({
  name: "isclose",
  operands: ["x", "other"],
  factors: ["rtol", "atol"],
  settings: { equalNan: arg.optional(arg.flag) },
  dtype: asFloat,
  compares: true,
  formula({ x, other, rtol, atol, equalNan }) {
    const gap = x.sub(other).abs();
    const isClose = x.eq(other).or(
      gap.lt(Infinity).and(
        gap.le(
          other
            .abs()
            .mul(rtol ?? 0)
            .add(atol ?? 0),
        ),
      ),
    );
    return equalNan ? isClose.or(x.isNaN().and(other.isNaN())) : isClose;
  },
});

function areClose(left: AnyOperand, right: AnyOperand, tolerances: Required<Tolerances>): Tensor<"bool"> {
  if (!involvesComplex(left) && !involvesComplex(right)) return within(left as Operand, right as Operand, tolerances);
  const [x, other] = promoted("isclose", left, right);
  const { rtol, atol, equalNan } = tolerances;
  const gap = x.sub(other).abs();
  const isClose = gap.le(other.abs().mul(rtol).add(atol)).logicalAnd(gap.isfinite()).logicalOr(x.eq(other));
  return equalNan ? isClose.logicalOr(x.isnan().logicalAnd(other.isnan())) : isClose;
}

/**
 * Whether `|x − other| ≤ atol + rtol·|other|`. An infinity is close only to itself.
 *
 * @example
 * ```ts
 * console.log(sw.isclose(sw.tensor([1, 1.5]), 1.01, { atol: 0.1 }).toArray()); // [true, false]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast, or a tolerance is negative.
 * @category Elementwise
 */
export const isclose: <E extends DType = "bool">(
  x: AnyOperand,
  other: AnyOperand,
  options?: IscloseOptions<E>,
) => Tensor<Chosen<E>> = operation({
  name: "isclose",
  positional: { x: arg.anyOperand, other: arg.anyOperand },
  options: TOLERANCES,
  out: true,
  compares: true,
  run: ({ x, other, ...tolerances }) => areClose(x, other, tolerances),
  gradient: {},
});

/** Declares an operation that answers with what `read` makes of one truth value. */
type Question = (name: string, read: (answer: Tensor<"bool">) => unknown) => Implementation;

const sameCells: Question = (name, read) =>
  operation({
    name,
    positional: { x: arg.anyTensor, other: arg.anyTensor },
    run: ({ x, other }) => read(x.isSameSizeAs(other) ? x.eq(other).all() : full([], false, { backend: x.backend })),
  });

const closeCells: Question = (name, read) =>
  operation({
    name,
    positional: { x: arg.anyOperand, other: arg.anyOperand },
    options: TOLERANCES,
    run: ({ x, other, ...tolerances }) => read(areClose(x, other, tolerances).all()),
  });

function answeredNow(name: string, question: Question): Implementation {
  const ask = question(name, (answer) => {
    if (answer.storage.device.synchronous) return answer.item();
    throw new TensorError(name, `the backend "${answer.backend}" is asynchronous; use await ${name}Async(…)`);
  });
  return published(recordFor(name), ask);
}

function answeredLater(name: string, question: Question): Implementation {
  const ask = question(name, (answer) => answer.itemAsync());
  return published(recordFor(name), async (...args: unknown[]) => ask(...args)) as Implementation;
}

const recordFor = (name: string): OperationInfo => ({ name, parameters: ["x", "other"], differentiable: false });

/**
 * Whether `x` and `other` have the same shape and the same values. NaN equals nothing.
 *
 * @example
 * ```ts
 * console.log(sw.equal(sw.tensor([1, 2]), sw.arange(1, 3))); // true
 * ```
 * @throws {@link TensorError} if the tensors are on different backends or on an asynchronous one, and inside
 * `compile`.
 * @category Elementwise
 */
export const equal: (x: Tensor, other: Tensor) => boolean = answeredNow("equal", sameCells);

/**
 * Like {@link equal}, on any backend.
 *
 * @example
 * ```ts
 * console.log(await sw.equalAsync(sw.tensor([1, 2]), sw.ones([2]))); // false
 * ```
 * @throws {@link TensorError} if the tensors are on different backends, and inside `compile`.
 * @category Elementwise
 */
export const equalAsync: (x: Tensor, other: Tensor) => Promise<boolean> = answeredLater("equalAsync", sameCells);

/**
 * Whether {@link isclose} holds in every cell.
 *
 * @example
 * ```ts
 * console.log(sw.allclose(sw.tensor([0.1, 0.2]).sum(), 0.3)); // true
 * ```
 * @throws {@link TensorError} in the same cases as `isclose`, on an asynchronous backend, and inside `compile`.
 * @category Elementwise
 */
export const allclose: (x: AnyOperand, other: AnyOperand, options?: Tolerances) => boolean = answeredNow(
  "allclose",
  closeCells,
);

/**
 * Like {@link allclose}, on any backend.
 *
 * @example
 * ```ts
 * console.log(await sw.allcloseAsync(sw.tensor([1, 2]), 1, { atol: 1 })); // true
 * ```
 * @throws {@link TensorError} in the same cases as `isclose`, and inside `compile`.
 * @category Elementwise
 */
export const allcloseAsync: (x: AnyOperand, other: AnyOperand, options?: Tolerances) => Promise<boolean> =
  answeredLater("allcloseAsync", closeCells);
