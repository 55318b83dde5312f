// Convolution and pooling against plain loops, with their gradients.

import fc from "fast-check";
import { describe, expect, it } from "vitest";
import * as sw from "../../src/index.js";

const count = (shape) => shape.reduce((a, b) => a * b, 1);
const values = (tensor) => Array.from(tensor.dataSync(), (value) => Number(value) + 0);

/** Small whole numbers, so that every order of adding gives the same sums. */
function whole(shape, seed, options = {}) {
  const data = Array.from({ length: count(shape) }, (_, i) => (Math.imul(i + seed, 0x9e3779b1) >>> 28) - 8);
  return sw.tensor(data, { shape, ...options });
}

function* indices(shape) {
  for (let flat = 0; flat < count(shape); flat++) {
    yield shape.map((size, d) => Math.floor(flat / count(shape.slice(d + 1))) % size);
  }
}

/** The outputs, and the gradients of images and weights for the outputs' gradient `grad`. */
function convolveByLoops(x, weight, grad, { stride, padding, dilation, groups }) {
  const [[, channels, height, width], [filters, ...window]] = [x.shape, weight.shape];
  const [xs, ws, gs] = [x, weight, grad].map(values);
  const [ys, dx, dw] = [gs, xs, ws].map((list) => list.map(() => 0));
  const taps = [...indices(window)];
  for (const [out, [image, filter, i, j]] of [...indices(grad.shape)].entries()) {
    const first = Math.floor(filter / (filters / groups)) * window[0];
    for (const [tap, [channel, u, v]] of taps.entries()) {
      const [row, column] = [
        i * stride[0] + u * dilation[0] - padding[0],
        j * stride[1] + v * dilation[1] - padding[1],
      ];
      if (row < 0 || row >= height || column < 0 || column >= width) continue;
      const [at, by] = [
        ((image * channels + first + channel) * height + row) * width + column,
        filter * taps.length + tap,
      ];
      ys[out] += xs[at] * ws[by];
      dx[at] += gs[out] * ws[by];
      dw[by] += gs[out] * xs[at];
    }
  }
  return { ys, dx, dw };
}

function checkConvolution(shape, weightShape, options, backend = "wasm") {
  sw.scope(() => {
    const [x, weight] = [shape, weightShape].map((sizes, i) => whole(sizes, 7 * i, { backend, requiresGrad: true }));
    const y = x.conv2d(weight, options);
    const grad = whole(y.shape, 3, { backend });
    y.backward(grad);
    expect({ ys: values(y), dx: values(x.grad), dw: values(weight.grad) }).toEqual(
      convolveByLoops(x, weight, grad, options),
    );
  });
}

const between = (min, max) => fc.integer({ min, max });
const pair = (min, max) => fc.tuple(between(min, max), between(min, max));

describe("conv2d", () => {
  it.each(["cpu", "wasm"])("agrees with plain loops on %s, and so do its gradients", (backend) => {
    const sizes = fc.tuple(between(0, 3), between(1, 4), between(1, 5), pair(1, 3), pair(0, 5));
    const options = fc.record({
      stride: fc.oneof(pair(1, 1), pair(1, 3)),
      padding: pair(0, 3),
      dilation: pair(1, 2),
      groups: between(1, 3),
    });
    fc.assert(
      fc.property(sizes, options, ([batch, channels, filters, window, spare], options) => {
        const image = window.map((taps, d) => (taps - 1) * options.dilation[d] + 1 + spare[d]);
        const { groups } = options;
        checkConvolution(
          [batch, groups * channels, ...image],
          [groups * filters, channels, ...window],
          options,
          backend,
        );
      }),
      { seed: 1, numRuns: 60 },
    );
  });

  it.each([
    ["images", [21, 4, 20, 20], [5, 4, 3, 3]],
    ["rows", [1, 4, 101, 90], [5, 4, 3, 3]],
    ["columns", [1, 2, 2, 4001], [3, 2, 1, 41]],
  ])("cuts its windows into blocks of %s", (_, shape, weightShape) => {
    checkConvolution(shape, weightShape, { stride: [1, 1], padding: [0, 1], dilation: [1, 1], groups: 1 });
  });

  it("takes no memory for all windows at once, forward or backward", () => {
    const [x, weight] = [
      [1, 4, 256, 256],
      [4, 4, 9, 9],
    ].map((shape) => sw.ones(shape, { requiresGrad: true }));
    const before = sw.memory().reservedBytes;
    for (const stride of [1, 2]) sw.scope(() => x.conv2d(weight, { stride }).sum().backward());
    expect(sw.memory().reservedBytes - before).toBeLessThan((81 * 4 * x.numel) / 4);
  });

  it("pads the far side more for an even window with the same size", () => {
    const y = sw.tensor([[1, 2, 3]]).conv1d(sw.tensor([[[1, 10]]]), { padding: "same", bias: sw.tensor([100]) });
    expect(y.toArray()).toEqual([[121, 132, 103]]);
  });

  it("gives the bias where there are no channels", () => {
    const y = sw.ones([1, 0, 2, 2]).conv2d(sw.ones([3, 0, 2, 2]), { bias: sw.tensor([1, 2, 3]) });
    expect(values(y)).toEqual([1, 2, 3]);
  });

  it.each([
    [[3, 4], [2, 3, 1, 1], {}, /rank 3 or 4/],
    [[1, 2, 4, 4], [2, 3, 1, 1], {}, /give 3 channels/],
    [[1, 4, 4, 4], [3, 2, 1, 1], { groups: 2 }, /equally many filters/],
    [[1, 1, 4, 4], [1, 1, 5, 1], {}, /spans 5 cells/],
    [[1, 1, 4, 4], [1, 1, 0, 1], {}, /at least one cell/],
    [[1, 1, 4, 4], [1, 1, 1, 1], { padding: "same", stride: 2 }, /stride of 1/],
    [[1, 1, 4, 4], [1, 1, 1, 1], { stride: [1, 1, 1] }, /array of 2/],
    [[1, 1, 4, 4], [1, 1, 1, 1], { dilation: 0 }, /at least 1/],
    [[1, 1, 4, 4], [2, 1, 1, 1], { bias: sw.ones([1]) }, /bias of \[2\]/],
  ])("refuses %j with %j", (shape, weightShape, options, reason) => {
    const attempt = () => sw.ones(shape).conv2d(sw.ones(weightShape), options);
    expect(attempt).toThrow(reason);
    expect(attempt).toThrow(/^\[conv2d\]/);
  });
});

/** For each output, the places of its window's cells that lie inside, and its size within the padding. */
function windowsByLoops([, height, width], outputs, window, { stride, padding, dilation = [1, 1] }) {
  return [...indices(outputs)].map(([plane, ...at]) => {
    const cells = [...indices(window)].map((tap) =>
      at.map((i, d) => i * stride[d] + tap[d] * dilation[d] - padding[d]),
    );
    const inside = cells.filter(([row, column]) => row >= 0 && row < height && column >= 0 && column < width);
    return {
      places: inside.map(([row, column]) => (plane * height + row) * width + column),
      size: cells.filter(([row, column]) => row < height + padding[0] && column < width + padding[1]).length,
    };
  });
}

it("a filter nearly as long as its signal takes a backward pass of linear size", async () => {
  const [x, weight] = [whole([1, 1, 3000], 1, { requiresGrad: true }), whole([1, 1, 2999], 2)];
  const total = x.conv1d(weight).sum();
  const { kernels } = await sw.profile(() => total.backward());
  expect(Math.max(...kernels.map(({ shape }) => count(shape)))).toBeLessThan(4 * x.numel);
  expect(kernels.length).toBeLessThan(20);
  expect(values(x.grad)).toEqual(values(weight.pad([0, 1]).add(weight.pad([1, 0]))));
});

describe("pooling", () => {
  const poolings = pair(1, 4).chain((window) =>
    fc.tuple(
      fc.constant(window),
      pair(8, 13),
      fc.record({
        stride: pair(1, 3),
        padding: fc.tuple(...window.map((taps) => between(0, taps >> 1))),
        ceilMode: fc.boolean(),
      }),
    ),
  );

  it("maxPool2d gives each window's greatest value, and the gradient to the first such cell", () => {
    fc.assert(
      fc.property(poolings, pair(1, 2), fc.boolean(), ([window, image, more], dilation, isBottom) => {
        const [options, shape] = [{ ...more, dilation }, [2, ...image]];
        const x = (isBottom ? sw.full(shape, -Infinity) : whole(shape, 1)).requiresGrad_();
        const y = x.maxPool2d(window, options);
        y.backward(sw.onesLike(y));
        const xs = values(x);
        const winners = windowsByLoops(shape, y.shape, window, options).map(({ places }) =>
          places.reduce((best, place) => (xs[place] > xs[best] ? place : best)),
        );
        expect(values(y)).toEqual(winners.map((place) => xs[place]));
        expect(values(x.detach().maxPool2d(window, options))).toEqual(values(y));
        expect(values(x.grad)).toEqual(xs.map((_, place) => winners.filter((winner) => winner === place).length));
      }),
      { seed: 2, numRuns: 60 },
    );
  });

  it("avgPool2d divides by the cells inside, or also by those of the padding", () => {
    fc.assert(
      fc.property(poolings, fc.boolean(), ([window, image, options], countIncludePad) => {
        const x = whole([2, ...image], 1, { dtype: "float64" });
        const [xs, y] = [values(x), x.avgPool2d(window, { ...options, countIncludePad })];
        const means = windowsByLoops(x.shape, y.shape, window, options).map(
          ({ places, size }) => places.reduce((sum, at) => sum + xs[at], 0) / (countIncludePad ? size : places.length),
        );
        expect(values(y)).toEqual(means.map((mean) => expect.closeTo(mean, 12)));
      }),
      { seed: 3, numRuns: 60 },
    );
  });

  it("ceilMode adds a last window only if it starts inside", () => {
    expect(sw.ones([1, 5, 4]).maxPool2d(2, { ceilMode: true }).shape).toEqual([1, 3, 2]);
    expect(sw.ones([1, 3, 3]).maxPool2d(2, { padding: 1, ceilMode: true }).shape).toEqual([1, 2, 2]);
  });

  it.each([
    [2, { stride: 2 }],
    [3, { stride: 2, padding: 1, ceilMode: true }],
  ])("folds many short windows of %i as it does when recording gradients", (window, options) => {
    const x = whole([2, 3, 101, 230], 1).set(1, 2, 50, 9, NaN);
    for (const pool of [(y) => y.maxPool2d(window, options), (y) => y.avgPool2d(window, options)]) {
      expect(pool(x).allclose(pool(x.clone().requiresGrad_()), { atol: 1e-6, equalNan: true })).toBe(true);
    }
  });

  it("maxPool2d keeps NaN, and pads integers with their least value", () => {
    for (const requiresGrad of [false, true]) {
      expect(
        sw
          .tensor(
            [
              [
                [1, NaN],
                [3, 2],
              ],
            ],
            { requiresGrad },
          )
          .maxPool2d(2)
          .item(),
      ).toBeNaN();
    }
    expect(values(sw.tensor([[[-(2n ** 40n)]]]).maxPool2d(3, { padding: 1 }))).toEqual([-(2 ** 40)]);
  });

  it("refuses what has no meaning", () => {
    expect(() => sw.ones([4, 4]).maxPool2d(2)).toThrow(/\[maxPool2d\] cannot pool \[4, 4\]/);
    expect(() => sw.ones([1, 4, 4]).avgPool2d(2, { padding: 2 })).toThrow(/half the window/);
    expect(() => sw.ones([1, 4, 4]).avgPool2d(5)).toThrow(/does not fit/);
    expect(() => sw.ones([1, 4, 4], { dtype: "int32" }).avgPool2d(2)).toThrow(/astype/);
  });
});

describe("einsum", () => {
  const term = fc.array(fc.constantFrom(..."abcde"), { maxLength: 3 });

  it("agrees with a sum over every letter", () => {
    const sizes = fc.record(
      Object.fromEntries([..."abcde"].map((letter) => [letter, fc.constantFrom(0, 1, 2, 2, 3, 3)])),
    );
    const equations = fc
      .array(term, { minLength: 1, maxLength: 5 })
      .chain((terms) => fc.tuple(fc.constant(terms), fc.shuffledSubarray([...new Set(terms.flat())])));
    fc.assert(
      fc.property(equations, sizes, fc.nat(), ([terms, output], sizes, broadcast) => {
        const shapeOf = (term, i) =>
          term.map((letter) =>
            i > 0 && letter === "abcde"[broadcast % 9] && terms[0].includes(letter) ? 1 : sizes[letter],
          );
        const operands = terms.map((term, i) => whole(shapeOf(term, i), i, { dtype: "int32" }));
        const letters = [...new Set([...output, ...terms.flat()])];
        const shape = output.map((letter) => sizes[letter]);
        const expected = Array(count(shape)).fill(0);
        const all = [...indices(letters.map((letter) => sizes[letter]))];
        for (const [flat, index] of all.entries()) {
          const cellOf = (x, i) => x.get(...terms[i].map((letter, d) => index[letters.indexOf(letter)] % x.size(d)));
          expected[Math.floor(flat / (all.length / expected.length))] += count(operands.map(cellOf));
        }
        const result = sw.einsum(`${terms.map((term) => term.join(""))}->${output.join("")}`, ...operands);
        expect([result.dtype, result.shape, values(result)]).toEqual(["int32", shape, expected]);
        expect(operands.map((x) => x.storage)).not.toContain(result.storage);
      }),
      { seed: 4, numRuns: 200 },
    );
  });

  it("broadcasts ellipses from the last dim, and puts them first in an implicit result", () => {
    const [a, b] = [whole([2, 5, 1, 3], 1), whole([4, 3, 6], 2)];
    const expected = a.movedim(0, -2).matmul(b);
    expect(sw.einsum("i...j, ...jk", a, b).toArray()).toEqual(expected.toArray());
    expect(sw.einsum("i...j,...jk->ik", [a, b]).toArray()).toEqual(expected.sum([0, 1]).toArray());
    expect(sw.einsum("aB", whole([2, 3], 1)).shape).toEqual([3, 2]);
  });

  it("finds an order in which a chain stays small", () => {
    const [tall, wide] = [sw.ones([100_000, 2]), sw.ones([2, 100_000])];
    expect(sw.einsum("ij,jk,kl->il", tall, wide, tall).get(0, 0)).toBe(200_000);
  });

  it.each([
    ["ij,jk", [[2, 3]], /2 terms for 1 operands/],
    ["ijk", [[2, 3]], /does not match shape \[2, 3\]/],
    [
      "ij,jk",
      [
        [2, 3],
        [4, 5],
      ],
      /j has sizes 3 and 4/,
    ],
    ["ii", [[1, 3]], /i has sizes 1 and 3/],
    ["i1", [[2, 3]], /cannot read "i1"/],
    ["...i...", [[2, 3]], /cannot read/],
    ["i->i->i", [[2]], /cannot read/],
    ["i->j", [[2]], /cannot have j/],
    ["i->ii", [[2]], /cannot have i/],
  ])("refuses %s", (equation, shapes, reason) => {
    expect(() => sw.einsum(equation, ...shapes.map((shape) => sw.ones(shape)))).toThrow(reason);
  });
});

describe("match", () => {
  it.each([
    [3, 5],
    [40, 37],
    [61, 43],
  ])("is exact for %i and %i rows that are large and close, and so is its gradient", (n, m) => {
    const near = [whole([n, 3, 7], 1), whole([m, 21], 2)].map((x) => x.requiresGrad_());
    const far = near.map((x) => x.detach().add(1e7).requiresGrad_());
    const expected = near[0].flatten(1).unsqueeze(1).sub(near[1]).pow(2).sum(2).mul(-0.5);
    const result = sw.match(far[0], far[1], { gain: -0.5 });
    for (const y of [expected, result]) y.backward(whole([n, m], 3));
    expect(values(result)).toEqual(values(expected));
    expect(far.map((x) => values(x.grad))).toEqual(near.map((x) => values(x.grad)));
  });

  it("takes bytes without wrapping", () => {
    expect(sw.match(sw.tensor(Uint8Array.of(0)), sw.tensor(Uint8Array.of(255))).toArray()).toEqual([[255 ** 2]]);
  });

  it("refuses rows of different sizes", () => {
    expect(() => sw.match(sw.ones([2, 3]), sw.ones([2, 4]))).toThrow(/\[match\].*\[2, 3\].*\[2, 4\]/);
  });
});
