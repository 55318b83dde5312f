/**
 * TensorFlow.js: backends that compute on it, and tensors to and from it.
 * @module stridewise/tfjs
 */

import "../index.js";

import type { WebGPUBackend } from "@tensorflow/tfjs-backend-webgpu";
import * as tf from "@tensorflow/tfjs-core";
import { isShared, type SharedDType } from "../backends/tfjs/engine.js";
import { copyBuffer } from "../backends/tfjs/webgpu/engine.js";
import { endCapture } from "../core/context.js";
import type { Device } from "../core/device.js";
import { copyOf } from "../core/dispatch.js";
import type { DType } from "../core/dtypes.js";
import { DTYPES } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import { parseValues } from "../core/host.js";
import { deviceNamed } from "../core/registry.js";
import { keep, scope } from "../core/scope.js";
import { Storage } from "../core/storage.js";
import { Tensor } from "../core/tensor.js";
import type { HostData } from "../core/transfer.js";
import { download } from "../core/transfer.js";
import { presentDevice, uploaded } from "../ops/framework/fresh.js";
import { CREATION, make } from "../ops/framework/making.js";
import * as arg from "../ops/framework/parsers.js";
import type { CreationOptions } from "../ops/framework/types.js";
import { denseLayout } from "../views/layout.js";

export { tfjsWasm, tfjsWebgpu } from "../backends/tfjs/index.js";

/** What `webgpu` and `tfjs-webgpu` have for passing buffers. */
interface GpuBackend {
  readonly device: GPUDevice;
  /** A handle for the start of `buffer`, which stays its owner's. */
  borrow(buffer: GPUBuffer, dtype: DType, length: number): unknown;
  /** The GPUBuffer of a handle, once all work on it is on the queue. */
  lend(handle: unknown): GPUBuffer | Promise<GPUBuffer>;
}

/** GPUBufferUsage.STORAGE | COPY_SRC | COPY_DST, which is no global in Node. */
const USAGE = 0x80 | 0x4 | 0x8;

const COMPLEX_CREATION = { ...CREATION, dtype: arg.optional(arg.oneOf("complex64", "complex128")) };

const tfjsTensor = arg.parser<tf.Tensor>("a tensor of TensorFlow.js", (value) => value instanceof tf.Tensor);

/** Whether ours and theirs compute on one GPUDevice. */
function sharesGpu({ backend }: Device, theirs: tf.KernelBackend): theirs is WebGPUBackend {
  const { device } = backend as Partial<GpuBackend>;
  return device !== undefined && device === (theirs as Partial<WebGPUBackend>).device;
}

const bufferOf = (theirs: WebGPUBackend, { dataId }: tf.TensorInfo): GPUBuffer | undefined =>
  theirs.tensorMap.get(dataId).resource as GPUBuffer | undefined;

/** TensorFlow.js keeps a `bool` in four bytes on a GPU. */
const gpuType = (dtype: SharedDType): DType => (dtype === "bool" ? "int32" : dtype);

/** What `x`'s buffer holds. A widening cast in TensorFlow.js changes only the tensor's label. */
const storedType = (theirs: WebGPUBackend, { dataId }: tf.Tensor): DType =>
  gpuType(theirs.tensorMap.get(dataId).dtype as SharedDType);

/** `x`'s values as `dtype`, by way of a buffer that stays as it is however long our queue holds back the copy. */
function fromGpu(op: string, device: Device, theirs: WebGPUBackend, x: tf.Tensor, dtype: DType): Tensor {
  const [layout, carrier] = [denseLayout(x.shape), storedType(theirs, x)];
  const buffer = theirs.device.createBuffer({ size: 4 * x.size, usage: USAGE });
  copyBuffer(theirs, bufferOf(theirs, x) as GPUBuffer, buffer, x.size);
  const storage = new Storage(op, device, carrier, x.size).retain();
  try {
    storage.adopt((device.backend as unknown as GpuBackend).borrow(buffer, carrier, x.size));
    const copy = copyOf(op, { storage, layout }, undefined, dtype);
    const result = new Tensor(copy.storage, copy.layout);
    copy.storage.release();
    return result;
  } catch (thrown) {
    throw device.blame(op, thrown);
  } finally {
    storage.release();
    device.enqueue(() => buffer.destroy());
  }
}

/**
 * A tensor with a copy of the values that `x` has at the call. If both are on one GPUDevice, they stay on it.
 *
 * @example
 * ```ts
 * import * as tf from "@tensorflow/tfjs-core";
 * import "@tensorflow/tfjs-backend-wasm";
 * import { fromTfjs } from "stridewise/tfjs";
 *
 * await tf.setBackend("wasm");
 * const x = await fromTfjs(tf.tensor([1, 2, 3]));
 * console.log(x.cumsum(0).toArray()); // [1, 3, 6]
 * ```
 * @throws {@link TensorError} if `x` is disposed, or holds strings, or is complex and `dtype` is not.
 * @category TensorFlow.js
 */
export async function fromTfjs<D extends DType = DType>(
  x: tf.Tensor,
  options?: CreationOptions<D>,
): Promise<Tensor<D>> {
  const op = "fromTfjs";
  const { dtype: own, isDisposed, dataId } = tfjsTensor(op, "x", x);
  const parsed = arg.parseOptions(op, own === "complex64" ? COMPLEX_CREATION : CREATION, options);
  endCapture(op);
  if (isDisposed) throw new TensorError(op, "x is disposed; convert it before dispose or the end of its tidy");
  if (!isShared(own) && own !== "complex64")
    throw new TensorError(op, `x is ${own}, which is not supported; give float32, complex64, int32 or bool`);
  const layout = denseLayout(arg.shape(op, "x's shape", x.shape));
  const device = parsed.backend === undefined ? presentDevice(op) : deviceNamed(op, parsed.backend);
  const theirs = tf.engine().state.tensorInfo.get(dataId)?.backend as tf.KernelBackend;
  const isOnGpu = "tensorMap" in theirs && x.size > 0 && bufferOf(theirs as WebGPUBackend, x);
  let create: (dtype: DType) => Tensor;
  if (isOnGpu && sharesGpu(device, theirs)) create = (dtype) => fromGpu(op, device, theirs, x, dtype);
  else {
    // Its `data()` fails if `x` is disposed meanwhile, and gives all of a buffer that is longer than `x`.
    const values = isOnGpu ? await readGpu(theirs as WebGPUBackend, x) : await readHeld(theirs, x);
    if (device.closed) throw new TensorError(op, `backend ${show(device.name)} was closed; await the conversion first`);
    // The parts of complex cells alternate, as ours do on the host.
    const dataFor = (dtype: DType): HostData =>
      own === "complex64"
        ? { elements: values.subarray(0, 2 * layout.numel), dtype: own, borrowed: true }
        : parseValues(op, values, dtype).data;
    create = (dtype) => uploaded(op, dataFor(dtype), layout, dtype, device);
  }
  // The caller's scope ends before it can have the result, so that must not join it.
  return keep(make(op, parsed, (_, dtype) => create(dtype ?? own))) as Tensor<D>;
}

/** `x.data()`, by a second handle, since the two parts of a complex tensor may still be on a GPU. */
async function readHeld(theirs: tf.KernelBackend, x: tf.Tensor): Promise<tf.TypedArray> {
  if (x.dtype !== "complex64") return x.data();
  theirs.incRef(x.dataId);
  const held = tf.keep(tf.engine().makeTensorFromTensorInfo(x, theirs));
  return held.data().finally(() => held.dispose());
}

async function readGpu(theirs: WebGPUBackend, x: tf.Tensor): Promise<Float32Array | Int32Array> {
  const array = storedType(theirs, x) === "float32" ? Float32Array : Int32Array;
  return new array((await theirs.getBufferData(bufferOf(theirs, x) as GPUBuffer)) as ArrayBuffer, 0, x.size);
}

/** The dtype of TensorFlow.js that holds every value of `dtype`. */
function tfjsTypeOf(op: string, dtype: DType): SharedDType {
  const { valueType } = DTYPES[dtype];
  if (isShared(valueType)) return valueType;
  const remedy = `convert with astype("${dtype === "int64" ? "int32" : "float32"}")`;
  throw new TensorError(op, `TensorFlow.js has no ${dtype}; ${remedy}`);
}

async function toGpu(op: string, theirs: WebGPUBackend, x: Tensor, dtype: SharedDType): Promise<tf.Tensor> {
  const { storage } = copyOf(op, x, undefined, gpuType(dtype));
  const { device, buffer, pending, length } = storage;
  const shape = [...x.shape];
  try {
    const source = await device.enqueue(() => (device.backend as unknown as GpuBackend).lend(buffer));
    const failure = await pending?.failure;
    if (failure) throw failure;
    const info = theirs.makeTensorInfo(shape, dtype);
    theirs.uploadToGPU(info.dataId);
    copyBuffer(theirs, source, bufferOf(theirs, info) as GPUBuffer, length);
    return tf.engine().makeTensorFromTensorInfo(info, theirs);
  } catch (thrown) {
    throw thrown instanceof TensorError ? thrown : device.blame(op, thrown);
  } finally {
    storage.release();
  }
}

/**
 * A tensor on TensorFlow.js's active backend, with a copy of the values that `x` has at the call. If both are on one
 * GPUDevice, they stay on it. Narrow integers become `int32`, and the 16-bit floats `float32`.
 *
 * @example
 * ```ts
 * import * as tf from "@tensorflow/tfjs-core";
 * import "@tensorflow/tfjs-backend-wasm";
 * import { toTfjs } from "stridewise/tfjs";
 *
 * await tf.setBackend("wasm");
 * const y = await toTfjs(sw.arange(3).flip([0]));
 * console.log(await tf.square(y).array()); // [4, 1, 0]
 * y.dispose();
 * ```
 * @throws {@link TensorError} if `x` is `int64`, `float64` or `complex128`, if TensorFlow.js has no backend ready, or if
 * `x` is complex and that backend, like `wasm`, has no complex numbers.
 * @category TensorFlow.js
 */
export async function toTfjs(x: Tensor): Promise<tf.Tensor> {
  const op = "toTfjs";
  const { storage, shape, numel } = arg.anyTensor(op, "x", x);
  if (x.isComplex()) return toComplex(op, x);
  const dtype = tfjsTypeOf(op, storage.dtype);
  endCapture(op);
  const theirs = activeBackend(op);
  if (numel > 0 && sharesGpu(storage.device, theirs)) return toGpu(op, theirs, x, dtype);
  const values = (await download(op, x, dtype)) as Float32Array | Int32Array | Uint8Array;
  return tf.engine().makeTensor(values, [...shape], dtype, theirs);
}

/** TensorFlow.js keeps a complex tensor as two real ones. */
async function toComplex(op: string, z: Tensor): Promise<tf.Tensor> {
  if (z.dtype !== "complex64")
    throw new TensorError(op, `TensorFlow.js has no ${z.dtype}; convert with astype("complex64")`);
  activeBackend(op);
  if (!tf.getKernel(tf.Complex, tf.getBackend()))
    throw new TensorError(op, `TensorFlow.js has no complex numbers on ${show(tf.getBackend())}; use viewAsReal`);
  const parts = scope(() => [z.real(), z.imag()].map(toTfjs));
  try {
    const [re, im] = await Promise.all(parts);
    return tf.complex(re, im);
  } finally {
    for (const part of await Promise.allSettled(parts)) if (part.status === "fulfilled") part.value.dispose();
  }
}

function activeBackend(op: string): tf.KernelBackend {
  try {
    return tf.backend();
  } catch (cause) {
    throw new TensorError(op, "TensorFlow.js has no backend ready; import one, and await tf.ready()", { cause });
  }
}
