import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { DTYPE_NAMES } from "../../src/core/dtypes.js";
import * as sw from "../../src/index.js";
import { expectRefusal } from "../support/refusal.js";

describe("tensor", () => {
  it("is what the errors point to, for the constructor and for an operand that is none", () => {
    expectRefusal("Tensor", () => new sw.Tensor([1, 2]), "use tensor()");
    expectRefusal("add", () => sw.ones([2]).add("1"), "a tensor or a number", "tensor()");
    expectRefusal("clamp", () => sw.ones([2]).clamp(null, 3), "min must be a tensor, a number or undefined");
  });

  it.each([
    [1, "float32", []],
    [[true, false], "bool", [2]],
    [[[1n], [2n]], "int64", [2, 1]],
    [[true, 2], "float32", [2]],
    [[[], []], "float32", [2, 0]],
    [[Int16Array.of(1, 2), Int16Array.of(3, 4)], "int16", [2, 2]],
    [Uint8ClampedArray.of(255), "uint8", [1]],
    [Uint16Array.of(65535), "int32", [1]],
    [Uint32Array.of(2 ** 32 - 1), "int64", [1]],
    [Float64Array.of(0.1), "float64", [1]],
  ])("takes the dtype and shape of %o", (values, dtype, shape) => {
    const x = sw.tensor(values);
    expect([x.dtype, x.shape]).toEqual([dtype, shape]);
    const flat = [values].flat(2).flatMap((item) => (typeof item === "object" ? [...item] : item));
    expect(Array.from(x.dataSync(), Number)).toEqual(flat.map(Number));
  });

  it("copies its input, also from part of a buffer", () => {
    const bytes = Buffer.from([1, 2, 3, 4]);
    const tensors = ["cpu", "wasm"].map((backend) => sw.tensor(bytes.subarray(1, 3), { backend }));
    bytes.fill(0);
    for (const x of tensors) expect(x.toArray()).toEqual([2, 3]);
  });

  it("arranges flat values in a shape, of which one size may be open", () => {
    expect(sw.tensor([1, 2, 3, 4], { shape: [-1, 2] }).toArray()).toEqual([
      [1, 2],
      [3, 4],
    ]);
    expectRefusal("tensor", () => sw.tensor([1, 2, 3], { shape: [2, 2] }), "3 values", "[2, 2]");
  });

  it.each(DTYPE_NAMES)("casts a typed array to %s as astype does", (dtype) => {
    fc.assert(
      fc.property(fc.array(fc.float(), { maxLength: 20 }), (values) => {
        const expected = sw.tensor(values).astype(dtype).dataSync();
        expect(sw.tensor(Float32Array.from(values), { dtype }).dataSync()).toEqual(expected);
        expect(sw.tensor(Float64Array.from(values), { dtype }).dataSync()).toEqual(expected);
      }),
      { seed: 1, numRuns: 30 },
    );
  });

  it("keeps every bit of an int64", () => {
    const ends = [-(2n ** 63n), 2n ** 63n - 1n];
    expect([...sw.tensor(ends).dataSync()]).toEqual(ends);
    expectRefusal("tensor", () => sw.tensor([2n ** 63n]), "does not fit int64");
  });

  it("refuses ragged, sparse and endless arrays, and what is no number", () => {
    const endless = [];
    endless.push(endless);
    for (const values of [[[1, 2], [3]], [1, [2]], [[1], 2], Array(2), ["1"], null, {}, endless, sw.ones([1])]) {
      expectRefusal("tensor", () => sw.tensor(values));
    }
    expectRefusal("tensor", () => sw.tensor([300], { dtype: "uint8" }), "300", "uint8");
    expectRefusal("tensor", () => sw.tensor([NaN], { dtype: "int32" }), "NaN");
    expectRefusal("tensor", () => sw.tensor([1], { dtype: "float" }), '"float"');
    expectRefusal("tensor", () => sw.tensor([1], { dtype: "int32", requiresGrad: true }), "int32");
  });
});

describe("constant tensors", () => {
  it.each(DTYPE_NAMES)("of %s hold their value, also in memory that was used before", (dtype) => {
    sw.full([5], 7, { dtype }).dispose();
    expect(Array.from(sw.zeros([5], { dtype }).dataSync(), Number)).toEqual([0, 0, 0, 0, 0]);
    expect(Array.from(sw.ones([2], { dtype }).dataSync(), Number)).toEqual([1, 1]);
  });

  it("take the dtype of their value", () => {
    expect([2, 2n, true].map((value) => sw.full([], value).dtype)).toEqual(["float32", "int64", "bool"]);
    expect(sw.full([], -0).item()).toBe(-0);
  });

  it("are like another in shape, dtype and backend", () => {
    const x = sw.zeros([2, 3], { dtype: "int16", backend: "cpu" }).T;
    for (const like of [sw.zerosLike(x), sw.onesLike(x), sw.emptyLike(x), sw.fullLike(x, 4)]) {
      expect([like.shape, like.dtype, like.backend]).toEqual([[3, 2], "int16", "cpu"]);
    }
    expect(sw.onesLike(x, { dtype: "bool", backend: "wasm" }).get(0, 0)).toBe(true);
  });

  it("keep a shape of their own", () => {
    const shape = [2, 3];
    const x = sw.zeros(shape);
    shape[0] = 9;
    expect(x.shape).toEqual([2, 3]);
    expect(() => x.shape.push(1)).toThrow(TypeError);
    expect(() => x.strides.push(1)).toThrow(TypeError);
  });

  it.each([[[-1]], [[1.5]], [[NaN]], [3], [["2"]], [undefined]])("refuse the shape %o", (shape) => {
    expectRefusal("zeros", () => sw.zeros(shape), "shape");
  });
});

describe("ranges", () => {
  it("arange counts up to its end, in either direction", () => {
    expect(sw.arange(3).toArray()).toEqual([0, 1, 2]);
    expect(sw.arange(5, 0, -2, { dtype: "int8" }).toArray()).toEqual([5, 3, 1]);
    expect(sw.arange(1, 2, 0.25).toArray()).toEqual([1, 1.25, 1.5, 1.75]);
    expect(sw.arange(2, 2).shape).toEqual([0]);
    expect(sw.arange(2 ** 40, 2 ** 40 + 2, { dtype: "int64" }).toArray()).toEqual([2 ** 40, 2 ** 40 + 1]);
  });

  it("arange does not drift", () => {
    expect(sw.arange(0, 10_000, 0.1).get(-1)).toBe(Math.fround(99_999 * 0.1));
  });

  it("arange refuses steps that never arrive, and values that do not fit", () => {
    for (const range of [[0, 1, 0], [0, 1, -1], [0, Infinity], [NaN], []]) {
      expectRefusal("arange", () => sw.arange(...range));
    }
    expectRefusal("arange", () => sw.arange(300, { dtype: "uint8" }), "299");
  });

  it("linspace hits both ends exactly", () => {
    const x = sw.linspace(0.1, 0.7, 50, { dtype: "float64" });
    expect([x.get(0), x.get(-1)]).toEqual([0.1, 0.7]);
    expect([0, 1, 3].map((steps) => sw.linspace(2, 4, steps).toArray())).toEqual([[], [2], [2, 3, 4]]);
  });

  it("eye may be oblong", () => {
    expect(sw.eye(2, 3, { dtype: "int32" }).toArray()).toEqual([
      [1, 0, 0],
      [0, 1, 0],
    ]);
  });
});

describe("limits", () => {
  const one = sw.ones([1]);
  const long = one.expand([2 ** 16]);

  it.each([
    ["zeros", () => sw.zeros([2 ** 16, 2 ** 16])],
    ["zeros", () => sw.zeros([0, 2 ** 40])],
    ["ones", () => sw.ones(Array(sw.LIMITS.rank + 1).fill(1))],
    ["empty", () => sw.empty([2 ** 28 + 1], { dtype: "float64" })],
    ["arange", () => sw.arange(2 ** 40)],
    ["arange", () => sw.arange(0, 2 ** 29, 0.5)],
    ["linspace", () => sw.linspace(0, 1, 2 ** 30)],
    ["eye", () => sw.eye(2 ** 16)],
    ["tensor", () => sw.tensor(Array(2 ** 15).fill(Array(2 ** 15).fill(0)))],
    ["expand", () => one.expand([2 ** 31])],
    ["unfold", () => one.expand([2 ** 20]).unfold(0, 2 ** 19, 1)],
    ["add", () => long.add(long.unsqueeze(1))],
    ["outer", () => long.outer(long)],
    ["clone", () => one.expand([2 ** 30]).clone()],
    ["dataSync", () => one.expand([2 ** 30]).dataSync()],
    ["resize_", () => one.resize_([2 ** 30])],
  ])("%s refuses to pass one before it allocates", (operation, attempt) => {
    const [before, { maxRSS }] = [sw.memory(), process.resourceUsage()];
    expectRefusal(operation, attempt, "limit");
    expect(sw.memory().reservedBytes).toBe(before.reservedBytes);
    expect(process.resourceUsage().maxRSS - maxRSS).toBeLessThan(100_000);
    expect(one.toArray()).toEqual([1]);
  });

  it("allow the greatest rank, and a view of the most cells", () => {
    const deep = sw.ones([2, ...Array(sw.LIMITS.rank - 2).fill(1), 3]);
    expect(deep.T.add(1).sum().item()).toBe(12);
    expect(one.expand([sw.LIMITS.elements]).get(-1)).toBe(1);
  });
});
