// GPT-2 with random weights, written as a user would write it: from a prompt, or from one more token, to the next.

import type { Array as JaxArray } from "@jax-js/jax";
import type { Tensor as TfjsTensor } from "@tensorflow/tfjs-core";
import type { Tensor } from "stridewise";
import type { InputSpec, JaxRecipe, OurRecipe, Task, TfjsRecipe } from "./workload.js";

const HEAD = 64;
const SCALE = 1 / Math.sqrt(HEAD);
const EPSILON = 1e-5;

export interface Gpt2 {
  layers: number;
  heads: number;
  vocabulary: number;
  /** The tokens that each new one attends to, itself included. */
  context: number;
  /** Whether the keys and values of all tokens but the last are in a cache already. */
  cached: boolean;
}

/** A weight and its bias. */
type Affine<T> = [weight: T, bias: T];

interface Block<T> {
  norms: Affine<T>[];
  /** To queries, keys and values; from attention; and into and out of the hidden layer. */
  linears: Affine<T>[];
  /** Keys and values, each `[heads, context, 64]`. */
  cache: T[];
}

/** Makes the inputs in their order, by calling `next` for each. */
function assemble<T>({ layers, heads, vocabulary, context, cached }: Gpt2, next: (spec: InputSpec) => T) {
  const width = heads * HEAD;
  const small = (...shape: number[]): T => next({ shape, range: [-0.035, 0.035] });
  const norm = (): Affine<T> => [next({ shape: [width], range: [0.5, 1.5] }), small(width)];
  const linear = (from: number, to: number): Affine<T> => [small(from * width, to * width), small(to * width)];
  const block = (): Block<T> => ({
    norms: [norm(), norm()],
    linears: [linear(1, 3), linear(1, 1), linear(1, 4), linear(4, 1)],
    cache: cached ? [0, 1].map(() => next({ shape: [heads, context, HEAD] })) : [],
  });
  return {
    tokens: next({ shape: [cached ? 1 : context], dtype: "int32", range: [0, vocabulary] }),
    words: small(vocabulary, width),
    places: small(cached ? 1 : context, width),
    blocks: Array.from({ length: layers }, block),
    lastNorm: norm(),
  };
}

const modelOf = <T>(config: Gpt2, inputs: T[]) => assemble(config, () => inputs.shift() as T);

const ours =
  (config: Gpt2): OurRecipe =>
  (sw, ...inputs) => {
    const { tokens, words, places, blocks, lastNorm } = modelOf(config, inputs);
    const { heads, context, cached } = config;
    const [count, width] = places.shape;
    const norm = (x: Tensor, [weight, bias]: Affine<Tensor>) => x.layerNorm([width], { weight, bias });
    const linear = (x: Tensor, [weight, bias]: Affine<Tensor>) => bias.addmm(x, weight);
    const visible = cached ? { validLength: context } : { isCausal: true };
    let x = words.indexSelect(0, tokens).add(places);
    for (const { norms, linears, cache } of blocks) {
      const projected = linear(norm(x, norms[0]), linears[0]);
      const [queries, ...fresh] = projected.view([count, 3, heads, HEAD]).permute([1, 2, 0, 3]).unbind(0);
      for (const [i, past] of cache.entries()) past.narrow(1, context - 1, 1).copy_(fresh[i]);
      const [keys, values] = cached ? cache : fresh;
      const mixed = sw.nn.scaledDotProductAttention(queries, keys, values, visible);
      x = x.add(linear(mixed.transpose(0, 1).reshape([count, width]), linears[1]));
      x = x.add(linear(linear(norm(x, norms[1]), linears[2]).gelu({ approximate: "tanh" }), linears[3]));
    }
    return words.matmul(norm(x.select(0, -1), lastNorm)).argmax();
  };

// The peers cannot write in place, so they join the new keys and values to the old.

const tfjs =
  (config: Gpt2): TfjsRecipe =>
  (tf, ...inputs) =>
    tf.tidy(() => {
      const { tokens, words, places, blocks, lastNorm } = modelOf(config, inputs);
      const { heads, context, cached } = config;
      const [count, width] = places.shape;
      const norm = (x: TfjsTensor, [weight, bias]: Affine<TfjsTensor>) => {
        const { mean, variance } = tf.moments(x, 1, true);
        return tf.add(tf.mul(tf.mul(tf.sub(x, mean), tf.rsqrt(tf.add(variance, EPSILON))), weight), bias);
      };
      const linear = (a: TfjsTensor, [b, bias]: Affine<TfjsTensor>) => tf.fused.matMul({ a, b, bias });
      const gelu = (x: TfjsTensor) =>
        tf.mul(x, tf.sigmoid(tf.mul(x, tf.add(tf.mul(tf.square(x), 0.07135482), 1.5957691))));
      const places1d = tf.range(0, count);
      const mask = cached ? undefined : tf.mul(tf.relu(tf.sub(places1d, tf.expandDims(places1d, 1))), -1e9);
      let x = tf.add(tf.gather(words, tokens), places);
      for (const { norms, linears, cache } of blocks) {
        const projected = tf.reshape(linear(norm(x, norms[0]), linears[0]), [count, 3, heads, HEAD]);
        const [queries, ...fresh] = tf.unstack(tf.transpose(projected, [1, 2, 0, 3]));
        const joined = cache.map((past, i) => tf.concat([tf.slice(past, 0, [heads, context - 1, HEAD]), fresh[i]], 1));
        const [keys, values] = cached ? joined : fresh;
        const scores = tf.mul(tf.matMul(queries, keys, false, true), SCALE);
        const mixed = tf.matMul(tf.softmax(mask ? tf.add(scores, mask) : scores), values);
        x = tf.add(x, linear(tf.reshape(tf.transpose(mixed, [1, 0, 2]), [count, width]), linears[1]));
        x = tf.add(x, linear(gelu(linear(norm(x, norms[1]), linears[2])), linears[3]));
      }
      return tf.argMax(tf.matMul(norm(tf.slice(x, count - 1), lastNorm), words, false, true), 1);
    });

const jax =
  (config: Gpt2): JaxRecipe =>
  (np, ...inputs) => {
    const { tokens, words, places, blocks, lastNorm } = modelOf(config, inputs);
    const { heads, context, cached } = config;
    const [count, width] = places.shape;
    const norm = (x: JaxArray, [weight, bias]: Affine<JaxArray>) =>
      np.nn.standardize(x, -1, { epsilon: EPSILON }).mul(weight).add(bias);
    const linear = (x: JaxArray, [weight, bias]: Affine<JaxArray>) => np.matmul(x, weight).add(bias);
    let x = words.ref.slice(tokens).add(places);
    for (const { norms, linears, cache } of blocks) {
      const projected = linear(norm(x.ref, norms[0]), linears[0]).reshape([count, 3 * heads, HEAD]);
      const [queries, ...fresh] = np.split(projected.transpose([1, 0, 2]), 3);
      const joined = cache.map((past, i) => np.concatenate([past.slice([], [0, context - 1]), fresh[i]], 1));
      const [keys, values] = cached ? joined : fresh;
      const scores = np.matmul(queries, keys.transpose([0, 2, 1])).mul(SCALE);
      const masked = cached ? scores : scores.add(np.triu(np.full([count, count], -1e9), 1));
      const mixed = np.matmul(np.nn.softmax(masked, -1), values);
      x = x.add(linear(mixed.transpose([1, 0, 2]).reshape([count, width]), linears[1]));
      x = x.ref.add(linear(np.nn.gelu(linear(norm(x, norms[1]), linears[2])), linears[3]));
    }
    return np.argmax(np.matvec(words, norm(x.slice(count - 1), lastNorm)));
  };

export function gpt2(name: string, config: Gpt2) {
  const inputs: InputSpec[] = [];
  assemble(config, (spec) => inputs.push(spec));
  return {
    name,
    inputs,
    compare: "equal",
    readsEach: config.cached,
    stridewise: { compiled: ours(config) },
    tfjs: tfjs(config),
    jax: jax(config),
  } satisfies Task;
}
