// Compiled shaders. They compile in the background, and the work that needs them waits in the stream.

import { BoundedCache, messageOf, TensorError } from "../../../plugin.js";
import type { Source } from "../wgsl/module.js";
import type { Health } from "./health.js";

const COMPUTE_STAGE = 0x4;
const CACHED_PIPELINES = 1024;

let pipelines = 0;

/** One shader on one device. */
export class Pipeline {
  /** Names it in the keys of bind groups. */
  readonly id: number = pipelines++;
  readonly source: Source;
  readonly layout: GPUBindGroupLayout;
  /** Undefined once it has compiled or failed to. Never rejects. */
  compiling: Promise<void> | undefined;
  failure: TensorError | undefined;
  readonly #device: GPUDevice;
  /** Let go of once it has compiled, because its shader module costs Dawn about a megabyte. */
  #descriptor: GPUComputePipelineDescriptor | undefined;
  #compiled: GPUComputePipeline | undefined;

  constructor(device: GPUDevice, health: Health, source: Source) {
    const buffers: GPUBufferBindingLayout[] = [
      { type: "uniform", hasDynamicOffset: true },
      ...source.bindings.map(({ writable }) => ({ type: writable ? "storage" : "read-only-storage" }) as const),
    ];
    this.source = source;
    this.layout = device.createBindGroupLayout({
      entries: buffers.map((buffer, binding) => ({ binding, visibility: COMPUTE_STAGE, buffer })),
    });
    this.#device = device;
    this.#descriptor = {
      layout: device.createPipelineLayout({ bindGroupLayouts: [this.layout] }),
      compute: { module: device.createShaderModule({ code: source.code }) },
    };
    this.compiling = this.#compile(this.#descriptor, health);
  }

  /** The pipeline. If it is not ready yet, the device's whole queue waits for it. */
  get compiled(): GPUComputePipeline {
    if (this.#descriptor) this.#settle(this.#device.createComputePipeline(this.#descriptor));
    return this.#compiled as GPUComputePipeline;
  }

  #compile(descriptor: GPUComputePipelineDescriptor, health: Health): Promise<void> {
    return this.#device.createComputePipelineAsync(descriptor).then(
      (compiled) => this.#settle(compiled),
      async (cause) => {
        await health.probe();
        // Of a mistake in the text, the pipeline's own error says only that the module is invalid.
        const info = await descriptor.compute.module.getCompilationInfo().catch(() => undefined);
        const mistake = info?.messages.find(({ type }) => type === "error")?.message ?? messageOf(cause);
        const reason = `a shader did not compile (${mistake}); use the "wasm" backend for this operation`;
        this.failure = health.loss ?? new TensorError("webgpu", reason, { cause });
        this.#settle(undefined);
      },
    );
  }

  #settle(compiled: GPUComputePipeline | undefined): void {
    this.#compiled = compiled;
    this.#descriptor = undefined;
    this.compiling = undefined;
  }
}

/** The recently used pipelines of one device. */
export class Pipelines {
  readonly #cache = new BoundedCache<string, Pipeline>(CACHED_PIPELINES);
  readonly #device: GPUDevice;
  readonly #health: Health;

  constructor(device: GPUDevice, health: Health) {
    this.#device = device;
    this.#health = health;
  }

  /** The pipeline for `key`, whose shader `write` gives if it is new. */
  obtain(key: string, write: () => Source): Pipeline {
    return this.#cache.obtain(key, () => {
      const source = write();
      return this.#health.watch(() => new Pipeline(this.#device, this.#health, source));
    });
  }
}
