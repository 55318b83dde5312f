// A file is one flat list of tensors. Nested parameters are saved under their paths, as in PyTorch's state dicts.

import { show, TensorError } from "../core/errors.js";
import { checkAnyTensor, Tensor } from "../core/tensor.js";
import { childOf, isPlainObject, keysOf, namedTensors, Tree } from "../core/tree.js";
import { isOptions } from "../ops/framework/parsers.js";
import { sameList } from "../views/shape.js";
import type { NamedTensors } from "./reading.js";

const isContainer = (value: unknown): value is object =>
  Array.isArray(value) || isPlainObject(value) || value instanceof Map;

/** Whether `value` is of a user's class, and not a promise, a set, a typed array or the like. */
const isInstance = (value: unknown): boolean => Object.prototype.toString.call(value) === "[object Object]";

/** Refuses data that a file would leave out. The other fields of an instance are its settings, which its code keeps. */
function checkLeaves(op: string, tree: unknown): void {
  const paths = new Map<unknown, string>([[tree, ""]]);
  for (const [branch, path] of paths) {
    if (!isContainer(branch)) continue;
    for (const key of keysOf(branch)) {
      const child = childOf(branch, key);
      const name = path + String(key);
      if (isContainer(child)) paths.set(child, paths.get(child) ?? `${name}.`);
      else if (!(child == null || child instanceof Tensor || typeof child === "function" || isInstance(child))) {
        checkAnyTensor(op, show(name), child);
      }
    }
  }
}

/** The tensors in `tree`, by the names that a file gives them. */
export function flatten(op: string, tree: unknown): Map<string, Tensor> {
  const entries = namedTensors(tree);
  if (!isContainer(tree) && !(isInstance(tree) && entries.length > 0)) {
    throw new TensorError(op, `expected an object of tensors, but got ${show(tree)}; name each, as in { weights }`);
  }
  checkLeaves(op, tree);
  const named = new Map<string, Tensor>();
  for (const [name, tensor] of entries) {
    if (named.has(name)) throw new TensorError(op, `two tensors have the path ${show(name)}; rename one`);
    named.set(name, checkAnyTensor(op, show(name), tensor));
  }
  return named;
}

/**
 * Undoes the flattening of a writer: a copy of `like` in which each tensor is replaced by the one of `tensors` that
 * has its path, such as `layers.0.weight`. An instance is copied field by field, without its private fields.
 *
 * @example
 * ```ts
 * import { readSafetensors, unflatten, writeSafetensors } from "stridewise/io";
 *
 * const file = await writeSafetensors({ layers: [{ bias: sw.ones([2]) }] });
 * const params = unflatten(await readSafetensors(file), { layers: [{ bias: sw.zeros([2]) }] });
 * console.log(params.layers[0].bias.toArray()); // [1, 1]
 * ```
 * @throws {@link TensorError} if the two differ in a name or a shape.
 * @category Files
 */
export function unflatten<T extends object>(tensors: Readonly<NamedTensors>, like: T): T {
  const op = "unflatten";
  if (!isOptions(tensors))
    throw new TensorError(op, `expected tensors by name, but got ${show(tensors)}; await a reader`);
  const wanted = flatten(op, like);
  const missing = [...wanted.keys()].filter((name) => !Object.hasOwn(tensors, name));
  const extra = Object.keys(tensors).filter((name) => !wanted.has(name));
  if (missing.length + extra.length > 0) {
    const cause = `missing tensors ${show(missing)}, and unexpected ones ${show(extra)}`;
    throw new TensorError(op, `${cause}; give parameters of the structure that was saved`);
  }
  const leaves = [...wanted].map(([name, { shape }]) => {
    const tensor = checkAnyTensor(op, show(name), tensors[name]);
    if (sameList(tensor.shape, shape)) return tensor;
    const cause = `${show(name)} is ${show(tensor.shape)}, but the parameter is ${show(shape)}`;
    throw new TensorError(op, `${cause}; give parameters of the sizes that were saved`);
  });
  return new Tree(like).with(leaves);
}
