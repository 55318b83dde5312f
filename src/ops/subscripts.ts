// NumPy's `x[...]` and `x[...] = values`. Integers, slices and new dims make a view, and arrays look up in it.

import { isTracing } from "../core/context.js";
import { operandOf } from "../core/dispatch.js";
import type { Complex, DType } from "../core/dtypes.js";
import { isInexact } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import { elementOf, isScalar, parseValues } from "../core/host.js";
import { checkHolds } from "../core/promotion.js";
import { Tensor } from "../core/tensor.js";
import { areSmall } from "../graph/replay.js";
import { memoize } from "../kernels/cache.js";
import { load, scalar } from "../kernels/expr.js";
import type { MapProgram } from "../kernels/program.js";
import { defineProgram } from "../kernels/program.js";
import { denseLayout } from "../views/layout.js";
import type { Shape } from "../views/shape.js";
import { broadcastsTo, sameList } from "../views/shape.js";
import type { Subscript } from "../views/specs.js";
import { sliced, subscriptOf } from "../views/specs.js";
import { where } from "./comparison.js";
import { complex, imag, real } from "./complex/parts.js";
import type { TensorData } from "./creation.js";
import { Call } from "./framework/call.js";
import type { Operand } from "./framework/formula.js";
import { filled, uploaded } from "./framework/fresh.js";
import { published } from "./framework/methods.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { GradientRules } from "./framework/rules.js";
import { recordRules } from "./framework/rules.js";
import type { IntegerDType } from "./framework/types.js";
import { view } from "./framework/view.js";
import { checkTogether, checkWritable, deliver } from "./framework/writes.js";
import { allWhole } from "./lowering/indices.js";
import { Lookup } from "./lowering/lookup.js";
import { countMarks, positionsOf, ranksOf, unravel, whenCounted } from "./lowering/marks.js";

/**
 * One item between NumPy's brackets: an integer; slice text such as `"1:-1"` or `"..."`; `null`, for a new dim; or an
 * array or tensor, of indices or of booleans.
 * @category Indexing
 */
export type IndexSpec =
  number | string | null | Tensor<IntegerDType | "bool"> | Exclude<TensorData, bigint | boolean | Complex>;

/** A view, and the indices and masks that stand for its dims from `dim` on. */
interface Selection {
  readonly x: Tensor;
  readonly dim: number;
  readonly arrays: readonly Tensor[];
}

const isMask = (spec: unknown): spec is Tensor<"bool"> => spec instanceof Tensor && spec.dtype === "bool";
const dimsCovered = (spec: unknown): number | undefined =>
  isMask(spec) ? spec.ndim : spec instanceof Tensor ? 1 : undefined;

const subscripted = view({
  name: "index",
  parameters: ["subscript"],
  layout: (op, layout, subscript) => sliced(op, layout, subscript as Subscript),
});

/** Plain values as a tensor beside `x`. */
function beside(op: string, x: Tensor, values: unknown, wanted: DType | undefined): Tensor {
  const { data, shape, dtype } = parseValues(op, values, wanted);
  return uploaded(op, data, denseLayout(shape), dtype, x.storage.device);
}

function arrayOf(call: Call, x: Tensor, spec: object): Tensor {
  const { op } = call;
  const isData = Array.isArray(spec) || ArrayBuffer.isView(spec);
  const array = isData ? beside(op, x, spec, allWhole(spec) ? "int32" : undefined) : arg.tensor(op, "an index", spec);
  checkTogether(op, x, array);
  if (isInexact(array.dtype)) call.refuse(`an index is ${array.dtype}; give whole numbers or booleans, or use astype`);
  return array;
}

/** Specs as they are given, with a tensor beside `x` for each array. */
function withTensors(call: Call, x: Tensor, specs: readonly unknown[]): unknown[] {
  return specs.map((spec) => (typeof spec === "object" && spec !== null ? arrayOf(call, x, spec) : spec));
}

function select(call: Call, whole: Tensor, specs: readonly unknown[]): Selection {
  const subscript = subscriptOf(call.op, whole.layout.shape, specs, dimsCovered);
  const x: Tensor = subscripted(whole, subscript);
  const arrays = specs.filter((spec) => spec instanceof Tensor);
  let dim = subscript.dim;
  for (const array of arrays) {
    const sizes = x.layout.shape.slice(dim, dim + (dimsCovered(array) || 1));
    dim += sizes.length;
    if (isMask(array) && array.ndim > 0 && !sameList(array.layout.shape, sizes)) {
      call.refuse(`a mask of shape ${show(array.shape)} covers dims of sizes ${show(sizes)}; give it that shape`);
    }
  }
  return { x, dim: subscript.dim, arrays };
}

/** `selection` with indices in the place of each mask, given the ranks and the number of its marks. */
function unmasked(op: string, selection: Selection, ranks: readonly Tensor[], counts: readonly number[]): Selection {
  const positions = ranks.map((each, i) => positionsOf(op, each, counts[i]));
  let { x, dim } = selection;
  const arrays = selection.arrays.flatMap((array) => {
    const sizes = isMask(array) ? array.layout.shape : [];
    const index = isMask(array) ? (positions.shift() as Tensor) : array;
    // Dims that merge into one spare the divisions.
    const indices = sizes.length > 1 && !x.isContiguous() ? unravel(index, sizes) : [index];
    if (sizes.length > indices.length) x = x.flatten(dim, dim + sizes.length - 1);
    dim += indices.length;
    return indices;
  });
  return { x, dim: selection.dim, arrays };
}

/** The ranks and the number of marks of each mask among `specs`. It refuses a mask that cannot be read at once. */
function countedNow(call: Call, specs: readonly unknown[], remedy: string): [ranks: Tensor[], counts: number[]] {
  const ranks = specs.filter(isMask).map((mask) => {
    if (isTracing()) call.refuse("a traced function cannot read a mask; use where, or pass indices");
    if (mask.storage.device.synchronous) return ranksOf(mask);
    return call.refuse(`backend ${show(mask.backend)} cannot read a mask synchronously; ${remedy}`);
  });
  return [ranks, ranks.map((each) => countMarks(call.op, each))];
}

/** The specs that select the same cells of a tensor like the view. */
const specsOf = (dim: number, arrays: readonly Tensor[]): IndexSpec[] => [...Array(dim).fill(":"), ...arrays];

const READ_RULES: GradientRules<Selection> = {
  x:
    ({ dim, arrays, shapes }) =>
    (grad) =>
      indexPut_(filled("index", shapes.x, grad.dtype, 0), specsOf(dim, arrays), grad, { accumulate: true }),
};

function read(call: Call, selection: Selection): Tensor {
  const { x, dim, arrays } = selection;
  if (arrays.length === 0) return x.view(x.layout.shape);
  if (x.isComplex()) return complex(read(call, { x: real(x), dim, arrays }), read(call, { x: imag(x), dim, arrays }));
  const result = new Lookup(call, x, dim, arrays).read(x);
  if (x.requiresGrad) recordRules(call.op, READ_RULES, selection, result);
  return result;
}

/** Specs as they are given. Each is checked once `x` is known. */
const specs = arg.parser<readonly unknown[]>("an array with a spec for each dim", Array.isArray);

/** The specs' tensors, if there are some and no plain array. Only then can a call be replayed. */
function tensorsAlone(specs: readonly unknown[]): Tensor[] | undefined {
  const arrays = specs.filter((spec) => typeof spec === "object" && spec !== null);
  return arrays.length > 0 && arrays.every((array) => array instanceof Tensor) ? arrays : undefined;
}

/** What is left of {@link index} once the marks are counted. It reads no values, so it can be replayed. */
const indexAt: (x: Tensor, specs: unknown[], ranks: Tensor[], counts: number[]) => Tensor = operation({
  name: "index",
  positional: { x: arg.anyTensor, specs, ranks: arg.tensors, counts: arg.integers },
  fuse: ({ x }) => areSmall([x]),
  run: ({ x, specs, ranks, counts }, call) => read(call, unmasked(call.op, select(call, x, specs), ranks, counts)),
});

/**
 * NumPy's `x[...specs]`. Integers, slices and `null` give a view; any array or tensor among the specs makes it a copy.
 * Arrays of indices broadcast together. A mask of rank `k` replaces the next `k` dims of `x` with one dim, which holds
 * the cells where the mask is true.
 *
 * @example
 * ```ts
 * const x = sw.arange(6).reshape([2, 3]);
 * console.log(sw.index(x, "::-1", [0, 2]).toArray()); // [[3, 5], [0, 2]]
 * console.log(x.index([0, 1], [2, 0]).toArray()); // [2, 3]
 * console.log(x.index(x.gt(3)).toArray()); // [4, 5]
 * ```
 * @throws {@link TensorError} if an index is out of range, arrays do not broadcast, or a mask does not have the shape
 * of its dims. A mask is also refused while a function is traced, as under `vmap`, and on an asynchronous backend,
 * where {@link indexAsync} takes it.
 * @category Indexing
 */
export const index: <D extends DType>(x: Tensor<D>, ...specs: IndexSpec[]) => Tensor<D> = operation({
  name: "index",
  positional: { x: arg.anyTensor, specs },
  variadic: true,
  fuse: ({ specs }) => tensorsAlone(specs)?.every((array) => !isMask(array) && areSmall([array])) ?? false,
  run({ x, specs: given }, call) {
    const specs = withTensors(call, x, given);
    const [ranks, counts] = countedNow(call, specs, "use await indexAsync");
    return ranks.length > 0 ? indexAt(x, specs, ranks, counts) : read(call, select(call, x, specs));
  },
});

/**
 * Like {@link index}, but takes masks on any backend. It returns a promise, because the result's shape depends on the
 * masks. Later writes to `x` or to the masks do not change the result.
 *
 * @example
 * ```ts
 * const x = sw.arange(6).reshape([3, 2]);
 * console.log((await sw.indexAsync(x, [true, false, true])).toArray()); // [[0, 1], [4, 5]]
 * ```
 * @throws {@link TensorError} in the same cases as `index`, and while a function is traced, as under `vmap`.
 * @category Indexing
 */
export const indexAsync: <D extends DType>(x: Tensor<D>, ...specs: IndexSpec[]) => Promise<Tensor<D>> = published(
  { name: "indexAsync", parameters: ["x", "specs"], variadic: true, differentiable: true },
  async (whole: unknown, ...given: unknown[]) => {
    const call = new Call("indexAsync");
    let dim = 0;
    return whenCounted(
      call.op,
      () => {
        const x = arg.anyTensor(call.op, "x", whole);
        const selection = select(call, x, withTensors(call, x, given));
        dim = selection.dim;
        return [selection.arrays.filter(isMask).map((mask) => ranksOf(mask)), [selection.x, ...selection.arrays]];
      },
      (ranks, counts, [x, ...arrays]) => read(call, unmasked(call.op, { x, dim, arrays }, ranks, counts)),
    );
  },
);

/** `values` without leading dims of size 1 that `shape` lacks. They must then broadcast to it. */
function fitted(call: Call, values: Operand, shape: Shape): Operand {
  if (!(values instanceof Tensor)) return values;
  if (values.ndim > shape.length && values.size(0) === 1) return fitted(call, values.squeeze(0), shape);
  if (broadcastsTo(values.layout.shape, shape)) return values;
  return call.refuse(`values of shape ${show(values.shape)} do not broadcast to ${show(shape)}; reshape them`);
}

/** Which value each cell would take if it were marked. Input 1 is the number of marks, which must be scalar 0. */
const numbering = memoize((): MapProgram => {
  const count = scalar(0, "int32");
  const values = [load(0, "int32").min(count).sub(1).max(0).guard(load(1, "int32").eq(count))];
  return defineProgram({ kind: "map", inputs: ["int32", "int32"], outputs: ["int32"], values });
});

/** Writes under a lone mask without reading it back: each cell chooses between its own value and a new one. */
function writeUnder(call: Call, { x, dim, arrays: [mask] }: Selection, given: Operand, accumulate: boolean): void {
  const { shape } = x.layout;
  const sizes = shape.slice(dim, dim + (mask.ndim || 1));
  const after = shape.slice(dim + sizes.length);
  const fromEnd = -1 - after.length;
  const count = (given instanceof Tensor && given.shape.at(fromEnd)) ?? 1;
  let values = fitted(call, given, [...shape.slice(0, dim), Number(count), ...after]);
  if (values instanceof Tensor && values.ndim > after.length) {
    if (count === 1) {
      values = values.unflatten(
        fromEnd,
        sizes.map(() => 1),
      );
    } else {
      const ranks = ranksOf(mask);
      const places = call.empty(ranks.layout.shape, "int32");
      const fault = `there are ${count} values, but the mask selects a different number of cells; give that many, or one`;
      if (mask.numel === 0 && count !== 0) call.refuse(fault);
      call.launch({
        program: numbering(),
        shape: ranks.layout.shape,
        inputs: [operandOf(ranks), operandOf(ranks.slice("-1:"), ranks.layout.shape)],
        outputs: [operandOf(places)],
        scalars: [Number(count)],
        faults: [fault],
      });
      values = count === 0 ? x : values.indexSelect(fromEnd, places).unflatten(fromEnd, sizes);
    }
  }
  where(mask.view([...sizes, ...after.map(() => 1)]), accumulate ? x.add(values) : values, x, { out: x });
}

const WRITE_RULES: GradientRules<Selection & { values: Operand; accumulate: boolean }> = {
  x:
    ({ dim, arrays, accumulate }) =>
    (grad) =>
      accumulate ? grad : indexPut(grad, specsOf(dim, arrays), 0),
  values:
    ({ dim, arrays }) =>
    (grad) =>
      index(grad, ...specsOf(dim, arrays)),
};

function writeAt(call: Call, selection: Selection, given: Operand, accumulate: boolean, inPlace: boolean): void {
  const { x, dim, arrays } = selection;
  const lookup = new Lookup(call, x, dim, arrays);
  const values = fitted(call, given, lookup.shape);
  checkWritable(call.op, x);
  // A fault must leave the target as it was.
  if (inPlace && x.storage.device.synchronous) lookup.check(x);
  const result = call.tracked ? call.editable(x) : x;
  lookup.write(result, values, accumulate);
  if (!call.tracked) return;
  recordRules(call.op, WRITE_RULES, { ...selection, values, accumulate }, result);
  deliver(call.op, x, result);
}

/** What is to be written to `x`, in its dtype. */
function valuesFor(op: string, x: Tensor, values: unknown): Operand {
  if (isScalar(values))
    return x.dtype === "bool" ? elementOf(op, values, "bool") === 1 : elementOf(op, values, x.dtype);
  if (!(values instanceof Tensor)) return beside(op, x, values, x.dtype);
  checkHolds(op, x.dtype, values.check(op).dtype);
  return values.dtype === x.dtype ? values : values.astype(x.dtype);
}

/**
 * The options of {@link indexPut}.
 * @category Options
 */
export interface IndexPutOptions {
  /** Whether the values are added to the cells, once for each time that a cell is named. */
  readonly accumulate?: boolean | undefined;
}

/** @inline */
export type IndexPut = <D extends DType>(
  x: Tensor<D>,
  specs: readonly IndexSpec[],
  values: Tensor | TensorData,
  options?: IndexPutOptions,
) => Tensor<D>;

function putting(name: string, inPlace: boolean): IndexPut {
  return operation({
    name,
    positional: { x: arg.tensor, specs, values: arg.parser("given", (value) => value !== undefined) },
    options: { accumulate: arg.optional(arg.flag, false) },
    fuse({ x, specs, values }) {
      const arrays = isScalar(values) || values instanceof Tensor ? tensorsAlone(specs) : undefined;
      // Under a lone mask, the copy and the choice become one kernel.
      if (arrays?.some(isMask)) return arrays.length === 1;
      return arrays !== undefined && areSmall([x, ...arrays]);
    },
    run({ x, specs, values: given, accumulate }, call) {
      const values = valuesFor(name, x, given);
      const target = inPlace ? x : x.clone();
      const selection = select(call, target, withTensors(call, x, specs));
      const { x: cells, arrays } = selection;
      if (arrays.length === 0) cells[accumulate ? "add_" : "copy_"](fitted(call, values, cells.layout.shape));
      else if (arrays.length === 1 && isMask(arrays[0])) writeUnder(call, selection, values, accumulate);
      else {
        const counted = countedNow(call, arrays, "pass the indices of nonzero");
        writeAt(call, unmasked(name, selection, ...counted), values, accumulate, inPlace);
      }
      return target;
    },
  });
}

/**
 * A copy of `x` with `values` written at `specs`. {@link indexPut_} does the same in place.
 *
 * @example
 * ```ts
 * console.log(sw.indexPut(sw.zeros([3]), [[2, 2, 0]], 1, { accumulate: true }).toArray()); // [1, 0, 2]
 * ```
 * @throws {@link TensorError} in the same cases as `indexPut_`.
 * @category Indexing
 */
export const indexPut: IndexPut = putting("indexPut", false);

/**
 * NumPy's `x[...specs] = values`, which returns `x`. The values broadcast to the shape that {@link index} gives. If a
 * cell is written more than once, the last write wins; on a GPU, any of them may.
 *
 * @example
 * ```ts
 * const x = sw.arange(6).reshape([2, 3]);
 * sw.indexPut_(x, [":", [0, 2]], [7, 8]);
 * console.log(x.indexPut_([x.lt(5)], 0).toArray()); // [[7, 0, 8], [7, 0, 8]]
 * ```
 * @throws {@link TensorError} if the specs do not suit `x`, or the values do not fit its dtype or do not broadcast. A
 * mask beside another array is also refused while a function is traced, and on an asynchronous backend.
 * @category Indexing
 */
export const indexPut_: IndexPut = putting("indexPut_", true);
