// Dot products with a quantized weight, in integers, which take half the instructions that floats do. Each 32 cells of
// a row of A are first rounded to 16 bits, in units of a power of two that the greatest of them sets. That moves a cell
// by at most 2⁻¹⁴ of the greatest, where the weight's own rounding is 2⁻⁸ at best.

import type { GemmProgram, Quantization } from "../../../../plugin.js";
import type { Arguments } from "../../arguments.js";
import type { Local, V128 } from "../../assembler/index.js";
import { f32x4, i16x8, i32, i32x4, local, repeat, shuffle, times, v128 } from "../../assembler/index.js";
import type { Step } from "../../vector/access.js";
import { splatConstant } from "../../vector/lanes.js";
import type { Sums } from "./sums.js";

/** The cells that share a unit, and the bytes of four vectors of their integers and one of that unit. */
const SPAN = 32;
const SPAN_BYTES = 80;

/** The scratch memory for so many rounded `rows` of `k` cells. */
export function roundedBytes(rows: number, k: number): number {
  return (rows * k * SPAN_BYTES) / SPAN;
}

/** Rounds the `rows` of A into `scratch`, span by span, in the order in which the weight's fields come. */
export function roundRows(
  sums: Sums,
  { bits }: Quantization,
  args: Arguments,
  step: Step,
  rows: readonly Local[],
  scratch: Local,
): void {
  // The unit of `least` is the smallest normal float. Adding `shifter` leaves the nearest integer in a float's low bits.
  const [exponent, least, toUnit, greatest, shifter] = [Infinity, 2 ** -112, 2 ** -14, 2 ** 15 - 1, 1.5 * 2 ** 23].map(
    (value) => local(splatConstant(value, "float32")),
  );
  const [to, stride, fields] = [local(scratch), local(args.strides(0)[0]), 16 / bits];
  repeat(i32.div_u(args.size(0), SPAN), () => {
    for (const at of rows) {
      const cells = times(SPAN / 4, () => {
        const [four] = sums.load(0, { at, step, stride }, { lanes: 4 });
        at.add(i32.shl(stride, 2));
        return four;
      });
      // An infinity or a NaN makes the unit infinite, and so the sum NaN.
      const power = local(cells.reduce<V128>((most, four) => i32x4.max_s(most, v128.and(four, exponent)), least));
      for (const lanes of [
        [1, 0, 3, 2],
        [2, 3, 0, 1],
      ])
        power.set(i32x4.max_s(power, shuffle(power, power, lanes)));
      const unit = local(f32x4.mul(power, toUnit));
      const rounded = cells.map((four) => f32x4.add(f32x4.pmin(f32x4.div(four, unit), greatest), shifter));
      for (let i = 0; i < 4; i++) {
        const low = i + fields * Math.floor(i / fields);
        v128.store(to, shuffle(rounded[low], rounded[low + fields], [0, 8, 2, 10, 4, 12, 6, 14]), 16 * i);
      }
      v128.store(to, unit, 64);
      to.add(SPAN_BYTES);
    }
  });
}

/** Adds to each line of `totals` the dot products of a rounded row with the columns that start at `words` and `scales`. */
export function addQuantized(
  sums: Sums,
  program: GemmProgram,
  args: Arguments,
  [words, scales]: Local[][],
  scratch: Local,
  totals: readonly Local<"v128">[][],
): void {
  const { bits, group } = program.quantized as Quantization;
  const last = program.inputs.length - 1;
  const [rows, scaleStride, fields] = [local(scratch), local(args.axes[last][0].stride), 16 / bits];
  const addSpan = (column: number): void => {
    const blocks = times(bits / 4, (i) => local(v128.load(words[column], 16 * i)));
    const weights = blocks.flatMap((block) =>
      times(fields, (j) =>
        local(i16x8.shr_s(j < fields - 1 ? i16x8.shl(block, 16 - bits * (j + 1)) : block, 16 - bits)),
      ),
    );
    const [scale] = sums.load(last, { at: scales[column], step: "broadcast", stride: 0 }, { lanes: 4 });
    for (const [row, line] of totals.entries()) {
      const cells = (i: number): V128 => v128.load(rows, row * SPAN_BYTES + 16 * i);
      const sum = weights.map((weight, i) => i32x4.dot_i16x8_s(weight, cells(i))).reduce((a, b) => i32x4.add(a, b));
      sums.accumulate([line[column]], [f32x4.mul(f32x4.convert_i32x4_s(sum), cells(4))], [scale]);
    }
    words[column].add(4 * bits);
  };
  repeat(i32.div_u(args.size(0), group), () => {
    repeat(group / SPAN, () => {
      times(words.length, addSpan);
      rows.add(totals.length * SPAN_BYTES);
    });
    for (const at of scales) at.add(scaleStride);
  });
}
