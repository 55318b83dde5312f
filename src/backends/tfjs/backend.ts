// A backend on one of TensorFlow.js's. It declines what that cannot compute exactly, which leaves it to the fallback.

import type { Backend, DType, Fault, Kernel, KernelRunners, Outcome, Program, StoredArray } from "../../plugin.js";
import { DTYPES, expressionsOf, memoizeWeakly, TensorError } from "../../plugin.js";
import { TensorBuffer, type TfjsBuffer } from "./buffer.js";
import { type Engine, isShared } from "./engine.js";
import { Evaluator } from "./evaluator.js";
import { gemm } from "./kernels/gemm.js";
import { map } from "./kernels/map.js";
import { reduce } from "./kernels/reduce.js";
import { scan } from "./kernels/scan.js";

/** A started `tfjs-wasm` or `tfjs-webgpu` backend. */
export class TfjsBackend implements Backend<TfjsBuffer> {
  readonly timing: Backend["timing"];
  readonly emulated: boolean;
  readonly engine: Engine;
  readonly kernels: Partial<KernelRunners<TfjsBuffer>>;
  readonly reservedBytes: (() => number) | undefined;
  readonly expose: Backend<TfjsBuffer>["expose"];
  readonly #evaluator: Evaluator;
  readonly #buffers = new Set<TensorBuffer>();
  readonly #verdicts = memoizeWeakly((program: Program) => ({ accepted: this.#canRun(program) }));

  constructor(engine: Engine) {
    this.timing = engine.timing;
    this.emulated = engine.emulated;
    this.engine = engine;
    this.reservedBytes = engine.reservedBytes?.bind(engine);
    this.expose = engine.expose && ((buffers) => this.#expose(buffers));
    this.#evaluator = new Evaluator(engine);
    const [runMap, runReduce, runScan, runGemm] = [map, reduce, scan, gemm].map((kind) => this.#runner(kind));
    this.kernels = { map: runMap, reduce: runReduce, scan: runScan, gemm: runGemm };
  }

  allocate(dtype: DType, length: number): TfjsBuffer {
    if (!isShared(dtype) || length === 0) return new DTYPES[dtype].array(length);
    const buffer = new TensorBuffer(this.engine, dtype, length);
    this.#buffers.add(buffer);
    return buffer;
  }

  free(buffer: TfjsBuffer): void {
    if (buffer instanceof TensorBuffer && this.#buffers.delete(buffer) && !this.isLost()) buffer.free();
  }

  write(buffer: TfjsBuffer, offset: number, data: StoredArray): void | Promise<void> {
    if (!(buffer instanceof TensorBuffer)) return (buffer as Uint8Array).set(data as Uint8Array, offset);
    if (data.length === 0) return;
    return this.#perform(() =>
      buffer.store({ offset, strides: [1] }, [data.length], this.engine.upload(buffer.dtype, data)),
    );
  }

  read(buffer: TfjsBuffer, offset: number, length: number): StoredArray | Promise<StoredArray> {
    if (!(buffer instanceof TensorBuffer)) return buffer.slice(offset, offset + length);
    if (length === 0) return new DTYPES[buffer.dtype].array(0);
    return this.#perform(() => this.engine.download(buffer.load({ offset, strides: [1] }, [length])));
  }

  accepts({ program }: Kernel<TfjsBuffer>): boolean {
    return this.#verdicts(program).accepted;
  }

  async synchronize(): Promise<void> {
    await this.engine.synchronize?.();
  }

  isLost(): boolean {
    return this.engine.isLost();
  }

  close(): void {
    for (const buffer of this.#buffers) this.free(buffer);
    this.engine.close?.();
  }

  #expose(buffers: readonly TfjsBuffer[]): StoredArray[] {
    // Every allocation comes before the first view, which one would detach.
    this.#perform(() => {
      for (const buffer of buffers) if (buffer instanceof TensorBuffer) buffer.unshared();
    });
    return buffers.map(
      (buffer) => (buffer instanceof TensorBuffer ? this.engine.expose?.(buffer.flat) : buffer) as StoredArray,
    );
  }

  #canRun(program: Program): boolean {
    if (![...program.inputs, ...program.outputs].every(isShared)) return false;
    if (program.kind === "gemm") return program.outputs[0] === "float32";
    if (program.kind === "scan" && !this.engine.folds[`${program.op} ${program.element.type}`]) return false;
    const multipliesFloats = program.kind === "reduce" && program.fold.name === "prod" && program.element[0].isFloat;
    if (multipliesFloats && !this.engine.folds["prod float32"]) return false;
    return this.#evaluator.canEvaluate(expressionsOf(program));
  }

  #runner(kind: (evaluator: Evaluator, kernel: never) => void): (kernel: Kernel<TfjsBuffer>) => Outcome {
    return (kernel) =>
      this.#perform<Fault>(() => this.#evaluator.faultOf(() => kind(this.#evaluator, kernel as never)));
  }

  #perform<T>(work: () => T | Promise<T>): T | Promise<T> {
    if (!this.isLost()) return this.engine.perform(work);
    const reason =
      "TensorFlow.js's backend was removed, or its GPU lost; call setBackend again, and recreate the tensors";
    throw new TensorError("tfjs", reason);
  }
}
