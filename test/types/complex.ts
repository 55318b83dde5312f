// The types of complex tensors.

import * as sw from "stridewise";
import { expectTypeOf } from "vitest";
import { double, dtypeOf, plain, single, truth, whole } from "./support.js";

const I = { re: 0, im: 1 };
const z = sw.tensor([I]);
const wide = sw.zeros([1], { dtype: "complex128" });

// Making them
expectTypeOf(dtypeOf(z)).toEqualTypeOf<"complex64">();
expectTypeOf(dtypeOf(sw.complex(1, 2))).toEqualTypeOf<"complex64">();
expectTypeOf(dtypeOf(sw.complex(double, 0))).toEqualTypeOf<"complex128">();
expectTypeOf(dtypeOf(sw.polar(whole, single))).toEqualTypeOf<"complex64">();
expectTypeOf(dtypeOf(sw.viewAsComplex(double))).toEqualTypeOf<"complex128">();
expectTypeOf(dtypeOf(sw.complex(plain, plain))).toEqualTypeOf<sw.ComplexDType>();

// Promotion
expectTypeOf(dtypeOf(z.mul(single))).toEqualTypeOf<"complex64">();
expectTypeOf(dtypeOf(double.mm(wide))).toEqualTypeOf<"complex128">();
expectTypeOf(dtypeOf(wide.mul(whole).add(0.5).exp().sum())).toEqualTypeOf<"complex128">();
expectTypeOf(dtypeOf(sw.cat([single, z]).diff())).toEqualTypeOf<"complex64">();
// A `float64` of rank 0 does not widen a `complex64` that has dims.
expectTypeOf(dtypeOf(z.mul(double))).toEqualTypeOf<sw.ComplexDType>();
expectTypeOf(dtypeOf(z.mul(wide))).toEqualTypeOf<sw.ComplexDType>();
expectTypeOf(dtypeOf(z.mul(plain))).toEqualTypeOf<sw.ComplexDType>();

// Plain complex values
expectTypeOf(dtypeOf(single.mul(I))).toEqualTypeOf<"complex64">();
expectTypeOf(dtypeOf(double.mul(I))).toEqualTypeOf<"complex128">();
expectTypeOf(dtypeOf(whole.mul(I))).toEqualTypeOf<"complex64">();
expectTypeOf(dtypeOf(wide.pow(I))).toEqualTypeOf<"complex128">();
expectTypeOf(dtypeOf(sw.exp(I))).toEqualTypeOf<"complex64">();
expectTypeOf(dtypeOf(plain.mul(I))).toEqualTypeOf<sw.ComplexDType>();
expectTypeOf(dtypeOf(double.where(truth, I))).toEqualTypeOf<"complex128">();
expectTypeOf(dtypeOf(single.convolve([I, 2]))).toEqualTypeOf<"complex64">();
z.add_(I, { alpha: I }).fill_(I).copy_(I).set(0, I).maskedFill(truth, I).scatter(0, [0], I).indexFill(0, [0], I);
z.pad([1, 1], { value: I }).addmm(z, z, { alpha: I, beta: I }).addcmul(I, z, { value: I }).diff({ prepend: I });
z.eq(I).logicalAnd(z.isclose(I));

// Real results
for (const part of [z.abs(), z.angle(), z.real(), z.imag(), z.viewAsReal(), z.norm(), z.var(), sw.std(z, 0)])
  expectTypeOf(dtypeOf(part)).toEqualTypeOf<"float32">();
for (const part of [wide.abs(), sw.angle(wide), sw.real(wide), wide.norm(), sw.var(wide), double.abs(), double.angle()])
  expectTypeOf(dtypeOf(part)).toEqualTypeOf<"float64">();
expectTypeOf(dtypeOf(whole.abs())).toEqualTypeOf<"int32">();
expectTypeOf(dtypeOf(whole.angle())).toEqualTypeOf<"float32">();
expectTypeOf(plain.abs().norm().item()).toEqualTypeOf<number>();

// Reading
expectTypeOf(z.item()).toEqualTypeOf<sw.Complex>();
expectTypeOf(z.mul(plain).get(0)).toEqualTypeOf<sw.Complex>();
expectTypeOf(wide.toArray()).toEqualTypeOf<sw.Nested<sw.Complex>>();
expectTypeOf(z.dataSync()).toEqualTypeOf<Float32Array>();
expectTypeOf(wide.data()).toEqualTypeOf<Promise<Float64Array>>();

// @ts-expect-error The parts must be real.
sw.complex(I, 0);
// @ts-expect-error A complex number is no index.
single.index(I);
// @ts-expect-error Its cells are no numbers.
z.toArray<number[]>();
