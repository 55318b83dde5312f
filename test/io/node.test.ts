import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { open } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { buildSync } from "esbuild";
import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import * as sw from "../../src/index.js";
import { load, loadInfo, loadMetadata, save, writeNpz } from "../../src/io/node.js";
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
  for (const name of ["x.npy", "x.NPZ", "x.safetensors"]) {
    expect((await loadInfo(`${folder}/${name}`))[0]).toMatchObject({ shape: [3, 2], dtype: "float32" });
  }
  for (const name of ["x.csv", "x.pt"]) fs.writeFileSync(`${folder}/${name}`, "");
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

it("keeps the last of several saves that overlap, though an earlier one is slower or fails", async () => {
  const path = join(folder, "step.npy");
  const saves = [sw.zeros([2 ** 21]), { refused: x }, sw.tensor([7])].map((contents) => save(path, contents));
  const outcomes = await Promise.allSettled(saves);
  expect(outcomes.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "fulfilled"]);
  expect(await loadInfo(path)).toMatchObject([{ shape: [1] }]);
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

describe.skipIf(process.platform === "win32")("save", () => {
  it("follows links to a file that does not exist yet", async () => {
    fs.mkdirSync(`${folder}/runs/7`, { recursive: true });
    fs.symlinkSync("runs/7", `${folder}/current`);
    fs.symlinkSync("../real.npy", `${folder}/runs/7/near.npy`);
    fs.symlinkSync("current/near.npy", `${folder}/latest.npy`);
    await save(`${folder}/latest.npy`, x);
    expect(fs.readlinkSync(`${folder}/latest.npy`)).toBe("current/near.npy");
    expect(summary(await load(`${folder}/runs/real.npy`))).toEqual(summary(x));
  });

  it.each([
    ["loop.npy", /ELOOP/],
    ["none/x.npy", /ENOENT/],
    [".", /not a regular file/],
  ])("refuses a link to %s, and keeps it", async (target, cause) => {
    fs.symlinkSync(target, `${folder}/loop.npy`);
    await expectRefusal(() => save(`${folder}/loop.npy`, x), cause);
    expect([fs.readdirSync(folder), fs.readlinkSync(`${folder}/loop.npy`)]).toEqual([["loop.npy"], target]);
  });

  /** Runs `setup` and then a save that signals its own process in mid-write. Gives how it ended, and what it left. */
  async function interrupted(signal: string, setup = "") {
    const contents = `import { replaceFile } from "./src/io/replace.ts";
      ${setup}
      function* parts() {
        yield new Uint8Array(9);
        process.kill(process.pid, "${signal}");
        yield new Uint8Array(2 ** 20);
      }
      await replaceFile("save", "x.npy", Promise.resolve(parts()));`;
    const stdin = { contents, resolveDir: process.cwd() };
    const [script] = buildSync({ stdin, bundle: true, format: "esm", platform: "node", write: false }).outputFiles;
    const child = spawn(process.execPath, ["--input-type=module"], { cwd: folder });
    child.stdin.end(script.text);
    const [status, killer] = await once(child, "exit");
    return [killer ?? status, fs.readdirSync(folder)];
  }

  it.each(["SIGINT", "SIGTERM"])("leaves nothing behind after %s, which still ends the process", async (signal) => {
    expect(await interrupted(signal)).toEqual([signal, []]);
  });

  it("leaves Ctrl-C to a program that handles it", async () => {
    expect(await interrupted("SIGINT", 'process.on("SIGINT", () => process.exit(3));')).toEqual([3, []]);
    expect(await interrupted("SIGINT", 'process.once("SIGINT", () => {});')).toEqual([0, ["x.npy"]]);
  });

  it("removes what a killed process left, but not what a live one is writing", async () => {
    const [, [abandoned]] = await interrupted("SIGKILL");
    fs.utimesSync(join(folder, abandoned), 0, 0);
    const fresh = `.stridewise-${randomUUID()}.tmp`;
    fs.writeFileSync(join(folder, fresh), "");
    const listeners = process.listenerCount("SIGINT");
    await Promise.all(["x", "y"].map((name) => save(`${folder}/${name}.npy`, x)));
    expect(fs.readdirSync(folder)).toEqual([fresh, "x.npy", "y.npy"]);
    expect(process.listenerCount("SIGINT")).toBe(listeners);
  });
});
