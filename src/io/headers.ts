// Headers are parsed as JSON and checked against a schema. Nothing in a file is ever evaluated.

import * as z from "zod/mini";
import { messageOf, show } from "../core/errors.js";
import type { Source } from "./source.js";
import { damaged } from "./source.js";

const SIZE = "a whole number of at least 0";

/** A dim's size, or a place in a file. */
export const size: z.ZodMiniType<number> = z.int(SIZE).check(z.minimum(0, SIZE));

/** The value of the JSON that `text` gives. */
export function parseHeader(op: string, source: Source, text: () => string, part = "its header"): unknown {
  try {
    return JSON.parse(text());
  } catch (thrown) {
    throw damaged(op, source, `${part} cannot be parsed (${messageOf(thrown)})`);
  }
}

/** Returns `value` if `schema` accepts it. Each schema's message says what a field must be. */
export function checkHeader<T>(op: string, source: Source, part: string, schema: z.ZodMiniType<T>, value: unknown): T {
  const { error } = schema.safeParse(value, { reportInput: true, jitless: true });
  if (error === undefined) return value as T;
  const [{ path, message, input }] = error.issues;
  const field = path.length === 0 ? part : `${show(path.join("."))} in ${part}`;
  throw damaged(op, source, `${field} must be ${message}, but is ${show(input)}`);
}
