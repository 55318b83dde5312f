// Constants that routines compute once and keep on a backend, such as the twiddle factors of a Fourier transform.

import type { RealDType, StoredArray } from "../core/dtypes.js";
import { DTYPE_NAMES, DTYPES } from "../core/dtypes.js";
import type { Backend } from "../kernels/backend.js";
import { memoizeWeakly } from "../kernels/cache.js";
import { NONE } from "../kernels/kernel.js";
import { View } from "./view.js";

const MOST_TABLES = 256;
const MOST_BYTES = 2 ** 26;

let serial = 0;
const serialOf = memoizeWeakly((_: object) => ({ number: serial++ }));

/** A key for what `fn` makes of `args`. */
export function callKey(fn: object, args: readonly unknown[]): string {
  return `${serialOf(fn).number} ${keyOf(args)}`;
}

/** Text that is equal for equal plain values, or arrays of them. Unlike JSON, it tells NaN, ±Infinity and −0 apart. */
export function keyOf(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(keyOf)}]`;
  return typeof value === "string" ? JSON.stringify(value) : Object.is(value, -0) ? "-0" : `${value}`;
}

function dtypeOf(data: StoredArray): RealDType {
  const dtype = DTYPE_NAMES.find((name) => name !== "bool" && data instanceof DTYPES[name].array);
  if (dtype === undefined) throw new TypeError("a table must be the typed array of some dtype");
  return dtype;
}

const bytesOf = ({ dtype, shape }: View): number => shape[0] * DTYPES[dtype].bytes;

/** The tables of one backend, from the least recently used on. */
class Tables {
  readonly #backend: Backend;
  readonly #views = new Map<string, View>();
  #bytes = 0;

  constructor(backend: Backend) {
    this.#backend = backend;
  }

  obtain(key: string, make: () => StoredArray): View {
    const view = this.#views.get(key) ?? this.#upload(make());
    this.#views.delete(key);
    this.#views.set(key, view);
    return view;
  }

  /** Frees the oldest, down to the limits. It is for the end of a launch, when none is in use. */
  trim(): void {
    for (const [key, view] of this.#views) {
      if (this.#views.size <= MOST_TABLES && this.#bytes <= MOST_BYTES) return;
      this.#views.delete(key);
      this.#bytes -= bytesOf(view);
      this.#backend.free(view.buffer);
    }
  }

  #upload(data: StoredArray): View {
    const { length, byteLength } = data;
    const dtype = dtypeOf(data);
    const buffer = this.#backend.allocate(dtype, length);
    // An asynchronous backend may keep what it is given.
    this.#backend.write(buffer, 0, this.#backend.timing === "synchronous" ? data : data.slice());
    this.#bytes += byteLength;
    return new View(buffer, dtype, { offset: 0, batch: NONE, batchStrides: NONE, shape: [length], strides: [1] });
  }
}

/** The tables that `backend` keeps. */
export const tablesOf = memoizeWeakly((backend: Backend) => new Tables(backend));
