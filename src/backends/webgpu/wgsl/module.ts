// A WGSL module in the making. Each parameter and binding is declared on first use, together with the function
// that finds its value in a dispatch, so the text and the dispatch cannot disagree about the layout.

import type { Kernel, Operand } from "../../../plugin.js";
import { libraryFor } from "./library.js";

/** Stands in a plan for a buffer that each launch supplies. */
export interface Slot {
  /** Its place among the launch's buffers: inputs, outputs and then scratch. */
  readonly index: number;
  /** The first place that has the same buffer. */
  readonly first: number;
  readonly isScratch: boolean;
  /** False if it ends in the middle of its last vector, as someone else's buffer may. */
  readonly isPadded: boolean;
}

/** A kernel that is being planned. Of its operands' offsets, only the remainders by 4 hold for every launch. */
export type GpuKernel = Kernel<Slot>;

/** Operand `index`, counting the inputs and then the outputs. */
export function operandAt<B>({ inputs, outputs }: Kernel<B>, index: number): Operand<B> {
  return index < inputs.length ? inputs[index] : outputs[index - inputs.length];
}

/** All that a plan knows of one dispatch of a shader. */
export interface Setting {
  readonly kernel: GpuKernel;
  /** Its workgroups are those from `firstGroup` up to `endGroup`, because a long kernel runs in pieces. */
  readonly firstGroup: number;
  readonly endGroup: number;
  /** The workgroups along x. Those that do not fit wrap along y. */
  readonly columns: number;
  /** Whatever else the shader's author passes: tile counts, chunk lengths. */
  readonly args: Readonly<Record<string, number>>;
  readonly scratch: readonly Slot[];
}

/** A word that only the launch knows. `fault` is the place in which the launch reports one. */
export type LateWord = (launch: Kernel<unknown>, fault: number) => number;

/** Finds a parameter's value. Negative numbers wrap, as does all index arithmetic. */
export type Parameter = (setting: Setting) => number | LateWord;

/** Stands for the buffer in which launches report faults. */
export const FAULTS = -1;

/** A storage binding. */
export interface Binding {
  readonly element: string;
  readonly writable: boolean;
  /** A slot's index, or {@link FAULTS}. */
  find(setting: Setting): number;
}

/** A finished shader. Binding 0 holds `parameters` as words, and `bindings` follow it. */
export interface Source {
  readonly code: string;
  readonly parameters: readonly Parameter[];
  readonly bindings: readonly Binding[];
}

/** The most threads of a workgroup. A compatibility-mode device allows half, so kernels go by `Machine.threads`. */
export const THREADS = 256;

/** How a shader's entry point is launched. */
export interface Entry {
  readonly threads?: number;
  /**
   * Numbers the threads so that each subgroup's are consecutive, and defines `subgroup_size`. WGSL does not promise
   * that subgroups are full. Where they are not, `subgroup_size` is 1, and the shader must leave them unused.
   */
  readonly subgroups?: boolean;
}

const SUBGROUP_BUILTINS = ["num_subgroups", "subgroup_id", "subgroup_size", "subgroup_invocation_id"];

/** Defines `thread` and `subgroup_size` as {@link Entry.subgroups} says. */
function numberBySubgroup(threads: number): string {
  return /* wgsl */ `
    let are_full = own_num_subgroups * own_subgroup_size == ${threads}u;
    let subgroup_size = select(1u, own_subgroup_size, are_full);
    let thread = select(local_index, own_subgroup_id * subgroup_size + own_subgroup_invocation_id, are_full);`;
}

/** Collects the declarations of one shader. */
export class Module {
  /** The threads of a workgroup, unless {@link finish} is told otherwise. */
  readonly threads: number;
  readonly #parameters = new Map<string, Parameter>([["zero", () => 0]]);
  readonly #bindings = new Map<string, Binding>();
  readonly #declarations = new Map<string, string>();

  constructor(threads: number) {
    this.threads = threads;
  }

  /** A `u32` that `find` supplies for each dispatch. */
  parameter(name: string, find: Parameter): string {
    this.#parameters.set(name, find);
    return `p.${name}`;
  }

  /** The dispatch's argument `name`. */
  arg(name: string): string {
    return this.parameter(name, (setting) => setting.args[name]);
  }

  /** The size of the kernel's dim `dim`. */
  size(dim: number): string {
    return this.parameter(`size${dim}`, (setting) => setting.kernel.shape[dim]);
  }

  /** A storage array. */
  bind(name: string, binding: Binding): string {
    this.#bindings.set(name, binding);
    return name;
  }

  /** The dispatch's scratch buffer `index`, as an array of `element`. */
  scratch(index: number, element: string): string {
    return this.bind(`scratch${index}`, { element, writable: true, find: (setting) => setting.scratch[index].index });
  }

  /** A function, type or variable at module scope. */
  declare(name: string, text: string): string {
    this.#declarations.set(name, text);
    return name;
  }

  /** The whole shader. `body` sees its workgroup's number as `group`, and its own within that as `thread`. */
  finish(body: string, { threads = this.threads, subgroups = false }: Entry = {}): Source {
    const builtins = subgroups ? SUBGROUP_BUILTINS.map((name) => `@builtin(${name}) own_${name}: u32`) : [];
    const [first, end, columns] = (["firstGroup", "endGroup", "columns"] as const).map((name) =>
      this.parameter(name, (setting) => setting[name]),
    );
    const code = `
      ${[...this.#declarations.values()].join("\n")}
      @compute @workgroup_size(${threads})
      fn main(@builtin(workgroup_id) grid: vec3u, @builtin(local_invocation_index) local_index: u32, ${builtins}) {
        let group = ${first} + grid.y * ${columns} + grid.x;
        if (group >= ${end}) { return; }
        ${subgroups ? numberBySubgroup(threads) : "let thread = local_index;"}
        ${body}
      }`;
    const storage = [...this.#bindings].map(
      ([name, { element, writable }], i) =>
        `@group(0) @binding(${i + 1}) var<storage, ${writable ? "read_write" : "read"}> ${name}: array<${element}>;`,
    );
    return {
      code: `${subgroups ? "enable subgroups;" : ""}
        struct Parameters { ${[...this.#parameters.keys()].map((name) => `${name}: u32`)} }
        @group(0) @binding(0) var<uniform> p: Parameters;
        ${storage.join("\n")}
        ${libraryFor(code)}
        ${code}`,
      parameters: [...this.#parameters.values()],
      bindings: [...this.#bindings.values()],
    };
  }
}

/** `[0, 1, …, count - 1]`. */
export function range(count: number): number[] {
  return Array.from({ length: count }, (_, i) => i);
}

/** The statements that `line` writes for each of `items`, or for each number below it. */
export function unroll<T = number>(items: readonly T[] | number, line: (item: T, index: number) => string): string {
  return (typeof items === "number" ? (range(items) as T[]) : items).map(line).join("\n");
}
