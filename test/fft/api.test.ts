// The public transforms against their definitions, with their dtypes and refusals; and frequencies, windows and convolution.

import fc from "fast-check";
import { describe, expect, it } from "vitest";
import * as entry from "../../src/fft/index.js";
import type { Tensor } from "../../src/index.js";
import * as sw from "../../src/index.js";
import { expectRefusal } from "../support/refusal.js";
import { applied, complexNoise, dft, expectNear, itIsAnOperation, matrixOf, noise } from "./kit.js";
// These run in this process, since starting one costs as much as they do.
import "./dct.js";
import "./stft.js";

/** A plain object, in which the tests look functions up by name. */
const ft = { ...entry };
const NORMS = ["backward", "forward", "ortho"] as const;
const values = (x: Tensor) => [...x.dataSync()];

/** Transforms `x` along each of `dims`, as the function named `name` is defined to. */
function defined(name: string, x: Tensor, dims: number[], lengths: number[], norm: entry.Norm): Tensor {
  const sign = name.startsWith("i") ? 1 : -1;
  const [last, n] = [dims[dims.length - 1], lengths[lengths.length - 1]];
  const isFromHalf = name === "irfft" || name === "hfft";
  // A bin of a half spectrum counts twice if it also stands for its mirror image.
  const weights = matrixOf(n, x.size(last), (k, j) => (j !== k || 2 * k > n ? 0 : (2 * k) % n === 0 ? 1 : 2));
  let y = dims.reduce((each, dim, i) => dft(each, dim, sign, lengths[i]), isFromHalf ? applied(weights, x, last) : x);
  if (isFromHalf) y = sw.real(y);
  if (name === "rfft" || name === "ihfft") y = y.narrow(last, 0, (n >> 1) + 1);
  const power = { backward: sign > 0 ? 1 : 0, forward: sign > 0 ? 0 : 1, ortho: 0.5 }[norm];
  return y.div(lengths.reduce((a, b) => a * b) ** power);
}

describe.each(["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"] as const)("%s", (name) => {
  const isRealOnly = name === "rfft" || name === "ihfft";
  const isFromHalf = name === "irfft" || name === "hfft";

  it("is its definition, along any dims and at any lengths", () => {
    const sizes = (least: number) => fc.array(fc.integer({ min: least, max: 7 }), { minLength: 3, maxLength: 3 });
    const someDims = fc.shuffledSubarray([0, -2, 2], { minLength: 1 });
    const cases = fc.tuple(sizes(2), fc.option(sizes(1)), someDims, fc.constantFrom(...NORMS), fc.boolean());
    for (const [shape, given, dims, norm, isComplex] of fc.sample(cases, { seed: 1, numRuns: 12 })) {
      const x = isComplex && !isRealOnly ? complexNoise(shape) : noise(shape);
      const s = given?.slice(0, dims.length);
      const implied = dims.map((dim, i) => (isFromHalf && i === dims.length - 1 ? 2 * x.size(dim) - 2 : x.size(dim)));
      const wanted = defined(name, x, dims, s ?? implied, norm);
      const what = JSON.stringify({ shape, s, dims, norm, isComplex });
      expectNear(ft[`${name}n`](x, dims, { s, norm }), wanted, what);
      if (dims.length === 1) expectNear(ft[name](x, dims[0], { n: s?.[0], norm }), wanted, what);
    }
  });

  it("takes the last dim, the last two, or all by default", () => {
    const [x, all] = [noise([3, 4, 5]), ft[`${name}n`]];
    expectNear(ft[name](x), all(x, [2]));
    expectNear(ft[`${name}2`](x), all(x, [1, 2]));
    expectNear(all(x), all(x, [0, 1, 2]));
    expectNear(all(x, { s: [-1, 6] }), all(x, [1, 2], { s: [4, 6] }));
  });

  it("gives 64-bit floats for those, and 32-bit floats for all else", () => {
    const [single, double] = isFromHalf ? ["float32", "float64"] : ["complex64", "complex128"];
    const exact = ft[name](sw.tensor([1, 0, 1], { dtype: "float64" }));
    expect(exact.dtype).toBe(double);
    for (const dtype of ["bool", "uint8", "int64", "float16", "bfloat16", "float32"] as const) {
      const y = ft[name](sw.tensor([1, 0, 1], { dtype }));
      expect(y.dtype).toBe(single);
      expectNear(y, exact, dtype, 1e-6);
    }
  });
});

describe("the Fourier transforms", () => {
  it("take an empty batch, pad an empty dim, and copy where there is no dim", () => {
    expect(ft.rfft(sw.zeros([0, 6])).shape).toEqual([0, 4]);
    expect(ft.fft(sw.zeros([0, 6])).shape).toEqual([0, 6]);
    expect(values(ft.fft(sw.zeros([0]), { n: 2 }).abs())).toEqual([0, 0]);
    const z = complexNoise([]);
    expectNear(ft.fftn(z), z);
    expect(ft.fftn(z).storage).not.toBe(z.storage);
  });

  it("are one launch, with no copy, of a view that is cut", async () => {
    const [x, z] = [noise([8, 12]).T, sw.viewAsComplex(noise([12, 8, 2]))];
    const { kernels } = await sw.profile(() => [ft.rfft(x, { n: 6 }), ft.ifft2(z), ft.irfft(z, 0, { n: 9 })]);
    expect(kernels.map(({ kind }) => kind)).toEqual(["routine", "routine", "routine"]);
  });

  it("give the same once their calls are replayed, and leave nothing behind", () => {
    const [x, z] = [noise([2, 12]), complexNoise([2, 12])];
    const calls = [() => ft.rfft(x), () => ft.fft(x), () => ft.ifft(z), () => ft.irfft(z), () => ft.dct(x)];
    for (const call of [...calls, () => ft.istft(ft.stft(x, 4), 4), () => ft.fftconvolve(x, z)]) {
      const first = call();
      const before = sw.memory().tensors;
      for (let i = 0; i < 60; i++) sw.scope(() => void call());
      expect(sw.memory().tensors).toBeLessThanOrEqual(before);
      expectNear(call(), first);
    }
  });

  it("refuse what has no meaning", () => {
    const x = sw.ones([2, 1]);
    expectRefusal("rfft", () => ft.rfft(complexNoise([4])), "complex128");
    expectRefusal("ihfft2", () => ft.ihfft2(complexNoise([4, 4])), "complex128");
    expectRefusal("fft", () => ft.fft(sw.ones([])), "no dims");
    expectRefusal("fft", () => ft.fft(x, 2), "dim 2");
    expectRefusal("fft", () => ft.fft(x, { n: 0 }), "n must");
    expectRefusal("fft", () => ft.fft(x, { n: 2 ** 40 }));
    expectRefusal("ifft", () => ft.ifft(sw.ones([0])), "length 0");
    expectRefusal("irfft", () => ft.irfft(x), "[2, 1]", "length 0");
    expectRefusal("fft", () => ft.fft(x, { norm: "none" as never }), "ortho");
    expectRefusal("fft2", () => ft.fft2(sw.ones([4])), "2 dims", "[4]");
    expectRefusal("fft2", () => ft.fft2(x, { s: [4] }), "one length for each dim");
    expectRefusal("fftn", () => ft.fftn(x, [0, -2]), "twice");
    expectRefusal("fftn", () => ft.fftn(x, { s: [0] }), "at least 1");
    expectRefusal("rfftn", () => ft.rfftn(x, []), "at least one dim");
  });

  describe("of real samples, padded", () => itIsAnOperation((x) => ft.fft2(x, { s: [3, 4], norm: "ortho" }), [3, 3]));
  describe("of half a signal, cut", () => itIsAnOperation((x) => ft.hfft(sw.complex(x, x.sin()), 0, { n: 5 }), [4, 2]));
});

describe("frequencies", () => {
  it("are those of the bins", () => {
    expect(values(ft.fftfreq(5, { d: 0.1 }))).toEqual([0, 2, 4, -4, -2]);
    expect(values(ft.fftfreq(4))).toEqual([0, 0.25, -0.5, -0.25]);
    expect(values(ft.rfftfreq(5, { d: 1 / 3, dtype: "float64" }))).toEqual([0, 1, 2].map((k) => k / (5 * (1 / 3))));
    expectRefusal("fftfreq", () => ft.fftfreq(4, { d: 0 }), "d must");
    expectRefusal("rfftfreq", () => ft.rfftfreq(4, { dtype: "int32" }), "float");
  });

  it("are put in order by a shift, and back", () => {
    const x = sw.arange(6, { dtype: "int32" }).view([2, 3]);
    expect(values(ft.fftshift(x))).toEqual([5, 3, 4, 2, 0, 1]);
    expect(values(ft.ifftshift(x, -1))).toEqual([1, 2, 0, 4, 5, 3]);
    expect(values(ft.fftshift(x, []))).toEqual(values(x));
    expect(ft.fftshift(sw.ones([0, 3])).shape).toEqual([0, 3]);
    const z = complexNoise([3, 5]);
    expectNear(ft.ifftshift(ft.fftshift(z)), z);
  });
});

describe("windows", () => {
  const dtype = "float64";
  const wave = (times: number, t: number) => Math.cos(2 * Math.PI * times * t);

  it.each([
    ["hannWindow", (t: number) => 0.5 - 0.5 * wave(1, t)],
    ["hammingWindow", (t: number) => 0.54 - 0.46 * wave(1, t)],
    ["blackmanWindow", (t: number) => 0.42 - 0.5 * wave(1, t) + 0.08 * wave(2, t)],
    ["bartlettWindow", (t: number) => 1 - Math.abs(2 * t - 1)],
  ] as const)("%s is its formula", (name, formula) => {
    for (const n of [2, 7, 8]) {
      const over = (span: number) => matrixOf(1, n, (_, i) => formula(i / span)).flatten();
      expectNear(ft[name](n, { dtype }), over(n));
      expectNear(ft[name](n, { dtype, periodic: false }), over(n - 1));
    }
    expect([0, 1].map((n) => values(ft[name](n)))).toEqual([[], [1]]);
    expectRefusal(name, () => ft[name](-1), "length");
    expectRefusal(name, () => ft[name](2 ** 40));
  });

  it.each([0, 12, 24.9, 26, 1000])("kaiserWindow is a ratio of Bessel functions at a beta of %d", (beta) => {
    // The trapezoidal rule is exact to rounding on this integral for exp(−beta)·I₀(x), since it is periodic.
    const bessel = (x: number) => matrixOf(1, 512, (_, i) => Math.exp(x * wave(1, i / 512) - beta)).mean();
    const heights = Array.from({ length: 40 }, (_, i) => bessel(beta * Math.sqrt(1 - (i / 20 - 1) ** 2)));
    expectNear(ft.kaiserWindow(40, { beta, dtype }), sw.stack(heights).div(bessel(beta)), "", 1e-12);
  });

  it("take the options of any new tensor", () => {
    const window = ft.hammingWindow(2, {
      alpha: 0.75,
      beta: 0.25,
      dtype: "float16",
      backend: "cpu",
      requiresGrad: true,
    });
    expect([values(window), window.dtype, window.backend, window.requiresGrad]).toEqual([
      [0.5, 1],
      "float16",
      "cpu",
      true,
    ]);
  });
});

describe("fftconvolve", () => {
  /** The full convolution along the last dim, as a sum of shifted copies. */
  const direct = (x: Tensor, other: Tensor) =>
    other
      .unbind(-1)
      .map((tap, j, all) => x.mul(tap.unsqueeze(-1)).pad([j, all.length - 1 - j]))
      .reduce((a, b) => a.add(b));

  it("is the direct sum in each mode, whichever input is longer or complex", () => {
    for (const n of [1, 2, 5, 12, 13]) {
      for (const m of [1, 4, 7, 30]) {
        const [x, other] = [(n % 2 ? noise : complexNoise)([2, 1, n]), (m === 4 ? complexNoise : noise)([3, m], 2)];
        const full = direct(x, other);
        expectNear(ft.fftconvolve(x, other), full);
        expectNear(ft.fftconvolve(x, other, { mode: "same" }), full.narrow(-1, (m - 1) >> 1, n));
        expectNear(
          ft.fftconvolve(x, other, { mode: "valid" }),
          full.narrow(-1, Math.min(n, m) - 1, Math.abs(n - m) + 1),
        );
      }
    }
  });

  it("is conv2d by the flipped kernel over two dims", () => {
    const [images, kernel] = [noise([2, 1, 9, 11]), noise([4, 3], 2)];
    const wanted = images.conv2d(kernel.flip([0, 1]).reshape([1, 1, 4, 3]));
    expectNear(ft.fftconvolve(images, kernel, [-2, -1], { mode: "valid" }), wanted);
  });

  it("promotes, and refuses shapes that do not fit", () => {
    const ones = (...shape: number[]) => sw.ones(shape);
    expect(ft.fftconvolve(ones(2).astype("int16"), ones(2).astype("float16")).dtype).toBe("float32");
    expect(ft.fftconvolve(ones(2).astype("complex64"), noise([2])).dtype).toBe("complex128");
    expectRefusal("fftconvolve", () => ft.fftconvolve(ones(2, 4), ones(3, 4)), "[2, 4]", "broadcast");
    expectRefusal("fftconvolve", () => ft.fftconvolve(ones(4), ones(0)), "at least one cell");
    expectRefusal("fftconvolve", () => ft.fftconvolve(ones(), ones()), "at least one dim");
    expectRefusal("fftconvolve", () => ft.fftconvolve(ones(2, 4), ones(3, 3), [0, 1], { mode: "valid" }), "valid");
  });

  itIsAnOperation((x, other) => ft.fftconvolve(x, other, { mode: "same" }), [2, 4], [3]);
});
