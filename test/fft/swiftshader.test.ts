// SwiftShader's `sin` is off by 2e-4, which no twiddle may show. It takes seconds to compile a large tile, so these are small.

import { beforeAll, it } from "vitest";
import * as sw from "../../src/index.js";
import { describeOn } from "../webgpu/drivers.js";
import { expectLikeDft } from "./on-gpu.js";

describeOn("SwiftShader", "Fourier transforms", () => {
  beforeAll(() => sw.setBackend("webgpu"));
  it("takes a smooth length", () => expectLikeDft("toHalf", { shape: [3, 60] }));
  it("takes a prime length", () => expectLikeDft("complex", { shape: [3, 17] }));
});
