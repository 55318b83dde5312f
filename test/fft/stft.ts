// The short-time transform against the DFT of each frame, and its inverse against the signal.

import { describe, expect, it } from "vitest";
import { hannWindow, istft, stft } from "../../src/fft/index.js";
import type { Tensor } from "../../src/index.js";
import * as sw from "../../src/index.js";
import { expectRefusal } from "../support/refusal.js";
import { complexNoise, dft, expectNear, itIsAnOperation, noise } from "./kit.js";

const dtype = "float64";

/** The whole spectrum of each frame of a signal that is padded already. */
function spectraOf(x: Tensor, window: Tensor, hop: number): Tensor {
  const count = 1 + Math.floor((x.size(-1) - window.numel) / hop);
  const frames = Array.from({ length: count }, (_, t) => x.narrow(-1, t * hop, window.numel).mul(window));
  return dft(sw.stack(frames, -1), -2, -1);
}

describe("stft", () => {
  const x = noise([2, 3, 29]);

  it.each(["constant", "reflect", "replicate", "circular"] as const)(
    "centres its frames with %s padding",
    (padMode) => {
      for (const nFft of [8, 9]) {
        const wanted = spectraOf(x.pad([4, 4], { mode: padMode }), sw.ones([nFft]), 2);
        expectNear(stft(x, nFft, { padMode }), wanted.narrow(-2, 0, 5));
        expectNear(stft(x, nFft, { padMode, onesided: false, normalized: true }), wanted.div(Math.sqrt(nFft)));
      }
    },
  );

  it("puts a short window in the middle of the frame", () => {
    const window = noise([5], 2);
    const options = { winLength: 5, hopLength: 3, center: false, onesided: false };
    expectNear(stft(x, 8, { ...options, window }), spectraOf(x, window.pad([1, 2]), 3));
    expectNear(stft(x, 8, options), spectraOf(x, sw.tensor([0, 1, 1, 1, 1, 1, 0, 0]), 3));
    const aligned = stft(x, 8, { ...options, window, alignToWindow: true });
    expectNear(aligned, spectraOf(x.pad([1, 2]), window.pad([1, 2]), 3));
  });

  it("gives the whole spectrum of a complex signal or window, and its parts on request", () => {
    const [z, window] = [complexNoise([20]), complexNoise([6], 2)];
    expectNear(stft(z, 6, { hopLength: 7 }), spectraOf(z.pad([3, 3], { mode: "reflect" }), sw.ones([6]), 7));
    expectNear(stft(x, 6, { window, center: false }), spectraOf(x, window, 1));
    expectNear(stft(x, 8, { returnComplex: false }), sw.viewAsReal(stft(x, 8)));
  });

  it("takes integer samples, promotes with its window, and takes an empty batch", () => {
    const samples = sw.full([16], 30000, { dtype: "int16" });
    expect(stft(samples, 8).abs().amax().item()).toBe(240000);
    expect(stft(samples, 8, { window: hannWindow(8, { dtype }) }).dtype).toBe("complex128");
    expect(istft(stft(sw.ones([0, 16]), 8), 8).shape).toEqual([0, 16]);
  });

  it("refuses what does not fit", () => {
    expectRefusal("stft", () => stft(x, 64), "[2, 3, 29]", "33 samples");
    expectRefusal("stft", () => stft(x, 30, { center: false }), "30 samples");
    expectRefusal("stft", () => stft(x, 3), "hopLength");
    expectRefusal("stft", () => stft(x, 8, { winLength: 9 }), "winLength");
    expectRefusal("stft", () => stft(x, 8, { window: hannWindow(6) }), "[6]", "winLength");
    expectRefusal("stft", () => stft(x, 8, { alignToWindow: true }), "center: false");
    expectRefusal("stft", () => stft(complexNoise([20]), 8, { onesided: true }), "onesided");
    expectRefusal("stft", () => stft(sw.ones([]), 8), "not a signal");
  });

  it("takes a few launches for its gradient, however many frames there are", async () => {
    const power = sw.grad((signal: Tensor) => stft(signal, 256).abs().sum());
    const signal = noise([20000]);
    expect((await sw.profile(() => power(signal))).kernels.length).toBeLessThan(40);
  });

  itIsAnOperation((signal, window) => stft(signal, 5, { window, winLength: 4, hopLength: 3 }), [2, 8], [4]);
});

describe("istft", () => {
  it.each([
    [16, 4, 16],
    [15, 4, 11],
    [12, 5, 12],
    [64, 1, 64],
  ])("undoes stft for an nFft of %i, a hop of %i and a window of %i", (nFft, hopLength, winLength) => {
    const [x, z] = [noise([2, 41]), complexNoise([41])];
    for (const normalized of [false, true]) {
      const options = { hopLength, winLength, normalized, window: hannWindow(winLength, { dtype }) };
      for (const onesided of [false, true]) {
        expectNear(istft(stft(x, nFft, { ...options, onesided }), nFft, { ...options, length: 41 }), x);
      }
      expectNear(istft(stft(z, nFft, options), nFft, { ...options, length: 41, returnComplex: true }), z);
    }
  });

  it("ends at the last hop, or at the length that is given", () => {
    const x = noise([21]);
    expectNear(istft(stft(x, 8), 8), x.slice(":20"));
    expectNear(istft(stft(x, 8), 8, { length: 5 }), x.slice(":5"));
    expectNear(istft(stft(x, 8, { center: false }), 8, { center: false, length: 23 }), x.slice(":20").pad([0, 3]));
  });

  it("refuses a window that loses samples, also once its call is replayed or compiled", () => {
    const spectra = stft(noise([32]), 8, { center: false });
    const inverse = (window: Tensor) => istft(spectra, 8, { window, center: false });
    for (const call of [inverse, sw.compile(inverse)]) {
      for (let i = 0; i < 60; i++) call(sw.ones([8]));
      expect(() => call(hannWindow(8))).toThrow("every window is 0");
    }
  });

  it("refuses what does not fit", () => {
    const spectra = complexNoise([5, 4]) as Tensor<"complex128">;
    expectRefusal("istft", () => istft(noise([5, 4]), 8), "float64 [5, 4]", "complex");
    expectRefusal("istft", () => istft(spectra, 16), "9 bins");
    expectRefusal("istft", () => istft(spectra, 8, { onesided: false }), "8 bins");
    expectRefusal("istft", () => istft(spectra, 8, { hopLength: 9 }), "gaps");
    expectRefusal("istft", () => istft(spectra, 8, { returnComplex: true }), "real signal");
    expectRefusal("istft", () => istft(spectra, 8, { window: complexNoise([8]) }), "returnComplex");
  });

  itIsAnOperation(
    (parts, window) => istft(sw.complex(parts, parts.cos()), 5, { window: window.square().add(1), hopLength: 2 }),
    [3, 3],
    [5],
  );
});
