// Builds one kernel out of the expressions of several, renumbering what they read.

import type { RealDType, ValueType } from "../../core/dtypes.js";
import { sameSteps } from "../../views/layout.js";
import { roundTo } from "../conversions.js";
import type { Value } from "../expr.js";
import { counter, Expr, load, scalar } from "../expr.js";
import type { Cursor, Operand } from "../kernel.js";
import type { MapProgram, Program, ReduceProgram } from "../program.js";
import { rewrite } from "../traverse.js";
import type { Draft, Origin, Restatement } from "./draft.js";
import { restated } from "./draft.js";

function sameCursor(shape: readonly number[], a: Cursor, b: Cursor): boolean {
  return a.offset === b.offset && sameSteps(shape, a.strides, b.strides);
}

/** Whether two operands of a loop over `shape` reach the same cells in the same way. */
export function sameOperand<B>(shape: readonly number[], a: Operand<B>, b: Operand<B>): boolean {
  return (
    a.buffer === b.buffer &&
    sameCursor(shape, a, b) &&
    a.lookup.length === b.lookup.length &&
    a.lookup.every(({ size, stride }, i) => size === b.lookup[i].size && stride === b.lookup[i].stride)
  );
}

/** The place of the first item of `list` that `matches`, which is `item`'s if there was none. */
function placeIn<T>(list: T[], item: T, matches: (other: T) => boolean = (other) => other === item): number {
  const place = list.findIndex(matches);
  return place < 0 ? list.push(item) - 1 : place;
}

/** What stands for a load, a counter or a folded slot of the kernel that is being taken in. */
interface Readings {
  load?(input: number, coordinates: readonly Expr[]): Expr | undefined;
  counter?(index: number): Expr;
  folded?(slot: number): Expr;
}

/** The arguments of a kernel that is being put together. Each is listed once, when an expression first reads it. */
export class Assembly<B> {
  readonly #shape: readonly number[];
  readonly #inputs: Operand<B>[] = [];
  readonly #dtypes: RealDType[] = [];
  readonly #counters: Cursor[] = [];
  readonly #scalars: Value[] = [];
  /** The place of each scalar. */
  readonly #origins = new Map<Origin, number>();
  readonly #faults: object[] = [];

  constructor(shape: readonly number[]) {
    this.#shape = shape;
  }

  load(operand: Operand<B>, dtype: RealDType, coordinates: readonly Expr[]): Expr {
    const place = placeIn(this.#inputs, operand, (other) => sameOperand(this.#shape, other, operand));
    this.#dtypes[place] = dtype;
    return load(place, dtype, coordinates);
  }

  counter(cursor: Cursor): Expr {
    return counter(placeIn(this.#counters, cursor, (other) => sameCursor(this.#shape, other, cursor)));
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
        case "left":
          return readings.folded?.(at) ?? node;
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

/** `program`, with the expressions that read its launch put through `change`. */
export function withExpressions(program: Program, change: (roots: readonly Expr[]) => Expr[]): Program {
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
export function relooped<B>(draft: Draft<B>, shape: readonly number[], first: number, move: Restatement): Draft<B> {
  const moved = restated(draft, shape, move);
  const assembly = new Assembly<B>(shape);
  assembly.load(moved.inputs[first], draft.program.inputs[first], []);
  return assembly.finish(
    moved,
    withExpressions(draft.program, (roots) => assembly.take(moved, roots)),
    draft.operations,
  );
}
