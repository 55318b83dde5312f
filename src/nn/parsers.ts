import * as arg from "../ops/framework/parsers.js";

/** A number for which `accepts` holds. */
export function numberWhere(expected: string, accepts: (value: number) => boolean): arg.Parser<number> {
  return arg.parser(expected, (value) => typeof value === "number" && accepts(value));
}

export const probability: arg.Parser<number> = numberWhere("from 0 to 1", (p) => p >= 0 && p <= 1);
export const nonNegative: arg.Parser<number> = numberWhere(
  "a finite number of at least 0",
  (x) => x >= 0 && x < Infinity,
);
export const positive: arg.Parser<number> = numberWhere("a finite number above 0", (x) => x > 0 && x < Infinity);
