// Launches kernels: finds the plan, pins the operands, passes the arguments and runs the chunks.

import type { DType, KernelKind, KernelOf, Program } from "../../plugin.js";
import { BoundedCache } from "../../plugin.js";
import type { Dim, WasmKernel } from "./arguments.js";
import { Arguments, packGeometry, writeLaunch } from "./arguments.js";
import type { Local } from "./assembler/index.js";
import type { WasmBuffer } from "./memory/heap.js";
import { Heap } from "./memory/heap.js";
import { FAULT, GEOMETRY } from "./memory/regions.js";
import type { Plan } from "./plans.js";
import { PlanCache } from "./plans.js";
import type { Routine } from "./routine.js";
import { compileRoutine } from "./routine.js";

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

/** A {@link JobSpec}, compiled. */
export interface Job {
  readonly routine: Routine;
  readonly geometry: readonly number[];
  readonly chunks: number;
  readonly nanoseconds: number;
  readonly scratch: number;
}

/** An engine swaps in optimised code only between calls, so no call should last much longer than this. */
const CALL_NANOSECONDS = 30_000;
const VARIANTS_PER_PROGRAM = 32;

interface Compiled {
  readonly routines: BoundedCache<string, Routine>;
  readonly plans: PlanCache;
}

/** One instance of the backend: its memory and its compiled kernels. */
export class Runtime {
  readonly heap: Heap = new Heap();
  readonly #planners: Planners;
  /** Code lives as long as its program, and the programs that are kept are bounded. */
  readonly #compiled = new WeakMap<Program, Compiled>();
  readonly #temporaries: WasmBuffer[] = [];
  /** The job whose geometry is in memory. */
  #loaded: Job | undefined;

  constructor(planners: Planners) {
    this.#planners = planners;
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
    try {
      plan(kernel);
    } finally {
      while (this.#temporaries.length > 0) this.heap.free(this.#temporaries.pop() as WasmBuffer);
    }
    const { int32 } = this.heap.linear;
    const fault = int32[FAULT / 4];
    int32[FAULT / 4] = 0;
    return fault;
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
    const routine = this.#compiledFor(kernel.program).routines.obtain(`${kernel.counters.length} ${spec.variant}`, () =>
      compileRoutine(this.heap.linear, (begin, end, scratch) =>
        spec.generate(new Arguments(kernel, Object.keys(spec.values) as Name[]), { begin, end, scratch }),
      ),
    );
    const scratch = 64 * Math.ceil((spec.scratch ?? 0) / 64);
    return { routine, geometry, chunks: spec.chunks, nanoseconds: spec.nanoseconds, scratch };
  }

  /** Does all of a job's chunks, on the buffers, offsets and scalars of `kernel`. Only a plan may call it. */
  run(job: Job, kernel: WasmKernel, workspace?: WasmBuffer): void {
    const { heap } = this;
    const { routine, chunks, nanoseconds } = job;
    const scratch = job.scratch === 0 ? 0 : this.temporary("uint8", job.scratch).address;
    if (job !== this.#loaded) {
      const { int32 } = heap.linear;
      for (let i = 0; i < job.geometry.length; i++) int32[GEOMETRY / 4 + i] = job.geometry[i];
      this.#loaded = job;
    }
    writeLaunch(heap.linear, kernel, workspace === undefined ? 0 : workspace.address);
    const grain = nanoseconds <= CALL_NANOSECONDS ? chunks : Math.ceil((chunks * CALL_NANOSECONDS) / nanoseconds);
    for (let begin = 0; begin < chunks; begin += grain) routine.run(begin, Math.min(begin + grain, chunks), scratch);
    if (scratch !== 0) heap.free(this.#temporaries.pop() as WasmBuffer);
  }

  #pin({ inputs, outputs }: WasmKernel): void {
    for (let i = 0; i < inputs.length; i++) this.heap.pin(inputs[i].buffer);
    for (let i = 0; i < outputs.length; i++) this.heap.pin(outputs[i].buffer);
  }

  #compiledFor(program: Program): Compiled {
    let compiled = this.#compiled.get(program);
    if (compiled === undefined) {
      compiled = { routines: new BoundedCache(VARIANTS_PER_PROGRAM), plans: new PlanCache() };
      this.#compiled.set(program, compiled);
    }
    return compiled;
  }

  readonly #makePlan = (kernel: WasmKernel): Plan =>
    (this.#planners[kernel.program.kind] as Planner<KernelKind>)(this, kernel);
}
