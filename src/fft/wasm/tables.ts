// The constants of a transform, laid out for the kernel. All are computed in float64 and rounded once.

import { times } from "../../backends/wasm/assembler/index.js";
import type { DType } from "../../core/dtypes.js";
import { binsOf } from "../kinds.js";
import { chirpOf, rootOfUnity } from "../roots.js";
import { ELEMENT, VECTOR } from "./complex.js";
import type { RowPlan } from "./plan.js";
import { CODELETS } from "./plan.js";

/** The byte offsets in the entry of a stage: its radix, the bytes between its legs, and where its tables are. */
export const STAGE = { radix: 0, span: 4, twiddles: 8, roots: 12, bytes: 16 } as const;

/** The words with which the table of a row starts: numbers of its plan, and then where the other parts are. */
export const HEADER = [
  "size",
  "count",
  "given",
  "wanted",
  "stageCount",
  "stages",
  "places",
  "untangling",
  "chirp",
  "spectrum",
] as const;

export type HeaderField = (typeof HEADER)[number];

/** Joins arrays of integers and of complex numbers into one table. */
class Packer {
  readonly #floats: Float32ArrayConstructor | Float64ArrayConstructor;
  readonly #parts: { at: number; bytes: Uint8Array }[] = [];
  #end: number;

  constructor(dtype: DType, headerWords: number) {
    this.#floats = dtype === "float64" ? Float64Array : Float32Array;
    this.#end = 4 * headerWords;
  }

  /** Each of these adds a part, and gives its offset in bytes. */
  integers(values: ArrayLike<number>): number {
    return this.#add(Int32Array.from(values));
  }

  floats(values: ArrayLike<number>): number {
    return this.#add(new this.#floats(values));
  }

  /** `valueAt(i, j)` for each `i` below `rows` and `j` below `columns`, with the parts interleaved. */
  complexes(rows: number, columns: number, valueAt: (i: number, j: number) => readonly number[]): number {
    const values = new this.#floats(2 * rows * columns);
    for (let i = 0, next = 0; i < rows; i++) {
      for (let j = 0; j < columns; j++) {
        const value = valueAt(i, j);
        values[next++] = value[0];
        values[next++] = value[1];
      }
    }
    return this.#add(values);
  }

  finish(header: readonly number[]): Uint8Array {
    const table = new Uint8Array(this.#end);
    table.set(new Uint8Array(Int32Array.from(header).buffer));
    for (const { at, bytes } of this.#parts) table.set(bytes, at);
    return table;
  }

  #add({ buffer }: ArrayBufferView): number {
    const at = VECTOR * Math.ceil(this.#end / VECTOR);
    this.#parts.push({ at, bytes: new Uint8Array(buffer) });
    this.#end = at + buffer.byteLength;
    return at;
  }
}

function packStages(packer: Packer, { size, radices }: RowPlan): number {
  let span = size;
  const entries = radices.flatMap((radix) => {
    const block = span;
    span /= radix;
    const twiddles = packer.complexes(span, radix - 1, (j, leg) => rootOfUnity(j * (leg + 1), block));
    const pairs = CODELETS.includes(radix) ? 0 : (radix - 1) / 2;
    const roots = packer.complexes(pairs, pairs, (k, j) => rootOfUnity((k + 1) * (j + 1), radix));
    return [radix, span * ELEMENT, twiddles, roots];
  });
  return packer.integers(entries);
}

/** The element at which decimation in frequency leaves each bin. */
function digitReversal({ size, radices }: RowPlan): Int32Array {
  const elements = new Int32Array(size);
  let [known, span] = [1, size];
  for (const radix of radices) {
    span /= radix;
    for (let bin = known; bin < known * radix; bin++) elements[bin] = elements[bin - known] + span;
    known *= radix;
  }
  return elements;
}

/**
 * Where each cell of the result lies in a group, in bytes. The stages only go forward: the inverse transform is the
 * same one with its bins in reverse.
 */
function placesOf(plan: RowPlan, inverse: boolean, reversal: Int32Array): number[] {
  const { kind, length, count, size, isPacked, isChirped } = plan;
  const placeOf = (bin: number): number => ELEMENT * (isChirped ? bin : reversal[bin]);
  const opposite = (k: number, n: number): number => (n - k) % n;
  // The last bin of a packed transform is an extra element.
  if (kind === "toHalf") return times(binsOf(length), (k) => (k === count ? ELEMENT * size : placeOf(k)));
  if (!isPacked) return times(length, (k) => placeOf(inverse ? opposite(k, count) : k));
  return times(length, (j) => {
    const sample = inverse ? j : opposite(j, length);
    return placeOf(opposite(sample >> 1, count)) + VECTOR * (sample % 2);
  });
}

/** The table of a row. If the plan is chirped, `spectrum` is the transform of its filter, as planes. */
export function rowTable(plan: RowPlan, dtype: DType, inverse: boolean, spectrum?: Float64Array): Uint8Array {
  const { kind, length, size, count, isPacked } = plan;
  const packer = new Packer(dtype, HEADER.length);
  const reversal = digitReversal(plan);
  const scrambled = new Float64Array(spectrum ? 2 * size : 0);
  for (let bin = 0; spectrum && bin < size; bin++) {
    scrambled[2 * reversal[bin]] = spectrum[bin];
    scrambled[2 * reversal[bin] + 1] = -spectrum[size + bin];
  }
  // A quarter turn more than the twiddle of each bin, in the direction of the transform.
  const turn = (k: number): number[] => rootOfUnity((kind === "toHalf" ? 1 : -1) * (4 * k + length), 4 * length);
  const header: Record<HeaderField, number> = {
    ...plan,
    stageCount: plan.radices.length,
    stages: packStages(packer, plan),
    places: packer.integers(placesOf(plan, inverse, reversal)),
    untangling: packer.complexes(isPacked ? binsOf(count) : 0, 1, turn),
    chirp: packer.floats(spectrum ? chirpOf(count) : []),
    spectrum: packer.floats(scrambled),
  };
  return packer.finish(HEADER.map((field) => header[field]));
}

/** The words with which the table of the twiddles between the steps of a long row starts. */
export const TWIST_HEADER = ["period", "coarse", "fine"] as const;

/**
 * The twiddles `w^(row·cell)`, where `w` is the `length`th root of unity. All of them would double the memory that a
 * pass reads, so each is the product of a coarse one, for the multiple of `period` in its row, and a fine one.
 */
export function twistTable(dtype: DType, length: number, rows: number, cells: number, inverse: boolean): Uint8Array {
  const lanes = dtype === "float64" ? 2 : 4;
  const period = lanes * Math.ceil(Math.sqrt(rows) / lanes);
  const twiddle = (row: number, cell: number): number[] => rootOfUnity((inverse ? -1 : 1) * row * cell, length);
  const packer = new Packer(dtype, TWIST_HEADER.length);
  const coarse = packer.complexes(Math.ceil(rows / period), cells, (i, cell) => twiddle(i * period, cell));
  const fine = new Float64Array(2 * period * cells);
  for (let row = 0; row < period; row++) {
    const lane = row % lanes;
    for (let cell = 0, at = 2 * (row - lane) * cells + lane; cell < cells; cell++, at += 2 * lanes) {
      [fine[at], fine[at + lanes]] = twiddle(row, cell);
    }
  }
  return packer.finish([period, coarse, packer.floats(fine)]);
}
