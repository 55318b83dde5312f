// Runs stridewise/testing on the backends of the built package that the arguments name, as a plugin's author would.

import { after, describe, it } from "node:test";
import { closeBackend } from "stridewise";
import { DTYPES, KERNEL_KINDS } from "stridewise/plugin";
import { backendTests } from "stridewise/testing";

/** WGSL has no `float64`, and lets a driver flush subnormals. */
const PROMISES = { webgpu: { dtypes: Object.keys(DTYPES).filter((dtype) => dtype !== "float64"), subnormals: false } };

for (const backend of process.argv.slice(2)) {
  describe(backend, () => {
    after(() => closeBackend(backend));
    for (const { name, run } of backendTests(backend, { native: KERNEL_KINDS, ...PROMISES[backend] })) it(name, run);
  });
}
