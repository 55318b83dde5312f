// Turns commands into as few passes and submits as their order allows.

import { BoundedCache } from "../../../plugin.js";
import type { Pipeline } from "./pipelines.js";
import { type Block, roundUp, USAGE } from "./pool.js";

/** One run of a shader. */
export interface Dispatch {
  readonly pipeline: Pipeline;
  readonly blocks: readonly Block[];
  readonly parameters: readonly number[];
  readonly columns: number;
  readonly rows: number;
}

/** A place in a block, in bytes. */
export interface Place {
  readonly block: Block;
  readonly offset: number;
}

const PARAMETER_BYTES = 2 ** 16;
const CACHED_BIND_GROUPS = 4096;

/** Encodes for one device. The dispatches of a submit find their parameters side by side in one uniform buffer. */
export class Encoder {
  readonly #device: GPUDevice;
  readonly #alignment: number;
  readonly #uniforms: GPUBuffer;
  readonly #parameters = new Uint32Array(PARAMETER_BYTES / 4);
  readonly #bindGroups = new BoundedCache<string, GPUBindGroup>(CACHED_BIND_GROUPS);
  /** The blocks that the open submit uses. */
  readonly #used = new Set<Block>();
  #parameterBytes = 0;
  #commands: GPUCommandEncoder | undefined;
  #pass: GPUComputePassEncoder | undefined;
  #pipeline: Pipeline | undefined;

  constructor(device: GPUDevice) {
    this.#device = device;
    this.#alignment = device.limits.minUniformBufferOffsetAlignment;
    this.#uniforms = device.createBuffer({ size: PARAMETER_BYTES, usage: USAGE.uniform | USAGE.copyTarget });
  }

  dispatch({ pipeline, blocks, parameters, columns, rows }: Dispatch): void {
    const size = roundUp(4 * parameters.length, this.#alignment);
    if (this.#parameterBytes + size > PARAMETER_BYTES) this.submit();
    this.#pass ??= this.#open().beginComputePass();
    if (this.#pipeline !== pipeline) this.#pass.setPipeline(pipeline.compiled);
    this.#pipeline = pipeline;
    this.#pass.setBindGroup(0, this.#bindGroup(pipeline, blocks, size), [this.#parameterBytes]);
    this.#pass.dispatchWorkgroups(columns, rows);
    this.#parameters.set(parameters, this.#parameterBytes / 4);
    this.#parameterBytes += size;
    for (const block of blocks) this.#used.add(block);
  }

  copy(from: Place, to: Place, bytes: number): void {
    this.#endPass();
    this.#open().copyBufferToBuffer(from.block.buffer, from.offset, to.block.buffer, to.offset, bytes);
    this.#used.add(from.block).add(to.block);
  }

  /** A write goes straight to the queue, so it overtakes the open submit unless that goes first. */
  write({ block, offset }: Place, data: Uint8Array<ArrayBuffer>): void {
    if (this.#used.has(block)) this.submit();
    this.#device.queue.writeBuffer(block.buffer, offset, data);
  }

  submit(): void {
    if (this.#commands === undefined) return;
    const { queue } = this.#device;
    this.#endPass();
    if (this.#parameterBytes > 0) queue.writeBuffer(this.#uniforms, 0, this.#parameters, 0, this.#parameterBytes / 4);
    queue.submit([this.#commands.finish()]);
    this.#commands = undefined;
    this.#parameterBytes = 0;
    this.#used.clear();
  }

  close(): void {
    this.#uniforms.destroy();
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
    let key = `${id}`;
    for (const block of blocks) key += ` ${block.id}`;
    return this.#bindGroups.obtain(key, () => {
      const ranges = [{ buffer: this.#uniforms, size: parameterBytes }, ...blocks];
      const entries = ranges.map(({ buffer, size }, binding) => ({ binding, resource: { buffer, size } }));
      return this.#device.createBindGroup({ layout, entries });
    });
  }
}
