// The three kinds of transform, and how one over several dims is a transform along each in turn.

import type { Shape } from "../views/shape.js";
import { replaced } from "../views/shape.js";

/** Complex to complex, real to half spectrum, or half spectrum to real. */
export type Kind = "complex" | "toHalf" | "fromHalf";

/** A transform over `dims`, which do not count the dim of the planes. The last of them is the one that is halved. */
export interface Transform {
  readonly kind: Kind;
  readonly dims: readonly number[];
  /** Whether the exponent is `+2πi·jk/n` rather than `−2πi·jk/n`. */
  readonly inverse: boolean;
  /** The length of the signal along the last of `dims`, which a half spectrum's does not tell. */
  readonly length: number;
}

/** The number of bins in the half spectrum of `length` samples. */
export const binsOf = (length: number): number => Math.floor(length / 2) + 1;

/** The shape of the result for an input of `shape`. Complex ones are planes. */
export function resultShape({ kind, dims, length }: Transform, shape: Shape): Shape {
  const halved = dims[dims.length - 1];
  if (kind === "toHalf") return [2, ...replaced(shape, halved, binsOf(length))];
  return kind === "fromHalf" ? replaced(shape.slice(1), halved, length) : shape;
}

/** The transforms along one dim that make up `transform`, in order. */
export function passesOf({ kind, dims }: Transform): { kind: Kind; dim: number }[] {
  const passes = dims.map((dim, i) => ({ kind: i === dims.length - 1 ? kind : "complex", dim }) as const);
  return kind === "fromHalf" ? passes : passes.toReversed();
}
