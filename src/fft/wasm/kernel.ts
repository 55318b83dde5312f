// The one kernel. It loads a *strip* of rows into the lanes of vectors, transforms those, and stores them.

import type { Code, Int, Local } from "../../backends/wasm/assembler/index.js";
import { forRange, i32, least, local, stepped, v128, when } from "../../backends/wasm/assembler/index.js";
import type { WasmCode, WasmView } from "../../extend/wasm.js";
import { memoize } from "../../kernels/cache.js";
import type { Floats } from "../../linalg/panels/vectors.js";
import { floatsOf } from "../../linalg/panels/vectors.js";
import type { Kind } from "../kinds.js";
import { ELEMENT, VECTOR } from "./complex.js";
import type { Method } from "./group.js";
import { defineGroupTransform, defineTwist, partOf } from "./group.js";
import type { Move } from "./moving.js";
import { defineLoad, defineStore } from "./moving.js";
import { SPARE_BYTES } from "./stages.js";

/**
 * What a pass adds as a step of a long row. The second step multiplies what it loads by twiddles. The complex step of a
 * real transform has only half a spectrum on one side, where the later cells are the conjugates of their mirror images.
 */
export interface Extras {
  readonly twists?: boolean;
  readonly mirrors?: "source" | "target";
}

/** `source` and `target` have the core dims `[planes, rows, cells]`. A real one has only the first plane. */
type KernelViews = "source" | "target" | "table" | "twists";

/**
 * A strip has `height` rows, whose groups lie `pitch` bytes apart. The results' parts are multiplied by `scale` and
 * `imaginaryScale`. On a mirrored side, the bin at `realRow` and `realCell` is real, as the first one is.
 */
type KernelNumbers = "height" | "pitch" | "scale" | "imaginaryScale" | "realRow" | "realCell";

/** Scratch memory starts with the factors of a store's two planes, and those for a mirror image. */
const MIRRORED_FACTORS_AT = ELEMENT;
const SPARE_AT = 2 * ELEMENT;
/** Where the groups start in scratch memory. */
export const GROUPS_AT = 64 * Math.ceil((SPARE_AT + SPARE_BYTES) / 64);

type Pass = WasmCode<KernelViews, KernelNumbers>;

function storeFactors({ width, scalar, vector }: Floats, { scratch, number }: Pass): void {
  const type = (width === 8 ? "f64" : "f32") as "f32";
  const [real, imaginary] = [number("scale", type), number("imaginaryScale", type)];
  for (const [i, factor] of [real, imaginary, real, scalar.neg(imaginary)].entries()) {
    v128.store(scratch, vector.splat(factor), i * VECTOR);
  }
}

/** The rows of one chunk. */
interface Strip {
  readonly item: Local;
  readonly first: Local;
  readonly rows: Local;
}

/** The part of a move that concerns the view, and the number of its first cell. */
type Span = Omit<Move, "group" | "pitch" | "places" | "factors"> & { readonly from: Int };

/** The cells of a strip in `view`: all of them, or those that lie forwards and those that are mirrored. */
function spansOf(view: WasmView, { item, first, rows }: Strip, isMirrored: boolean): Span[] {
  const [cells, [planeStride, rowStride, cellStride]] = [view.shape[2], view.strides];
  const whole = { start: view.address(item, 0, first), planeStride, rowStride, cellStride, rows, cells, from: 0 };
  if (!isMirrored) return [whole];
  const mirrored = local(i32.shr_u(cells, 1));
  const from = local(i32.sub(cells, mirrored));
  const negated = (value: Int): Code<"i32"> => i32.sub(0, value);
  const start = view.address(item, 0, negated(first), mirrored);
  return [
    { ...whole, cells: from },
    { ...whole, start, rowStride: negated(rowStride), cellStride: negated(cellStride), cells: mirrored, from },
  ];
}

function transformStrips(pass: Pass, variant: Method & Extras): void {
  const { kind, isPacked, twists, mirrors } = variant;
  const { views, scratch, number } = pass;
  const { source, target } = views;
  const floats = floatsOf(source.dtype);
  const step = kind === "toHalf" && isPacked ? VECTOR : ELEMENT;
  const sidesOf = (side: Extras["mirrors"]): boolean[] => (mirrors === side ? [false, true] : [false]);
  const loads = sidesOf("source").map((isMirror) => defineLoad(floats, kind === "toHalf" ? 1 : 2, step, isMirror));
  const stores = sidesOf("target").map((isMirror) => defineStore(floats, kind === "fromHalf" ? 1 : 2, isMirror));
  const transform = defineGroupTransform(floats, variant);
  const twist = twists ? defineTwist(floats) : undefined;

  storeFactors(floats, pass);
  const [table, groups] = [views.table.address(0), local(i32.add(scratch, GROUPS_AT))];
  const [height, pitch, places] = [number("height", "i32"), number("pitch", "i32"), partOf(table, "places")].map(local);
  const strips = local(i32.div_u(i32.add(source.shape[1], i32.sub(height, 1)), height));

  function loadStrip(strip: Strip): void {
    for (const [side, span] of spansOf(source, strip, mirrors === "source").entries()) {
      loads[side]({ ...span, group: stepped(groups, span.from, step), pitch, places: 0, factors: 0 });
    }
  }

  function storeStrip(strip: Strip): void {
    for (const [side, span] of spansOf(target, strip, mirrors === "target").entries()) {
      const factors = i32.add(scratch, side * MIRRORED_FACTORS_AT);
      stores[side]({ ...span, group: groups, pitch, places: stepped(places, span.from, 4), factors });
    }
  }

  /** Clears the imaginary parts of the two bins that are their own mirror images, if the strip has them. */
  function makeEdgesReal({ first, rows }: Strip, placeOf: (cell: Int) => Int): void {
    const { lanes, width, scalar } = floats;
    const last = [number("realRow", "i32"), number("realCell", "i32")];
    for (const [row, cell] of [[0, 0], last]) {
      const index = local(i32.sub(row, first));
      when(i32.lt_u(index, rows), () => {
        const element = i32.add(stepped(groups, i32.div_u(index, lanes), pitch), placeOf(cell));
        scalar.store(stepped(element, i32.rem_u(index, lanes), width), scalar.const(0), VECTOR);
      });
    }
  }

  forRange(pass.begin, pass.end, 1, (chunk) => {
    const item = local(i32.div_u(chunk, strips));
    const first = local(i32.mul(i32.sub(chunk, i32.mul(item, strips)), height));
    const strip = { item, first, rows: local(least(height, i32.sub(source.shape[1], first))) };
    loadStrip(strip);
    if (mirrors === "source") makeEdgesReal(strip, (cell) => i32.mul(cell, ELEMENT));
    const group = local(groups);
    forRange(first, i32.add(first, strip.rows), floats.lanes, (row) => {
      twist?.(group, row, source.shape[2], views.twists.address(0));
      transform(group, table, i32.add(scratch, SPARE_AT));
      group.add(pitch);
    });
    if (mirrors === "target") makeEdgesReal(strip, (cell) => i32.load(stepped(places, cell, 4)));
    storeStrip(strip);
  });
}

/** The generator of a variant of the kernel. It is the same function each time, by which its code is found. */
export const kernelOf = memoize(
  (kind: Kind, isPacked: boolean, isChirped: boolean, twists?: boolean, mirrors?: Extras["mirrors"]) =>
    (pass: Pass): void =>
      transformStrips(pass, { kind, isPacked, isChirped, twists, mirrors }),
);
