// The 8-bit floats, which no dtype stores. Each of their 256 values is a float32, so a table widens them exactly.

/** The value of `byte` by IEEE 754's rules for finite numbers. */
function finite(byte: number, fractionBits: number, bias: number): number {
  const exponent = (byte & 0x7f) >> fractionBits;
  const fraction = (byte % 2 ** fractionBits) / 2 ** fractionBits;
  const magnitude = exponent === 0 ? fraction * 2 ** (1 - bias) : (1 + fraction) * 2 ** (exponent - bias);
  return byte < 0x80 ? magnitude : -magnitude;
}

/** By PyTorch's names, in which `fn` means no infinities, `uz` no negative zero, and `u` no sign. */
const FORMATS = {
  float8_e4m3fn: (byte) => ((byte & 0x7f) === 0x7f ? NaN : finite(byte, 3, 7)),
  float8_e5m2: (byte) => ((byte & 0x7f) > 0x7c ? NaN : finite(byte, 2, 15) * ((byte & 0x7f) === 0x7c ? Infinity : 1)),
  float8_e4m3fnuz: (byte) => (byte === 0x80 ? NaN : finite(byte, 3, 8)),
  float8_e5m2fnuz: (byte) => (byte === 0x80 ? NaN : finite(byte, 2, 16)),
  float8_e8m0fnu: (byte) => (byte === 0xff ? NaN : 2 ** (byte - 127)),
} satisfies Record<string, (byte: number) => number>;

export type Float8 = keyof typeof FORMATS;

export function isFloat8(type: string): type is Float8 {
  return Object.hasOwn(FORMATS, type);
}

export function widenFloat8(type: Float8, bytes: Uint8Array): Float32Array {
  const table = Float32Array.from({ length: 256 }, (_, byte) => FORMATS[type](byte));
  const values = new Float32Array(bytes.length);
  for (let i = 0; i < bytes.length; i++) values[i] = table[bytes[i]];
  return values;
}
