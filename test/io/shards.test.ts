import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import * as sw from "../../src/index.js";
import { load, loadInfo, loadMetadata, readSafetensorsShards, writeSafetensors } from "../../src/io/node.js";
import { expectRefusal } from "./kit.js";

const INDEX = "model.safetensors.index.json";
const [FIRST, SECOND] = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"];
const indexOf = (shards: object) => Buffer.from(JSON.stringify({ metadata: {}, weight_map: shards }, null, 2));

const FILES = {
  [INDEX]: indexOf({ a: FIRST, b: SECOND, c: FIRST }),
  [FIRST]: await writeSafetensors({ a: sw.tensor(1), c: sw.tensor(3) }),
  [SECOND]: await writeSafetensors({ b: sw.tensor(2) }),
};
const valuesOf = (model) => Object.fromEntries(Object.keys(model).map((name) => [name, model[name].item()]));

describe("readSafetensorsShards", () => {
  it("asks once for each shard that it needs", async () => {
    const readShard = vi.fn(async (name: string) => FILES[name]);
    expect(valuesOf(await readSafetensorsShards(FILES[INDEX], readShard))).toEqual({ a: 1, b: 2, c: 3 });
    expect(valuesOf(await readSafetensorsShards(FILES[INDEX], readShard, { names: ["c"] }))).toEqual({ c: 3 });
    expect(readShard.mock.calls.flat()).toEqual([FIRST, SECOND, FIRST]);
  });

  it("reads an index that a Windows editor has saved", async () => {
    const index = Buffer.from(`\ufeff${FILES[INDEX]}`.replaceAll("\n", "\r\n"));
    expect(valuesOf(await readSafetensorsShards(index, (name) => FILES[name]))).toEqual({ a: 1, b: 2, c: 3 });
  });

  it("takes a tensor from where the index says, and loses none that the index forgot", async () => {
    const files = { ...FILES, "sub/new": await writeSafetensors({ a: sw.tensor(9), d: sw.tensor(4) }) };
    const index = indexOf({ d: "sub/new", a: FIRST });
    expect(valuesOf(await readSafetensorsShards(index, (name) => files[name]))).toEqual({ a: 1, c: 3, d: 4 });
  });

  it.each(["../x", "a/../../x", "/x", " /x", "..\\x", "C:x", "file:x", "%2e%2e/x", ".\t./x", ".. ", "", 7])(
    "refuses the shard %j before it reads any",
    async (shard) => {
      const readShard = vi.fn((name: string) => FILES[name]);
      const index = indexOf({ a: FIRST, b: shard });
      await expectRefusal(() => readSafetensorsShards(index, readShard), /inside the index's folder/);
      expect(readShard).not.toHaveBeenCalled();
    },
  );

  it.each([
    [indexOf({ a: FIRST, z: SECOND }), /shard "model-00002.* has no tensor "z".*same revision/],
    [indexOf({ a: FIRST, b: "gone" }), /cannot read shard "gone" \(404\)/],
    [indexOf({ a: FIRST, b: INDEX }), /shard "model.safetensors.index.json" is not a .safetensors file: it is JSON/],
    [Buffer.from('{ "hidden_size": 64 }'), /no object "weight_map"/],
    [FILES[INDEX].subarray(0, -9), /JSON cannot be parsed/],
    [Buffer.from("version https://git-lfs.github.com/spec/v1\n"), /git lfs pull/],
  ])("refuses model %#: $1", async (index, cause) => {
    const readShard = async (name: string) => FILES[name] ?? Promise.reject(new Error("404"));
    await expectRefusal(() => readSafetensorsShards(index, readShard), cause);
  });
});

describe("load", () => {
  function folderOf(files: Record<string, Uint8Array>) {
    const folder = fs.mkdtempSync(join(tmpdir(), "llama-3.1-"));
    onTestFinished(() => fs.rmSync(folder, { recursive: true }));
    for (const [name, bytes] of Object.entries(files)) fs.writeFileSync(join(folder, name), bytes);
    return folder;
  }

  it.each(["", INDEX])("takes a model's folder followed by %j", async (name) => {
    const path = join(folderOf({ ...FILES, "consolidated.safetensors": FILES[SECOND] }), name);
    expect(valuesOf(await load(path))).toEqual({ a: 1, b: 2, c: 3 });
    expect((await loadInfo(path)).map(({ name }) => name)).toEqual(["a", "c", "b"]);
    await expectRefusal(() => load(path, { names: ["z"] }), /no tensor "z"/);
  });

  it.skipIf(process.platform === "win32")("follows the links of Hugging Face's cache", async () => {
    const [blobs, snapshot] = [folderOf(FILES), folderOf({})];
    for (const name in FILES) fs.symlinkSync(join(blobs, name), join(snapshot, name));
    expect(valuesOf(await load(snapshot))).toEqual({ a: 1, b: 2, c: 3 });
  });

  it("takes a folder with one file of weights", async () => {
    const folder = folderOf({ "adapter.safetensors": FILES[SECOND], "._adapter.safetensors": Uint8Array.of(0) });
    expect(valuesOf(await load(folder))).toEqual({ b: 2 });
    expect(await loadMetadata(folder)).toEqual(await loadMetadata(join(folder, "adapter.safetensors")));
  });

  it("has no one metadata for several shards", () =>
    expectRefusal(() => loadMetadata(folderOf(FILES)), /lists shards.*name one/));

  it.each([
    [{ [FIRST]: FILES[FIRST] }, /shards but no model.safetensors.index.json/],
    [{ [INDEX]: FILES[INDEX], [FIRST]: FILES[FIRST] }, /cannot read.*model-00002-of-00002.*ENOENT/],
    [{ "a.safetensors": FILES[FIRST], "b.safetensors": FILES[SECOND] }, /several models/],
    [{ "pytorch_model.bin": Uint8Array.of(0) }, /no .safetensors file/],
  ])("refuses folder %#: $1", (files, cause) => expectRefusal(() => load(folderOf(files)), cause));
});
