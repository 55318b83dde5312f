import { describeOn, useWideSubgroups } from "./drivers.js";
import { describeFusion } from "./fusion.js";
import { describeKernels } from "./kernels.js";
import { describeOperations } from "./operations.js";

useWideSubgroups();
describeOn("lavapipe", "kernels", describeKernels);
describeOn("lavapipe", "operations", describeOperations);
describeOn("lavapipe", "fusion", describeFusion);
