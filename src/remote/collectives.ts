// Operations over a group of backends. Each takes its inputs' values at the call, and gives new tensors with no
// gradient history.

import type { DType } from "../core/dtypes.js";
import { isInexact } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import { entryNamed } from "../core/registry.js";
import { scope } from "../core/scope.js";
import { checkAnyTensor, type Tensor } from "../core/tensor.js";
import { hostType } from "../core/transfer.js";
import * as arg from "../ops/framework/parsers.js";
import { removed, resolveRealDim, type Shape, sameList } from "../views/shape.js";
import { all, Exchange } from "./exchange.js";

function checkBackends(op: string, backends: unknown): readonly string[] {
  if (!Array.isArray(backends) || backends.length === 0) {
    throw new TensorError(op, `backends must be an array of at least one name, but is ${show(backends)}`);
  }
  return Array.from(backends, (name) => entryNamed(op, name).plugin.name);
}

/** Refuses tensors that differ in dtype, or in shape other than along `dim`. */
function checkAlike(op: string, parts: readonly Tensor[], dim?: number): void {
  const across = ({ shape }: Tensor): Shape => (dim === undefined ? shape : removed(shape, dim));
  const [first] = parts;
  const odd = parts.find(
    (x) => x.dtype !== first.dtype || x.ndim !== first.ndim || !sameList(across(x), across(first)),
  );
  if (odd === undefined) return;
  const apart = dim === undefined ? "" : `, apart from dim ${dim}`;
  throw new TensorError(op, `${first.summary} and ${odd.summary} must have one dtype and one shape${apart}`);
}

/**
 * Cuts `x` along `dim` into one part for each of `backends`, and puts each there. The parts differ in length by at
 * most one, and the longer come first.
 *
 * @example
 * ```ts
 * import { scatter, workerBackend } from "stridewise/remote";
 *
 * for (const name of ["a", "b"]) sw.registerBackend(workerBackend({ name }));
 * const [left, right] = await scatter(sw.arange(5), ["a", "b"]);
 * console.log(left.backend, await right.toArrayAsync()); // a [ 3, 4 ]
 * ```
 * @throws {@link TensorError} if `dim` or a backend does not exist, or a worker is lost.
 * @category Remote
 */
export function scatter<D extends DType>(x: Tensor<D>, backends: readonly string[], dim = 0): Promise<Tensor<D>[]> {
  const op = "scatter";
  return Exchange.run(op, (exchange) => {
    const along = resolveRealDim(op, dim, checkAnyTensor(op, "x", x).shape);
    const names = checkBackends(op, backends);
    const parts = names.map((_, i) => exchange.snapshot(exchange.part(x, along, i, names.length)));
    return all(parts.map(async (part, i) => exchange.move(part, await exchange.device(names[i]))));
  }) as Promise<Tensor<D>[]>;
}

/**
 * Joins `parts`, wherever they are, along `dim` into one tensor on `backend`. It undoes {@link scatter}.
 *
 * @example
 * ```ts
 * import { gather, scatter, workerBackend } from "stridewise/remote";
 *
 * for (const name of ["a", "b"]) sw.registerBackend(workerBackend({ name }));
 * const parts = await scatter(sw.arange(4), ["a", "b"]);
 * const squares = await gather(parts.map((part) => part.square()), "wasm");
 * console.log(squares.toArray()); // [ 0, 1, 4, 9 ]
 * ```
 * @throws {@link TensorError} if the parts differ in dtype or along another dim, or a worker is lost.
 * @category Remote
 */
export async function gather<D extends DType>(
  parts: readonly Tensor<D>[],
  backend: string,
  dim = 0,
): Promise<Tensor<D>> {
  const op = "gather";
  const [result] = await Exchange.run(op, async (exchange) => {
    const [{ shape }] = arg.anyTensors(op, "parts", parts);
    const along = resolveRealDim(op, dim, shape);
    checkAlike(op, parts, along);
    const sources = parts.map((part) => exchange.snapshot(part));
    return [await exchange.assemble(sources, await exchange.device(backend), along)];
  });
  return result as Tensor<D>;
}

/**
 * A copy of `x` on each of `backends`. Those that have it pass it on, so the rounds grow as the logarithm of their number.
 *
 * @example
 * ```ts
 * import { broadcast, workerBackend } from "stridewise/remote";
 *
 * for (const name of ["a", "b"]) sw.registerBackend(workerBackend({ name }));
 * const copies = await broadcast(sw.ones([2]), ["a", "b"]);
 * console.log(copies.map((copy) => copy.backend)); // [ 'a', 'b' ]
 * ```
 * @throws {@link TensorError} if a backend does not exist, or a worker is lost.
 * @category Remote
 */
export function broadcast<D extends DType>(x: Tensor<D>, backends: readonly string[]): Promise<Tensor<D>[]> {
  const op = "broadcast";
  return Exchange.run(op, async (exchange) => {
    const names = checkBackends(op, backends);
    const original = exchange.snapshot(checkAnyTensor(op, "x", x));
    const targets = await all(names.map((name) => exchange.device(name)));
    const copies = [await exchange.move(original, targets[0])];
    while (copies.length < targets.length) {
      const next = targets.slice(copies.length, 2 * copies.length);
      const moved = await all(next.map((target, i) => exchange.move(copies[i], target)));
      copies.push(...moved.map((copy, i) => (copy === copies[i] ? exchange.snapshot(copy) : copy)));
    }
    return copies;
  }) as Promise<Tensor<D>[]>;
}

/**
 * The options of {@link allReduce}.
 * @category Remote
 */
export interface AllReduceOptions {
  /** How the tensors are combined, cell by cell. The default is `"sum"`. */
  readonly op?: "sum" | "mean" | "prod" | "max" | "min" | undefined;
}

const COMBINERS = { sum: "add", mean: "add", prod: "mul", max: "maximum", min: "minimum" } as const;
const REDUCE_OPTIONS = { op: arg.optional(arg.oneOf("sum", "mean", "prod", "max", "min"), "sum") };

function combine(pieces: readonly Tensor[], how: keyof typeof COMBINERS): Tensor {
  const [{ dtype }] = pieces;
  // Totals of 16-bit floats would be rounded at each step, and overflow where their mean does not.
  const first = pieces[0].astype(hostType(dtype));
  const total = pieces.slice(1).reduce((sum, piece) => sum[COMBINERS[how]](piece), first);
  return (how === "mean" ? total.div(pieces.length) : total).astype(dtype);
}

/**
 * Combines tensors of one shape and dtype, and gives the result beside each of them, in that dtype. Each backend
 * reduces one slice and hands it to the others, so all get the very same bits.
 *
 * @example
 * ```ts
 * import { allReduce, scatter, workerBackend } from "stridewise/remote";
 *
 * for (const name of ["a", "b"]) sw.registerBackend(workerBackend({ name }));
 * const parts = await scatter(sw.tensor([1, 2, 10, 20]), ["a", "b"]);
 * const [onA, onB] = await allReduce(parts, { op: "mean" });
 * console.log(onA.backend, await onB.toArrayAsync()); // a [ 5.5, 11 ]
 * ```
 * @throws {@link TensorError} if the tensors differ in shape or dtype, for a mean of integers, or if a worker is lost.
 * @category Remote
 */
export function allReduce<D extends DType>(
  parts: readonly Tensor<D>[],
  options?: AllReduceOptions,
): Promise<Tensor<D>[]> {
  const op = "allReduce";
  return Exchange.run(op, async (exchange) => {
    const [{ shape, dtype, numel }] = arg.anyTensors(op, "parts", parts);
    const { op: how } = arg.parseOptions(op, REDUCE_OPTIONS, options);
    checkAlike(op, parts);
    if (how === "mean" && !isInexact(dtype)) throw new TensorError(op, `a mean needs floats, not ${dtype}; use astype`);
    if (how === "max" || how === "min") parts[0].check(op);
    const devices = parts.map(({ storage }) => storage.device);
    const rows = parts.map((part) => exchange.own(exchange.snapshot(part).view([numel])));
    const slices = await all(
      devices.map(async (device, i) => {
        const pieces = rows.map((row) => exchange.part(row, 0, i, rows.length));
        const arrived = await exchange.collect(pieces, device, i);
        return exchange.own(scope(() => combine(arrived, how)));
      }),
    );
    const totals = await all(devices.map((device, i) => exchange.assemble(slices, device, 0, i)));
    return totals.map((total) => exchange.own(total.view(shape)));
  }) as Promise<Tensor<D>[]>;
}
