import { describe, expect, it } from "vitest";
import * as sw from "../../src/index.js";
import { expectRefusal } from "../support/refusal.js";

describe.each(["cpu", "wasm"])("on %s", (backend) => {
  const counting = (shape, dtype = "float32") =>
    sw
      .arange(
        shape.reduce((a, b) => a * b),
        { backend, dtype },
      )
      .view(shape);

  describe("a write", () => {
    it("goes through to every view, and returns its target", () => {
      const x = counting([2, 3]);
      const column = x.select(1, 1);
      expect(column.fill_(9)).toBe(column);
      expect(x.set(-1, 0, 7)).toBe(x);
      x.slice(0, "2:").zero_();
      expect(x.toArray()).toEqual([
        [0, 9, 0],
        [7, 9, 5],
      ]);
    });

    it("broadcasts and casts what it copies", () => {
      const x = counting([2, 3], "int8").copy_(sw.tensor([-1.9, NaN, 1e9], { backend }));
      expect(x.toArray()).toEqual([
        [-1, 0, 127],
        [-1, 0, 127],
      ]);
    });

    it("reads all its inputs first", () => {
      const [x, y, z] = [counting([2, 2]), counting([2, 2]), counting([4])];
      expect(x.add_(x.T).toArray()).toEqual([
        [0, 3],
        [3, 6],
      ]);
      expect(y.mm(y, { out: y }).toArray()).toEqual([
        [2, 3],
        [6, 11],
      ]);
      expect(z.flip(0).cumsum(0, { out: z }).toArray()).toEqual([3, 5, 6, 6]);
      expect(y.sum(0, { out: y.select(1, 1) }).toArray()).toEqual([8, 14]);
    });

    it("may fill cells that overlap", () => {
      const x = counting([5]);
      x.narrow(0, 0, 4).unfold(0, 3, 1).fill_(9);
      x.narrow(0, 0, 1).expand([3]).zero_();
      expect(x.toArray()).toEqual([0, 9, 9, 9, 4]);
    });

    it.each([
      ["add_", (x) => x.add_(x.select(0, 0).expand([3, 2, 2])), "[3, 2, 2]"],
      ["add_", (x) => x.add_(0.5), "float32"],
      ["add_", (x) => x.add_(1, { alpha: 0.5 }), "alpha"],
      ["add_", (x) => x.add_(1, { out: x }), '"out"'],
      ["div_", (x) => x.div_(2), "float32"],
      ["div", (x) => x.div_(x.flip([0, 1]), { roundingMode: "floor" }), "zero"],
      ["remainder", (x) => x.remainder(x.T.flip(0), { out: x }), "zero"],
      ["mul_", (x) => x.view([4]).unfold(0, 2, 1).mul_(2), "overlap"],
      ["copy_", (x) => x.expand([2, 2, 2]).copy_(x), "overlap"],
      ["copy_", (x) => x.copy_(x.view([4])), "[4]"],
      ["sum", (x) => x.sum(0, { out: x }), "[2, 2]"],
      ["mean", (x) => x.astype("float32").mean(0, { out: x.select(0, 0) }), "int32"],
      ["fill_", (x) => x.fill_(2 ** 31), "int32"],
      ["fill_", (x) => x.fill_("1"), '"1"'],
      ["set", (x) => x.set(2, 0, 1), "[2, 2]"],
      ["set", (x) => x.set(0, 1), "[2, 2]"],
    ])("that %s refuses changes nothing (%#)", (operation, attempt, mention) => {
      const x = counting([2, 2], "int32");
      expectRefusal(operation, () => attempt(x), mention);
      expect(x.toArray()).toEqual([
        [0, 1],
        [2, 3],
      ]);
    });
  });

  describe("resize_", () => {
    it("keeps elements in storage order, and adds zeros", () => {
      expect(counting([2, 2]).T.resize_([2, 3]).toArray()).toEqual([
        [0, 1, 2],
        [3, 0, 0],
      ]);
      expect(
        counting([2, 2])
          .resizeAs_(sw.ones([3]))
          .toArray(),
      ).toEqual([0, 1, 2]);
    });

    it("leaves earlier views on the storage that it grows", () => {
      const x = counting([4]);
      const tail = x.narrow(0, 2, 2);
      x.resize_([100_000]).add_(1);
      expect([tail.toArray(), tail.storage.length, x.get(-1)]).toEqual([[3, 4], 100_000, 1]);
    });

    it("starts a view at its own offset", () => {
      expect(counting([4]).narrow(0, 3, 1).resize_([3]).toArray()).toEqual([3, 0, 0]);
    });

    it("accounts for the bytes that it adds", () => {
      const before = sw.memory().bytes;
      const x = sw.zeros([1], { backend }).resize_([1_000_000]);
      expect(sw.memory().bytes - before).toBe(4_000_000);
      x.dispose();
      expect(sw.memory().bytes).toBe(before);
    });

    it("refuses a tensor that requires a gradient", () => {
      expectRefusal("resize_", () => counting([2]).requiresGrad_().resize_([3]), "detach");
    });
  });

  describe("setTo_", () => {
    it("makes the same view, which outlives the other", () => {
      const [x, other] = [counting([3]), sw.scope(() => counting([2, 2]).T)];
      expect(x.setTo_(other).isSetTo(other)).toBe(true);
      other.set(0, 1, 9).dispose();
      expect(x.toArray()).toEqual([
        [0, 9],
        [1, 3],
      ]);
    });

    it("reshapes in place, and frees the storage that it leaves", () => {
      const before = sw.memory();
      sw.scope(() => {
        const x = counting([4]);
        expect(
          x
            .setTo_(x)
            .setTo_(x.view([2, 2]))
            .toArray(),
        ).toEqual([
          [0, 1],
          [2, 3],
        ]);
        x.setTo_(counting([9]));
      });
      expect(sw.memory()).toMatchObject({ tensors: before.tensors, bytes: before.bytes });
    });

    it("refuses another dtype", () => {
      expectRefusal("setTo_", () => counting([2]).setTo_(counting([2], "int32")), "int32");
    });
  });
});
