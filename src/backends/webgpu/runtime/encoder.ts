// Turns commands into as few passes and submits as their order allows.

import { ListCache } from "./list-cache.js";
import type { Pipeline } from "./pipelines.js";
import { type Block, blockOf, roundUp, USAGE } from "./pool.js";
import { SUBMIT_COST } from "./watchdog.js";

/** One run of a shader. */
export interface Dispatch {
  readonly pipeline: Pipeline;
  readonly blocks: readonly Block[];
  readonly parameters: readonly number[];
  readonly columns: number;
  readonly rows: number;
  /** Roughly its instructions. */
  readonly cost: number;
}

/** A place in a block, in bytes. */
export interface Place {
  readonly block: Block;
  readonly offset: number;
}

const PARAMETER_BYTES = 2 ** 16;
const SMALL_UPLOAD_BYTES = 4096;
const CACHED_BIND_GROUPS = 4096;

/** Encodes for one device. The dispatches of a submit find their parameters side by side in one uniform buffer. */
export class Encoder {
  readonly #device: GPUDevice;
  readonly #alignment: number;
  readonly #uniforms: Block;
  readonly #parameters = new Uint32Array(PARAMETER_BYTES / 4);
  readonly #bindGroups = new ListCache<GPUBindGroup>(CACHED_BIND_GROUPS);
  /** The blocks that the open submit uses. */
  readonly #used = new Set<Block>();
  #parameterBytes = 0;
  #cost = 0;
  #commands: GPUCommandEncoder | undefined;
  #pass: GPUComputePassEncoder | undefined;
  #pipeline: Pipeline | undefined;

  constructor(device: GPUDevice) {
    this.#device = device;
    this.#alignment = device.limits.minUniformBufferOffsetAlignment;
    const usage = USAGE.uniform | USAGE.copySource | USAGE.copyTarget;
    this.#uniforms = blockOf(device.createBuffer({ size: PARAMETER_BYTES, usage }), PARAMETER_BYTES, false);
  }

  dispatch({ pipeline, blocks, parameters, columns, rows, cost }: Dispatch): void {
    if (this.#cost + cost > SUBMIT_COST) this.submit();
    const size = roundUp(4 * parameters.length, this.#alignment);
    const offset = this.#reserve(size);
    this.#pass ??= this.#open().beginComputePass();
    if (this.#pipeline !== pipeline) this.#pass.setPipeline(pipeline.compiled);
    this.#pipeline = pipeline;
    this.#pass.setBindGroup(0, this.#bindGroup(pipeline, blocks, size), [offset]);
    this.#pass.dispatchWorkgroups(columns, rows);
    this.#parameters.set(parameters, offset / 4);
    this.#cost += cost;
    for (const block of blocks) this.#used.add(block);
  }

  copy(from: Place, to: Place, bytes: number): void {
    this.#endPass();
    this.#open().copyBufferToBuffer(from.block.buffer, from.offset, to.block.buffer, to.offset, bytes);
    this.#used.add(from.block).add(to.block);
  }

  /**
   * A write to the queue overtakes the open submit. If that uses the block, it must go first, unless the data is
   * small enough to travel with its parameters.
   */
  write(to: Place, data: Uint8Array<ArrayBuffer>): void {
    const isInUse = this.#used.has(to.block);
    if (isInUse && data.length <= SMALL_UPLOAD_BYTES) {
      const offset = this.#reserve(roundUp(data.length, this.#alignment));
      new Uint8Array(this.#parameters.buffer).set(data, offset);
      this.copy({ block: this.#uniforms, offset }, to, data.length);
      return;
    }
    if (isInUse) this.submit();
    this.#device.queue.writeBuffer(to.block.buffer, to.offset, data);
  }

  submit(): void {
    if (this.#commands === undefined) return;
    const { queue } = this.#device;
    this.#endPass();
    const words = this.#parameterBytes / 4;
    if (words > 0) queue.writeBuffer(this.#uniforms.buffer, 0, this.#parameters, 0, words);
    queue.submit([this.#commands.finish()]);
    this.#commands = undefined;
    this.#parameterBytes = 0;
    this.#cost = 0;
    this.#used.clear();
  }

  close(): void {
    this.#uniforms.buffer.destroy();
  }

  /** The offset of `bytes` more among the parameters, in the open submit if it has room and otherwise in the next. */
  #reserve(bytes: number): number {
    if (this.#parameterBytes + bytes > PARAMETER_BYTES) this.submit();
    this.#parameterBytes += bytes;
    return this.#parameterBytes - bytes;
  }

  #open(): GPUCommandEncoder {
    this.#commands ??= this.#device.createCommandEncoder();
    return this.#commands;
  }

  #endPass(): void {
    this.#pass?.end();
    this.#pass = undefined;
    this.#pipeline = undefined;
  }

  #bindGroup({ id, layout }: Pipeline, blocks: readonly Block[], parameterBytes: number): GPUBindGroup {
    const cache = this.#bindGroups.begin().add(id);
    for (const block of blocks) cache.add(block.id);
    const known = cache.get();
    if (known) return known;
    const ranges = [{ buffer: this.#uniforms.buffer, size: parameterBytes }, ...blocks];
    const entries = ranges.map(({ buffer, size }, binding) => ({ binding, resource: { buffer, size } }));
    return cache.set(this.#device.createBindGroup({ layout, entries }));
  }
}
