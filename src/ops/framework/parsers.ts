// Checks of single arguments, and of the trailing options object.

import type { Complex, DType, Scalar } from "../../core/dtypes.js";
import { DTYPE_NAMES, DTYPES } from "../../core/dtypes.js";
import { show, TensorError } from "../../core/errors.js";
import { isComplexValue, isScalar } from "../../core/host.js";
import type { Tensor } from "../../core/tensor.js";
import { checkAnyTensor, checkTensor } from "../../core/tensor.js";
import { isPlainObject } from "../../core/tree.js";
import type { Shape } from "../../views/shape.js";
import { checkInteger, checkIntegers, checkLimits } from "../../views/shape.js";

/**
 * Gives what an argument means, or refuses it. `value` is `undefined` where it was left out.
 * It is an intersection because TypeScript would infer too late from a generic call that gives a plain function type.
 */
export type Parser<T> = ((op: string, name: string, value: unknown) => T) & object;

/** Parsers by the names of their parameters. */
export type Parsers = Readonly<Record<string, Parser<unknown>>>;

/** What `P` makes of its arguments. */
export type Parsed<P extends Parsers> = { readonly [K in keyof P]: ReturnType<P[K]> };

/** A parser that takes the values for which `accepts` holds. */
export function parser<T>(expected: string, accepts: (value: unknown) => boolean): Parser<T> {
  return (op, name, value) => {
    if (accepts(value)) return value as T;
    throw new TensorError(op, `${name} must be ${expected}, but is ${show(value)}`);
  };
}

/** `parse`, for an argument that may be left out. */
export function optional<T>(parse: Parser<T>): Parser<T | undefined>;
export function optional<T>(parse: Parser<T>, fallback: NoInfer<T>): Parser<T>;
export function optional<T>(parse: Parser<T>, fallback?: T): Parser<T | undefined> {
  return (op, name, value) => (value === undefined ? fallback : parse(op, name, value));
}

/** One of a few strings. */
export function oneOf<const T extends string>(...choices: readonly T[]): Parser<T> {
  // The message is written only when it is needed, because many of these are made at start-up.
  return (op, name, value) =>
    choices.includes(value as T) ? (value as T) : parser<T>(`one of ${show(choices)}`, () => false)(op, name, value);
}

/** A whole number of at least `least`. */
export function atLeast(least: number): Parser<number> {
  return (op, name, value) => checkInteger(op, name, value, least);
}

export const tensor: Parser<Tensor> = checkTensor;
/** A real or complex tensor. */
export const anyTensor: Parser<Tensor> = checkAnyTensor;
export const integer: Parser<number> = checkInteger;
export const integers: Parser<readonly number[]> = checkIntegers;
export const flag: Parser<boolean> = parser("true or false", (value) => typeof value === "boolean");
export const number: Parser<number> = parser("a number", (value) => typeof value === "number");
export const scalar: Parser<Scalar> = parser("a number, bigint or boolean", isScalar);
export const text: Parser<string> = parser("a string", (value) => typeof value === "string");
export const dtype: Parser<DType> = oneOf(...DTYPE_NAMES);
/** A real or complex dtype. */
export const anyDType: Parser<DType> = oneOf(...(Object.keys(DTYPES) as DType[]));
export const shape: Parser<Shape> = (op, name, value) => checkLimits(op, checkIntegers(op, name, value, 0));

/** One whole number, or an array of them. */
export const dims: Parser<number | readonly number[]> = (op, name, value) =>
  Array.isArray(value) ? checkIntegers(op, name, value) : checkInteger(op, name, value);

/** A tensor, or a plain value that stands for one. */
export const operand: Parser<Tensor | Scalar> = (op, name, value) =>
  isScalar(value) ? value : checkTensor(op, name, value);

/** Like {@link operand}, but either may be complex. */
export const anyOperand: Parser<Tensor | Scalar | Complex> = (op, name, value) =>
  isScalar(value) || isComplexValue(value) ? value : checkAnyTensor(op, name, value);

function listOf(parse: Parser<Tensor>): Parser<readonly Tensor[]> {
  return (op, name, value) => {
    if (Array.isArray(value) && value.length > 0) {
      for (const item of value) parse(op, "each item", item);
      return value.slice();
    }
    throw new TensorError(op, `${name} must be an array of at least one tensor, but is ${show(value)}`);
  };
}

/** An array of at least one tensor. */
export const tensors: Parser<readonly Tensor[]> = listOf(tensor);
export const anyTensors: Parser<readonly Tensor[]> = listOf(anyTensor);

/** Whether a call's last argument is its options, and not an optional positional. */
export function isOptions(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && !Array.isArray(value) && isPlainObject(value) && !isComplexValue(value);
}

/** Refuses options that are no plain object, or that have a name which `known` lacks. */
export function checkOptions(
  op: string,
  known: Parsers,
  given: unknown,
  positional?: readonly string[],
): Readonly<Record<string, unknown>> {
  if (!isOptions(given)) {
    throw new TensorError(op, `unexpected argument ${show(given)}; ${usageOf(known, positional)}`);
  }
  for (const name in given) {
    if (Object.hasOwn(known, name)) continue;
    throw new TensorError(op, `there is no option ${show(name)}; ${usageOf(known, positional)}`);
  }
  return given;
}

/** Refuses an argument after the last of an operation that takes no options. */
export function checkNoMore(op: string, extra: unknown): void {
  if (extra !== undefined) checkOptions(op, {}, extra);
}

function usageOf(known: Parsers, positional?: readonly string[]): string {
  const names = Object.keys(known);
  const options = names.length === 0 ? "no options" : `the options { ${names.join(", ")} }`;
  return `it takes ${positional ? `(${positional.join(", ")}) and ` : ""}${options}`;
}

/** What an options object means, or its absence. */
export function parseOptions<P extends Parsers>(op: string, known: P, given: unknown): Parsed<P> {
  const options = given === undefined ? undefined : checkOptions(op, known, given);
  const parsed: Record<string, unknown> = {};
  for (const name in known) parsed[name] = known[name](op, name, options?.[name]);
  return parsed as Parsed<P>;
}
