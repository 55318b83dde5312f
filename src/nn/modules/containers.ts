import { show, TensorError } from "../../core/errors.js";
import type { Tensor } from "../../core/tensor.js";
import { Module } from "../module.js";

/**
 * Modules in the fields `0`, `1` and so on. A plain array in a field gives the same names.
 *
 * @example
 * ```ts
 * import { Linear, ModuleList } from "stridewise/nn";
 *
 * const heads = new ModuleList([new Linear(4, 2), new Linear(4, 3)]);
 * console.log([...heads].map((head) => head.forward(sw.ones([4])).numel)); // [2, 3]
 * ```
 * @category Modules
 */
export class ModuleList<M extends Module = Module> extends Module {
  [index: number]: M;
  length = 0;

  constructor(modules: Iterable<M> = []) {
    super();
    for (const module of modules) this.append(module);
  }

  /**
   * Adds a module at the end.
   * @example
   * ```ts
   * import { ModuleList, ReLU } from "stridewise/nn";
   *
   * console.log(new ModuleList().append(new ReLU()).length); // 1
   * ```
   */
  append(module: M): this {
    if (!(module instanceof Module))
      throw new TensorError("append", `${show(module)} is not a module; give an instance of a subclass of Module`);
    this[this.length++] = module;
    return this;
  }

  /**
   * Its modules, in order.
   * @example
   * ```ts
   * import { ModuleList, ReLU } from "stridewise/nn";
   *
   * for (const module of new ModuleList([new ReLU()])) console.log(module.training); // true
   * ```
   */
  *[Symbol.iterator](): Generator<M, void> {
    for (let i = 0; i < this.length; i++) yield this[i];
  }
}

/**
 * Hands its input through each of its modules in turn.
 *
 * @example
 * ```ts
 * import { Linear, ReLU, Sequential } from "stridewise/nn";
 *
 * const model = new Sequential(new Linear(4, 8), new ReLU(), new Linear(8, 2));
 * console.log(model.forward(sw.ones([4])).shape, model.namedParameters()[2][0]); // [2] "2.weight"
 * ```
 * @category Modules
 */
export class Sequential extends ModuleList {
  constructor(...modules: Module[]) {
    super(modules);
  }

  override forward(x: Tensor): Tensor {
    let y = x;
    for (const module of this) y = module.forward(y) as Tensor;
    return y;
  }
}
