// The ordered work of one device. Commands gather until the caller's code yields or a batch is full, and then
// go to the GPU together, as soon as their shaders have compiled.

import { messageOf, TensorError } from "../../../plugin.js";
import { type Dispatch, Encoder, type Place } from "./encoder.js";
import type { Health, Provenance } from "./health.js";
import type { Pipeline } from "./pipelines.js";
import { type Block, MAP_READ, Pool, roundUp, TENSOR_USAGE, USAGE } from "./pool.js";

/** Where a launch reports its fault. */
export interface FaultSlot {
  readonly block: Block;
  readonly index: number;
  /** The slots of its page, once they are read back. */
  readonly words: Promise<Uint32Array>;
}

/** The fault slots of one batch, which are read back together. */
interface FaultPage {
  readonly block: Block;
  readonly words: Promise<Uint32Array>;
  readonly settle: (bytes: Promise<ArrayBuffer>) => void;
  count: number;
}

/** After a pause, batches are short, so that the GPU works on the start of a step while the rest is encoded. */
const EARLY_BATCH_COMMANDS = 32;
const EARLY_BATCHES = 8;
/** In a longer stretch of work, they spread the cost of a submit more thinly. */
const BATCH_COMMANDS = 128;
/** Past these, a loop that never yields stops waiting for shaders, so that its commands do not pile up. */
const BACKLOG_COMMANDS = 8192;
const BACKLOG_BYTES = 2 ** 26;

/** Records commands, and submits them in order. */
export class Stream {
  readonly staging: Pool;
  readonly #health: Health;
  readonly #encoder: Encoder;
  readonly #faultPages: Pool;
  readonly #reads = new Set<Promise<unknown>>();
  readonly #compiling = new Set<Pipeline>();
  #commands: (() => void)[] = [];
  #afterSubmit: (() => void)[] = [];
  #uploadBytes = 0;
  #faults: FaultPage | undefined;
  #scheduled = false;
  /** The submits since the caller's code last yielded. */
  #batches = 0;

  constructor(device: GPUDevice, health: Health) {
    const afterUse = (action: () => void): void => this.afterSubmit(action);
    this.#health = health;
    this.#encoder = health.watch(() => new Encoder(device));
    this.staging = new Pool(device, health, USAGE.mapRead | USAGE.copyTarget, afterUse);
    this.#faultPages = new Pool(device, health, TENSOR_USAGE, afterUse);
  }

  /** Whether a submit now would hold up the device's queue until a shader has compiled. */
  get awaitsShaders(): boolean {
    return this.#compiling.size > 0;
  }

  dispatch(dispatch: Dispatch): void {
    const { pipeline } = dispatch;
    if (pipeline.compiling) this.#compiling.add(pipeline);
    this.#record(() => (pipeline.failure ? this.#health.spoil(pipeline.failure) : this.#encoder.dispatch(dispatch)));
  }

  /** Offsets and sizes here and below are multiples of four. */
  copy(from: Place, to: Place, bytes: number): void {
    this.#record(() => this.#encoder.copy(from, to, bytes));
  }

  write(to: Place, data: Uint8Array<ArrayBuffer>): void {
    this.#uploadBytes += data.length;
    this.#record(() => this.#encoder.write(to, data));
  }

  /** Any `bytes` from `from` on, as they are after the commands so far. Rejects if `data` turns out worthless. */
  read(from: Place, bytes: number, data: Provenance): Promise<ArrayBuffer> {
    const reading = this.#read(from, bytes, data);
    const forget = (): boolean => this.#reads.delete(reading);
    this.#reads.add(reading);
    reading.then(forget, forget);
    return reading;
  }

  async #read(from: Place, bytes: number, { written, failure }: Provenance): Promise<ArrayBuffer> {
    const skipped = from.offset % 4;
    const size = roundUp(skipped + bytes, 4);
    const block = this.staging.take(size);
    const copied = { written: this.#health.clock, failure: undefined };
    this.copy({ block: from.block, offset: from.offset - skipped }, { block, offset: 0 }, size);
    try {
      await this.submitted();
      const [mapping] = await Promise.allSettled([block.buffer.mapAsync(MAP_READ, 0, size)]);
      await this.#health.vouchFor({ written, failure });
      await this.#health.vouchFor(copied);
      // With no error to explain it, a refusal to map is the first sign of a loss.
      if (mapping.status === "rejected") throw this.#health.lose(messageOf(mapping.reason));
      return block.buffer.getMappedRange(0, size).slice(skipped, skipped + bytes);
    } finally {
      if (block.buffer.mapState === "mapped") block.buffer.unmap();
      this.staging.give(block);
    }
  }

  /** A word that holds 0 until a shader of the next launch raises a fault in it. */
  faultSlot(): FaultSlot {
    if (this.#faults?.count === BATCH_COMMANDS) this.#readFaults();
    this.#faults ??= this.#newFaultPage();
    const { block, words } = this.#faults;
    return { block, index: this.#faults.count++, words };
  }

  afterSubmit(action: () => void): void {
    this.#afterSubmit.push(action);
    this.#schedule();
  }

  /** Settles once the commands so far are on the device's queue. */
  submitted(): Promise<void> {
    return new Promise((resolve) => this.afterSubmit(resolve));
  }

  /** Submits now if `urgent` or if enough has gathered. For use between launches. */
  commit(urgent: boolean): void {
    const count = this.#commands.length;
    const isOverdue = count >= BACKLOG_COMMANDS || this.#uploadBytes >= BACKLOG_BYTES;
    const isFull = count >= (this.#batches < EARLY_BATCHES ? EARLY_BATCH_COMMANDS : BATCH_COMMANDS);
    if (urgent || isOverdue || (isFull && !this.awaitsShaders)) this.#submit();
  }

  async close(): Promise<void> {
    await this.submitted();
    await Promise.allSettled(this.#reads);
    this.#encoder.close();
    this.staging.close();
    this.#faultPages.close();
  }

  #record(command: () => void): void {
    this.#commands.push(command);
    this.#schedule();
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    queueMicrotask(async () => {
      // A set's iterator also visits what is added meanwhile.
      for (const pipeline of this.#compiling) await pipeline.compiling;
      this.#scheduled = false;
      this.#submit();
      this.#batches = 0;
    });
  }

  #submit(): void {
    this.#readFaults();
    const [commands, actions] = [this.#commands, this.#afterSubmit];
    this.#commands = [];
    this.#afterSubmit = [];
    this.#uploadBytes = 0;
    this.#batches++;
    this.#compiling.clear();
    if (commands.length > 0 && !this.#health.loss) this.#health.watch(() => this.#encode(commands));
    this.#health.submitted();
    for (const action of actions) action();
  }

  #encode(commands: readonly (() => void)[]): void {
    try {
      for (const command of commands) command();
    } catch (cause) {
      const reason = `WebGPU refused work (${messageOf(cause)}); compute the result again`;
      this.#health.spoil(new TensorError("webgpu", reason, { cause }));
    }
    this.#encoder.submit();
  }

  #newFaultPage(): FaultPage {
    const block = this.#faultPages.take(4 * BATCH_COMMANDS);
    this.write({ block, offset: 0 }, new Uint8Array(4 * BATCH_COMMANDS));
    let settle: FaultPage["settle"] = () => {};
    const bytes = new Promise<ArrayBuffer>((resolve) => {
      settle = resolve;
    });
    const words = bytes.then((buffer) => new Uint32Array(buffer));
    return { block, words, settle, count: 0 };
  }

  #readFaults(): void {
    if (this.#faults === undefined) return;
    const { block, settle, count } = this.#faults;
    this.#faults = undefined;
    settle(this.read({ block, offset: 0 }, 4 * count, { written: this.#health.clock, failure: undefined }));
    this.#faultPages.give(block);
  }
}
