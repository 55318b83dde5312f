import { describeOn } from "./drivers.js";
import { describeFusion } from "./fusion.js";
import { describeKernels } from "./kernels.js";
import { describeOperations } from "./operations.js";

describeOn("lavapipe", "kernels", describeKernels);
describeOn("lavapipe", "operations", describeOperations);
describeOn("lavapipe", "fusion", describeFusion);
