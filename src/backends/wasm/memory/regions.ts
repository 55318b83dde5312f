// The fixed addresses at the bottom of memory.

/** Kernels may read, but not write, this many bytes before and after any buffer. */
export const MARGIN = 256;

/** Always zero, for a margin on either side: where a load goes whose index is out of range. */
export const ZEROS = MARGIN;
/** The number of the fault that a guard raised, or 0. */
export const FAULT = 2 * MARGIN;
/** The address of the launch's workspace, and then where each of its cursors starts. */
export const STARTS = 8 * 1024;
/** The launch's scalars, in 8 bytes each: a bigint as an `i64`, and any number as an `f64`. */
export const SCALARS = 24 * 1024;
/** The launch's sizes and strides. */
export const GEOMETRY = 56 * 1024;
/** Where buffers begin. */
export const HEAP = 512 * 1024;
