import { describeOn } from "./drivers.js";
import { describeKernels } from "./kernels.js";
import { describeOperations } from "./operations.js";

describeOn("lavapipe", "kernels", describeKernels);
describeOn("lavapipe", "operations", describeOperations);
