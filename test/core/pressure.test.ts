import { expect, it, onTestFinished, vi } from "vitest";
import { noteCollected } from "../../src/kernels/collected.js";
import { Pressure } from "../../src/plugin.js";

const MIB = 2 ** 20;

/** Counts the prompts to the collector during `steps` calls of `step`. */
function promptsOver(steps: number, step: () => void) {
  onTestFinished(() => void vi.unstubAllGlobals());
  let prompts = 0;
  vi.stubGlobal(
    "ArrayBuffer",
    class {
      readonly number = ++prompts;
    },
  );
  for (let i = 0; i < steps; i++) step();
  return prompts;
}

/** A step that takes buffers of `mebibytes`, and then frees them all by hand. */
const tidyStep = (pressure: Pressure, mebibytes: number[]) => () => {
  for (const size of mebibytes) pressure.grow(size * MIB);
  for (const size of mebibytes) pressure.shrink(size * MIB);
};

it("prompts the collector ever more rarely while tiny live buffers pile up past the capacity", () => {
  const pressure = new Pressure(Infinity, 2 ** 28);
  const [first, second] = [1, 2].map(() => promptsOver(500_000, () => pressure.grow(4)));
  expect(second).toBeGreaterThan(0);
  expect(second).toBeLessThan(first / 2);
});

it.each([[[256]], [[256, 256, 3, 700]], [Array(40).fill(30)]])("stops prompting a loop that frees %j MiB", (sizes) => {
  const step = tidyStep(new Pressure(Infinity), sizes);
  expect(promptsOver(5, step)).toBeGreaterThan(0);
  expect(promptsOver(1000, step)).toBe(0);
});

it("goes on prompting when such a loop forgets a little at each step", () => {
  const pressure = new Pressure(Infinity);
  const step = tidyStep(pressure, [256]);
  promptsOver(5, step);
  const prompts = promptsOver(256, () => {
    step();
    pressure.grow(MIB);
  });
  expect(prompts).toBeGreaterThanOrEqual(3);
  expect(prompts).toBeLessThan(10);
});

it("lets no more garbage gather after a collection than before it", () => {
  const pressure = new Pressure(Infinity);
  for (let round = 0; round < 20; round++) {
    expect(promptsOver(70, () => pressure.grow(MIB))).toBe(1);
    for (let i = 0; i < 70; i++) {
      noteCollected(MIB);
      pressure.shrink(MIB);
    }
  }
});
