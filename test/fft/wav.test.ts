// The spectrogram example's reader, on WAV files as recorders and editors save them.

import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { readWav } from "../../examples/wav.js";

const folder = mkdtempSync(join(tmpdir(), "wav-"));
afterAll(() => rmSync(folder, { recursive: true }));

const [RATE, LENGTH] = [8000, 4099];
/** Multiples of 1/128, which every format holds exactly. */
const sampleAt = (i: number, channel: number) => (((7 * i + 50 * channel) % 256) - 128) / 128;

function integer(value: number, bytes: number) {
  return Buffer.from(BigInt64Array.of(BigInt(value)).buffer, 0, bytes);
}

function chunk(name: string, parts: Buffer[], size?: number) {
  const body = Buffer.concat(parts);
  return Buffer.concat([Buffer.from(name), integer(size ?? body.length, 4), body, Buffer.alloc(body.length % 2)]);
}

function wav({
  bytes = 2,
  isFloat = false,
  count = 2,
  isExtensible = false,
  hasExtras = false,
  size = undefined as number | undefined,
}) {
  const encoded = (value: number) =>
    isFloat
      ? Buffer.from((bytes === 4 ? Float32Array : Float64Array).of(value).buffer)
      : integer(value * 2 ** (8 * bytes - 1) + (bytes === 1 ? 128 : 0), bytes);
  const samples = Array.from({ length: LENGTH * count }, (_, i) => encoded(sampleAt(Math.floor(i / count), i % count)));
  const tag = integer(isFloat ? 3 : 1, 2);
  const format = [isExtensible ? integer(0xfffe, 2) : tag, integer(count, 2), integer(RATE, 4)];
  format.push(integer(RATE * count * bytes, 4), integer(count * bytes, 2), integer(8 * bytes, 2));
  const guid = Buffer.from("000000001000800000aa00389b71", "hex");
  if (isExtensible) format.push(integer(22, 2), integer(8 * bytes, 2), integer(2 ** count - 1, 4), tag, guid);
  const extras = hasExtras ? [chunk("JUNK", [Buffer.alloc(28)]), chunk("iXML", [Buffer.from("<odd/>\n")])] : [];
  const parts = [Buffer.from("WAVE"), ...extras, chunk("fmt ", format), ...extras, chunk("data", samples, size)];
  return chunk("RIFF", [...parts, ...extras], size);
}

it.each([
  { bytes: 1, count: 1 },
  { bytes: 2, hasExtras: true },
  { bytes: 3, count: 6, isExtensible: true },
  { bytes: 4 },
  { bytes: 4, isFloat: true, isExtensible: true },
  { bytes: 8, isFloat: true },
  // A program that writes to a pipe cannot know the sizes.
  { size: 0xffffffff },
  { size: 0 },
])("reads %j", async (form) => {
  const path = join(folder, "sound.wav");
  writeFileSync(path, wav(form));
  const channels = Array.from({ length: form.count ?? 2 }, (_, c) =>
    Float32Array.from({ length: LENGTH }, (_, i) => sampleAt(i, c)),
  );
  expect(await readWav(path)).toEqual({ rate: RATE, channels });
});
