import { LIMITS } from "../views/shape.js";
import type { Device } from "./device.js";
import type { DType, RealDType } from "./dtypes.js";
import { DTYPE_NAMES, DTYPES } from "./dtypes.js";
import { TensorError } from "./errors.js";
import type { Cohort, Lease } from "./ledger.js";
import type { Pending } from "./pending.js";

const DTYPE_INDICES = Object.fromEntries(DTYPE_NAMES.map((dtype, index) => [dtype, index]));
const ELEMENT_BYTES = DTYPE_NAMES.map((dtype) => DTYPES[dtype].bytes);

/** Returns `length` if a storage may have so many elements of `dtype`. */
export function checkBytes(op: string, dtype: DType, length: number): number {
  if (length * DTYPES[dtype].bytes <= LIMITS.bytes) return length;
  throw new TensorError(op, `${length} ${dtype} elements exceed the limit of ${LIMITS.bytes} bytes; work in pieces`);
}

/** Apart from the class, so that the closure holds the buffer and not its storage. */
function freeing(device: Device, buffer: unknown): () => void {
  return () => device.free(buffer);
}

/**
 * The flat run of elements that a tensor and all its views share. Two tensors share data exactly when their
 * `storage` is the same object.
 *
 * @example
 * ```ts
 * const x = sw.zeros([2, 3]);
 * console.log(x.select(0, 1).storage === x.storage, x.storage.length); // true 6
 * ```
 * @category Tensors
 */
export class Storage {
  /** The type of its elements. Under a complex tensor, that is the type of the parts. */
  readonly dtype: RealDType;
  /** The number of elements. */
  length: number;
  /** @internal The place of its dtype among all. */
  readonly dtypeIndex: number;
  /** @internal */
  readonly device: Device;
  /** @internal The backend's handle, which a captured storage lacks. */
  buffer: unknown = undefined;
  /** @internal How often it has been written, so that gradients notice a value that is gone. */
  version = 0;
  /** @internal What must succeed for its values to be right. */
  pending: Pending | undefined = undefined;
  /** @internal The open capture that made it, or the trace in which it is a stand-in. It then needs no buffer. */
  capture: object | undefined = undefined;
  /** @internal Whether fusion must store its values. */
  mustBeStored = false;
  /** @internal Whether code has looked at where tensors lie in it. */
  offsetsSeen = false;
  /** @internal Its place in the list that a matcher is making, if that list has it there. */
  mark = 0;
  /** @internal How many tensors, graphs and plans hold it. */
  references = 0;
  /** @internal How many of those are users' tensors. */
  tensors = 0;
  #cohort: Cohort | undefined = undefined;
  #lease: Lease | undefined = undefined;

  /** @internal A storage without a buffer. */
  constructor(op: string, device: Device, dtype: DType, length: number, isCaptured = false) {
    this.device = device;
    this.dtype = dtype as RealDType;
    this.dtypeIndex = DTYPE_INDICES[dtype];
    this.length = length;
    // Fusion may do away with what is captured, so its plan checks what is left.
    if (this.bytes > LIMITS.bytes && !isCaptured) checkBytes(op, dtype, length);
  }

  /** Its size in bytes. */
  get bytes(): number {
    return this.length * ELEMENT_BYTES[this.dtypeIndex];
  }

  /** @internal Gives it a buffer with any contents. */
  allocate(op: string): this {
    return this.adopt(this.device.allocate(op, this.dtype, this.length));
  }

  /** @internal Gives it `buffer`, to free when the last reference goes. */
  adopt(buffer: unknown): this {
    const { device, bytes } = this;
    const { accounts, backend } = device;
    this.buffer = buffer;
    this.#cohort = backend.garbageCollected ? accounts.shared(bytes) : accounts.single(freeing(device, buffer));
    accounts.post(this.#cohort, this.tensors, bytes);
    return this;
  }

  /** @internal Frees its buffer, and takes `other`'s instead. */
  replaceWith(other: Storage): void {
    const buffer = other.#disown();
    this.renew();
    this.#free();
    this.length = other.length;
    this.pending = other.pending;
    this.adopt(buffer);
  }

  /** @internal Adds a reference; `tensors` is 1 if a user's tensor holds it. */
  retain(tensors: 0 | 1 = 0): this {
    this.references++;
    this.#count(tensors);
    return this;
  }

  /** @internal Drops a reference, and with the last one the buffer. */
  release(tensors: 0 | 1 = 0): void {
    this.#count(-tensors);
    if (--this.references === 0) this.#free();
  }

  /** @internal Frees its buffer, whose values are wrong. Its tensors can no longer be used. */
  discard(): void {
    this.#free();
  }

  /** @internal Whether anything but one reference holds it. */
  get isShared(): boolean {
    return this.references > 1;
  }

  /** @internal Says that its scope has let go of its tensors, and counts it as live only until `lease` closes. */
  lapse(lease: Lease): void {
    this.renew();
    this.buffer = this.#disown();
    this.#lease = lease;
    lease.post(this.device.accounts, this.tensors, this.bytes);
  }

  /** @internal Undoes {@link lapse}, because it has turned out to be in use. */
  renew(): void {
    if (this.#lease === undefined) return;
    this.#lease.post(this.device.accounts, -this.tensors, -this.bytes);
    this.#lease = undefined;
    this.adopt(this.buffer);
  }

  #count(tensors: number): void {
    this.renew();
    if (tensors === 0) return;
    this.tensors += tensors;
    if (this.#cohort !== undefined) this.device.accounts.post(this.#cohort, tensors, 0);
  }

  #disown(): unknown {
    const { buffer } = this;
    if (this.#cohort !== undefined) {
      this.device.accounts.post(this.#cohort, -this.tensors, -this.bytes);
      this.#cohort.ledger.cleanUp = undefined;
    }
    this.#cohort = undefined;
    this.buffer = undefined;
    return buffer;
  }

  #free(): void {
    const buffer = this.#disown();
    if (buffer !== undefined) this.device.free(buffer);
  }
}
