// The master's side of a session: gathers commands into batches, paces them, and hands out the answers.

import { messageOf, TensorError } from "../../plugin.js";
import type { Channel } from "./channel.js";
import type { Frame } from "./protocol.js";
import { BATCH_BYTES, Reader, Reply, Violation, Writer } from "./protocol.js";

/** What a batch takes of the window however short it is, which bounds the number of messages under way. */
const LEAST_COST = 2 ** 12;

/** A command that awaits its answer. */
interface Ticket {
  /** Gets a fault or data, which is good only during the call. */
  accept(answer: number | Uint8Array): void;
  reject(error: TensorError): void;
}

interface Batch {
  readonly frame: Frame;
  /** With the data that it asks for, so that one window protects both the worker and the master. */
  readonly cost: number;
}

/** The commands to one worker. Write a command to `writer`, and then `commit` it. */
export class Stream {
  readonly writer: Writer = new Writer();
  /** Why nothing more can be done. */
  failure: TensorError | undefined;
  /** The bytes of the batches that wait for room in the window. */
  readonly queued = { bodies: 0, attachments: 0 };
  readonly #name: string;
  readonly #channel: Channel;
  readonly #queue: Batch[] = [];
  /** The cost of each batch under way, and their sum. */
  readonly #costs: number[] = [];
  #underWay = 0;
  /** The bytes that the commands in `writer` ask for. */
  #requested = 0;
  #flushIsDue = false;
  readonly #tickets = new Map<number, Ticket>();
  #lastTicket = 0;

  constructor(name: string, channel: Channel) {
    this.#name = name;
    this.#channel = channel;
    channel.listen({ receive: (frame) => this.#receive(frame), fail: (reason) => this.fail(reason) });
  }

  /** An error that begins with the worker's name. */
  error(reason: string): TensorError {
    return new TensorError("remote", `worker ${JSON.stringify(this.#name)} ${reason}`);
  }

  /** Ends a command, whose answer will hold `requested` bytes of data. */
  commit(requested = 0): void {
    this.#requested += requested;
    if (this.writer.size + this.#requested >= BATCH_BYTES) this.#seal();
    else if (!this.#flushIsDue) {
      this.#flushIsDue = true;
      queueMicrotask(this.#flush);
    }
  }

  /** Writes a new ticket, and gives what `accept` makes of its answer. */
  ticket<T>(accept: (answer: number | Uint8Array) => T): Promise<T> {
    return new Promise((resolve, reject) => {
      this.writer.word(this.#open({ accept: (answer) => resolve(accept(answer)), reject }));
    });
  }

  /** Settles as `work` does, unless this session fails first. */
  whileAlive(work: Promise<unknown>): Promise<void> {
    return new Promise((resolve, reject) => {
      const ticket = this.#open({ accept() {}, reject });
      work.then(() => resolve(), reject).finally(() => this.#close(ticket));
    });
  }

  /** Rejects all that waits, now and later, and ends the session. */
  fail(reason: string): void {
    if (this.failure !== undefined) return;
    this.failure = this.error(reason);
    this.#queue.length = this.queued.bodies = this.queued.attachments = 0;
    for (const ticket of this.#tickets.keys()) this.#close(ticket)?.reject(this.failure);
    void this.#channel.close();
  }

  #open(ticket: Ticket): number {
    if (this.failure !== undefined) {
      ticket.reject(this.failure);
      return 0;
    }
    if (this.#tickets.size === 0) this.#channel.setAwaited?.(true);
    this.#lastTicket = (this.#lastTicket + 1) >>> 0;
    this.#tickets.set(this.#lastTicket, ticket);
    return this.#lastTicket;
  }

  #close(number: number): Ticket | undefined {
    const ticket = this.#tickets.get(number);
    if (this.#tickets.delete(number) && this.#tickets.size === 0) this.#channel.setAwaited?.(false);
    return ticket;
  }

  get #hasRoom(): boolean {
    return this.#underWay < this.#channel.windowBytes;
  }

  /** While the window is full, a short batch may as well grow. */
  readonly #flush = (): void => {
    this.#flushIsDue = false;
    if (this.writer.size > 0 && this.#hasRoom) this.#seal();
  };

  #seal(): void {
    const cost = Math.max(LEAST_COST, this.writer.size + this.#requested);
    const frame = this.writer.take();
    this.#requested = 0;
    if (this.failure !== undefined) return;
    this.#queue.push({ frame, cost });
    this.#count(frame, 1);
    this.#pump();
  }

  #count({ body, attachment }: Frame, sign: 1 | -1): void {
    this.queued.bodies += sign * body.length;
    this.queued.attachments += sign * (attachment?.length ?? 0);
  }

  #pump(): void {
    while (this.#queue.length > 0 && this.#hasRoom) {
      const { frame, cost } = this.#queue.shift() as Batch;
      this.#count(frame, -1);
      this.#costs.push(cost);
      this.#underWay += cost;
      this.#channel.send(frame);
    }
  }

  #receive(frame: Frame): void {
    try {
      for (const reader = new Reader(frame); reader.hasMore && this.failure === undefined; ) this.#readReply(reader);
    } catch (thrown) {
      this.fail(`sent a reply that makes no sense: ${messageOf(thrown)}`);
    }
    this.#pump();
    this.#flush();
  }

  #readReply(reader: Reader): void {
    const kind = reader.word();
    if (kind === Reply.done) {
      this.#underWay -= this.#costs.shift() ?? 0;
      return;
    }
    const number = reader.word();
    const ticket = this.#tickets.get(number);
    if (ticket === undefined) throw new Violation(`there is no ticket ${number}`);
    if (kind === Reply.outcome) ticket.accept(reader.word());
    else if (kind === Reply.data) ticket.accept(reader.data());
    else if (kind === Reply.failure) ticket.reject(this.error(reader.text()));
    else throw new Violation(`there is no reply ${kind}`);
    this.#close(number);
  }
}
