// Checks of what comes from outside the library: plugins and settings. The main entry has no room for a schema library.

import type { Backend, BackendPlugin, KernelPlugin, Settings } from "../kernels/backend.js";
import { CONTRACT_VERSION } from "../kernels/backend.js";
import type { KernelKind } from "../kernels/program.js";
import { KERNEL_KINDS } from "../kernels/program.js";
import { show, TensorError } from "./errors.js";

/** What a value must be, in words and as a test. */
type Rule = readonly [expected: string, accepts: (value: unknown) => boolean];
type Rules = Readonly<Record<string, Rule>>;

const OBJECT: Rule = ["an object", (value) => typeof value === "object" && value !== null && !Array.isArray(value)];
const FUNCTION: Rule = ["a function", (value) => typeof value === "function"];
const FLAG: Rule = ["true or false", (value) => typeof value === "boolean"];
const VERSION: Rule = [
  `${CONTRACT_VERSION}, the contract version of this release`,
  (value) => value === CONTRACT_VERSION,
];
const TIMINGS: readonly unknown[] = ["synchronous", "asynchronous", "queued"];

/** `rule` for each of `names`, which may be left out. */
function optional([expected, accepts]: Rule, ...names: string[]): Rules {
  return Object.fromEntries(names.map((name) => [name, [expected, (value) => value === undefined || accepts(value)]]));
}

function check(op: string, subject: string, [expected, accepts]: Rule, value: unknown): void {
  if (!accepts(value)) throw new TensorError(op, `${subject} must be ${expected}, but is ${show(value)}`);
}

/** Returns `value` if it is an object whose fields keep to `rules`. `path` leads to it from `subject`. */
function checked<T>(op: string, subject: string, rules: Rules, value: T, path = ""): T {
  check(op, subject, OBJECT, value);
  for (const name in rules) check(op, `"${path}${name}" in ${subject}`, rules[name], value[name as keyof T]);
  return value;
}

function checkNoOthers(op: string, subject: string, rules: Rules, value: object): void {
  const other = Object.keys(value).find((name) => !Object.hasOwn(rules, name));
  if (other !== undefined) throw new TensorError(op, `${subject} has no field ${show(other)}`);
}

/** Returns `plugin` if it is a manifest of this contract version. */
export function checkPlugin(op: string, plugin: BackendPlugin): BackendPlugin {
  const rules: Rules = {
    contract: VERSION,
    name: ['a name other than "auto"', (name) => typeof name === "string" && name !== "" && name !== "auto"],
    priority: ["a finite number", Number.isFinite],
    start: FUNCTION,
  };
  return checked(op, "the plugin", rules, plugin);
}

/** Returns `backend` if it has all that the contract asks for. */
export function checkBackend(op: string, name: string, backend: Backend): Backend {
  const subject = `backend ${show(name)}`;
  const rules: Rules = {
    timing: ['"synchronous", "asynchronous" or "queued"', (timing) => TIMINGS.includes(timing)],
    ...optional(FLAG, "garbageCollected", "emulated", "copiesWrites", "extendedGemm"),
    allocate: FUNCTION,
    free: FUNCTION,
    write: FUNCTION,
    read: FUNCTION,
    ...optional(["an object of kernel kinds", OBJECT[1]], "kernels"),
    ...optional(FUNCTION, "expose", "accepts", "prepare", "gemmWithEpilogue", "fusesRows", "synchronize"),
    ...optional(FUNCTION, "reservedBytes", "configure", "close", "isLost"),
  };
  const { timing, expose, kernels = {} } = checked(op, subject, rules, backend);
  const kinds = optional(FUNCTION, ...KERNEL_KINDS, "row");
  checkNoOthers(op, `"kernels" in ${subject}`, kinds, checked(op, subject, kinds, kernels, "kernels."));
  if (expose === undefined || timing === "synchronous") return backend;
  throw new TensorError(op, `"expose" in ${subject} needs the timing "synchronous"; leave it out`);
}

/** Refuses a kernel of no known kind, or one that is not written against this contract version. */
export function checkKernel(op: string, kind: KernelKind, kernel: KernelPlugin): void {
  check(op, "the kind", [`one of ${show(KERNEL_KINDS)}`, () => KERNEL_KINDS.some((known) => known === kind)], kind);
  const rules: Rules = {
    contract: VERSION,
    name: ["a string", (name) => typeof name === "string"],
    ...optional(FUNCTION, "accepts", "run", "launch"),
  };
  const { run, launch } = checked(op, "the kernel", rules, kernel);
  if (!run === !launch) throw new TensorError(op, 'the kernel must have either "run" or "launch"; give exactly one');
}

/** Returns `settings` if each is known and in range. */
export function checkSettings(op: string, settings: Settings): Settings {
  const count: Rule = [
    "a whole number of at least 1",
    (value) => Number.isSafeInteger(value) && (value as number) >= 1,
  ];
  const rules = optional(count, "threads");
  checkNoOthers(op, "the settings", rules, checked(op, "the settings", rules, settings));
  return settings;
}
