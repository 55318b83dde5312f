// The types of the results of `stridewise/fft`.

import * as sw from "stridewise";
import * as ft from "stridewise/fft";
import { expectTypeOf } from "vitest";
import { dtypeOf, plain } from "./support.js";

const single = sw.ones([8]);
const double = sw.ones([8], { dtype: "float64" });
const whole = sw.ones([8], { dtype: "int16" });

expectTypeOf(dtypeOf(ft.fft(single))).toEqualTypeOf<"complex64">();
expectTypeOf(dtypeOf(ft.rfft2(whole, { s: [2, 2] }))).toEqualTypeOf<"complex64">();
expectTypeOf(dtypeOf(ft.ihfft(double, 0, { norm: "ortho" }))).toEqualTypeOf<"complex128">();
expectTypeOf(dtypeOf(ft.irfft(ft.rfft(double)))).toEqualTypeOf<"float64">();
expectTypeOf(dtypeOf(ft.hfftn(ft.fftshift(ft.fft(single))))).toEqualTypeOf<"float32">();
expectTypeOf(dtypeOf(ft.fft(plain))).toEqualTypeOf<"complex64" | "complex128">();

expectTypeOf(dtypeOf(ft.dct(whole))).toEqualTypeOf<"float32">();
expectTypeOf(dtypeOf(ft.idct(ft.fft(double), { type: 4 }))).toEqualTypeOf<"complex128">();
expectTypeOf(dtypeOf(ft.fftconvolve(single, double))).toEqualTypeOf<"float64">();
expectTypeOf(dtypeOf(ft.fftconvolve(ft.fft(single), whole, { mode: "same" }))).toEqualTypeOf<"complex64">();

expectTypeOf(dtypeOf(ft.hannWindow(8))).toEqualTypeOf<"float32">();
expectTypeOf(dtypeOf(ft.rfftfreq(8, { dtype: "float64" }))).toEqualTypeOf<"float64">();
expectTypeOf(dtypeOf(ft.stft(single, 4))).toEqualTypeOf<"complex64">();
expectTypeOf(dtypeOf(ft.stft(single, 8, { window: double }))).toEqualTypeOf<"complex128">();
expectTypeOf(dtypeOf(ft.stft(single, 4, { returnComplex: false }))).toEqualTypeOf<"float32">();
expectTypeOf(dtypeOf(ft.istft(ft.stft(double, 4), 4))).toEqualTypeOf<"float64">();
expectTypeOf(dtypeOf(ft.istft(ft.stft(single, 4), 4, { returnComplex: true }))).toEqualTypeOf<"complex64">();
ft.istft(plain, 4);
// @ts-expect-error A real tensor is no spectrogram.
ft.istft(single, 4);
