import { noGrad } from "../autograd/backward.js";
import { isInexact } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import { asReal } from "../core/planes.js";
import { keep, scope } from "../core/scope.js";
import { isLeaf } from "../core/tape.js";
import { Tensor } from "../core/tensor.js";
import { mapTensors } from "../core/tree.js";
import { isHalf } from "../kernels/conversions.js";
import { nonNegative } from "../nn/parsers.js";
import type { StateDict } from "../nn/state.js";
import { checkMatch, dropGradient, mismatchOf } from "../nn/state.js";
import { zerosLike } from "../ops/creation.js";
import * as arg from "../ops/framework/parsers.js";
import { widened } from "../ops/framework/widening.js";
import { compile } from "../transforms/compile.js";
import { isIterable, isRehearsal, parametersOf } from "./parameters.js";
import { packPlain, SavedState } from "./saving.js";

/**
 * The options of every optimizer.
 * @category Options
 */
export interface OptimizerOptions {
  /** The learning rate: by default 0.001, and 0.01 for {@link RMSprop}. */
  readonly lr?: number | undefined;
  /** The weight decay, which pulls parameters towards zero: by default none, and 0.01 for {@link AdamW}. */
  readonly weightDecay?: number | undefined;
  /** Whether to maximize the objective, rather than minimize it. */
  readonly maximize?: boolean | undefined;
}

/**
 * Some parameters, and the options `O` in which they differ from the optimizer's.
 * @category Optimizers
 */
export type GroupOptions<O> = O & { readonly params: Tensor | Iterable<Tensor> };

/**
 * What an optimizer is made for: tensors, or groups of them.
 * @category Optimizers
 */
export type Params<O> = Iterable<Tensor> | Iterable<GroupOptions<O>>;

/**
 * Parameters with all their options, which may be changed between steps.
 * @category Optimizers
 */
export type ParamGroup<O = OptimizerOptions> = { -readonly [K in keyof O]-?: Exclude<O[K], undefined> } & {
  readonly params: readonly Tensor[];
  /** The learning rate from before any schedule. */
  initialLr?: number | undefined;
};

/** @internal One parameter at one step. Its tensors have at least 32 bits. */
export interface Update {
  readonly value: Tensor;
  readonly grad: Tensor;
  /** The number of this step for this parameter, from 1 on. */
  readonly step: number;
  /** The tensors that the algorithm keeps for it, to change in place. They start as zeros. */
  readonly slots: Readonly<StateDict>;
}

/** @internal What sets one optimizer apart from another. */
export interface Algorithm<O> {
  readonly name: string;
  readonly options: arg.Parsers;
  /** The names of the tensors that it keeps for each parameter of a group. */
  slots(options: Required<O>): string[];
  /** Why some options do not go together, and the remedy. */
  conflict?(options: Required<O>): string | false;
  /** The parameter's next value. */
  update(update: Update, options: Required<O>): Tensor;
}

interface State {
  readonly step: number;
  readonly slots: StateDict;
}

/** 16 bits are too few for a running average: small squares vanish in them. */
function slotFor(parameter: Tensor): Tensor {
  return zerosLike(parameter, { dtype: isHalf(parameter.dtype) ? "float32" : parameter.dtype });
}

const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/**
 * What the optimizers share. Each moves its parameters in place by their `.grad`, with one kernel for each.
 * @hideconstructor
 * @category Optimizers
 */
export class Optimizer<O extends OptimizerOptions = OptimizerOptions> {
  readonly paramGroups: ParamGroup<O>[] = [];
  readonly #algorithm: Algorithm<O>;
  readonly #defaults: object;
  readonly #states = new Map<Tensor, State>();
  /** Compiled, the arithmetic for one parameter and its state becomes one kernel. */
  readonly #fused = compile((updateAll: () => void) => updateAll());

  /** @internal */
  constructor(algorithm: Algorithm<O>, params: Params<O>, options: O | undefined) {
    this.#algorithm = algorithm;
    this.#defaults = this.#checked(algorithm.name, options);
    const given: unknown[] =
      isIterable(params) && !(params instanceof Tensor) ? [...params] : parametersOf(algorithm.name, params);
    if (given.length === 0) throw new TensorError(algorithm.name, "it has no parameters; pass model.parameters()");
    for (const group of given.every(arg.isOptions) ? given : [{ params: given }]) this.addParamGroup(group as never);
  }

  #checked(op: string, given: unknown): Required<O> {
    const options = arg.parseOptions(op, this.#algorithm.options, given) as Required<O>;
    const conflict = this.#algorithm.conflict?.(options);
    if (conflict) throw new TensorError(op, conflict);
    return options;
  }

  /** The options of `group`, which the user may have changed. */
  #optionsOf(op: string, { params, initialLr, ...options }: ParamGroup<O>): Required<O> {
    return this.#checked(op, options);
  }

  /**
   * Takes on more parameters, as when layers are thawed.
   * @example
   * ```ts
   * import { SGD } from "stridewise/optim";
   *
   * const optimizer = new SGD([sw.ones([2], { requiresGrad: true })], { lr: 0.1 });
   * optimizer.addParamGroup({ params: [sw.ones([3], { requiresGrad: true })], lr: 0.5 });
   * console.log(optimizer.paramGroups.map(({ lr }) => lr)); // [0.1, 0.5]
   * ```
   * @throws {@link TensorError} if a parameter is no float leaf, or comes twice.
   */
  addParamGroup(group: GroupOptions<O>): void {
    const op = this.#algorithm.name;
    const { params: given, ...own } = arg.checkOptions(op, { params: arg.tensors, ...this.#algorithm.options }, group);
    const params = parametersOf(op, given);
    const all = [...this.paramGroups.flatMap((each) => each.params), ...params];
    if (new Set(all).size < all.length)
      throw new TensorError(op, "a parameter is listed twice; put each in one group, once");
    const odd = params.find(({ dtype, edge }) => !isInexact(dtype) || (edge && !isLeaf(edge.node)));
    if (odd)
      throw new TensorError(
        op,
        `a parameter (${odd.summary}) is not a leaf tensor of floats; use detach().requiresGrad_()`,
      );
    const chosen = Object.entries(own).filter(([, value]) => value !== undefined);
    const options = this.#checked(op, { ...this.#defaults, ...Object.fromEntries(chosen) });
    this.paramGroups.push({ ...options, params } as ParamGroup<O>);
  }

  /**
   * Moves each parameter that has a gradient.
   * @example
   * ```ts
   * import { SGD } from "stridewise/optim";
   *
   * const w = sw.tensor([4], { requiresGrad: true });
   * const optimizer = new SGD([w], { lr: 0.25 });
   * w.square().sum().backward();
   * optimizer.step();
   * console.log(w.toArray()); // [2]
   * ```
   */
  step(): void {
    const op = "step";
    const rehearses = isRehearsal();
    const work = this.paramGroups.map((group) => ({
      options: this.#optionsOf(op, group),
      moving: group.params.filter((parameter) => parameter.checkAny(op).grad !== null),
    }));
    for (const { moving } of work) for (const parameter of moving) this.#checkState(parameter);
    noGrad(() =>
      this.#fused(() => {
        for (const { options, moving } of work)
          for (const parameter of moving) scope(() => this.#update(parameter, options, rehearses));
      }),
    );
  }

  #checkState(parameter: Tensor): void {
    const slot = Object.values(this.#states.get(parameter)?.slots ?? {}).at(0);
    if (slot === undefined || mismatchOf("", slot, parameter).length === 0) return;
    const cause = `a parameter is now ${parameter.summary}, but its state is ${slot.summary}`;
    throw new TensorError("step", `${cause}; load the state there, or dispose() it to start afresh`);
  }

  #update(parameter: Tensor, options: Required<O>, rehearses: boolean): void {
    const before = this.#states.get(parameter);
    const [step, slots] = [(before?.step ?? 0) + 1, { ...before?.slots }];
    for (const name of this.#algorithm.slots(options)) slots[name] ??= slotFor(parameter);
    // As in PyTorch, each part of a complex number is a parameter of its own.
    const [value, grad] = [asReal(parameter), widened(asReal(parameter.grad as Tensor))];
    const parts = parameter.isComplex() ? (mapTensors(slots, asReal) as typeof slots) : slots;
    const update = { value: widened(value), grad: options.maximize ? grad.neg() : grad, step, slots: parts };
    value.copy_(this.#algorithm.update(update, options));
    if (rehearses) return;
    for (const name in slots) if (slots[name] !== before?.slots[name]) keep(slots[name]);
    this.#states.set(parameter, { step, slots });
  }

  /**
   * Releases each parameter's gradient, unless you `keep` it, and sets `.grad` to `null`.
   * @example
   * ```ts
   * import { SGD } from "stridewise/optim";
   *
   * const w = sw.tensor([4], { requiresGrad: true });
   * w.sum().backward();
   * new SGD([w]).zeroGrad();
   * console.log(w.grad); // null
   * ```
   */
  zeroGrad(): void {
    for (const { params } of this.paramGroups) for (const parameter of params) dropGradient(parameter);
  }

  /**
   * Its options, step counts and running averages, as the writers of `stridewise/io` take them. Parameters are known by
   * their order. Each plain value is in the name of an empty tensor, so that loading never waits for a GPU.
   * @example
   * ```ts
   * import { SGD } from "stridewise/optim";
   *
   * const optimizer = new SGD([sw.ones([2], { requiresGrad: true })], { lr: 0.25 });
   * console.log("param_groups.0.lr=0.25" in optimizer.stateDict()); // true
   * ```
   */
  stateDict(): StateDict {
    const plain = this.paramGroups.flatMap(({ params, ...options }, g) =>
      Object.entries({ ...options, params: params.length }).map(([name, value]): [string, unknown] => [
        `param_groups.${g}.${snakeCase(name)}`,
        value,
      ]),
    );
    const tensors: [string, Tensor][] = [];
    const members = this.paramGroups.flatMap((group) => group.params.map((parameter) => ({ group, parameter })));
    for (const [i, { group, parameter }] of members.entries()) {
      const state = this.#states.get(parameter);
      if (state === undefined) continue;
      plain.push([`state.${i}.step`, state.step]);
      // The options may have changed since the last step, and the state must suit those that it is saved with.
      for (const name of this.#algorithm.slots(this.#optionsOf("stateDict", group)))
        tensors.push([`state.${i}.${name}`, state.slots[name]?.detach() ?? slotFor(parameter)]);
    }
    return { ...packPlain(plain), ...Object.fromEntries(tensors) };
  }

  /**
   * Takes the options and copies the state of an optimizer of the same kind, with groups of the same sizes.
   * @example
   * ```ts
   * import { Adam } from "stridewise/optim";
   *
   * const params = [sw.ones([2], { requiresGrad: true })];
   * const optimizer = new Adam(params);
   * optimizer.loadStateDict(new Adam(params, { lr: 0.25 }).stateDict());
   * console.log(optimizer.paramGroups[0].lr); // 0.25
   * ```
   * @throws {@link TensorError} naming each entry that is missing, extra or misshapen. Nothing has changed then.
   */
  loadStateDict(state: Readonly<StateDict>): void {
    const saved = new SavedState(state);
    const mismatches: string[] = [];
    const states = new Map<Tensor, State>();
    let index = 0;
    const groups = this.paramGroups.map(({ params }, g) => {
      const take = <T>(name: string, parse: arg.Parser<T>, isRequired = true): T | undefined =>
        saved.take(`param_groups.${g}.${snakeCase(name)}`, parse, isRequired);
      const count = take("params", arg.integer) ?? params.length;
      if (count !== params.length) mismatches.push(`group ${g} has ${count} parameters, and not ${params.length}`);
      const taken = Object.entries(this.#algorithm.options).map(([name, parse]) => [name, take(name, parse)]);
      const options = this.#checked("loadStateDict", Object.fromEntries(taken));
      for (const parameter of params) {
        const prefix = `state.${index++}.`;
        const step = saved.take(`${prefix}step`, arg.atLeast(1), false);
        if (step === undefined) continue;
        const slots: StateDict = {};
        for (const name of this.#algorithm.slots(options)) {
          slots[name] = saved.take(prefix + name, arg.anyTensor) as Tensor;
          if (slots[name]) mismatches.push(...mismatchOf(prefix + name, slots[name], parameter));
        }
        states.set(parameter, { step, slots });
      }
      return { ...options, initialLr: take("initialLr", nonNegative, false) };
    });
    checkMatch(saved.unmatched, mismatches);

    // The entries may be views of the present state, which therefore goes last.
    scope(() => {
      for (const [parameter, { slots }] of states)
        for (const name in slots) slots[name] = slotFor(parameter).copy_(slots[name].detach());
      keep([...states.values()]);
    });
    this.dispose();
    for (const [parameter, each] of states) this.#states.set(parameter, each);
    for (const [g, options] of groups.entries()) Object.assign(this.paramGroups[g], options);
  }

  /**
   * Releases its state, and leaves the parameters alone. A later step starts afresh.
   * @example
   * ```ts
   * import { Adam } from "stridewise/optim";
   *
   * new Adam([sw.ones([2], { requiresGrad: true })]).dispose();
   * ```
   */
  dispose(): void {
    for (const { slots } of this.#states.values()) for (const slot of Object.values(slots)) slot.dispose();
    this.#states.clear();
  }

  /**
   * Releases its state at the end of a `using` block.
   * @example
   * ```ts
   * import { Adam } from "stridewise/optim";
   *
   * using optimizer = new Adam([sw.ones([2], { requiresGrad: true })]);
   * ```
   */
  [Symbol.dispose](): void {
    this.dispose();
  }
}

export function checkOptimizer(op: string, optimizer: unknown): Optimizer {
  if (optimizer instanceof Optimizer) return optimizer as unknown as Optimizer;
  throw new TensorError(op, `${show(optimizer)} is not an optimizer; pass one as the first argument`);
}
