// Declares a routine: checks the declaration, and makes the operation that parses its calls.

import { show, TensorError } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import { callerOf } from "./call.js";
import type { AnyRoutine, Args, Named, Results, RoutineDeclaration } from "./declaration.js";
import { callable, checkAmong, checkDistinct, mapValues, nullable, recordOf, strings } from "./fields.js";

const OP = "defineRoutine";

const numbers: arg.Parser<readonly number[]> = (op, name, value) =>
  Array.from(arg.parser<unknown[]>("an array", Array.isArray)(op, name, value), (item) => arg.number(op, name, item));

/** The parser of an option whose default is `value`. */
const optionLike: arg.Parser<arg.Parser<unknown>> = (op, name, value) => {
  const plain: Args<arg.Parser<unknown>> = { boolean: arg.flag, number: arg.number, string: arg.text };
  const parse = Array.isArray(value) ? numbers : plain[typeof value];
  if (parse !== undefined) return arg.optional(parse, parse(op, name, value));
  throw new TensorError(
    op,
    `${name} must be a boolean, a number, a string or an array of numbers, but is ${show(value)}`,
  );
};

const FIELDS = {
  name: arg.text,
  inputs: recordOf(arg.atLeast(0)),
  optionalInputs: arg.optional(recordOf(arg.atLeast(0)), {}),
  dense: arg.optional(strings, []),
  options: arg.optional(recordOf(optionLike), {}),
  scalars: arg.optional(recordOf(arg.number), {}),
  faults: arg.optional(strings),
  results: callable,
  decompose: arg.optional(callable),
  host: arg.optional(callable),
  backends: arg.optional(
    recordOf((op, _, value) => arg.parseOptions(op, { accepts: arg.optional(callable), run: callable }, value)),
  ),
  gradient: arg.optional(nullable(callable)),
};

/**
 * The function of a routine: its inputs in order, and then perhaps one object of options, scalars and optional inputs.
 * @category Routines
 */
export type Routine<R extends string, O> = (...args: Tensor[] | [...Tensor[], Partial<O>]) => Results<R>;

/**
 * Makes an operation that is one opaque step, with any number of results. It runs by its implementation for the backend
 * if that accepts the call, and otherwise by its decomposition or its host function. It takes any view and any batch, and
 * works under `compile`, `vmap`, `grad` and `profile`.
 *
 * @example
 * ```ts
 * import { defineRoutine } from "stridewise/extend";
 *
 * const smooth = defineRoutine({
 *   name: "smooth",
 *   inputs: { x: 1 },
 *   scalars: { decay: 0.9 },
 *   results: ({ x }) => ({ result: x }),
 *   host({ x, decay, result }) {
 *     for (let i = 0, level = 0; i < x.data.length; i++) result.data[i] = level = decay * level + x.data[i];
 *   },
 * });
 * console.log(smooth(sw.ones([2, 3]), { decay: 0.5 }).toArray()); // [[1, 1.5, 1.75], [1, 1.5, 1.75]]
 * ```
 * @throws {@link TensorError} naming the field, if the declaration is wrong. A call throws if an input requires a
 * gradient and there is neither a `gradient` nor a decomposition.
 * @category Routines
 */
export function defineRoutine<
  I extends string,
  R extends string = never,
  O extends object = Record<never, never>,
  S extends string = never,
  P extends string = never,
>(declaration: RoutineDeclaration<I, R, O, S, P>): Routine<R, O & Named<number, S> & Named<Tensor, P>> {
  const { name, inputs, optionalInputs, dense, options, scalars, host, decompose } = arg.parseOptions(
    OP,
    FIELDS,
    declaration,
  );
  if (!host && !decompose)
    throw new TensorError(OP, `${name} needs a way to run on any backend; give host or decompose`);
  checkDistinct(OP, [inputs, optionalInputs, options, scalars].flatMap(Object.keys));
  checkAmong(OP, "dense", dense, Object.keys({ ...inputs, ...optionalInputs }));
  const routine = { ...declaration } as unknown as AnyRoutine;
  return operation({
    name,
    positional: mapValues(inputs, () => arg.tensor),
    options: {
      ...mapValues(optionalInputs, () => arg.optional(arg.tensor)),
      ...options,
      ...mapValues(scalars, (fallback) => arg.optional(arg.number, fallback)),
    },
    repeatable: true,
    run: callerOf(routine),
  });
}
