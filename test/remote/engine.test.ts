// What a worker does with commands that are malformed or out of range.

import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { cpuPlugin } from "../../src/backends/cpu/index.js";
import { bytesOf, Command, type Frame, Reader, Reply, Violation } from "../../src/backends/remote/protocol.js";
import { wasmPlugin } from "../../src/backends/wasm/index.js";
import { Device } from "../../src/core/device.js";
import type { Backend } from "../../src/plugin.js";
import type { Message, Port } from "../../src/remote/messages.js";
import { Engine, type Outlets } from "../../src/remote/worker/engine.js";
import { serve } from "../../src/remote/worker/serve.js";
import { COPY, FLOAT32, frameOf, node, prelude, ROW, steps } from "./commands.js";

const cpu = () => cpuPlugin.start() as Backend;

/** An engine, and its answers by ticket. */
function engineOn(backend = cpu(), outlets?: Partial<Outlets>) {
  const answers: Record<number, unknown> = {};
  const engine = new Engine(
    new Device("test", backend),
    { backend: "cpu", maxMemory: 2 ** 21, chunkBytes: 2 ** 19 },
    {
      reply(reply) {
        for (const reader = new Reader(reply); reader.hasMore; ) {
          const kind = reader.word();
          if (kind === Reply.outcome) answers[reader.word()] = reader.word();
          else if (kind === Reply.data) answers[reader.word()] = [...new Float32Array(reader.data().slice().buffer)];
          else if (kind === Reply.failure) answers[reader.word()] = reader.text();
        }
      },
      deliver: async () => {},
      fail: expect.fail,
      ...outlets,
    },
  );
  return { engine, answers };
}

async function run(frame: Frame, backend?: Backend) {
  const { engine, answers } = engineOn(backend);
  engine.run(frame);
  await new Promise(setImmediate);
  return answers;
}

async function expectViolation(message: string, ...commands: unknown[][]) {
  const thrown = await run(frameOf(...commands)).catch((error) => error);
  expect(thrown).toBeInstanceOf(Violation);
  expect(thrown.message).toContain(message);
}

const VALUES = bytesOf(Float32Array.of(1, 2, 3, 4));
const launch = (from: number, to: number, offsets = [0, 0]) => [Command.launch, 0, from, offsets[0], to, offsets[1], 0];

it("runs commands that are in order", async () => {
  const reversed = { ...ROW, inputs: [steps([-1])] };
  const frame = frameOf(...prelude(COPY, reversed), [Command.write, 0, 0, VALUES], launch(0, 1, [3, 0]), [
    Command.read,
    7,
    1,
    1,
    3,
  ]);
  expect(await run(frame)).toEqual({ 7: [3, 2, 1] });
});

it("does not let a parcel that comes twice undo a later write", async () => {
  const { engine, answers } = engineOn();
  const parcel = { landing: 5, start: 0, bytes: VALUES };
  engine.run(frameOf(...prelude(), [Command.expect, 1, 0, 5]));
  engine.land(parcel);
  engine.run(frameOf([Command.write, 0, 0, bytesOf(Float32Array.of(9))]));
  engine.land(parcel);
  engine.run(frameOf([Command.read, 2, 0, 0, 4]));
  await expect.poll(() => answers[2]).toEqual([9, 2, 3, 4]);
});

it("ends the session if it cannot reply", async () => {
  const reason = new Promise((fail) =>
    engineOn(cpu(), { reply: () => expect.fail("no memory"), fail }).engine.run(frameOf()),
  );
  expect(await reason).toBe("failed: no memory");
});

it("says once why its thread has stopped, however often it is told to", async () => {
  const said: Message[] = [];
  const parent: Port = { postMessage: (message) => void said.push(message), onmessage: null };
  const tell = (data: Message) => parent.onmessage?.({ data });
  serve(parent);
  tell({ kind: "start", offer: { backend: "cpu", maxMemory: 1, chunkBytes: 1 } });
  await new Promise(setImmediate);
  tell({ kind: "frame", frame: frameOf([99]) });
  tell({ kind: "stop" });
  await new Promise(setImmediate);
  expect(said).toEqual([{ kind: "ready" }, { kind: "stopped", reason: "refused a command: there is no command 99" }]);
});

describe("a command is refused", () => {
  it.each([
    ["there is no command 99", [99]],
    ["ends in mid-command", [Command.allocate, 3]],
    ["ends in mid-command", [Command.write, 0, 0, 1000]],
    ["lacks its attachment", [Command.write, 0, 0, 0xffffffff]],
    ["there is no dtype 10", [Command.allocate, 3, 10, 1]],
    ["buffer 1 is not free", [Command.allocate, 1, FLOAT32, 1]],
    ["buffer 4000000000 is not free", [Command.allocate, 4e9, FLOAT32, 1]],
    ["pass the memory limit", [Command.allocate, 3, FLOAT32, 2 ** 19]],
    ["there is no buffer 3", [Command.free, 3]],
    ["there is no buffer 0", [Command.free, 0, Command.read, 1, 0, 0, 1]],
    ["elements 1 to 4 lie outside", [Command.write, 0, 1, VALUES]],
    ["no whole number of float32", [Command.write, 0, 0, VALUES.subarray(1)]],
    ["elements 4 to 4 lie outside", [Command.read, 1, 0, 4, 1]],
    ["lie outside", [Command.read, 1, 0, 0xffffffff, 2]],
    ["too much data", [Command.allocate, 3, FLOAT32, 2 ** 18, Command.read, 1, 3, 0, 2 ** 18]],
    ["there is no slot", [Command.program, 2 ** 20, COPY]],
    ["there is no form 1", [Command.launch, 1]],
    ["elements 1 to 4 lie outside", launch(0, 1, [1, 0])],
    ["elements 1 to 4 lie outside", launch(0, 1, [0, 1])],
    ["lie outside", launch(0, 1, [-1, 0])],
    ["int32 is used as float32", launch(2, 1)],
    ["an address is malformed", [Command.send, 1, 0, 0, 1, "a b\r\nPUB", 0, 0]],
    ["landing 5 is taken", [Command.expect, 1, 0, 5, Command.expect, 2, 1, 5]],
  ])("%#: %s", (message, command) => expectViolation(message, ...prelude(), command));

  it("for empty buffers past the limit", () =>
    expectViolation(
      "memory limit",
      ...Array.from({ length: 2 ** 13 + 1 }, (_, id) => [Command.allocate, id, FLOAT32, 0]),
    ));
});

const LOAD = node("load", "float32");
const INDEX = node("constant", "int32", [], "2");
const map = (...nodes: unknown[]) => ({ ...COPY, nodes, values: [nodes.length - 1] });
const SUM = {
  kind: "reduce",
  inputs: ["float32"],
  outputs: ["float32"],
  nodes: [
    LOAD,
    node("constant", "float32"),
    node("left", "float32"),
    node("right", "float32"),
    node("add", "float32", [2, 3]),
  ],
  element: [0],
  fold: { name: "sum", identity: [1], merge: [4] },
  finish: [2],
};
const SCATTER = {
  kind: "scatter",
  inputs: ["float32"],
  outputs: ["float32"],
  nodes: [LOAD, INDEX],
  value: 0,
  coordinates: [1],
  accumulate: true,
};
const GEMM = { kind: "gemm", inputs: ["float32", "float32"], outputs: ["float32"], nodes: [] };
const SORT = { kind: "sort", inputs: ["float32"], outputs: ["float32", "int32"], nodes: [], descending: false };
const GATHER = map(INDEX, node("load", "float32", [0]));

describe("a program is refused", () => {
  it.each([
    ["is not JSON", "{"],
    ['malformed at "kind"', { ...COPY, kind: "script" }],
    ["unrecognized keys", { ...COPY, source: "fn main() {}" }],
    ['malformed at "inputs.0"', { ...COPY, inputs: ["__proto__"] }],
    ['malformed at "nodes.0.0"', map(node("constructor", "float32"))],
    ['malformed at "nodes.0.1"', map(node("constant", "f32); evil("))],
    ['malformed at "nodes.0.3"', map(node("constant", "float32", [], "1; evil()"))],
    ['malformed at "nodes"', map(...Array(5000).fill(LOAD))],
    ["1.5 is no int64", map(node("constant", "int64", [], "1.5"))],
    ["used before it is defined", map(node("neg", "float32", [0]))],
    ["add does not give", map(LOAD, INDEX, node("add", "float32", [0, 1]))],
    ["add does not give", map(LOAD, node("add", "float32", [0]))],
    ["sqrt does not give", map(INDEX, node("sqrt", "int32", [0]))],
    ["pow does not give", map(LOAD, node("pow", "float32", [0]))],
    ["select does not give", map(LOAD, node("select", "float32", [0, 0, 0]))],
    ["bitcast does not give", map(INDEX, node("bitcast", "float64", [0]))],
    ["load does not give", map(LOAD, node("load", "float32", [0]))],
    ["there is no float32 input 1", map(node("load", "float32", [], "1"))],
    ["cannot have the number -1", map(node("scalar", "float32", [], "-1"))],
    [
      "read as two types",
      map(
        node("scalar", "int32"),
        node("cast", "float32", [0]),
        node("scalar", "float32"),
        node("add", "float32", [1, 2]),
      ),
    ],
    [
      "different numbers of coordinates",
      map(LOAD, INDEX, node("load", "float32", [1]), node("add", "float32", [0, 2])),
    ],
    ["values must be", map(INDEX)],
    ["cannot read left", map(node("left", "float32"))],
    ["finish cannot read load", { ...SUM, finish: [0] }],
    [
      "identity must be constants",
      { ...SUM, nodes: [...SUM.nodes, node("neg", "float32", [1])], fold: { ...SUM.fold, identity: [5] } },
    ],
    ["no float32 in slot 3", { ...SUM, nodes: SUM.nodes.with(3, node("right", "float32", [], "3")) }],
    ["no state of argmax", { ...SUM, fold: { ...SUM.fold, name: "argmax" } }],
    ["coordinates must be", { ...SCATTER, coordinates: [0] }],
    ["a gemm cannot make", { ...GEMM, inputs: ["float32", "float64"] }],
    ["a sort cannot make", { ...SORT, outputs: ["float32", "int8"] }],
  ])("%#: %s", (message, program) => expectViolation(message, [Command.program, 0, program]));
});

const PRODUCT = {
  ...ROW,
  shape: [2, 2, 2],
  inner: 3,
  inputs: [steps([2, 0, 1]), steps([0, 1, 2])],
  outputs: [steps([2, 1, 0])],
};
const RANKING = { ...ROW, inner: 1, outputs: [steps([1]), steps([1])] };
const sort = (count: number, offset = 0) => [Command.launch, 0, 0, 0, 1, offset, 2, 0, 1, { scalar: count }];

describe("a form or its launch is refused", () => {
  it.each([
    ["there is no program 1", COPY, { ...ROW, program: 1 }, []],
    ['malformed at "shape.0"', COPY, { ...ROW, shape: [-4] }, []],
    ['malformed at "inputs.0.strides.0"', COPY, { ...ROW, inputs: [steps([0.5])] }, []],
    ["must write some cells", COPY, { ...ROW, shape: [0] }, []],
    ["cannot have 1 inner dims", COPY, { ...ROW, inner: 1 }, []],
    ["not its program's", COPY, { ...ROW, inputs: [] }, []],
    ["not its program's", map(node("counter", "int32"), node("cast", "float32", [0])), ROW, []],
    ["one stride for each dim", COPY, { ...ROW, outputs: [steps([])] }, []],
    ["one lookup axis for each coordinate", GATHER, ROW, []],
    ["one lookup axis for each coordinate", SCATTER, ROW, []],
    ["cannot move along an inner dim", SUM, { ...ROW, shape: [0], inner: 1 }, []],
    ["a dim that it does not have", GEMM, { ...PRODUCT, outputs: [steps([2, 1, 1])] }, []],
    ["elements -3 to 0 lie outside", COPY, { ...ROW, inputs: [steps([-1])] }, launch(0, 1)],
    ["lie outside", COPY, { ...ROW, inputs: [steps([2 ** 32])] }, launch(0, 1)],
    ["elements 0 to 4 lie outside", GATHER, { ...ROW, inputs: [steps([0], [{ size: 5, stride: 1 }])] }, launch(0, 1)],
    [
      "elements -1 to 0 lie outside",
      SCATTER,
      { ...ROW, outputs: [steps([0], [{ size: 2, stride: -1 }])] },
      launch(0, 1),
    ],
    ["has yet to read", COPY, { ...ROW, inputs: [steps([-1])] }, launch(0, 0, [3, 0])],
    ["0 scalars", GEMM, PRODUCT, [Command.launch, 0, 0, 0, 0, 0, 1, 0, 0]],
    ["scalar 0 is no float32", GEMM, PRODUCT, [Command.launch, 0, 0, 0, 0, 0, 1, 0, 1, { scalar: 1n }]],
    ["cannot keep so many", SORT, RANKING, sort(5)],
    ["elements 2 to 4 lie outside", SORT, RANKING, sort(3, 2)],
  ])("%#: %s", (message, program, form, command) => expectViolation(message, ...prelude(program, form), command));

  it("but not a sort that keeps what fits", async () => {
    const frame = frameOf(...prelude(SORT, RANKING), [Command.write, 0, 0, VALUES], sort(2, 2), [
      Command.read,
      1,
      1,
      2,
      2,
    ]);
    expect(await run(frame)).toEqual({ 1: [1, 2] });
  });
});

it("lets a backend's refusal spoil only what depends on it, until that is overwritten", async () => {
  const backend = cpu();
  const allocate: Backend["allocate"] = (dtype, length) =>
    length === 5 ? expect.fail("no room") : backend.allocate(dtype, length);
  const read = (ticket: number, id: number) => [Command.read, ticket, id, 0, 1];
  const frame = frameOf(
    ...prelude(),
    ...[[Command.write, 0, 0, VALUES], [Command.allocate, 3, FLOAT32, 5], launch(3, 1), read(1, 1), read(2, 0)],
    ...[[Command.synchronize, 3], [Command.synchronize, 4], launch(0, 1), read(5, 1)],
  );
  expect(await run(frame, { ...backend, allocate })).toEqual({
    1: "failed: no room",
    2: [1],
    3: "failed: no room",
    4: 0,
    5: [1],
  });
});

it("refuses a damaged batch as a violation, or runs it within its own buffers", async () => {
  const wasm = wasmPlugin.start() as Backend;
  // Any write past a buffer's end would land in the neighbour that it is given here.
  const neighbours: unknown[] = [];
  const fence = new Int32Array(16).fill(-7);
  const fenced: Backend = {
    ...wasm,
    allocate(dtype, length) {
      const [buffer, neighbour] = [wasm.allocate(dtype, length), wasm.allocate("int32", fence.length)];
      wasm.write(neighbour, 0, fence);
      neighbours.push(neighbour);
      return buffer;
    },
  };
  const batches = [
    frameOf(...prelude(GATHER, { ...ROW, inputs: [steps([0], [{ size: 4, stride: 1 }])] }), launch(0, 1)),
    frameOf(...prelude(SCATTER, { ...ROW, outputs: [steps([0], [{ size: 4, stride: 1 }])] }), launch(0, 1)),
    frameOf(...prelude(SUM, { ...ROW, inner: 1, outputs: [steps([0])] }), launch(0, 1)),
    frameOf(...prelude(SORT, RANKING), sort(3)),
    frameOf(...prelude(GEMM, PRODUCT), [Command.launch, 0, 0, 0, 0, 0, 1, 0, 1, { scalar: 1 }]),
  ];
  const outcomes = { ran: 0, refused: 0 };
  const damages = fc.array(fc.tuple(fc.nat(), fc.integer({ min: 0, max: 9 })), { minLength: 1, maxLength: 2 });
  const property = fc.asyncProperty(fc.constantFrom(...batches), damages, async ({ body }, changes) => {
    const damaged = body.slice();
    // Changing only digits and binary fields keeps the JSON well-formed, so that the damage gets further in.
    const isDigit = (byte: number) => byte >= 48 && byte <= 57;
    const places = [...body.keys()].filter((at) => body[at] < 32 || isDigit(body[at]));
    for (const [choice, digit] of changes) {
      const at = places[choice % places.length];
      damaged[at] = isDigit(body[at]) ? 48 + digit : digit;
    }
    const thrown = await run({ body: damaged }, fenced).then(
      () => undefined,
      (error) => error,
    );
    if (thrown) expect(thrown).toBeInstanceOf(Violation);
    outcomes[thrown ? "refused" : "ran"]++;
    for (const neighbour of neighbours.splice(0)) expect(wasm.read(neighbour, 0, fence.length)).toEqual(fence);
  });
  await fc.assert(property, { seed: 8, numRuns: 1500 });
  expect(Math.min(outcomes.ran, outcomes.refused)).toBeGreaterThan(50);
});
