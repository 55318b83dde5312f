import type { Shape } from "./shape.js";
import { countOf, sameList } from "./shape.js";

/** Where each cell of a tensor lies in its storage: cell `i` is at `offset + Σ i[d]·strides[d]`. A value. */
export class Layout {
  readonly shape: Shape;
  readonly strides: readonly number[];
  readonly offset: number;
  readonly numel: number;
  /** Whether the cells lie in row-major order with no gaps. */
  readonly contiguous: boolean;
  /** Set if the cells are complex. All else then places the real parts, and each imaginary part lies this far on. */
  readonly imaginary: number | undefined;
  #frozenShape: Shape | undefined;

  constructor(shape: Shape, strides: readonly number[], offset: number, imaginary?: number) {
    let numel = 1;
    let contiguous = true;
    for (let d = shape.length - 1; d >= 0; d--) {
      if (shape[d] !== 1 && strides[d] !== numel) contiguous = false;
      numel *= shape[d];
    }
    this.shape = shape;
    this.strides = strides;
    this.offset = offset;
    this.numel = numel || 0;
    this.contiguous = contiguous || !numel;
    this.imaginary = imaginary;
  }

  /** The shape for users to hold. Layouts share their own arrays, and frozen ones are slow to read. */
  get frozenShape(): Shape {
    this.#frozenShape ??= Object.freeze(this.shape.slice());
    return this.#frozenShape;
  }
}

/** Whether two layouts differ at most in their offsets. */
export function isAlike(a: Layout, b: Layout): boolean {
  return a === b || (sameList(a.shape, b.shape) && sameList(a.strides, b.strides) && a.imaginary === b.imaginary);
}

/** `layout`, lying `distance` elements further on. */
export function shifted(layout: Layout, distance: number): Layout {
  return distance === 0 ? layout : new Layout(layout.shape, layout.strides, layout.offset + distance, layout.imaginary);
}

/** `layout` for complex cells whose parts lie `imaginary` apart, or without that, for real ones. */
export function withImaginary({ shape, strides, offset }: Layout, imaginary?: number): Layout {
  return new Layout(shape, strides, offset, imaginary);
}

/** A complex layout as a real one, whose dim `dim` has the two parts. A real layout stays as it is. */
export function withPartsAt(layout: Layout, dim = layout.shape.length): Layout {
  const { shape, strides, offset, imaginary } = layout;
  return imaginary === undefined
    ? layout
    : new Layout(shape.toSpliced(dim, 0, 2), strides.toSpliced(dim, 0, imaginary), offset);
}

/** Whether two lists of strides agree on every dim of `shape` that can be stepped along. */
export function sameSteps(shape: Shape, a: readonly number[], b: readonly number[]): boolean {
  for (let d = 0; d < shape.length; d++) if (shape[d] > 1 && a[d] !== b[d]) return false;
  return true;
}

/**
 * Strides that leave no gaps, with the dims lying outermost to innermost as in `order`; row-major by default.
 * @example
 * ```ts
 * import { denseStrides } from "stridewise/plugin";
 *
 * console.log(denseStrides([2, 3, 4])); // [12, 4, 1]
 * ```
 * @category Helpers
 */
export function denseStrides(shape: Shape, order?: readonly number[]): number[] {
  const strides = shape.slice();
  let stride = 1;
  for (let place = shape.length - 1; place >= 0; place--) {
    const dim = order === undefined ? place : order[place];
    strides[dim] = stride;
    stride *= shape[dim] || 1;
  }
  return strides;
}

/** A layout that fills a storage of its own. */
export function denseLayout(shape: Shape, order?: readonly number[]): Layout {
  return new Layout(shape, denseStrides(shape, order), 0);
}

/** The strides with which `layout` steps through `shape`, to which it must broadcast. */
export function broadcastStrides(layout: Layout, shape: Shape): readonly number[] {
  if (layout.shape === shape) return layout.strides;
  const added = shape.length - layout.shape.length;
  const strides = shape.slice();
  for (let d = 0; d < shape.length; d++) {
    strides[d] = d >= added && layout.shape[d - added] === shape[d] ? layout.strides[d - added] : 0;
  }
  return strides;
}

/**
 * Sorts `dims` in place from the largest stride to the smallest. The first list of strides that tells two dims
 * apart decides; a stride of 0 or a size of 1 tells nothing.
 */
export function sortByStride(dims: number[], shape: Shape, strideLists: readonly (readonly number[])[]): number[] {
  for (let i = 1; i < dims.length; i++) {
    let moving = i;
    for (let before = i - 1; before >= 0; before--) {
      const a = dims[before];
      const b = dims[moving];
      let excess = 0;
      for (let list = 0; excess === 0 && list < strideLists.length && shape[a] > 1 && shape[b] > 1; list++) {
        const strides = strideLists[list];
        if (strides[a] !== 0 && strides[b] !== 0) excess = Math.abs(strides[a]) - Math.abs(strides[b]);
      }
      if (excess > 0) break;
      if (excess < 0) {
        dims[before] = b;
        dims[moving] = a;
        moving = before;
      }
    }
  }
  return dims;
}

/** The first and last places that a layout with at least one cell reaches. */
export function extentOf(layout: Layout): { first: number; last: number } {
  const { shape, strides, offset } = withPartsAt(layout);
  let first = offset;
  let last = offset;
  for (let d = 0; d < shape.length; d++) {
    const reach = (shape[d] - 1) * strides[d];
    if (reach < 0) first += reach;
    else last += reach;
  }
  return { first, last };
}

/** Calls `visit` with the place of each cell in row-major order, for each of several layouts of one shape. */
export function forEachPlace(
  shape: Shape,
  cursors: readonly { readonly offset: number; readonly strides: readonly number[] }[],
  visit: (places: readonly number[]) => void,
): void {
  const places = cursors.map((cursor) => cursor.offset);
  const index = shape.map(() => 0);
  for (let remaining = countOf(shape); remaining > 0; remaining--) {
    visit(places);
    for (let d = shape.length - 1; d >= 0; d--) {
      const wraps = ++index[d] === shape[d];
      const steps = wraps ? 1 - shape[d] : 1;
      for (let c = 0; c < cursors.length; c++) places[c] += steps * cursors[c].strides[d];
      if (!wraps) break;
      index[d] = 0;
    }
  }
}
