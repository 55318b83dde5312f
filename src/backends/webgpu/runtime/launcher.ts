// What a kernel's author sees of the device: scratch memory, and dispatches of shaders that are written on demand.

import type { DType, Program } from "../../../plugin.js";
import { expressionsOf, schedule } from "../../../plugin.js";
import type { GpuKernel, Launch, Source } from "../wgsl/module.js";
import type { Access } from "../wgsl/port.js";
import { Shader } from "../wgsl/shader.js";
import { type DeviceBuffer, type Memory, refuseFloat64 } from "./memory.js";
import type { Pipelines } from "./pipelines.js";
import type { FaultSlot, Stream } from "./stream.js";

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
  readonly scratch?: readonly DeviceBuffer[];
}

/** What all launches on a device share. */
export interface Machine {
  readonly memory: Memory;
  readonly stream: Stream;
  readonly pipelines: Pipelines;
  readonly maxGroups: number;
  readonly maxBuffers: number;
  readonly subgroups: boolean;
}

const ids = new WeakMap<object, number>();
let nextId = 0;

/** A short name for a program or a writer in the key of a pipeline. */
function idOf(object: object): number {
  if (!ids.has(object)) ids.set(object, nextId++);
  return ids.get(object) as number;
}

function checkTypes(program: Program): void {
  if (schedule(expressionsOf(program)).nodes.some(({ type }) => type === "float64")) refuseFloat64();
}

/** One launch of a kernel, which may take several dispatches. */
export class Launcher {
  readonly machine: Machine;
  readonly #scratch: DeviceBuffer[] = [];
  #faultSlot: FaultSlot | undefined;

  constructor(machine: Machine) {
    this.machine = machine;
  }

  /** A buffer that lasts until the launch ends. */
  scratch(dtype: DType, length: number): DeviceBuffer {
    const buffer = this.machine.memory.allocate(dtype, length);
    this.#scratch.push(buffer);
    return buffer;
  }

  dispatch<V extends Variant>(kernel: GpuKernel, pass: Pass, write: Writer<V>, ...variant: V): void {
    const { pipelines, stream, maxGroups } = this.machine;
    const { groups, access = [], args = {}, scratch = [] } = pass;
    const { program, shape, inner } = kernel;
    const buffers = [...kernel.inputs, ...kernel.outputs].map(({ buffer }) => buffer.block.buffer);
    const slots = buffers.map((buffer) => buffers.indexOf(buffer));
    const key = `${idOf(write)} ${idOf(program)} ${shape.length} ${inner} ${slots} ${access} ${variant}`;
    const pipeline = pipelines.obtain(key, () => {
      checkTypes(program);
      return write(new Shader(kernel, { slots, access }), kernel, ...variant);
    });
    if (program.canFault) this.#faultSlot ??= stream.faultSlot();
    const rows = Math.ceil(groups / maxGroups);
    const columns = Math.ceil(groups / rows);
    const launch: Launch = { kernel, groups, columns, args, scratch, fault: this.#faultSlot };
    const blocks = pipeline.source.bindings.map((binding) => binding.find(launch));
    const parameters = pipeline.source.parameters.map((find) => find(launch));
    stream.dispatch({ pipeline, blocks, parameters, columns, rows });
  }

  /** The fault that its guards will have raised, if it has any. */
  fault(): Promise<number> | undefined {
    const slot = this.#faultSlot;
    return slot?.words.then((words) => words[slot.index]);
  }

  end(): void {
    for (const buffer of this.#scratch) this.machine.memory.free(buffer);
  }
}
