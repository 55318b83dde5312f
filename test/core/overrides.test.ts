import { afterEach, describe, expect, it, vi } from "vitest";
import * as sw from "../../src/index.js";
import * as contract from "../../src/plugin.js";
import { memoryPlugin } from "../support/memory-plugin.mjs";
import { expectRefusal } from "../support/refusal.js";

const { CONTRACT_VERSION, referenceKernels } = contract;
const undos = [];
sw.registerBackend(memoryPlugin(contract));

function add(backend, kind, fields) {
  undos.push(sw.registerKernel(backend, kind, { contract: CONTRACT_VERSION, name: "mine", ...fields }));
  return undos.at(-1);
}

/** A kernel that shows by its result that it ran. */
const filling = (value) => ({ run: ({ outputs }) => void outputs[0].buffer.fill(value) });

afterEach(async () => {
  for (const undo of undos.splice(0)) undo();
  await sw.setBackend("wasm");
});

describe("registerKernel", () => {
  it.each(["wasm", "cpu", "memory-only"])("takes what it accepts on %s, until it is undone", async (backend) => {
    await sw.setBackend(backend);
    const products = () =>
      Promise.all(
        [2, 3].map((n) =>
          sw
            .ones([1, n])
            .mm(sw.ones([n, 1]))
            .itemAsync(),
        ),
      );
    const undo = add(backend, "gemm", { ...filling(7), accepts: ({ shape }) => shape.at(-1) === 3 });
    expect(await products()).toEqual([2, 7]);
    undo();
    expect(await products()).toEqual([2, 3]);
  });

  it("puts the latest first, and undoes in any order and only once", () => {
    const total = () => sw.ones([4]).sum().item();
    const [first, second] = [5, 6, 7].map((value) => add("wasm", "reduce", filling(value)));
    second();
    second();
    expect(total()).toBe(7);
    undos.at(-1)();
    expect(total()).toBe(5);
    first();
    expect(total()).toBe(4);
  });

  it("reaches flat loops, repeated launches and compiled plans that are warm", () => {
    const x = sw.ones([2, 2]);
    const layer = sw.compile((a) => a.mm(a).add(1));
    const all = () => [x.add(x), x.sum(0), layer(x)].map((y) => y.dataSync()[0]);
    for (let i = 0; i < 4; i++) expect(all()).toEqual([2, 2, 3]);
    add("wasm", "reduce", filling(8));
    add("wasm", "gemm", filling(9));
    expect(all()).toEqual([2, 8, 10]);
    add("wasm", "map", filling(7));
    expect(all()).toEqual([7, 8, 7]);
  });

  it("outlasts a restart, and leaves other backends alone", async () => {
    add("cpu", "reduce", filling(7));
    await sw.closeBackend("cpu");
    expect(["cpu", "wasm"].map((backend) => sw.ones([2], { backend }).sum().item())).toEqual([7, 2]);
  });

  it("works on wasm's buffers that have moved out of its memory", () => {
    const early = [sw.arange(3), sw.arange(1000), sw.arange(5, { dtype: "float64" })];
    const run = vi.fn(referenceKernels.reduce);
    add("wasm", "reduce", { run });
    for (let i = 0; i < 40_000; i++) sw.empty([1]);
    expect(early.map((x) => x.sum().item())).toEqual([3, 499_500, 10]);
    expect(run.mock.calls[0][0].inputs[0].buffer.buffer.byteLength).toBeLessThan(2 ** 16);
  });

  it("lets launch wrap the backend's own kernel", () => {
    const launch = (kernel, backend) => backend.kernels.gemm({ ...kernel, scalars: [10, 0] });
    add("wasm", "gemm", { launch });
    expect(
      sw
        .ones([1, 2])
        .mm(sw.ones([2, 1]))
        .item(),
    ).toBe(20);
  });

  it("reports a kernel's fault, failure or promise as an error of the operation", () => {
    const x = sw.ones([3]);
    add("wasm", "scatter", { run: referenceKernels.scatter });
    expectRefusal("indexAdd", () => x.indexAdd(0, sw.tensor(Int32Array.of(0, 1, 3)), x), "out of range");
    add("wasm", "reduce", { run: () => expect.unreachable("no library") });
    expectRefusal("sum", () => x.sum(), "no library");
    add("wasm", "scan", { run: async () => {} });
    expectRefusal("cumsum", () => x.cumsum(0), '"mine" returned a promise');
    add("wasm", "sort", { run: () => "done" });
    expectRefusal("sort", () => x.sort(), 'returned "done"');
  });

  it.each([
    ['no backend "wasn"', "wasn", "gemm", filling(0)],
    ['"conv"', "wasm", "conv", filling(0)],
    ['"contract"', "wasm", "gemm", { ...filling(0), contract: 2 }],
    ['"name"', "wasm", "gemm", { ...filling(0), name: 1 }],
    ['"accepts"', "wasm", "gemm", { ...filling(0), accepts: true }],
    ['either "run" or "launch"', "wasm", "gemm", {}],
    ['either "run" or "launch"', "wasm", "gemm", { run() {}, launch() {} }],
  ])("refuses with %s", (mention, backend, kind, fields) => {
    expectRefusal("registerKernel", () => add(backend, kind, fields), mention);
  });
});
