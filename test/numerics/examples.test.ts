import { describe, expect, it } from "vitest";
import * as sw from "../../src/index.js";
import { describeExamples } from "./examples.js";

describe.each(["cpu", "wasm"])("on %s", describeExamples);

it.each([
  [[Int32Array.of(1, 2), [1.5, 2.5]], "float32"],
  [[Uint8Array.of(1, 200), Int8Array.of(-1, 2)], "int16"],
  [[[1, 2], Float64Array.of(0.1, 1e300)], "float64"],
  [[[[true, false]], [Int16Array.of(-5, 300)]], "int16"],
])("tensor() holds every row of %j", (rows, dtype) => {
  const cells = (list) => (typeof list === "object" ? Array.from(list).flatMap(cells) : Number(list));
  const x = sw.tensor(rows);
  expect([x.dtype, cells(x.toArray())]).toEqual([dtype, cells(rows)]);
});

it("a factor's gradient is summed over just the batch dims that it lacks", () => {
  const draw = (seed, ...shape) => sw.randn(shape, { seed, dtype: "float64" });
  expect(sw.gradcheck(sw.matmul, [draw(1, 2, 1, 4, 3), draw(2, 2, 1, 3, 3, 1)])).toBe(true);
  expect(sw.gradcheck(sw.matmul, [draw(1, 3, 2, 1, 3), draw(2, 3, 1, 3, 4)])).toBe(true);
});

it("a broadcast matrix's gradient is not made for each batch item, which would be past the limit on size", async () => {
  await sw.setBackend("wasm");
  const x = sw.ones([1, 768, 1]).expand([4096, 768, 1]);
  const slopeOf = (product, shape) => sw.grad((w) => product(w).sum())(sw.ones(shape));
  expect(
    slopeOf((w) => w.matmul(x), [768, 768])
      .amin()
      .item(),
  ).toBe(4096);
  expect(
    slopeOf((w) => x.transpose(1, 2).matmul(w), [1, 768, 768])
      .amin()
      .item(),
  ).toBe(4096);
});

it("a product's exponents add up beyond the range of int32", async () => {
  await sw.setBackend("wasm");
  const productOf = (cell) =>
    sw
      .tensor([cell], { dtype: "float64" })
      .expand([2 ** 22])
      .prod()
      .item();
  expect([productOf(2 ** 600), productOf(2 ** -600)]).toEqual([Infinity, 0]);
});
