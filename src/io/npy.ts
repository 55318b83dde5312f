// NumPy's .npy: a signature, a version, a header that is a Python literal, and one array's bytes.

import * as z from "zod/mini";
import { show, TensorError } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import { checkAnyTensor } from "../core/tensor.js";
import { isOptions, parseOptions } from "../ops/framework/parsers.js";
import type { Shape } from "../views/shape.js";
import type { FileArray, FileType } from "./elements.js";
import { byteLengthOf, dtypeOf } from "./elements.js";
import type { Float8 } from "./float8.js";
import { checkHeader, parseHeader, size } from "./headers.js";
import type { Reading, ReadOptions, TensorInfo } from "./reading.js";
import { beginReading, checkSize, READ_OPTIONS, readArray, readMember, UnsupportedArray } from "./reading.js";
import type { Bytes, Source } from "./source.js";
import {
  checkHeaderLength,
  checkReaches,
  damaged,
  FILE_LIMITS,
  inMemory,
  misidentified,
  peek,
  viewOf,
} from "./source.js";
import type { Parts } from "./writing.js";
import { bytesOf, joined } from "./writing.js";

export const NPY_SIGNATURE = "\x93NUMPY";
const ALIGNMENT = 64;

const CODES: Readonly<Record<Exclude<FileType, "bfloat16" | Float8>, string>> = {
  bool: "b1",
  uint8: "u1",
  uint16: "u2",
  uint32: "u4",
  uint64: "u8",
  int8: "i1",
  int16: "i2",
  int32: "i4",
  int64: "i8",
  float16: "f2",
  float32: "f4",
  float64: "f8",
  complex64: "c8",
  complex128: "c16",
};
const TYPES = new Map(Object.entries(CODES).map(([type, code]) => [code, type as FileType]));

/** Why no tensor can hold the other types, by how their codes begin. */
const REFUSALS: readonly (readonly [RegExp, string])[] = [
  [/^fields$/, "a structured array; save each field separately"],
  [/^O/, "pickled Python objects, which are never run; save a numeric array"],
  [/^[SUa]/, "strings; save a numeric array"],
  [/^[Mm]/, 'dates or durations; save .view("int64")'],
  [/^V2$/, 'raw pairs of bytes; if they are bfloat16, pass { dtype: "bfloat16" }, which converts any other floats too'],
  [/^V1$/, "raw bytes, which do not say what type they were; save 8-bit floats as .safetensors"],
];

const HEADER = z.object(
  {
    descr: z.union([z.string(), z.array(z.unknown())], "a type's code"),
    fortran_order: z.boolean("True or False"),
    shape: z.array(size, "a tuple"),
  },
  "a dictionary",
);

const PYTHON_TOKENS = /u?'((?:[^'\\]|\\.)*)'|u?"((?:[^"\\]|\\.)*)"|True|False|[()]|(?<=\d)L|,(?=\s*[)\]}])/g;
const AS_JSON: Readonly<Record<string, string>> = { True: "true", False: "false", "(": "[", ")": "]", L: "", ",": "" };

/** A Python literal as JSON. Python 2 wrote `u'…'` and `3L`. Only the field names that we refuse can be beyond ASCII. */
function asJson(literal: Uint8Array): string {
  return new TextDecoder()
    .decode(literal.slice())
    .replace(PYTHON_TOKENS, (token, single, double) => AS_JSON[token] ?? JSON.stringify(single ?? double));
}

interface Header {
  /** NumPy's code for the elements, with their byte order, or `"fields"` for a structured array. */
  readonly descr: string;
  readonly code: string;
  readonly shape: Shape;
  readonly columnMajor: boolean;
  /** Where the elements begin. */
  readonly start: number;
}

function typeOf({ op, dtype }: Reading, { label, inArchive }: Source, { descr, code }: Header): FileType {
  // NumPy has no bfloat16 of its own, and saves that of JAX and ml_dtypes as raw bytes.
  const type = code === "V2" && dtype === "bfloat16" ? dtype : TYPES.get(code);
  if (type !== undefined) return type;
  const refusal = REFUSALS.find(([pattern]) => pattern.test(code))?.[1];
  const cause = refusal ?? `elements of the type ${show(descr)}; convert them with astype before saving`;
  throw new UnsupportedArray(op, `${label} holds ${cause}${inArchive ? ", or leave it out with { names }" : ""}`);
}

async function readHeader(op: string, source: Source): Promise<Header> {
  const head = await peek(source);
  if (!head.startsWith(NPY_SIGNATURE)) throw misidentified(op, source, ".npy", head);
  checkReaches(op, source, "header", 12);
  const preamble = viewOf(await source.read(0, 12));
  const version = preamble.getUint8(6);
  if (version < 1 || version > 3) {
    throw new TensorError(op, `${source.label} is of .npy version ${version}; save it as version 1, 2 or 3`);
  }
  const [first, length] = version === 1 ? [10, preamble.getUint16(8, true)] : [12, preamble.getUint32(8, true)];
  checkHeaderLength(op, source.label, length, FILE_LIMITS.npyHeader);
  checkReaches(op, source, "header", first + length);
  const literal = await source.read(first, length);
  const parsed = parseHeader(op, source, () => asJson(literal));
  const header = checkHeader(op, source, "its header", HEADER, parsed);
  const descr = typeof header.descr === "string" ? header.descr : "fields";
  const code = descr.replace(/^[<>|=]/, "");
  return { descr, code, shape: header.shape, columnMajor: header.fortran_order, start: first + length };
}

/** What a .npy file holds, for which `source` need not go on to the data. */
export async function npyInfo(op: string, source: Source, name = ""): Promise<TensorInfo> {
  const { descr, code, shape } = await readHeader(op, source);
  const type = TYPES.get(code);
  return { name, shape, dtype: type && dtypeOf(type), storedAs: descr };
}

/** The tensor in a .npy file. */
export async function npyFrom(reading: Reading, source: Source): Promise<Tensor> {
  const { op } = reading;
  const header = await readHeader(op, source);
  const type = typeOf(reading, source, header);
  const array: FileArray = { ...header, label: source.label, type, bigEndian: header.descr[0] === ">" };
  checkSize(op, array);
  const end = array.start + byteLengthOf(array);
  const described = `${array.type} ${show(array.shape)}`;
  checkReaches(op, source, described, end);
  // Several arrays may be saved to one open file, of which NumPy too reads the first.
  if (end < source.size && (await peek(source, end, NPY_SIGNATURE.length)) !== NPY_SIGNATURE) {
    throw damaged(op, source, `${source.size - end} bytes follow its ${described}`);
  }
  return (source.inArchive ? readMember : readArray)(reading, source, array);
}

/** The header for `tensor`, in version 1, which has room for any rank that we allow. */
export function npyHeader(op: string, { dtype, shape }: Tensor): Uint8Array {
  if (dtype === "bfloat16") {
    throw new TensorError(op, 'NumPy has no bfloat16; use astype("float32"), which is exact, or .safetensors');
  }
  const code = CODES[dtype];
  const descr = (code.endsWith("1") ? "|" : "<") + code;
  const tuple = shape.length === 1 ? `(${shape[0]},)` : `(${shape.join(", ")})`;
  const text = `${NPY_SIGNATURE}\x01\0\0\0{'descr': '${descr}', 'fortran_order': False, 'shape': ${tuple}, }`;
  const length = ALIGNMENT * Math.ceil((text.length + 1) / ALIGNMENT);
  const header = Uint8Array.from(`${text.padEnd(length - 1)}\n`, (character) => character.charCodeAt(0));
  viewOf(header).setUint16(8, length - 10, true);
  return header;
}

/** A .npy file of `tensor`. */
export async function npyParts(op: string, tensor: unknown, options: unknown): Promise<Parts> {
  parseOptions(op, {}, options);
  if (isOptions(tensor)) throw new TensorError(op, "a .npy file holds one tensor and no name; for several, use .npz");
  const checked = checkAnyTensor(op, "what a .npy file holds", tensor);
  return [npyHeader(op, checked), await bytesOf(op, checked)];
}

/**
 * Reads a NumPy `.npy` file. An array in Fortran order becomes a strided view. `uint16` widens to `int32`, and
 * `uint32` and `uint64` to `int64`.
 *
 * @example
 * ```ts
 * import { readNpy, writeNpy } from "stridewise/io";
 *
 * const x = await readNpy(await writeNpy(sw.eye(2)), { dtype: "int32" });
 * console.log(x.toArray()); // [[1, 0], [0, 1]]
 * ```
 * @throws {@link TensorError} if the file is truncated, damaged or past a limit, or its array is pickled,
 * structured or of strings, or holds an integer that `dtype` would change.
 * @category Files
 */
export async function readNpy(bytes: Bytes, options?: ReadOptions): Promise<Tensor> {
  const op = "readNpy";
  const source = inMemory(op, bytes);
  return npyFrom(await beginReading(op, parseOptions(op, READ_OPTIONS, options)), source);
}

/**
 * A NumPy `.npy` file of the values that `tensor` has at the call.
 *
 * @example
 * ```ts
 * import { writeNpy } from "stridewise/io";
 *
 * console.log((await writeNpy(sw.ones([2, 3]).T)).length); // 152
 * ```
 * @throws {@link TensorError} for `bfloat16`, which NumPy lacks.
 * @category Files
 */
export function writeNpy(tensor: Tensor): Promise<Uint8Array<ArrayBuffer>>;
export async function writeNpy(tensor: Tensor, options?: unknown): Promise<Uint8Array<ArrayBuffer>> {
  return joined("writeNpy", await npyParts("writeNpy", tensor, options));
}
