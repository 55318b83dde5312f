// A storage's data: a tensor of TensorFlow.js where it has the dtype, and otherwise a typed array for the fallback.

import type { Cursor, StoredArray } from "../../plugin.js";
import { countOf } from "../../plugin.js";
import type { Engine, Flat, SharedDType } from "./engine.js";
import { isWhole, rowMajor } from "./engine.js";

/** The backend's handle for one storage. */
export type TfjsBuffer = TensorBuffer | StoredArray;

/** A write of every cell swaps the tensor. Any other is done in place, after a copy if the data is shared. */
export class TensorBuffer {
  readonly dtype: SharedDType;
  readonly length: number;
  readonly #engine: Engine;
  #flat: Flat | undefined;

  constructor(engine: Engine, dtype: SharedDType, length: number) {
    engine.checkLength(dtype, length);
    engine.pressure.grow(4 * length);
    this.#engine = engine;
    this.dtype = dtype;
    this.length = length;
  }

  /** Made at first use, since most buffers begin by taking over a result. */
  get flat(): Flat {
    return this.#flat ?? this.#hold(this.#engine.blank(this.dtype, this.length));
  }

  /** Its data, which may now be written in place. */
  unshared(): Flat {
    const { flat } = this;
    return this.#engine.backend.refCount(flat.dataId) > 1 ? this.#hold(this.#engine.duplicate(flat)) : flat;
  }

  /** The cells that `cursor` visits, in row-major order. */
  load({ offset, strides }: Cursor, shape: readonly number[]): Flat {
    return this.#engine.gather({ flat: this.flat, offset, strides }, shape);
  }

  /** Writes row-major `values`, or one value, to the cells that `cursor` visits. */
  store(cursor: Cursor, shape: readonly number[], values: Flat): void {
    const engine = this.#engine;
    if (isWhole(cursor, shape, this.length)) {
      this.#hold(engine.spread(values, this.length));
      return;
    }
    const source =
      values.shape[0] === countOf(shape)
        ? rowMajor(values, shape)
        : { flat: values, offset: 0, strides: shape.map(() => 0) };
    engine.copy({ flat: this.unshared(), offset: cursor.offset, strides: cursor.strides }, source, shape);
  }

  free(): void {
    this.#engine.pressure.shrink(4 * this.length);
    if (this.#flat) this.#engine.backend.disposeData(this.#flat.dataId);
  }

  /** Takes a reference over from the present scope. */
  #hold(flat: Flat): Flat {
    this.#engine.backend.incRef(flat.dataId);
    this.#engine.release(flat);
    if (this.#flat) this.#engine.backend.disposeData(this.#flat.dataId);
    this.#flat = flat;
    return flat;
  }
}
