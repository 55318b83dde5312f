import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import * as sw from "stridewise";
import { backendTests, operationTests } from "stridewise/testing";
import { rowsPlugin } from "./backend.js";
import { rowsGemm } from "./gemm.js";
import { smooth } from "./smooth.js";
import { softsign } from "./softsign.js";

sw.registerBackend(rowsPlugin);

const samples = () => [[sw.randn([3, 4], { seed: 1 })], [sw.randn([2, 50, 8], { seed: 2 })], [sw.ones([6, 3])]];
const backends = ["cpu", "wasm", "rows"];

describe("softsign", () => {
  for (const { name, run } of operationTests((x) => softsign(x), { samples, backends })) it(name, run);
});

describe("smooth", () => {
  // Where there is a GPU, and the package "webgpu" is installed, add "webgpu" to `native`.
  const options = { samples, backends, native: ["wasm"] };
  for (const { name, run } of operationTests((x) => smooth(x, { decay: 0.8 }), options)) it(name, run);
});

describe("rows", () => {
  for (const { name, run } of backendTests("rows", { native: ["map"] })) it(name, run);
});

for (const backend of ["rows", "wasm"]) {
  describe(`${backend} with the gemm`, () => {
    let undo: () => void;
    before(() => {
      undo = sw.registerKernel(backend, "gemm", rowsGemm);
    });
    after(() => undo());

    for (const { name, run } of backendTests(backend, { native: ["gemm"] })) {
      if (name.startsWith("gemm:")) it(name, run);
    }

    it("leaves nothing of a layer to the fallback", async () => {
      const x = sw.ones([4, 4], { backend });
      const { kernels } = await sw.profile(() => x.mm(x).tanh());
      const routes = kernels.map(({ kind, registered, fallback }) => [kind, registered, fallback]);
      assert.deepEqual(routes, [
        ["gemm", "rows gemm", false],
        ["map", undefined, false],
      ]);
    });
  });
}
