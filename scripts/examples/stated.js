// Holds what an example prints against what its comment says.

import { inspect } from "node:util";

const TOKEN = /-?\d+(?:\.\d+)?(?:e[-+]?\d+)?(?:n|…)?|\w+|[^\s"']/g;

function tokensOf(text) {
  return text.replace(/(?<=Array|Map|Set)\(\d+\)/g, "").match(TOKEN) ?? [];
}

function isSame(printed, stated) {
  if (stated.endsWith("…")) return printed.startsWith(stated.slice(0, -1));
  return printed === stated || Math.fround(Number(stated)) === Number(printed);
}

/**
 * Throws unless `console.log(...values)` prints `stated`, spaces and quotes aside. There a `float32` may be given by
 * its shortest form, any number by its first digits and "…", and prose may follow after a colon.
 */
export function checkStated(stated, ...values) {
  const show = (value) => (typeof value === "string" ? value : inspect(value, { depth: null, breakLength: Infinity }));
  const text = values.map(show).join(" ");
  const [printed, expected] = [tokensOf(text), tokensOf(stated)];
  const ends = (expected[printed.length] ?? ":") === ":";
  if (ends && printed.every((token, i) => isSame(token, expected[i] ?? "nothing"))) return;
  throw new Error(`it prints ${text}, but says ${stated}`);
}
