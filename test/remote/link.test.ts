// Two ends of a link, over a wire that the tests control.

import fc from "fast-check";
import { afterEach, beforeEach, expect, it, vi } from "vitest";
import { CHUNK_BYTES } from "../../src/backends/remote/protocol.js";
import { BEAT_MILLISECONDS, Link } from "../../src/remote/link.js";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function endOf() {
  const end = {
    outbox: [] as Uint8Array[],
    got: [] as number[],
    failure: undefined as string | undefined,
    sent: 0,
    connected: true,
    /** Every third frame is a full one, whose memory is reused. */
    send() {
      const attachment = end.sent % 3 === 0 ? new Uint8Array(CHUNK_BYTES).fill(end.sent) : undefined;
      link.send({ body: Uint8Array.of(end.sent++), attachment });
    },
  };
  const link = new Link(
    (packet) => void (end.connected && end.outbox.push(packet)),
    {
      receive: ({ body, attachment }) => void end.got.push(attachment?.at(-1) ?? body[0]),
      fail(reason) {
        end.failure = reason;
      },
    },
    4000,
  );
  return Object.assign(end, { link });
}

type End = ReturnType<typeof endOf>;

function deliver(from: End, to: End, count = Infinity) {
  for (const packet of from.outbox.splice(0, count)) if (to.connected) to.link.accept(packet);
}

function settle(a: End, b: End) {
  for (let round = 0; round < 3; round++) {
    vi.advanceTimersByTime(BEAT_MILLISECONDS);
    for (const [from, to] of [
      [a, b],
      [b, a],
      [a, b],
    ])
      deliver(from, to);
  }
}

it.each([0, 1, 2])("fails at both ends if frame %i of three is lost, and passes on none after it", (lost) => {
  const [a, b] = [endOf(), endOf()];
  for (let i = 0; i < 3; i++) a.send();
  a.outbox.splice(lost, 1);
  settle(a, b);
  expect(b.got).toEqual([0, 1].slice(0, lost));
  expect([a.failure, b.failure]).toEqual(Array(2).fill("is out of step, because a message was lost"));
});

it("fails after four seconds of silence, and not before", () => {
  const end = endOf();
  vi.advanceTimersByTime(3900);
  expect(end.failure).toBeUndefined();
  vi.advanceTimersByTime(100);
  expect(end.failure).toContain("silent for 4 seconds");
  expect(vi.getTimerCount()).toBe(0);
});

it.each([
  ["short", new Uint8Array(3)],
  ["of no kind", new Uint8Array(24)],
  ["longer than it is", Uint8Array.of(1, 0, 0, 0, 9, ...Array(19).fill(0))],
  ["numbered NaN", Uint8Array.of(1, 0, 0, 0, 0, 0, 0, 0, ...Array(16).fill(255))],
])("fails on a message that is %s", (_, packet) => {
  const end = endOf();
  end.link.accept(packet);
  expect(end.failure).toContain("malformed");
});

it("delivers every frame once and in order, however the two ends are cut off", () => {
  const events = fc.array(fc.tuple(fc.constantFrom("send", "send", "deliver", "deliver", "toggle"), fc.nat(1)), {
    maxLength: 40,
    size: "max",
  });
  const toggle = (end: End, other: End) => {
    end.connected = !end.connected;
    // What was on its way to or from a connection goes with it.
    if (!end.connected) end.outbox.length = other.outbox.length = 0;
    end.link.setConnected(end.connected);
  };
  const property = fc.property(events, (script) => {
    vi.clearAllTimers();
    const ends = [endOf(), endOf()];
    for (const [event, side] of script) {
      const [end, other] = [ends[side], ends[1 - side]];
      if (event === "send") end.send();
      else if (event === "deliver") deliver(end, other, 1);
      else toggle(end, other);
    }
    for (const [side, end] of ends.entries()) if (!end.connected) toggle(end, ends[1 - side]);
    settle(ends[0], ends[1]);
    for (const [side, { got, failure }] of ends.entries()) {
      expect(failure).toBeUndefined();
      expect(got).toEqual([...Array(ends[1 - side].sent).keys()]);
    }
  });
  fc.assert(property, { seed: 8, numRuns: 200 });
});
