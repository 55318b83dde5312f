// WebGPU drops a whole submit for one error and reads back zeros, so calls that may share a submit share a verdict.

import { TensorError } from "../../../plugin.js";

const FILTERS = ["internal", "validation", "out-of-memory"] as const;

export class Batch {
  /** Settles after `end`, and rejects if the GPU objected to anything in the batch. */
  readonly verdict: Promise<void>;
  readonly #device: GPUDevice;
  readonly #errors: Promise<GPUError | null>[] = [];
  #resolve = (_: Promise<(GPUError | null)[]>): void => {};

  constructor(device: GPUDevice) {
    this.#device = device;
    this.verdict = new Promise<(GPUError | null)[]>((resolve) => {
      this.#resolve = resolve;
    }).then((errors) => {
      const error = errors.find(Boolean);
      if (error) throw new TensorError("tfjs-webgpu", `the GPU dropped work: ${error.message.trim()}`);
    });
  }

  /** Runs `work` in error scopes of its own, since the application may use the device between two calls. */
  watch<T>(work: () => T | Promise<T>): Promise<T> {
    for (const filter of FILTERS) this.#device.pushErrorScope(filter);
    const result = new Promise<T>((resolve) => resolve(work()));
    this.#errors.push(...FILTERS.map(() => this.#device.popErrorScope()));
    return result;
  }

  /** The calls that it has watched. */
  get size(): number {
    return this.#errors.length / FILTERS.length;
  }

  end(submit: () => void): void {
    this.#resolve(this.watch(submit).then(() => Promise.all(this.#errors)));
  }
}
