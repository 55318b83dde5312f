// The worker's side of a session: checks one master's commands, and runs them on a backend that it has to itself.
// A breach of the protocol ends the session. An error in the backend spoils only what depends on it.

import type { Frame } from "../../backends/remote/protocol.js";
import {
  BATCH_BYTES,
  bytesOf,
  Command,
  demand,
  elementsOf,
  FORM_SLOTS,
  MOST_NODES,
  NAME_PATTERN,
  PROGRAM_SLOTS,
  Reader,
  Reply,
  Violation,
  Writer,
} from "../../backends/remote/protocol.js";
import type { Device } from "../../core/device.js";
import type { StoredArray } from "../../core/dtypes.js";
import { DTYPES } from "../../core/dtypes.js";
import { reasonOf } from "../../core/errors.js";
import type { Outcome } from "../../kernels/backend.js";
import type { Value } from "../../kernels/expr.js";
import { toValue } from "../../kernels/expr.js";
import { clobbers, fills } from "../../kernels/footprint.js";
import type { Cursor, Kernel, Operand } from "../../kernels/kernel.js";
import { NONE } from "../../kernels/kernel.js";
import { isPromise } from "../../kernels/promises.js";
import type { Offer, Parcel } from "../messages.js";
import type { Form } from "./forms.js";
import { parseForm, reachesOf } from "./forms.js";
import type { Held } from "./holdings.js";
import { checkRange, Holdings } from "./holdings.js";
import type { CheckedProgram } from "./programs.js";
import { parseProgram } from "./programs.js";

/** An engine's ways out. */
export interface Outlets {
  reply(frame: Frame): void;
  /** Settles once the worker at `address` has the parcel. */
  deliver(address: string, parcel: Parcel): Promise<void>;
  /** The session cannot go on. */
  fail(reason: string): void;
}

/** A fault or 0, data, or the reason for a failure. */
type Answer = number | Uint8Array | string;

const failed = (thrown: unknown): string => `failed: ${reasonOf(thrown)}`;

function answerOf(result: Outcome | StoredArray | Promise<StoredArray>): Answer | Promise<Answer> {
  if (isPromise(result)) return (result as Promise<StoredArray>).then(answerOf, failed);
  return typeof result === "object" ? bytesOf(result) : result || 0;
}

function readSlot(reader: Reader, count: number): number {
  const slot = reader.word();
  demand(slot < count, `there is no slot ${slot}`);
  return slot;
}

function readScalars(reader: Reader, types: CheckedProgram["scalars"]): readonly Value[] {
  const count = reader.word();
  if (count < types.length || count > MOST_NODES) throw new Violation(`${count} scalars are not a launch's`);
  if (count === 0) return NONE;
  const scalars: Value[] = [];
  for (let i = 0; i < count; i++) {
    const [value, type] = [reader.scalar(), types[i]];
    if (type && (type === "int64") !== (typeof value === "bigint")) throw new Violation(`scalar ${i} is no ${type}`);
    scalars.push(type ? toValue(value, type) : value);
  }
  return scalars;
}

/** Serves one master. */
export class Engine {
  readonly #device: Device;
  readonly #outlets: Outlets;
  readonly #holdings: Holdings;
  readonly #chunkBytes: number;
  readonly #programs: CheckedProgram[] = [];
  readonly #forms: Form[] = [];
  readonly #writer = new Writer();
  /** The tickets of the batch in hand, and how much data they ask for. */
  #answers: [ticket: number, answer: Answer | Promise<Answer>][] = [];
  #requested = 0;
  /** Settles when every earlier batch has been answered. */
  #replied: Promise<void> = Promise.resolve();
  /** The first failure since the last `synchronize`. */
  #unreported: string | undefined;
  /** The operands of the launch in hand, inputs first. */
  readonly #operands: Held[] = [];

  constructor(device: Device, { maxMemory, chunkBytes }: Offer, outlets: Outlets) {
    this.#device = device;
    this.#outlets = outlets;
    this.#holdings = new Holdings(device, maxMemory);
    this.#chunkBytes = chunkBytes;
  }

  /** Runs a batch. If it throws, the session must end. */
  run(frame: Frame): void {
    for (const reader = new Reader(frame); reader.hasMore; ) this.#runCommand(reader);
    const answers = this.#answers;
    this.#answers = [];
    this.#requested = 0;
    this.#replied = this.#replied.then(async () => {
      for (const [ticket, answer] of answers) this.#answer(ticket, isPromise(answer) ? await answer : answer);
      this.#outlets.reply(this.#writer.word(Reply.done).take());
    });
    this.#watch(this.#replied);
  }

  /** Takes in data from another worker. */
  land({ landing, start, bytes }: Parcel): void {
    const held = this.#holdings.claim(landing, start);
    if (held !== undefined) this.#write(held, start, bytes);
  }

  #runCommand(reader: Reader): void {
    const holdings = this.#holdings;
    const command = reader.word();
    switch (command) {
      case Command.launch:
        this.#launch(reader);
        break;
      case Command.allocate:
        holdings.allocate(reader.word(), reader.word(), reader.word());
        break;
      case Command.free:
        holdings.free(reader.word());
        break;
      case Command.write:
        this.#write(holdings.get(reader.word()), reader.word(), reader.data());
        break;
      case Command.program:
        this.#programs[readSlot(reader, PROGRAM_SLOTS)] = parseProgram(reader.text());
        break;
      case Command.form:
        this.#forms[readSlot(reader, FORM_SLOTS)] = parseForm(reader.text(), this.#programs);
        break;
      case Command.read:
        this.#answers.push([reader.word(), this.#read(reader, 2 * this.#chunkBytes)]);
        break;
      case Command.synchronize:
        this.#answers.push([reader.word(), this.#synchronize()]);
        break;
      case Command.expect:
        this.#answers.push([reader.word(), 0]);
        holdings.expect(reader.word(), reader.word());
        break;
      case Command.send:
        this.#send(reader);
        break;
      default:
        throw new Violation(`there is no command ${command}`);
    }
  }

  #answer(ticket: number, answer: Answer): void {
    const writer = this.#writer;
    if (typeof answer === "number") writer.word(Reply.outcome).word(ticket).word(answer);
    else if (typeof answer === "string") writer.word(Reply.failure).word(ticket).text(answer.slice(0, 2000));
    else writer.word(Reply.data).word(ticket).data(answer);
    if (writer.size >= BATCH_BYTES) this.#outlets.reply(writer.take());
  }

  /** Nothing waits for `work`, so there is no telling what its failure has spoiled by then. */
  #watch(work: unknown): void {
    if (isPromise(work)) work.catch((thrown) => this.#outlets.fail(failed(thrown)));
  }

  #write(held: Held, start: number, bytes: Uint8Array): void {
    const data = elementsOf(bytes, held.dtype);
    checkRange(held, start, start + data.length - 1);
    if (held.buffer === undefined) {
      this.#unreported ??= held.failure;
      return;
    }
    try {
      if (data.length === held.length) held.failure = undefined;
      this.#watch(this.#device.enqueue(() => this.#device.backend.write(held.buffer, start, data)));
    } catch (thrown) {
      held.failure = reasonOf(thrown);
      this.#unreported ??= held.failure;
    }
  }

  #read(reader: Reader, mostRequested: number): Answer | Promise<Answer> {
    const [held, start, length] = [this.#holdings.get(reader.word()), reader.word(), reader.word()];
    checkRange(held, start, start + length - 1);
    const bytes = length * DTYPES[held.dtype].bytes;
    this.#requested += bytes;
    demand(bytes <= this.#chunkBytes && this.#requested <= mostRequested, "a batch asks for too much data");
    if (held.failure !== undefined) return failed(held.failure);
    try {
      return answerOf(this.#device.read(held.buffer, start, length));
    } catch (thrown) {
      return failed(thrown);
    }
  }

  async #synchronize(): Promise<Answer> {
    const failure = this.#unreported;
    this.#unreported = undefined;
    const answer = await answerOf(this.#device.synchronize());
    return failure === undefined ? answer : failed(failure);
  }

  /** Its answer comes out of turn, so that a worker which is slow or dead does not hold this one up. */
  #send(reader: Reader): void {
    const [ticket, requested] = [reader.word(), this.#requested];
    const reading = this.#read(reader, Infinity);
    this.#requested = requested;
    const [address, landing, start] = [reader.text(), reader.word(), reader.word()];
    demand(NAME_PATTERN.test(address), "an address is malformed");
    const sending = async (): Promise<void> => {
      const bytes = await reading;
      const delivery =
        typeof bytes === "object" ? this.#outlets.deliver(address, { landing, start, bytes }) : undefined;
      this.#answer(ticket, delivery ? await answerOf(delivery) : bytes);
      this.#outlets.reply(this.#writer.take());
    };
    this.#watch(sending());
  }

  #readOperands(reader: Reader, steps: readonly Operand<undefined>[], form: Form, first: number): Operand<unknown>[] {
    const operands = new Array<Operand<unknown>>(steps.length);
    for (let i = 0; i < steps.length; i++) {
      const held = this.#holdings.get(reader.word());
      const offset = reader.word();
      const dtype = form.dtypes[first + i];
      if (held.dtype !== dtype) throw new Violation(`a buffer of ${held.dtype} is used as ${dtype}`);
      const { strides, lookup } = steps[i];
      operands[i] = { buffer: held.buffer, offset: form.reaches[first + i] ? offset : 0, strides, lookup };
      this.#operands[first + i] = held;
    }
    return operands;
  }

  #checkAccess(form: Form, kernel: Kernel<unknown>): void {
    const { program, shape, inputs, outputs, scalars } = kernel;
    let { reaches } = form;
    if (program.kind === "sort") {
      demand(scalars[0] >= 1 && scalars[0] <= shape[shape.length - 1], "a sort cannot keep so many");
      reaches = reachesOf(form.kernel, scalars);
    }
    for (let i = 0; i < reaches.length; i++) {
      const reach = reaches[i];
      if (reach === undefined) continue;
      const { offset, buffer } = i < inputs.length ? inputs[i] : outputs[i - inputs.length];
      checkRange(this.#operands[i], offset + reach.first, offset + reach.last);
      if (i < inputs.length && buffer !== undefined)
        demand(!clobbers(kernel, i), "a kernel overwrites what it has yet to read");
    }
  }

  #launch(reader: Reader): void {
    const slot = reader.word();
    const form = this.#forms[slot];
    if (form === undefined) throw new Violation(`there is no form ${slot}`);
    const { program, shape, inner } = form.kernel;
    const inputs = this.#readOperands(reader, form.kernel.inputs, form, 0);
    const outputs = this.#readOperands(reader, form.kernel.outputs, form, inputs.length);
    let counters: readonly Cursor[] = form.kernel.counters;
    if (counters.length > 0) counters = counters.map(({ strides }) => ({ offset: reader.word() | 0, strides }));
    const scalars = readScalars(reader, form.checked.scalars);
    const kernel = { program, shape, inner, inputs, outputs, counters, scalars };
    this.#checkAccess(form, kernel);

    let failure = this.#inheritedFailure(kernel);
    let outcome: Outcome = 0;
    if (failure === undefined) {
      try {
        form.runner ??= this.#device.prepare(kernel);
        outcome = form.runner(kernel);
      } catch (thrown) {
        failure = reasonOf(thrown);
      }
    }
    this.#unreported ??= failure;
    for (let i = 0; i < outputs.length; i++) this.#operands[inputs.length + i].failure = failure;
    if (program.canFault)
      this.#answers.push([reader.word(), failure === undefined ? answerOf(outcome) : failed(failure)]);
    else this.#watch(outcome);
  }

  /** The failure of an input, or of an output that `kernel` does not replace whole. */
  #inheritedFailure(kernel: Kernel<unknown>): string | undefined {
    const { inputs, outputs } = kernel;
    for (let i = 0; i < inputs.length + outputs.length; i++) {
      const { failure, buffer, length } = this.#operands[i];
      if (failure === undefined) continue;
      if (i < inputs.length || buffer === undefined || !fills(kernel, outputs[i - inputs.length], length))
        return failure;
    }
    return undefined;
  }
}
