import { describeDevice } from "./device.js";
import { describeOn } from "./drivers.js";

describeOn("SwiftShader", "the device", describeDevice);
