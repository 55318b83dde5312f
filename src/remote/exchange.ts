// Moving tensors between backends: straight from worker to worker where they can reach each other.

import { RemoteBackend, type RemoteBuffer } from "../backends/remote/backend.js";
import { endCapture } from "../core/context.js";
import type { Device } from "../core/device.js";
import { copy } from "../core/dispatch.js";
import type { DType } from "../core/dtypes.js";
import { reasonOf, show, TensorError } from "../core/errors.js";
import { Owner } from "../core/lifetime.js";
import { entryNamed, start } from "../core/registry.js";
import type { Tensor } from "../core/tensor.js";
import { download } from "../core/transfer.js";
import { uninitialized, uploaded } from "../ops/framework/fresh.js";
import { denseLayout } from "../views/layout.js";
import { replaced, type Shape } from "../views/shape.js";

/** How many workers send to one at once. More could put it so far behind that the server cuts it off. */
const SENDERS = 4;

/** One call of a collective. It releases all that it has made but its results. */
export class Exchange {
  readonly #op: string;
  readonly #made = new Set<Tensor>();
  #lastUpload: Promise<unknown> = Promise.resolve();

  private constructor(op: string) {
    this.#op = op;
  }

  static async run(op: string, body: (exchange: Exchange) => Promise<Tensor[]>): Promise<Tensor[]> {
    endCapture(op);
    const exchange = new Exchange(op);
    try {
      const results = await body(exchange);
      for (const result of results) exchange.#made.delete(result);
      return results;
    } finally {
      for (const tensor of exchange.#made) tensor.dispose();
    }
  }

  /** Takes `tensor` from any scope that is open, which would end too soon. */
  own(tensor: Tensor): Tensor {
    tensor.owner = Owner.user;
    this.#made.add(tensor);
    return tensor;
  }

  empty(shape: Shape, dtype: DType, device: Device): Tensor {
    return this.own(uninitialized(this.#op, denseLayout(shape), dtype, device));
  }

  /** A row-major copy of `x`'s present values. */
  snapshot(x: Tensor): Tensor {
    const result = this.empty(x.shape, x.dtype, x.storage.device);
    copy(this.#op, result, x);
    return result;
  }

  /** Part `index` of `count` along `dim`, as a view. The first parts are longer by one if need be. */
  part(x: Tensor, dim: number, index: number, count: number): Tensor {
    const [least, longer] = [Math.floor(x.size(dim) / count), x.size(dim) % count];
    return this.own(x.narrow(dim, index * least + Math.min(index, longer), least + (index < longer ? 1 : 0)));
  }

  async device(backend: string): Promise<Device> {
    return start(this.#op, entryNamed(this.#op, backend));
  }

  /** `x`, which is row-major and must not change meanwhile, on `target`: itself if it is there, or else a copy. */
  async move(x: Tensor, target: Device): Promise<Tensor> {
    const { storage, layout, dtype } = x.checkAny(this.#op);
    const source = storage.device;
    if (source === target) return x;
    const [from, to] = [source.backend, target.backend];
    const isDirect = from instanceof RemoteBackend && to instanceof RemoteBackend && from.reaches(to);
    if (!isDirect) return this.#relay(x, target);
    // Workers send one run of elements, and a slice of a complex tensor is two.
    if (x.isComplex() && layout.imaginary !== layout.numel) return this.move(this.snapshot(x), target);
    const result = this.empty(x.shape, dtype, target);
    result.storage.pending = storage.pending;
    const buffers = [result.storage.buffer, storage.buffer] as [RemoteBuffer, RemoteBuffer];
    try {
      await source.enqueue(() => from.sendTo(to, ...buffers, layout.offset));
    } catch (cause) {
      const reason = `cannot send from ${show(source.name)} to ${show(target.name)}: ${reasonOf(cause)}`;
      throw new TensorError(this.#op, reason, { cause });
    }
    return result;
  }

  /** Moves `x` through the master. Each upload waits until the last has left room in its backend's queue. */
  async #relay(x: Tensor, target: Device): Promise<Tensor> {
    const { shape, dtype } = x;
    const data = { elements: await download(this.#op, x, dtype), dtype, borrowed: false };
    const upload = this.#lastUpload.then(() => this.own(uploaded(this.#op, data, denseLayout(shape), dtype, target)));
    this.#lastUpload = upload.then(({ storage }) => storage.pending?.failure).catch(() => {});
    return upload;
  }

  /** Each of `sources` on `target`. They set out in turn from number `first`, so that targets can ask different ones. */
  async collect(sources: readonly Tensor[], target: Device, first = 0): Promise<Tensor[]> {
    const arrived = [...sources];
    let turn = 0;
    const fetchSome = async (): Promise<void> => {
      while (turn < sources.length) {
        const i = (first + turn++) % sources.length;
        arrived[i] = await this.move(sources[i], target).catch((error) => {
          turn = sources.length;
          throw error;
        });
      }
    };
    await all(Array.from({ length: SENDERS }, fetchSome));
    return arrived;
  }

  /** `sources` joined along `dim`, on `target`. */
  async assemble(sources: readonly Tensor[], target: Device, dim: number, first = 0): Promise<Tensor> {
    const [{ shape, dtype }] = sources;
    const length = sources.reduce((sum, source) => sum + source.size(dim), 0);
    const result = this.empty(replaced(shape, dim, length), dtype, target);
    let at = 0;
    for (const part of await this.collect(sources, target, first)) {
      copy(this.#op, this.own(result.narrow(dim, at, part.size(dim))), part);
      at += part.size(dim);
    }
    return result;
  }
}

/** Like `Promise.all`, but it fails only when no task can still use what will then be released. */
export async function all<T>(tasks: readonly Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(tasks);
  return Promise.all(tasks);
}
