// WebAssembly's binary format, as far as kernels need it.

/** Bytes, nested so that joining them copies nothing. */
export type Bytes = number | readonly Bytes[];

/** The binary code of each value type. */
export const TYPE_CODES = { i32: 0x7f, i64: 0x7e, f32: 0x7d, f64: 0x7c, v128: 0x7b } as const;

/** A WebAssembly value type. */
export type Type = keyof typeof TYPE_CODES;

export const END = 0x0b;
export const SIMD_PREFIX = 0xfd;

/** A 32-bit unsigned integer in LEB128. */
export function unsigned(value: number): Bytes {
  return value < 0x80 ? value : [(value & 0x7f) | 0x80, unsigned(value >>> 7)];
}

/** A signed integer in LEB128. */
export function signed(value: bigint): Bytes {
  const low = Number(value & 0x7fn);
  return value >= -64n && value < 64n ? low : [low | 0x80, signed(value >> 7n)];
}

/** The bytes of a typed array. */
export function bytesOf(array: ArrayBufferView): number[] {
  return Array.from(new Uint8Array(array.buffer));
}

/** This mostly runs before the engine has optimized it, so it makes no call for a single byte. */
function flatten(bytes: readonly Bytes[], flat: number[] = []): number[] {
  for (let i = 0; i < bytes.length; i++) {
    const item = bytes[i];
    if (typeof item === "number") flat.push(item);
    else flatten(item, flat);
  }
  return flat;
}

const list = (items: readonly Bytes[]): Bytes[] => [unsigned(items.length), items];
/** Flat bytes after their count. `concat` copies them at once. */
const sized = (flat: number[]): number[] => flatten([unsigned(flat.length)]).concat(flat);
const name = (text: string): Bytes => list(Array.from(text, (letter) => letter.charCodeAt(0)));
const section = (id: number, items: readonly Bytes[]): Bytes => [id, sized(flatten(list(items)))];
const codesOf = (types: readonly Type[]): Bytes => list(types.map((type) => TYPE_CODES[type]));
const signature = (params: readonly Type[], results: readonly Type[]): Bytes => [
  0x60,
  codesOf(params),
  codesOf(results),
];

/** One function of a module, which returns nothing. */
export interface FunctionParts {
  readonly params: readonly Type[];
  readonly locals: Type[];
  readonly body: Bytes[];
}

/** @internal What a module imports: function 0, `env.rem`, is JavaScript's `%`. */
export interface Imports {
  readonly memory: WebAssembly.Memory;
  readonly rem: (a: number, b: number) => number;
}

/**
 * A module with {@link Imports}, which exports the first of `functions` as `run`.
 * Each of `globals` is the 16 bytes with which a mutable vector starts.
 */
export function encodeModule(
  functions: readonly FunctionParts[],
  globals: readonly Bytes[],
  shared: boolean,
): Uint8Array<ArrayBuffer> {
  const types = [signature(["f64", "f64"], ["f64"]), ...functions.map(({ params }) => signature(params, []))];
  const imports = [
    [name("env"), name("rem"), 0x00, 0],
    [name("env"), name("memory"), 0x02, shared ? [0x03, 0, unsigned(65536)] : [0x00, 0]],
  ];
  const typeIndices = functions.map((_, i) => unsigned(i + 1));
  const vectors = globals.map((bytes) => [TYPE_CODES.v128, 0x01, SIMD_PREFIX, 0x0c, bytes, END]);
  const bodies = functions.map(({ locals, body }) =>
    sized(flatten([list(locals.map((t) => [1, TYPE_CODES[t]])), body, END])),
  );
  // The code section is nearly all of a module, so its bytes are not walked a second time.
  const code = [10].concat(sized(flatten([unsigned(bodies.length)]).concat(...bodies)));
  return new Uint8Array(
    flatten([
      [0x00, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
      section(1, types),
      section(2, imports),
      section(3, typeIndices),
      section(6, vectors),
      section(7, [[name("run"), 0x00, 1]]),
    ]).concat(code),
  );
}
