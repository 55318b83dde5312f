// Commands written by hand, as no master of ours would write them.

import { Command, WIRE_DTYPES, Writer } from "../../src/backends/remote/protocol.js";

export const FLOAT32 = WIRE_DTYPES.indexOf("float32");
const INT32 = WIRE_DTYPES.indexOf("int32");

/** Numbers are words, bytes are data, `{ scalar }` is a scalar, and anything else goes as JSON. */
export function frameOf(...commands: unknown[][]) {
  const writer = new Writer();
  for (const field of commands.flat()) {
    if (typeof field === "number") writer.word(field);
    else if (field instanceof Uint8Array) writer.data(field);
    else if (typeof field === "string") writer.text(field);
    else if ("scalar" in (field as object)) writer.scalar((field as { scalar: number }).scalar);
    else writer.text(JSON.stringify(field));
  }
  return writer.take();
}

export const steps = (strides: number[], lookup: object[] = []) => ({ strides, lookup });
export const node = (op: string, type: string, args: number[] = [], value = "0") => [op, type, args, value];

export const COPY = {
  kind: "map",
  inputs: ["float32"],
  outputs: ["float32"],
  nodes: [node("load", "float32")],
  values: [0],
};
export const ROW = { program: 0, shape: [4], inner: 0, inputs: [steps([1])], outputs: [steps([1])], counters: [] };

/** Buffers 0 and 1 of four float32, buffer 2 of four int32, and a program and a form in slot 0. */
export const prelude = (program: object = COPY, form: object = ROW) => [
  [Command.allocate, 0, FLOAT32, 4],
  [Command.allocate, 1, FLOAT32, 4],
  [Command.allocate, 2, INT32, 4],
  [Command.program, 0, program],
  [Command.form, 0, form],
];
