// A stack of causal attention layers, loaded from a .safetensors file and run one token at a time. Each token's keys and
// values are written into a cache through a view, so the cache is never copied and never grows.

import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import * as sw from "stridewise";
import { load, loadMetadata, save } from "stridewise/io";

const { values: flags } = parseArgs({ options: { backend: { type: "string", default: "wasm" } } });
const [PROMPT, TOKENS] = [128, 512];

await sw.setBackend(flags.backend);
sw.manualSeed(0);

/** Stands in for a trained model: random weights, in 16 bits and in the layout of PyTorch's MultiheadAttention. */
async function saveCheckpoint(path, { depth, heads, width }) {
  const weight = (outputs) => sw.randn([outputs, width]).div_(Math.sqrt(width)).astype("bfloat16");
  const tensors = {};
  for (let i = 0; i < depth; i++) {
    tensors[`${i}.in_proj_weight`] = weight(3 * width);
    tensors[`${i}.out_proj.weight`] = weight(width);
  }
  await save(path, tensors, { metadata: { depth: `${depth}`, heads: `${heads}` } });
}

const folder = await mkdtemp(join(tmpdir(), "attention-"));
const path = join(folder, "model.safetensors");
await saveCheckpoint(path, { depth: 4, heads: 8, width: 256 });
const [weights, metadata] = await Promise.all([load(path, { dtype: "float32" }), loadMetadata(path)]);
await rm(folder, { recursive: true });

const [depth, heads, width] = [Number(metadata.depth), Number(metadata.heads), weights["0.out_proj.weight"].size(0)];
const newCache = () => sw.zeros([depth, 2, heads, TOKENS, width / heads]);

/** Runs the tokens `x`, of shape [count, width], that follow the `past` ones in `cache`, and adds them to it. */
function forward(x, cache, past) {
  const count = x.size(0);
  for (const [i, layerCache] of cache.unbind().entries()) {
    const projected = x.layerNorm([width]).mm(weights[`${i}.in_proj_weight`].T);
    const parts = projected.view([count, 3, heads, -1]).permute([1, 2, 0, 3]); // queries, keys and values, by head
    layerCache.narrow(2, past, count).copy_(parts.slice("1:"));

    const [keys, values] = layerCache.narrow(2, 0, past + count).unbind();
    const scores = parts
      .slice(0)
      .bmm(keys.transpose(1, 2))
      .div_(Math.sqrt(keys.size(2)));
    if (count > 1) scores.add_(sw.full([count, past + count], -Infinity).triu_({ diagonal: past + 1 }));
    const mixed = scores.softmax(2).bmm(values).transpose(0, 1).flatten(1);
    x = x.addmm(mixed, weights[`${i}.out_proj.weight`].T);
  }
  return x;
}

const inputs = sw.randn([TOKENS, width]);
const outputs = sw.emptyLike(inputs);
const cache = newCache();
const feed = (past, count) =>
  sw.scope(() => void outputs.narrow(0, past, count).copy_(forward(inputs.narrow(0, past, count), cache, past)));

feed(0, PROMPT);
await sw.synchronize();
const [start, bytes] = [performance.now(), sw.memory().bytes];
for (let past = PROMPT; past < TOKENS; past++) feed(past, 1);
const growth = sw.memory().bytes - bytes;
await sw.synchronize();
const each = (performance.now() - start) / (TOKENS - PROMPT);
console.log(`Decoded ${TOKENS - PROMPT} tokens at ${each.toFixed(2)} ms each on ${sw.getBackend()}.`);
console.log(`Memory grew by ${growth} bytes.`);

const gap = await forward(inputs, newCache(), 0).sub(outputs).abs().amax().itemAsync();
console.log(`All ${TOKENS} tokens at once, under a causal mask, give the same outputs within ${gap.toExponential(1)}.`);
if (!(gap < 1e-4) || growth > 0) process.exitCode = 1;
await sw.closeBackend(flags.backend);
