// The two ends of a transform in a shader. In between, every transform is a forward one of complex cells. What makes it
// inverse, or real, happens as the cells are loaded and stored, and so takes no pass over memory of its own.

import type { View } from "../../extend/view.js";
import type { GpuPass, GpuSteps } from "../../extend/webgpu.js";
import type { RowTransform } from "../engine.js";
import { rootOf, rootTable } from "./tables.js";

/** Statements of a shader, with the views and numbers that they name. */
export interface Fragment extends Partial<Pick<GpuPass, "inputs" | "outputs" | "integers" | "floats">> {
  readonly code: string;
}

/** Its statements set `value`, which starts as 0, to cell `i` of `row`. */
export interface Reader extends Fragment {
  /** Whether neighbouring rows lie closer together in memory than the cells of a row. */
  readonly isAcross: boolean;
}

/** Its statements store `value`, which is bin `k` of `row`. */
export interface Writer extends Reader {
  /** Whether they also need bin `−k`, as `mirror`. */
  readonly needsMirror?: boolean;
}

/** A forward transform of `size` complex cells in each of `rows` rows. */
export interface Job {
  readonly rows: number;
  readonly size: number;
  readonly reader: Reader;
  readonly writer: Writer;
}

function liesAcross({ batch, batchStrides, strides }: View): boolean {
  const last = batch.length - 1;
  return batch[last] > 1 && Math.abs(batchStrides[last]) < Math.abs(strides[strides.length - 1]);
}

/** With its planes swapped. A transform of swapped parts is the inverse transform with swapped parts. */
function swapped(planes: View): View {
  const [plane, cell] = planes.strides;
  return planes.with({ offset: planes.offset + plane, strides: [-plane, cell] });
}

const READ_COMPLEX = "value = vec2f(get_x(row, 0, i), get_x(row, 1, i));";
const WRITE_COMPLEX = "set_y(row, 0, k, scale * value.x); set_y(row, 1, k, scale * value.y);";

/**
 * An even number of real samples is half as many complex cells, with the odd samples as imaginary parts. The spectra of
 * the even and of the odd samples are the Hermitian and the anti-Hermitian part of theirs, and one butterfly joins them.
 */
const READ_SAMPLE_PAIRS = "value = vec2f(get_x(row, 2 * i), get_x(row, 2 * i + 1));";
const WRITE_UNTANGLED = /* wgsl */ `
  let even = 0.5 * value + 0.5 * conj(mirror);
  let odd = over_i(0.5 * value - 0.5 * conj(mirror));
  if (k == 0) {
    set_y(row, 0, 0, scale * (value.x + value.y));
    set_y(row, 1, 0, 0);
    set_y(row, 0, size, scale * (value.x - value.y));
    set_y(row, 1, size, 0);
  } else {
    let bin = scale * (even + mul(odd, ${rootOf("joining", "k")}));
    set_y(row, 0, k, bin.x);
    set_y(row, 1, k, conjugation * bin.y);
  }`;

/** The same steps backwards. The parts are swapped, since the transform in between is to be an inverse one. */
const READ_TANGLED = /* wgsl */ `
  let bin = vec2f(get_x(row, 0, i), select(conjugation * get_x(row, 1, i), 0, i == 0));
  let opposite = vec2f(get_x(row, 0, size - i), select(-conjugation * get_x(row, 1, size - i), 0, i == 0));
  value = (bin + opposite - over_i(mul(bin - opposite, conj(${rootOf("joining", "i")})))).yx;`;
const WRITE_SAMPLE_PAIRS = "set_y(row, 2 * k, scale * value.y); set_y(row, 2 * k + 1, scale * value.x);";

/** An odd number of samples has no such pairs. Two rows could share a transform, but a NaN in one would spoil both. */
const READ_SAMPLES = "value.x = get_x(row, i);";
const WRITE_HALF = /* wgsl */ `
  if (2 * k < size) {
    set_y(row, 0, k, scale * value.x);
    set_y(row, 1, k, select(conjugation * scale * value.y, 0, k == 0));
  }`;
const READ_HALF = /* wgsl */ `
  let bin = min(i, size - i);
  let im = select(-conjugation, conjugation, i == bin) * get_x(row, 1, bin);
  value = vec2f(select(im, 0, i == 0), get_x(row, 0, bin));`;
const WRITE_SAMPLES = "set_y(row, k, scale * value.y);";

/** The complex transform that computes `transform`. */
export function jobOf({ kind, inverse, length, scale, source, target }: RowTransform, gpu: GpuSteps): Job {
  const isPaired = kind !== "complex" && length % 2 === 0;
  const [read, write] = {
    complex: [READ_COMPLEX, WRITE_COMPLEX],
    toHalf: isPaired ? [READ_SAMPLE_PAIRS, WRITE_UNTANGLED] : [READ_SAMPLES, WRITE_HALF],
    fromHalf: isPaired ? [READ_TANGLED, WRITE_SAMPLE_PAIRS] : [READ_HALF, WRITE_SAMPLES],
  }[kind];
  const [x, y] = kind === "complex" && inverse ? [swapped(source), swapped(target)] : [source, target];
  const size = isPaired ? length / 2 : length;
  // A real signal's spectrum in one direction is the conjugate of that in the other.
  const conjugation = inverse === (kind === "fromHalf") ? 1 : -1;
  const shared = { integers: { size }, floats: { scale, conjugation } };
  const tables = isPaired ? { joining: gpu.table(rootTable, length) } : undefined;
  return {
    rows: x.items,
    size,
    reader: { code: read, inputs: { x, ...tables }, isAcross: liesAcross(x), ...shared },
    writer: {
      code: write,
      inputs: { ...tables },
      outputs: { y },
      isAcross: liesAcross(y),
      needsMirror: write === WRITE_UNTANGLED,
      ...shared,
    },
  };
}

/** The views and numbers of all of `parts`. */
export function bindingsOf(...parts: Omit<Fragment, "code">[]): Required<Omit<Fragment, "code">> {
  const all = { inputs: {}, outputs: {}, integers: {}, floats: {} };
  for (const { inputs, outputs, integers, floats } of parts) {
    Object.assign(all.inputs, inputs);
    Object.assign(all.outputs, outputs);
    Object.assign(all.integers, integers);
    Object.assign(all.floats, floats);
  }
  return all;
}
