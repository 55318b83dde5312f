import type * as z from "zod/mini";
import { Violation } from "../backends/remote/protocol.js";

/** The value of the JSON `text`, if `schema` accepts it. `subject` says what it should be. */
export function parseJson<T>(subject: string, schema: z.ZodMiniType<T>, text: string): T {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw new Violation(`${subject} is not JSON`);
  }
  const { data, error } = schema.safeParse(value, { jitless: true });
  if (error === undefined) return data;
  const [{ path, code }] = error.issues;
  throw new Violation(`${subject} is malformed at "${path.join(".")}": ${code.replaceAll("_", " ")}`);
}
