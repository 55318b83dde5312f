import { describe, it } from "vitest";
import type { DType } from "../../src/plugin.js";
import { defineProgram, isFloat } from "../../src/plugin.js";
import type { Fill, Launch, Random } from "./kit.js";
import {
  ALL_DTYPES,
  anyValues,
  below,
  EDGE_SIZES,
  expectLikeReference,
  forSeeds,
  operandOf,
  pick,
  seeded,
  smallIntegers,
  startWasm,
} from "./kit.js";

/** Ways to fill a row. Some need state, so each is made anew for a launch. */
const FILLS: (() => Fill)[] = [
  () => anyValues,
  () => smallIntegers,
  () => (_, dtype) => (dtype === "bool" ? 1 : 7),
  (i = 0) =>
    (_, dtype) =>
      dtype === "bool" ? i++ % 2 : i++,
  // Clusters within clusters, which differ only in bits that the first passes ignore.
  () => (random, dtype) => {
    if (dtype === "bool") return below(random, 2);
    if (isFloat(dtype))
      return pick(random, [1, -1e4, 1e30]) * (1 + below(random, 3) * 2 ** -18 + below(random, 99) * 2 ** -50);
    return (BigInt(below(random, 3)) << 62n) + BigInt(below(random, 3) * 2 ** 30 + below(random, 99));
  },
];

function sortOf(dtype: DType, shape: number[], random: Random, wanted = shape[shape.length - 1]): Launch {
  const kept = [...shape.slice(0, -1), wanted];
  return {
    program: defineProgram({ kind: "sort", inputs: [dtype], outputs: [dtype, "int32"], descending: random() < 0.5 }),
    shape,
    inner: 1,
    inputs: [operandOf(dtype, shape, random, { layout: "broadcast", fill: pick(random, FILLS)() })],
    outputs: [operandOf(dtype, kept, random), operandOf("int32", kept, random)],
    scalars: [wanted],
  };
}

const anyDType = (random: Random) => pick(random, random() < 0.5 ? (["float32", "float64"] as const) : ALL_DTYPES);

describe("sort on wasm", () => {
  it.each(ALL_DTYPES)("sorts rows of %s on random layouts", (dtype) => {
    forSeeds(40, (random) => {
      const outer = Array.from({ length: below(random, 3) }, () => 1 + below(random, 3));
      const length = pick(random, [...EDGE_SIZES, 50, 51, 100, 101, 300, 1025]);
      expectLikeReference(sortOf(dtype, [...outer, length], random, pick(random, [length, 1 + below(random, length)])));
    });
  });

  it("sorts many short rows", () => {
    forSeeds(10, (random) => expectLikeReference(sortOf(anyDType(random), [2, 701, 1 + below(random, 9)], random)));
  });

  it("sorts along an outer dim", () => {
    forSeeds(20, (random) => {
      const shape = [pick(random, [17, 70]), pick(random, [127, 128, 200])];
      expectLikeReference(sortOf(anyDType(random), shape, random, pick(random, [1, 5, 100, shape[1]])));
    });
  });

  it("sorts long rows, whole or in part", () => {
    forSeeds(12, (random) => {
      const shape = pick(random, [[9000], [65535], [65536], [70001], [2, 65537]]);
      expectLikeReference(sortOf(anyDType(random), shape, random, random() < 0.3 ? 8999 : undefined));
    });
  });

  it("shares rows, and the pieces of a long row, among three threads", async () => {
    const backend = startWasm();
    backend.configure?.({ threads: 3 });
    const random = seeded(1);
    for (const shape of [[400, 1000], [90001], [300, 200]]) {
      expectLikeReference(sortOf("float32", shape, random), 0, backend);
      await new Promise((resolve) => setTimeout(resolve, 100));
    }
    await backend.close?.();
  });

  it("selects the first few", () => {
    forSeeds(100, (random) => {
      const wanted = pick(random, [1, 2, 3, 4, 5, 16, 31, 100]);
      const length = Math.max(32, 8 * wanted) + pick(random, [-1, 0, 1, 2, 3, 17, 500]);
      expectLikeReference(sortOf(anyDType(random), [1 + below(random, 3), length], random, wanted));
    });
  });

  it("selects from rows of several windows", () => {
    forSeeds(14, (random) => {
      const length = pick(random, [16383, 16384, 16385, 40003]);
      expectLikeReference(sortOf(anyDType(random), [length], random, pick(random, [1, 7, 255, 2000])));
    });
  });
});
