// The contract between the core and a backend.

import type { RealDType, StoredArray } from "../core/dtypes.js";
import type { Kernel, KernelOf } from "./kernel.js";
import type { BasicKind, KernelKind } from "./program.js";
import type { RowLoop } from "./rows.js";

/**
 * The version of this contract, which a plugin states in its manifest.
 * @category Backends
 */
export const CONTRACT_VERSION = 1;

/**
 * The number of a fault that a `guard` raised (any one, if several did); 0 or nothing if none did.
 * @category Backends
 */
// biome-ignore lint/suspicious/noConfusingVoidType: a kernel that cannot fault need not return anything
export type Fault = number | void;

/**
 * What a launch returns. An asynchronous backend may return a promise, and should where `program.canFault`.
 * A fault or a rejection marks the outputs and all that is computed from them.
 * @category Backends
 */
export type Outcome = Fault | Promise<Fault>;

/**
 * Runs kernels of one kind. It must not keep the kernel's arrays past the launch, or change them.
 * @category Backends
 */
export type KernelRunner<K extends KernelKind, B> = (kernel: KernelOf<K, B>) => Outcome;

/**
 * A runner for each of the kinds that every backend gets.
 * @category Backends
 */
export type KernelRunners<B> = { readonly [K in BasicKind]: KernelRunner<K, B> };

/**
 * Settings from `configure`.
 * @category Backends
 */
export interface Settings {
  /** The most threads that a backend may compute on, the caller's included. By default it chooses. */
  readonly threads?: number | undefined;
}

/**
 * Memory, and whichever kernels the backend has. `B` is its own handle for a buffer.
 * For a kind that it lacks or a kernel that it declines, the core reads the operands, computes on the host
 * and writes the result back.
 *
 * A {@link BackendPlugin} starts one. The [plugin guide](../../docs/plugins.md#a-backend) shows how to write a backend,
 * and {@link backendTests} checks it.
 * @category Backends
 */
export interface Backend<B = unknown> {
  /**
   * When its work is done.
   * - `"synchronous"`: before each call returns.
   * - `"asynchronous"`: calls may return promises, and the core makes no further call but `allocate` until one settles.
   * - `"queued"`: calls may return promises, and the backend itself keeps them in order, so the core never waits.
   */
  readonly timing: "synchronous" | "asynchronous" | "queued";
  /** True if a buffer that is dropped without `free` is no leak. Otherwise a finalizer frees it. */
  readonly garbageCollected?: boolean;
  /** True if it is slow for want of hardware, as a software GPU is. `"auto"` passes over such a backend. */
  readonly emulated?: boolean;
  /** True if `write` is done with its `data` when it returns, so that the core need not copy a user's array first. */
  readonly copiesWrites?: boolean;

  /** A buffer of `length` elements, possibly 0, with any contents. Throws a `TensorError` to refuse. */
  allocate(dtype: RealDType, length: number): B;
  free(buffer: B): void;
  /** Copies `data` to the elements from `start` on. Unless it is synchronous, the backend may keep or transfer `data`. */
  write(buffer: B, start: number, data: StoredArray): void | Promise<void>;
  /** A fresh copy of `length` elements from `start` on. */
  read(buffer: B, start: number, length: number): StoredArray | Promise<StoredArray>;
  /**
   * If its memory is the host's and it is synchronous: the elements of each buffer in place, good until the next call.
   * The fallback and registered kernels then work with no copy.
   */
  expose?(buffers: readonly B[]): StoredArray[];

  readonly kernels?: Partial<KernelRunners<B> & { readonly row: KernelRunner<"row", B> }>;
  /** Whether `kernels` can run this one, and all like it as {@link prepare} means that; by default, always. */
  accepts?(kernel: Kernel<B>): boolean;
  /**
   * Does once what launches like `kernel` share, and returns what runs them. They differ from it only in
   * their buffers, their operands' offsets and their scalars.
   */
  prepare?(kernel: Kernel<B>): (kernel: Kernel<B>) => Outcome;
  /**
   * Runs `gemm` and then `epilogue`, which reads the product as its input 0, in one pass. The epilogue's shape is
   * the product's without k, and its one output is the product's. Returns false to have them run one by one.
   */
  gemmWithEpilogue?(gemm: KernelOf<"gemm", B>, epilogue: KernelOf<"map", B>): boolean;
  /**
   * True if its `gemm` takes every product that converts its factors as it loads them, as `GemmProgram` describes.
   * Otherwise the core writes such a factor out first.
   */
  readonly extendedGemm?: boolean;
  /**
   * Whether reductions along the rows of `loop`, and the maps around them, are best run as one `row` kernel.
   * Without it, the backend never gets that kind. The answer must depend on nothing but `loop`.
   */
  fusesRows?(loop: RowLoop): boolean;

  /** Settles when all work so far is done. */
  synchronize?(): Promise<void>;
  /** The bytes that it holds, in use or pooled. By default, those in use. */
  reservedBytes?(): number;
  /** Called once it has started, and again at each `configure`. */
  configure?(settings: Settings): void;
  /** Frees all that it holds. No call follows. */
  close?(): void | Promise<void>;
  /** True once it can do no more work, as after the loss of a GPU. The next `setBackend` then starts it anew. */
  isLost?(): boolean;
}

/**
 * A backend's manifest, for {@link registerBackend}. Its `start` makes the {@link Backend}.
 *
 * The [plugin guide](../../docs/plugins.md#a-backend) shows how to write a backend, and {@link backendTests} checks it.
 * @category Backends
 */
export interface BackendPlugin<B = unknown> {
  /** The {@link CONTRACT_VERSION} that it was written against. */
  readonly contract: number;
  readonly name: string;
  /** `"auto"` tries the highest first. */
  readonly priority: number;
  /** Starts the backend, or throws to say why it cannot run here. */
  start(): Backend<B> | Promise<Backend<B>>;
}

/**
 * One kernel kind for an existing backend, for `registerKernel`. It has either `run` or `launch`.
 * @category Backends
 */
export interface KernelPlugin<K extends KernelKind = KernelKind, B = unknown> {
  /** The {@link CONTRACT_VERSION} that it was written against. */
  readonly contract: number;
  /** What `profile` calls it. */
  readonly name: string;
  /** Whether it takes this launch; by default, always. It is asked at every launch, and must not touch the buffers. */
  accepts?(kernel: KernelOf<K, unknown>): boolean;
  /**
   * Computes at once on typed arrays: the backend's own memory where it can {@link Backend.expose} that, as `wasm` and
   * `cpu` can, and copies elsewhere. It must neither keep the arrays nor call an operation.
   */
  run?(kernel: KernelOf<K, StoredArray>): Fault;
  /** Computes on the backend's own handles, under the rules of that backend's runners. */
  launch?(kernel: KernelOf<K, B>, backend: Backend<B>): Outcome;
}
