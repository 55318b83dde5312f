/**
 * TensorFlow.js: backends that compute on it, and tensors to and from it.
 * @module stridewise/tfjs
 */

export { tfjsWasm, tfjsWebgpu } from "../backends/tfjs/index.js";
