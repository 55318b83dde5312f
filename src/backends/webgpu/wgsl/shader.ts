// The shader of one kernel: a module that knows the kernel's operands, and evaluates its expressions at a cell.

import type { Expr, ValueType } from "../../../plugin.js";
import { DTYPES, schedule } from "../../../plugin.js";
import { type Evaluation, evaluate, wordOf } from "./expression.js";
import { FAULTS, type GpuKernel, type LateWord, Module, operandAt, range, unroll } from "./module.js";
import { type Access, ATOMIC, Port, quadType, Track } from "./port.js";

/** How a kernel's operands are bound. Each list counts the inputs and then the outputs. */
export interface Wiring {
  /** The first operand on the same buffer, because a dispatch may not bind a buffer twice if it writes to it. */
  readonly sharers: readonly number[];
  /** Those that are left out are reached cell by cell. */
  readonly access: readonly Access[];
}

/** Where expressions are evaluated. */
export interface Cell {
  /** An index for each dim; for the outer dims alone where no more is read. */
  readonly indices: readonly string[];
  /** The values of inputs that are loaded already, by number. */
  readonly loaded?: readonly (string | undefined)[];
  /** The slots of a folded state. */
  readonly state?: readonly string[];
  /** A condition that is false for a cell past the end, whose guards do not count. */
  readonly live?: string;
}

/** Writes the WGSL of one kernel. */
export class Shader extends Module {
  readonly rank: number;
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  #evaluations = 0;

  constructor({ program, shape }: GpuKernel, { sharers, access }: Wiring, threads: number) {
    super(threads);
    const dtypes = [...program.inputs, ...program.outputs];
    const firstOutput = program.inputs.length;
    const ports = dtypes.map((dtype, index) => {
      const first = sharers[index];
      const group = range(dtypes.length).filter((other) => sharers[other] === first);
      const writers = group.filter((other) => other >= firstOutput);
      // A binding has one element type, so it holds vectors only if that suits everyone on it.
      const quads = group.every((other) => access[other] === "quad" && quadType(dtypes[other]) === quadType(dtype));
      const atomic = writers.some((other) => program.kind === "scatter" || DTYPES[dtypes[other]].bytes < 4);
      const name = index < firstOutput ? `x${index}` : `y${index - firstOutput}`;
      return new Port(this, name, (kernel) => operandAt(kernel, index), {
        dtype,
        access: quads || access[index] === "shared" ? access[index] : "cells",
        array: `buffer${first}`,
        binding: {
          element: quads ? quadType(dtype) : atomic ? ATOMIC : "u32",
          writable: writers.length > 0,
          find: ({ kernel }) => operandAt(kernel, first).buffer.first,
        },
      });
    });
    this.rank = shape.length;
    this.inputs = ports.slice(0, firstOutput);
    this.outputs = ports.slice(firstOutput);
  }

  /** The names `i0`, `i1`… that {@link unflatten} gives to the indices of the first `count` dims. */
  indices(count = this.rank): string[] {
    return range(count).map((dim) => `i${dim}`);
  }

  /**
   * Defines the index of each of `dims` from `flat`, which counts their cells in row-major order. Along a dim
   * that has a width in `widths`, it counts blocks of that many cells, and the index is a block's first.
   */
  unflatten(flat: string, dims: readonly number[], widths: Readonly<Record<number, number>> = {}): string {
    let rest = `(${flat})`;
    return unroll(dims.toReversed(), (dim) => {
      const width = widths[dim] ?? 1;
      if (dim === dims[0]) return `let i${dim} = ${rest} * ${width}u;`;
      const blocks = `((${this.size(dim)} + ${width - 1}u) / ${width}u)`;
      const line = `let rest${dim} = ${rest} / ${blocks}; let i${dim} = (${rest} - rest${dim} * ${blocks}) * ${width}u;`;
      rest = `rest${dim}`;
      return line;
    });
  }

  /** Evaluates `roots` at `cell`. */
  evaluate(roots: readonly Expr[], cell: Cell): Evaluation {
    const read = (node: Expr, coordinates: readonly string[]): string => this.#read(node, coordinates, cell);
    const raise = (failed: string, fault: number): string =>
      `if (${failed} & ${cell.live ?? true}) { ${this.raise(`${fault}u`)} }`;
    return evaluate(roots, { read, raise }, `v${this.#evaluations++}_`);
  }

  #read({ op, type, value }: Expr, coordinates: readonly string[], cell: Cell): string {
    const index = Number(value);
    if (op === "left") return cell.state?.[index] as string;
    if (op === "counter") {
      const start: LateWord = (launch) => launch.counters[index].offset;
      const track = new Track(
        this,
        `counter${index}`,
        (kernel) => kernel.counters[index],
        () => start,
      );
      return `i32(${track.at(cell.indices)})`;
    }
    if (op === "scalar") {
      const word = (n: number): string => this.scalarWord(index, type, n);
      if (type === "int64") return `vec2u(${word(0)}, ${word(1)})`;
      return `${type === "float32" ? "bitcast<f32>" : type === "bool" ? "bool" : "i32"}(${word(0)})`;
    }
    const port = this.inputs[index];
    if (coordinates.length === 0) return cell.loaded?.[index] ?? port.load(port.at(cell.indices));
    const { inside, shift } = port.lookUp(coordinates);
    return `select(${port.type}(), ${port.load(`${port.at(cell.indices)} + ${shift}`)}, ${inside})`;
  }

  /** Word `word` of the launch's scalar number `index`, as a `u32`. */
  scalarWord(index: number, type: ValueType, word = 0): string {
    return this.parameter(`scalar${index}_${word}`, () => (launch) => wordOf(launch.scalars[index], type, word));
  }

  /** A statement that reports `fault`, which is a `u32`, as the launch's outcome. */
  raise(fault: string): string {
    const faults = this.bind("faults", { element: ATOMIC, writable: true, find: () => FAULTS });
    const index = this.parameter("fault", () => (_, place) => place);
    return `atomicStore(&${faults}[${index}], ${fault});`;
  }

  /**
   * Evaluates `roots` at `cell` and, if `width` is 4, at the three cells after it along the last of its dims.
   * Each lane has its values and the condition that it lies inside the shape.
   */
  evaluateRun(roots: readonly Expr[], width: number, cell: Cell, stateOf?: (lane: number) => string[]): Run {
    const { indices } = cell;
    const dim = indices.length - 1;
    const run = `run${this.#evaluations++}`;
    const read = inputsReadBy(roots);
    const fetched = this.inputs.map((port, index) => width === 4 && read.has(index) && port.access !== "cells");
    const fetches = unroll(this.inputs, (port, index) => {
      if (!fetched[index]) return "";
      const at = port.at(indices);
      return `let ${run}_${port.name} = ${port.access === "quad" ? port.loadQuad(at, dim) : port.load(at)};`;
    });
    const lanes = range(width).map((lane) => {
      const loaded = this.inputs.map((port, index) =>
        fetched[index] ? `${run}_${port.name}${port.access === "quad" ? `[${lane}]` : ""}` : undefined,
      );
      const moved = lane === 0 ? indices : indices.with(dim, `(${indices[dim]} + ${lane}u)`);
      const inside = width === 1 ? "true" : `(${moved[dim]} < ${this.size(dim)})`;
      const live = cell.live ? `(${cell.live} & ${inside})` : inside;
      const own = { loaded, state: stateOf?.(lane), ...cell, indices: moved, live };
      return { ...this.evaluate(roots, own), indices: moved, live };
    });
    return { code: `${fetches}\n${unroll(lanes, (lane) => lane.code)}`, lanes };
  }

  /** Stores value `i` of each of the run's lanes in output `outputs[i]`, moved by `shift`. */
  storeRun({ lanes }: Run, shift = "0u", outputs = range(this.outputs.length)): string {
    const [{ indices, live }] = lanes;
    const dim = indices.length - 1;
    return unroll(outputs, (output, i) => {
      const port = this.outputs[output];
      const at = (lane: Lane): string => `${port.at(lane.indices)} + ${shift}`;
      if (port.access !== "quad") {
        return unroll(lanes, (lane) => `if (${lane.live}) { ${port.store(at(lane), lane.values[i])} }`);
      }
      const values = lanes.map((lane) => lane.values[i]);
      return `if (${live}) { ${port.storeQuad(at(lanes[0]), values, `${this.size(dim)} - ${indices[dim]}`)} }`;
    });
  }
}

/** One cell of a {@link Run}. */
export interface Lane {
  readonly indices: readonly string[];
  readonly live: string;
  readonly values: readonly string[];
}

/** Expressions evaluated at one cell or at four neighbours. */
export interface Run {
  readonly code: string;
  readonly lanes: readonly Lane[];
}

/** The numbers of the inputs that `roots` load. */
function inputsReadBy(roots: readonly Expr[]): Set<number> {
  const loads = schedule(roots).nodes.filter((node) => node.op === "load");
  return new Set(loads.map((node) => Number(node.value)));
}
