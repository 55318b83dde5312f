// The three transforms on views, under every transform, and against finite differences.

import { describe, it } from "vitest";
import { complexToComplex, halfToReal, realToHalf } from "../../src/fft/transforms.js";
import type { Tensor } from "../../src/index.js";
import * as sw from "../../src/index.js";
import { operationTests } from "../../src/testing/index.js";

const forward = { inverse: false, scale: 0.5 };
const inverse = { inverse: true, scale: 0.25 };

const CASES: [string, (x: Tensor) => Tensor, number[][]][] = [
  [
    "complex, last dim",
    (x) => complexToComplex(x, [1], forward),
    [
      [2, 2, 3],
      [2, 5, 24],
    ],
  ],
  [
    "complex, two dims",
    (x) => complexToComplex(x, [2, 0], inverse),
    [
      [2, 2, 1, 3],
      [2, 6, 5, 20],
    ],
  ],
  [
    "to half, first dim",
    (x) => realToHalf(x, [0], inverse),
    [
      [4, 2],
      [15, 9],
      [2, 3],
      [1, 2],
    ],
  ],
  [
    "to half, two dims",
    (x) => realToHalf(x, [0, 1], forward),
    [
      [2, 5],
      [12, 40],
    ],
  ],
  [
    "from half, odd",
    (x) => halfToReal(x, [1], 2 * x.size(2) - 1, forward),
    [
      [2, 2, 3],
      [2, 7, 11],
      [2, 3, 1],
    ],
  ],
  [
    "from half, two dims",
    (x) => halfToReal(x, [1, 0], 2 * x.size(1) - 2, inverse),
    [
      [2, 3, 2],
      [2, 17, 6],
    ],
  ],
];

describe.each(CASES)("%s", (_, fn, shapes) => {
  const samples = () => shapes.map((shape) => [sw.randn(shape, { seed: shape[1] })]);
  for (const { name, run } of operationTests(fn, { samples, backends: ["wasm"] })) it(name, run);
});
