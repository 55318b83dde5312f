// Cutting a real signal into overlapping frames, and adding frames up again. Each is the other's gradient.

import type { Tensor } from "../core/tensor.js";
import { filled } from "../ops/framework/fresh.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";

/** The sum of the frames `[…, count, size]`, each `hop` samples after the last: `[…, (count − 1)·hop + size]`. */
export const overlapAdd: (frames: Tensor, hop: number) => Tensor = operation({
  name: "overlapAdd",
  positional: { frames: arg.tensor, hop: arg.integer },
  run({ frames, hop }, call) {
    const [count, size] = frames.shape.slice(-2);
    const sum = filled(call.op, [...frames.shape.slice(0, -2), (count - 1) * hop + size], frames.dtype, 0);
    const places = sum.unfold(-1, size, hop);
    // No launch may write a cell twice. One frame does not, nor does the same `hop` samples of every frame.
    const [dim, width] = count * hop < size ? [-2, 1] : [-1, hop];
    for (let start = 0; start < frames.size(dim); start += width) {
      const taken = Math.min(width, frames.size(dim) - start);
      places.narrow(dim, start, taken).add_(frames.narrow(dim, start, taken));
    }
    return sum;
  },
  gradient: {
    frames:
      ({ hop, shapes }) =>
      (grad) =>
        framed(grad, shapes.frames[shapes.frames.length - 1], hop),
  },
});

const copiedFrames: typeof framed = operation({
  name: "frames",
  positional: { x: arg.tensor, size: arg.integer, hop: arg.integer },
  run: ({ x, size, hop }) => x.unfold(-1, size, hop).clone(),
  gradient: {
    x:
      ({ size, hop, shapes }) =>
      (grad) =>
        overlapAdd(grad, hop).pad([0, (shapes.x[shapes.x.length - 1] - size) % hop]),
  },
});

/** The frames `[…, count, size]` of `x`. They are a view unless a gradient is wanted: a view's takes a launch a frame. */
export function framed(x: Tensor, size: number, hop: number): Tensor {
  return x.requiresGrad ? copiedFrames(x, size, hop) : x.unfold(-1, size, hop);
}
