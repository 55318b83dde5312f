import { describeOn } from "./drivers.js";
import { describeKernels } from "./kernels.js";

describeOn("lavapipe", "kernels", describeKernels);
