// Random programs of views, arithmetic, reductions and writes in place, over a growing pool of tensors.

import fc from "fast-check";
import { expect } from "vitest";
import * as sw from "../../src/index.js";

type Pick = (count: number) => number;
type Instruction = (x: sw.Tensor, pick: Pick, like: () => sw.Tensor) => sw.Tensor;

const dimOf = (x, pick) => pick(x.ndim);
const ranked =
  (run: Instruction): Instruction =>
  (x, pick, like) =>
    x.ndim === 0 ? x.unsqueeze(0) : run(x, pick, like);

const VIEWS: Instruction[] = [
  (x, pick) => x.transpose(dimOf(x, pick), dimOf(x, pick)),
  (x, pick) => x.flip(dimOf(x, pick)),
  (x) => x.flatten(),
  (x, pick) => (x.ndim > 3 ? x.squeeze() : x.unsqueeze(pick(x.ndim + 1), { size: 1 + pick(2) })),
  (x) => (x.ndim < 2 ? x.contiguous() : x.diagonal()),
  ranked((x, pick) => x.select(0, pick(x.size(0)))),
  ranked((x, pick) => x.slice("...", ["::2", "::-1", "-2:", ":3"][pick(4)])),
  ranked((x, pick) => (x.ndim > 3 ? x.contiguous() : x.unfold(-1, 1 + pick(x.size(-1)), 1 + pick(2)))),
  ranked((x, pick) => x.chunk(2, dimOf(x, pick)).at(-pick(2))),
  ranked((x) => (x.size(-1) % 2 === 0 ? x.unflatten(-1, [2, -1]) : x.clone())),
];

const SMOOTH: Instruction[] = [
  (x, _, like) => x.add(like()),
  (x, _, like) => x.mul(like()).tanh(),
  (x, pick, like) => x.sub(like(), { alpha: pick(3) - 1 }),
  (x, pick) => x.mul(0.25 * pick(5)),
  (x) => x.tanh().exp(),
  (x) => x.clone(),
  (x, _, like) => x.div(like().pow(2).add(1)),
  (x, pick) => x.sum(dimOf(x, pick), { keepdim: pick(2) === 0 }),
  (x, pick) => x.mean(dimOf(x, pick)).mul(3),
  (x, pick) => x.cumsum(dimOf(x, pick)),
  ranked((x, _, like) => x.matmul(x.ndim > 1 ? like().transpose(-1, -2) : like()).mul(0.25)),
  ranked((x, pick) => x.pad([pick(3), pick(2)], { value: pick(2) })),
  ranked((x, pick) => x.indexSelect(-1, [pick(x.size(-1)), 0, -1])),
  ranked((x, pick, like) => sw.cat([x, like()], dimOf(x, pick))),
  ranked((x, pick) => x.roll(pick(3), 0)),
];

const ROUGH: Instruction[] = [
  (x, pick) => x.amax(dimOf(x, pick)),
  (x, _, like) => x.where(x.gt(like()), 0.5),
  (x, pick) =>
    x
      .mul(40)
      .astype((["float16", "bfloat16", "int8", "uint8"] as const)[pick(4)])
      .astype(x.dtype)
      .div(40),
];

const WRITES: Instruction[] = [
  (x, _, like) => x.add_(like()),
  (x, _, like) => x.mul_(like()).tanh_(),
  (x, _, like) => x.copy_(like()),
  (x, pick) => x.fill_(pick(3)),
  (x) => x.mul_(0.5),
  (x, pick) => x.cumsum_(dimOf(x, pick)),
  (x, _, like) => sw.sub(like(), like(), { out: x }),
];

/** A program is a list of numbers for each step, which choose its instruction and its operands. */
export const programs = fc.array(fc.array(fc.nat(999), { minLength: 8, maxLength: 8 }), {
  minLength: 1,
  maxLength: 14,
  size: "max",
});

/** The function that `steps` describe. A step that is refused, as a write to an expanded view is, is left out. */
export function functionOf(steps: number[][], { smooth = false, captured = [] as sw.Tensor[] } = {}) {
  const instructions = [...VIEWS, ...SMOOTH, ...WRITES, ...(smooth ? [] : ROUGH)];
  return (...args: sw.Tensor[]) => {
    const pool = [...captured, ...args];
    for (const numbers of steps) {
      let next = 0;
      const pick = (count) => numbers[next++ % numbers.length] % Math.max(count, 1);
      const instruction = instructions[pick(instructions.length)];
      const x = pool[pool.length - 1 - Math.min(pick(pool.length), pick(pool.length))];
      const like = () => {
        const alike = pool.filter((other) => other.isSameSizeAs(x));
        const other = alike[pick(alike.length)];
        return pick(3) === 0 ? other.flip(dimOf(other, pick)) : other;
      };
      try {
        if (x.numel <= 200) pool.push(instruction(x, pick, like));
      } catch (error) {
        if (!(error instanceof sw.TensorError && /overlap|leaf/.test(error.message))) throw error;
      }
    }
    return [pool.at(-1), pool[steps[0][7] % pool.length]];
  };
}

/** Values between −1 and 1 that are all different. */
export function sample(shape: number[], phase: number, options = {}) {
  const values = Array.from({ length: shape.reduce((a, b) => a * b, 1) }, (_, i) => Math.sin(phase + 1.7 * i));
  return sw.tensor(values, { shape, dtype: "float64", ...options });
}

export const settings = (numRuns) => ({
  seed: Number(process.env.SEED ?? 5),
  numRuns: numRuns * Number(process.env.RUNS ?? 1),
});

export function expectSame(actual: sw.Tensor[], expected: sw.Tensor[]) {
  expect(actual.map((x) => x && [x.shape, x.dtype, x.requiresGrad])).toEqual(
    expected.map((x) => x && [x.shape, x.dtype, x.requiresGrad]),
  );
  for (const [i, x] of expected.entries()) {
    if (x === null) continue;
    const [got, want] = [actual[i].dataSync(), x.dataSync()];
    const gaps = Array.from(
      want,
      (value, cell) => Math.abs(Number(got[cell]) - Number(value)) / (1 + Math.abs(Number(value))),
    );
    expect(Math.max(0, ...gaps), `tensor ${i}`).toBeLessThan(1e-12);
  }
}

export function withoutLeaks(body: () => void) {
  const before = sw.memory();
  sw.scope(body);
  expect(sw.memory()).toMatchObject({ tensors: before.tensors, bytes: before.bytes });
}
