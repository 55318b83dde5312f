import { RUNS_ALL } from "../support/extent.js";
import { describeOn } from "./drivers.js";
import { describeFusionBriefly } from "./fusion.js";
import { describeKernels } from "./kernels.js";
import { describeOperations } from "./operations.js";

// lavapipe always runs these two.
if (RUNS_ALL) {
  describeOn("SwiftShader", "kernels", describeKernels);
  describeOn("SwiftShader", "operations", describeOperations);
}
describeOn("SwiftShader", "fusion", describeFusionBriefly);
