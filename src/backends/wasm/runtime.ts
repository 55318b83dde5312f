// Launches kernels: finds the plan, pins the operands, passes the arguments and runs the chunks.

import type { DType, KernelKind, KernelOf, Program } from "../../plugin.js";
import { BoundedCache, messageOf, PlanCache, TensorError } from "../../plugin.js";
import type { Dim, WasmKernel } from "./arguments.js";
import { Arguments, packGeometry, writeLaunch } from "./arguments.js";
import type { Local } from "./assembler/index.js";
import { assemble } from "./assembler/index.js";
import type { Job } from "./executable.js";
import { Executable, grainOf, runSlice } from "./executable.js";
import type { WasmBuffer } from "./memory/heap.js";
import { Heap } from "./memory/heap.js";
import { FAULT, GEOMETRY } from "./memory/regions.js";
import { Pool, SHARE_NANOSECONDS } from "./threads/pool.js";

/** Runs a kernel that differs from the one planned only in buffers, offsets and scalars. */
export type Plan = (kernel: WasmKernel) => void;

/**
 * Decides, from a kernel's program, sizes and strides alone, how to run it and every kernel like it.
 * What it returns is remembered, so that must hold no buffer, offset or scalar of `kernel`.
 */
export type Planner<K extends KernelKind> = (
  runtime: Runtime,
  kernel: KernelOf<K, WasmBuffer>,
) => (kernel: KernelOf<K, WasmBuffer>) => void;

/** A planner for each kind that the backend runs. */
export type Planners = { readonly [K in KernelKind]?: Planner<K> };

/** The share of a job that one call does. */
export interface Share {
  /** The chunks from `begin` up to `end`, of which there is at least one. */
  readonly begin: Local;
  readonly end: Local;
  /** The address of this thread's scratch memory, aligned to 64 bytes. It keeps nothing between calls. */
  readonly scratch: Local;
}

/** One parallel pass of a kernel. */
export interface JobSpec<Name extends string = never> {
  /** Names the code: for one program, equal variants must generate equal code and have the same `values` keys. */
  readonly variant: string;
  /** What `Arguments` offers as sizes and strides, in any order and number that suits the code. */
  readonly dims: readonly Dim[];
  /** Further 32-bit integers for `Arguments.values`. */
  readonly values: Readonly<Record<Name, number>>;
  /** The number of independent pieces of work. Any thread may do any of them, in any order. */
  readonly chunks: number;
  /** Roughly how long all of them take on one thread, in nanoseconds. It decides how they are shared out. */
  readonly nanoseconds: number;
  /** The bytes of scratch memory that each thread needs. */
  readonly scratch?: number;
  /** Emits the code, if it has not been compiled yet. */
  generate(args: Arguments<Name>, share: Share): void;
}

export type { Job };

const VARIANTS_PER_PROGRAM = 32;

interface Compiled {
  readonly executables: BoundedCache<string, Executable>;
  readonly plans: PlanCache<Plan>;
}

/** One instance of the backend: its memory and its compiled kernels. */
export class Runtime {
  readonly heap: Heap = new Heap();
  readonly #planners: Planners;
  /** Code lives as long as its program, and the programs that are kept are bounded. */
  #compiled = new WeakMap<Program, Compiled>();
  readonly #temporaries: WasmBuffer[] = [];
  /** The job whose geometry is in memory. */
  #loaded: Job | undefined;
  /** Jobs run each way in turn, so that one starts on the data that the last has just left in the cache. */
  #backwards = false;
  #threads: number | undefined;
  #pool: Pool | undefined;

  constructor(planners: Planners) {
    this.#planners = planners;
  }

  /** Sets the most threads that share a job, the caller's included. Without a number, it suits the machine. */
  setThreads(threads: number | undefined): void {
    if (threads === this.#threads && !this.#pool?.isStopped) return;
    this.#pool?.stop();
    this.#pool = undefined;
    this.#threads = threads;
  }

  /** Ends the workers, and lets go of the memory and of the code that is bound to it. */
  async close(): Promise<void> {
    await this.#pool?.stop();
    this.#pool = this.#loaded = undefined;
    this.#compiled = new WeakMap();
    this.heap.linear.release();
  }

  /** The plan for `kernel`. A plan may call another kernel's, on its own operands and temporaries. */
  plan(kernel: WasmKernel): Plan {
    return this.#compiledFor(kernel.program).plans.obtain(kernel, this.#makePlan);
  }

  /** Runs `plan` on `kernel`, and returns the fault that it raised, or 0. */
  launch(plan: Plan, kernel: WasmKernel): number {
    this.heap.tick();
    try {
      this.#pin(kernel);
    } catch {
      // Operands that were pinned first may lie in the way of the rest.
      this.heap.spillAll();
      this.#pin(kernel);
    }
    this.heap.linear.int32[FAULT / 4] = 0;
    try {
      plan(kernel);
    } finally {
      while (this.#temporaries.length > 0) this.heap.free(this.#temporaries.pop() as WasmBuffer);
    }
    return this.heap.linear.int32[FAULT / 4];
  }

  /** A buffer with any contents, which is pinned and lives until the present launch ends. */
  temporary(dtype: DType, length: number): WasmBuffer {
    const buffer = this.heap.allocate(dtype, length);
    this.#temporaries.push(buffer);
    return buffer;
  }

  /** Compiles a pass over the cursors of `kernel`, or finds its code among those compiled. */
  job<Name extends string = never>(kernel: WasmKernel, spec: JobSpec<Name>): Job {
    const geometry = packGeometry(kernel, Object.values(spec.values), spec.dims);
    const generate = (begin: Local, end: Local, scratch: Local): void =>
      spec.generate(new Arguments(kernel, Object.keys(spec.values) as Name[]), { begin, end, scratch });
    const executable = this.#compiledFor(kernel.program).executables.obtain(
      `${kernel.counters.length} ${spec.variant}`,
      () => new Executable(assemble(this.heap.linear.shared, 3, generate)),
    );
    const scratch = 64 * Math.ceil((spec.scratch ?? 0) / 64);
    return { executable, geometry, chunks: spec.chunks, nanoseconds: spec.nanoseconds, scratch };
  }

  /** Does all of a job's chunks, on the buffers, offsets and scalars of `kernel`. Only a plan may call it. */
  run(job: Job, kernel: WasmKernel, workspace?: WasmBuffer): void {
    const { linear } = this.heap;
    if (job !== this.#loaded) {
      const { int32 } = linear;
      for (let i = 0; i < job.geometry.length; i++) int32[GEOMETRY / 4 + i] = job.geometry[i];
      job.executable.bind(linear.memory);
      this.#loaded = job;
    }
    writeLaunch(linear, kernel, workspace === undefined ? 0 : workspace.address);
    if (job.scratch !== 0 || job.nanoseconds >= SHARE_NANOSECONDS) this.#runLarge(job, kernel);
    else if (job.chunks > 0) job.executable.run(0, job.chunks, 0);
  }

  #runLarge(job: Job, { program }: WasmKernel): void {
    this.#backwards = !this.#backwards;
    const pool = this.#poolFor(job);
    const threads = pool?.threadsFor(job) ?? 1;
    const scratchBytes = job.scratch * (pool && threads > 1 ? pool.size : 1);
    const scratch = scratchBytes === 0 ? 0 : this.temporary("uint8", scratchBytes).address;
    if (pool && threads > 1) {
      try {
        pool.run(job, threads, scratch, this.#backwards);
      } catch (cause) {
        throw this.#abandon(pool, program.kind, cause);
      }
    } else {
      const grain = grainOf(job, 1);
      const slices = Math.ceil(job.chunks / grain);
      for (let i = 0; i < slices; i++) runSlice(job, this.#backwards ? slices - 1 - i : i, grain, scratch);
    }
    if (scratch !== 0) this.heap.free(this.#temporaries.pop() as WasmBuffer);
  }

  #poolFor({ nanoseconds }: Job): Pool | undefined {
    const { linear } = this.heap;
    if (nanoseconds < SHARE_NANOSECONDS || !linear.shared || this.#threads === 1) return undefined;
    this.#pool ??= new Pool(linear, this.#threads);
    return this.#pool;
  }

  /** A worker that has hung may yet wake and write, so it is left alone with the old memory. */
  #abandon(pool: Pool, op: string, cause: unknown): TensorError {
    pool.stop();
    this.heap.relocate();
    this.#loaded = undefined;
    const remedy = "its output is unfinished, so repeat the call; it will run on one thread until the next configure()";
    return new TensorError(op, `${messageOf(cause)}; ${remedy}`, { cause });
  }

  #pin({ inputs, outputs }: WasmKernel): void {
    for (let i = 0; i < inputs.length; i++) this.heap.pin(inputs[i].buffer);
    for (let i = 0; i < outputs.length; i++) this.heap.pin(outputs[i].buffer);
  }

  #compiledFor(program: Program): Compiled {
    let compiled = this.#compiled.get(program);
    if (compiled === undefined) {
      compiled = { executables: new BoundedCache(VARIANTS_PER_PROGRAM), plans: new PlanCache() };
      this.#compiled.set(program, compiled);
    }
    return compiled;
  }

  readonly #makePlan = (kernel: WasmKernel): Plan =>
    (this.#planners[kernel.program.kind] as Planner<KernelKind>)(this, kernel);
}
