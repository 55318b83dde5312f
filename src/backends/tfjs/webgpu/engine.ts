// TensorFlow.js's WebGPU backend. A `bool` takes four bytes there.

import type { WebGPUBackend, WebGPUProgram } from "@tensorflow/tfjs-backend-webgpu";
import type { Cursor, StoredArray, Value } from "../../../plugin.js";
import { BoundedCache, countOf, Pressure, TensorError } from "../../../plugin.js";
import { isSoftware } from "../../gpu/adapter.js";
import type { Flat, Fusion, Operation, SharedDType, View } from "../engine.js";
import { Engine, rowMajor } from "../engine.js";
import { COMMON_FORMULAS, FLOAT_KERNELS, onType } from "../formulas.js";
import { Batch } from "./batch.js";
import { CIRCULAR } from "./circular.js";
import { WEBGPU_FORMULAS } from "./formulas.js";
import { trimPool } from "./pool.js";
import { type FusedShader, fill, fused, isExact, type Shader, strided, TAKE, uniformOf } from "./shaders.js";

const WORKGROUP = 128;
/** A failure spoils its whole batch, and the buffers that a batch frees cannot be used again until it ends. */
const [BATCH_CALLS, BATCH_CELLS] = [32, 2 ** 20];
const PIPELINES = 512;

/** The fields of its backend that no method reaches. */
interface Internals {
  /** Holds the work that is recorded and not yet submitted, if there is any. */
  readonly commandEncoder: GPUCommandEncoder | null;
  readonly pipelineCache: Record<string, GPUComputePipeline>;
}

const internalsOf = (backend: WebGPUBackend): Internals => backend as unknown as Internals;

/** Puts the work that `backend` has recorded on its device's queue. */
function flush(backend: WebGPUBackend): void {
  if (!internalsOf(backend).commandEncoder) return;
  backend.endComputePassEncoder();
  backend.submitQueue();
}

/** Copies after all of `backend`'s work so far, which may yet be using a buffer from its pool. */
export function copyBuffer(backend: WebGPUBackend, source: GPUBuffer, target: GPUBuffer, cells: number): void {
  flush(backend);
  const encoder = backend.device.createCommandEncoder();
  encoder.copyBufferToBuffer(source, 0, target, 0, 4 * cells);
  backend.queue.submit([encoder.finish()]);
}

export class WebgpuEngine extends Engine<WebGPUBackend> {
  readonly timing = "queued";
  readonly emulated: boolean;
  readonly pieceCells = 2 ** 24;
  readonly pressure: Pressure;
  readonly formulas = [COMMON_FORMULAS, WEBGPU_FORMULAS];
  /** Its products of floats go in stretches, of which one may overflow where the whole does not. */
  readonly folds = {
    ...{ "sum float32": "Sum", "max float32": "Max", "min float32": "Min" },
    ...{ "max bool": "Any", "min bool": "All", "add float32": "Cumsum" },
  };
  readonly operations: Readonly<Record<string, Operation>> = {
    ...onType("float32", FLOAT_KERNELS, (kernel) => this.elementwise(kernel)),
    ...onType("float32", CIRCULAR, (shader) => (args, type, scalars) => this.#compute(shader(), args, type, scalars)),
  };
  override readonly fusion: Fusion = {
    takes: isExact,
    compile: (root, reads) => {
      const shader = fused(root, reads);
      return (args, type, scalars) => this.#compute(shader, args, type, scalars);
    },
  };
  readonly isLost: () => boolean;
  readonly #ownsDevice: boolean;
  /** The keys of our programs' pipelines. TensorFlow.js keeps every one, and there is no end to fused expressions. */
  readonly #pipelines = new BoundedCache<string, string>(PIPELINES, (key) => {
    delete internalsOf(this.backend).pipelineCache[key];
  });
  /** The calls since the last submit of ours. */
  #batch: Batch | undefined;
  #batchCells = 0;

  constructor(backend: WebGPUBackend, isLost: () => boolean, ownsDevice: boolean) {
    super("webgpu", backend);
    this.emulated = isSoftware(backend.device);
    this.pressure = new Pressure(2 ** (this.emulated ? 31 : 32));
    this.isLost = isLost;
    this.#ownsDevice = ownsDevice;
  }

  /** A scan takes a pass for each doubling of its rows, and a reduction gives a row one workgroup. */
  foldCells(kernel: string): number {
    return kernel === "Cumsum" ? 64 : 4096;
  }

  checkLength(_: SharedDType, length: number): void {
    const { maxBufferSize, maxStorageBufferBindingSize } = this.backend.device.limits;
    const limit = Math.min(maxBufferSize, maxStorageBufferBindingSize);
    if (4 * length <= limit) return;
    throw new TensorError(
      "tfjs-webgpu",
      `a buffer of ${4 * length} bytes exceeds this GPU's limit of ${limit}; work in pieces`,
    );
  }

  /** On the GPU at once, or TensorFlow.js would compute on a small one in JavaScript. */
  blank(dtype: SharedDType, length: number): Flat {
    this.checkLength(dtype, length);
    this.#batchCells += length;
    const flat = this.track(this.backend.makeTensorInfo([length], dtype));
    this.backend.uploadToGPU(flat.dataId);
    return flat;
  }

  full(dtype: SharedDType, length: number, value: number): Flat {
    const bits = uniformOf(value, dtype);
    if (length === 1) return this.upload(dtype, Int32Array.of(bits));
    return this.#dispatch(fill(dtype), length, [], this.blank(dtype, length), [bits]);
  }

  /** The write overtakes recorded work, but none of that uses a buffer which is in the pool. */
  upload(dtype: SharedDType, data: StoredArray): Flat {
    const flat = this.blank(dtype, data.length);
    const words = data instanceof Uint8Array ? new Int32Array(data) : data;
    this.backend.queue.writeBuffer(this.bufferOf(flat), 0, words as Int32Array<ArrayBuffer>);
    return flat;
  }

  /** Not through `read`, which keeps a copy on the host that a write in place would leave stale. */
  async download(flat: Flat): Promise<StoredArray> {
    const bytes = (await this.backend.getBufferData(this.bufferOf(flat))) as ArrayBuffer;
    if (flat.dtype === "float32") return new Float32Array(bytes);
    return flat.dtype === "int32" ? new Int32Array(bytes) : new Uint8Array(new Int32Array(bytes));
  }

  positions(cursor: Cursor, shape: readonly number[]): Flat {
    const target = rowMajor(this.blank("int32", countOf(shape)), shape);
    return this.#walk(strided(shape.length, [], "result[to] = at;"), [], target, cursor, shape);
  }

  copy(target: View, source: View, shape: readonly number[]): void {
    this.#walk(strided(shape.length, ["A"], "result[to] = A[at];"), [source.flat], target, source, shape);
  }

  take(source: Flat, places: Flat): Flat {
    return this.#dispatch(TAKE, places.shape[0], [source, places], this.blank(source.dtype, places.shape[0]));
  }

  multiply(a: Flat, b: Flat, [batch, m, n, k]: readonly [number, number, number, number]): Flat {
    const inputs = { a: { ...a, shape: [batch, m, k] }, b: { ...b, shape: [batch, k, n] } };
    return this.run("BatchMatMul", inputs, { transposeA: false, transposeB: false });
  }

  /** Calls share a submit, which costs more than a small kernel, until the running code ends. */
  perform<T>(work: () => T | Promise<T>): Promise<T> {
    if (!this.#batch) queueMicrotask(() => this.submit());
    this.#batch ??= new Batch(this.backend.device);
    const outcome = Promise.all([this.#batch.watch(() => this.scope(work)), this.#batch.verdict]);
    const isSubmitted = !internalsOf(this.backend).commandEncoder;
    if (isSubmitted || this.#batch.size >= BATCH_CALLS || this.#batchCells >= BATCH_CELLS) this.submit();
    return outcome.then(([value]) => {
      this.pressure.turned();
      return value;
    });
  }

  /** Puts all work so far on the device's queue. */
  submit(): void {
    this.#batch?.end(() => flush(this.backend));
    this.#batch = undefined;
    this.#batchCells = 0;
    trimPool(this.backend);
  }

  override async synchronize(): Promise<void> {
    this.submit();
    await this.backend.queue.onSubmittedWorkDone();
    this.pressure.turned();
  }

  override reservedBytes(): number {
    return this.backend.memory().numBytesAllocatedInGPU;
  }

  override close(): void {
    this.backend.dispose();
    if (this.#ownsDevice) this.backend.device.destroy();
  }

  /** A copy of the start of `source`. */
  import(source: GPUBuffer, dtype: SharedDType, length: number): Flat {
    this.submit();
    const flat = this.blank(dtype, length);
    copyBuffer(this.backend, source, this.bufferOf(flat), length);
    return flat;
  }

  bufferOf({ dataId }: Flat): GPUBuffer {
    return this.backend.tensorMap.get(dataId).resource as GPUBuffer;
  }

  #compute(shader: FusedShader, args: readonly Flat[], dtype: SharedDType, scalars: readonly Value[]): Flat {
    const length = Math.max(1, ...args.map(({ shape }) => shape[0]));
    const uniforms = shader.scalars.map(({ value, type }) => uniformOf(scalars[Number(value)], type));
    return this.#dispatch(shader, length, args, this.blank(dtype, length), [0, ...uniforms]);
  }

  #walk(shader: Shader, inputs: readonly Flat[], to: View, at: Cursor, shape: readonly number[]): Flat {
    const steps = shape.flatMap((size, dim) => [size, to.strides[dim], at.strides[dim]]);
    return this.#dispatch(shader, countOf(shape), inputs, to.flat, [to.offset, at.offset, ...steps]);
  }

  #dispatch(shader: Shader, count: number, inputs: readonly Flat[], output: Flat, uniforms: number[] = []): Flat {
    const program: WebGPUProgram = {
      shaderKey: shader.body,
      variableNames: shader.inputs,
      uniforms: shader.uniforms.map((name) => `${name} : i32,`).join(" "),
      size: true,
      outputShape: [count],
      workgroupSize: [WORKGROUP, 1, 1],
      dispatchLayout: { x: [0] },
      dispatch: [Math.ceil(count / WORKGROUP), 1, 1],
      getUserCode: () => `fn main(index : i32) { if (index < uniforms.size) { ${shader.body} } }`,
    };
    const values = uniforms.map((value) => ({ type: "int32", data: [value] }));
    this.backend.runWebGPUProgram(program, [...inputs], output.dtype, values, output);
    // It has added the operands' types to the key.
    this.#pipelines.obtain(program.shaderKey, () => program.shaderKey);
    return output;
  }
}
