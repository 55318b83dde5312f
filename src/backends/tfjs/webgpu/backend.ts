import { TfjsBackend } from "../backend.js";
import type { TensorBuffer } from "../buffer.js";
import type { SharedDType } from "../engine.js";
import type { WebgpuEngine } from "./engine.js";

/** A started `tfjs-webgpu` backend, which passes GPUBuffers by the same methods as `webgpu`. */
export class TfjsGpuBackend extends TfjsBackend {
  readonly device: GPUDevice;
  readonly #engine: WebgpuEngine;

  constructor(engine: WebgpuEngine) {
    super(engine);
    this.device = engine.backend.device;
    this.#engine = engine;
  }

  /** A copy, since a later result may take the data over. */
  borrow(source: GPUBuffer, dtype: SharedDType, length: number): TensorBuffer {
    const buffer = this.allocate(dtype, length) as TensorBuffer;
    this.#engine.scope(() =>
      buffer.store({ offset: 0, strides: [1] }, [length], this.#engine.import(source, dtype, length)),
    );
    return buffer;
  }

  lend(buffer: TensorBuffer): GPUBuffer {
    this.#engine.submit();
    return this.#engine.bufferOf(buffer.flat);
  }
}
