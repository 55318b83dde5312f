// Attention over heads of 64 cells. A peer without a routine for it gets the usual products and softmax.

import type { JaxRecipe, OnnxRecipe, Task, TfjsRecipe } from "./workload.js";

const SIZE = 64;
const SCALE = 1 / Math.sqrt(SIZE);
const HIDDEN = -1e9;

export function attention(name: string, heads: number, queries: number, keys: number, isCausal = false): Task {
  const tfjs: TfjsRecipe = (tf, q, k, v) =>
    tf.tidy(() => {
      const scores = tf.matMul(tf.mul(q, SCALE), k, false, true);
      if (!isCausal) return tf.matMul(tf.softmax(scores), v);
      const isAhead = tf.greater(tf.range(0, keys), tf.expandDims(tf.range(0, queries), 1));
      return tf.matMul(tf.softmax(tf.add(scores, tf.mul(tf.cast(isAhead, "float32"), HIDDEN))), v);
    });
  const jaxComposed: JaxRecipe = (np, q, k, v) => {
    const scores = np.matmul(q.mul(SCALE), k.transpose([0, 2, 1]));
    return np.matmul(
      np.nn.softmax(isCausal ? scores.add(np.triu(np.full([queries, keys], HIDDEN), 1)) : scores, -1),
      v,
    );
  };
  const jaxFused: JaxRecipe = (np, ...inputs) => {
    const [q, k, v] = inputs.map((x) => x.transpose([1, 0, 2]));
    return np.nn.dotProductAttention(q, k, v, { isCausal }).transpose([1, 0, 2]);
  };
  const onnx: OnnxRecipe = (g, q, k, v) => {
    let scores = g.node("MatMul", [g.node("Mul", [q, g.scalar(SCALE)]), g.node("Transpose", [k], { perm: [0, 2, 1] })]);
    if (isCausal) {
      const square = g.node("Expand", [g.scalar(HIDDEN), g.integers([queries, keys])]);
      scores = g.node("Add", [scores, g.node("Trilu", [square, g.integers([1])])]);
    }
    return g.node("MatMul", [g.node("Softmax", [scores]), v]);
  };
  return {
    name,
    inputs: [queries, keys, keys].map((tokens) => [heads, tokens, SIZE]),
    stridewise: (sw, q, k, v) => sw.nn.scaledDotProductAttention(q, k, v, { isCausal }),
    tfjs,
    jax: [jaxComposed, jaxFused],
    onnx,
  };
}
