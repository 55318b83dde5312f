// The suite for backend authors, on whichever adapter Dawn finds. It compiles too many shaders for `npm test`, so
// `.ci/webgpu` and the pack for GPU hosts run it.

import { after, describe, it } from "node:test";
import { DTYPE_NAMES } from "../../src/core/dtypes.js";
import * as sw from "../../src/index.js";
import { KERNEL_KINDS } from "../../src/kernels/program.js";
import { backendTests } from "../../src/testing/index.js";

describe("the contract", () => {
  after(() => sw.closeBackend("webgpu"));
  const dtypes = DTYPE_NAMES.filter((dtype) => dtype !== "float64");
  for (const { name, run } of backendTests("webgpu", { dtypes, native: KERNEL_KINDS, subnormals: false }))
    it(name, run);
});
