// What a routine's author writes. `I` names the inputs, `P` the optional inputs, and `R` the results. `O` is the type of
// the options, and `S` names the scalars.

import type { DataArrays, DType } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import type { Fault, Outcome } from "../kernels/backend.js";
import type { Shape } from "../views/shape.js";
import type { Steps } from "./steps.js";
import type { View } from "./view.js";
import type { WasmSteps } from "./wasm.js";
import type { GpuLimits, GpuSteps } from "./webgpu.js";

/**
 * One item of an input or a result: its core dims, without those of the batch.
 * @category Routines
 */
export interface ItemType {
  readonly shape: Shape;
  readonly dtype: DType;
}

/**
 * One item for a host function. 16-bit floats come as `float32`.
 * @category Routines
 */
export interface HostArray extends ItemType {
  /** The cells in row-major order: numbers, or bigints if the dtype is `int64`. */
  readonly data: DataArrays[Exclude<DType, "int64">];
}

/**
 * A `T` for each of the names `I`, and for those of `P` that were given.
 * @category Routines
 */
export type Named<T, I extends string, P extends string = never> = Readonly<Record<I, T> & Partial<Record<P, T>>>;

/**
 * The results named `R`: the tensor itself if the only name is `result`.
 * @category Routines
 */
export type Results<R extends string> = [R] extends ["result"] ? Tensor : Named<Tensor, R>;

/**
 * A routine's code for one backend. `T` is what it accepts or declines, and `A` what it runs on.
 * @category Routines
 */
export interface Implementation<T, A, S extends Steps = Steps, L = unknown> {
  /** Whether it takes inputs of these types; by default, always. It never gets an empty input or result. */
  accepts?(inputs: T, limits: L): boolean;
  /** Writes every cell of every result, and no input. It may return the number of a fault. It calls no operation. */
  run(args: A, steps: S): Outcome;
}

/**
 * Implementations by the names of their backends.
 * @category Routines
 */
export interface Implementations<T, A> {
  readonly wasm?: Implementation<T, A, WasmSteps>;
  readonly webgpu?: Implementation<T, A, GpuSteps, GpuLimits>;
  readonly [backend: string]: Implementation<T, A> | undefined;
}

/**
 * Everything about a routine. Its functions get one object with the inputs, options, scalars and results that concern
 * them, so all those names must differ.
 * @category Routines
 */
export interface RoutineDeclaration<
  I extends string,
  R extends string,
  O extends object,
  S extends string,
  P extends string,
> {
  readonly name: string;
  /** The positional tensors, each with its number of core dims. The dims before those are the batch, and broadcast. */
  readonly inputs: Readonly<Record<I, number>>;
  /** Like `inputs`, for tensors that may be given among the options. */
  readonly optionalInputs?: Readonly<Record<P, number>> | undefined;
  /** The inputs whose core dims the implementations need row-major and without gaps. Results always are. */
  readonly dense?: readonly NoInfer<I | P>[] | undefined;
  /** Options with their defaults: booleans, numbers, strings or arrays of numbers. They may decide shapes and code. */
  readonly options?: O | undefined;
  /** Numbers among the options, with their defaults, that reach it only when it runs. */
  readonly scalars?: Readonly<Record<S, number>> | undefined;
  /** The cause and remedy of each fault, from number 1 on. */
  readonly faults?: readonly string[] | undefined;
  /** The type of each result, from those of the inputs and the options alone. `refuse` throws a `TensorError`. */
  results(inputs: NoInfer<Named<ItemType, I, P> & O>, refuse: (reason: string) => never): Named<ItemType, R>;
  /** The routine in ordinary operations. Gradients flow through it unless there is a `gradient`. */
  decompose?(args: NoInfer<Named<Tensor, I, P> & O & Named<number, S>>): NoInfer<Results<R>>;
  /**
   * Computes one item of the batch, and may return the number of a fault. The inputs are copies that it may change, and
   * the results start as zeros. It must neither keep the arrays nor call an operation.
   */
  host?(args: NoInfer<Named<HostArray, I | R, P> & O & Named<number, S>>): Fault;
  readonly backends?:
    | NoInfer<Implementations<Named<ItemType, I, P> & O, Named<View, I | R, P> & O & Named<number, S>>>
    | undefined;
  /**
   * The vector-Jacobian product, in ordinary operations and routines; `null` if no gradient is to flow. The outer
   * function runs with the forward call, and each tensor that it takes from its argument is saved. The inner one gets
   * the results' gradients, without those that are zero. It gives one for each input that is `needed`, or `null` for
   * zeros. The batch dims along which an input was broadcast are summed for it.
   */
  readonly gradient?:
    | NoInfer<
        | null
        | ((
            forward: Named<Tensor, I | R, P> & O & Named<number, S>,
          ) => (
            grads: [R] extends ["result"] ? Tensor : Named<Tensor, never, R>,
            needed: Named<boolean, I | P>,
          ) => Named<Tensor | null | false, never, I | P>)
      >
    | undefined;
}

/** A declaration, whatever its names. */
export type AnyRoutine = Omit<RoutineDeclaration<string, string, Args, string, string>, keyof Callbacks> & Callbacks;

/** Values by their names. */
export type Args<T = unknown> = Readonly<Record<string, T>>;

interface Callbacks {
  results(inputs: Args, refuse: (reason: string) => never): unknown;
  decompose?(args: Args): unknown;
  host?(args: Args): Fault;
  readonly backends?: Args<Implementation<Args, Args> | undefined>;
  readonly gradient?: null | ((forward: Args) => (grads: unknown, needed: Args<boolean>) => unknown);
}

/** Whether a routine with these results gives a bare tensor. */
export function isSingle(results: Args): boolean {
  return Object.keys(results).join() === "result";
}
