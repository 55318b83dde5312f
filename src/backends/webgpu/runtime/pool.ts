// Creating a GPUBuffer costs far more than a small kernel, so freed ones are kept for reuse. The queue is
// ordered, so one can be handed out again at once, even while work on it is waiting.

import type { Health } from "./health.js";

/** `GPUBufferUsage`, which Node has no global for. */
export const USAGE = { mapRead: 0x1, copySource: 0x4, copyTarget: 0x8, uniform: 0x40, storage: 0x80 } as const;

/** `GPUMapMode.READ`. */
export const MAP_READ = 0x1;

/** What a buffer must allow for kernels to use it, and for it to be read and written. */
export const TENSOR_USAGE = USAGE.storage | USAGE.copySource | USAGE.copyTarget;

/** A GPUBuffer, or the start of one. */
export interface Block {
  /** Names it in the keys of bind groups. */
  readonly id: number;
  readonly buffer: GPUBuffer;
  readonly size: number;
  /** False once it must not be handed out again. */
  reusable: boolean;
}

let blocks = 0;

/** The first `size` bytes of `buffer`. */
export function blockOf(buffer: GPUBuffer, size: number, reusable: boolean): Block {
  return { id: blocks++, buffer, size, reusable };
}

/** The least multiple of `step` that is at least `count`. */
export function roundUp(count: number, step: number): number {
  return Math.ceil(count / step) * step;
}

/** Four sizes to each doubling, so that at most a fifth of a block is wasted. */
function sizeClass(bytes: number): number {
  return roundUp(bytes || 1, Math.max(256, 2 ** (29 - Math.clz32(bytes))));
}

/** How many idle blocks of a size are kept in order. */
const ORDERED_BLOCKS = 64;

/**
 * Puts `block` among the last of `idle`, so that the oldest is taken first. A step that is repeated then gets the same
 * blocks each time, in whatever order it frees them, and so finds its bind groups made.
 */
function insertByAge(idle: Block[], block: Block): void {
  const deepest = Math.max(0, idle.length - ORDERED_BLOCKS);
  let place = idle.length;
  for (; place > deepest && idle[place - 1].id < block.id; place--) idle[place] = idle[place - 1];
  idle[place] = block;
}

const ALWAYS_KEPT_BYTES = 2 ** 26;
const IDLE_MILLISECONDS = 10_000;

/** Buffers of one usage. */
export class Pool {
  /** The size of the largest block. */
  readonly limit: number;
  /** The bytes of all its blocks, taken or idle. */
  reserved = 0;
  readonly #device: GPUDevice;
  readonly #health: Health;
  readonly #usage: number;
  readonly #afterUse: (action: () => void) => void;
  readonly #all = new Set<Block>();
  readonly #idle = new Map<number, Block[]>();
  #taken = 0;
  #peak = 0;
  /** The bytes of destroyed blocks that the driver still holds, because the work on them is not done. */
  #draining = 0;
  #wasUsed = false;
  #timer: ReturnType<typeof setTimeout> | undefined;

  /** `afterUse` runs an action once all work so far is submitted. */
  constructor(device: GPUDevice, health: Health, usage: number, afterUse: (action: () => void) => void) {
    const { maxBufferSize, maxStorageBufferBindingSize } = device.limits;
    this.limit = Math.floor(Math.min(maxBufferSize, maxStorageBufferBindingSize) / 16) * 16;
    this.#device = device;
    this.#health = health;
    this.#usage = usage;
    this.#afterUse = afterUse;
  }

  /** A block of at least `bytes`, which must be within the limit. */
  take(bytes: number): Block {
    const size = Math.min(sizeClass(bytes), this.limit);
    this.#taken += size;
    this.#peak = Math.max(this.#peak, this.#taken);
    this.#wasUsed = true;
    return this.#idle.get(size)?.pop() ?? this.#create(size);
  }

  give(block: Block): void {
    this.#taken -= block.size;
    const idle = this.#idle.get(block.size);
    if (!block.reusable) this.#destroy([block]);
    else if (idle) insertByAge(idle, block);
    else this.#idle.set(block.size, [block]);
    if (this.#timer === undefined) this.#trimWhenUnused();
  }

  close(): void {
    clearTimeout(this.#timer);
    for (const { buffer } of this.#all) buffer.destroy();
    this.#all.clear();
    this.#idle.clear();
    this.reserved = 0;
  }

  #create(size: number): Block {
    const allowance = Math.max(ALWAYS_KEPT_BYTES, 1.5 * this.#peak);
    // A loop that runs ahead of the GPU would otherwise destroy and create without end, and get nothing back.
    if (this.#draining < allowance) this.#trim(allowance - size);
    const buffer = this.#health.watch(
      () => this.#device.createBuffer({ size, usage: this.#usage }),
      () => {
        block.reusable = false;
        this.#trim(0);
      },
    );
    const block = blockOf(buffer, size, true);
    this.#all.add(block);
    this.reserved += size;
    return block;
  }

  #destroy(doomed: readonly Block[]): void {
    const bytes = doomed.reduce((sum, { size }) => sum + size, 0);
    for (const block of doomed) this.#all.delete(block);
    this.reserved -= bytes;
    this.#draining += bytes;
    this.#afterUse(() => {
      const drained = (): number => (this.#draining -= bytes);
      for (const { buffer } of doomed) buffer.destroy();
      this.#device.queue.onSubmittedWorkDone().then(drained, drained);
    });
  }

  /** Destroys idle blocks, of the oldest sizes first, until at most `bytes` are reserved. */
  #trim(bytes: number): void {
    for (const [size, idle] of this.#idle) {
      if (this.reserved <= bytes) return;
      const doomed = idle.splice(-Math.ceil((this.reserved - bytes) / size));
      if (doomed.length > 0) this.#destroy(doomed);
      if (idle.length === 0) this.#idle.delete(size);
    }
  }

  #trimWhenUnused(): void {
    this.#wasUsed = false;
    this.#timer = setTimeout(() => {
      if (this.#wasUsed) return this.#trimWhenUnused();
      this.#timer = undefined;
      this.#peak = this.#taken;
      this.#trim(0);
    }, IDLE_MILLISECONDS);
    // In Node, the timer must not keep the process alive.
    this.#timer.unref?.();
  }
}
