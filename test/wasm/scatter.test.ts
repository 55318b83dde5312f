import { describe, it } from "vitest";
import type { DType, Expr } from "../../src/plugin.js";
import { counter, defineProgram, load } from "../../src/plugin.js";
import type { Random } from "./kit.js";
import { ALL_DTYPES, below, EDGE_SIZES, expectLikeReference, forSeeds, operandOf, pick, seeded } from "./kit.js";

function scatterOf(dtype: DType, accumulate: boolean, indices: DType[], coordinates?: Expr[]) {
  return defineProgram({
    kind: "scatter",
    inputs: [dtype, ...indices],
    outputs: [dtype],
    value: load(0, dtype),
    coordinates: coordinates ?? indices.map((index, i) => load(1 + i, index).cast("int32")),
    accumulate,
  });
}

/** The indices vary along the dims where the output stands still, and with `everywhere` along the others too. */
function randomLaunch(program: ReturnType<typeof scatterOf>, random: Random, everywhere: boolean, strays = 0.1) {
  const shape: number[] = [];
  for (let rank = below(random, 5); rank > 0; rank--) {
    const size = random() < 0.4 ? 1 + below(random, 5) : pick(random, [...EDGE_SIZES, 600]);
    if (shape.reduce((cells, n) => cells * n, size) <= 4000) shape.push(size);
  }
  const still = [...shape.keys()].filter(() => random() < 0.4);
  const free = everywhere ? [] : [...shape.keys()].filter((d) => !still.includes(d));
  const lookup = program.coordinates.map(() => 1 + below(random, 5));
  const [dtype, ...indices] = program.inputs;
  const indexOf = (axis: number) =>
    random() < strays ? pick(random, [-1, lookup[axis], 2 ** 30]) : below(random, lookup[axis]);
  return {
    program,
    shape,
    inputs: [
      operandOf(dtype, shape, random, { layout: "broadcast" }),
      ...indices.map((index, axis) => operandOf(index, shape, random, { still: free, fill: () => indexOf(axis) })),
    ],
    outputs: [operandOf(dtype, shape, random, { still, lookup })],
  };
}

describe("scatter on wasm", () => {
  it.each([
    ["cells", true],
    ["rows", false],
  ])("stores and adds %s of every dtype in order, and skips those out of range", (_, everywhere) => {
    forSeeds(200, (random) => {
      const indices = pick<DType[]>(random, [["int32"], ["int32"], ["int64", "int32"], []]);
      const program = scatterOf(pick(random, ALL_DTYPES), random() < 0.6, indices);
      expectLikeReference(randomLaunch(program, random, everywhere));
    });
  });

  it("faults for the indices that exist, and no others", () => {
    const index = load(1, "int32");
    const program = scatterOf("float32", true, ["int32"], [index.guard(index.ge(0))]);
    forSeeds(80, (random) => expectLikeReference(randomLaunch(program, random, random() < 0.5, 0.02)));
  });

  it("takes coordinates from counters", () => {
    const program = scatterOf("float64", true, [], [counter(0).rem(3)]);
    forSeeds(40, (random) => {
      const launch = randomLaunch(program, random, true);
      const counters = [{ offset: below(random, 3), strides: launch.shape.map(() => below(random, 3)) }];
      expectLikeReference({ ...launch, counters });
    });
  });

  it.each([0, 1])("adds in tiles, with collisions along dim %i", (dim) => {
    const [random, shape] = [seeded(1), [70, 1001]];
    const dense = { layout: "dense" } as const;
    // Sums of these are exact, however a backend keeps them from drifting.
    const fill = () => below(random, 1024) / 1024;
    for (const still of [[], [1 - dim]]) {
      const index = operandOf("int32", shape, random, { ...dense, still, fill: () => below(random, 9) });
      expectLikeReference({
        program: scatterOf("float32", true, ["int32"]),
        shape,
        inputs: [operandOf("float32", shape, random, { ...dense, fill }), index],
        outputs: [operandOf("float32", shape, random, { ...dense, fill, still: [dim], lookup: [9] })],
      });
    }
  });
});
