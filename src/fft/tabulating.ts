// Vectors of floats that follow from their indices, such as windows.

import { isFloat } from "../core/dtypes.js";
import { settings } from "../core/settings.js";
import { checkBytes } from "../core/storage.js";
import type { Tensor } from "../core/tensor.js";
import { tensor } from "../index.js";
import type { CREATION } from "../ops/framework/making.js";
import { make } from "../ops/framework/making.js";
import * as arg from "../ops/framework/parsers.js";
import { checkLimits } from "../views/shape.js";

export const finite: arg.Parser<number> = arg.parser("a finite number", Number.isFinite);

/** `count` floats, which are worked out in doubles on the host and rounded once. */
export function tabulated(
  op: string,
  count: number,
  options: arg.Parsed<typeof CREATION>,
  valueAt: (i: number) => number,
): Tensor<never> {
  return make(op, options, (call, dtype = settings.defaultFloat) => {
    if (!isFloat(dtype)) call.refuse(`its values are not whole, so they cannot be ${dtype}; give a float dtype`);
    checkLimits(op, [count]);
    const values = new Float64Array(checkBytes(op, dtype, count));
    for (let i = 0; i < count; i++) values[i] = valueAt(i);
    return tensor(values, { dtype });
  }) as Tensor<never>;
}
