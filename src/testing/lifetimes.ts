// What a backend owes apart from arithmetic: memory that holds, order among calls, faults, and no leaks.

import { within } from "../core/context.js";
import type { RealDType, StoredArray } from "../core/dtypes.js";
import { DTYPES } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import * as sw from "../index.js";
import { upTo } from "../views/shape.js";
import type { Subject } from "./trial.js";

type Elements = ArrayLike<number | bigint>;

function expectSame(what: string, actual: Elements, expected: Elements): void {
  const wrong = Array.from(expected).findIndex((value, i) => value !== actual[i]);
  if (actual.length !== expected.length)
    throw new Error(`${what} has ${actual.length} elements, not ${expected.length}`);
  if (wrong >= 0) throw new Error(`${what} has ${actual[wrong]} at element ${wrong}, not ${expected[wrong]}`);
}

/** Elements from `first` up, which as the bits of any dtype are valid. */
function counting(dtype: RealDType, length: number, first: number): StoredArray {
  const elements = new DTYPES[dtype].array(length);
  const isHalf = elements instanceof Uint16Array;
  for (let i = 0; i < length; i++) {
    const value = (first + i) % (dtype === "bool" ? 2 : 128);
    elements[i] = dtype === "int64" ? BigInt(value) : isHalf ? 0x3c00 + value : value;
  }
  return elements;
}

/** Calls `fn` with new tensors going to the subject, and releases them once their reads are under way. */
function on<R>({ device }: Subject, fn: () => R): R {
  return sw.scope(() => within({ device }, fn));
}

async function readsAndWrites({ device, dtypes }: Subject): Promise<void> {
  for (const dtype of dtypes) {
    device.free(device.allocate("allocate", dtype, 0));
    const buffer = device.allocate("allocate", dtype, 23);
    const expected = counting(dtype, 23, 0);
    try {
      for (const [start, length] of [
        [0, 23],
        [1, 2],
        [5, 9],
        [20, 3],
      ]) {
        const part = counting(dtype, length + 1, 40 + 3 * start).subarray(1);
        expected.set(part as never, start);
        await device.enqueue(() => device.backend.write(buffer, start, part));
        const what = `a buffer of ${dtype}, after a write of ${length} elements at ${start},`;
        const all = await device.read(buffer, 0, 23);
        if (!(all instanceof DTYPES[dtype].array)) throw new Error(`${what} is read as ${show(all)}`);
        expectSame(what, all, expected);
        expectSame(`that part of ${what}`, await device.read(buffer, start, length), part);
      }
    } finally {
      device.free(buffer);
    }
  }
}

async function sharesNothing(subject: Subject): Promise<void> {
  const given = Float32Array.of(1, 2, 3);
  const x = on(subject, () => sw.tensor(given));
  try {
    given.fill(7);
    const first = await x.data();
    expectSame("a tensor whose source array was then changed", first, [1, 2, 3]);
    first.fill(8 as never);
    expectSame("a tensor whose last read was then changed", await x.data(), [1, 2, 3]);
  } finally {
    x.dispose();
  }
}

async function keepsOrder(subject: Subject): Promise<void> {
  const reads = on(subject, () => {
    const x = sw.zeros([1031]);
    return upTo(12).map((step) => (step % 3 === 2 ? x.copy_(x.add(1).sort(0).values) : x.add_(1)).data());
  });
  for (const [step, values] of (await Promise.all(reads)).entries()) {
    expectSame(
      `the read after write ${step}, with later writes and a free behind it,`,
      values,
      Array(1031).fill(step + 1),
    );
  }
}

async function reusesSafely(subject: Subject): Promise<void> {
  const lengthOf = (step: number): number => [1, 64, 65, 1000, 3, 5000][step % 6];
  const reads = on(subject, () => {
    const live = new Map<number, sw.Tensor>();
    for (const step of upTo(60)) {
      const source = sw.tensor(new Float32Array(lengthOf(step)).fill(step));
      live.set(step, source.add(1));
      source.dispose();
      if (step % 5 >= 3) live.get(step - 3)?.dispose();
    }
    return [...live].filter(([, x]) => !x.released).map(async ([step, x]) => [step, await x.data()] as const);
  });
  for (const [step, values] of await Promise.all(reads)) {
    expectSame(`tensor ${step} of 60, among which some were freed,`, values, Array(lengthOf(step)).fill(step + 1));
  }
}

async function leaksNothing(subject: Subject): Promise<void> {
  const { device } = subject;
  const values = new Float32Array(2 ** 16);
  const reservedAfter = async (rounds: number): Promise<number> => {
    for (let round = 0; round < rounds; round++) {
      await on(subject, () => [sw.tensor(values).narrow(0, 0, 99).add(1).sum().data()])[0];
      await device.synchronize();
    }
    return device.backend.reservedBytes?.() ?? device.accounts.report().bytes;
  };
  const before = await reservedAfter(8);
  const growth = (await reservedAfter(64)) - before;
  if (growth > 16 * values.byteLength)
    throw new Error(`reservedBytes grew by ${growth} in a loop that frees everything`);
}

const FAULTS: Readonly<Record<string, (x: sw.Tensor, index: sw.Tensor) => sw.Tensor>> = {
  "a map that gathers": (x, index) => x.gather(0, index),
  "a reduce that gathers": (x, index) => sw.compile((a: sw.Tensor, at: sw.Tensor) => a.gather(0, at).sum())(x, index),
  "a scatter": (x, index) => x.scatterAdd(0, index, x),
};

async function reportsFaults(subject: Subject): Promise<void> {
  for (const [name, compute] of Object.entries(FAULTS)) {
    const attempt = async (last: number): Promise<unknown> =>
      on(subject, () => [compute(sw.ones([3]), sw.tensor(Int32Array.of(0, 1, last))).data()])[0];
    const outcome = await attempt(3).catch((error) => error);
    await subject.device.synchronize().catch(() => {});
    if (!(outcome instanceof sw.TensorError && outcome.message.includes("out of range"))) {
      const found = outcome instanceof Error ? outcome.message : "no fault";
      throw new Error(`${name} at index 3 of 3 must report its guard's fault, but gave ${found}`);
    }
    await attempt(2);
  }
}

export const LIFETIME_CHECKS: Readonly<Record<string, (subject: Subject) => Promise<void>>> = {
  "memory: reads and writes parts of a buffer": readsAndWrites,
  "memory: shares no array with its caller": sharesNothing,
  "lifetimes: keeps reads, kernels and frees in order": keepsOrder,
  "lifetimes: reuses only what was freed": reusesSafely,
  "lifetimes: leaks nothing": leaksNothing,
  "faults: reports an index out of range, and recovers": reportsFaults,
};
