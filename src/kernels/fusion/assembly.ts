// Builds one kernel out of the expressions of two, renumbering what they read.

import type { DType, ValueType } from "../../core/dtypes.js";
import { sameSteps } from "../../views/layout.js";
import { roundTo } from "../conversions.js";
import type { Value } from "../expr.js";
import { constant, counter, Expr, load, scalar, select } from "../expr.js";
import type { Axis, Cursor, Operand } from "../kernel.js";
import type { MapProgram, Program, ReduceProgram } from "../program.js";
import { rewrite } from "../traverse.js";
import type { Draft, Origin } from "./draft.js";
import type { Mapping } from "./mapping.js";
import { distanceOf, mapped } from "./mapping.js";

function sameAxes(a: readonly Axis[], b: readonly Axis[]): boolean {
  return a.length === b.length && a.every(({ size, stride }, i) => size === b[i].size && stride === b[i].stride);
}

/** The place of the first item of `list` that `matches`, which is `item`'s if there was none. */
function placeIn<T>(list: T[], item: T, matches: (other: T) => boolean = (other) => other === item): number {
  const place = list.findIndex(matches);
  return place < 0 ? list.push(item) - 1 : place;
}

/** What stands for a load or a counter of the kernel that is being taken in. */
interface Readings {
  load?(input: number, coordinates: readonly Expr[]): Expr | undefined;
  counter?(index: number): Expr;
}

/** The arguments of a kernel that is being put together. Each is listed once, when an expression first reads it. */
class Assembly<B> {
  readonly #shape: readonly number[];
  readonly #inputs: Operand<B>[] = [];
  readonly #dtypes: DType[] = [];
  readonly #counters: Cursor[] = [];
  readonly #scalars: Value[] = [];
  /** The place of each scalar. */
  readonly #origins = new Map<Origin, number>();
  readonly #faults: object[] = [];

  constructor(shape: readonly number[]) {
    this.#shape = shape;
  }

  #alike(a: Cursor, b: Cursor): boolean {
    return a.offset === b.offset && sameSteps(this.#shape, a.strides, b.strides);
  }

  load(operand: Operand<B>, dtype: DType, coordinates: readonly Expr[]): Expr {
    const matches = (other: Operand<B>): boolean =>
      other.buffer === operand.buffer && this.#alike(other, operand) && sameAxes(other.lookup, operand.lookup);
    const place = placeIn(this.#inputs, operand, matches);
    this.#dtypes[place] = dtype;
    return load(place, dtype, coordinates);
  }

  counter(cursor: Cursor): Expr {
    return counter(placeIn(this.#counters, cursor, (other) => this.#alike(other, cursor)));
  }

  scalar(value: Value, type: ValueType, origin: Origin = { index: 0 }): Expr {
    const place = this.#origins.get(origin) ?? this.#origins.size;
    this.#origins.set(origin, place);
    this.#scalars[place] = value;
    return scalar(place, type);
  }

  /** `roots`, which are expressions of `draft`, as expressions of this kernel. */
  take(draft: Draft<B>, roots: readonly Expr[], readings: Readings = {}): Expr[] {
    return rewrite(roots, (node) => {
      const at = Number(node.value);
      switch (node.op) {
        case "load":
          return readings.load?.(at, node.args) ?? this.load(draft.inputs[at], draft.program.inputs[at], node.args);
        case "counter":
          return readings.counter?.(at) ?? this.counter(draft.counters[at]);
        case "scalar":
          return this.scalar(draft.scalars[at], node.type, draft.origins[at]);
        case "guard":
          return new Expr("guard", node.type, node.args, placeIn(this.#faults, draft.faults[at - 1]) + 1);
        default:
          return node;
      }
    });
  }

  /** The kernel: `base`'s loop and outputs with these arguments. Its program gets a key when fusion has ended. */
  finish(base: Draft<B>, program: Program, operations: readonly string[]): Draft<B> {
    return {
      ...base,
      program: { ...program, inputs: this.#dtypes, key: "", canFault: this.#faults.length > 0 },
      inputs: this.#inputs,
      counters: this.#counters,
      scalars: this.#scalars,
      origins: [...this.#origins.keys()],
      faults: this.#faults,
      operations,
    };
  }
}

function withExpressions(program: Program, change: (roots: readonly Expr[]) => Expr[]): Program {
  switch (program.kind) {
    case "map":
      return { ...program, values: change(program.values) };
    case "reduce":
      return { ...program, element: change(program.element), finish: change(program.finish) };
    case "scan":
      return { ...program, element: change([program.element])[0] };
    case "scatter": {
      const [value, ...coordinates] = change([program.value, ...program.coordinates]);
      return { ...program, value, coordinates };
    }
    default:
      return program;
  }
}

/** What a load of `producer`'s output through `mapping`, at `coordinates` along `axes`, would have given. */
function recomputed<B>(
  assembly: Assembly<B>,
  producer: Draft<B>,
  mapping: Mapping,
  axes: readonly Axis[],
  coordinates: readonly Expr[],
): Expr {
  const { values, inputs, outputs } = producer.program as MapProgram;
  const movesOf = ({ strides }: Cursor): (Axis & { coordinate: Expr })[] =>
    axes
      .map(({ size }, axis) => ({
        size,
        stride: distanceOf(mapping.lookupSteps[axis], strides),
        coordinate: coordinates[axis],
      }))
      .filter(({ stride }) => stride !== 0);

  const [value] = assembly.take(producer, values, {
    load(input, own) {
      const operand = producer.inputs[input];
      const moves = movesOf(operand);
      const lookup = [...moves.map(({ size, stride }) => ({ size, stride })), ...operand.lookup];
      const moved = { ...mapped(operand, mapping), buffer: operand.buffer, lookup };
      return assembly.load(moved, inputs[input], [...moves.map(({ coordinate }) => coordinate), ...own]);
    },
    counter: (index) =>
      movesOf(producer.counters[index]).reduce(
        (position, { coordinate, stride }) => position.add(coordinate.mul(assembly.scalar(stride | 0, "int32"))),
        assembly.counter(mapped(producer.counters[index], mapping)),
      ),
  });
  const stored = roundTo(value, outputs[0]);
  if (axes.length === 0) return stored;
  const inside = coordinates.map((at, axis) => at.ge(0).and(at.lt(assembly.scalar(axes[axis].size, "int32"))));
  return select(
    inside.reduce((all, each) => all.and(each)),
    stored,
    constant(0, stored.type),
  );
}

/** `reader`, computing for itself what it read of the planned map `producer` through the inputs in `mappings`. */
export function inlined<B>(reader: Draft<B>, producer: Draft<B>, mappings: ReadonlyMap<number, Mapping>): Draft<B> {
  const assembly = new Assembly<B>(reader.shape);
  const load = (input: number, coordinates: readonly Expr[]): Expr | undefined => {
    const mapping = mappings.get(input);
    return mapping && recomputed(assembly, producer, mapping, reader.inputs[input].lookup, coordinates);
  };
  const program = withExpressions(reader.program, (roots) => assembly.take(reader, roots, { load }));
  return assembly.finish(reader, program, [...producer.operations, ...reader.operations]);
}

/** `reduction`, storing through `output` what the map `tail`, whose one input is its result, would make of that. */
export function finished<B>(reduction: Draft<B>, tail: Draft<B>, output: Operand<B>): Draft<B> {
  const assembly = new Assembly<B>(reduction.shape);
  const program = withExpressions(reduction.program, (roots) => assembly.take(reduction, roots)) as ReduceProgram;
  const result = roundTo(program.finish[0], program.outputs[0]);
  const finish = assembly.take(tail, (tail.program as MapProgram).values, { load: () => result });
  const operations = [...reduction.operations, ...tail.operations];
  return assembly.finish(
    { ...reduction, outputs: [output] },
    { ...program, finish, outputs: tail.program.outputs },
    operations,
  );
}

/** The map `draft`, with its input number `first` as input 0 and its cursors put through `move`, over `shape`. */
export function relooped<B>(
  draft: Draft<B>,
  shape: readonly number[],
  first: number,
  move: <C extends Cursor>(cursor: C) => C,
): Draft<B> {
  const moved = {
    ...draft,
    shape,
    inputs: draft.inputs.map(move),
    outputs: draft.outputs.map(move),
    counters: draft.counters.map(move),
  };
  const assembly = new Assembly<B>(shape);
  assembly.load(moved.inputs[first], draft.program.inputs[first], []);
  return assembly.finish(
    moved,
    withExpressions(draft.program, (roots) => assembly.take(moved, roots)),
    draft.operations,
  );
}
