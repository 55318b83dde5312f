// The suites of this folder, and the one for backend authors, as one script for a machine's own GPU. The pack for GPU
// hosts bundles it.

import { afterAll, describe, it } from "vitest";
import * as sw from "../../src/index.js";
import { KERNEL_KINDS } from "../../src/kernels/program.js";
import { backendTests } from "../../src/testing/index.js";
import { describeDevice } from "./device.js";
import { describeKernels } from "./kernels.js";
import { GPU_DTYPES } from "./kit.js";
import { describeOperations } from "./operations.js";

describe("kernels", describeKernels);
describe("operations", describeOperations);
describe("the device", describeDevice);
describe("the contract", () => {
  afterAll(() => sw.closeBackend("webgpu"));
  const options = { dtypes: GPU_DTYPES, native: KERNEL_KINDS, subnormals: false };
  for (const { name, run } of backendTests("webgpu", options)) it(name, run);
});
