import { expect, it } from "vitest";
import * as sw from "../../src/index.js";

const leaf = (values) => sw.tensor(values, { requiresGrad: true });

/** How many cells the kernels of a backward pass loop over. */
async function cellsOf(loss: sw.Tensor) {
  const { kernels } = await sw.profile(() => loss.backward());
  return kernels.reduce((sum, { shape }) => sum + shape.reduce((a, b) => a * b, 1), 0);
}

const ROWS = 200;

it("many views of one tensor cost their own sizes", async () => {
  const x = sw.ones([ROWS, 8], { requiresGrad: true });
  let total = sw.zeros([8]);
  for (let row = 0; row < ROWS; row++) total = total.add(x.select(0, row).mul(row));
  expect(await cellsOf(total.sum())).toBeLessThan(10 * x.numel);
  expect(x.grad.select(1, 3).toArray()).toEqual(sw.arange(ROWS).toArray());
});

it("a recurrence that fills one tensor row by row costs its size", async () => {
  const step = sw.ones([8], { requiresGrad: true });
  const states = sw.zeros([ROWS, 8]);
  for (let row = 1; row < ROWS; row++) states.select(0, row).copy_(states.select(0, row - 1).add(step));
  expect(await cellsOf(states.sum())).toBeLessThan(10 * states.numel);
  expect(step.grad.get(0)).toBe((ROWS * (ROWS - 1)) / 2);
});

it("a pass leaves the given gradient as it was", () => {
  const x = leaf([1, 2, 3]);
  const y = x.mul(2);
  y.narrow(0, 0, 1).add_(y.narrow(0, 2, 1));
  const seed = sw.ones([3]);
  y.backward(seed);
  expect([x.grad.toArray(), seed.toArray()]).toEqual([
    [2, 2, 4],
    [1, 1, 1],
  ]);
});

it("a storage may grow between two recorded writes", () => {
  const [x, y] = [leaf([1, 2]), sw.zeros([2])];
  y.view([2]).copy_(x);
  y.detach().resize_([5]);
  y.narrow(0, 0, 1).mul_(3);
  y.sum().backward();
  expect(x.grad.toArray()).toEqual([3, 1]);
});

it("grad refuses a write to its parameter, also to one with a history", () => {
  const doubleFirst = sw.grad((x: sw.Tensor) => {
    x.narrow(0, 0, 1).mul_(2);
    return x.sum();
  });
  for (const x of [sw.ones([2]), leaf([1, 1]).mul(1)]) {
    expect(() => doubleFirst(x)).toThrow(/cannot write to a leaf/);
    expect(x.toArray()).toEqual([1, 1]);
  }
});

it("grad sees a parameter whose storage was written to before", () => {
  const y = leaf([1, 2]).mul(1);
  y.narrow(0, 0, 1).mul_(3);
  expect(
    sw
      .grad((x: sw.Tensor) => x.select(0, 0).pow(2))(y)
      .toArray(),
  ).toEqual([6, 0]);
});
