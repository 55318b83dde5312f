import { describeOn } from "./drivers.js";
import { describeMatrices, describeProducts } from "./products.js";

describeOn("lavapipe", "products", describeProducts);
describeOn("lavapipe", "subgroup matrices", describeMatrices);
