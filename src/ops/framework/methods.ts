// What each declaration leaves behind: enough to install its methods, and to drive generic tests.

import { isComplexType } from "../../core/dtypes.js";
import { isComplexValue } from "../../core/host.js";
import { Tensor } from "../../core/tensor.js";

/** An operation as it runs. It checks its own arguments, and its declaration gives it a signature. */
export type Implementation = (...given: unknown[]) => never;

/** The facts about one public operation. */
export interface OperationInfo {
  readonly name: string;
  /** The names of its positional parameters. If one is `x`, the operation is also a method of that one. */
  readonly parameters: readonly string[];
  /** Whether the last of them takes any number of arguments. */
  readonly variadic?: boolean;
  /** Its form that writes the result to `x`, if it has one. */
  readonly inPlace?: (...given: unknown[]) => unknown;
  /** The names of its options, apart from `out`. */
  readonly options?: readonly string[];
  readonly takesOut?: boolean;
  readonly differentiable?: boolean;
  /** Gives the operation that takes its place when an argument is complex, if there is one. */
  complex?: () => Implementation;
}

/** Whether an argument is complex: a tensor, a plain value or a dtype, or a list or options that hold one. */
export function involvesComplex(value: unknown, isNested = false): boolean {
  if (typeof value !== "object") return typeof value === "string" && isComplexType(value);
  return value instanceof Tensor ? value.layout.imaginary !== undefined : holdsComplex(value, isNested);
}

/** Apart from {@link involvesComplex}, which every call runs, so that engines inline that. */
function holdsComplex(value: object | null, isNested: boolean): boolean {
  if (value === null || ArrayBuffer.isView(value)) return false;
  if (Array.isArray(value)) return typeof value[0] === "object" && value.some((item) => involvesComplex(item, true));
  return isComplexValue(value) || (!isNested && Object.values(value).some((item) => involvesComplex(item, true)));
}

/** Calls the complex variant of an operation that has one. */
export function callComplex({ complex }: OperationInfo, inPlace: boolean, given: unknown[]): unknown {
  const variant = (complex as () => Implementation)();
  return inPlace ? infoOf(variant)?.inPlace?.(...given) : variant(...given);
}

const records = new WeakMap<object, OperationInfo>();

/** Makes `fn` an operation. The declaring functions call this; so may an operation that suits none of them. */
export function published<F extends (...given: never[]) => unknown>(record: OperationInfo, fn: F): F {
  records.set(fn, record);
  return Object.defineProperty(fn, "name", { value: record.name });
}

/** The record of an operation; nothing for any other value. */
export function infoOf(value: unknown): OperationInfo | undefined {
  return records.get(value as object);
}

type Callable = (...given: unknown[]) => unknown;

function methodFor(fn: Callable, { parameters, variadic }: OperationInfo): Callable {
  const place = parameters.indexOf("x");
  if (place > 0 || variadic) {
    return function (this: Tensor, ...rest) {
      return fn(...rest.toSpliced(place, 0, this));
    };
  }
  // Named arguments, one more than any operation takes, cost less than a spread.
  return function (this: Tensor, a, b, c, d, e) {
    return fn(this, a, b, c, d, e);
  };
}

/** Gives `Tensor` a method for each of `operations` that has an `x`, and one for each in-place form. */
export function installMethods(operations: Record<string, unknown>): void {
  const install = (name: string, value: Callable): void => {
    Object.defineProperty(Tensor.prototype, name, { value, writable: true, configurable: true });
  };
  for (const [name, fn] of Object.entries(operations)) {
    const record = infoOf(fn);
    if (!record?.parameters.includes("x")) continue;
    install(name, methodFor(fn as Callable, record));
    if (record.inPlace) install(`${name}_`, methodFor(record.inPlace, record));
  }
}
