import { inspect } from "node:util";
import { describe, expect, it } from "vitest";
import * as sw from "../../src/index.js";
import { expectRefusal } from "../support/refusal.js";

describe.each(["cpu", "wasm"])("reading on %s", (backend) => {
  it.each([
    ["bool", Uint8Array],
    ["int8", Int8Array],
    ["int64", BigInt64Array],
    ["float16", Float32Array],
    ["bfloat16", Float32Array],
    ["float64", Float64Array],
  ])("gives %s in a fresh row-major array", async (dtype, array) => {
    const x = sw.tensor(
      [
        [1, 0, 0],
        [1, 1, 0],
      ],
      { dtype, backend },
    );
    x.dataSync().reverse();
    for (const data of [x.T.dataSync(), await x.T.data()]) {
      expect(data).toBeInstanceOf(array);
      expect(data.buffer).toBeInstanceOf(ArrayBuffer);
      expect(Array.from(data, Number)).toEqual([1, 1, 0, 1, 0, 0]);
    }
  });

  it("captures the values at the call", async () => {
    const x = sw.ones([1], { backend });
    const reads = [x.data(), x.itemAsync(), x.toArrayAsync(), x.to("cpu").then((moved) => moved.item())];
    x.zero_().dispose();
    expect(await Promise.all(reads)).toEqual([Float32Array.of(1), 1, [1], 1]);
  });

  it("gives booleans for bool, and numbers for an int64 that they hold", () => {
    expect(sw.tensor([true, false], { backend }).toArray()).toEqual([true, false]);
    const x = sw.tensor([2n ** 53n, 2n ** 53n + 1n], { backend });
    expect(x.get(0)).toBe(2 ** 53);
    expectRefusal("get", () => x.get(1), "9007199254740993", "data()");
    expectRefusal("toArray", () => x.toArray());
  });

  it("keeps the nesting of rank 0 and of empty tensors", () => {
    expect([[], [0], [2, 0]].map((shape) => sw.ones(shape, { backend }).toArray())).toEqual([1, [], [[], []]]);
  });

  it("refuses a cell that is not there", async () => {
    const x = sw.ones([2, 3], { backend });
    expectRefusal("item", () => x.item(), "[2, 3]");
    expectRefusal("get", () => x.get(0), "[2, 3]");
    expectRefusal("get", () => x.get(0, -4), "-4", "[2, 3]");
    expectRefusal("size", () => x.size(2), "[2, 3]");
    await expect(x.itemAsync()).rejects.toThrow("[itemAsync]");
  });
});

describe("describing", () => {
  it("tells how a view lies in its storage", () => {
    const x = sw.zeros([4, 6]);
    const view = x.slice("1:", "::-2");
    expect([view.shape, view.strides, view.offset, view.ndim, view.numel]).toEqual([[3, 3], [6, -2], 11, 2, 9]);
    expect([view.size(-1), view.stride(-1), view.storage === x.storage]).toEqual([3, -2, true]);
  });

  it("ignores the strides of dims that cannot be stepped along", () => {
    const x = sw.zeros([1, 3]);
    expect([x.T.isContiguous(), x.expand([2, 3]).isContiguous()]).toEqual([true, false]);
    expect([x.isSetTo(x.asStrided([1, 3], [0, 1])), x.isSetTo(x.flip(1)), x.isSetTo(x.clone())]).toEqual([
      true,
      false,
      false,
    ]);
    expect([x.isSameSizeAs(x.T), x.isSize([1, 3]), x.isSize([3])]).toEqual([false, true, false]);
  });

  it("iterates over views along the first dim", () => {
    const x = sw.ones([2, 2]);
    for (const [i, row] of [...x].entries()) row.mul_(i);
    expect(x.toArray()).toEqual([
      [0, 0],
      [1, 1],
    ]);
    expect(() => [...sw.tensor(1)]).toThrow(sw.TensorError);
  });
});

describe("printing", () => {
  it("aligns a grid, as console.log does", () => {
    const x = sw.tensor([
      [1, -20.5],
      [NaN, Infinity],
    ]);
    expect(x.toString()).toBe(
      ["Tensor([[  1.0000, -20.5000],", "        [     NaN, Infinity]], float32 [2, 2] on wasm)"].join("\n"),
    );
    expect(inspect(x)).toBe(x.toString());
  });

  it.each([
    [sw.tensor(3), "3, float32 []"],
    [sw.zeros([0, 2]), "[], float32 [0, 2]"],
    [sw.tensor([true, false]), "[ true, false], bool [2]"],
    [sw.tensor([2n ** 62n + 1n]), "[4611686018427387905], int64 [1]"],
    [sw.tensor([1e-7, 1]), "[1.0000e-7, 1.0000e+0], float32 [2]"],
    [sw.arange(2000), "[   0,    1,    2, ..., 1997, 1998, 1999], float32 [2000]"],
  ])("suits its notation to the values (%#)", (x, text) => {
    expect(`${x}`).toBe(`Tensor(${text} on wasm)`);
  });

  it("stays short for any shape", () => {
    for (const shape of [[2 ** 15, 2 ** 15], Array(30).fill(2)]) {
      expect(sw.tensor(1).expand(shape).toString().length).toBeLessThan(50_000);
    }
  });

  it("says that a tensor was released", () => {
    const x = sw.ones([2]);
    x.dispose();
    expect(`${x}`).toBe("Tensor(released, float32 [2] on wasm)");
  });
});

describe("moving", () => {
  it("copies to another backend, or to the same", async () => {
    const x = sw.tensor(
      [
        [1, 2],
        [3, 4],
      ],
      { dtype: "bfloat16" },
    ).T;
    for (const backend of ["cpu", "wasm"]) {
      const moved = await x.to(backend);
      expect([moved.backend, moved.dtype, moved.toArray()]).toEqual([backend, "bfloat16", x.toArray()]);
      expect(moved.storage).not.toBe(x.storage);
    }
    await expect(x.to("nowhere")).rejects.toThrow('[to] there is no backend "nowhere"');
    await expect(x.to("float64")).rejects.toThrow("use astype");
  });

  it("leaves results beside their operands, and never mixes backends", () => {
    const [here, there] = [sw.ones([2, 2]), sw.ones([2, 2], { backend: "cpu" })];
    expect([there.add(1), there.mm(there), there.sum()].map((x) => x.backend)).toEqual(["cpu", "cpu", "cpu"]);
    for (const name of ["add", "add_", "mm", "copy_", "setTo_"]) {
      expectRefusal(name, () => here[name](there), "cpu", "wasm");
    }
    expectRefusal("neg", () => here.neg({ out: there }), "cpu", "wasm");
  });
});

it("refuses to stand for a number, and is its values in JSON", () => {
  const loss = sw.tensor(0.5);
  expect(() => (loss as never) < 1).toThrow(/is not a number; use item\(\)/);
  expect(`${loss}`).toBe(loss.toString());
  expect(JSON.stringify({ loss, w: sw.ones([1, 2]) })).toBe('{"loss":0.5,"w":[[1,1]]}');
});
