// New parameters, with PyTorch's initial distributions.

import type { DType } from "../../core/dtypes.js";
import type { Tensor } from "../../core/tensor.js";
import { full } from "../../ops/creation.js";
import { getDefaultDtype } from "../../ops/defaults.js";
import { uniform } from "../../ops/distributions.js";
import * as arg from "../../ops/framework/parsers.js";
import type { Shape } from "../../views/shape.js";

/**
 * The dtype and backend of a module's parameters.
 * @category Options
 */
export interface ParameterOptions {
  /** A float dtype; by default the one from `getDefaultDtype`. */
  readonly dtype?: DType | undefined;
  /** The name of a backend that has started; by default the one that `setBackend` chose. */
  readonly backend?: string | undefined;
}

export const PARAMETERS = {
  dtype: arg.optional(arg.oneOf<DType>("float16", "bfloat16", "float32", "float64")),
  backend: arg.optional(arg.text),
};
export const BIAS = { bias: arg.optional(arg.flag, true) };

/** A size that a constructor is given. */
export const size: arg.Parser<number> = arg.atLeast(0);

/** A parameter that is uniform within `±1 / √fanIn`. */
export function uniformParameter(shape: Shape, fanIn: number, { dtype, backend }: ParameterOptions): Tensor {
  const bound = fanIn > 0 ? 1 / Math.sqrt(fanIn) : 0;
  return uniform(-bound, bound, shape, { dtype: dtype ?? getDefaultDtype(), backend, requiresGrad: true });
}

export function constantParameter(shape: Shape, value: number, { dtype, backend }: ParameterOptions): Tensor {
  return full(shape, value, { dtype: dtype ?? getDefaultDtype(), backend, requiresGrad: true });
}
