// The choices that a user makes once for the whole program.

import type { DType } from "./dtypes.js";

/** The settings that decide what an operation computes. */
export const settings: {
  /** The dtype of a float that nothing else gives one. */
  defaultFloat: DType;
  /** Counts changes. A cache of programs or plans holds only while this stays the same. */
  epoch: number;
} = { defaultFloat: "float32", epoch: 0 };
