import { describeOn } from "../webgpu/drivers.js";
import { describeExamples } from "./examples.js";

describeOn("lavapipe", "numerics", () => describeExamples("webgpu"));
