import { describe, it } from "vitest";
import { castForStore } from "../../src/kernels/conversions.js";
import type { DType, Expr } from "../../src/plugin.js";
import { defineProgram, load } from "../../src/plugin.js";
import type { Random } from "./kit.js";
import { ALL_DTYPES, below, EDGE_SIZES, expectLikeReference, forSeeds, operandOf, pick, seeded } from "./kit.js";

const mapOf = (inputs: DType[], outputs: DType[], values: Expr[]) =>
  defineProgram({ kind: "map", inputs, outputs, values });

function shapeOf(random: Random, most = 3000) {
  const shape: number[] = [];
  for (let rank = below(random, 6); rank > 0; rank--) {
    const size = random() < 0.5 ? 1 + below(random, 5) : pick(random, EDGE_SIZES);
    if (shape.reduce((cells, n) => cells * n, size) <= most) shape.push(size);
  }
  return shape;
}

describe("map on wasm", () => {
  it("adds on random layouts", () => {
    forSeeds(200, (random) => {
      const dtype = pick(random, ["float32", "float64", "uint8", "int16"] as const);
      const shape = shapeOf(random);
      expectLikeReference({
        program: mapOf([dtype, dtype], [dtype], [load(0, dtype).add(load(1, dtype))]),
        shape,
        inputs: [0, 1].map(() => operandOf(dtype, shape, random, { layout: "broadcast" })),
        outputs: [operandOf(dtype, shape, random)],
      });
    });
  });

  it.each(ALL_DTYPES)("casts %s to every dtype", (from) => {
    const random = seeded(1);
    for (const to of ALL_DTYPES) {
      expectLikeReference({
        program: mapOf([from], [to], [castForStore(load(0, from), to)]),
        shape: [303],
        inputs: [operandOf(from, [303], random, { layout: "dense" })],
        outputs: [operandOf(to, [303], random, { layout: "dense" })],
      });
    }
  });
});
