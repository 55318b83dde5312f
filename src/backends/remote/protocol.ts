// What a master and a worker say to each other. The master sends batches of commands, and never waits. The worker
// answers those that bear a ticket, and says when it is done with each batch. Every field is a little-endian word of
// 32 bits, unless its comment says otherwise.

import type { DType, StoredArray } from "../../plugin.js";
import { DTYPES } from "../../plugin.js";

/** A master and a worker must agree on it. */
export const PROTOCOL_VERSION = 1;

/** The master numbers buffers, programs, forms and tickets itself, so no command waits for a name. */
export const Command = {
  /** buffer, dtype, length */
  allocate: 1,
  /** buffer */
  free: 2,
  /** buffer, start, data */
  write: 3,
  /** ticket, buffer, start, length */
  read: 4,
  /** slot, the JSON of `describeProgram` */
  program: 5,
  /** slot, the JSON of `describeForm` */
  form: 6,
  /** form, each operand's buffer and offset, each counter's offset, the scalars, and a ticket if it can fault */
  launch: 7,
  /** ticket */
  synchronize: 8,
  /** ticket, buffer, landing: lets other workers write to the buffer, under that number */
  expect: 9,
  /** ticket, buffer, start, length, the other worker's address as text, its landing, and the start there */
  send: 10,
} as const;

export const Reply = {
  /** The oldest batch has run, and all that it read has been sent. */
  done: 1,
  /** ticket, a fault or 0 */
  outcome: 2,
  /** ticket, data */
  data: 3,
  /** ticket, the reason as text */
  failure: 4,
} as const;

/** A dtype goes by its place here. */
export const WIRE_DTYPES = Object.keys(DTYPES) as readonly DType[];

/** How many programs and forms a worker keeps. The master says which to replace. */
export const PROGRAM_SLOTS = 1024;
export const FORM_SLOTS = 8192;

/** The largest kernel. */
export const MOST_NODES = 4096;
export const MOST_OPERANDS = 1024;
export const MOST_DIMS = 128;

/** A worker's name or address, which may stand in a NATS subject. */
export const NAME_PATTERN: RegExp = /^[\w-]{1,64}$/;

/** A frame is sent once it is this long, so that the worker can start on it. */
export const BATCH_BYTES = 2 ** 15;
/** The most data in one message on a network. */
export const CHUNK_BYTES = 2 ** 19;
/** What a buffer counts against a memory limit, beyond its elements. */
export const BUFFER_CHARGE = 256;

/** Commands or replies. One long run of data may travel beside them, so that it need not be copied. */
export interface Frame {
  readonly body: Uint8Array;
  readonly attachment?: Uint8Array;
}

/** A breach of the protocol, which ends the session. */
export class Violation extends Error {}

/** Throws a {@link Violation} unless `holds`. */
export function demand(holds: boolean, otherwise: string): asserts holds {
  if (!holds) throw new Violation(otherwise);
}

/** Stands for the length of data that is the frame's attachment. */
const ATTACHED = 0xffffffff;
const ScalarTag = { number: 0, bigint: 1 } as const;

const encoder = new TextEncoder();
const decoder = new TextDecoder();

/** The memory of `elements`. */
export function bytesOf({ buffer, byteOffset, byteLength }: StoredArray): Uint8Array {
  return new Uint8Array(buffer, byteOffset, byteLength);
}

/** `bytes` as elements, copied only if they are misaligned. */
export function elementsOf(bytes: Uint8Array, dtype: DType): StoredArray {
  const { array, bytes: width } = DTYPES[dtype];
  if (bytes.length % width !== 0) throw new Violation(`${bytes.length} bytes are no whole number of ${dtype}`);
  const aligned = bytes.byteOffset % width === 0 ? bytes : new Uint8Array(bytes);
  return new array(aligned.buffer, aligned.byteOffset, bytes.length / width);
}

/** `bytes` if they have an ArrayBuffer to themselves, and otherwise a copy that has. */
export function whole(bytes: Uint8Array): Uint8Array<ArrayBuffer> {
  const isWhole = bytes.buffer instanceof ArrayBuffer && bytes.length === bytes.buffer.byteLength;
  return isWhole ? (bytes as Uint8Array<ArrayBuffer>) : new Uint8Array(bytes);
}

/** Builds one frame after another. */
export class Writer {
  #bytes = new Uint8Array(2 * BATCH_BYTES);
  #view = new DataView(this.#bytes.buffer);
  #length = 0;
  #attachment: Uint8Array | undefined;

  /** The bytes so far. Once they reach `BATCH_BYTES`, the frame must be taken before it gets more data. */
  get size(): number {
    return this.#length + (this.#attachment?.length ?? 0);
  }

  word(value: number): this {
    const at = this.#claim(4);
    this.#view.setUint32(at, value, true);
    return this;
  }

  /** A tag, and then 64 bits. */
  scalar(value: number | bigint): this {
    const at = this.word(typeof value === "bigint" ? ScalarTag.bigint : ScalarTag.number).#claim(8);
    if (typeof value === "bigint") this.#view.setBigInt64(at, value, true);
    else this.#view.setFloat64(at, value, true);
    return this;
  }

  /** A length and so many bytes. If they are long, the frame takes them as they are. */
  data(bytes: Uint8Array): this {
    if (bytes.length < BATCH_BYTES) return this.#inline(bytes);
    this.#attachment = bytes;
    return this.word(ATTACHED);
  }

  text(text: string): this {
    return this.#inline(encoder.encode(text));
  }

  /** Ends the frame, and begins the next. */
  take(): Frame {
    const frame = { body: this.#bytes.slice(0, this.#length), attachment: this.#attachment };
    this.#length = 0;
    this.#attachment = undefined;
    return frame;
  }

  #inline(bytes: Uint8Array): this {
    const at = this.word(bytes.length).#claim(bytes.length);
    this.#bytes.set(bytes, at);
    return this;
  }

  #claim(count: number): number {
    const at = this.#length;
    this.#length += count;
    if (this.#length > this.#bytes.length) {
      const larger = new Uint8Array(2 * this.#length);
      larger.set(this.#bytes);
      this.#bytes = larger;
      this.#view = new DataView(larger.buffer);
    }
    return at;
  }
}

/** Reads what a {@link Writer} wrote, and never past the end of the frame. */
export class Reader {
  readonly #bytes: Uint8Array;
  readonly #view: DataView;
  #attachment: Uint8Array | undefined;
  #at = 0;

  constructor({ body, attachment }: Frame) {
    this.#bytes = body;
    this.#view = new DataView(body.buffer, body.byteOffset, body.length);
    this.#attachment = attachment;
  }

  get hasMore(): boolean {
    return this.#at < this.#bytes.length;
  }

  word(): number {
    return this.#view.getUint32(this.#pass(4), true);
  }

  scalar(): number | bigint {
    const tag = this.word();
    if (tag === ScalarTag.number) return this.#view.getFloat64(this.#pass(8), true);
    if (tag === ScalarTag.bigint) return this.#view.getBigInt64(this.#pass(8), true);
    throw new Violation(`there is no kind of scalar ${tag}`);
  }

  data(): Uint8Array {
    const length = this.word();
    if (length !== ATTACHED) return this.#bytes.subarray(this.#pass(length), this.#at);
    const attachment = this.#attachment;
    if (attachment === undefined) throw new Violation("a frame lacks its attachment");
    this.#attachment = undefined;
    return attachment;
  }

  text(): string {
    return decoder.decode(this.data());
  }

  #pass(count: number): number {
    const at = this.#at;
    this.#at += count;
    if (this.#at > this.#bytes.length) throw new Violation("a frame ends in mid-command");
    return at;
  }
}
