// Bluestein's algorithm, for a length with a large prime factor: multiply by a chirp, convolve with its conjugate, and
// multiply by it again. The convolution is two transforms of a smooth length. The second is an inverse one, which is
// computed as the conjugate of the conjugate's forward transform.

import type { GpuSteps } from "../../extend/webgpu.js";
import type { Fragment, Reader, Writer } from "./ends.js";
import { bindingsOf } from "./ends.js";
import { paddedLength } from "./lengths.js";
import { chirpTable, entryOf, responseTable } from "./tables.js";

/** `reader` times the chirp, and then zeros. */
export function chirpedReader(gpu: GpuSteps, reader: Reader, size: number): Reader {
  return {
    ...reader,
    ...bindingsOf(reader, { inputs: { chirp: gpu.table(chirpTable, size) }, integers: { size } }),
    code: `if (i < size) { ${reader.code} value = mul(value, ${entryOf("chirp", "i")}); }`,
  };
}

/** Turns `value`, which is bin `k` of the first transform, into cell `k` of the second one's input. */
export function filtering(gpu: GpuSteps, size: number): Fragment {
  return {
    inputs: { response: gpu.table(responseTable, size) },
    integers: { padded: paddedLength(size) },
    code: `value = conj(mul(value, ${entryOf("response", "min(k, padded - k)")}));`,
  };
}

/** `writer` for the results of the second transform. */
export function chirpedWriter(gpu: GpuSteps, writer: Writer, size: number): Writer {
  return {
    ...writer,
    ...bindingsOf(writer, { inputs: { chirp: gpu.table(chirpTable, size) }, integers: { size } }),
    code: /* wgsl */ `
      if (k < size) {
        value = mul(conj(value), ${entryOf("chirp", "k")});
        ${writer.needsMirror ? `mirror = mul(conj(mirror), ${entryOf("chirp", "minus_k")});` : ""}
        ${writer.code}
      }`,
  };
}
