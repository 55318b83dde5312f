// A backend on typed arrays, which computes float32 arithmetic a row at a time. The core does all that it declines.

import type { BackendPlugin, Cursor, Expr, KernelOf, MapProgram, Operator, StoredArray } from "stridewise/plugin";
import { DTYPES, memoizeWeakly, schedule } from "stridewise/plugin";

const SOURCES: readonly Operator[] = ["constant", "scalar", "load"];

const ARITHMETIC: Partial<Record<Operator, (a: number, b: number) => number>> = {
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b) => a * b,
  div: (a, b) => a / b,
  min: Math.min,
  max: Math.max,
  neg: (a) => -a,
  abs: Math.abs,
  sqrt: Math.sqrt,
  exp: Math.exp,
  tanh: Math.tanh,
};

/** A program's nodes, each once and after its arguments. */
const scheduleOf = memoizeWeakly((program: MapProgram) => schedule(program.values));

/** Calls `visit` for each cell of `shape`, with the place at which each cursor stands there. */
export function eachCell(shape: readonly number[], cursors: readonly Cursor[], visit: (at: number[]) => void): void {
  const walk = (dim: number, places: number[]): void => {
    if (dim === shape.length) visit(places);
    for (let i = 0; i < (shape[dim] ?? 0); i++) {
      const moved = places.map((place, c) => place + i * cursors[c].strides[dim]);
      walk(dim + 1, moved);
    }
  };
  const starts = cursors.map(({ offset }) => offset);
  walk(0, starts);
}

function map({ program, shape, inputs, outputs, scalars }: KernelOf<"map", StoredArray>): void {
  const { nodes, roots } = scheduleOf(program);
  const length = shape.at(-1) ?? 1;
  // Storing in a Float32Array rounds each node's value, as float32 arithmetic must.
  const rows = nodes.map(() => new Float32Array(length));
  const rowOf = (node: Expr): Float32Array => rows[nodes.indexOf(node)];

  eachCell(shape.slice(0, -1), [...inputs, ...outputs], (places) => {
    for (const [n, { op, args, value }] of nodes.entries()) {
      const [row, index, compute] = [rows[n], Number(value), ARITHMETIC[op]];
      if (compute !== undefined) {
        const [a, b = a] = args.map(rowOf);
        for (let i = 0; i < length; i++) row[i] = compute(a[i], b[i]);
      } else if (op === "load") {
        const [buffer, step] = [inputs[index].buffer as Float32Array, inputs[index].strides.at(-1) ?? 0];
        for (let i = 0; i < length; i++) row[i] = buffer[places[index] + i * step];
      } else row.fill(Number(op === "scalar" ? scalars[index] : value));
    }
    for (const [o, { buffer, strides }] of outputs.entries()) {
      const [row, place, step] = [rowOf(roots[o]), places[inputs.length + o], strides.at(-1) ?? 0];
      for (let i = 0; i < length; i++) buffer[place + i * step] = row[i];
    }
  });
}

export const rowsPlugin: BackendPlugin<StoredArray> = {
  contract: 1,
  name: "rows",
  priority: 0,
  start: () => ({
    // These six alone make a backend that runs every operation.
    timing: "synchronous",
    garbageCollected: true,
    allocate: (dtype, length) => new DTYPES[dtype].array(length),
    free: () => {},
    write: (buffer, start, data) => buffer.set(data as never, start),
    read: (buffer, start, length) => buffer.slice(start, start + length),

    expose: (buffers) => [...buffers],
    kernels: { map },
    accepts: ({ program, inputs }) =>
      program.kind === "map" &&
      [...program.inputs, ...program.outputs].every((dtype) => dtype === "float32") &&
      inputs.every(({ lookup }) => lookup.length === 0) &&
      scheduleOf(program).nodes.every(
        ({ op, type }) => type === "float32" && (SOURCES.includes(op) || op in ARITHMETIC),
      ),
  }),
};
