// Files made byte by byte, so that the readers are not tested against the writers alone.

import { expect } from "vitest";
import * as sw from "../../src/index.js";

export const join = (...parts: ArrayBufferView[]) =>
  new Uint8Array(Buffer.concat(parts.map((part) => new Uint8Array(part.buffer, part.byteOffset, part.byteLength))));

export const text = (characters: string) => Buffer.from(characters, "latin1");

export function npy(header: string, data: ArrayBufferView = new Uint8Array(), version = 1) {
  const length = version === 1 ? Uint16Array.of(header.length) : Uint32Array.of(header.length);
  return join(text("\x93NUMPY"), Uint8Array.of(version, 0), length, text(header), data);
}

export const dictionary = (descr: string, shape: string, fortran = "False") =>
  `{'descr': '${descr}', 'fortran_order': ${fortran}, 'shape': ${shape}, }\n`;

export function safetensors(header: object | string, data: ArrayBufferView = new Uint8Array()) {
  const json = Buffer.from(typeof header === "string" ? header : JSON.stringify(header));
  return join(BigUint64Array.of(BigInt(json.length)), json, data);
}

export const entry = (dtype: string, shape: number[], start: number, end: number) => ({
  dtype,
  shape,
  data_offsets: [start, end],
});

export const summary = (x: sw.Tensor) => [x.dtype, x.shape, Array.from<number | bigint>(x.dataSync())];

/** Expects a refusal that says `cause` and leaves no tensor behind. */
export async function expectRefusal(attempt: () => Promise<unknown>, cause: RegExp) {
  const before = sw.memory().tensors;
  const error = await attempt().catch((thrown) => thrown);
  expect(error).toBeInstanceOf(sw.TensorError);
  expect(error.message).toMatch(cause);
  expect(sw.memory().tensors).toBe(before);
}
