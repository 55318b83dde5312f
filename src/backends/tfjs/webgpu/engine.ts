// TensorFlow.js's WebGPU backend. A `bool` takes four bytes there.

import type { WebGPUBackend } from "@tensorflow/tfjs-backend-webgpu";
import type { Cursor, StoredArray } from "../../../plugin.js";
import { countOf, Pressure, TensorError } from "../../../plugin.js";
import type { Flat, Operation, SharedDType, View } from "../engine.js";
import { Engine, rowMajor } from "../engine.js";
import { BOOL_KERNELS, COMMON_FORMULAS, FLOAT_KERNELS, onType } from "../formulas.js";
import { CIRCULAR } from "./circular.js";
import { WEBGPU_FORMULAS } from "./formulas.js";
import { trimPool } from "./pool.js";
import { bitsOf, castWgsl, elementwise, fill, INTEGER_WGSL, type Shader, strided, TAKE } from "./shaders.js";

const WORKGROUP = 128;
const FILTERS = ["internal", "validation", "out-of-memory"] as const;

/** Puts the work that `backend` has recorded on its device's queue. */
function flush(backend: WebGPUBackend): void {
  backend.ensureCommandEncoderReady();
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
  readonly foldCells = 4096;
  readonly formulas = [COMMON_FORMULAS, WEBGPU_FORMULAS];
  readonly folds = {
    ...{ "sum float32": "Sum", "prod float32": "Prod", "max float32": "Max", "min float32": "Min" },
    ...{ "max bool": "Any", "min bool": "All", "add float32": "Cumsum", "mul float32": "Cumprod" },
  };
  readonly operations: Readonly<Record<string, Operation>> = {
    ...onType("float32", FLOAT_KERNELS, (kernel) => this.elementwise(kernel)),
    ...onType("bool", BOOL_KERNELS, (kernel) => this.elementwise(kernel)),
    ...onType("int32", INTEGER_WGSL, (expression) => (args, type) => this.#compute(expression, args, type)),
    ...onType(
      "float32",
      CIRCULAR,
      (shader) =>
        ([x]) =>
          this.#dispatch(shader(), x.shape[0], [x], this.blank("float32", x.shape[0]), [0]),
    ),
    "select float32": this.select,
    "select bool": this.select,
    "bitcast float32": (args, type) => this.#compute("bitcast<i32>(a)", args, type),
    "bitcast int32": (args, type) => this.#compute("bitcast<f32>(a)", args, type),
    "cast float32": (args, type) => this.#compute(castWgsl("float32", type), args, type),
    "cast int32": (args, type) => this.#compute(castWgsl("int32", type), args, type),
    "cast bool": (args, type) => this.#compute(castWgsl("bool", type), args, type),
  };
  readonly isLost: () => boolean;
  readonly #ownsDevice: boolean;

  constructor(backend: WebGPUBackend, isLost: () => boolean, ownsDevice: boolean) {
    super("webgpu", backend);
    const info = backend.device.adapterInfo;
    const names = `${info?.architecture} ${info?.device} ${info?.description}`;
    this.emulated = info?.isFallbackAdapter || /swiftshader|llvmpipe|software|basic render/i.test(names);
    this.pressure = new Pressure(2 ** (this.emulated ? 31 : 32));
    this.isLost = isLost;
    this.#ownsDevice = ownsDevice;
  }

  checkLength(_: SharedDType, length: number): void {
    const { maxBufferSize, maxStorageBufferBindingSize } = this.backend.device.limits;
    const limit = Math.min(maxBufferSize, maxStorageBufferBindingSize);
    if (4 * length <= limit) return;
    throw new TensorError("tfjs-webgpu", `a buffer of ${4 * length} bytes passes this GPU's ${limit}; work in pieces`);
  }

  blank(dtype: SharedDType, length: number): Flat {
    return this.#create(dtype, length);
  }

  full(dtype: SharedDType, length: number, value: number): Flat {
    const bits = dtype === "float32" ? bitsOf(value) : value;
    return this.#dispatch(fill(dtype), length, [], this.blank(dtype, length), [bits]);
  }

  upload(dtype: SharedDType, data: StoredArray): Flat {
    return this.#create(dtype, data.length, data as Float32Array);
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

  /** WebGPU drops a whole submit for one error and reads back zeros, so each call is submitted and checked alone. */
  perform<T>(work: () => T | Promise<T>): Promise<T> {
    const { device } = this.backend;
    for (const filter of FILTERS) device.pushErrorScope(filter);
    const result = new Promise<T>((resolve) => resolve(this.scope(work)));
    flush(this.backend);
    trimPool(this.backend);
    const verdicts = FILTERS.map(async () => {
      const error = await device.popErrorScope();
      if (error) throw new TensorError("tfjs-webgpu", `the GPU dropped work: ${error.message.trim()}`);
    });
    return Promise.all([result, ...verdicts]).then(([value]) => {
      this.pressure.turned();
      return value;
    });
  }

  override async synchronize(): Promise<void> {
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
    const flat = this.blank(dtype, length);
    copyBuffer(this.backend, source, this.bufferOf(flat), length);
    return flat;
  }

  bufferOf({ dataId }: Flat): GPUBuffer {
    return this.backend.tensorMap.get(dataId).resource as GPUBuffer;
  }

  /** On the GPU at once, or TensorFlow.js would compute on a small one in JavaScript. */
  #create(dtype: SharedDType, length: number, values?: Float32Array): Flat {
    this.checkLength(dtype, length);
    const flat = this.track(this.backend.makeTensorInfo([length], dtype, values));
    this.backend.uploadToGPU(flat.dataId);
    return flat;
  }

  #compute(expression: string, args: readonly Flat[], dtype: SharedDType): Flat {
    const length = Math.max(...args.map(({ shape }) => shape[0]));
    return this.#dispatch(elementwise(expression, args.length, dtype), length, args, this.blank(dtype, length));
  }

  #walk(shader: Shader, inputs: readonly Flat[], to: View, at: Cursor, shape: readonly number[]): Flat {
    const steps = shape.flatMap((size, dim) => [size, to.strides[dim], at.strides[dim]]);
    return this.#dispatch(shader, countOf(shape), inputs, to.flat, [to.offset, at.offset, ...steps]);
  }

  #dispatch(shader: Shader, count: number, inputs: readonly Flat[], output: Flat, uniforms: number[] = []): Flat {
    this.backend.runWebGPUProgram(
      {
        shaderKey: shader.body,
        variableNames: shader.inputs,
        uniforms: shader.uniforms.map((name) => `${name} : i32,`).join(" "),
        size: true,
        outputShape: [count],
        workgroupSize: [WORKGROUP, 1, 1],
        dispatchLayout: { x: [0] },
        dispatch: [Math.ceil(count / WORKGROUP), 1, 1],
        getUserCode: () => `fn main(index : i32) { if (index < uniforms.size) { ${shader.body} } }`,
      },
      [...inputs],
      output.dtype,
      uniforms.map((value) => ({ type: "int32", data: [value] })),
      output,
    );
    return output;
  }
}
