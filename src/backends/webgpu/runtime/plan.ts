// A plan is the scratch memory and the dispatches that run one kernel. Its shaders are written on demand.

import type { DType, Kernel, Outcome, Program } from "../../../plugin.js";
import { countOf, DTYPES, expressionsOf, schedule } from "../../../plugin.js";
import type { MatrixUnits } from "../kernels/gemm/matrices.js";
import {
  FAULTS,
  type GpuKernel,
  type LateWord,
  operandAt,
  type Setting,
  type Slot,
  type Source,
} from "../wgsl/module.js";
import type { Access } from "../wgsl/port.js";
import { Shader } from "../wgsl/shader.js";
import type { Dispatch } from "./encoder.js";
import { type DeviceBuffer, type Memory, refuseFloat64 } from "./memory.js";
import type { Pipeline, Pipelines } from "./pipelines.js";
import type { Block } from "./pool.js";
import type { Stream } from "./stream.js";
import { costPerCell, piecesOf } from "./watchdog.js";

/** Writes a shader. Its text depends on nothing but the variant and the kernel's program, rank and wiring. */
export type Writer<V extends Variant> = (shader: Shader, kernel: GpuKernel, ...variant: V) => Source;

/** The choices that shape a shader. */
export type Variant = readonly (string | number | boolean)[];

/** How a shader is run. */
export interface Pass {
  readonly groups: number;
  /** For the inputs and then the outputs. By default, each is reached cell by cell. */
  readonly access?: readonly Access[];
  readonly args?: Readonly<Record<string, number>>;
  readonly scratch?: readonly Slot[];
  /** Roughly the instructions for each cell of the loop that its expressions do not show: indexing, loads, merges. */
  readonly overhead?: number;
}

/** What all launches on a device share. */
export interface Machine {
  readonly memory: Memory;
  readonly stream: Stream;
  readonly pipelines: Pipelines;
  /** The threads of a workgroup: 256, or 128 in compatibility mode. */
  readonly threads: number;
  readonly maxGroups: number;
  /** The most instructions in one dispatch, for the watchdog's sake. */
  readonly maxCost: number;
  readonly maxBuffers: number;
  readonly subgroups: boolean;
  readonly matrixUnits: MatrixUnits | undefined;
}

const ids = new WeakMap<object, number>();
let nextId = 0;

/** A short name for a program or a writer in a cache's key. */
export function idOf(object: object): number {
  const id = ids.get(object);
  if (id !== undefined) return id;
  ids.set(object, nextId);
  return nextId++;
}

function checkTypes(program: Program): void {
  if (schedule(expressionsOf(program)).nodes.some(({ type }) => type === "float64")) refuseFloat64();
}

/** Fills a plan for `kernel`. */
export type Planner<K> = (plan: Plan, kernel: K) => void;

/** A dispatch, without what each launch supplies. */
interface Step extends Omit<Dispatch, "blocks"> {
  /** For each binding, a slot's index or {@link FAULTS}. */
  readonly bindings: readonly number[];
  readonly late: readonly { readonly place: number; readonly find: LateWord }[];
}

/** How to run the launches of one geometry. */
export class Plan {
  readonly machine: Machine;
  readonly #operands: number;
  readonly #scratchBytes: number[] = [];
  readonly #steps: Step[] = [];

  constructor(machine: Machine, operands: number) {
    this.machine = machine;
    this.#operands = operands;
  }

  /** A buffer that lasts until the launch ends. */
  scratch(dtype: DType, length: number): Slot {
    const index = this.#operands + this.#scratchBytes.length;
    this.#scratchBytes.push(length * DTYPES[dtype].bytes);
    return { index, first: index, isScratch: true, isPadded: true };
  }

  dispatch<V extends Variant>(kernel: GpuKernel, pass: Pass, write: Writer<V>, ...variant: V): void {
    const { pipelines, threads, maxGroups, maxCost } = this.machine;
    const { groups, access = [], args = {}, scratch = [], overhead = 0 } = pass;
    const { program, shape, inner } = kernel;
    const buffers = [...kernel.inputs, ...kernel.outputs].map(({ buffer }) => buffer.first);
    const sharers = buffers.map((buffer) => buffers.indexOf(buffer));
    const key = `${idOf(write)} ${idOf(program)} ${shape.length} ${inner} ${sharers} ${access} ${variant}`;
    const pipeline = pipelines.obtain(key, () => {
      checkTypes(program);
      return write(new Shader(kernel, { sharers, access }, threads), kernel, ...variant);
    });
    const wholeCost = countOf(shape) * (costPerCell(program) + overhead);
    for (const { firstGroup, endGroup, cost } of piecesOf(groups, wholeCost, maxCost)) {
      const rows = Math.ceil((endGroup - firstGroup) / maxGroups);
      const columns = Math.ceil((endGroup - firstGroup) / rows);
      this.#addStep(pipeline, { kernel, firstGroup, endGroup, columns, args, scratch }, rows, cost);
    }
  }

  #addStep(pipeline: Pipeline, setting: Setting, rows: number, cost: number): void {
    const late: Step["late"][number][] = [];
    const parameters = pipeline.source.parameters.map((parameter, place) => {
      const find = parameter(setting);
      if (typeof find === "number") return find | 0;
      late.push({ place, find });
      return 0;
    });
    const bindings = pipeline.source.bindings.map((binding) => binding.find(setting));
    this.#steps.push({ pipeline, bindings, parameters, late, columns: setting.columns, rows, cost });
  }

  /** Puts the dispatches for `launch` on the stream. */
  run(launch: Kernel<DeviceBuffer>): Outcome {
    const { memory, stream } = this.machine;
    const scratch = memory.allocateAll(this.#scratchBytes);
    const fault = launch.program.canFault ? stream.faultSlot() : undefined;
    const blockAt = (index: number): Block => {
      if (index === FAULTS) return fault?.block as Block;
      return (index < this.#operands ? operandAt(launch, index).buffer : scratch[index - this.#operands]).block;
    };
    for (const { pipeline, bindings, parameters: known, late, columns, rows, cost } of this.#steps) {
      const parameters = known.slice();
      for (const { place, find } of late) parameters[place] = find(launch, fault?.index ?? 0) | 0;
      stream.dispatch({ pipeline, blocks: bindings.map(blockAt), parameters, columns, rows, cost });
    }
    memory.freeAll(scratch);
    return fault?.words.then((words) => words[fault.index]);
  }
}
