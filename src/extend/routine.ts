// Calls a routine: checks its operands, finds the batch, runs it by the best route, and records its gradient.

import { within } from "../core/context.js";
import { isFloat } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import { checkSynchronous } from "../core/scope.js";
import type { Storage } from "../core/storage.js";
import type { Tensor } from "../core/tensor.js";
import { BoundedCache } from "../kernels/cache.js";
import { isHalf } from "../kernels/conversions.js";
import type { Operand } from "../kernels/kernel.js";
import type { Program } from "../kernels/program.js";
import type { RoutineProgram } from "../kernels/routine.js";
import type { Call } from "../ops/framework/call.js";
import { stepping } from "../ops/framework/call.js";
import { presentDevice } from "../ops/framework/fresh.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import { copied, isTracked } from "../ops/framework/rules.js";
import { broadcastStrides, denseStrides, Layout, sameSteps } from "../views/layout.js";
import type { Shape } from "../views/shape.js";
import { broadcastShapes, broadcastsTo, sameList, upTo } from "../views/shape.js";
import type { AnyRoutine, Args, ItemType, Named, Results, RoutineDeclaration, RoutineOptions } from "./declaration.js";
import { isSingle } from "./declaration.js";
import { callable, checkAmong, checkDistinct, missingRule, nullable, recordOf, strings } from "./fields.js";
import { recordRoutine } from "./gradient.js";
import type { Route, Signature } from "./routes.js";
import { programOf, routeOf } from "./routes.js";
import { callKey, keyOf } from "./tables.js";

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

const RESULT_TYPES = recordOf<ItemType>((op, name, value) => {
  const { shape, dtype } = (value ?? {}) as Partial<ItemType>;
  return { shape: arg.shape(op, `${name}.shape`, shape), dtype: arg.dtype(op, `${name}.dtype`, dtype) };
});

function mapValues<T, U>(record: Args<T>, change: (value: T, name: string) => U): Args<U> {
  const changed: Record<string, U> = {};
  for (const name in record) changed[name] = change(record[name], name);
  return changed;
}

function filterValues<T>(record: Args<T>, keeps: (value: T) => boolean): Args<T> {
  return Object.fromEntries(Object.entries(record).filter(([, value]) => keeps(value)));
}

const isEmpty = ({ shape }: ItemType): boolean => shape.includes(0);

/** `x`, whose last `rank` dims are its core, as an operand of a loop over `batch`. */
function operandOf(x: Tensor, rank: number, batch: Shape): Operand<Storage> {
  const { shape, strides } = x.layout;
  const outer = shape.length - rank;
  const batchStrides = broadcastStrides(new Layout(shape.slice(0, outer), strides.slice(0, outer), 0), batch);
  return stepping(x, batchStrides, upTo(shape.length).slice(outer));
}

function hasDenseCore({ layout: { strides } }: Tensor, core: Shape): boolean {
  return sameSteps(core, strides.slice(strides.length - core.length), denseStrides(core));
}

const programs = new BoundedCache<string, RoutineProgram>(1024);

/** One call of a routine. */
class RoutineCall {
  readonly #routine: AnyRoutine;
  readonly #call: Call;
  readonly #args: Args;
  readonly #options: Args;
  /** The inputs that were given. */
  readonly #inputs: Args<Tensor>;
  readonly #inputTypes: Args<ItemType>;
  readonly #resultTypes: Args<ItemType>;
  #batch: Shape = [];

  constructor(routine: AnyRoutine, args: Args, call: Call) {
    const ranks = { ...routine.inputs, ...routine.optionalInputs };
    this.#routine = routine;
    this.#call = call;
    this.#args = args;
    this.#options = mapValues(routine.options ?? {}, (_, name) => args[name]);
    this.#inputs = filterValues(
      mapValues(ranks, (_, name) => args[name] as Tensor),
      Boolean,
    );
    this.#inputTypes = mapValues(this.#inputs, ({ shape, dtype }, name) => {
      const outer = shape.length - ranks[name];
      if (outer < 0) call.refuse(`${name} needs at least ${ranks[name]} dims, but has shape ${show(shape)}`);
      this.#batch = broadcastShapes(call.op, this.#batch, shape.slice(0, outer));
      return { shape: shape.slice(outer), dtype };
    });
    const types = routine.results({ ...this.#inputTypes, ...this.#options }, (reason) => call.refuse(reason));
    this.#resultTypes = RESULT_TYPES(call.op, "results()", types);
    const names = Object.keys(this.#resultTypes);
    if (names.length === 0) call.refuse("results() names no result; give at least one");
    checkDistinct(call.op, [...Object.keys(args), ...names]);
  }

  run(): Tensor | Args<Tensor> {
    const results = this.#differentiably();
    return isSingle(results) ? results.result : results;
  }

  #differentiably(): Args<Tensor> {
    const { gradient, decompose } = this.#routine;
    const { op } = this.#call;
    const tracked = Object.keys(this.#inputs).find((name) => isTracked(this.#inputs[name]));
    const flows = tracked !== undefined && Object.values(this.#resultTypes).some(({ dtype }) => isFloat(dtype));
    if (flows && gradient === undefined) {
      if (decompose === undefined) throw missingRule(op, tracked);
      return this.#decompose();
    }
    const results = within({ gradEnabled: false }, () => this.#compute());
    if (flows && gradient) recordRoutine(op, gradient, this.#inputs, this.#args, results);
    return results;
  }

  #compute(): Args<Tensor> {
    const hasEmpty = Object.values({ ...this.#inputTypes, ...this.#resultTypes }).some(isEmpty);
    const types = { ...this.#inputTypes, ...this.#options };
    const route = routeOf(this.#routine, presentDevice(this.#call.op), types, hasEmpty);
    return route === "decomposition" ? mapValues(this.#decompose(), (result) => result.detach()) : this.#launch(route);
  }

  /** The decomposition's results, as the other routes give them: of the whole batch, row-major, and sharing nothing. */
  #decompose(): Args<Tensor> {
    const { op } = this.#call;
    const given = checkSynchronous(op, this.#routine.decompose?.(this.#args));
    const storages = new Set(Object.values(this.#inputs).map(({ storage }) => storage));
    return mapValues(this.#resultTypes, ({ shape: core, dtype }, name) => {
      const value = isSingle(this.#resultTypes) ? given : (given as Args | undefined)?.[name];
      const result = arg.tensor(op, `the decomposition's ${name}`, value);
      const shape = [...this.#batch, ...core];
      const hasCore = sameList(result.shape.slice(result.ndim - core.length), core);
      if (result.dtype !== dtype || !hasCore || !broadcastsTo(result.shape, shape)) {
        this.#call.refuse(
          `the decomposition's ${name} is ${result.summary}, but results() says ${dtype}${show(shape)}`,
        );
      }
      const isOwn = !storages.has(result.storage) && result.layout.contiguous && sameList(result.shape, shape);
      storages.add(result.storage);
      return isOwn ? result : copied(op, result.expand(shape));
    });
  }

  #launch(route: Exclude<Route, "decomposition">): Args<Tensor> {
    const { dense = [], scalars = {}, faults } = this.#routine;
    const [call, batch] = [this.#call, this.#batch];
    // A host function would otherwise see the bits of 16-bit floats.
    const computed = ({ shape, dtype }: ItemType): ItemType => ({
      shape,
      dtype: route === "host" && isHalf(dtype) ? "float32" : dtype,
    });
    const [inputTypes, resultTypes] = [this.#inputTypes, this.#resultTypes].map((types) => mapValues(types, computed));
    const inputs = mapValues(inputTypes, ({ shape, dtype }, name) => {
      const x = this.#inputs[name];
      const suits = x.dtype === dtype && (route === "host" || !dense.includes(name) || hasDenseCore(x, shape));
      return suits ? x : copied(call.op, x, undefined, dtype);
    });
    const results = mapValues(resultTypes, ({ shape, dtype }) => call.empty([...batch, ...shape], dtype));
    const signature: Signature = {
      route,
      backend: presentDevice(call.op).name,
      options: this.#options,
      inputs: filterValues(inputTypes, (type) => !isEmpty(type)),
      results: filterValues(resultTypes, (type) => !isEmpty(type)),
      empty: filterValues({ ...inputTypes, ...resultTypes }, isEmpty),
    };
    const operands = (types: Args<ItemType>, tensors: Args<Tensor>): Operand<Storage>[] =>
      Object.entries(types).map(([name, { shape }]) => operandOf(tensors[name], shape.length, batch));
    if (Object.keys(signature.results).length > 0) {
      call.launch({
        program: this.#programFor(signature) as unknown as Program,
        shape: batch,
        inputs: operands(signature.inputs, inputs),
        outputs: operands(signature.results, results),
        scalars: Object.keys(scalars).map((name) => this.#args[name] as number),
        faults,
      });
    }
    return mapValues(results, (result, name) => {
      const { dtype } = this.#resultTypes[name];
      return result.dtype === dtype ? result : copied(call.op, result, undefined, dtype);
    });
  }

  #programFor(signature: Signature): RoutineProgram {
    const { route, backend, options, inputs, results, empty } = signature;
    const dtypes = Object.entries({ ...inputs, ...results }).map(([name, { dtype }]) => [name, dtype]);
    const absent = Object.entries(empty).map(([name, { shape, dtype }]) => [name, dtype, shape]);
    const key = `routine ${callKey(this.#routine, [route, backend, Object.values(options)])} ${keyOf([dtypes, absent])}`;
    return programs.obtain(key, () => programOf(this.#routine, signature, key));
  }
}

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
  R extends string,
  O extends RoutineOptions = Record<never, never>,
  S extends string = never,
  P extends string = never,
>(declaration: RoutineDeclaration<I, R, O, S, P>): Routine<R, O & Named<number, S> & Named<Tensor, P>> {
  const { name, inputs, optionalInputs, dense, options, scalars, host, decompose } = arg.parseOptions(
    OP,
    FIELDS,
    declaration,
  );
  if (!host && !decompose) throw new TensorError(OP, `${name} could not run on every backend; give host or decompose`);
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
    run: (args, call) => new RoutineCall(routine, args, call).run(),
  });
}
