// Reading 200 MB in each format, against a plain copy of the same bytes into a new array.

import { cpus } from "node:os";
import * as sw from "stridewise";
import * as io from "stridewise/io";
import type { Options } from "./options.js";
import { median, millisOf } from "./stopwatch.js";

type Reader = (file: Uint8Array) => Promise<sw.Tensor | io.NamedTensors>;

const ROUNDS = 5;

/** `file` at an odd offset into a larger buffer. */
function unaligned(file: Uint8Array): Uint8Array {
  const window = new Uint8Array(file.length + 1).subarray(1);
  window.set(file);
  return window;
}

/** A .npy file with its header changed. */
function relabelled(file: Uint8Array, from: string, to: string): Uint8Array {
  const bytes = Buffer.from(file.buffer);
  bytes.write(to, bytes.indexOf(from));
  return file;
}

function casesOf(bytes: number): Record<string, [write: () => Promise<Uint8Array>, read: Reader]> {
  const values = (dtype: sw.DType, width: number): sw.Tensor => sw.ones([Math.round(bytes / width)], { dtype });
  const npy = (dtype: sw.DType = "float32", width = 4): Promise<Uint8Array> => io.writeNpy(values(dtype, width));
  const named = (count: number, dtype: sw.DType = "float32", width = 4): io.NamedTensors =>
    Object.fromEntries(Array.from({ length: count }, (_, i) => [`layer.${i}`, values(dtype, width * count)]));
  return {
    ".npy": [npy, io.readNpy],
    ".npy, unaligned": [async () => unaligned(await npy()), io.readNpy],
    ".npy, big-endian": [async () => relabelled(await npy(), "<f4", ">f4"), io.readNpy],
    ".npy, bool": [() => npy("bool", 1), io.readNpy],
    ".npz, 10 arrays": [() => io.writeNpz(named(10)), io.readNpz],
    ".safetensors, 1000 bfloat16": [() => io.writeSafetensors(named(1000, "bfloat16", 2)), io.readSafetensors],
    ".safetensors, 10, unaligned": [async () => unaligned(await io.writeSafetensors(named(10))), io.readSafetensors],
  };
}

export async function benchmarkFiles({ filter, scale }: Options): Promise<void> {
  const bytes = 200e6 * scale;
  console.log(`${bytes / 1e6} MB, Node ${process.versions.node} on ${cpus()[0].model.trim()}\n`);
  for (const [name, [write, read]] of Object.entries(casesOf(bytes))) {
    if (!new RegExp(filter, "i").test(name)) continue;
    const file = await write();
    const [copies, reads]: number[][] = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      // A new backend has touched none of its memory, like that of a program which starts by loading a model.
      await sw.closeBackend("wasm");
      copies.push(await millisOf(() => file.slice()));
      reads.push(await millisOf(() => read(file)));
    }
    const [copy, reading] = [median(copies), median(reads)];
    const times = `read ${reading.toFixed(0).padStart(4)} ms, copy ${copy.toFixed(0).padStart(4)} ms`;
    console.log(`${name.padEnd(30)}${times}: ${(reading / copy).toFixed(1)} copies`);
  }
}
