// Sizes that fill a large GPU. At the main suite's, a GPU's times are mostly those of the calls.

import { attention } from "./attention.js";
import { maps } from "./elementwise.js";
import { making, math } from "./families/math.js";
import { statistics } from "./families/statistics.js";
import { convolutions } from "./families/windows.js";
import { gpt2 } from "./gpt2.js";
import { addmm, addmmTransposed, addmv } from "./products.js";
import type { Size } from "./random.js";
import { cumsumOver, reductions, sortRows } from "./reductions.js";
import { inGroup, specsOf, type Task, type Workload } from "./workload.js";

/** Those of `tasks` that have `names`. */
function only(tasks: Task[], ...names: string[]): Task[] {
  return names.map((name) => {
    const task = tasks.find((each) => each.name === name);
    if (task === undefined) throw new Error(`there is no workload called "${name}"`);
    return task;
  });
}

const called = (name: string, task: Task): Task => ({ ...task, name });

/** `task` with its inputs stored as `float16`, which only we compute on. */
const inHalves = (task: Task): Task => ({
  name: `${task.name}, float16`,
  inputs: specsOf(task).map((spec) => ({ ...spec, storedAs: "float16" })),
  stridewise: task.stridewise,
});

/** A vector by a quantized matrix with groups of 32, which only we compute on. Any words are such a matrix. */
const byQuantized = (bits: 4 | 8, rows: number, groups: number): Task => ({
  name: `matrix-vector, int${bits}`,
  inputs: [
    [32 * groups],
    { shape: [rows, bits * groups], dtype: "int32", range: [-(2 ** 31), 2 ** 31] },
    [rows, groups],
  ],
  stridewise: ({ nn }, x, words, scales) => nn.linear(x, new nn.QuantizedWeight(words, scales, bits)),
});

export function gpu(size: Size): Workload[] {
  const eightfold: Size = (nominal) => size(8 * nominal);
  const [side, cube, row] = [size(8192), size(4096), size(1024)];
  const large = addmm("addmm, large", cube, cube, cube);
  const image = (channels: number): number[] => [size(32), size(channels), size(56), size(56)];
  const model = { layers: 12, heads: Math.ceil(size(768) / 64), vocabulary: size(50257), context: size(256) };
  return [
    ...inGroup("map", [
      ...only(maps(eightfold), "add", "add, one side transposed", "exp", "tanh"),
      ...only(math(side, side), "sigmoid", "gelu", "erf", "sin", "pow", "atan2"),
      ...only(making(side, side), "randn"),
    ]),
    ...inGroup("rows", [
      ...only(reductions(eightfold), "sum", "sum over dim 0", "sum over dim 1", "argmax over dim 1"),
      ...[0, 1].map((dim) => cumsumOver([side, side], dim)),
      called("cumsum of all cells", cumsumOver([side * side], 0)),
      ...only(statistics(side, side), "softmax over rows", "median"),
      ...only(statistics(8 * side, row), "layerNorm"),
      sortRows(side, row),
      called("sort of one long row", sortRows(1, 512 * side)),
      ...only(statistics(size(8), model.vocabulary), "topk of 5"),
    ]),
    ...inGroup("products", [
      addmm("addmm, medium", row, row, row),
      large,
      addmmTransposed("addmm, large, right side transposed", "right", cube, cube, cube),
      inHalves(large),
      addmv(side, side),
      inHalves(addmv(side, side)),
      ...([8, 4] as const).map((bits) => byQuantized(bits, side, Math.ceil(side / 32))),
      ...only(convolutions(image(64)), "conv2d, 3×3"),
      ...only(convolutions(image(144)), "conv2d, 3×3 depthwise"),
    ]),
    ...inGroup("models", [
      attention("attention", size(48), row, row),
      attention("attention of one query", size(12), 1, 8 * side),
      gpt2("a GPT-2 token and its read", { ...model, cached: true }),
      gpt2("a GPT-2 prompt", { ...model, cached: false }),
    ]),
  ];
}
