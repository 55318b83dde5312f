import type { Backend, Fault, KernelPlugin, Outcome } from "../kernels/backend.js";
import { runOnHost } from "../kernels/fallback.js";
import type { Kernel } from "../kernels/kernel.js";
import { plan } from "../kernels/planner.js";
import type { KernelKind } from "../kernels/program.js";
import { asRoutine } from "../kernels/routine.js";
import type { RealDType, StoredArray } from "./dtypes.js";
import { messageOf, show, TensorError } from "./errors.js";
import { Accounts } from "./ledger.js";
import { Pending } from "./pending.js";
import { PlanTable } from "./plans.js";
import { OrderedQueue } from "./queue.js";

/** Runs planned kernels on a device. */
export type Runner = (kernel: Kernel<unknown>) => Outcome;

/** What a fault means: the operation that guarded against it, and the cause. */
export interface FaultReport {
  readonly operation: string;
  readonly reason: string;
}

/** A registered kernel, which goes before the backend's own. */
export interface Override extends KernelPlugin {
  readonly kind: KernelKind;
}

/** Times the kernels that devices run. */
export interface Profiler {
  /** The operation that launches the next kernels. */
  op: string;
  /** Takes note that `kernel` is about to be launched. Returns what to call once it has been. */
  begin(device: Device, kernel: Kernel<unknown>, fallback: boolean, registered?: string): (outcome: Outcome) => void;
}

/** Set while a profile is open, which may be across an `await`. */
export const profiling: { profiler: Profiler | undefined } = { profiler: undefined };

/** Whether no registered kernel and no profile need see a launch. As a private getter, it would slow tiny calls. */
const isPlain = (overrides: readonly Override[]): boolean => overrides.length === 0 && profiling.profiler === undefined;

/** A plan that was made before a kernel was registered may hold such a product. */
const isExtendedGemm = ({ program, inputs }: Kernel<unknown>): boolean =>
  program.kind === "gemm" &&
  (inputs[1].lookup.length > 0 || program.inputs.some((dtype) => dtype !== program.outputs[0]));

/** A started backend, with what the core adds to every one: order, the fallback, and failures as errors. */
export class Device {
  readonly name: string;
  readonly backend: Backend;
  readonly synchronous: boolean;
  readonly accounts: Accounts = new Accounts();
  readonly plans: PlanTable = new PlanTable();
  closed = false;
  /** Whether it had been lost by the time that it was closed. */
  lost = false;
  /** The latest first. The registry changes this very list. */
  readonly #overrides: readonly Override[];
  readonly #queue = new OrderedQueue();
  /** Everything that could fail since the last `synchronize`. */
  #unsynchronized: Pending | undefined;

  constructor(name: string, backend: Backend, overrides: readonly Override[] = []) {
    this.#overrides = overrides;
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

  allocate(op: string, dtype: RealDType, length: number): unknown {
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

  /** Whether a {@link write} now would be done with its data when it returns. */
  get writesAtOnce(): boolean {
    return this.synchronous || (this.backend.copiesWrites === true && this.#queue.isIdle);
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

  /** The backend's own runner for `kernel`, or a routine's for the backend, if there is one. */
  #runnerFor(kernel: Kernel<unknown>): Runner | undefined {
    const routine = asRoutine(kernel.program);
    if (routine !== undefined) return routine.launch && ((next) => routine.launch?.(next, this.backend));
    const { kernels, accepts } = this.backend;
    if (accepts !== undefined && !accepts.call(this.backend, kernel)) return undefined;
    return kernels?.[kernel.program.kind] as Runner | undefined;
  }

  /** Whether a product may convert its factors as it loads them. A registered kernel is owed plain products. */
  get hasExtendedGemm(): boolean {
    return this.backend.extendedGemm === true && !this.#overrides.some(({ kind }) => kind === "gemm");
  }

  #overrideFor(kernel: Kernel<unknown>): Override | undefined {
    if (isExtendedGemm(kernel)) return undefined;
    return this.#overrides.find(({ kind, accepts }) => kind === kernel.program.kind && (!accepts || accepts(kernel)));
  }

  /** Without a runner, it computes on the host: by `compute`, or else by the routine or the reference kernel. */
  #start(kernel: Kernel<unknown>, runner: Runner | undefined, compute?: Override["run"]): Outcome {
    if (runner === undefined) return this.enqueue(() => runOnHost(this.backend, kernel, compute), true);
    return this.synchronous ? runner(kernel) : this.enqueue(() => runner(kernel));
  }

  /** Like `#start`, unless a registered kernel takes the launch, and in view of any profile. */
  #route(kernel: Kernel<unknown>, own: Runner | undefined): Outcome {
    const { backend } = this;
    const { name, run, launch } = this.#overrideFor(kernel) ?? {};
    const runner = name === undefined ? own : launch && ((next: Kernel<unknown>) => launch(next, backend));
    const fallback = runner === undefined && !(run && backend.expose);
    const end = profiling.profiler?.begin(this, kernel, fallback, name);
    const outcome = this.#start(kernel, runner, run);
    end?.(outcome);
    return outcome;
  }

  /** Runs a planned kernel. */
  run(kernel: Kernel<unknown>): Outcome {
    const runner = this.#runnerFor(kernel);
    return isPlain(this.#overrides) ? this.#start(kernel, runner) : this.#route(kernel, runner);
  }

  /** Runs a planned gemm and then a map over its product: in one pass, if the backend takes them so. */
  runWithEpilogue(gemm: Kernel<unknown>, epilogue: Kernel<unknown>): Outcome {
    const { backend } = this;
    const offered = backend.gemmWithEpilogue !== undefined && this.#runnerFor(gemm) !== undefined && this.#queue.isIdle;
    const apart = profiling.profiler ?? this.#overrideFor(gemm) ?? this.#overrideFor(epilogue);
    if (offered && !apart && backend.gemmWithEpilogue?.(gemm as never, epilogue as never)) return;
    const outcomes = [this.run(gemm), this.run(plan(epilogue, (buffer) => buffer))];
    return outcomes.some(Boolean) ? Promise.all(outcomes).then(() => {}) : undefined;
  }

  /** Like {@link run}, for launches that differ from `kernel` only in buffers, offsets and scalars. */
  prepare(kernel: Kernel<unknown>): Runner {
    const runner = asRoutine(kernel.program) ? undefined : this.#runnerFor(kernel) && this.backend.prepare?.(kernel);
    if (runner === undefined) return (next) => this.run(next);
    return (next) => (isPlain(this.#overrides) ? this.#start(next, runner) : this.#route(next, runner));
  }

  /** Throws a fault that is known already. For one that is not, returns what reads must wait for. */
  watch(op: string, outcome: Outcome, faults?: readonly FaultReport[]): Pending | undefined {
    if (!outcome) return undefined;
    const explain = (fault: Fault): TensorError | undefined => {
      if (!fault) return undefined;
      const report = faults?.[fault - 1];
      if (report !== undefined) return new TensorError(report.operation, report.reason);
      return this.blame(op, `a call returned ${show(fault)}; it may return only the number of a guard's fault`);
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
    this.lost = this.backend.isLost?.() === true;
    this.plans.clear();
    // A failure belongs to the reads that it spoils, and must not keep a broken backend from closing.
    await this.synchronize().catch(() => {});
    await this.backend.close?.();
  }
}
