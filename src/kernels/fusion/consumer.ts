// A kernel that maps are being inlined into. Each inlining only notes where a read comes from, and the expressions
// are built once at the end, so that a chain of n maps costs n steps and not n².

import type { RealDType } from "../../core/dtypes.js";
import { overlapsItself } from "../../views/overlap.js";
import { countOf } from "../../views/shape.js";
import { roundTo } from "../conversions.js";
import type { Expr } from "../expr.js";
import { constant, select } from "../expr.js";
import { footprintOf } from "../footprint.js";
import type { Axis, Cursor, Kernel, Operand } from "../kernel.js";
import type { MapProgram } from "../program.js";
import { Assembly, sameOperand, withExpressions } from "./assembly.js";
import { MOST_INPUTS, MOST_NODES, summaryOf } from "./cost.js";
import type { Buffers, Draft } from "./draft.js";
import { spoilsItself } from "./draft.js";
import type { Mapping } from "./mapping.js";
import { distanceOf, mapped, mappingOf } from "./mapping.js";

const MOST_LOOKUP_AXES = 8;
/** The kinds that read their inputs through expressions. */
const EVALUATING_KINDS: readonly string[] = ["map", "reduce", "scan", "scatter"];

/** One way in which the consumer's loop reads a buffer. */
interface Read<B> {
  readonly operand: Operand<B>;
  readonly dtype: RealDType;
  /** How many loads it makes for each cell. Only those at computed coordinates can differ, so otherwise it is 1. */
  loads: number;
  /** The inlined map that gives its value, and what stands for each input of that. */
  source?: { readonly producer: Draft<B>; readonly mapping: Mapping; readonly reads: readonly Read<B>[] };
}

/** An inlining that is possible, and has not been done yet. */
export interface Inlining<B> {
  /** The consumer's loop as it is now. */
  readonly reader: Kernel<B>;
  /** How many of the producer's cells it would compute. */
  readonly cells: number;
  commit(): void;
}

/** How `cursor`, which is a producer's, moves along each lookup axis of a read of that producer's result. */
function axesOf({ strides }: Cursor, { lookup }: Operand<unknown>, { lookupSteps }: Mapping): Axis[] {
  return lookup.map(({ size }, axis) => ({ size, stride: distanceOf(lookupSteps[axis], strides) }));
}

/** What a load of `read` at `coordinates` would have given. `valueAt` does the same for the reads behind it. */
function recomputed<B>(
  assembly: Assembly<B>,
  { operand, source }: Required<Read<B>>,
  coordinates: readonly Expr[],
  valueAt: (read: Read<B>, coordinates: readonly Expr[]) => Expr,
): Expr {
  const { producer, mapping, reads } = source;
  const { values, outputs } = producer.program as MapProgram;
  const [value] = assembly.take(producer, values, {
    load(input, own) {
      const axes = axesOf(producer.inputs[input], operand, mapping);
      return valueAt(reads[input], [...coordinates.filter((_, axis) => axes[axis].stride !== 0), ...own]);
    },
    counter: (index) =>
      axesOf(producer.counters[index], operand, mapping).reduce(
        (position, { stride }, axis) =>
          stride === 0 ? position : position.add(coordinates[axis].mul(assembly.scalar(stride | 0, "int32"))),
        assembly.counter(mapped(producer.counters[index], mapping)),
      ),
  });
  const stored = roundTo(value, outputs[0]);
  if (coordinates.length === 0) return stored;
  const inside = coordinates.map((at, axis) =>
    at.ge(0).and(at.lt(assembly.scalar(operand.lookup[axis].size, "int32"))),
  );
  return select(
    inside.reduce((all, each) => all.and(each)),
    stored,
    constant(0, stored.type),
  );
}

export class Consumer<B> {
  /** Its place among the kernels. */
  readonly index: number;
  readonly #draft: Draft<B>;
  readonly #buffers: Buffers<B>;
  /** What stands for each input of the draft. */
  readonly #roots: readonly Read<B>[];
  /** The reads that still go to memory. */
  #reads: Read<B>[] = [];
  /** The inlined maps, the latest first. */
  readonly #producers: Draft<B>[] = [];
  #size: number;
  #skips: boolean;

  constructor(draft: Draft<B>, index: number, buffers: Buffers<B>) {
    const { size, skips, loads } = summaryOf(draft.program);
    this.index = index;
    this.#draft = draft;
    this.#buffers = buffers;
    this.#size = size;
    this.#skips = skips;
    this.#roots = draft.inputs.map((operand, i) => this.#add(operand, draft.program.inputs[i], loads[i]));
  }

  /** How to move the planned map `producer` into this kernel, if that can be done. */
  tryInlining(producer: Draft<B>): Inlining<B> | undefined {
    const { program, shape, inner, outputs, counters, scalars } = this.#draft;
    if (!EVALUATING_KINDS.includes(program.kind) || countOf(shape) === 0) return undefined;
    const [{ buffer }] = producer.outputs;
    const summary = summaryOf(producer.program);
    const replaced = this.#reads.filter(({ operand }) => operand.buffer === buffer);
    const loads = replaced.reduce((sum, read) => sum + read.loads, 0);
    if (this.#size + loads * summary.size > MOST_NODES) return undefined;

    const sources: { read: Read<B>; mapping: Mapping; operands: Operand<B>[] }[] = [];
    const kept = this.#reads.filter(({ operand }) => operand.buffer !== buffer);
    const inputs = kept.map(({ operand }) => operand);
    for (const read of replaced) {
      const mapping = mappingOf(shape, read.operand, producer);
      if (mapping === undefined || (producer.program.canFault && !this.#keepsFaults(read, producer))) return undefined;
      const operands = producer.inputs.map((input) => {
        const { offset, strides } = mapped(input, mapping);
        const axes = axesOf(input, read.operand, mapping).filter(({ stride }) => stride !== 0);
        return { buffer: input.buffer, offset, strides, lookup: [...axes, ...input.lookup] };
      });
      if (operands.some(({ lookup }) => lookup.length > MOST_LOOKUP_AXES)) return undefined;
      if (spoilsItself({ program, shape, inner, inputs: operands, outputs, counters, scalars }, this.#buffers))
        return undefined;
      for (const operand of operands)
        if (!inputs.some((other) => sameOperand(shape, other, operand))) inputs.push(operand);
      sources.push({ read, mapping, operands });
    }
    if (inputs.length > MOST_INPUTS) return undefined;

    const commit = (): void => {
      this.#reads = kept;
      for (const { read, mapping, operands } of sources) {
        const reads = operands.map((operand, i) =>
          this.#add(operand, producer.program.inputs[i], read.loads * summary.loads[i]),
        );
        read.source = { producer, mapping, reads };
      }
      this.#producers.push(producer);
      // Each load gives way to the producer's expression. A copy counts too, to bound how deeply they nest.
      this.#size += loads * Math.max(1, summary.size - 1);
      this.#skips ||= summary.skips;
    };
    const reader = {
      program,
      shape,
      inner,
      inputs: this.#reads.map(({ operand }) => operand),
      outputs,
      counters,
      scalars,
    };
    return { reader, cells: countOf(shape) * loads, commit };
  }

  /** The kernel, with all that has been inlined. */
  finish(): Draft<B> {
    const draft = this.#draft;
    if (this.#producers.length === 0) return draft;
    const assembly = new Assembly<B>(draft.shape);
    const known = new Map<Read<B>, Expr>();
    const valueAt = (read: Read<B>, coordinates: readonly Expr[]): Expr => {
      const value =
        known.get(read) ??
        (read.source
          ? recomputed(assembly, read as Required<Read<B>>, coordinates, valueAt)
          : assembly.load(read.operand, read.dtype, coordinates));
      if (coordinates.length === 0) known.set(read, value);
      return value;
    };
    const load = (input: number, coordinates: readonly Expr[]): Expr => valueAt(this.#roots[input], coordinates);
    const program = withExpressions(draft.program, (roots) => assembly.take(draft, roots, { load }));
    const operations = [...this.#producers.toReversed(), draft].flatMap((each) => each.operations);
    return assembly.finish(draft, program, operations);
  }

  #add(operand: Operand<B>, dtype: RealDType, loads: number): Read<B> {
    let read = this.#reads.find((other) => sameOperand(this.#draft.shape, other.operand, operand));
    if (read === undefined) {
      read = { operand, dtype, loads: 0 };
      this.#reads.push(read);
    }
    read.loads = operand.lookup.length === 0 ? 1 : read.loads + loads;
    return read;
  }

  /** Whether `read` would meet every fault of `producer`, and this kernel spoil no tensor of the user's when it does. */
  #keepsFaults({ operand }: Read<B>, producer: Draft<B>): boolean {
    const footprint = footprintOf(this.#draft, operand);
    const readsAll = operand.lookup.length === 0 && footprint.numel === countOf(producer.shape);
    const isPrivate = this.#draft.outputs.every(({ buffer }) => this.#buffers.isInternal(buffer));
    return readsAll && !overlapsItself(footprint) && !this.#skips && isPrivate;
  }
}
