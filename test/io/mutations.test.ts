// Whatever is done to a file, a reader gives tensors or a TensorError, and keeps no memory.

import fc from "fast-check";
import { expect, it } from "vitest";
import * as sw from "../../src/index.js";
import * as io from "../../src/io/index.js";
import { join, summary, text } from "./kit.js";

const tensors = { weight: sw.arange(12).reshape([3, 4]), step: sw.tensor(7n), mask: sw.tensor([true, false]) };

const TOKENS = [
  "9",
  "99999999999",
  "-",
  ",",
  "(",
  "]",
  "{",
  "'",
  '"',
  "\\",
  "1e9",
  "\xff\xff\xff\xff",
  "\0\0\0\0",
  "PK",
];
const bytes = fc.oneof(fc.uint8Array({ maxLength: 3 }), fc.constantFrom(...TOKENS).map(text));
const edit = fc.record({
  how: fc.constantFrom("overwrite", "overwrite", "insert", "delete", "cut"),
  at: fc.nat(),
  bytes,
});

function mutated(file: Uint8Array, { how, at, bytes }: { how: string; at: number; bytes: Uint8Array }) {
  const place = at % (file.length + 1);
  const resume = how === "cut" ? file.length : how === "insert" ? place : place + bytes.length;
  const added = how === "overwrite" || how === "insert" ? [bytes] : [];
  return join(file.subarray(0, place), ...added, file.subarray(resume));
}

it.each([
  [".npy", () => io.writeNpy(tensors.weight), async (file: Uint8Array) => ({ weight: await io.readNpy(file) })],
  ["stored .npz", () => io.writeNpz(tensors), io.readNpz],
  ["compressed .npz", () => io.writeNpz(tensors, { compress: true }), io.readNpz],
  [".safetensors", () => io.writeSafetensors(tensors, { metadata: { format: "pt" } }), io.readSafetensors],
])("survives mutations of a %s", async (format, write, read) => {
  const file: Uint8Array = await write();
  const before = sw.memory().bytes;
  const tally = { read: 0, refused: 0 };
  for (const edits of fc.sample(fc.array(edit, { minLength: 1, maxLength: 2 }), {
    seed: 7,
    numRuns: 2000,
    unbiased: true,
  })) {
    const changed = edits.reduce(mutated, file);
    await io.readInfo(changed).catch((error) => expect(error, JSON.stringify(edits)).toBeInstanceOf(sw.TensorError));
    const outcome = await read(changed).catch((error: Error) => error);
    if (outcome instanceof Error) {
      expect(outcome, JSON.stringify(edits)).toBeInstanceOf(sw.TensorError);
      tally.refused++;
      continue;
    }
    for (const { value: x, get } of Object.values(Object.getOwnPropertyDescriptors(outcome))) {
      if (get) {
        expect(get).toThrow(sw.TensorError);
        continue;
      }
      // Only an archive has checksums, by which a changed value shows.
      if (format.endsWith(".npz")) expect(Object.values(tensors).map(summary)).toContainEqual(summary(x));
      x.dispose();
    }
    tally.read++;
  }
  expect(sw.memory().bytes).toBe(before);
  expect(Math.min(tally.read, tally.refused)).toBeGreaterThan(50);
});
