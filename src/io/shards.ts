// A model that Hugging Face has split into several .safetensors files, with a JSON index of which holds each tensor.

import { messageOf, show, TensorError } from "../core/errors.js";
import { checkFunction } from "../core/scope.js";
import { isOptions, parseOptions } from "../ops/framework/parsers.js";
import { parseHeader } from "./headers.js";
import type { NamedTensors, Reading, ReadNamedOptions, TensorInfo } from "./reading.js";
import { beginReading, checkNames, collect, READ_NAMED_OPTIONS } from "./reading.js";
import type { Header } from "./safetensors.js";
import { addEntries, entryInfo, safetensorsHeader } from "./safetensors.js";
import type { Bytes, Source } from "./source.js";
import { checkHeaderLength, FILE_LIMITS, inMemory, misidentified, peek, textOf } from "./source.js";

/** Calls `use` with the shard `name` open. */
export type WithShard = (name: string, use: (shard: Source) => Promise<void>) => Promise<void>;

/** Whether `name` stays inside the index's folder, as a path on any system and as a relative URL. */
function staysInside(name: string): boolean {
  return !/[\\:%?#\p{Cc}]/u.test(name) && name.split("/").every((part) => part === "." || /[^. ]/.test(part));
}

/** The shard of each tensor. */
async function readIndex(op: string, index: Source): Promise<Map<string, string>> {
  const head = await peek(index);
  if (!/^(\xef\xbb\xbf)?\s*(\{|\s$)/.test(head)) throw misidentified(op, index, "UTF-8 JSON", head);
  checkHeaderLength(op, index.label, index.size, FILE_LIMITS.safetensorsHeader);
  const json = await index.read(0, index.size);
  const { weight_map: shards } = parseHeader(op, index, () => textOf(json), "its JSON") as { weight_map?: unknown };
  if (!isOptions(shards)) {
    throw new TensorError(op, `${index.label} has no object "weight_map"; give a model.safetensors.index.json`);
  }
  for (const [name, shard] of Object.entries(shards)) {
    if (typeof shard === "string" && staysInside(shard)) continue;
    const cause = `${index.label} puts ${show(name)} in ${show(shard)}`;
    throw new TensorError(
      op,
      `${cause}; a shard must be a file inside the index's folder, named without \\ : % ? or #`,
    );
  }
  return new Map(Object.entries(shards as Record<string, string>));
}

/**
 * Opens in turn each shard that holds one of `names`, or every shard. `owns` tells which of its tensors count: those
 * that the index puts there, and those that the index forgot.
 */
async function visitShards(
  op: string,
  index: Source,
  withShard: WithShard,
  names: ReadonlySet<string> | undefined,
  visit: (shard: Source, header: Header, owns: (name: string) => boolean) => unknown,
): Promise<void> {
  const homes = await readIndex(op, index);
  checkNames(op, index.label, names ?? [], [...homes.keys()]);
  const expected = new Map<string, string[]>();
  for (const [name, home] of homes) {
    if (names?.has(name) ?? true) expected.get(home)?.push(name) ?? expected.set(home, [name]);
  }
  for (const [file, wanted] of expected) {
    await withShard(file, async (shard) => {
      const header = await safetensorsHeader(op, shard);
      const present = new Set(header.entries.map(([name]) => name));
      const missing = wanted.find((name) => !present.has(name));
      if (missing !== undefined) {
        const cause = `${shard.label} has no tensor ${show(missing)}, which ${index.label} puts there`;
        throw new TensorError(op, `${cause}; take the index and its shards from the same revision`);
      }
      for (const name of present) if (!homes.has(name)) homes.set(name, file);
      await visit(shard, header, (name) => homes.get(name) === file && (names?.has(name) ?? true));
    });
  }
}

/** The tensors in the shards of `index`. */
export function shardsFrom(reading: Reading, index: Source, withShard: WithShard): Promise<NamedTensors> {
  return collect(reading, (add) =>
    visitShards(reading.op, index, withShard, reading.names, (shard, header, owns) =>
      addEntries(reading, shard, header, owns, add),
    ),
  );
}

/** What the shards of `index` hold. */
export async function shardsInfo(op: string, index: Source, withShard: WithShard): Promise<TensorInfo[]> {
  const infos: TensorInfo[][] = [];
  await visitShards(op, index, withShard, undefined, (_, { entries }, owns) =>
    infos.push(entries.filter(([name]) => owns(name)).map(entryInfo)),
  );
  return infos.flat();
}

/**
 * Gives the bytes of the shard `name`, which is a relative path that stays inside the index's folder.
 * @category Files
 */
export type ReadShard = (name: string) => Bytes | Promise<Bytes>;

/**
 * Reads a model that is split into several `.safetensors` files, given the bytes of its
 * `model.safetensors.index.json`. It asks `readShard` for one shard at a time, and only for those that it needs.
 *
 * @example
 * ```ts
 * import { readSafetensorsShards, writeSafetensors } from "stridewise/io";
 *
 * const files: Record<string, Uint8Array> = {
 *   "1.safetensors": await writeSafetensors({ weight: sw.ones([4, 2]) }),
 *   "2.safetensors": await writeSafetensors({ bias: sw.zeros([2]) }),
 * };
 * const index = JSON.stringify({ weight_map: { weight: "1.safetensors", bias: "2.safetensors" } });
 * const model = await readSafetensorsShards(new TextEncoder().encode(index), (name) => files[name]);
 * console.log(Object.keys(model)); // ["weight", "bias"]
 * ```
 * @throws {@link TensorError} if the index is damaged or names a file outside its folder, `readShard` fails, a shard
 * lacks a tensor that the index puts there, or {@link readSafetensors} would refuse a shard.
 * @category Files
 */
export async function readSafetensorsShards(
  index: Bytes,
  readShard: ReadShard,
  options?: ReadNamedOptions,
): Promise<NamedTensors> {
  const op = "readSafetensorsShards";
  const source = inMemory(op, index, "the index");
  checkFunction(op, readShard);
  const open = async (name: string): Promise<Source> => {
    const label = `shard ${JSON.stringify(name)}`;
    let bytes: Bytes;
    try {
      bytes = await readShard(name);
    } catch (cause) {
      throw new TensorError(op, `cannot read ${label} (${messageOf(cause)}); check that it is there`, { cause });
    }
    return inMemory(op, bytes, label);
  };
  const reading = await beginReading(op, parseOptions(op, READ_NAMED_OPTIONS, options));
  return shardsFrom(reading, source, async (name, use) => use(await open(name)));
}
