// The folder of a Hugging Face model, in Node.

import { readdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { show, TensorError } from "../core/errors.js";
import { refusal, withFile } from "./disk.js";
import type { WithShard } from "./shards.js";

/** In the order in which transformers looks for them. */
const USUAL_NAMES = ["model.safetensors", "model.safetensors.index.json"];
const INDEX = /^[^.].*\.safetensors\.index(\.\w+)?\.json$/;
const WEIGHTS = /^[^.].*\.safetensors$/;
const SHARD = /-\d+-of-\d+\./;

function filesIn(op: string, path: string): string[] | undefined {
  try {
    return statSync(path).isDirectory() ? readdirSync(path).sort() : undefined;
  } catch (cause) {
    throw refusal(op, `read ${JSON.stringify(path)}`, cause, "check the path and its permissions");
  }
}

/** `path` if it is a file, or else the file in it that holds or lists the model's weights. */
export function resolveModel(op: string, path: string): string {
  const files = filesIn(op, path);
  if (files === undefined) return path;
  const models = files.filter((name) => INDEX.test(name) || (WEIGHTS.test(name) && !SHARD.test(name)));
  const chosen = models.length === 1 ? models[0] : USUAL_NAMES.find((name) => models.includes(name));
  if (chosen !== undefined) return join(path, chosen);
  let problem = "no .safetensors file; download the model in that format, or give the path of one file";
  if (models.length > 1) problem = `several models, ${show(models)}; give the path of one`;
  else if (files.some((name) => WEIGHTS.test(name))) problem = `shards but no ${USUAL_NAMES[1]}; download that too`;
  throw new TensorError(op, `the folder ${JSON.stringify(path)} has ${problem}`);
}

/** Opens the shards that lie beside `index`. Links are followed, because Hugging Face's cache is made of them. */
export function shardsBeside(op: string, index: string): WithShard {
  return (name, use) => withFile(op, join(dirname(index), name), use);
}
