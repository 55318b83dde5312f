// A module's state is simply the tensors in its public fields, which is what `grad`, `vmap` and the file writers see too.

import { noGrad } from "../autograd/backward.js";
import type { DType } from "../core/dtypes.js";
import { isComplexType, isFloat, isInexact } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import { scope } from "../core/scope.js";
import type { Tensor } from "../core/tensor.js";
import { childOf, isBranch, keysOf, namedTensors, tensorsIn } from "../core/tree.js";
import * as arg from "../ops/framework/parsers.js";
import type { LoadOptions, StateDict, Unmatched } from "./state.js";
import { adopt, dropGradient, loadInto } from "./state.js";

/** A walk over fields passes a symbol by, while the copy that `grad` makes of a module keeps it. */
const BUFFERS: unique symbol = Symbol("buffers");

/**
 * The options of {@link Module.registerBuffer}.
 * @category Options
 */
export interface BufferOptions {
  /** Whether it is part of the state dict, as it is by default. */
  readonly persistent?: boolean | undefined;
}

const BUFFER_OPTIONS = { persistent: arg.optional(arg.flag, true) };

/** Every module in `root`, with the start of the paths inside it. One that lies in several places comes once for each. */
function placesOf(root: Module, isDeep = true): [prefix: string, module: Module][] {
  const places: [string, Module][] = [];
  const above = new Set<object>();
  const visit = (branch: unknown, prefix: string): void => {
    if (!isBranch(branch) || above.has(branch)) return;
    if (branch instanceof Module) places.push([prefix, branch]);
    if (branch instanceof Module && branch !== root && !isDeep) return;
    above.add(branch);
    for (const key of keysOf(branch)) visit(childOf(branch, key), `${prefix}${String(key)}.`);
    above.delete(branch);
  };
  visit(root, "");
  return places;
}

function childrenOf(root: Module): Module[] {
  return placesOf(root, false)
    .slice(1)
    .map(([, module]) => module);
}

/** The modules whose `train` is under way. A child may hold its parent. */
const switching = new Set<Module>();

/** The paths of the buffers in `root`, and whether each is persistent. */
function buffersOf(root: Module): Map<string, boolean> {
  const within = ([prefix, module]: [string, Module]): [string, boolean][] =>
    [...module[BUFFERS]].map(([name, persistent]) => [prefix + name, persistent]);
  return new Map(placesOf(root).flatMap(within));
}

/** The tensors of the state dict. A tied one has several names. */
function stateOf(root: Module): Map<string, Tensor> {
  const state = new Map(namedTensors(root));
  const seen = new Set<Module>();
  for (const [prefix, module] of placesOf(root)) {
    // The walk over tensors looks inside a shared module only once.
    if (seen.has(module)) for (const [path, tensor] of namedTensors(module)) state.set(prefix + path, tensor);
    seen.add(module);
  }
  for (const [path, persistent] of buffersOf(root)) if (!persistent) state.delete(path);
  return state;
}

/** `entries`, with each value only under its first name. */
function distinct<T>(entries: [string, T][]): [string, T][] {
  const seen = new Set<T>();
  return entries.filter(([, value]) => !seen.has(value) && seen.add(value));
}

const uniqueTensorsIn = (module: Module): Tensor[] => [...new Set(tensorsIn(module))];

/**
 * A part of a network, as in PyTorch. Each float tensor in its public fields, also inside other modules, arrays, objects
 * and `Map`s, is a parameter unless it is registered as a buffer. Its name is the path of those fields.
 *
 * @example
 * ```ts
 * import { Linear, Module } from "stridewise/nn";
 *
 * class Residual extends Module {
 *   inner = new Linear(4, 4);
 *   gain = sw.ones([4], { requiresGrad: true });
 *   override forward(x: sw.Tensor) {
 *     return x.addcmul(this.inner.forward(x), this.gain);
 *   }
 * }
 * console.log(Object.keys(new Residual().stateDict())); // ["inner.weight", "inner.bias", "gain"]
 * ```
 * @category Modules
 */
export class Module {
  /** Whether dropout drops, and batch norms learn their statistics. */
  training = true;
  /** @internal */
  readonly [BUFFERS]: Map<string, boolean> = new Map();

  /**
   * What the module computes.
   * @example
   * ```ts
   * import { Linear } from "stridewise/nn";
   *
   * console.log(new Linear(3, 2).forward(sw.ones([5, 3])).shape); // [5, 2]
   * ```
   */
  forward(..._inputs: unknown[]): unknown {
    throw new TensorError(
      "forward",
      "this module has no forward; define one in a subclass, or call those of its submodules",
    );
  }

  /**
   * Puts `tensor` in the field `name`, as state that is no parameter. In TypeScript, `declare` that field.
   * @example
   * ```ts
   * import { Module } from "stridewise/nn";
   *
   * const module = new Module();
   * module.registerBuffer("cache", sw.zeros([8]), { persistent: false });
   * console.log(module.parameters().length, Object.keys(module.stateDict())); // 0 []
   * ```
   */
  registerBuffer(name: string, tensor: Tensor, options?: BufferOptions): void {
    const op = "registerBuffer";
    const { persistent } = arg.parseOptions(op, BUFFER_OPTIONS, options);
    Object.assign(this, { [arg.text(op, "name", name)]: arg.anyTensor(op, "the buffer", tensor) });
    this[BUFFERS].set(name, persistent);
  }

  /**
   * Each parameter once, with its name.
   * @example
   * ```ts
   * import { Linear } from "stridewise/nn";
   *
   * console.log(new Linear(3, 2).namedParameters().map(([name]) => name)); // ["weight", "bias"]
   * ```
   */
  namedParameters(): [name: string, parameter: Tensor][] {
    const buffers = buffersOf(this);
    return distinct(namedTensors(this).filter(([path, { dtype }]) => isInexact(dtype) && !buffers.has(path)));
  }

  /**
   * Each parameter once, as an optimizer takes them.
   * @example
   * ```ts
   * import { Linear } from "stridewise/nn";
   *
   * console.log(new Linear(3, 2).parameters().map(({ numel }) => numel)); // [6, 2]
   * ```
   */
  parameters(): Tensor[] {
    return this.namedParameters().map(([, parameter]) => parameter);
  }

  /**
   * This module, and each one inside it once.
   * @example
   * ```ts
   * import { Linear, ReLU, Sequential } from "stridewise/nn";
   *
   * console.log(new Sequential(new Linear(3, 2), new ReLU()).modules().length); // 3
   * ```
   */
  modules(): Module[] {
    return distinct(placesOf(this)).map(([, module]) => module);
  }

  /**
   * Sets {@link training} here and in every module inside.
   * @example
   * ```ts
   * import { Dropout } from "stridewise/nn";
   *
   * console.log(new Dropout().train(false).training); // false
   * ```
   */
  train(mode = true): this {
    this.training = arg.flag("train", "mode", mode);
    // A subclass may override this, as to keep its norms frozen, so each module sees to its own children.
    switching.add(this);
    try {
      for (const child of childrenOf(this)) if (!switching.has(child)) child.train(mode);
    } finally {
      switching.delete(this);
    }
    return this;
  }

  /**
   * Ends training. Gradients are still recorded: use `noGrad` or {@link requiresGrad_} for that.
   * @example
   * ```ts
   * import { Dropout } from "stridewise/nn";
   *
   * console.log(new Dropout().eval().forward(sw.ones([2])).toArray()); // [1, 1]
   * ```
   */
  eval(): this {
    return this.train(false);
  }

  /**
   * Freezes every parameter, or thaws it.
   * @example
   * ```ts
   * import { Linear } from "stridewise/nn";
   *
   * console.log(new Linear(3, 2).requiresGrad_(false).forward(sw.ones([3])).requiresGrad); // false
   * ```
   */
  requiresGrad_(requiresGrad = true): this {
    for (const parameter of this.parameters()) parameter.requiresGrad_(requiresGrad);
    return this;
  }

  /**
   * Releases each parameter's gradient, unless you `keep` it, and sets `.grad` to `null`.
   * @example
   * ```ts
   * import { Linear } from "stridewise/nn";
   *
   * const layer = new Linear(3, 1);
   * layer.forward(sw.ones([3])).sum().backward();
   * layer.zeroGrad();
   * console.log(layer.bias?.grad); // null
   * ```
   */
  zeroGrad(): void {
    for (const parameter of this.parameters()) dropGradient(parameter);
  }

  /**
   * Adds what `grad` gave for this module to each parameter's `.grad`, as `backward` would have. A tied parameter gets the
   * sum over its places.
   * @example
   * ```ts
   * import { Linear } from "stridewise/nn";
   *
   * const layer = new Linear(3, 1);
   * layer.addGradients(sw.grad((each: Linear) => each.forward(sw.ones([3])).sum())(layer));
   * console.log(layer.bias?.grad?.toArray()); // [1]
   * ```
   * @throws {@link TensorError} if a gradient is missing or has another shape.
   */
  addGradients(gradients: this): void {
    const op = "addGradients";
    const given = new Map(namedTensors(gradients));
    const wanted = namedTensors(this).filter(([, { requiresGrad }]) => requiresGrad);
    const odd = wanted.find(([path, { shape }]) => !given.get(path)?.checkAny(op).isSize(shape));
    if (odd)
      throw new TensorError(
        op,
        `${show(odd[0])} has no gradient of its shape; pass the result of grad for this module`,
      );
    noGrad(() => {
      for (const [path, parameter] of wanted) {
        const gradient = given.get(path) as Tensor;
        if (parameter.grad) parameter.grad.add_(gradient);
        else parameter.grad = gradient.clone();
      }
    });
  }

  /**
   * Views of the parameters and persistent buffers by name, as the writers of `stridewise/io` take them. They follow later
   * training, so clone them for a snapshot.
   * @example
   * ```ts
   * import { BatchNorm1d } from "stridewise/nn";
   *
   * console.log(Object.keys(new BatchNorm1d(3).stateDict()).slice(1, 3)); // ["bias", "running_mean"]
   * ```
   */
  stateDict(): StateDict {
    return Object.fromEntries([...stateOf(this)].map(([name, tensor]) => [name, tensor.detach()]));
  }

  /**
   * Copies `state` into the parameters and buffers. A tied parameter needs only one of its names.
   * @example
   * ```ts
   * import { Linear } from "stridewise/nn";
   *
   * const layer = new Linear(2, 1);
   * layer.loadStateDict({ weight: sw.tensor([[1, 2]]), bias: sw.tensor([3]) });
   * console.log(layer.forward(sw.ones([2])).toArray()); // [6]
   * ```
   * @throws {@link TensorError} naming each entry that is missing, extra, misshapen or on another backend. Nothing has
   * changed then.
   */
  loadStateDict(state: Readonly<StateDict>, options?: LoadOptions): Unmatched {
    return loadInto(stateOf(this), state, options);
  }

  /**
   * Moves its tensors and their gradients to a backend. They stay the same objects, so ties and optimizers hold. If one
   * cannot move, none does.
   * @example
   * ```ts
   * import { Linear } from "stridewise/nn";
   *
   * const layer = await new Linear(3, 2).to("cpu");
   * console.log(layer.bias?.backend); // "cpu"
   * ```
   */
  async to(backend: string): Promise<this> {
    const tensors = uniqueTensorsIn(this).filter((tensor) => tensor.backend !== backend);
    const move = (tensor: Tensor | null): Promise<Tensor> | undefined => scope(() => [tensor?.detach().to(backend)])[0];
    const outcomes = await Promise.allSettled(tensors.flatMap((tensor) => [move(tensor), move(tensor.grad)]));
    const copies = outcomes.map((outcome) => (outcome.status === "fulfilled" ? outcome.value : undefined));
    try {
      for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
      for (const tensor of tensors) tensor.checkAny("to");
      for (const [i, tensor] of tensors.entries()) adopt(tensor, copies[2 * i] as Tensor, copies[2 * i + 1]);
    } finally {
      for (const copy of copies) copy?.dispose();
    }
    return this;
  }

  /**
   * Converts its float tensors and their gradients to another float dtype, or to a complex one, in place. A float
   * dtype leaves complex tensors as they are.
   * @example
   * ```ts
   * import { Linear } from "stridewise/nn";
   *
   * console.log(new Linear(3, 2).astype("bfloat16").bias?.dtype); // "bfloat16"
   * ```
   * @throws {@link TensorError} if `dtype` is neither a float nor complex.
   */
  astype(dtype: DType): this {
    if (!isInexact(arg.anyDType("astype", "dtype", dtype)))
      throw new TensorError("astype", `a module cannot hold ${dtype}; give a float dtype, or use quantize`);
    for (const tensor of uniqueTensorsIn(this)) {
      const converts = tensor.isComplex() ? isComplexType(dtype) : isFloat(tensor.dtype);
      if (!converts || tensor.dtype === dtype) continue;
      scope(() => adopt(tensor, tensor.detach().astype(dtype), tensor.grad?.detach().astype(dtype)));
    }
    return this;
  }

  /**
   * Releases its tensors and their gradients.
   * @example
   * ```ts
   * import { Linear } from "stridewise/nn";
   *
   * new Linear(3, 2).dispose();
   * ```
   */
  dispose(): void {
    for (const tensor of tensorsIn(this)) tensor.dispose();
  }

  /**
   * Releases it at the end of a `using` block.
   * @example
   * ```ts
   * import { Linear } from "stridewise/nn";
   *
   * using layer = new Linear(3, 2);
   * ```
   */
  [Symbol.dispose](): void {
    this.dispose();
  }
}
