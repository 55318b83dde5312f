// The twelve layers of BERT-base, on one text.

import type { Tensor } from "stridewise";
import type { InputSpec, OnnxRecipe, OurRecipe, Task } from "../workload.js";
import { gain, shift, specsFrom, weight } from "./weights.js";

const [LAYERS, HEAD, HEADS] = [12, 64, 12];
const WIDTH = HEADS * HEAD;
const EPSILON = 1e-5;

type Affine<T> = [weight: T, bias: T];

function assemble<T>(tokens: number, next: (spec: InputSpec) => T) {
  const linear = (from: number, to: number): Affine<T> => [
    next(weight(to * WIDTH, from * WIDTH)),
    next(shift(to * WIDTH)),
  ];
  const norm = (): Affine<T> => [next(gain(WIDTH)), next(shift(WIDTH))];
  const block = () => ({
    qkv: linear(1, 3),
    out: linear(1, 1),
    up: linear(1, 4),
    down: linear(4, 1),
    norms: [norm(), norm()],
  });
  return { embedded: next({ shape: [1, tokens, WIDTH] }), blocks: Array.from({ length: LAYERS }, block) };
}

const ours =
  (tokens: number): OurRecipe =>
  ({ nn }, ...inputs) => {
    const { embedded, blocks } = assemble(tokens, () => inputs.shift() as Tensor);
    const linear = (x: Tensor, [weight, bias]: Affine<Tensor>) => nn.linear(x, weight, { bias });
    const norm = (x: Tensor, [weight, bias]: Affine<Tensor>) => x.layerNorm([WIDTH], { weight, bias, eps: EPSILON });
    return blocks.reduce((x, { qkv, out, up, down, norms }) => {
      const [q, k, v] = linear(x, qkv).view([tokens, 3, HEADS, HEAD]).permute([1, 2, 0, 3]).unbind(0);
      const heads = nn.scaledDotProductAttention(q, k, v).transpose(0, 1).reshape(x.shape);
      const y = norm(x.add(linear(heads, out)), norms[0]);
      return norm(y.add(linear(linear(y, up).gelu(), down)), norms[1]);
    }, embedded);
  };

/** With the fused operators that onnxruntime's own optimiser for transformers writes. */
const onnx =
  (tokens: number): OnnxRecipe =>
  (g, ...inputs) => {
    const { embedded, blocks } = assemble(tokens, () => inputs.shift() as string);
    const product = (x: string, [weight]: Affine<string>) => g.node("MatMul", [x, g.node("Transpose", [weight])]);
    const residual = (x: string, y: string, linear: Affine<string>, norm: Affine<string>) =>
      g.node("com.microsoft.SkipLayerNormalization", [product(y, linear), x, ...norm, linear[1]], { epsilon: EPSILON });
    return blocks.reduce((x, { qkv, out, up, down, norms }) => {
      const heads = g.node("com.microsoft.Attention", [x, g.node("Transpose", [qkv[0]]), qkv[1]], { num_heads: HEADS });
      const y = residual(x, heads, out, norms[0]);
      return residual(y, g.node("com.microsoft.BiasGelu", [product(y, up), up[1]]), down, norms[1]);
    }, embedded);
  };

export const encoder = (tokens: number): Task => ({
  name: "BERT-base",
  inputs: specsFrom((next) => assemble(tokens, next)),
  stridewise: { compiled: ours(tokens) },
  onnx: onnx(tokens),
});
