// Random bits as scalar expressions, and the numbers that are made of them. A word is an int32 read as unsigned.

import type { DType } from "../core/dtypes.js";
import type { Expr } from "./expr.js";
import { constant, select } from "./expr.js";
import { pointOnCircle } from "./functions/trigonometric.js";

/** Philox4x32-10, of Salmon, Moraes, Dror and Shaw: four random words from a counter of four and a key of two. */
export function philox(counter: readonly Expr[], key: readonly Expr[]): Expr[] {
  let [a, b, c, d] = counter;
  let [low, high] = key;
  for (let round = 0; round < 10; round++) {
    [a, b, c, d] = [
      c.mulHigh(0xcd9e8d57).xor(b).xor(low),
      c.mul(0xcd9e8d57),
      a.mulHigh(0xd2511f53).xor(d).xor(high),
      a.mul(0xd2511f53),
    ];
    [low, high] = [low.add(0x9e3779b9), high.add(0xbb67ae85)];
  }
  return [a, b, c, d];
}

/** The bits of precision of a float dtype. */
export function precisionOf(dtype: DType): number {
  return dtype === "float64" ? 53 : dtype === "float16" ? 11 : dtype === "bfloat16" ? 8 : 24;
}

/** A float from 0 up to 1 that `dtype` holds exactly, so that no store rounds it to 1. `float64` takes two words. */
export function uniform([first, second]: readonly Expr[], dtype: DType): Expr {
  const bits = precisionOf(dtype);
  if (bits <= 24)
    return first
      .shiftRightUnsigned(32 - bits)
      .cast("float32")
      .mul(2 ** -bits);
  const upper = first
    .shiftRightUnsigned(5)
    .cast("float64")
    .mul(2 ** -27);
  return upper.add(
    second
      .shiftRightUnsigned(6)
      .cast("float64")
      .mul(2 ** -53),
  );
}

/** A `float32` above 0 and at most 1, in finer steps near 0 than {@link uniform} takes. */
export function positive(word: Expr): Expr {
  return word
    .shiftRightUnsigned(1)
    .cast("float32")
    .add(0.5)
    .mul(2 ** -31);
}

/** Independent standard normal numbers by the Box–Muller transform: four of a block, or two `float64`. */
export function normals(words: readonly Expr[], dtype: DType): Expr[] {
  const pair = (height: Expr, turn: Expr): Expr[] => {
    const radius = height.apply("log").mul(-2).sqrt();
    return pointOnCircle(turn.sub(0.5)).map((coordinate) => radius.mul(coordinate));
  };
  if (dtype === "float64") return pair(uniform(words, dtype).add(2 ** -54), uniform(words.slice(2), dtype));
  return [0, 2].flatMap((i) => pair(positive(words[i]), uniform([words[i + 1]], "float32")));
}

/** `a·b + c + d` as its low and high words, which always hold it. */
function multiplyAdd(a: Expr, b: Expr, ...addends: Expr[]): [Expr, Expr] {
  let [low, high] = [a.mul(b), a.mulHigh(b)];
  for (const addend of addends) {
    low = low.add(addend);
    const carried = low.xor(2 ** 31).lt(addend.xor(2 ** 31));
    high = select(carried, high.add(1), high);
  }
  return [low, high];
}

/**
 * `floor(range · fraction)`, where `fraction` is the words after the point. All are least significant first. No result
 * is likelier than another by more than one part in 2^(32·words) / range.
 */
export function below(fraction: readonly Expr[], range: readonly Expr[]): Expr[] {
  let total: Expr[] = [];
  for (const word of fraction) {
    const sum: Expr[] = [];
    for (const [i, limb] of range.entries()) {
      sum.push(...multiplyAdd(word, limb, ...total.slice(i, i + 1), ...sum.splice(i)));
    }
    total = sum.slice(1);
  }
  return total;
}

/** The `int64` that has the first two of `words` as its low and high halves. */
export function joined([low, high = constant(0, "int32")]: readonly Expr[]): Expr {
  return low.cast("int64").and(0xffffffff).or(high.cast("int64").shiftLeft(32));
}
