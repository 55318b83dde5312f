import { describeOn } from "./drivers.js";
import { describeFusionBriefly } from "./fusion.js";
import { describeKernels } from "./kernels.js";
import { describeOperations } from "./operations.js";

describeOn("SwiftShader", "kernels", describeKernels);
describeOn("SwiftShader", "operations", describeOperations);
describeOn("SwiftShader", "fusion", describeFusionBriefly);
