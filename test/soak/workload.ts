// An endless, seeded stream of operations: chains of them, each from a new matrix of a new shape.

import { throws } from "node:assert";
import type { Tensor } from "stridewise";
import * as sw from "stridewise";

let state = 1;

/** Starts the stream again. */
export function rewind(): void {
  state = 1;
}

/** A whole number from 0 up to but not including `end`. */
function below(end: number): number {
  state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
  return Math.floor((state / 2 ** 32) * end);
}

const KEEP = { keepdim: true };
const indices = (count: number, end: number): number[] => Array.from({ length: count }, () => below(end));
const compiled = sw.compile((x: Tensor, gain: number) => x.mul(gain).tanh().sub(x.mean(1, KEEP)));
const slope = sw.grad((x: Tensor) => x.mul(x).softmax(1).select(1, 0).sum());

/** Each takes a float32 matrix with at least one cell, and gives one that may be written to. */
const OPERATIONS: Record<string, (x: Tensor) => Tensor> = {
  add: (x) => x.add(below(1000) / 1000),
  broadcast: (x) => x.mul(x.select(0, 0)),
  tanh: (x) => x.tanh(),
  where: (x) => sw.where(x.gt(0), x, 0.5),
  inPlace: (x) => x.mul_(0.5),
  overlapping: (x) => x.add_(x.flip(0)),
  out: (x) => x.neg({ out: sw.emptyLike(x) }),
  cast: (x) => x.astype("int32").astype("float32"),
  transpose: (x) => x.T,
  narrow: (x) => x.narrow(1, 0, 1 + below(x.size(1))),
  stepped: (x) => x.slice("::2"),
  reshape: (x) => x.reshape([x.size(1), x.size(0)]),
  resize: (x) =>
    x
      .clone()
      .resize_([x.size(0) + 1, x.size(1)])
      .fill_(1),
  cat: (x) => sw.cat([x, x.narrow(0, 0, 1)]),
  pad: (x) => x.pad([below(3), below(3)]),
  windows: (x) => x.unfold(1, Math.min(3, x.size(1)), 1).amax(2),
  mean: (x) => x.sub(x.mean(below(2), KEEP)),
  argmax: (x) => x.gather(1, x.argmax(1, KEEP)).add(x),
  cumsum: (x) => x.cumsum(below(2)),
  softmax: (x) => x.softmax(1),
  layerNorm: (x) => x.layerNorm([x.size(1)]),
  product: (x) => x.mm(sw.full([x.size(1), 1 + below(24)], 0.1)),
  sort: (x) => x.sort(1).values,
  indexSelect: (x) => x.indexSelect(0, indices(1 + below(24), x.size(0))),
  indexAdd: (x) => sw.zeros([8, x.size(1)]).indexAdd_(0, indices(x.size(0), 8), x),
  noise: (x) => x.add(sw.randLike(x)),
  compiled: (x) => compiled(x, below(4)),
  grad: (x) => slope(x),
  backward(x) {
    const leaf = x.clone().requiresGrad_();
    leaf.tanh().sum().backward();
    return (leaf.grad as Tensor).clone();
  },
  abandonedGraph: (x) => x.clone().requiresGrad_().tanh().mul(x).detach(),
  refused(x) {
    throws(() => x.mm(sw.empty([x.size(1) + 1, 2])), sw.TensorError);
    return x;
  },
};
const CHOICES = Object.values(OPERATIONS);

export const CHAIN_LENGTH = 10;

/** Most matrices are small, so that a leak for each call shows. A few are large enough for fusion and threads. */
function newMatrix(): Tensor {
  const side = (): number => (below(8) === 0 ? 1 + below(96) : 1 + below(24));
  const shape = below(400) === 0 ? [160 + below(160), 160 + below(160)] : [side(), side()];
  if (below(2) === 0) return sw.rand(shape);
  return sw.tensor(new Float32Array(shape[0] * shape[1]).fill(0.25), { shape });
}

/** Runs {@link CHAIN_LENGTH} operations, and frees nothing. */
export function runChain(): Tensor {
  let x = newMatrix();
  for (let i = 0; i < CHAIN_LENGTH; i++) x = CHOICES[below(CHOICES.length)](x);
  return x;
}

/** Lets go of the plans that the chains have compiled. */
export function forgetPlans(): void {
  compiled.dispose();
}
