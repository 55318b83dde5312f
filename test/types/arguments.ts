// Which tensors may be indices and masks, and results that are used without a cast.

import * as sw from "stridewise";
import * as nn from "stridewise/nn";
import { expectTypeOf } from "vitest";
import { double, dtypeOf, plain, single, truth, whole } from "./support.js";

// Indices and masks of the right dtype, or of one that is not known
for (const index of [whole, plain, whole.add(1), single.argmax(), truth.sum()] as const) single.gather(0, index);
single.where(plain, 0).where(true, 0).maskedFill(plain, 0).maskedFill(single.gt(0), 0);
single.index(truth, whole, plain, whole.astype("uint8"), [true], [0]);
whole.astype("uint8").oneHot().bincount();
plain.oneHot();
single.crossEntropy(whole).crossEntropy(single);
nn.nllLoss(single, whole.astype("uint8"));

// @ts-expect-error Floats are no indices.
single.gather(0, single);
// @ts-expect-error
sw.indexSelect(single, 0, sw.tensor([0, 1]));
// @ts-expect-error
single.scatter_(0, double, 1);
// @ts-expect-error
single.take(sw.arange(2));
// @ts-expect-error
single.index(":", single);
// @ts-expect-error
single.indexPut_([single], 0);
// @ts-expect-error
single.oneHot(3);
// @ts-expect-error
sw.bincount(single);
// @ts-expect-error
nn.embedding(single, single);
// @ts-expect-error
nn.nllLoss(single, single);
// @ts-expect-error A mask is boolean.
single.maskedFill(single, 0);
// @ts-expect-error
single.maskedSelect(whole);
// @ts-expect-error
single.maskedScatter(single, single);
// @ts-expect-error
sw.where(single, 1, 0);
// @ts-expect-error
single.where(single, 0);

// Pieces whose number is written in the call
const [q, k, v] = single.chunk(3, -1);
const [head, tail] = sw.split(double, [1, 2]);
const [rows, columns] = sw.meshgrid([whole, whole]);
const [left, right] = sw.broadcastTensors([single, truth]);
expectTypeOf(dtypeOf(q.mm(k).mm(v))).toEqualTypeOf<"float32">();
expectTypeOf(dtypeOf(head.add(tail))).toEqualTypeOf<"float64">();
expectTypeOf(dtypeOf(rows.add(columns))).toEqualTypeOf<"int32">();
expectTypeOf(dtypeOf(left.maskedFill(right, 0))).toEqualTypeOf<"float32">();
for (const pieces of [single.chunk(plain.numel), single.chunk(1000), single.split(2), single.split(plain.shape)])
  expectTypeOf(dtypeOf(sw.cat(pieces))).toEqualTypeOf<"float32">();

// Nested arrays, whose depth the caller states
export const matrix: number[][] = single.toArray();
export const flags: boolean[] = await truth.toArrayAsync();
export const asBefore = plain.toArray() as number[];
expectTypeOf(single.toArray<number[]>().map(Math.abs)).toEqualTypeOf<number[]>();
expectTypeOf(single.toArray()).toEqualTypeOf<sw.Nested<number>>();
sw.tensor(single.toArray());
// @ts-expect-error The cells are booleans.
export const wrong: number[] = truth.toArray();

// A method that is chosen at run time
declare const name: "add" | "maximum";
single[name](single);
