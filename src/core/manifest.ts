// Checks of what comes from outside the library: plugins and settings.

import * as z from "zod/mini";
import type { Backend, BackendPlugin, KernelPlugin, Settings } from "../kernels/backend.js";
import { CONTRACT_VERSION } from "../kernels/backend.js";
import type { KernelKind } from "../kernels/program.js";
import { KERNEL_KINDS } from "../kernels/program.js";
import { show, TensorError } from "./errors.js";

const callable = (): z.ZodMiniType => z.custom((value) => typeof value === "function", "a function");
const optionalCallables = (...names: string[]): Record<string, z.ZodMiniType> =>
  Object.fromEntries(names.map((name) => [name, z.optional(callable())]));
const version = (): z.ZodMiniType =>
  z.literal(CONTRACT_VERSION, `${CONTRACT_VERSION}, the contract version of this release`);
const optionalFlag = (): z.ZodMiniType => z.optional(z.boolean("true or false"));

/** Returns `value` if `schema` accepts it. Each schema's message says what a field must be. */
function checked<T>(op: string, subject: string, schema: z.ZodMiniType, value: T): T {
  const { error } = schema.safeParse(value, { reportInput: true, jitless: true });
  if (error === undefined) return value;
  const [issue] = error.issues;
  const field = issue.path.length === 0 ? subject : `"${issue.path.join(".")}" in ${subject}`;
  if (issue.code === "unrecognized_keys") throw new TensorError(op, `${field} has no field ${show(issue.keys[0])}`);
  throw new TensorError(op, `${field} must be ${issue.message}, but is ${show(issue.input)}`);
}

/** Returns `plugin` if it is a manifest of this contract version. */
export function checkPlugin(op: string, plugin: BackendPlugin): BackendPlugin {
  const name = 'a name other than "auto"';
  const schema = z.object(
    {
      contract: version(),
      name: z.string(name).check(z.refine((text) => text !== "" && text !== "auto", name)),
      priority: z.number("a finite number"),
      start: callable(),
    },
    "an object",
  );
  return checked(op, "the plugin", schema, plugin);
}

/** Returns `backend` if it has all that the contract asks for. */
export function checkBackend(op: string, name: string, backend: Backend): Backend {
  const kernels = optionalCallables(...KERNEL_KINDS, "row");
  const schema = z.object(
    {
      timing: z.enum(["synchronous", "asynchronous", "queued"], '"synchronous", "asynchronous" or "queued"'),
      garbageCollected: optionalFlag(),
      emulated: optionalFlag(),
      extendedGemm: optionalFlag(),
      allocate: callable(),
      free: callable(),
      write: callable(),
      read: callable(),
      kernels: z.optional(z.strictObject(kernels, "an object of kernel kinds")),
      ...optionalCallables("expose", "accepts", "prepare", "gemmWithEpilogue", "fusesRows", "synchronize"),
      ...optionalCallables("reservedBytes", "configure", "close", "isLost"),
    },
    "an object",
  );
  const subject = `backend ${show(name)}`;
  const { timing, expose } = checked(op, subject, schema, backend);
  if (expose === undefined || timing === "synchronous") return backend;
  throw new TensorError(op, `"expose" in ${subject} needs the timing "synchronous"; leave it out`);
}

/** Refuses a kernel of no known kind, or one that is not written against this contract version. */
export function checkKernel(op: string, kind: KernelKind, kernel: KernelPlugin): void {
  checked(op, "the kind", z.enum(KERNEL_KINDS, `one of ${show(KERNEL_KINDS)}`), kind);
  const fields = { contract: version(), name: z.string("a string"), ...optionalCallables("accepts", "run", "launch") };
  const { run, launch } = checked(op, "the kernel", z.object(fields, "an object"), kernel);
  if (!run === !launch) throw new TensorError(op, 'the kernel must have either "run" or "launch"; give exactly one');
}

/** Returns `settings` if each is known and in range. */
export function checkSettings(op: string, settings: Settings): Settings {
  const count = "a whole number of at least 1";
  const threads = z.optional(z.int(count).check(z.minimum(1, count)));
  return checked(op, "the settings", z.strictObject({ threads }, "an object"), settings);
}
