// For the conformance suites' --setup.
import { registerBackend } from "stridewise";
import { tfjsWasm, tfjsWebgpu } from "stridewise/tfjs";

registerBackend(tfjsWasm);
registerBackend(tfjsWebgpu);
