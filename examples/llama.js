// Runs a Llama from a Hugging Face folder, and streams its text. Without a folder it runs a small one with random weights.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import * as sw from "stridewise";
import { load } from "stridewise/io";
import * as nn from "stridewise/nn";
import { z } from "zod";

const USAGE = `node examples/llama.js [--model FOLDER] [--tokens N] [--backend NAME] [--quantize 8|4] [--prompt TEXT]
  [--temperature T] [--top-k K] [--top-p P] [--seed N] [--ids]`;

const count = z.coerce.number().int().positive();
const FLAGS = z.object({
  model: z.string().optional(),
  tokens: count.default(100),
  backend: z.string().default("wasm"),
  quantize: z.enum(["8", "4"]).transform(Number).optional(),
  prompt: z.string().default(""),
  temperature: z.coerce.number().nonnegative().default(0),
  "top-k": count.optional(),
  "top-p": z.coerce.number().positive().max(1).optional(),
  seed: z.coerce.number().int().optional(),
  ids: z.boolean().default(false),
});

const RANDOM_MODEL = {
  hidden_size: 256,
  intermediate_size: 704,
  num_hidden_layers: 4,
  num_attention_heads: 4,
  num_key_value_heads: 2,
  vocab_size: 4096,
  bos_token_id: 1,
};

// The fields have the names that the checkpoints use.

class Attention extends nn.Module {
  constructor(config, context, dtype) {
    super();
    const { hidden_size: width, num_attention_heads: heads, num_key_value_heads: shared = heads, head_dim } = config;
    const options = { bias: config.attention_bias ?? false, dtype };
    this.headSize = head_dim;
    this.q_proj = new nn.Linear(width, heads * head_dim, options);
    this.k_proj = new nn.Linear(width, shared * head_dim, options);
    this.v_proj = new nn.Linear(width, shared * head_dim, options);
    this.o_proj = new nn.Linear(heads * head_dim, width, options);
    for (const name of ["keys", "values"])
      this.registerBuffer(name, sw.zeros([shared, context, head_dim]), { persistent: false });
  }

  forward(x, { positions, validLength, cos, sin }) {
    const tokens = x.size(0);
    const [q, k, v] = [this.q_proj, this.k_proj, this.v_proj].map((projection) =>
      projection.forward(x).view([tokens, -1, this.headSize]).transpose(0, 1),
    );
    // The cache has its full length from the start, so every token runs by the same plan.
    this.keys.indexCopy_(1, positions, nn.rotary(k, cos, sin));
    this.values.indexCopy_(1, positions, v);
    const options = { isCausal: true, enableGqa: true, validLength };
    const heads = nn.scaledDotProductAttention(nn.rotary(q, cos, sin), this.keys, this.values, options);
    return this.o_proj.forward(heads.transpose(0, 1).flatten(1));
  }
}

class FeedForward extends nn.Module {
  constructor({ hidden_size: width, intermediate_size: inner, mlp_bias: bias = false }, dtype) {
    super();
    this.gate_proj = new nn.Linear(width, inner, { bias, dtype });
    this.up_proj = new nn.Linear(width, inner, { bias, dtype });
    this.down_proj = new nn.Linear(inner, width, { bias, dtype });
  }

  forward(x) {
    return this.down_proj.forward(this.gate_proj.forward(x).silu().mul(this.up_proj.forward(x)));
  }
}

const normFor = (config) => new nn.RMSNorm(config.hidden_size, { eps: config.rms_norm_eps ?? 1e-6 });

class Block extends nn.Module {
  constructor(config, context, dtype) {
    super();
    this.input_layernorm = normFor(config);
    this.self_attn = new Attention(config, context, dtype);
    this.post_attention_layernorm = normFor(config);
    this.mlp = new FeedForward(config, dtype);
  }

  forward(x, place) {
    const y = x.add(this.self_attn.forward(this.input_layernorm.forward(x), place));
    return y.add(this.mlp.forward(this.post_attention_layernorm.forward(y)));
  }
}

/** The options of the rotary tables. Models for long contexts slow down all rotations, or only the slow ones. */
function rotationOf(config) {
  const rope = { rope_theta: config.rope_theta, ...config.rope_scaling, ...config.rope_parameters };
  const { factor, low_freq_factor: low, high_freq_factor: high, original_max_position_embeddings: trained } = rope;
  const type = rope.rope_type ?? rope.type ?? "default";
  const rescale = {
    default: (frequency) => frequency,
    linear: (frequency) => frequency / factor,
    llama3(frequency) {
      const turns = (trained * frequency) / (2 * Math.PI);
      const kept = Math.min(Math.max((turns - low) / (high - low), 0), 1);
      return frequency * (kept + (1 - kept) / factor);
    },
  }[type];
  if (!rescale) throw new Error(`The model scales its positions by "${type}", which this example lacks.`);
  return { base: rope.rope_theta, rescale };
}

class Llama extends nn.Module {
  constructor(given, context, dtype) {
    super();
    const config = { ...given, head_dim: given.head_dim ?? given.hidden_size / given.num_attention_heads };
    this.model = {
      embed_tokens: new nn.Embedding(config.vocab_size, config.hidden_size, { dtype }),
      layers: Array.from({ length: config.num_hidden_layers }, () => new Block(config, context, dtype)),
      norm: normFor(config),
    };
    this.lm_head = new nn.Linear(config.hidden_size, config.vocab_size, { bias: false, dtype });
    if (config.tie_word_embeddings) this.lm_head.weight = this.model.embed_tokens.weight;
    for (const [name, table] of Object.entries(nn.rotaryTables(context, config.head_dim, rotationOf(config))))
      this.registerBuffer(name, table, { persistent: false });
  }

  /** The logits of what follows `tokens`, which are at the ascending `positions`. */
  forward(tokens, positions) {
    const { embed_tokens, layers, norm } = this.model;
    const [cos, sin] = [this.cos, this.sin].map((table) => table.indexSelect(0, positions));
    const place = { positions, validLength: positions.select(0, -1).add(1), cos, sin };
    // The weights stay as narrow as they were saved, and all that flows between them is float32.
    let x = embed_tokens.forward(tokens).astype("float32");
    for (const layer of layers) x = layer.forward(x, place);
    return this.lm_head.forward(norm.forward(x.select(0, -1)));
  }
}

const readJson = (folder, name) => JSON.parse(readFileSync(join(folder, name), "utf8"));

/** `encode` gives the tokens of a prompt, and `decode` the text of some tokens. */
async function tokenizerIn(folder) {
  if (folder !== undefined && existsSync(join(folder, "tokenizer.json"))) {
    const { Tokenizer } = await import("@huggingface/tokenizers");
    const hasConfig = existsSync(join(folder, "tokenizer_config.json"));
    const settings = hasConfig ? readJson(folder, "tokenizer_config.json") : {};
    const tokenizer = new Tokenizer(readJson(folder, "tokenizer.json"), settings);
    return {
      encode: (text) => tokenizer.encode(text).ids,
      decode: (ids) => tokenizer.decode(ids, { skip_special_tokens: true, clean_up_tokenization_spaces: false }),
    };
  }
  const encode = () => {
    throw new Error("A prompt needs a model folder with a tokenizer.json.");
  };
  if (folder === undefined) return { encode, decode: (ids) => ids.join(" ") };
  // A piece such as <0x0A> is one byte of a character, and <s> marks a start.
  const pieces = readJson(folder, "pieces.json").map((piece) =>
    /^<0x..>$/.test(piece) ? Buffer.from(piece.slice(3, 5), "hex") : Buffer.from(piece.replace(/<\/?s>/, "")),
  );
  return { encode, decode: (ids) => `${Buffer.concat(ids.map((id) => pieces[id]))}`.trimStart() };
}

async function modelIn(folder, config, context) {
  if (folder === undefined) return sw.scope(() => new Llama(config, context));
  const { model_type: type = "llama", hidden_act: activation = "silu" } = config;
  if (type !== "llama" || activation !== "silu") throw new Error(`This is a ${type} with ${activation}, and no Llama.`);
  const state = await load(folder);
  const model = sw.scope(() => new Llama(config, context, state["model.embed_tokens.weight"]?.dtype));
  // Older checkpoints also hold the rotary frequencies.
  const weights = Object.entries(state).filter(([name]) => !name.endsWith(".inv_freq"));
  model.loadStateDict(Object.fromEntries(weights), { assign: true });
  for (const tensor of Object.values(state)) tensor.dispose();
  return model;
}

async function generate(flags) {
  await sw.setBackend(flags.backend);
  if (flags.seed !== undefined) sw.manualSeed(flags.seed);
  const config = flags.model === undefined ? RANDOM_MODEL : readJson(flags.model, "config.json");
  const tokenizer = await tokenizerIn(flags.model);
  const ids = flags.prompt ? tokenizer.encode(flags.prompt) : [config.bos_token_id];
  const [prompted, context] = [ids.length, ids.length + flags.tokens - 1];
  if (context > config.max_position_embeddings)
    throw new Error(`The model has only ${config.max_position_embeddings} positions; ask for fewer tokens.`);
  const model = (await modelIn(flags.model, config, context)).requiresGrad_(false);
  if (flags.quantize) nn.quantize(model, { bits: flags.quantize });

  const sampling = { temperature: flags.temperature, topK: flags["top-k"], topP: flags["top-p"] };
  // All that changes from token to token is in tensors, so only the first runs the model's JavaScript.
  const next = sw.compile((tokens, positions) => nn.sample(model.forward(tokens, positions), sampling), { pure: true });
  const int32 = { dtype: "int32" };
  const ends = [config.eos_token_id].flat();
  const begin = performance.now();
  let [seen, shown] = [0, 0];
  while (ids.length < prompted + flags.tokens && !(seen > 0 && ends.includes(ids.at(-1)))) {
    const token = sw.scope(() => next(sw.tensor(ids.slice(seen), int32), sw.arange(seen, ids.length, int32)));
    seen = ids.length;
    ids.push(await token.itemAsync());
    token.dispose();
    if (flags.ids) continue;
    // A character may take several tokens, and until its last one reads as U+FFFD.
    const text = tokenizer.decode(ids).replace(/\uFFFD+$/, "");
    process.stdout.write(text.slice(shown));
    shown = text.length;
  }
  console.log(flags.ids ? `[${ids.join(", ")}]` : "");
  const made = ids.length - prompted;
  console.error(`${made} tokens, ${((1000 * made) / (performance.now() - begin)).toFixed(1)} a second`);
}

try {
  const types = Object.keys(FLAGS.shape).map((name) => [name, { type: name === "ids" ? "boolean" : "string" }]);
  await generate(FLAGS.parse(parseArgs({ options: Object.fromEntries(types) }).values));
} catch (error) {
  console.error(`${error instanceof z.ZodError ? z.prettifyError(error) : error.message}\n\n${USAGE}`);
  process.exitCode = 1;
}
await sw.closeBackend(sw.getBackend());
