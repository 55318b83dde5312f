// Functions that are generic in dtype.

import * as sw from "stridewise";
import * as fft from "stridewise/fft";
import * as linalg from "stridewise/linalg";
import * as nn from "stridewise/nn";
import { dtypeOf, plain, single, truth, whole } from "./support.js";

type Of<D extends sw.DType> = sw.Tensor<D>;

export const squared = <D extends "float32" | "float64">(t: Of<D>): Of<D> => t.mm(t);

export function methods<D extends "float32" | "float64">(t: Of<D>): Of<D>[] {
  return [
    ...[t.neg(), t.abs(), t.exp(), t.square(), t.gelu(), t.round(), t.clamp(0, 1), t.clamp(undefined, t)],
    ...[t.add(t), t.mul(2), t.div(t), t.pow(0.5), t.atan2(t), t.lerp(t, 0.5), t.addcmul(t, t)],
    ...[t.mul(truth), t.div(whole), t.add(single), t.add(plain), t.where(truth, 0), t.maskedFill(truth, 0)],
    ...[t.sum(), t.mean(0), t.amax(), t.cumsum(0), t.logsumexp(), t.var(), t.norm(), t.quantile(0.5), t.diff()],
    ...[t.matmul(t), t.baddbmm(t, t), t.conv2d(t, { bias: t }), t.cdist(t), t.kron(t), t.convolve([1, 2]), t.trace()],
    ...[
      t.max(0).values,
      t.histogram().hist,
      t.chunk(2)[1],
      t.add_(1),
      t.real(),
      fft.dct(t),
      fft.irfft(t),
      fft.fftconvolve(t, t),
    ],
  ];
}

export function functions<D extends sw.FloatDType>(t: Of<D>): Of<D>[] {
  return [
    ...[sw.exp(t), sw.sub(1, t), sw.where(truth, 0, t), sw.mm(t, t), sw.sum(t), sw.std(t), sw.zerosLike(t)],
    ...[sw.cat([t, t]), sw.stack(t.unbind()), sw.einsum("ij,jk", t, t), sw.add(t, t, { out: t })],
    ...[linalg.solve(t, t), linalg.inv(t), linalg.qr(t).Q, linalg.svd(t).S, linalg.matrixPower(t, 2)],
    ...[nn.elu(t), nn.linear(t, t), nn.rmsNorm(t, [2]), nn.conv3d(t, t), nn.mseLoss(t, t)],
  ];
}

export function chain<D extends sw.FloatDType>(t: Of<D>): Of<D> {
  const scores = t.mm(t.T).div(8).mul(truth).add(single).softmax(-1).mm(t).add(t).relu().mul(0.5).sub(t.mean()).exp();
  return scores.mul(t).add(scores).tanh().mm(scores).div(whole).add(t).sqrt().mul(scores).abs().neg().sum(0).mul(t);
}

export function complexOnes<D extends sw.ComplexDType>(z: Of<D>): Of<D>[] {
  return [
    z.mm(z.mH),
    z.exp().sum(),
    z.mul({ re: 0, im: 1 }),
    z.mul(single),
    z.div(z.abs()),
    z.add(plain),
    fft.ifft(fft.fft(z)),
  ];
}

export function realOrComplex<D extends "float64" | "complex128">(t: Of<D>): Of<D> {
  return t.mm(t.mH).exp().mul(t).add(1).sum();
}

export function integers<D extends sw.IntegerDType>(t: Of<D>): Of<D>[] {
  return [t.neg(), t.add(t), t.mm(t).remainder(t).neg().abs(), t.amax(), sw.cat([t, t])];
}

export function anyDtype<D extends sw.DType>(t: Of<D>): Of<D>[] {
  return [t.neg(), t.mul(t).add(t).neg().sub(t), t.mm(t), t.where(truth, t), sw.stack([t, t]), t.T.flip(0)];
}

/** Where the result's dtype stays open, a chain still compiles. */
export function openChain<D extends sw.DType>(t: Of<D>): sw.Tensor {
  return fft.fft(t.abs().add(t).norm(0).mul(t)).abs().add(single).sum();
}

export function reading<D extends "float32" | "float64">(t: Of<D>): [number, sw.DataArrays[D], number[][]] {
  dtypeOf(t.mm(t).add(1).exp().sum()) satisfies D;
  return [t.mm(t).sum().item() + 1, t.exp().dataSync(), t.exp().toArray()];
}

// @ts-expect-error Integers give float32.
export const notOfIntegers = <D extends sw.IntegerDType>(t: Of<D>): Of<D> => t.exp();
// @ts-expect-error A comparison gives booleans.
export const notOfBooleans = <D extends sw.FloatDType>(t: Of<D>): Of<D> => t.gt(0);
// @ts-expect-error Magnitudes are real.
export const notOfParts = <D extends sw.ComplexDType>(z: Of<D>): Of<D> => z.abs();
