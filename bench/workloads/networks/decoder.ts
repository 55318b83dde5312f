// One token of a Llama with the sizes of SmolLM-135M, after others that are in its cache.

import type { Tensor } from "stridewise";
import type { QuantizedWeight } from "stridewise/nn";
import type { InputSpec, OnnxRecipe, OurRecipe, Task } from "../workload.js";
import { gain, specsFrom, weight } from "./weights.js";

const [HEAD, HEADS, SHARED_HEADS, INNER] = [64, 9, 3, 1536];
const WIDTH = HEADS * HEAD;
const EPSILON = 1e-5;

export interface Sizes {
  layers: number;
  vocabulary: number;
  /** The tokens that the new one attends to, itself included. */
  context: number;
}

/** `matrix` makes the weights that may be narrow, and `next` all else. */
export function assemble<T, W = T>(
  { layers, vocabulary, context }: Sizes,
  next: (spec: InputSpec) => T,
  matrix: (spec: InputSpec) => W,
) {
  const block = () => ({
    norms: [next(gain(WIDTH)), next(gain(WIDTH))],
    projections: [HEADS, SHARED_HEADS, SHARED_HEADS].map((heads) => matrix(weight(heads * HEAD, WIDTH))),
    out: matrix(weight(WIDTH, WIDTH)),
    gate: matrix(weight(INNER, WIDTH)),
    up: matrix(weight(INNER, WIDTH)),
    down: matrix(weight(WIDTH, INNER)),
    cache: [0, 1].map(() => next({ shape: [1, SHARED_HEADS, context, HEAD] })),
  });
  return {
    token: next({ shape: [1, 1], dtype: "int32", range: [0, vocabulary] }),
    position: next({ shape: [1], dtype: "int32", range: [context - 1, context] }),
    words: matrix(weight(vocabulary, WIDTH)),
    angles: [0, 1].map(() => next({ shape: [context, HEAD / 2], constant: true })),
    blocks: Array.from({ length: layers }, block),
    lastNorm: next(gain(WIDTH)),
  };
}

type Decoder = ReturnType<typeof assemble<Tensor, Tensor | QuantizedWeight>>;

/** The logits of what follows the model's token. Its position is a tensor too, so one pure plan serves all. */
export function decode({ nn }: Pick<Parameters<OurRecipe>[0], "nn">, model: Decoder): Tensor {
  const norm = (x: Tensor, weight: Tensor) => nn.rmsNorm(x, [WIDTH], { weight, eps: EPSILON });
  const { position } = model;
  const [cos, sin] = model.angles.map((table) => table.indexSelect(0, position));
  const options = { enableGqa: true, validLength: position.add(1) };
  let x: Tensor = nn.embedding(model.token, model.words).astype("float32");
  for (const { norms, projections, out, gate, up, down, cache } of model.blocks) {
    const before = norm(x, norms[0]);
    const [q, k, v] = projections.map((each) => nn.linear(before, each).view([1, -1, 1, HEAD]));
    const [keys, values] = cache;
    keys.indexCopy_(2, position, nn.rotary(k, cos, sin));
    values.indexCopy_(2, position, v);
    const heads = nn.scaledDotProductAttention(nn.rotary(q, cos, sin), keys, values, options);
    x = x.add(nn.linear(heads.view([1, 1, WIDTH]), out));
    const after = norm(x, norms[1]);
    x = x.add(nn.linear(nn.linear(after, gate).silu().mul(nn.linear(after, up)), down));
  }
  return nn.linear(norm(x, model.lastNorm), model.words);
}

function modelOf<T>(sizes: Sizes, inputs: T[]) {
  const next = () => inputs.shift() as T;
  return assemble(sizes, next, next);
}

/** With the fused operators that onnxruntime's own exporter of language models writes. */
const onnx =
  (sizes: Sizes): OnnxRecipe =>
  (g, ...inputs) => {
    const { token, words, angles, blocks, lastNorm } = modelOf(sizes, inputs);
    const norm = (x: string, weight: string) =>
      g.node("SimplifiedLayerNormalization", [x, weight], { epsilon: EPSILON });
    const linear = (x: string, weight: string) => g.node("MatMul", [x, g.node("Transpose", [weight])]);
    const lengths = [sizes.context - 1, sizes.context].map((length) => g.int32s([length]));
    const attributes = { num_heads: HEADS, kv_num_heads: SHARED_HEADS, do_rotary: 1 };
    let x = g.node("Gather", [words, token]);
    for (const { norms, projections, out, gate, up, down, cache } of blocks) {
      const before = norm(x, norms[0]);
      const operands = [...projections.map((each) => linear(before, each)), ...cache, ...lengths, ...angles];
      x = g.node("Add", [x, linear(g.node("com.microsoft.GroupQueryAttention", operands, attributes, 3), out)]);
      const after = norm(x, norms[1]);
      const gates = linear(after, gate);
      const hidden = g.node("Mul", [g.node("Mul", [gates, g.node("Sigmoid", [gates])]), linear(after, up)]);
      x = g.node("Add", [x, linear(hidden, down)]);
    }
    return linear(norm(x, lastNorm), words);
  };

export const decoder = (sizes: Sizes): Task => ({
  name: "a token of a Llama",
  inputs: specsFrom((next) => assemble(sizes, next, next)),
  readsEach: true,
  stridewise: { pure: (sw, ...inputs) => decode(sw, modelOf(sizes, inputs)) },
  onnx: onnx(sizes),
});
