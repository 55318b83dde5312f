// The suites of this folder as one script for a machine's own GPU. The pack for GPU hosts bundles it.

import { describe } from "vitest";
import "./contract.js";
import { describeDevice } from "./device.js";
import { describeKernels } from "./kernels.js";
import { describeOperations } from "./operations.js";

describe("kernels", describeKernels);
describe("operations", describeOperations);
describe("the device", describeDevice);
