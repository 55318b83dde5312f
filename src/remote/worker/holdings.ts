import { BUFFER_CHARGE, Violation, WIRE_DTYPES } from "../../backends/remote/protocol.js";
import type { Device } from "../../core/device.js";
import type { RealDType } from "../../core/dtypes.js";
import { DTYPES } from "../../core/dtypes.js";
import { reasonOf } from "../../core/errors.js";
import { LIMITS } from "../../views/shape.js";

/** One of a master's buffers. */
export interface Held {
  readonly dtype: RealDType;
  readonly length: number;
  /** The backend's handle, unless it refused to give one. */
  readonly buffer: unknown;
  /** Why its contents are worthless. */
  failure: string | undefined;
  /** The number under which other workers may write to it. */
  landing: number | undefined;
}

const bytesOf = (dtype: RealDType, length: number): number => length * DTYPES[dtype].bytes;

/** A master's buffers, by its own numbers for them, within its memory limit. */
export class Holdings {
  readonly #device: Device;
  readonly #maxMemory: number;
  readonly #buffers: (Held | undefined)[] = [];
  /** For each landing, its buffer and the starts of the parcels that have come. */
  readonly #landings = new Map<number, { held: Held; filled: Set<number> }>();
  #charged = 0;

  constructor(device: Device, maxMemory: number) {
    this.#device = device;
    this.#maxMemory = maxMemory;
  }

  allocate(id: number, dtypeNumber: number, length: number): void {
    const dtype = WIRE_DTYPES[dtypeNumber];
    if (dtype === undefined) throw new Violation(`there is no dtype ${dtypeNumber}`);
    if (id > this.#buffers.length || this.#buffers[id] !== undefined) throw new Violation(`buffer ${id} is not free`);
    const bytes = bytesOf(dtype, length);
    this.#charged += bytes + BUFFER_CHARGE;
    if (bytes > LIMITS.bytes || this.#charged > this.#maxMemory)
      throw new Violation(`${bytes} more bytes pass the memory limit`);
    let buffer: unknown;
    let failure: string | undefined;
    try {
      buffer = this.#device.backend.allocate(dtype, length);
    } catch (thrown) {
      failure = reasonOf(thrown);
    }
    this.#buffers[id] = { dtype, length, buffer, failure, landing: undefined };
  }

  free(id: number): void {
    const { dtype, length, buffer, landing } = this.get(id);
    this.#buffers[id] = undefined;
    this.#charged -= bytesOf(dtype, length) + BUFFER_CHARGE;
    if (landing !== undefined) this.#landings.delete(landing);
    if (buffer !== undefined) this.#device.free(buffer);
  }

  get(id: number): Held {
    const held = this.#buffers[id];
    if (held === undefined) throw new Violation(`there is no buffer ${id}`);
    return held;
  }

  /** Lets other workers write to a buffer. A landing is never reused, so a late parcel cannot spoil a later buffer. */
  expect(id: number, landing: number): void {
    const held = this.get(id);
    if (held.landing !== undefined || this.#landings.has(landing)) throw new Violation(`landing ${landing} is taken`);
    held.landing = landing;
    this.#landings.set(landing, { held, filled: new Set() });
  }

  /** The buffer for a parcel, unless it has been freed, or this is a second copy, which could undo later writes. */
  claim(landing: number, start: number): Held | undefined {
    const place = this.#landings.get(landing);
    if (place === undefined || place.filled.has(start)) return undefined;
    place.filled.add(start);
    return place.held;
  }
}

/** Throws unless the elements from `first` to `last` lie inside `held`. */
export function checkRange({ length }: Held, first: number, last: number): void {
  if (first >= 0 && last < length) return;
  throw new Violation(`elements ${first} to ${last} lie outside a buffer of ${length}`);
}
