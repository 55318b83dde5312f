/**
 * Tensors to and from the plain objects of other libraries, none of which need be installed.
 * @module stridewise/interop
 */

// The tensors that these make need their methods and backends, which the main entry installs.
import "../index.js";

export { fromImageData, type Pixels, toImageData } from "./image.js";
export { fromNdarray, type NdarrayLike, type NdarrayParts, toNdarray } from "./ndarray.js";
export { fromOnnx, type OnnxLike, type OnnxParts, toOnnx } from "./onnx.js";
