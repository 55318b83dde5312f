import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import * as sw from "stridewise";
import { backendTests } from "stridewise/testing";
import { rowsPlugin } from "./backend.js";
import { rowsGemm } from "./gemm.js";

sw.registerBackend(rowsPlugin);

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
