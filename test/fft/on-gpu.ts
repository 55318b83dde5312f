// Holds the three transforms on webgpu to the float64 DFT of the host.

import { expect } from "vitest";
import type { Kind } from "../../src/fft/kinds.js";
import { complexToComplex, halfToReal, realToHalf } from "../../src/fft/transforms.js";
import type { Tensor } from "../../src/index.js";
import * as sw from "../../src/index.js";

export const KINDS: Kind[] = ["complex", "toHalf", "fromHalf"];

interface Case {
  /** That of the signal. */
  shape: number[];
  dims?: number[];
  inverse?: boolean;
  /** Gives the same values in another layout. */
  arrange?: (x: Tensor) => Tensor;
}

/** The error must grow no faster than the logarithm of the length, in each cell, as a share of the cells' usual size. */
export async function expectLikeDft(kind: Kind, { shape, dims = [shape.length - 1], inverse = false, arrange }: Case) {
  const halved = dims[dims.length - 1];
  const length = shape[halved];
  const direction = { inverse, scale: 0.75 };
  const [compute, given] = (
    {
      complex: [(x: Tensor) => complexToComplex(x, dims, direction), [2, ...shape]],
      toHalf: [(x: Tensor) => realToHalf(x, dims, direction), shape],
      fromHalf: [(x: Tensor) => halfToReal(x, dims, length, direction), [2, ...shape.with(halved, (length >> 1) + 1)]],
    } as const
  )[kind];
  const x = sw.randn(given, { seed: length, backend: "wasm" });
  const exact = compute(await x.astype("float64").to("cpu"));
  const there = await x.to("webgpu");
  const got = compute(arrange?.(there) ?? there);
  expect(got.shape).toEqual(exact.shape);
  const [wanted, found] = [await exact.to("wasm"), await got.to("wasm")];
  const error = Number(wanted.sub(found).abs().amax().div(wanted.square().mean().sqrt()).item());
  const levels = dims.reduce((sum, dim) => sum + Math.log2(shape[dim]), 2);
  expect(error, `${kind} of [${shape}] along [${dims}]`).toBeLessThan(2 * levels * 2 ** -23);
}
