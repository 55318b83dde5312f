import type { Launch } from "../core/context.js";
import { show, TensorError } from "../core/errors.js";
import type { Callable } from "../core/scope.js";
import { checkFunction, checkSynchronous, scope } from "../core/scope.js";
import type { Storage } from "../core/storage.js";
import type { Tensor } from "../core/tensor.js";
import { mapTensors, Tree } from "../core/tree.js";
import type { Port } from "../graph/trace.js";
import * as arg from "../ops/framework/parsers.js";
import { recordWrite } from "../ops/framework/writes.js";
import type { Layout } from "../views/layout.js";
import { withPartsAt } from "../views/layout.js";
import { overlapsItself } from "../views/overlap.js";
import { OneRunTrace } from "./enclosing.js";

const OP = "vmap";

/**
 * The options of {@link vmap}.
 * @category Options
 */
export interface VmapOptions {
  /**
   * The dim that holds the examples: one for all arguments, or one for each, where `null` passes that argument whole to
   * every example. It is 0 by default.
   */
  readonly inDims?: number | readonly (number | null)[] | undefined;
  /** The dim at which the results have the examples: one for all or, if `fn` returns an array, one for each item. */
  readonly outDims?: number | readonly number[] | undefined;
}

const OPTIONS = {
  inDims: arg.optional(
    arg.parser<number | readonly (number | null)[]>("a dim, or an array of dims and nulls", (value) =>
      Array.isArray(value) ? value.every((dim) => dim === null || Number.isInteger(dim)) : Number.isInteger(value),
    ),
    0,
  ),
  outDims: arg.optional(arg.dims, 0),
};

/** A trace in which an example may also write to its own part of an argument. */
class ExampleTrace extends OneRunTrace {
  /** The storages of the arguments whose examples have got new histories. The arguments get those only at the end. */
  readonly #rewritten = new Set<Storage>();

  override used(tensor: Tensor): void {
    if (this.#rewritten.has(tensor.storage))
      this.refuse("writes to an example under vmap, and then uses the whole batch");
    super.used(tensor);
  }

  override record(op: string, launch: Launch): void {
    for (const { buffer } of launch.outputs) {
      const port = this.#portOf(buffer);
      if (port && overlapsItself(withPartsAt(port.real.layout)))
        throw new TensorError(op, "under vmap, the examples of this target share memory; clone it first");
    }
    super.record(op, launch);
  }

  override rewrote(target: Tensor): Layout | undefined {
    const port = this.#portOf(target.storage);
    if (port) this.#rewritten.add(port.real.storage);
    return port && !this.hasAliases(target.storage) ? port.standIn.layout : super.rewrote(target);
  }

  #portOf(storage: Storage): Port | undefined {
    return this.locals.has(storage) ? undefined : this.ports.find(({ standIn }) => standIn.storage === storage);
  }
}

/** `x` with its dim `from` at `to`. `name` is the option that gave the one of them that is not 0. */
function moved(x: Tensor, from: number, to: number, name: string): Tensor {
  const dim = from || to;
  if (dim >= -x.ndim && dim < x.ndim) return dim === 0 ? x : x.movedim(from, to);
  const remedy = name === "inDims" ? "give another, or null to pass it whole" : "give another";
  throw new TensorError(OP, `${name} has ${dim}, but shape ${show(x.shape)} has no such dim; ${remedy}`);
}

function oneForEach<T>(
  dims: number | readonly T[],
  items: unknown,
  name: string,
  what: string,
): readonly (T | number)[] {
  if (typeof dims === "number") return (items as unknown[]).map(() => dims);
  if (Array.isArray(items) && items.length === dims.length) return dims;
  throw new TensorError(OP, `${name} is ${show(dims)}, but ${what} ${show(items)}; give one dim for each`);
}

/** `fn` for each index of the `dims` of its arguments. The results have the examples as their first dim. */
function overExamples(fn: Callable, self: unknown, args: unknown[], dims: readonly (number | null)[]): unknown {
  const tree = new Tree(args.map((value, i) => (dims[i] === null ? undefined : value)));
  const { tensors, rootKeys } = tree;
  const batches = tensors.map((x, i) => moved(x.checkAny(OP), dims[rootKeys[i] as number] as number, 0, "inDims"));
  const sizes = [...new Set(batches.map((x) => x.size(0)))];
  if (sizes.length === 0) throw new TensorError(OP, "no tensor is mapped; pass one whose inDims is not null");
  if (sizes.length > 1) throw new TensorError(OP, `the mapped dims have sizes ${show(sizes)}; make them equal`);

  const trace = new ExampleTrace(OP, sizes[0]);
  const [result, rewritten] = trace.call(() => {
    const examples = batches.map((x) => trace.enter(x));
    const before = examples.map(({ edge }) => edge);
    const call = (mapped: unknown[]): unknown =>
      fn.apply(
        self,
        mapped.map((value, i) => (dims[i] === null ? args[i] : value)),
      );
    const returned = checkSynchronous(OP, tree.lend(OP, examples, call));
    // An argument that a recorded write has changed is one more result.
    return [
      returned,
      examples.map((x, i) => (x.released || x.edge === before[i] ? undefined : x.view(x.shape))),
    ] as const;
  });
  for (const [i, value] of rewritten.entries()) if (value) recordWrite(OP, batches[i], value);
  return result;
}

/**
 * `fn`, which is written for one example, as a function of a whole batch. It calls `fn` once, and gives each of its
 * kernels one more dim, so a product with a shared weight is one matrix product. Each example draws its own random
 * numbers. Arguments and results may be nested arrays, objects, `Map`s and instances.
 *
 * @example
 * ```ts
 * const loss = (w: sw.Tensor, x: sw.Tensor) => w.dot(x).square();
 * const perExample = sw.vmap(sw.grad(loss), { inDims: [null, 0] });
 * console.log(perExample(sw.tensor([1, 2]), sw.eye(2)).toArray()); // [[2, 0], [0, 4]]
 * ```
 * @throws {@link TensorError} from a call, if the mapped dims differ in size; or if `fn` reads a tensor's values,
 * changes a `.grad`, or writes an example's values to a tensor that all share.
 * @category Transforms
 */
export function vmap<A extends unknown[], R>(fn: (...args: A) => R, options?: VmapOptions): (...args: A) => R {
  checkFunction(OP, fn);
  const { inDims, outDims } = arg.parseOptions(OP, OPTIONS, options);
  const placed = (result: unknown, dim: number): unknown =>
    dim === 0 ? result : mapTensors(result, (x) => moved(x, 0, dim, "outDims"));
  return function (this: unknown, ...args) {
    const dims = oneForEach(inDims, args, "inDims", "the arguments are");
    return scope(() => {
      const result = overExamples(fn as Callable, this, args, dims);
      if (typeof outDims === "number") return placed(result, outDims);
      return oneForEach(outDims, result, "outDims", "the result is").map((dim, i) =>
        placed((result as unknown[])[i], dim),
      );
    }) as R;
  };
}
