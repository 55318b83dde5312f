import type { Backend, Fault, Outcome } from "../kernels/backend.js";
import { runOnHost } from "../kernels/fallback.js";
import type { Kernel } from "../kernels/kernel.js";
import { plan } from "../kernels/planner.js";
import type { DType, StoredArray } from "./dtypes.js";
import { messageOf, TensorError } from "./errors.js";
import { Accounts } from "./ledger.js";
import { Pending } from "./pending.js";
import { OrderedQueue } from "./queue.js";

/** Runs planned kernels on a device. */
export type Runner = (kernel: Kernel<unknown>) => Outcome;

/** What a fault means: the operation that guarded against it, and the cause. */
export interface FaultReport {
  readonly operation: string;
  readonly reason: string;
}

/** How many shortcuts a device keeps: a power of two. */
export const SHORTCUT_SLOTS = 1024;

/** A started backend, with what the core adds to every one: order, the fallback, and failures as errors. */
export class Device {
  readonly name: string;
  readonly backend: Backend;
  readonly synchronous: boolean;
  readonly accounts: Accounts = new Accounts();
  /** A hash table of launches that operations have prepared here. Emptying it is always safe. */
  readonly shortcuts: unknown[] = new Array(SHORTCUT_SLOTS).fill(undefined);
  closed = false;
  readonly #queue = new OrderedQueue();
  /** Everything that could fail since the last `synchronize`. */
  #unsynchronized: Pending | undefined;

  constructor(name: string, backend: Backend) {
    this.name = name;
    this.backend = backend;
    this.synchronous = backend.timing === "synchronous";
  }

  /** `thrown`, which came from the backend, as an error of `op`. */
  blame(op: string, thrown: unknown): TensorError {
    const reason = thrown instanceof TensorError ? thrown.reason : `backend "${this.name}": ${messageOf(thrown)}`;
    return new TensorError(op, reason, { cause: thrown });
  }

  /** Calls the backend once all earlier work allows it. */
  enqueue<T>(task: () => T | Promise<T>, exclusive = this.backend.timing === "asynchronous"): T | Promise<T> {
    return this.synchronous ? task() : this.#queue.run(task, exclusive);
  }

  allocate(op: string, dtype: DType, length: number): unknown {
    try {
      return this.backend.allocate(dtype, length);
    } catch (thrown) {
      throw this.blame(op, thrown);
    }
  }

  free(buffer: unknown): void {
    if (this.closed) return;
    if (this.synchronous) this.backend.free(buffer);
    else
      this.watch(
        "dispose",
        this.enqueue(() => this.backend.free(buffer)),
      );
  }

  write(op: string, buffer: unknown, data: StoredArray): Pending | undefined {
    return this.watch(
      op,
      this.enqueue(() => this.backend.write(buffer, 0, data)),
    );
  }

  read(buffer: unknown, start: number, length: number): StoredArray | Promise<StoredArray> {
    return this.enqueue(() => this.backend.read(buffer, start, length));
  }

  /** The backend's own runner for `kernel`, if it has one. */
  #runnerFor(kernel: Kernel<unknown>): Runner | undefined {
    const { kernels, accepts } = this.backend;
    if (accepts !== undefined && !accepts.call(this.backend, kernel)) return undefined;
    return kernels?.[kernel.program.kind] as Runner | undefined;
  }

  /** Runs a planned kernel. */
  run(kernel: Kernel<unknown>): Outcome {
    const runner = this.#runnerFor(kernel);
    if (runner === undefined) return this.enqueue(() => runOnHost(this.backend, kernel), true);
    return this.synchronous ? runner(kernel) : this.enqueue(() => runner(kernel));
  }

  /** Runs a planned gemm and then a map over its product: in one pass, if the backend takes them so. */
  runWithEpilogue(gemm: Kernel<unknown>, epilogue: Kernel<unknown>): Outcome {
    const { backend } = this;
    const offered = backend.gemmWithEpilogue !== undefined && this.#runnerFor(gemm) !== undefined && this.#queue.isIdle;
    if (offered && backend.gemmWithEpilogue?.(gemm as never, epilogue as never)) return;
    const outcomes = [this.run(gemm), this.run(plan(epilogue, (buffer) => buffer))];
    return outcomes.some(Boolean) ? Promise.all(outcomes).then(() => {}) : undefined;
  }

  /** Like {@link run}, for launches that differ from `kernel` only in buffers, offsets and scalars. */
  prepare(kernel: Kernel<unknown>): Runner {
    const runner = this.#runnerFor(kernel) && this.backend.prepare?.(kernel);
    if (runner === undefined) return (next) => this.run(next);
    return this.synchronous ? runner : (next) => this.enqueue(() => runner(next));
  }

  /** Throws a fault that is known already. For one that is not, returns what reads must wait for. */
  watch(op: string, outcome: Outcome, faults?: readonly FaultReport[]): Pending | undefined {
    if (!outcome) return undefined;
    const explain = (fault: Fault): TensorError | undefined => {
      if (!fault) return undefined;
      const { operation, reason } = faults?.[fault - 1] ?? { operation: op, reason: `fault ${fault} in a kernel` };
      return new TensorError(operation, reason);
    };
    if (this.synchronous) throw explain(outcome as number);
    const pending = new Pending(Promise.resolve(outcome).then(explain, (thrown) => this.blame(op, thrown)));
    this.#unsynchronized = Pending.join(this.#unsynchronized, pending);
    return pending;
  }

  /** Waits for all work so far, and rejects if any of it has failed since the last call. */
  async synchronize(): Promise<void> {
    const earlier = this.#unsynchronized;
    this.#unsynchronized = undefined;
    try {
      await this.enqueue(() => this.backend.synchronize?.());
    } catch (thrown) {
      throw this.blame("synchronize", thrown);
    }
    const failure = await earlier?.failure;
    if (failure) throw failure;
  }

  /** Lets earlier work finish, reads included, and frees all that the backend holds. */
  async close(): Promise<void> {
    this.closed = true;
    this.shortcuts.fill(undefined);
    // A failure belongs to the reads that it spoils, and must not keep a broken backend from closing.
    await this.synchronize().catch(() => {});
    await this.backend.close?.();
  }
}
