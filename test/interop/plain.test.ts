import fc from "fast-check";
import { describe, expect, it } from "vitest";
import * as sw from "../../src/index.js";
import { fromImageData, fromNdarray, fromOnnx, toImageData, toNdarray, toOnnx } from "../../src/interop/index.js";

const refusal = (pattern: RegExp) =>
  expect.objectContaining({ name: "TensorError", message: expect.stringMatching(pattern) });

const DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"] as const;

describe("{ data, dims }", () => {
  it.each(DTYPES)("takes a view of %s there and back", async (dtype) => {
    const x = sw.arange(6).reshape([2, 3]).astype(dtype).T.flip([0]);
    const parts = await toOnnx(x);
    expect([parts.type, parts.dims]).toEqual([dtype, [3, 2]]);
    const back = fromOnnx(parts);
    expect([back.dtype, back.toArray()]).toEqual([dtype, x.toArray()]);
  });

  it("reads a Uint16Array as its type says", async () => {
    const data = Uint16Array.of(0x3c00, 0xc000);
    expect(fromOnnx({ data, dims: [2], type: "float16" }).toArray()).toEqual([1, -2]);
    expect(fromOnnx({ data, dims: [2], type: "float16" }, { dtype: "int8" }).toArray()).toEqual([1, -2]);
    expect(fromOnnx({ data, dims: [2], type: "uint16" }).toArray()).toEqual([0x3c00, 0xc000]);
    expect((await toOnnx(sw.tensor([1, -2], { dtype: "float16" }))).data).toEqual(data);
  });

  it("widens bfloat16, and takes rank 0 and size 0", async () => {
    const wide = { type: "float32", data: Float32Array.of(1.5), dims: [] };
    expect(await toOnnx(sw.tensor(1.5, { dtype: "bfloat16" }))).toEqual(wide);
    expect(fromOnnx(wide).item()).toBe(1.5);
    expect(fromOnnx({ data: new BigInt64Array(0), dims: [0, 3] }).shape).toEqual([0, 3]);
  });

  it("shares nothing either way", async () => {
    const data = Float32Array.of(1, 2);
    const x = fromOnnx({ data, dims: [2] }, { backend: "cpu" });
    data[0] = 9;
    const parts = toOnnx(x);
    x.mul_(2);
    expect([(await parts).data, x.toArray()]).toEqual([Float32Array.of(1, 2), [2, 4]]);
  });

  it("refuses what it cannot hold", () => {
    const onGpu = {
      location: "gpu-buffer",
      dims: [1],
      get data(): never {
        throw new Error("not on the host");
      },
    };
    expect(() => fromOnnx(onGpu)).toThrow(refusal(/gpu-buffer.*getData/));
    expect(() => fromOnnx({ data: [1, 2, 3], dims: [2, 2] })).toThrow(refusal(/3 values.*\[2, 2\]/));
    expect(() => fromOnnx({ data: ["a"], dims: [1], type: "string" })).toThrow(refusal(/type must be.*"string"/));
    expect(() => fromOnnx({ data: new Uint8Array(1), dims: [2], type: "int4" })).toThrow(refusal(/"int4"/));
    expect(() => fromOnnx({ data: [[1], [2]], dims: [2] })).toThrow(refusal(/flat/));
    expect(() => fromOnnx(null as never)).toThrow(refusal(/data and dims/));
  });
});

describe("ndarray", () => {
  it("reads each cell where its strides put it, and copies only their span", () => {
    const dim = fc.record({ size: fc.integer({ min: 1, max: 4 }), step: fc.integer({ min: -5, max: 5 }) });
    const data = Int16Array.from({ length: 101 }, (_, i) => i);
    const property = fc.property(fc.array(dim, { maxLength: 3 }), (dims) => {
      const x = fromNdarray({ data, shape: dims.map((d) => d.size), stride: dims.map((d) => d.step), offset: 50 });
      const places = dims.reduce(
        (starts, { size, step }) => starts.flatMap((start) => Array.from({ length: size }, (_, i) => start + i * step)),
        [50],
      );
      expect([...x.dataSync()]).toEqual(places);
      expect(x.storage.length).toBe(Math.max(...places) - Math.min(...places) + 1);
    });
    fc.assert(property, { seed: 1 });
  });

  it("has ndarray's defaults, and takes plain arrays and empty views", () => {
    expect(fromNdarray({ data: [1, 2, 3, 4], shape: [2, 2] }).T.toArray()).toEqual([
      [1, 3],
      [2, 4],
    ]);
    expect(fromNdarray({ data: [1, 2, 3], shape: [3], stride: [-1] }).toArray()).toEqual([3, 2, 1]);
    const empty = fromNdarray({ data: new Int8Array(4), shape: [0, 2], stride: [2, 1], offset: 4 });
    expect([empty.shape, empty.dtype]).toEqual([[0, 2], "int8"]);
  });

  it("gives a view's own values", async () => {
    const parts = await toNdarray(sw.arange(6).reshape([2, 3]).T.narrow(0, 1, 2));
    expect(parts).toEqual({ data: Float32Array.of(1, 4, 2, 5), shape: [2, 2], stride: [2, 1], offset: 0 });
  });

  it("refuses cells outside the data, and stores that are no arrays", () => {
    expect(() => fromNdarray({ data: [1, 2], shape: [2], stride: [1], offset: 1 })).toThrow(refusal(/1 to 2/));
    expect(() => fromNdarray({ data: [1, 2], shape: [2], stride: [1, 1] })).toThrow(refusal(/strides/));
    expect(() => fromNdarray({ data: { length: 1, get: () => 0 } as never, shape: [1] })).toThrow(refusal(/array/));
  });
});

describe("ImageData", () => {
  it("comes in as rows of pixels, and goes back the same", async () => {
    const image = { data: Uint8ClampedArray.from({ length: 24 }, (_, i) => 10 * i), width: 3, height: 2 };
    const x = fromImageData(image);
    expect([x.dtype, x.shape, x.get(1, 0, 2)]).toEqual(["uint8", [2, 3, 4], 140]);
    expect(await toImageData(x)).toMatchObject(image);
    expect(await toImageData(fromImageData(image, { dtype: "float32", requiresGrad: true }))).toMatchObject(image);
  });

  it.each([...DTYPES.slice(1), "bfloat16"] as const)("rounds and clamps %s as a canvas does", async (dtype) => {
    const values = [-1e9, -300, -1, -0.4, 0.5, 1.5, 2.5, 100.49, 127, 254.5, 255.5, 256, 1e9, NaN, Infinity];
    const x = sw.tensor([values]).astype(dtype);
    const grey = Uint8ClampedArray.from(x.dataSync() as Float32Array, Number);
    expect([...(await toImageData(x)).data]).toEqual([...grey].flatMap((value) => [value, value, value, 255]));
  });

  it("shows a mask as white, reads any view, and leaves no tensor", async () => {
    const [mask, planes] = [sw.tensor([[true, false]]), sw.arange(6).reshape([3, 1, 2]).permute([1, 2, 0])];
    const before = sw.memory().tensors;
    expect([...(await toImageData(mask)).data]).toEqual([255, 255, 255, 255, 0, 0, 0, 255]);
    expect([...(await toImageData(planes)).data]).toEqual([0, 2, 4, 255, 1, 3, 5, 255]);
    expect(sw.memory().tensors).toBe(before);
  });

  it("refuses other shapes", async () => {
    for (const shape of [[4], [3, 8, 8], [0, 2, 4], [1, 2, 2, 4]]) {
      await expect(toImageData(sw.zeros(shape))).rejects.toThrow(refusal(/not an image/));
    }
    expect(() => fromImageData({ data: new Uint8Array(3), width: 1, height: 1 })).toThrow(refusal(/3 values/));
  });
});
