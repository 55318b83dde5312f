/**
 * For code that uses WebGPU itself: one device for both, and buffers that pass either way without a copy.
 * @module stridewise/webgpu
 */

import { startBackend, WebgpuBackend, type WebgpuOptions } from "../backends/webgpu/backend.js";
import { webgpuPlugin } from "../backends/webgpu/index.js";
import type { DeviceBuffer } from "../backends/webgpu/runtime/memory.js";
import { TENSOR_USAGE } from "../backends/webgpu/runtime/pool.js";
import { setBackend } from "../core/backends.js";
import { endCapture } from "../core/context.js";
import type { Device } from "../core/device.js";
import { DTYPES, type DType } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import { deviceNamed, entryNamed, register, stop } from "../core/registry.js";
import { Storage } from "../core/storage.js";
import { Tensor } from "../core/tensor.js";
import * as arg from "../ops/framework/parsers.js";
import { denseLayout } from "../views/layout.js";
import type { Shape } from "../views/shape.js";

export type { WebgpuOptions };

const NAME = webgpuPlugin.name;

/** Node has no global classes to test against, so these go by a method that only such an object has. */
function having<T>(expected: string, method: string): arg.Parser<T> {
  return arg.parser(expected, (value) => typeof (value as Record<string, unknown>)?.[method] === "function");
}

const START_OPTIONS = {
  device: arg.optional(having<GPUDevice>("a GPUDevice", "createComputePipeline")),
  burstBytes: arg.optional(arg.atLeast(1)),
  experimental: arg.optional(arg.flag),
};
const WRAP_OPTIONS = { dtype: arg.optional(arg.dtype, "float32") };

function backendOf(op: string, { backend, name }: Device): WebgpuBackend {
  if (backend instanceof WebgpuBackend) return backend;
  throw new TensorError(op, `backend ${show(name)} has no GPUBuffers; move the tensor with await to("${NAME}")`);
}

/**
 * Starts the `webgpu` backend with options, and puts new tensors on it. A device serves for this start only: after
 * `closeBackend` or the device's loss, `setBackend("webgpu")` requests one as usual.
 *
 * @example
 * ```ts
 * import { startWebgpu } from "stridewise/webgpu";
 *
 * await startWebgpu({ burstBytes: 2 ** 33 });
 * await sw.closeBackend("webgpu");
 * ```
 * @throws {@link TensorError} if the backend is running already, or cannot start.
 * @category WebGPU
 */
export async function startWebgpu(options?: WebgpuOptions): Promise<void> {
  const op = "startWebgpu";
  let next: WebgpuOptions = arg.parseOptions(op, START_OPTIONS, options);
  const start = (): Promise<WebgpuBackend> => {
    const starting = startBackend(next);
    next = { ...next, device: undefined };
    return starting;
  };
  const entry = entryNamed(op, NAME);
  if (entry.device?.backend.isLost?.()) await stop(entry);
  register(op, { ...webgpuPlugin, start } as typeof entry.plugin, true);
  await setBackend(NAME);
}

/**
 * The device that the `webgpu` backend runs on.
 *
 * @example
 * ```ts
 * import { getDevice } from "stridewise/webgpu";
 *
 * await sw.setBackend("webgpu");
 * console.log(getDevice().adapterInfo.description);
 * ```
 * @throws {@link TensorError} if the backend has not started.
 * @category WebGPU
 */
export function getDevice(): GPUDevice {
  return backendOf("getDevice", deviceNamed("getDevice", NAME)).device;
}

/**
 * A row-major tensor over the start of `buffer`, with no copy. The buffer stays the caller's to destroy. Work on
 * the tensor is on the device's queue when each call returns, so it keeps its order with the caller's own.
 * Wrap a buffer once, and take views of that: `compile` and gradients take two wrappers for unrelated tensors.
 *
 * @example
 * ```ts
 * import { fromGPUBuffer, getDevice } from "stridewise/webgpu";
 *
 * await sw.setBackend("webgpu");
 * const usage = 0x80 | 0x4 | 0x8; // GPUBufferUsage.STORAGE | COPY_SRC | COPY_DST
 * const buffer = getDevice().createBuffer({ size: 16, usage });
 * getDevice().queue.writeBuffer(buffer, 0, Float32Array.of(1, 2, 3, 4));
 * console.log(await fromGPUBuffer(buffer, [2, 2]).sum(0).toArrayAsync()); // [4, 6]
 * ```
 * @throws {@link TensorError} if the buffer is too small, is mapped or lacks one of those usages, or the backend has
 * not started. A buffer that is destroyed, or of another device, rejects the next read.
 * @category WebGPU
 */
export function fromGPUBuffer<D extends DType = "float32">(
  buffer: GPUBuffer,
  shape: Shape,
  options?: { readonly dtype?: D | undefined },
): Tensor<D> {
  const op = "fromGPUBuffer";
  const { size, usage, mapState } = having<GPUBuffer>("a GPUBuffer", "mapAsync")(op, "buffer", buffer);
  const layout = denseLayout(arg.shape(op, "shape", shape));
  const { dtype } = arg.parseOptions(op, WRAP_OPTIONS, options);
  const needed = 4 * Math.max(1, Math.ceil((layout.numel * DTYPES[dtype].bytes) / 4));
  if ((usage & TENSOR_USAGE) !== TENSOR_USAGE) {
    throw new TensorError(op, `the buffer's usage is ${usage}; create it with STORAGE | COPY_SRC | COPY_DST`);
  }
  if (size < needed) {
    throw new TensorError(op, `${dtype}${show(layout.shape)} needs ${needed} bytes, not ${size}; give a larger buffer`);
  }
  if (mapState !== "unmapped") throw new TensorError(op, "the buffer is mapped; call unmap() first");
  endCapture(op);
  const device = deviceNamed(op, NAME);
  const storage = new Storage(op, device, dtype, layout.numel);
  try {
    return new Tensor(storage.adopt(backendOf(op, device).borrow(buffer, storage.dtype, layout.numel)), layout);
  } catch (thrown) {
    throw device.blame(op, thrown);
  }
}

/**
 * The buffer that holds `x`'s storage, with no copy, once all work on it so far is on the device's queue. Its cells
 * lie at `x.offset` and `x.strides`, and the buffer may be longer than they need. It is destroyed with the storage's
 * last tensor, so hold on to `x`. Later work on the storage is on the queue when each call returns.
 *
 * @example
 * ```ts
 * import { toGPUBuffer } from "stridewise/webgpu";
 *
 * await sw.setBackend("webgpu");
 * const vertices = sw.rand([100, 3]);
 * const buffer = await toGPUBuffer(vertices);
 * console.log(buffer.size >= 1200); // true
 * ```
 * @throws {@link TensorError} if `x` is on another backend, or a read of it would fail.
 * @category WebGPU
 */
export async function toGPUBuffer(x: Tensor): Promise<GPUBuffer> {
  const op = "toGPUBuffer";
  endCapture(op);
  const { device, buffer, pending } = arg.tensor(op, "x", x).storage;
  const backend = backendOf(op, device);
  try {
    const lent = await device.enqueue(() => backend.lend(buffer as DeviceBuffer));
    const failure = await pending?.failure;
    if (failure) throw failure;
    return lent;
  } catch (thrown) {
    throw device.blame(op, thrown);
  }
}
