// WebGPU reports an error late, drops the whole submit that it was in, and reads back zeros. This file turns
// that into failures of the tensors concerned: whatever was written between an error and the news of it.

import { messageOf, TensorError } from "../../../plugin.js";
import { MAP_READ, USAGE } from "./pool.js";

/** What is known of some data's worth. */
export interface Provenance {
  /** The {@link Health.clock} of its last write. */
  written: number;
  failure: TensorError | undefined;
}

const FILTERS = ["internal", "validation", "out-of-memory"] as const;

function explain(filter: GPUErrorFilter, { message }: GPUError): TensorError {
  const reason =
    filter === "out-of-memory"
      ? `the GPU is out of memory (${message.trim()}); release tensors with scope or dispose`
      : `the GPU dropped work after a WebGPU ${filter} error; compute the result again. ${message.trim()}`;
  return new TensorError("webgpu", reason);
}

/** The errors of one device. */
export class Health {
  /** Counts submits and errors. */
  clock = 0;
  /** Why the device can do no more work. */
  loss: TensorError | undefined;
  readonly #device: GPUDevice;
  readonly #spoiled: { from: number; to: number; failure: TensorError }[] = [];
  /** The clock since which work has been waiting to be submitted. */
  #unsubmitted = 0;
  #checked: Promise<void> = Promise.resolve();
  #unreported: TensorError | undefined;

  constructor(device: GPUDevice) {
    this.#device = device;
    // Deno 2.5 has no `lost`. There the news comes from a read, or from `probe`.
    device.lost?.then(({ reason, message }) => this.lose(message || reason));
  }

  lose(cause: string): TensorError {
    const remedy = 'call await setBackend("webgpu") to start again, and recreate its tensors';
    this.loss ??= new TensorError("webgpu", `the GPU device was lost (${cause}); ${remedy}`);
    return this.loss;
  }

  /** Finds out whether the device is lost, which Deno announces only after calls have failed for that reason. */
  async probe(): Promise<void> {
    try {
      const buffer = this.#device.createBuffer({ size: 4, usage: USAGE.mapRead });
      await buffer.mapAsync(MAP_READ);
      buffer.destroy();
    } catch (thrown) {
      this.lose(messageOf(thrown));
    }
  }

  /** Runs `action`, and later spoils the work that is waiting now if WebGPU objects to any call in it. */
  watch<T>(action: () => T, onError?: () => void): T {
    const from = this.#unsubmitted;
    for (const filter of FILTERS) this.#device.pushErrorScope(filter);
    try {
      return action();
    } finally {
      const failures = FILTERS.toReversed().map((filter) =>
        this.#device.popErrorScope().then(
          (error) => error && explain(filter, error),
          (thrown) => this.lose(String(thrown)),
        ),
      );
      this.#checked = this.#checked.then(async () => {
        const failure = (await Promise.all(failures)).find(Boolean);
        if (!failure) return;
        this.spoil(failure, from);
        onError?.();
      });
    }
  }

  /** Fails all that was written from the clock `from` until now. */
  spoil(failure: TensorError, from = this.#unsubmitted): void {
    const to = this.clock++;
    const last = this.#spoiled.at(-1);
    // An error in work that was spoiled already is only an echo of the first.
    if (last !== undefined && from <= last.to) Object.assign(last, { from: Math.min(from, last.from), to });
    else this.#spoiled.push({ from, to, failure });
    this.#unreported ??= failure;
  }

  /** Notes that no work is waiting to be submitted. */
  submitted(): void {
    this.#unsubmitted = ++this.clock;
  }

  /** Notes that `data` is written now, from operands that are worthless if there is a `failure`. */
  noteWrite(data: Provenance, failure: TensorError | undefined): void {
    data.written = this.clock;
    data.failure = failure;
  }

  /** Why `data` is worthless, as far as is known yet. */
  failureOf({ written, failure }: Provenance): TensorError | undefined {
    if (this.loss ?? failure) return this.loss ?? failure;
    if (this.#spoiled.length === 0) return undefined;
    const spoiled = this.#spoiled.findLast(({ from }) => from <= written);
    return spoiled !== undefined && written <= spoiled.to ? spoiled.failure : undefined;
  }

  /** Waits for the verdict on all calls so far, and rejects if `data` is worthless. */
  async vouchFor(data: Provenance): Promise<void> {
    await this.#checked;
    const failure = this.failureOf(data);
    if (failure) throw failure;
  }

  /** Waits for the verdict on all calls so far, and rejects if any has failed since the last report. */
  async report(): Promise<void> {
    await this.#checked;
    const failure = this.loss ?? this.#unreported;
    this.#unreported = undefined;
    if (failure) throw failure;
  }
}
