import * as workerThreads from "node:worker_threads";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import type { Backend, Kernel } from "../../src/plugin.js";
import { counter, defineProgram, folded, load, scalar, sumFold, TensorError } from "../../src/plugin.js";
import { below, expectLikeReference, forSeeds, operandOf, runOnWasm, seeded, startWasm } from "./kit.js";

const LENGTH = 2 ** 20;
const ADD = defineProgram({
  kind: "map",
  inputs: ["int32"],
  outputs: ["int32"],
  values: [load(0, "int32").add(scalar(0, "int32"))],
});

function wasmOn(threads: number) {
  const backend = startWasm();
  backend.configure?.({ threads });
  onTestFinished(() => backend.close?.());
  return backend;
}

/** Adds 1 in place to a buffer of zeros at each call of `step`, so a chunk that is done twice or never shows. */
function tallyOn(backend: Backend, length = LENGTH) {
  const buffer = backend.allocate("int32", length);
  backend.write(buffer, 0, new Int32Array(length));
  const operand = { buffer, offset: 0, strides: [1], lookup: [] };
  const kernel = { program: ADD, shape: [length], inner: 0, inputs: [operand], outputs: [operand], counters: [] };
  const launch: Kernel<unknown> = { ...kernel, scalars: [1] };
  const run = backend.prepare?.(launch) as (kernel: Kernel<unknown>) => number;
  return {
    step: () => run(launch),
    values: () => [...new Set(backend.read(buffer, 0, length) as Int32Array)],
  };
}

/** Runs `hook`, a JavaScript statement, before each slice that a worker does. It can use the shared `probe`. */
function watchWorkers(hook = "") {
  const probe = new Int32Array(new SharedArrayBuffer(16));
  const prelude = `
    const { probe } = process.getBuiltinModule("node:worker_threads").workerData;
    const { Instance } = WebAssembly;
    WebAssembly.Instance = function (module, imports) {
      const { run } = new Instance(module, imports).exports;
      return { exports: { run: (...args) => { Atomics.add(probe, 0, 1); ${hook}; run(...args); } } };
    };`;
  const started: workerThreads.Worker[] = [];
  class Worker extends workerThreads.Worker {
    constructor(source: string, options: workerThreads.WorkerOptions) {
      super(prelude + source, { ...options, workerData: { ...options.workerData, probe } });
      started.push(this);
    }
  }
  replaceWorker(Worker);
  return { probe, started, slices: () => Atomics.load(probe, 0) };
}

function replaceWorker(Worker: unknown) {
  const original = process.getBuiltinModule;
  const spy = vi.spyOn(process, "getBuiltinModule");
  spy.mockImplementation((id: string) => (id === "node:worker_threads" ? { Worker } : original(id)));
  onTestFinished(() => spy.mockRestore());
}

/** Calls `step` until `isDone`, and says how often that was. */
function repeatUntil(step: () => unknown, isDone: () => boolean) {
  let steps = 0;
  for (const end = Date.now() + 60_000; !isDone(); steps++) {
    expect(Date.now(), "the time by which a worker should have joined").toBeLessThan(end);
    step();
  }
  return steps;
}

describe("threads on wasm", () => {
  it.each([2, 5])("does each chunk once on %i threads, while the caller never yields", (threads) => {
    const { slices, started } = watchWorkers();
    const backend = wasmOn(threads);
    // The small job leaves some workers out, and so has them come late to the large one.
    const [large, small] = [tallyOn(backend), tallyOn(backend, 150_001)];
    const steps = repeatUntil(
      () => large.step() + small.step(),
      () => slices() > 500,
    );
    expect([large.values(), small.values()]).toEqual([[steps], [steps]]);
    expect(started).toHaveLength(threads - 1);
  });

  it("gives the same bits at any thread count, with new kernels, scratch memory and growth in between", () => {
    const { slices } = watchWorkers();
    const [alone, shared] = [wasmOn(1), wasmOn(3)];
    repeatUntil(tallyOn(shared).step, () => slices() > 0);
    forSeeds(8, (random) => {
      const shape = [1 + below(random, 4), 200 + below(random, 100), 200 + below(random, 100)];
      const [a, b] = [load(0, "float32"), load(1, "float32")];
      const values = [a.mulAdd(b, random()).abs().sqrt().div(b)];
      const launch = {
        program: defineProgram({ kind: "map", inputs: ["float32", "float32"], outputs: ["float32"], values }),
        shape,
        inputs: [0, 1].map(() => operandOf("float32", shape, random, { fill: () => random() + 0.5 })),
        outputs: [operandOf("float32", shape, random, { fill: () => 0 })],
      };
      shared.allocate("uint8", 2 ** 23);
      const [actual, expected] = [shared, alone].map((backend) => runOnWasm(launch, backend).outputs[0]);
      expect(Buffer.from(actual.buffer).equals(Buffer.from(expected.buffer))).toBe(true);
    });
  });

  it("reduces, scans and scatters to the same bits at any thread count", () => {
    const { slices } = watchWorkers();
    const [alone, shared] = [wasmOn(1), wasmOn(3)];
    repeatUntil(tallyOn(shared).step, () => slices() > 0);
    const value = load(0, "float32");
    const floats = { inputs: ["float32"], outputs: ["float32"] } as const;
    const sum = { ...floats, element: [value], fold: sumFold("float32"), finish: [folded(0, "float32")] };
    const scatter = { ...floats, value, coordinates: [value.mul(9).cast("int32")], accumulate: true };
    forSeeds(4, (random) => {
      const shape = [600 + below(random, 500), 600 + below(random, 500)];
      const inputs = [operandOf("float32", shape, random, { fill: random })];
      for (const [program, inner, output] of [
        [defineProgram({ kind: "reduce", ...sum }), 2, { still: [0, 1] }],
        [defineProgram({ kind: "reduce", ...sum }), 1, { still: [1] }],
        [defineProgram({ kind: "scan", ...floats, element: value, op: "add" }), 1, {}],
        [defineProgram({ kind: "scatter", ...scatter }), 0, { still: [below(random, 2)], lookup: [9] }],
      ] as const) {
        const outputs = [operandOf("float32", shape, random, { ...output, fill: () => 0 })];
        const launch = { program, shape, inner, inputs, outputs };
        const [actual, expected] = [shared, alone].map((backend) => runOnWasm(launch, backend).outputs[0]);
        expect(Buffer.from(actual.buffer).equals(Buffer.from(expected.buffer))).toBe(true);
      }
    });
  });

  it("reports a fault from any thread", () => {
    const { slices } = watchWorkers();
    const backend = wasmOn(2);
    repeatUntil(tallyOn(backend).step, () => slices() > 0);
    const values = [counter(0).guard(counter(0).ne(scalar(0, "int32")), 3)];
    const launch = {
      program: defineProgram({ kind: "map", inputs: [], outputs: ["int32"], values }),
      shape: [LENGTH],
      outputs: [{ buffer: new Int32Array(LENGTH), offset: 0, strides: [1], lookup: [] }],
      counters: [{ offset: 0, strides: [1] }],
    };
    const faults = [0, LENGTH / 2, LENGTH - 1, LENGTH].map((at) => runOnWasm({ ...launch, scalars: [at] }, backend));
    expect(faults.map(({ fault }) => fault)).toEqual([3, 3, 3, 0]);
  });

  it("starts no worker for small calls, or on one thread", () => {
    const { started } = watchWorkers();
    const [small, large] = [tallyOn(wasmOn(4), 1000), tallyOn(wasmOn(1))];
    for (let i = 0; i < 50_000; i++) small.step();
    for (let i = 0; i < 100; i++) large.step();
    expect(started).toHaveLength(0);
  });

  it("ends its workers when the count changes, and when it closes", async () => {
    const { started, slices } = watchWorkers();
    const backend = wasmOn(2);
    const tally = tallyOn(backend);
    let steps = repeatUntil(tally.step, () => slices() > 0);
    backend.configure?.({ threads: 3 });
    const before = slices();
    steps += repeatUntil(tally.step, () => slices() > before);
    expect(tally.values()).toEqual([steps]);
    backend.close?.();
    await expect.poll(() => started.map(({ threadId }) => threadId)).toEqual([-1, -1, -1]);
  });

  it("stays on one thread if no worker can be made", () => {
    const Worker = vi.fn(function refuse() {
      throw new Error("not permitted");
    });
    replaceWorker(Worker);
    const tally = tallyOn(wasmOn(4));
    for (let i = 0; i < 100; i++) tally.step();
    expect(tally.values()).toEqual([100]);
    expect(Worker).toHaveBeenCalledOnce();
  });

  it.each([
    ["throws", "throw new Error('broken')"],
    ["hangs", "Atomics.wait(probe, 1, 0)"],
  ])("throws if a worker %s, keeps other data, and goes on alone", async (_, hook) => {
    const { probe, slices, started } = watchWorkers(hook);
    // Keeps the hung worker alive, so that it can wake up after the pool has given up on it.
    const terminate = vi.spyOn(workerThreads.Worker.prototype, "terminate").mockResolvedValue(0);
    let now = 0;
    const clock = vi.spyOn(performance, "now").mockImplementation(() => {
      now += 1000;
      return now;
    });
    onTestFinished(() => void [terminate, clock].map((spy) => spy.mockRestore()));
    const backend = wasmOn(2);
    const [spoiled, bystander] = [tallyOn(backend), tallyOn(backend)];
    bystander.step();
    const failing = () => repeatUntil(spoiled.step, () => false);
    expect(failing).toThrow(
      expect.objectContaining({ name: TensorError.name, message: expect.stringMatching(/worker/) }),
    );
    // On a busy machine the pool may give up on a worker that has claimed a slice and not yet begun it.
    await expect.poll(slices).toBe(1);

    bystander.step();
    Atomics.store(probe, 1, 1);
    Atomics.notify(probe, 1);
    for (let i = 0; i < 200; i++) bystander.step();
    expect(bystander.values()).toEqual([202]);
    expect([slices(), started.length]).toEqual([1, 1]);
    const random = seeded(1);
    const [inputs, outputs] = [0, 1].map(() => [operandOf("int32", [9, 9], random)]);
    expectLikeReference({ program: ADD, shape: [9, 9], inputs, outputs, scalars: [5] }, 0, backend);
  });
});
