import { describe, expect, it } from "vitest";
import * as sw from "../../src/index.js";
import { expectRefusal } from "../support/refusal.js";

const x = sw.arange(6).view([2, 3]);

describe("views", () => {
  it("unfold has PyTorch's strides for a lone window, unless no kernel could hold them", () => {
    expect(sw.arange(4).unfold(0, 2, 5).strides).toEqual([5, 1]);
    expect(
      sw
        .arange(4)
        .unfold(0, 2, 2 ** 40)
        .add(1)
        .toArray(),
    ).toEqual([[1, 2]]);
  });

  it("slice takes indices, ranges and NumPy's text, in one string or several", () => {
    expect(x.slice("-1, ::-1").toArray()).toEqual([5, 4, 3]);
    expect(x.slice("...", 1).toArray()).toEqual([1, 4]);
    expect(x.slice([null, 1], " 1 : 99 ").toArray()).toEqual([[1, 2]]);
    expect(x.slice().isSetTo(x)).toBe(true);
  });

  it("mergeDim undoes splitDim without a copy", () => {
    const pieces = x.splitDim(1, 3);
    expect(pieces.toArray()).toEqual([
      [[0], [3]],
      [[1], [4]],
      [[2], [5]],
    ]);
    expect(pieces.mergeDim(1).isSetTo(x)).toBe(true);
  });

  it("asStrided counts from the storage's start, and reaches all of it", () => {
    expect(x.select(0, 1).asStrided([3], [-2], 4).toArray()).toEqual([4, 2, 0]);
  });

  it("may be written where their dims interleave without meeting", () => {
    const base = sw.zeros([8]);
    base.asStrided([3, 2], [2, 3], 0).add_(1);
    expect(base.toArray()).toEqual([1, 0, 1, 1, 1, 1, 0, 1]);
  });

  it.each([
    ["narrow", [1, 2, 2]],
    ["select", [1, 3]],
    ["select", [2, 0]],
    ["transpose", [0, -3]],
    ["permute", [[0, 0]]],
    ["permute", [[0]]],
    ["flip", [[1, -1]]],
    ["unfold", [1, 4, 1]],
    ["expand", [[4, 3]]],
    ["reshape", [[-1, -1]]],
    ["reshape", [[4, -1]]],
    ["flatten", [1, 0]],
    ["diagonal", [{ dim2: 0 }]],
    ["split", [[1, 1], 1]],
    ["splitDim", [1, 2]],
    ["slice", [0, 0, 0]],
    ["slice", ["...", "..."]],
  ])("%s refuses %j, and names the shape", (name, given) => {
    expectRefusal(name, () => x[name](...given), "[2, 3]");
  });

  it.each(["::0", "1:2:3:4", "a", "", "1.5", 0.5, null])("slice refuses %j", (spec) => {
    expectRefusal("slice", () => x.slice(spec));
  });

  it("refuse to copy or to leave the storage", () => {
    expectRefusal("view", () => x.T.view([6]), "reshape");
    expectRefusal("asStrided", () => x.asStrided([2], [5], 1), "1 to 6");
    expectRefusal("asStrided", () => x.asStrided([2], [-1], 0), "-1 to 0");
  });
});
