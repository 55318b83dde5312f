// Convolution ties three tensors together: images [batch, channels, rows, columns], weights and outputs. Each of
// the three operations here computes one from the other two, so each one's gradients are the other two operations.

import type { DType } from "../../core/dtypes.js";
import { DTYPES } from "../../core/dtypes.js";
import { scope } from "../../core/scope.js";
import { Tensor } from "../../core/tensor.js";
import { memoize } from "../../kernels/cache.js";
import { isHalf } from "../../kernels/conversions.js";
import { load } from "../../kernels/expr.js";
import { folded, sumFold } from "../../kernels/folds.js";
import type { ReduceProgram } from "../../kernels/program.js";
import { defineProgram } from "../../kernels/program.js";
import { Layout } from "../../views/layout.js";
import { Call } from "../framework/call.js";
import { filled } from "../framework/fresh.js";
import { operation } from "../framework/operation.js";
import * as arg from "../framework/parsers.js";
import { addInto } from "../framework/spreading.js";
import { product } from "./product.js";
import { Reduction } from "./reduction.js";
import type { Slide, Slides } from "./sliding.js";
import { inside, padded, paddedShape, reachOf } from "./sliding.js";

/** Windows are copied out for a matrix product so many cells at a time: few enough to stay in a processor's cache. */
const CACHED_CELLS = 2 ** 18;
/** An asynchronous device pays more for a launch than for memory. */
const DEVICE_CELLS = 2 ** 23;
/** Up to so many filters in a group, a matrix product does not repay the copy. */
const THIN_FILTERS = 2;
/** The same where rows are unbroken and long, and so quick to read in place. */
const THIN_FILTERS_ON_LONG_ROWS = 6;
const LONG_ROW = 24;

/** The sizes of a convolution. `channels` and `filters` are those of one group. */
interface Geometry {
  readonly batch: number;
  readonly groups: number;
  readonly channels: number;
  readonly filters: number;
  readonly slides: Slides;
}

/** The cells in one window of one group. */
function depthOf({ channels, slides: [down, across] }: Geometry): number {
  return channels * down.taps * across.taps;
}

/** Whether windows are better read where they lie than copied out. */
function isThin({ channels, filters, slides: [, across] }: Geometry): boolean {
  const hasLongRows = across.stride === 1 && across.count >= LONG_ROW;
  return channels === 0 || filters <= (hasLongRows ? THIN_FILTERS_ON_LONG_ROWS : THIN_FILTERS);
}

// A loop over all products has the dims [batch, group, filter, channel, row tap, column tap, row, column].
const SUMMED_FOR_OUTPUTS = [3, 4, 5];
const SUMMED_FOR_WEIGHTS = [0, 6, 7];

/** The windows of padded images in that loop. There may be more of them than a tensor can have cells. */
function windowsOf({ storage, layout }: Tensor, { batch, groups, channels, slides: [down, across] }: Geometry): Tensor {
  const [image, channel, row, column] = layout.strides;
  const shape = [batch, groups, 1, channels, down.taps, across.taps, down.count, across.count];
  const within = [row * down.dilation, column * across.dilation];
  const strides = [image, channel * channels, 0, channel, ...within, row * down.stride, column * across.stride];
  return new Tensor(storage, new Layout(shape, strides, layout.offset));
}

function weightsOf(weight: Tensor, { groups, filters, channels, slides: [down, across] }: Geometry): Tensor {
  return weight.view([1, groups, filters, channels, down.taps, across.taps, 1, 1]);
}

function outputsOf(y: Tensor, { batch, groups, filters, slides: [down, across] }: Geometry): Tensor {
  return y.view([batch, groups, filters, 1, 1, 1, down.count, across.count]);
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

/** Some windows that are consecutive in row-major order: `places` of them in each of `images`. */
interface Block {
  readonly images: number;
  readonly places: number;
  /** The block's part of windows or outputs. */
  of(whole: Tensor): Tensor;
}

/** Visits all windows in blocks whose copies take bounded memory, and releases what each visit makes. */
function forBlocks({ storage }: Tensor, geometry: Geometry, visit: (block: Block) => void): void {
  const { batch, groups, filters, slides } = geometry;
  const depth = depthOf(geometry);
  const cells = storage.device.synchronous ? CACHED_CELLS : DEVICE_CELLS;
  // Each block reads all the weights, so it may take as much room as they do.
  const most = Math.max(cells / (groups * depth), Math.min(filters, 256));
  const evenly = (size: number, limit: number): number => Math.ceil(size / Math.ceil(size / Math.max(1, limit | 0)));
  const [height, width] = [slides[0].count, slides[1].count];
  const steps = [evenly(batch, most / height / width), evenly(height, most / width), evenly(width, most)];
  for (let image = 0; image < batch; image += steps[0]) {
    for (let row = 0; row < height; row += steps[1]) {
      for (let column = 0; column < width; column += steps[2]) {
        const [images, rows, columns] = [batch - image, height - row, width - column].map((left, d) =>
          Math.min(left, steps[d]),
        );
        const of = ({ storage, layout: { shape, strides, offset } }: Tensor): Tensor => {
          const start = offset + image * strides[0] + row * strides[6] + column * strides[7];
          return new Tensor(storage, new Layout([images, ...shape.slice(1, 6), rows, columns], strides, start));
        };
        scope(() => visit({ images, places: rows * columns, of }));
      }
    }
  }
}

/** Gradients add up over many launches, for which 16 bits are too few. */
function widened(x: Tensor): Tensor {
  return isHalf(x.dtype) ? x.astype("float32") : x;
}

const geometry: arg.Parser<Geometry> = (_op, _name, value) => value as Geometry;

/** The outputs, from images, weights and a bias of one dtype. */
export const correlate: (geometry: Geometry, x: Tensor, weight: Tensor, bias?: Tensor) => Tensor = operation({
  name: "convolution",
  positional: { geometry, x: arg.tensor, weight: arg.tensor, bias: arg.optional(arg.tensor) },
  run({ x, weight, geometry, bias }, call) {
    const { batch, groups, filters, slides } = geometry;
    const depth = depthOf(geometry);
    const result = call.empty([batch, groups * filters, slides[0].count, slides[1].count], x.dtype);
    const [windows, outputs] = [windowsOf(padded(x, slides), geometry), outputsOf(result, geometry)];
    if (isThin(geometry)) {
      sumDirectly(call, outputs, windows, weightsOf(weight, geometry), SUMMED_FOR_OUTPUTS);
      return bias === undefined ? result : result.add_(bias.view([groups * filters, 1, 1]));
    }
    const [matrices, addend] = [weight.reshape([groups, filters, depth]), bias?.view([groups, filters, 1])];
    forBlocks(x, geometry, ({ images, places, of }) => {
      const columns = of(windows).reshape([images, groups, depth, places]);
      multiplyInto(call.op, of(outputs).view([images, groups, filters, places]), matrices, columns, addend);
    });
    return result;
  },
  gradient: {
    x:
      ({ weight, geometry }) =>
      (grad) =>
        towardImages(geometry, widened(grad), widened(weight)),
    weight:
      ({ x, geometry }) =>
      (grad) =>
        towardWeights(geometry, widened(x), widened(grad)),
    bias: () => (grad) => grad.sum([0, 2, 3]),
  },
});

/** With a stride of 1, the way back is a convolution too, with the weights flipped and their first dims swapped. */
function reversed({ batch, groups, channels, filters, slides }: Geometry): Geometry | undefined {
  if (slides.some((slide) => slide.stride > 1 || slide.before > reachOf(slide))) return undefined;
  // It takes a whole window for each cell of the images, which is mostly padding where the outputs are few.
  if (slides.some((slide) => slide.length > 2 * slide.count)) return undefined;
  const [down, across] = slides.map((slide): Slide => {
    const [before, after] = [reachOf(slide) - slide.before, reachOf(slide) - slide.after];
    return { ...slide, length: slide.count, count: slide.length, before, after };
  });
  return { batch, groups, channels: filters, filters: channels, slides: [down, across] };
}

/** The transposed convolution: each cell of the images gets the outputs that it went into, times their weights. */
const towardImages: (geometry: Geometry, y: Tensor, weight: Tensor) => Tensor = operation({
  name: "convolution",
  positional: { geometry, y: arg.tensor, weight: arg.tensor },
  run({ y, weight, geometry }, call) {
    const { batch, groups, channels, filters, slides } = geometry;
    const depth = depthOf(geometry);
    const back = reversed(geometry);
    // Where both ways copy windows, the side with fewer channels has less to copy.
    if (back !== undefined && (isThin(back) || filters <= channels || depth === channels)) {
      return correlate(back, y, weight.unflatten(0, [groups, filters]).transpose(1, 2).flip([3, 4]).flatten(0, 1));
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
    const result = filled(call.op, [groups * filters, channels, slides[0].taps, slides[1].taps], x.dtype, 0);
    const [windows, outputs] = [windowsOf(padded(x, slides), geometry), outputsOf(y, geometry)];
    if (isThin(geometry)) {
      sumDirectly(call, weightsOf(result, geometry), windows, outputs, SUMMED_FOR_WEIGHTS);
      return result;
    }
    const sums = result.view([groups, filters, depth]);
    forBlocks(x, geometry, ({ images, places, of }) => {
      const inRows = (whole: Tensor, rows: number): Tensor =>
        of(whole)
          .movedim(0, 5)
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
