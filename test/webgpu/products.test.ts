import { describeOn, useWideSubgroups } from "./drivers.js";
import { describeMatrices, describeProducts } from "./products.js";

useWideSubgroups();
describeOn("lavapipe", "products", describeProducts);
describeOn("lavapipe", "subgroup matrices", describeMatrices);
