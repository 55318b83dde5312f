// The dtypes of results.

import * as sw from "stridewise";
import { expectTypeOf } from "vitest";
import { dtypeOf, plain } from "./support.js";

const single = sw.tensor([[1, 2]]);
const double = sw.tensor(new Float64Array(2));
const whole = sw.zeros([2], { dtype: "int32" });
const truth = sw.tensor([true]);

// Reading
expectTypeOf(single.data()).toEqualTypeOf<Promise<Float32Array>>();
expectTypeOf(double.T.slice("1:").dataSync()).toEqualTypeOf<Float64Array>();
expectTypeOf(single.astype("bfloat16").dataSync()).toEqualTypeOf<Float32Array>();
expectTypeOf(sw.tensor([1n]).dataSync()).toEqualTypeOf<BigInt64Array>();
expectTypeOf(sw.tensor([[]]).dataSync()).toEqualTypeOf<Float32Array>();
expectTypeOf(plain.dataSync()).toEqualTypeOf<sw.DataArrays[sw.DType]>();
expectTypeOf(single.gt(0).any().item()).toEqualTypeOf<boolean>();
expectTypeOf(single.mm(single.T).add(1).relu().softmax(1).mean().dataSync()).toEqualTypeOf<Float32Array>();
expectTypeOf([...whole].map(dtypeOf)).toEqualTypeOf<"int32"[]>();

// Promotion, where the types decide it
expectTypeOf(dtypeOf(sw.add(2, double))).toEqualTypeOf<"float64">();
expectTypeOf(dtypeOf(whole.mul(whole))).toEqualTypeOf<"int32">();
expectTypeOf(dtypeOf(whole.mul(double))).toEqualTypeOf<"float64">();
expectTypeOf(dtypeOf(single.clamp(0))).toEqualTypeOf<"float32">();
expectTypeOf(dtypeOf(single.clamp(undefined, 1))).toEqualTypeOf<"float32">();
expectTypeOf(dtypeOf(sw.clamp(whole, whole, undefined))).toEqualTypeOf<"int32">();
expectTypeOf(dtypeOf(single.where(truth, 0))).toEqualTypeOf<"float32">();
expectTypeOf(dtypeOf(whole.exp())).toEqualTypeOf<"float32">();
expectTypeOf(dtypeOf(double.exp())).toEqualTypeOf<"float64">();
expectTypeOf(dtypeOf(truth.sum())).toEqualTypeOf<"int64">();
expectTypeOf(dtypeOf(double.cumsum(0))).toEqualTypeOf<"float64">();
expectTypeOf(dtypeOf(sw.cat([whole, double]))).toEqualTypeOf<"float64">();
expectTypeOf(dtypeOf(sw.stack(whole.unbind()))).toEqualTypeOf<"int32">();
expectTypeOf(dtypeOf(sw.einsum("ij,j", single, whole))).toEqualTypeOf<"float32">();
expectTypeOf(dtypeOf(single.conv1d(single, { padding: 1 }))).toEqualTypeOf<"float32">();
expectTypeOf(dtypeOf(whole.bincount())).toEqualTypeOf<"int64">();

// Where a rank, a value or an unknown dtype decides, all that may result
expectTypeOf(dtypeOf(single.add(double))).toEqualTypeOf<"float32" | "float64">();
expectTypeOf(dtypeOf(single.astype("float16").add(single.astype("bfloat16")))).toEqualTypeOf<
  "float16" | "bfloat16" | "float32"
>();
expectTypeOf(dtypeOf(whole.add(truth))).toEqualTypeOf<sw.DType>();
expectTypeOf(dtypeOf(whole.add(plain))).toEqualTypeOf<sw.DType>();
expectTypeOf(dtypeOf(whole.mul(0.5))).toEqualTypeOf<sw.DType>();
expectTypeOf(dtypeOf(whole.div(whole))).toEqualTypeOf<sw.DType>();
expectTypeOf(dtypeOf(truth.square())).toEqualTypeOf<sw.DType>();
expectTypeOf(dtypeOf(single.add(plain))).toEqualTypeOf<sw.DType>();
expectTypeOf(dtypeOf(plain.sum())).toEqualTypeOf<sw.DType>();
expectTypeOf(dtypeOf(single.conv1d(single, { bias: double }))).toEqualTypeOf<"float32" | "float64">();

// An operand of which nothing is known need not be complex.
declare const operand: sw.AnyOperand;
expectTypeOf(dtypeOf(single.add(operand))).toEqualTypeOf<sw.DType>();
expectTypeOf(dtypeOf(sw.exp(operand))).toEqualTypeOf<sw.DType>();
expectTypeOf(single.mul(JSON.parse("2")).item()).toEqualTypeOf<number>();
expectTypeOf(single.diff({ prepend: undefined }).get(0)).toEqualTypeOf<number>();

// Options and targets
expectTypeOf(dtypeOf(whole.mean({ dtype: "float64" }))).toEqualTypeOf<"float64">();
expectTypeOf(dtypeOf(single.add(1, { out: double }))).toEqualTypeOf<"float64">();
expectTypeOf(dtypeOf(single.lt(1, { out: whole }))).toEqualTypeOf<"int32">();
expectTypeOf(dtypeOf(double.add_(single, { alpha: 2 }))).toEqualTypeOf<"float64">();
expectTypeOf(dtypeOf(sw.oneHot([0], 2, { dtype: "uint8" }))).toEqualTypeOf<"uint8">();

// Results that follow from which arguments there are
expectTypeOf(dtypeOf(sw.max(double))).toEqualTypeOf<"float64">();
expectTypeOf(dtypeOf(double.median({ keepdim: true }))).toEqualTypeOf<"float64">();
expectTypeOf(dtypeOf(sw.max(double, 0).values)).toEqualTypeOf<"float64">();
expectTypeOf(dtypeOf(double.min(0).indices)).toEqualTypeOf<"int32">();
expectTypeOf(dtypeOf(double.topk(1).values)).toEqualTypeOf<"float64">();
expectTypeOf(dtypeOf(await single.nonzero())).toEqualTypeOf<"int32">();

// A plain tensor can be assigned to and from any other.
expectTypeOf(single.exp()).toExtend<sw.Tensor>();
expectTypeOf(plain).toExtend<sw.Tensor<"int8">>();

// @ts-expect-error The result is float32, whatever is asked of it.
single.exp() satisfies sw.Tensor<"int32">;
// @ts-expect-error Without a dim there are no indices.
single.max().indices;
// @ts-expect-error There is no such option.
single.sum(0, { keepDims: true });
// @ts-expect-error In place, the target is the tensor itself.
single.add_(1, { out: single });
// @ts-expect-error There is no such mode.
single.pad([1, 1], { mode: "wrap" });
// @ts-expect-error A comparison has no form in place.
single.eq_(1);
