// Kernels as JSON. A program is sent once, and so is each form that it is launched in, which leaves a few numbers
// for each launch.

import type { Axis, Kernel, Operand, Operator, Program, ValueType } from "../../plugin.js";
import { Expr, expressionsOf, rewrite, TensorError } from "../../plugin.js";
import { MOST_DIMS, MOST_NODES, MOST_OPERANDS } from "./protocol.js";

/** Its arguments are the places of earlier nodes. Its value is text, because JSON has no NaN, −0 or bigint. */
export type NodeDescription = readonly [op: Operator, type: ValueType, args: readonly number[], value: string];

/** How an operand moves. */
export interface Steps {
  readonly strides: readonly number[];
  readonly lookup: readonly Axis[];
}

/** All of a launch but its buffers, offsets and scalars. */
export interface FormDescription {
  readonly program: number;
  readonly shape: readonly number[];
  readonly inner: number;
  readonly inputs: readonly Steps[];
  readonly outputs: readonly Steps[];
  /** The strides of each. */
  readonly counters: readonly (readonly number[])[];
}

function checkCount(what: string, count: number, most: number): void {
  if (count <= most) return;
  throw new TensorError("launch", `a worker takes kernels of up to ${most} ${what}, not ${count}; work in steps`);
}

/** `program`'s fields, with each expression as its place in a further field, `nodes`. */
export function describeProgram(program: Program): string {
  const nodes: NodeDescription[] = [];
  const places = new Map<Expr, number>();
  rewrite(expressionsOf(program), (node) => {
    const { op, type, args, value } = node;
    places.set(node, nodes.length);
    nodes.push([op, type, args.map((arg) => places.get(arg) as number), Object.is(value, -0) ? "-0" : `${value}`]);
    return node;
  });
  checkCount("scalar operations", nodes.length, MOST_NODES);
  const { key: _, canFault: __, ...spec } = program;
  return JSON.stringify({ ...spec, nodes }, (_, value) => (value instanceof Expr ? places.get(value) : value));
}

/** A {@link FormDescription} of `kernel`, whose program the worker has in slot `program`. */
export function describeForm({ shape, inner, inputs, outputs, counters }: Kernel<unknown>, program: number): string {
  checkCount("operands", inputs.length + outputs.length + counters.length, MOST_OPERANDS);
  checkCount("dims", shape.length, MOST_DIMS);
  const stepsOf = ({ strides, lookup }: Operand<unknown>): Steps => ({ strides, lookup });
  return JSON.stringify({
    program,
    shape,
    inner,
    inputs: inputs.map(stepsOf),
    outputs: outputs.map(stepsOf),
    counters: counters.map(({ strides }) => strides),
  } satisfies FormDescription);
}
