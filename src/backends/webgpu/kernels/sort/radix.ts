// A radix sort, for long rows: a pass for each byte of the keys, from the least significant. A record is a `vec2u` of
// one word of the key and the value's position, so that moving it is one store.

import { memoize } from "../../../../plugin.js";
import type { Plan } from "../../runtime/plan.js";
import type { Slot } from "../../wgsl/module.js";
import type { Shader } from "../../wgsl/shader.js";
import { type Distribution, distribution } from "./distribution.js";
import { keyAt, keyBits, type Sort, sizesOf } from "./keys.js";

export const RECORD_BYTES = 8;

/** Where a pass finds its records. Half way through an `int64`, they are refilled with the keys' high words. */
type Origin = "input" | "records" | "refilled";

const inRow = (shader: Shader, index: string): string => `row * ${shader.size(shader.rank - 1)} + ${index}`;

function recordOf(shader: Shader, origin: Origin): string {
  if (origin === "input") return `vec2u(word_from(${keyAt(shader, "position")}, 0u), position)`;
  const stored = `${shader.scratch(1, "vec2u")}[${inRow(shader, "position")}]`;
  return origin === "records" ? stored : `vec2u(word_from(${keyAt(shader, `${stored}.y`)}, 32u), ${stored}.y)`;
}

/** The last pass stores positions alone. */
const passOf = memoize(
  (origin: Origin, isLast: boolean): Distribution =>
    distribution({
      read: (shader) => /* wgsl */ `
        let record = ${recordOf(shader, origin)};
        let digit = (record.x >> ${shader.arg("shift")}) & 0xffu;`,
      write: (shader) =>
        `${shader.scratch(2, isLast ? "u32" : "vec2u")}[${inRow(shader, "place")}] = record${isLast ? ".y" : ""};`,
    }),
);

/** The positions of each row's values in sorted order, as a dense array. */
export function sortByRadix(plan: Plan, kernel: Sort): Slot {
  const { rows, length } = sizesOf(kernel);
  const bits = keyBits(kernel.program.inputs[0]);
  let [from, to] = [0, 1].map(() => plan.scratch("int64", rows * length));
  for (let bit = 0; bit < bits; bit += 8) {
    const origin = bit === 0 ? "input" : bit === 32 ? "refilled" : "records";
    passOf(origin, bit + 8 === bits)(plan, kernel, { shift: bit % 32 }, [from, to]);
    [from, to] = [to, from];
  }
  return from;
}
