// Bluestein's algorithm for long rows: a chirp, a convolution by two longer transforms, and the chirp again.

import type { DType, StoredArray } from "../../core/dtypes.js";
import { tablesOf } from "../../extend/tables.js";
import type { View } from "../../extend/view.js";
import type { WasmSteps } from "../../extend/wasm.js";
import { BoundedCache } from "../../kernels/cache.js";
import { binsOf } from "../kinds.js";
import { chirpOf } from "../roots.js";
import type { RowPlan } from "./plan.js";
import { paddedFactoring } from "./plan.js";
import { forSlabs, withPlanes } from "./slabs.js";
import type { Sheet, SheetTransform } from "./strips.js";

/** A cyclic convolution of `size`, for the first `wanted` bins of a transform of `count` from `given` inputs. */
export type Convolution = Pick<RowPlan, "size" | "count" | "given" | "wanted">;

/** The transform of the filter, divided by its size, as planes. It is computed in float64 whatever it is for. */
export function filterSpectrum(
  wasm: WasmSteps,
  { size, count, given, wanted }: Convolution,
  transform: SheetTransform,
): Float64Array {
  const chirp = chirpOf(count);
  return withPlanes(wasm, "float64", 1, size, (planes) => {
    const filter = (wasm.array(planes) as Float64Array).fill(0);
    for (let lag = 1 - given; lag < wanted; lag++) {
      const [at, k] = [(size + lag) % size, Math.abs(lag)];
      filter[at] = chirp[2 * k];
      filter[size + at] = -chirp[2 * k + 1];
    }
    transform(wasm, { kind: "complex", length: size, inverse: false, scale: 1 / size, source: planes, target: planes });
    return (wasm.array(planes) as Float64Array).slice();
  });
}

/** Complex factors as the rows −im, re and im, of which a product takes two for each part of the other factor. */
function factorRows(dtype: DType, values: Float64Array, areInterleaved: boolean, conjugates: boolean): StoredArray {
  const count = values.length / 2;
  const [step, toImaginary] = areInterleaved ? [2, 1] : [1, count];
  const rows = new (dtype === "float64" ? Float64Array : Float32Array)(3 * count);
  for (let k = 0; k < count; k++) {
    rows[count + k] = values[k * step];
    rows[2 * count + k] = (conjugates ? -1 : 1) * values[k * step + toImaginary];
    rows[k] = -rows[2 * count + k];
  }
  return rows;
}

/** `target = scale·source·factors`, for as many cells as `target` has. A view with one plane is real. */
function multiply(wasm: WasmSteps, target: View, source: View, factors: View, scale: number): void {
  const [parts, , cells] = target.shape;
  const [re, ofRe] = [source.narrow(0, 0, 1), factors.narrow(0, 1, parts)].map((view) => view.narrow(2, 0, cells));
  // Adding 0 turns −0 into 0.
  if (source.shape[0] === 1) {
    wasm.map(target, [re, ofRe, scale], (x, a, by) => x.mul(a).mul(by).add(0));
    return;
  }
  const [im, ofIm] = [source.narrow(0, 1, 1), factors.narrow(0, 0, parts)].map((view) => view.narrow(2, 0, cells));
  wasm.map(target, [re, ofRe, im, ofIm, scale], (x, a, y, b, by) => x.mul(a).add(y.mul(b)).mul(by).add(0));
}

const clear = (wasm: WasmSteps, target: View): void => wasm.map(target, [0], (zero) => zero);
const realOf = (view: View): View => view.narrow(0, 0, 1);

const convolutions = new BoundedCache<string, Convolution>(256);

/** The convolution that transforms a row of `sheet`. */
export function convolutionOf({ kind, length: count }: Sheet): Convolution {
  return convolutions.obtain(kind + count, () => {
    const [given, wanted] = [kind === "fromHalf" ? binsOf(count) : count, kind === "toHalf" ? binsOf(count) : count];
    return { count, given, wanted, size: paddedFactoring(given + wanted - 1).size };
  });
}

/** The chirp and the spectrum of the filter, as `factorRows`. For the inverse transform, both are conjugated. */
function factorsOf(wasm: WasmSteps, sheet: Sheet, convolution: Convolution, transform: SheetTransform): View[] {
  const [{ kind, inverse }, { dtype }, { size, count }] = [sheet, sheet.source, convolution];
  const obtain = (name: string, cells: number, make: () => StoredArray): View =>
    tablesOf(wasm.backend)
      .obtain(`fft ${name} ${dtype} ${count} ${inverse}`, make)
      .with({ shape: [3, 1, cells], strides: [cells, 0, 1] });
  const makeChirp = (): StoredArray => factorRows(dtype, chirpOf(count), true, inverse);
  const makeSpectrum = (): StoredArray =>
    factorRows(dtype, filterSpectrum(wasm, convolution, transform), false, inverse);
  return [obtain("chirp", count, makeChirp), obtain(`filter ${kind}`, size, makeSpectrum)];
}

/** Transforms the rows of `sheet`, and has `transform` do the two longer transforms. */
export function transformByConvolution(wasm: WasmSteps, sheet: Sheet, transform: SheetTransform): void {
  const { kind, length, inverse, scale } = sheet;
  const convolution = convolutionOf(sheet);
  const { size, given } = convolution;
  const [chirp, spectrum] = factorsOf(wasm, sheet, convolution, transform);
  const realBins = length % 2 === 0 ? [0, length / 2] : [0];
  const binOf = (view: View, bin: number): View => view.narrow(2, bin, 1);
  const inPlace = (planes: View, inverse: boolean): void =>
    transform(wasm, { kind: "complex", length: size, inverse, scale: 1, source: planes, target: planes });

  forSlabs(sheet, size, ({ source, target }) => {
    const rows = source.shape[1];
    withPlanes(wasm, source.dtype, 2 * rows, size, (both) => {
      const [signal, product] = [both.narrow(1, 0, rows), both.narrow(1, rows)];
      const input = kind === "toHalf" ? realOf(source) : source;
      // A bin of a half spectrum also stands for its mirror image, unless that is itself, and then it is real.
      multiply(wasm, signal.narrow(2, 0, given), input, chirp, kind === "fromHalf" ? 2 : 1);
      for (const bin of kind === "fromHalf" ? realBins : []) {
        multiply(wasm, binOf(signal, bin), realOf(binOf(source, bin)), binOf(chirp, bin), 1);
      }
      clear(wasm, signal.narrow(2, given));
      inPlace(signal, inverse);
      multiply(wasm, product, signal, spectrum, 1);
      inPlace(product, !inverse);
      multiply(wasm, kind === "fromHalf" ? realOf(target) : target, product, chirp, scale);
      for (const bin of kind === "toHalf" ? realBins : []) clear(wasm, binOf(target, bin).narrow(0, 1));
    });
  });
}
