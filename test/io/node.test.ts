import * as fs from "node:fs";
import { open } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterEach, beforeEach, expect, it, vi } from "vitest";
import * as sw from "../../src/index.js";
import { load, loadMetadata, save, writeNpz } from "../../src/io/node.js";
import { join as concat, entry, expectRefusal, safetensors, summary, text } from "./kit.js";

let folder: string;
beforeEach(() => {
  folder = fs.mkdtempSync(join(tmpdir(), "stridewise-"));
});
afterEach(() => {
  vi.restoreAllMocks();
  fs.rmSync(folder, { recursive: true });
});

const x = sw.arange(6).reshape([2, 3]).T;

it("picks the format by extension", async () => {
  await save(`${folder}/x.npy`, x);
  await save(pathToFileURL(`${folder}/x.NPZ`), { x }, { compress: true });
  await save(`${folder}/x.safetensors`, { x, y: x }, { metadata: { epoch: "3" } });
  expect(summary(await load(`${folder}/x.npy`))).toEqual(summary(x));
  expect(summary(((await load(`${folder}/x.NPZ`)) as { x: sw.Tensor }).x)).toEqual(summary(x));
  expect(summary((await load(`${folder}/x.safetensors`)).y)).toEqual(summary(x));
  expect(await loadMetadata(`${folder}/x.safetensors`)).toEqual({ epoch: "3" });
  await expectRefusal(() => load(`${folder}/x.csv`), /no known extension; use one of/);
  await expectRefusal(() => load(`${folder}/x.pt`), /save_file/);
  await expectRefusal(() => save(x as never, `${folder}/x.npy` as never), /first argument is a Tensor; give a path/);
  await expectRefusal(() => load(`${folder}/none.npy`), /cannot read.*ENOENT/);
  await expectRefusal(() => save(`${folder}/x.npy`, x, { compress: true }), /no option "compress"/);
});

it("reads a tensor that lies beyond 4 GiB", async () => {
  const [path, gap] = [`${folder}/sparse.safetensors` as const, 2 ** 32 + 1];
  const header = safetensors({ gap: entry("U8", [gap], 0, gap), last: entry("F32", [], gap, gap + 4) });
  const file = fs.openSync(path, "w");
  fs.writeSync(file, header);
  fs.writeSync(file, Float32Array.of(2.5), 0, 4, header.length + gap);
  fs.closeSync(file);
  expect((await load(path, { names: ["last"] })).last.item()).toBe(2.5);
  await expectRefusal(() => load(path), /limit/);
});

it("reads an array that lies beyond 4 GiB in a zip64 archive", async () => {
  const [path, gap] = [`${folder}/sparse.npz` as const, 2 ** 32 + 1];
  const plain = Buffer.from(await writeNpz({ x }));
  const listed = plain.indexOf("PK\x01\x02");
  const longs = (...fields: number[]) => BigUint64Array.from(fields, BigInt);
  const listing = Buffer.from(concat(plain.subarray(listed, -22), Uint16Array.of(7, 2, 0, 1, 8), longs(gap)));
  listing.writeUInt16LE(18, 30);
  listing.fill(0xff, 42, 46);
  const tail = concat(
    ...[plain.subarray(0, listed), listing],
    ...[text("PK\x06\x06"), longs(44), Uint32Array.of(45, 0, 0), longs(1, 1, listing.length, gap + listed)],
    ...[text("PK\x06\x07"), Uint32Array.of(0), longs(gap + listed + listing.length), Uint32Array.of(1)],
    plain.subarray(-22).fill(0xff, 8, 20),
  );
  const file = fs.openSync(path, "w");
  fs.writeSync(file, "PK");
  fs.writeSync(file, tail, 0, tail.length, gap);
  fs.closeSync(file);
  expect(summary((await load(path)).x)).toEqual(summary(x));
});

it("leaves the old file whole, and no other, when the disk fills up", async () => {
  const path = `${folder}/x.npy` as const;
  await save(path, x);
  const handle = await open(path);
  await handle.close();
  const prototype = Object.getPrototypeOf(handle);
  const { writeFile } = prototype;
  vi.spyOn(prototype, "writeFile").mockImplementationOnce(writeFile).mockRejectedValueOnce(new Error("ENOSPC"));
  const other = sw.zeros([9]);
  await expectRefusal(() => save(path, other), /ENOSPC/);
  expect(fs.readdirSync(folder)).toEqual(["x.npy"]);
  expect(summary(await load(path))).toEqual(summary(x));
});

it.skipIf(process.platform === "win32")("saves through a link, and keeps the file's mode", async () => {
  fs.writeFileSync(`${folder}/real.npy`, "", { mode: 0o600 });
  fs.symlinkSync("real.npy", `${folder}/link.npy`);
  await save(`${folder}/link.npy`, x);
  expect(summary(await load(`${folder}/real.npy`))).toEqual(summary(x));
  expect(fs.statSync(`${folder}/real.npy`).mode & 0o777).toBe(0o600);
});
