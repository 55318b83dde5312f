// A backend whose buffers are only numbers: a worker holds the data, and does the work.

import type { Backend, DType, Kernel, KernelRunners, Operand, Outcome, Settings, StoredArray } from "../../plugin.js";
import { DTYPES, memoizeWeakly, PlanCache, Pressure, type Program } from "../../plugin.js";
import type { Channel } from "./channel.js";
import { describeForm, describeProgram } from "./descriptions.js";
import {
  BATCH_BYTES,
  BUFFER_CHARGE,
  bytesOf,
  CHUNK_BYTES,
  Command,
  elementsOf,
  FORM_SLOTS,
  PROGRAM_SLOTS,
  Violation,
  WIRE_DTYPES,
  whole,
} from "./protocol.js";
import { Stream } from "./stream.js";

/** How many chunks are under way from one worker to another. */
const PARCELS = 8;

/** The master's handle on a worker's buffer. */
export interface RemoteBuffer {
  readonly id: number;
  readonly dtype: DType;
  readonly bytes: number;
}

/** In bytes. */
export interface Limits {
  /** What the worker lets this master hold. */
  readonly maxMemory: number;
  readonly maxQueuedBytes: number;
  readonly burstBytes: number;
}

/** What the worker has in a slot, until another takes its place. */
interface Definition {
  slot: number;
}

const undefinedYet = (): Definition => ({ slot: -1 });

/** One of the worker's tables, whose slots are filled in turn. */
class Slots {
  readonly #holders: Definition[] = [];
  readonly #count: number;
  #next = 0;

  constructor(count: number) {
    this.#count = count;
  }

  assign(definition: Definition): number {
    const slot = this.#next;
    this.#next = (slot + 1) % this.#count;
    if (slot < this.#holders.length) this.#holders[slot].slot = -1;
    this.#holders[slot] = definition;
    definition.slot = slot;
    return slot;
  }
}

/** A session with one worker. */
export class RemoteBackend implements Backend<RemoteBuffer> {
  readonly timing = "queued";
  readonly kernels: KernelRunners<RemoteBuffer>;
  readonly #channel: Channel;
  readonly #stream: Stream;
  readonly #limits: Limits;
  readonly #pressure: Pressure;
  readonly #programSlots = new Slots(PROGRAM_SLOTS);
  readonly #formSlots = new Slots(FORM_SLOTS);
  readonly #known = memoizeWeakly((_: Program) => ({ definition: undefinedYet(), forms: new PlanCache<Definition>() }));
  readonly #freeIds: number[] = [];
  #ids = 0;
  #landings = 0;
  #charged = 0;
  /** Whether `synchronize` has told of the worker's loss since the last work. Saying it once spares other backends. */
  #lossIsReported = false;

  constructor(name: string, channel: Channel, limits: Limits) {
    this.#channel = channel;
    this.#stream = new Stream(name, channel);
    this.#limits = limits;
    this.#pressure = new Pressure(limits.burstBytes, limits.maxMemory);
    const run = (kernel: Kernel<RemoteBuffer>): Outcome => this.#launch(this.#formOf(kernel), kernel);
    this.kernels = { map: run, reduce: run, scan: run, gemm: run, scatter: run, sort: run };
  }

  allocate(dtype: DType, length: number): RemoteBuffer {
    this.#admit();
    const bytes = length * DTYPES[dtype].bytes;
    const { maxMemory } = this.#limits;
    if (this.#charged + bytes + BUFFER_CHARGE > maxMemory) {
      throw this.#stream.error(
        `has no room for ${bytes} more bytes, with ${this.#charged} of ${maxMemory} in use; ` +
          "free tensors with scope() or dispose(), or start it with a higher --max-memory",
      );
    }
    this.#pressure.grow(bytes);
    this.#charged += bytes + BUFFER_CHARGE;
    const id = this.#freeIds.pop() ?? this.#ids++;
    this.#stream.writer.word(Command.allocate).word(id).word(WIRE_DTYPES.indexOf(dtype)).word(length);
    this.#stream.commit();
    return { id, dtype, bytes };
  }

  free({ id, bytes }: RemoteBuffer): void {
    this.#pressure.shrink(bytes);
    this.#charged -= bytes + BUFFER_CHARGE;
    this.#freeIds.push(id);
    this.#stream.writer.word(Command.free).word(id);
    this.#stream.commit();
  }

  /** If it fills the queue, it gives a promise of room for the next, which callers that can wait should await. */
  write(buffer: RemoteBuffer, start: number, data: StoredArray): Promise<void> | undefined {
    const { id, dtype } = buffer;
    const part = data.byteLength < BATCH_BYTES ? "bodies" : "attachments";
    this.#admit(part);
    const { length } = data;
    const step = this.#channel.chunkBytes / DTYPES[dtype].bytes;
    for (let at = 0; at < length; at += step) {
      const chunk = bytesOf(data.subarray(at, at + step));
      this.#stream.writer
        .word(Command.write)
        .word(id)
        .word(start + at)
        .data(chunk);
      this.#stream.commit();
    }
    return this.#hasRoom(part) ? undefined : this.read(buffer, start, 1).then(() => {});
  }

  async read({ id, dtype }: RemoteBuffer, start: number, length: number): Promise<StoredArray> {
    const { array, bytes: width } = DTYPES[dtype];
    const step = this.#channel.chunkBytes / width;
    const request = <T>(at: number, accept: (bytes: Uint8Array) => T): Promise<T> => {
      const count = Math.min(step, length - at);
      const { writer } = this.#stream;
      writer.word(Command.read);
      const answer = this.#stream.ticket((data) => {
        if (typeof data === "number" || data.length !== count * width) throw new Violation("data of the wrong length");
        return accept(data);
      });
      writer
        .word(id)
        .word(start + at)
        .word(count);
      this.#stream.commit(count * width);
      return answer;
    };
    if (length <= step) return request(0, (chunk) => elementsOf(whole(chunk), dtype));
    const result = new array(length);
    const requests: Promise<void>[] = [];
    for (let at = 0; at < length; at += step)
      requests.push(request(at, (chunk) => bytesOf(result).set(chunk, at * width)));
    await Promise.all(requests);
    return result;
  }

  prepare(kernel: Kernel<RemoteBuffer>): (kernel: Kernel<RemoteBuffer>) => Outcome {
    const form = this.#formOf(kernel);
    return (next) => this.#launch(form, next);
  }

  async synchronize(): Promise<void> {
    if (this.#lossIsReported) return;
    try {
      await this.#ask(Command.synchronize, []);
    } finally {
      this.#lossIsReported = this.isLost();
      this.#pressure.turned();
    }
  }

  configure(settings: Settings): void {
    this.#channel.configure?.(settings);
  }

  isLost(): boolean {
    return this.#stream.failure !== undefined;
  }

  close(): Promise<void> {
    this.#stream.fail("was closed");
    return this.#channel.close();
  }

  /** Whether this worker can send data straight to `other`. */
  reaches(other: RemoteBackend): boolean {
    return other !== this && other.#channel.network === this.#channel.network;
  }

  /** Has this worker fill `other`'s buffer `target` from element `start` of `source`, which must not change meanwhile. */
  async sendTo(other: RemoteBackend, target: RemoteBuffer, source: RemoteBuffer, start: number): Promise<void> {
    this.#channel.introduce?.(other.#channel);
    const landing = other.#landings++ >>> 0;
    await other.#ask(Command.expect, [target.id, landing]);
    const width = DTYPES[target.dtype].bytes;
    const [length, step] = [target.bytes / width, CHUNK_BYTES / width];
    let next = 0;
    const sendChunks = async (): Promise<void> => {
      while (next < length) {
        const at = next;
        next += step;
        const count = Math.min(step, length - at);
        await this.#ask(Command.send, [source.id, start + at, count, other.#channel.address, landing, at]);
      }
    };
    try {
      await other.#stream.whileAlive(Promise.all(Array.from({ length: PARCELS }, sendChunks)));
    } finally {
      next = length;
    }
  }

  /** Large uploads have a bound of their own, so that one of any size can be followed by work on it. */
  #hasRoom(part: keyof Stream["queued"]): boolean {
    return this.#stream.queued[part] <= this.#limits.maxQueuedBytes;
  }

  /** Refuses more work while too much waits to be sent. */
  #admit(part: keyof Stream["queued"] = "bodies"): void {
    this.#lossIsReported = false;
    if (this.#hasRoom(part)) return;
    throw this.#stream.error(
      `has over ${this.#limits.maxQueuedBytes} bytes waiting to be sent; await synchronize() now and then to let them go`,
    );
  }

  /** Sends a command that bears a ticket, and waits for its outcome. */
  #ask(command: number, fields: readonly (number | string)[]): Promise<number> {
    const writer = this.#stream.writer.word(command);
    const outcome = this.#stream.ticket(Number);
    for (const field of fields) typeof field === "string" ? writer.text(field) : writer.word(field);
    this.#stream.commit();
    return outcome;
  }

  #formOf(kernel: Kernel<RemoteBuffer>): Definition {
    return this.#known(kernel.program).forms.obtain(kernel, undefinedYet);
  }

  #define(command: number, slots: Slots, definition: Definition, description: string): void {
    this.#stream.writer.word(command).word(slots.assign(definition)).text(description);
    this.#stream.commit();
  }

  #launch(form: Definition, kernel: Kernel<RemoteBuffer>): Outcome {
    this.#admit();
    const { program, inputs, outputs, counters, scalars } = kernel;
    if (form.slot < 0) {
      const { definition } = this.#known(program);
      if (definition.slot < 0) this.#define(Command.program, this.#programSlots, definition, describeProgram(program));
      this.#define(Command.form, this.#formSlots, form, describeForm(kernel, definition.slot));
    }
    const stream = this.#stream;
    const writer = stream.writer.word(Command.launch).word(form.slot);
    this.#writeOperands(inputs);
    this.#writeOperands(outputs);
    for (let i = 0; i < counters.length; i++) writer.word(counters[i].offset);
    writer.word(scalars.length);
    for (let i = 0; i < scalars.length; i++) writer.scalar(scalars[i]);
    const outcome = program.canFault ? stream.ticket(Number) : undefined;
    stream.commit();
    return outcome;
  }

  #writeOperands(operands: readonly Operand<RemoteBuffer>[]): void {
    const { writer } = this.#stream;
    for (let i = 0; i < operands.length; i++) writer.word(operands[i].buffer.id).word(operands[i].offset);
  }
}
