// The choices that hold for the whole program: the default float dtype, and how tensors print.

import { isTracing } from "../core/context.js";
import type { DType } from "../core/dtypes.js";
import { TensorError } from "../core/errors.js";
import type { PrintOptions } from "../core/print.js";
import { printing } from "../core/print.js";
import { settings } from "../core/settings.js";
import { upTo } from "../views/shape.js";
import { bitsOf } from "./dtypes.js";
import * as arg from "./framework/parsers.js";

/**
 * Sets the default float dtype, which is `float32` at first. `tensor` gives it to plain numbers, functions such as
 * `zeros` and `rand` use it, and so do operations such as `sqrt` and `div` when they make floats of integers.
 * TypeScript cannot follow the change, and goes on inferring `float32`.
 *
 * @example
 * ```ts
 * sw.setDefaultDtype("float64");
 * console.log(sw.tensor(0.1).item()); // 0.1
 * sw.setDefaultDtype("float32");
 * ```
 * @throws {@link TensorError} if the dtype is not a float, and while a function is traced, as under `vmap`.
 * @category Data types
 */
export function setDefaultDtype(dtype: DType): void {
  const op = "setDefaultDtype";
  bitsOf(op, dtype, "float");
  if (dtype === settings.defaultFloat) return;
  if (isTracing()) throw new TensorError(op, "a traced function cannot change it; do so outside");
  settings.defaultFloat = dtype;
  settings.epoch++;
}

/**
 * The dtype that {@link setDefaultDtype} chose.
 *
 * @example
 * ```ts
 * console.log(sw.getDefaultDtype()); // "float32"
 * ```
 * @category Data types
 */
export function getDefaultDtype(): DType {
  return settings.defaultFloat;
}

const count = arg.optional(arg.parser("a number of at least 0", (value) => typeof value === "number" && value >= 0));
const PRINT_OPTIONS = {
  precision: arg.optional(arg.parser("a whole number from 0 to 100", (value) => upTo(101).includes(value as number))),
  threshold: count,
  edgeitems: arg.optional(arg.atLeast(1)),
  linewidth: count,
  sciMode: arg.optional(arg.parser("true, false or null", (value) => value === null || typeof value === "boolean")),
};

/**
 * Changes how `toString` and `console.log` show tensors. Options that are left out stay as they are. It returns all of
 * them as they were, for a later call to restore.
 *
 * @example
 * ```ts
 * const before = sw.setPrintoptions({ precision: 2 });
 * console.log(`${sw.tensor(Math.PI)}`.slice(0, 12)); // "Tensor(3.14,"
 * sw.setPrintoptions(before);
 * ```
 * @throws {@link TensorError} if an option is unknown or out of range.
 * @category Reading
 */
export function setPrintoptions(options: PrintOptions): {
  readonly [K in keyof PrintOptions]-?: Exclude<PrintOptions[K], undefined>;
} {
  const before = { ...printing };
  for (const [name, value] of Object.entries(arg.parseOptions("setPrintoptions", PRINT_OPTIONS, options))) {
    if (value !== undefined) Object.assign(printing, { [name]: value });
  }
  return before;
}
