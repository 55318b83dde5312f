// The `webgpu` backend: buffers on one GPUDevice, and kernels that are generated as WGSL when they are first needed.

import type { Backend, DType, Kernel, KernelKind, KernelOf, Outcome, RowLoop, StoredArray } from "../../plugin.js";
import { DTYPES, defineProgram, load, NONE } from "../../plugin.js";
import { findAdapter, hasSubgroups, isSoftware, requestDevice } from "../gpu/adapter.js";
import { custom } from "./kernels/custom.js";
import { gemm, multiply, withEpilogue } from "./kernels/gemm/index.js";
import { findMatrixUnits, MATRIX_FEATURES, type MatrixUnits } from "./kernels/gemm/matrices.js";
import { map } from "./kernels/map.js";
import { reduce } from "./kernels/reduce.js";
import { fusesRows, row } from "./kernels/row.js";
import { scan } from "./kernels/scan.js";
import { scatter } from "./kernels/scatter.js";
import { sort } from "./kernels/sort/index.js";
import { Health } from "./runtime/health.js";
import { type DeviceBuffer, Memory } from "./runtime/memory.js";
import { needsPacking, runPacked } from "./runtime/packing.js";
import { Pipelines } from "./runtime/pipelines.js";
import type { Machine, Planner } from "./runtime/plan.js";
import { Plans, RecentPlan } from "./runtime/plans.js";
import { roundUp } from "./runtime/pool.js";
import { Stream } from "./runtime/stream.js";
import { SUBMIT_COST } from "./runtime/watchdog.js";
import { operandAt, type Slot, THREADS } from "./wgsl/module.js";

/**
 * How the `webgpu` backend starts.
 * @category WebGPU
 */
export interface WebgpuOptions {
  /** The device to compute on, which stays the caller's to destroy. By default the backend requests its own. */
  readonly device?: GPUDevice | undefined;
  /**
   * By how much the memory in use may grow before the event loop turns, which is when unused tensors are collected.
   * The default is 4 GiB, or 2 GiB on a software adapter.
   */
  readonly burstBytes?: number | undefined;
  /**
   * In Node, turns on Dawn's experimental features, with which products of `float16` use the GPU's matrix units.
   * Dawn does not vouch for their safety. A browser has its own flag for them.
   */
  readonly experimental?: boolean | undefined;
}

type Planners = { readonly [K in KernelKind]: Planner<KernelOf<K, Slot>> };
const PLANNERS: Planners = { map, reduce, scan, gemm, scatter, sort, row };

const COPY_BYTES = defineProgram({ kind: "map", inputs: ["uint8"], outputs: ["uint8"], values: [load(0, "uint8")] });

/** An upload this large goes to the queue at once, because a submit costs less than a copy that could wait. */
const DIRECT_UPLOAD_BYTES = 2 ** 16;

/** `data` as WebGPU can upload it: whole words, and not in shared memory, on which Dawn crashes. */
function uploadable({ buffer, byteOffset, byteLength }: StoredArray, mustCopy: boolean): Uint8Array<ArrayBuffer> {
  const bytes = new Uint8Array(buffer, byteOffset, byteLength);
  if (!mustCopy && buffer instanceof ArrayBuffer && byteLength % 4 === 0) return bytes as Uint8Array<ArrayBuffer>;
  const padded = new Uint8Array(roundUp(byteLength, 4));
  padded.set(bytes);
  return padded;
}

/** A started `webgpu` backend. */
export class WebgpuBackend implements Backend<DeviceBuffer> {
  readonly timing = "queued";
  readonly extendedGemm = true;
  readonly copiesWrites = true;
  readonly emulated: boolean;
  readonly device: GPUDevice;
  readonly kernels: Required<NonNullable<Backend<DeviceBuffer>["kernels"]>>;
  readonly fusesRows: (loop: RowLoop) => boolean = fusesRows;
  readonly #ownsDevice: boolean;
  readonly #health: Health;
  readonly #machine: Machine;
  readonly #plans: Plans;

  constructor(device: GPUDevice, options: WebgpuOptions, maxCost = SUBMIT_COST, matrixUnits?: MatrixUnits) {
    this.device = device;
    this.emulated = isSoftware(device);
    this.#ownsDevice = options.device === undefined;
    this.#health = new Health(device);
    const { limits } = device;
    const stream = new Stream(device, this.#health);
    this.#machine = {
      stream,
      memory: new Memory(device, this.#health, stream, options.burstBytes ?? 2 ** (this.emulated ? 31 : 32)),
      pipelines: new Pipelines(device, this.#health),
      threads: Math.min(THREADS, limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX),
      maxGroups: limits.maxComputeWorkgroupsPerDimension,
      maxCost,
      maxBuffers: limits.maxStorageBuffersPerShaderStage,
      subgroups: hasSubgroups(device),
      matrixUnits,
    };
    this.#plans = new Plans(this.#machine);
    const run = (kernel: Kernel<DeviceBuffer>): Outcome => this.#launch(kernel);
    this.kernels = { map: run, reduce: run, scan: run, gemm: run, scatter: run, sort: run, row: run };
  }

  allocate(dtype: DType, length: number): DeviceBuffer {
    return this.#machine.memory.allocate(dtype, length);
  }

  free(buffer: DeviceBuffer): void {
    this.#machine.memory.free(buffer);
  }

  write(buffer: DeviceBuffer, start: number, data: StoredArray): void {
    const offset = start * DTYPES[buffer.dtype].bytes;
    const end = offset + data.byteLength;
    const mayPad = end === buffer.bytes && buffer.sharing !== "borrowed";
    if (offset === end) return;
    if (offset % 4 !== 0 || (end % 4 !== 0 && !mayPad)) {
      this.#writeWithinWords(buffer, offset, data);
      return;
    }
    const { stream } = this.#machine;
    const failure = this.#health.failureOf(buffer);
    const isDirect = buffer.sharing !== "private" || (data.byteLength >= DIRECT_UPLOAD_BYTES && !stream.awaitsShaders);
    if (failure === undefined) stream.write({ block: buffer.block, offset }, uploadable(data, !isDirect));
    this.#health.noteWrite(buffer, failure);
    stream.commit(isDirect);
  }

  async read(buffer: DeviceBuffer, start: number, length: number): Promise<StoredArray> {
    const { stream, memory } = this.#machine;
    const { array, bytes } = DTYPES[buffer.dtype];
    const failure = this.#health.failureOf(buffer);
    if (failure) throw failure;
    if (length === 0) return new array(0);
    const reading = stream.read({ block: buffer.block, offset: start * bytes }, length * bytes, buffer);
    stream.commit(buffer.sharing !== "private");
    const data = new array(await reading);
    memory.pressure.turned();
    return data;
  }

  prepare({ program }: Kernel<DeviceBuffer>): (kernel: Kernel<DeviceBuffer>) => Outcome {
    // A sort's plan depends on its scalars too.
    const recent = program.kind === "sort" ? undefined : new RecentPlan();
    return (kernel) => this.#launch(kernel, undefined, recent);
  }

  gemmWithEpilogue(product: KernelOf<"gemm", DeviceBuffer>, epilogue: KernelOf<"map", DeviceBuffer>): boolean {
    const [{ buffer }] = product.outputs;
    const readsProductTwice = epilogue.inputs.slice(1).some((input) => input.buffer === buffer);
    if (epilogue.program.canFault || readsProductTwice) return false;
    this.#launch(withEpilogue(product, epilogue), multiply);
    return true;
  }

  /** Whether shaders may use subgroups. */
  get subgroups(): boolean {
    return this.#machine.subgroups;
  }

  /** Runs a routine's own shader, which the kernel's program holds. */
  launchCustom(kernel: Kernel<DeviceBuffer>): Outcome {
    return this.#launch(kernel, custom);
  }

  /** A handle for the first `length` elements of `buffer`, which stays its owner's. */
  borrow(buffer: GPUBuffer, dtype: DType, length: number): DeviceBuffer {
    return this.#machine.memory.borrow(buffer, dtype, length);
  }

  /** `buffer`'s GPUBuffer, once all work on it so far is on the queue and known to be valid. */
  async lend(buffer: DeviceBuffer): Promise<GPUBuffer> {
    if (buffer.sharing === "private") buffer.sharing = "lent";
    await this.#machine.stream.submitted();
    await this.#health.vouchFor(buffer);
    return buffer.block.buffer;
  }

  async synchronize(): Promise<void> {
    await this.#machine.stream.submitted();
    await this.device.queue.onSubmittedWorkDone().catch((thrown) => this.#health.lose(String(thrown)));
    this.#machine.memory.pressure.turned();
    await this.#health.report();
  }

  reservedBytes(): number {
    return this.#machine.memory.pool.reserved + this.#machine.stream.staging.reserved;
  }

  isLost(): boolean {
    return this.#health.loss !== undefined;
  }

  async close(): Promise<void> {
    await this.#machine.stream.close();
    this.#machine.memory.pool.close();
    if (this.#ownsDevice) this.device.destroy();
  }

  /** Runs `kernel`, unless an operand is known to be worthless, which its outputs then are too. */
  #launch(
    kernel: Kernel<DeviceBuffer>,
    planner: Planner<never> = PLANNERS[kernel.program.kind],
    recent?: RecentPlan,
  ): Outcome {
    const operands = kernel.inputs.length + kernel.outputs.length;
    let failure: DeviceBuffer["failure"];
    let isShared = false;
    for (let i = 0; i < operands; i++) {
      const { buffer } = operandAt(kernel, i);
      failure ??= this.#health.failureOf(buffer);
      isShared ||= buffer.sharing !== "private";
    }
    const record = isShared ? this.#recordApart : this.#record;
    const outcome = failure === undefined ? record.call(this, kernel, planner, recent) : undefined;
    for (const { buffer } of kernel.outputs) this.#health.noteWrite(buffer, failure);
    // Other code may put work of its own on a shared buffer next, and that must come after this.
    this.#machine.stream.commit(isShared);
    return outcome;
  }

  /** The core cannot see that two handles have one GPUBuffer, so an input that would be overwritten is copied here. */
  #recordApart(kernel: Kernel<DeviceBuffer>, planner: Planner<never>): Outcome {
    const { memory, stream } = this.#machine;
    const overwritten = kernel.inputs.find(({ buffer: read }) =>
      kernel.outputs.some(({ buffer: written }) => written !== read && written.block.buffer === read.block.buffer),
    )?.buffer;
    if (overwritten === undefined) return this.#record(kernel, planner);
    const { dtype, bytes, block } = overwritten;
    const buffer = memory.allocate(dtype, bytes / DTYPES[dtype].bytes);
    try {
      stream.copy({ block, offset: 0 }, { block: buffer.block, offset: 0 }, roundUp(bytes, 4));
      const inputs = kernel.inputs.map((input) => (input.buffer === overwritten ? { ...input, buffer } : input));
      return this.#recordApart({ ...kernel, inputs }, planner);
    } finally {
      memory.free(buffer);
    }
  }

  #record(kernel: Kernel<DeviceBuffer>, planner: Planner<never>, recent?: RecentPlan): Outcome {
    const known = recent?.planFor(kernel);
    if (known !== undefined) return known.run(kernel);
    if (needsPacking(this.#machine, kernel)) {
      return runPacked(this.#machine, kernel, (packed) => this.#plans.obtain(packed, planner).run(packed));
    }
    const plan = this.#plans.obtain(kernel, planner);
    recent?.remember(kernel, plan);
    return plan.run(kernel);
  }

  /** WebGPU copies only whole words, so a kernel puts these bytes in place. */
  #writeWithinWords(target: DeviceBuffer, offset: number, data: StoredArray): void {
    const source = this.allocate("uint8", data.byteLength);
    this.write(source, 0, data);
    this.#launch({
      program: COPY_BYTES,
      shape: [data.byteLength],
      inner: 0,
      inputs: [{ buffer: source, offset: 0, strides: [1], lookup: NONE }],
      outputs: [{ buffer: target, offset, strides: [1], lookup: NONE }],
      counters: NONE,
      scalars: NONE,
    });
    this.free(source);
  }
}

/** Starts the backend, or throws to say why it cannot run here. */
export async function startBackend(options: WebgpuOptions = {}): Promise<WebgpuBackend> {
  const device = options.device ?? (await requestDevice(await findAdapter(options.experimental), MATRIX_FEATURES));
  return new WebgpuBackend(device, options, SUBMIT_COST, await findMatrixUnits(device));
}
