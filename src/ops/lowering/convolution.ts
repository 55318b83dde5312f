// Convolution ties three tensors together: images [batch, channels, ...lengths] of any rank, weights and outputs. Each
// of the three operations here computes one from the other two, so each one's gradients are the other two operations.
//
// A backend with `extendedGemm` reads the windows itself. For the others, and for most gradients, they are copied out
// a block at a time (im2col), or summed where they lie if the filters are few.

import type { DType } from "../../core/dtypes.js";
import { DTYPES, isFloat } from "../../core/dtypes.js";
import { scope } from "../../core/scope.js";
import { Tensor } from "../../core/tensor.js";
import { memoize } from "../../kernels/cache.js";
import { load } from "../../kernels/expr.js";
import { folded, sumFold } from "../../kernels/folds.js";
import type { ReduceProgram } from "../../kernels/program.js";
import { defineProgram } from "../../kernels/program.js";
import { Layout } from "../../views/layout.js";
import { countOf, upTo } from "../../views/shape.js";
import { Call, stepping } from "../framework/call.js";
import { filled } from "../framework/fresh.js";
import { operation } from "../framework/operation.js";
import * as arg from "../framework/parsers.js";
import { addInto } from "../framework/spreading.js";
import { widened } from "../framework/widening.js";
import { MOST_EXTENDED_DEPTH, product } from "./product.js";
import { Reduction } from "./reduction.js";
import type { Slide } from "./sliding.js";
import { inside, isPadded, padded, paddedShape, reachOf } from "./sliding.js";

/** Windows are copied out for a matrix product so many cells at a time: few enough to stay in a processor's cache. */
const CACHED_CELLS = 2 ** 18;
/** An asynchronous device pays more for a launch than for memory. */
const DEVICE_CELLS = 2 ** 23;
/** Up to so many filters in a group, a matrix product does not repay the copy. */
const THIN_FILTERS = 2;
/** The same where rows are unbroken and long, and so quick to read in place. */
const THIN_FILTERS_ON_LONG_ROWS = 6;
const LONG_ROW = 24;
/** Images with fewer windows would leave tiles mostly empty. Copied out, the windows of a whole batch share them. */
const FEW_PLACES = 4;
/** Copying windows out costs about as much as so many more filters. */
const COPY_FILTERS = 16;

/** The sizes of a convolution. `channels` and `filters` are those of one group. */
interface Geometry {
  readonly batch: number;
  readonly groups: number;
  readonly channels: number;
  readonly filters: number;
  readonly slides: readonly Slide[];
}

const tapsOf = ({ slides }: Geometry): number[] => slides.map(({ taps }) => taps);
const countsOf = ({ slides }: Geometry): number[] => slides.map(({ count }) => count);

/** The cells in one window of one group. */
function depthOf(geometry: Geometry): number {
  return geometry.channels * countOf(tapsOf(geometry));
}

/** Whether the backend of `x` reads its windows itself. */
function readsWindows({ storage: { device, dtype } }: Tensor, geometry: Geometry): boolean {
  const depth = depthOf(geometry);
  if (!device.hasExtendedGemm || !isFloat(dtype) || depth === 0 || depth > MOST_EXTENDED_DEPTH) return false;
  const { taps, stride, count } = geometry.slides[geometry.slides.length - 1];
  // A processor gathers patches that lie side by side cell by cell, but copies them row by row.
  const arePatches = stride >= taps && stride > Math.min(taps, 2);
  // Its vectors of four windows end with each row, and every filter pays for the empty lanes.
  const areRagged = geometry.filters * (-count & 3) > COPY_FILTERS * count;
  const areFew = geometry.batch > 1 && countOf(countsOf(geometry)) < FEW_PLACES;
  return isThin(geometry) || !(areFew || (device.synchronous && (arePatches || areRagged)));
}

/** Whether windows are better summed where they lie than copied out. */
function isThin({ channels, filters, slides }: Geometry): boolean {
  const { stride, count } = slides[slides.length - 1];
  return channels === 0 || filters <= (stride === 1 && count >= LONG_ROW ? THIN_FILTERS_ON_LONG_ROWS : THIN_FILTERS);
}

// A loop over all products has the dims [batch, group, filter, channel, ...taps, ...places].
const CHANNEL = 3;
const tapDims = ({ slides }: Geometry): number[] => slides.map((_, d) => CHANNEL + 1 + d);
const placeDims = ({ slides }: Geometry): number[] => slides.map((_, d) => CHANNEL + 1 + slides.length + d);

/** The windows of padded images in that loop. There may be more of them than a tensor can have cells. */
function windowsOf({ storage, layout }: Tensor, geometry: Geometry): Tensor {
  const { batch, groups, channels, slides } = geometry;
  const [image, channel, ...steps] = layout.strides;
  const shape = [batch, groups, 1, channels, ...tapsOf(geometry), ...countsOf(geometry)];
  const within = slides.map(({ dilation }, d) => steps[d] * dilation);
  const between = slides.map(({ stride }, d) => steps[d] * stride);
  return new Tensor(
    storage,
    new Layout(shape, [image, channel * channels, 0, channel, ...within, ...between], layout.offset),
  );
}

function weightsOf(weight: Tensor, geometry: Geometry): Tensor {
  const { groups, filters, channels, slides } = geometry;
  return weight.view([1, groups, filters, channels, ...tapsOf(geometry), ...slides.map(() => 1)]);
}

function outputsOf(y: Tensor, geometry: Geometry): Tensor {
  const { batch, groups, filters, slides } = geometry;
  return y.view([batch, groups, filters, 1, ...slides.map(() => 1), ...countsOf(geometry)]);
}

const sumOfProducts = memoize((dtype: DType): ReduceProgram => {
  const type = DTYPES[dtype].valueType;
  return defineProgram({
    kind: "reduce",
    inputs: [dtype, dtype],
    outputs: [dtype],
    element: [load(0, dtype).mul(load(1, dtype))],
    fold: sumFold(type),
    finish: [folded(0, type)],
  });
});

/** Sums `windows · other` over `dims` into `result`, reading the windows where they lie. */
function sumDirectly(call: Call, result: Tensor, windows: Tensor, other: Tensor, dims: readonly number[]): void {
  const over = new Reduction(call.op, windows.layout.shape.with(2, other.size(2)), dims);
  call.launch({
    program: sumOfProducts(result.dtype),
    shape: over.shape,
    inner: dims.length,
    inputs: [over.along(windows), over.along(other)],
    outputs: [over.result(result)],
  });
}

function multiplyInto(op: string, target: Tensor, a: Tensor, b: Tensor, addend?: Tensor): void {
  const call = new Call(op);
  call.target = target;
  product(call, a, b, { x: addend });
}

/** Stores `matrices` times the windows of `x`, plus `addend`, in `outputs`, which is `[batch, groups, filters, places]`. */
function multiplyWindows(
  call: Call,
  { channels, slides }: Geometry,
  outputs: Tensor,
  matrices: Tensor,
  x: Tensor,
  addend?: Tensor,
): void {
  const images = x.unflatten(1, [outputs.size(1), channels]);
  if (!isPadded(slides) && slides.every(({ taps, stride }) => taps === 1 && stride === 1)) {
    multiplyInto(call.op, outputs, matrices, images.flatten(3), addend);
    return;
  }
  const [group, filter, tap] = matrices.layout.strides;
  const inputs = [
    stepping(matrices, [0, group, filter, 0, tap]),
    stepping(images, [...images.layout.strides.slice(0, 2), 0, 0, 0], upTo(images.ndim).slice(2)),
  ];
  if (addend) inputs.push(stepping(addend, [0, ...addend.layout.strides.slice(0, 2), 0, 0]));
  // Sizes stay out of the program, so that images of all sizes share its code.
  const windows = slides.map(({ length, count, ...window }) => window);
  call.launch({
    program: defineProgram({ kind: "gemm", inputs: inputs.map(() => x.dtype), outputs: [x.dtype], windows }),
    shape: [...outputs.layout.shape, matrices.size(2)],
    inner: 3,
    inputs,
    outputs: [stepping(outputs, [...outputs.layout.strides, 0])],
    scalars: [1, 1],
  });
}

/** Some windows that are consecutive in row-major order: `places` of them in each of `images`. */
interface Block {
  readonly images: number;
  readonly places: number;
  /** The block's part of windows or outputs. */
  of(whole: Tensor): Tensor;
}

/** Visits all windows in blocks whose copies take bounded memory, and releases what each visit makes. */
function forBlocks({ storage }: Tensor, geometry: Geometry, visit: (block: Block) => void): void {
  const { batch, groups, filters } = geometry;
  const cells = storage.device.synchronous ? CACHED_CELLS : DEVICE_CELLS;
  // Each block reads all the weights, so it may take as much room as they do.
  const most = Math.max(cells / (groups * depthOf(geometry)), Math.min(filters, 256));
  const sizes = [batch, ...countsOf(geometry)];
  const dims = [0, ...placeDims(geometry)];

  const cut = (starts: number[], extents: number[]): void => {
    const d = starts.length;
    if (d < sizes.length) {
      const size = sizes[d];
      const step = Math.ceil(size / Math.ceil(size / Math.max(1, Math.floor(most / countOf(sizes.slice(d + 1))))));
      for (let at = 0; at < size; at += step) cut([...starts, at], [...extents, Math.min(step, size - at)]);
      return;
    }
    const [images, ...places] = extents;
    const of = ({ storage, layout: { shape, strides, offset } }: Tensor): Tensor => {
      const start = starts.reduce((place, at, i) => place + at * strides[dims[i]], offset);
      return new Tensor(storage, new Layout([images, ...shape.slice(1, dims[1]), ...places], strides, start));
    };
    scope(() => visit({ images, places: countOf(places), of }));
  };
  cut([], []);
}

const geometry: arg.Parser<Geometry> = (_op, _name, value) => value as Geometry;

/** The outputs, from images, weights and a bias of one dtype. */
export const correlate: (geometry: Geometry, x: Tensor, weight: Tensor, bias?: Tensor) => Tensor = operation({
  name: "convolution",
  positional: { geometry, x: arg.tensor, weight: arg.tensor, bias: arg.optional(arg.tensor) },
  run({ x, weight, geometry, bias }, call) {
    const { batch, groups, filters, slides } = geometry;
    const depth = depthOf(geometry);
    const counts = countsOf(geometry);
    const result = call.empty([batch, groups * filters, ...counts], x.dtype);
    const [matrices, addend] = [weight.reshape([groups, filters, depth]), bias?.view([groups, filters, 1])];
    if (readsWindows(x, geometry)) {
      multiplyWindows(call, geometry, result.view([batch, groups, filters, countOf(counts)]), matrices, x, addend);
      return result;
    }
    const [windows, outputs] = [windowsOf(padded(x, slides), geometry), outputsOf(result, geometry)];
    if (isThin(geometry)) {
      sumDirectly(call, outputs, windows, weightsOf(matrices, geometry), [CHANNEL, ...tapDims(geometry)]);
      return bias === undefined ? result : result.add_(bias.view([groups * filters, ...slides.map(() => 1)]));
    }
    forBlocks(x, geometry, ({ images, places, of }) => {
      const columns = of(windows).reshape([images, groups, depth, places]);
      multiplyInto(call.op, of(outputs).view([images, groups, filters, places]), matrices, columns, addend);
    });
    return result;
  },
  // Gradients add up over many launches, for which 16 bits are too few.
  gradient: {
    x:
      ({ weight, geometry }) =>
      (grad) =>
        towardImages(geometry, widened(grad), widened(weight)),
    weight:
      ({ x, geometry }) =>
      (grad) =>
        towardWeights(geometry, widened(x), widened(grad)),
    bias: () => (grad) => grad.sum([0, ...upTo(grad.ndim).slice(2)]),
  },
});

/** With a stride of 1, the way back is a convolution too, with the weights flipped and their first dims swapped. */
function reversed({ batch, groups, channels, filters, slides }: Geometry): Geometry | undefined {
  if (slides.some((slide) => slide.stride > 1 || slide.before > reachOf(slide))) return undefined;
  // It takes a whole window for each cell of the images, which is mostly padding where the outputs are few.
  if (slides.some((slide) => slide.length > 2 * slide.count)) return undefined;
  const back = slides.map((slide): Slide => {
    const [before, after] = [reachOf(slide) - slide.before, reachOf(slide) - slide.after];
    return { ...slide, length: slide.count, count: slide.length, before, after };
  });
  return { batch, groups, channels: filters, filters: channels, slides: back };
}

/** The transposed convolution: each cell of the images gets the outputs that it went into, times their weights. */
export const towardImages: (geometry: Geometry, y: Tensor, weight: Tensor) => Tensor = operation({
  name: "convolution",
  positional: { geometry, y: arg.tensor, weight: arg.tensor },
  run({ y, weight, geometry }, call) {
    const { batch, groups, channels, filters, slides } = geometry;
    const depth = depthOf(geometry);
    const back = reversed(geometry);
    // Where both ways copy windows, the side with fewer channels has less to copy.
    if (back !== undefined && (readsWindows(y, back) || isThin(back) || filters <= channels || depth === channels)) {
      const swapped = weight.unflatten(0, [groups, filters]).transpose(1, 2);
      return correlate(back, y, swapped.flip(upTo(swapped.ndim).slice(3)).flatten(0, 1));
    }
    const sums = filled(call.op, paddedShape([batch, groups * channels], slides), y.dtype, 0);
    const [windows, outputs] = [windowsOf(sums, geometry), outputsOf(y, geometry)];
    const matrices = weight.reshape([groups, filters, depth]).transpose(1, 2);
    forBlocks(y, geometry, ({ images, places, of }) => {
      const [columns, target] = [matrices.matmul(of(outputs).reshape([images, groups, filters, places])), of(windows)];
      addInto(target, columns.view(target.shape));
    });
    return inside(sums, slides).contiguous();
  },
  gradient: {
    y:
      ({ weight, geometry }) =>
      (grad) =>
        correlate(geometry, grad, weight),
    weight:
      ({ y, geometry }) =>
      (grad) =>
        towardWeights(geometry, grad, y),
  },
});

/** For each weight, the sum of its cell of each window times that window's output. */
const towardWeights: (geometry: Geometry, x: Tensor, y: Tensor) => Tensor = operation({
  name: "convolution",
  positional: { geometry, x: arg.tensor, y: arg.tensor },
  run({ x, y, geometry }, call) {
    const { groups, channels, filters, slides } = geometry;
    const depth = depthOf(geometry);
    const result = filled(call.op, [groups * filters, channels, ...tapsOf(geometry)], x.dtype, 0);
    const [windows, outputs] = [windowsOf(padded(x, slides), geometry), outputsOf(y, geometry)];
    if (isThin(geometry)) {
      sumDirectly(call, weightsOf(result, geometry), windows, outputs, [0, ...placeDims(geometry)]);
      return result;
    }
    const sums = result.view([groups, filters, depth]);
    forBlocks(x, geometry, ({ images, places, of }) => {
      const inRows = (whole: Tensor, rows: number): Tensor =>
        of(whole)
          .movedim(0, CHANNEL + slides.length)
          .reshape([groups, rows, images * places]);
      multiplyInto(call.op, sums, inRows(outputs, filters), inRows(windows, depth).transpose(1, 2), sums);
    });
    return result;
  },
  gradient: {
    x:
      ({ y, geometry }) =>
      (grad) =>
        towardImages(geometry, y, grad),
    y:
      ({ x, geometry }) =>
      (grad) =>
        correlate(geometry, x, grad),
  },
});
