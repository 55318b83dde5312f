// Every node of an expression is a whole tensor, and a loop may be far larger than its operands. So loops are cut up.

import type { Cursor, Kernel, KernelKind, KernelOf } from "../../../plugin.js";
import { countOf } from "../../../plugin.js";
import type { TensorBuffer } from "../buffer.js";
import { type Engine, type Flat, rowMajor } from "../engine.js";

/** A kernel that the backend has accepted. */
export type Launch<K extends KernelKind> = KernelOf<K, TensorBuffer>;

/** `kernel` for `size` steps along `dim`, from `start` on. */
function narrow<K extends Kernel<TensorBuffer>>(kernel: K, dim: number, start: number, size: number): K {
  const moved = <C extends Cursor>(cursor: C): C => ({
    ...cursor,
    offset: cursor.offset + start * cursor.strides[dim],
  });
  const { shape, inputs, outputs, counters } = kernel;
  return {
    ...kernel,
    shape: shape.with(dim, size),
    inputs: inputs.map(moved),
    outputs: outputs.map(moved),
    counters: counters.map(moved),
  };
}

/** The two halves of `kernel` along `dim`. */
export function halves<K extends Kernel<TensorBuffer>>(kernel: K, dim: number): [K, K] {
  // A power of two first, so that most pieces have one size and need no padding.
  const first = 2 ** (Math.ceil(Math.log2(kernel.shape[dim])) - 1);
  return [narrow(kernel, dim, 0, first), narrow(kernel, dim, first, kernel.shape[dim] - first)];
}

/** The dim along which a kernel must be cut to hold at most `cells` at once, or −1. */
export type Cut = (kernel: Kernel<TensorBuffer>, cells: number) => number;

const outermost: Cut = ({ shape, inner }, cells) =>
  countOf(shape) > cells ? shape.slice(0, shape.length - inner).findIndex((size) => size > 1) : -1;

/** Runs `visit` in a scope on each piece of `kernel`. */
export function eachPiece<K extends Kernel<TensorBuffer>>(
  engine: Engine,
  kernel: K,
  visit: (piece: K) => void,
  cut = outermost,
): void {
  const dim = cut(kernel, engine.pieceCells);
  if (dim < 0) engine.scope(() => visit(kernel));
  else for (const half of halves(kernel, dim)) eachPiece(engine, half, visit, cut);
}

/** `rows` rows of equal length, each made `width` long with `filler`. */
export function padRows(engine: Engine, flat: Flat, rows: number, width: number, filler: number): Flat {
  const shape = [rows, flat.shape[0] / rows];
  if (shape[1] === width) return flat;
  const padded = engine.full(flat.dtype, rows * width, filler);
  engine.copy(rowMajor(padded, [rows, width]), rowMajor(flat, shape), shape);
  return padded;
}
