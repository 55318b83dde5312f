// Moving elements between typed arrays and backends.

import { isHalf } from "../kernels/conversions.js";
import { denseLayout } from "../views/layout.js";
import { isTracing, withValues } from "./context.js";
import type { Device } from "./device.js";
import type { Region } from "./dispatch.js";
import { copyOf, paired } from "./dispatch.js";
import type { DType, StoredArray } from "./dtypes.js";
import { DTYPES, partTypeOf } from "./dtypes.js";
import { Storage } from "./storage.js";

/** The dtype in which users get and give elements of `dtype`: JavaScript has no 16-bit floats to count on. */
export function hostType(dtype: DType): DType {
  return isHalf(dtype) ? "float32" : dtype;
}

/** `region`'s present values in row-major order, as `dtype`; a promise of them unless its backend is synchronous. The parts of complex cells alternate. */
export function download(op: string, region: Region, dtype: DType): StoredArray | Promise<StoredArray> {
  if (region.layout.imaginary !== undefined) return download(op, paired(region), partTypeOf(dtype));
  return withValues(op, () => read(op, region, dtype));
}

function read(op: string, region: Region, dtype: DType): StoredArray | Promise<StoredArray> {
  const direct = region.layout.contiguous && region.storage.dtype === dtype;
  const { storage, layout } = direct ? region : copyOf(op, region, undefined, dtype);
  const { device } = storage;
  const spoiled = region.storage.pending?.failure;
  try {
    const data =
      layout.numel === 0 ? new DTYPES[dtype].array(0) : device.read(storage.buffer, layout.offset, layout.numel);
    if (device.synchronous) return data;
    return Promise.allSettled([spoiled, storage.pending?.failure, data]).then((outcomes) => {
      for (const outcome of outcomes) {
        if (outcome.status === "rejected") throw device.blame(op, outcome.reason);
        if (outcome.value instanceof Error) throw outcome.value;
      }
      return data;
    });
  } catch (thrown) {
    throw device.blame(op, thrown);
  } finally {
    if (!direct) storage.release();
  }
}

/** Elements on the host. Those of a complex dtype are its parts, which alternate. */
export interface HostData {
  readonly elements: StoredArray;
  readonly dtype: DType;
  /** Whether someone else may yet change `elements`. */
  readonly borrowed: boolean;
}

/** A storage of `dtype` that holds `data`, with one reference that the caller must release. */
export function upload(op: string, device: Device, data: HostData, dtype: DType = data.dtype): Storage {
  const { elements } = data;
  const storage = new Storage(op, device, partTypeOf(data.dtype), elements.length).allocate(op).retain();
  try {
    if (elements.length > 0) {
      // Not `slice`, which for Node's Buffer makes no copy.
      const own = data.borrowed && !device.writesAtOnce ? new DTYPES[data.dtype].array(elements as never) : elements;
      storage.pending = device.write(op, storage.buffer, own);
    }
    // A traced function gets a copy, which it may change without spoiling its next run.
    if (partTypeOf(dtype) === storage.dtype && !isTracing()) return storage.retain();
    return copyOf(op, { storage, layout: denseLayout([elements.length]) }, undefined, partTypeOf(dtype)).storage;
  } catch (thrown) {
    throw device.blame(op, thrown);
  } finally {
    storage.release();
  }
}
