// Rebuilds a program from its description. Code generators trust what they are given, so nothing passes that the
// builders in kernels/expr.ts could not have made: only known operations, each on the types that it is defined for.

import * as z from "zod/mini";
import { demand, MOST_DIMS, MOST_NODES, MOST_OPERANDS, WIRE_DTYPES } from "../../backends/remote/protocol.js";
import type { DType, ValueType } from "../../core/dtypes.js";
import { DTYPES } from "../../core/dtypes.js";
import { show } from "../../core/errors.js";
import type { Operator, Value } from "../../kernels/expr.js";
import { Expr, toValue } from "../../kernels/expr.js";
import type { Fold } from "../../kernels/folds.js";
import type { Program, ProgramSpec } from "../../kernels/program.js";
import { defineProgram, expressionsOf } from "../../kernels/program.js";
import { schedule } from "../../kernels/traverse.js";
import { isOperator, isWellTyped, VALUE_TYPES } from "../../kernels/typing.js";
import { parseJson } from "../schemas.js";

/** A program, and what it needs of each launch. */
export interface CheckedProgram {
  readonly program: Program;
  /** The type of each scalar that it reads, with gaps for the others. */
  readonly scalars: readonly (ValueType | undefined)[];
  readonly counters: number;
  /** The number of coordinates of each input that it loads. */
  readonly coordinates: readonly (number | undefined)[];
}

const operator = z.custom<Operator>(isOperator);
const place = z.int().check(z.minimum(0));
const places = z.array(place).check(z.maxLength(MOST_OPERANDS));
const numeral = z.string().check(z.maxLength(32), z.regex(/^(-?(\d+(\.\d+)?(e[+-]\d+)?|Infinity)|NaN)$/));
const node = z.tuple([operator, z.enum(VALUE_TYPES), z.array(place).check(z.maxLength(MOST_DIMS)), numeral]);
const dtypes = z.array(z.enum(WIRE_DTYPES)).check(z.maxLength(MOST_OPERANDS));
const base = { nodes: z.array(node).check(z.maxLength(MOST_NODES)), inputs: dtypes, outputs: dtypes };
const fold = z.strictObject({
  name: z.enum(["sum", "prod", "max", "min", "argmax", "argmin"]),
  identity: places,
  merge: places,
  append: z.optional(places),
});
const DESCRIPTION = z.discriminatedUnion("kind", [
  z.strictObject({ ...base, kind: z.literal("map"), values: places }),
  z.strictObject({ ...base, kind: z.literal("reduce"), element: places, fold, finish: places }),
  z.strictObject({ ...base, kind: z.literal("scan"), element: place, op: z.enum(["add", "mul"]) }),
  z.strictObject({ ...base, kind: z.literal("gemm") }),
  z.strictObject({ ...base, kind: z.literal("scatter"), value: place, coordinates: places, accumulate: z.boolean() }),
  z.strictObject({ ...base, kind: z.literal("sort"), descending: z.boolean() }),
]);

function valueOfNode(op: Operator, type: ValueType, text: string): Value {
  if (op === "constant") {
    demand(type !== "int64" || /^-?\d+$/.test(text), `${text} is no int64`);
    return toValue(type === "int64" ? BigInt(text) : Number(text), type);
  }
  const number = Number(text);
  const least = op === "guard" ? 1 : 0;
  demand(Number.isInteger(number) && number >= least && number < MOST_NODES, `${op} cannot have the number ${text}`);
  return number | 0;
}

function specOf({ nodes: described, ...fields }: z.infer<typeof DESCRIPTION>): ProgramSpec {
  const nodes: Expr[] = [];
  const at = (place: number): Expr => {
    demand(place < nodes.length, `node ${place} is used before it is defined`);
    return nodes[place];
  };
  for (const [op, type, places, text] of described) {
    const args = places.map(at);
    const types = args.map((arg) => arg.type);
    demand(isWellTyped(new Expr(op, type, args)), `${op} does not give ${type} from ${show(types)}`);
    nodes.push(new Expr(op, type, args, valueOfNode(op, type, text)));
  }
  switch (fields.kind) {
    case "map":
      return { ...fields, values: fields.values.map(at) };
    case "reduce": {
      const { name, identity, merge, append } = fields.fold;
      const fold = { name, identity: identity.map(at), merge: merge.map(at), append: append?.map(at) };
      return { ...fields, element: fields.element.map(at), fold, finish: fields.finish.map(at) };
    }
    case "scan":
      return { ...fields, element: at(fields.element) };
    case "scatter":
      return { ...fields, value: at(fields.value), coordinates: fields.coordinates.map(at) };
    default:
      return fields;
  }
}

const CELL: readonly Operator[] = ["scalar", "counter", "load"];
const STATES: readonly Operator[] = ["left", "right"];

/** Checks that `roots` have the types `types`, and read only `sources` of the launch. */
function checkRoots(
  what: string,
  roots: readonly Expr[],
  types: readonly ValueType[],
  sources: readonly Operator[],
): void {
  const given = roots.map(({ type }) => type);
  demand(`${given}` === `${types}`, `${what} must be ${show(types)}, not ${show(given)}`);
  for (const { op } of schedule(roots).nodes) {
    demand(sources.includes(op) || !(CELL.includes(op) || STATES.includes(op)), `${what} cannot read ${op}`);
  }
}

function checkFold({ name, identity, merge, append }: Fold, state: readonly ValueType[]): void {
  const suitsName = name.startsWith("arg") ? state.length === 2 && state[1] === "int32" : state.length > 0;
  demand(suitsName, `${show(state)} is no state of ${name}`);
  checkRoots("a fold's identity", identity, state, []);
  demand(
    identity.every(({ op }) => op === "constant"),
    "a fold's identity must be constants",
  );
  checkRoots("a fold's merge", merge, state, STATES);
  checkRoots("a fold's append", append ?? merge, state, STATES);
}

function checkKind(spec: ProgramSpec): void {
  const { kind, inputs, outputs } = spec;
  const stored = outputs.map((dtype) => DTYPES[dtype].valueType);
  const unsuitable = `a ${kind} cannot make ${show(outputs)} from ${show(inputs)}`;
  demand(outputs.length > 0, unsuitable);
  switch (spec.kind) {
    case "map":
      checkRoots("a map's values", spec.values, stored, CELL);
      break;
    case "reduce": {
      const state = spec.element.map(({ type }) => type);
      checkRoots("a reduction's element", spec.element, state, CELL);
      checkFold(spec.fold, state);
      checkRoots("a reduction's finish", spec.finish, stored, ["left", "scalar"]);
      break;
    }
    case "scan":
      demand(outputs[0] !== "bool", unsuitable);
      checkRoots("a scan's element", [spec.element], stored, CELL);
      break;
    case "scatter":
      checkRoots(
        "a scatter's coordinates",
        spec.coordinates,
        spec.coordinates.map(() => "int32"),
        CELL,
      );
      checkRoots("a scatter's value", [spec.value], stored, CELL);
      break;
    case "gemm": {
      const isUniform = inputs.every((dtype) => dtype === outputs[0]) && outputs[0] !== "bool";
      demand(isUniform && outputs.length === 1 && (inputs.length === 2 || inputs.length === 3), unsuitable);
      break;
    }
    case "sort":
      demand(inputs.length === 1 && `${outputs}` === `${[inputs[0], "int32" satisfies DType]}`, unsuitable);
      break;
  }
}

/** Sets `list[index]`, which must not have another value already. */
function agree<T>(list: (T | undefined)[], index: number, value: T, otherwise: string): void {
  demand((list[index] ?? value) === value, otherwise);
  list[index] = value;
}

/** The program that the JSON `text` describes. */
export function parseProgram(text: string): CheckedProgram {
  const spec = specOf(parseJson("a program", DESCRIPTION, text));
  checkKind(spec);
  const { kind, inputs, outputs } = spec;
  const scalars: (ValueType | undefined)[] =
    kind === "gemm" ? inputs.slice(1).map(() => DTYPES[outputs[0]].valueType) : kind === "sort" ? ["int32"] : [];
  const coordinates: (number | undefined)[] = kind === "gemm" || kind === "sort" ? inputs.map(() => 0) : [];
  let counters = 0;
  for (const { op, type, args, value } of schedule(expressionsOf(spec)).nodes) {
    const index = Number(value);
    if (op === "counter") counters = Math.max(counters, index + 1);
    else if (op === "scalar") agree(scalars, index, type, `scalar ${index} is read as two types`);
    else if (op === "load") {
      demand(index < inputs.length && DTYPES[inputs[index]].valueType === type, `there is no ${type} input ${index}`);
      agree(coordinates, index, args.length, `input ${index} is loaded at different numbers of coordinates`);
    } else if (STATES.includes(op)) {
      demand(spec.kind === "reduce" && spec.element[index]?.type === type, `the state has no ${type} in slot ${index}`);
    }
  }
  return { program: defineProgram<ProgramSpec["kind"]>(spec), scalars, counters, coordinates };
}
