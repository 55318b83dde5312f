import { afterEach, describe, expect, it, vi } from "vitest";
import * as sw from "../../src/index.js";
import * as contract from "../../src/plugin.js";
import { memoryPlugin } from "../support/memory-plugin.mjs";

const { CONTRACT_VERSION, referenceKernels } = contract;
sw.registerBackend(memoryPlugin(contract));

const fieldsOf = async (fn, ...fields) =>
  (await sw.profile(fn)).kernels.map((kernel) => fields.map((field) => kernel[field]));

afterEach(async () => {
  vi.restoreAllMocks();
  await sw.setBackend("wasm");
});

describe("profile", () => {
  it("gives the result, and each kernel's backend and operands", async () => {
    const [a, b] = [sw.ones([2, 3]), sw.ones([4, 3])];
    const { result, kernels } = await sw.profile(() => a.mm(b.T));
    expect(result.shape).toEqual([2, 4]);
    expect(kernels).toMatchObject([
      {
        ...{ operation: "mm", kind: "gemm", backend: "wasm", shape: [2, 4, 3], fallback: false, copy: false },
        inputs: [
          { dtype: "float32", shape: [2, 1, 3], strides: [3, 0, 1] },
          { dtype: "float32", shape: [1, 4, 3], strides: [0, 3, 1] },
        ],
        outputs: [{ shape: [2, 4, 1] }],
      },
    ]);
  });

  it("shows the copy that an overlap needs, and none for a view", async () => {
    const x = sw.ones([3, 3]);
    expect(await fieldsOf(() => x.add_(x.T), "copy")).toEqual([[true], [false]]);
    expect(await fieldsOf(() => x.T.flip([0]), "copy")).toEqual([]);
  });

  it("sees warm launches and compiled plans", async () => {
    const x = sw.ones([4, 4]);
    const layer = sw.compile((a) => a.mm(a).add(1).tanh());
    const all = () => [x.add(x), x.sum(0), layer(x)];
    for (let i = 0; i < 4; i++) all();
    expect((await fieldsOf(all, "kind")).flat()).toEqual(["map", "reduce", "gemm", "map"]);
  });

  it("marks the fallback, and a registered kernel that needs the host", async () => {
    await sw.setBackend("memory-only");
    const x = sw.ones([2]);
    const scan = { contract: CONTRACT_VERSION, name: "mine", run: referenceKernels.scan };
    const undos = ["memory-only", "wasm"].map((backend) => sw.registerKernel(backend, "scan", scan));
    const local = await x.to("wasm");
    const routes = await fieldsOf(() => [x.sum(), x.cumsum(0), local.cumsum(0)], "backend", "registered", "fallback");
    for (const undo of undos) undo();
    expect(routes).toEqual([
      ["memory-only", undefined, true],
      ["memory-only", "mine", true],
      ["wasm", "mine", false],
    ]);
  });

  it("charges each kernel of a queued backend with its own work alone", async () => {
    let [now, queued] = [0, 0];
    vi.spyOn(performance, "now").mockImplementation(() => now);
    const cost = ({ shape }) => {
      queued += shape[0];
    };
    const synchronize = async () => {
      await new Promise(setImmediate);
      [now, queued] = [now + queued, 0];
    };
    const backend = {
      timing: "queued",
      allocate: () => ({}),
      free() {},
      write() {},
      read() {},
      kernels: { map: cost },
      synchronize,
    };
    sw.registerBackend({ contract: CONTRACT_VERSION, name: "clocked", priority: 0, start: () => backend });
    await sw.setBackend("clocked");
    sw.ones([100]);
    expect(await fieldsOf(() => [sw.ones([5]), sw.ones([7])], "milliseconds")).toEqual([[5], [7]]);
  });

  it("lasts until an asynchronous function settles, and nests", async () => {
    const x = sw.ones([2]);
    const { result, kernels } = await sw.profile(async () => {
      x.neg();
      const inner = await fieldsOf(() => x.abs(), "operation");
      x.exp();
      return inner;
    });
    x.log();
    expect([result, kernels.map(({ operation }) => operation)]).toEqual([[["abs"]], ["neg", "abs", "exp"]]);
  });

  it("stops timing when its function throws", async () => {
    await expect(sw.profile(() => sw.ones([2]).mm(sw.ones([2])))).rejects.toThrow("[mm]");
    const now = vi.spyOn(performance, "now");
    sw.ones([2]).neg();
    expect(now).not.toHaveBeenCalled();
  });

  it("leaves a fault to the reads that it spoils", async () => {
    await sw.setBackend("memory-only");
    const { result } = await sw.profile(() => sw.ones([2]).gather(0, sw.tensor(Int32Array.of(2))));
    await expect(result.data()).rejects.toThrow("out of range");
    await expect(sw.synchronize()).rejects.toThrow("out of range");
  });

  it("refuses what is no function", () => expect(sw.profile(1 as never)).rejects.toThrow("[profile]"));
});
