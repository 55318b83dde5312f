import { describe } from "vitest";
import { describeOn } from "../webgpu/drivers.js";
import { describeFunctions } from "./functions.js";

describe.each(["cpu", "wasm"])("%s", (backend) => describeFunctions(backend, ["complex64", "complex128"]));
describeOn("lavapipe", "complex functions", () => describeFunctions("webgpu", ["complex64"]));
