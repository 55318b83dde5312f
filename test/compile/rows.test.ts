import { beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { cpuPlugin } from "../../src/backends/cpu/index.js";
import * as sw from "../../src/index.js";
import { expectLoopsAsEager } from "./loops.js";
import { CHAINS, describeRows, driftOf, ONE_ROW_KERNEL, planOfChain } from "./rows.js";

describe("row kernels on wasm", () => {
  beforeAll(() => sw.setBackend("wasm"));
  describeRows();

  it.each(Object.keys(CHAINS))("do %s in one kernel with no temporary", async (name) => {
    for (const shape of [[7], [37, 5], [19, 67], [2, 2100]])
      expect(await planOfChain(name, shape)).toEqual(ONE_ROW_KERNEL);
    expect(await planOfChain(name, [2, 6, 21], 1)).toEqual(ONE_ROW_KERNEL);
  });

  it("do every length of row", async () => {
    for (let length = 2; length < 70; length++)
      expect(await planOfChain("softmax", [5, length])).toEqual(ONE_ROW_KERNEL);
    expect(await planOfChain("logSoftmax", [40_001])).toEqual(ONE_ROW_KERNEL);
    expect(await planOfChain("variance", [130, 45], 0)).toEqual(ONE_ROW_KERNEL);
  });

  it("leave a lone long row to kernels that threads can share", () => {
    const { kernels } = sw.compile((x: sw.Tensor) => x.softmax(0)).explain(sw.empty([2 ** 20]));
    expect(kernels.map(({ kind }) => kind)).not.toContain("row");
  });

  it("do not drift", async () => expect(await driftOf(16, 2 ** 20)).toBeLessThan(2e-6));

  it("give the same bits on any number of threads", () => {
    onTestFinished(() => sw.configure({ threads: undefined }));
    const x = sw.randn([999, 1001], { seed: 1 });
    const [alone, shared] = [1, 3].map((threads) => {
      sw.configure({ threads });
      return Buffer.from(x.softmax(1).layerNorm([1001]).dataSync().buffer);
    });
    expect(shared.equals(alone)).toBe(true);
  });
});

describe("a backend", () => {
  it("gets no row kernel unless it asks", async () => {
    await sw.setBackend("cpu");
    expect((await planOfChain("softmax", [4, 9])).kinds).not.toContain("row");
  });

  it("that asks can run them by the reference", async () => {
    const start = async () => ({ ...(await cpuPlugin.start()), fusesRows: () => true });
    sw.registerBackend({ ...cpuPlugin, name: "rows", start });
    await sw.setBackend("rows");
    for (const name of Object.keys(CHAINS)) expect(await planOfChain(name, [4, 9])).toEqual(ONE_ROW_KERNEL);
    await expectLoopsAsEager(sw, 200, [
      [3, 4],
      [4, 4],
    ]);
  });
});
