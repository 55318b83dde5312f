import { expect, it, onTestFinished, vi } from "vitest";
import { Pressure } from "../../src/plugin.js";

it("prompts the collector ever more rarely while tiny live buffers pile up past the capacity", () => {
  onTestFinished(() => void vi.unstubAllGlobals());
  const ballast = vi.fn(class {});
  vi.stubGlobal("ArrayBuffer", ballast);
  const pressure = new Pressure(Infinity, 2 ** 28);
  const promptsOver = (buffers: number) => {
    ballast.mockClear();
    for (let i = 0; i < buffers; i++) pressure.grow(4);
    return ballast.mock.calls.length;
  };
  const [first, second] = [promptsOver(500_000), promptsOver(500_000)];
  expect(second).toBeGreaterThan(0);
  expect(second).toBeLessThan(first / 2);
});
