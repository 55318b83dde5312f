import { describe, expect, it } from "vitest";
import { Arena, blockSize, NO_ROOM } from "../../src/backends/wasm/memory/arena.js";
import { Heap, type WasmBuffer } from "../../src/backends/wasm/memory/heap.js";
import type { Backend, Kernel } from "../../src/plugin.js";
import { counter, defineProgram, load, scalar, TensorError } from "../../src/plugin.js";
import { ALL_DTYPES, arrayOf, below, expectLikeReference, forSeeds, operandOf, pick, startWasm } from "./kit.js";

const MIB = 2 ** 20;
const whole = (buffer: unknown) => ({ buffer, offset: 0, strides: [1], lookup: [] });

/** Stores the sum of `inputs`, each cell's index and `addend` in `output`. */
function sumInto(backend: Backend, output: unknown, inputs: unknown[], length: number, addend = 0) {
  const values = [
    inputs.reduce(
      (sum: ReturnType<typeof load>, _, i) => sum.add(load(i, "int32")),
      counter(0).add(scalar(0, "int32")),
    ),
  ];
  const program = defineProgram({ kind: "map", inputs: inputs.map(() => "int32"), outputs: ["int32"], values });
  const cursors = { inputs: inputs.map(whole), outputs: [whole(output)], counters: [whole(0)] };
  const run = backend.kernels?.map as (kernel: Kernel<unknown>) => number;
  run({ program, shape: [length], inner: 0, ...cursors, scalars: [addend] });
}

describe("the arena", () => {
  it("never hands out a byte twice, and is whole again once all is given back", () => {
    forSeeds(30, (random) => {
      const limit = 4 * MIB;
      const arena = new Arena(0, { reach: (end) => end <= limit });
      const live: { address: number; size: number }[] = [];
      for (let step = 0; step < 400; step++) {
        if (live.length > 0 && random() < 0.45) {
          const [{ address, size }] = live.splice(below(random, live.length), 1);
          arena.give(address, size);
          continue;
        }
        const size = blockSize(Math.floor(2 ** (19 * random())));
        const address = arena.take(size);
        if (address === NO_ROOM) continue;
        const clashes = live.some((other) => address < other.address + other.size && other.address < address + size);
        expect([clashes, address % 64, address + size <= limit]).toEqual([false, 0, true]);
        live.push({ address, size });
      }
      for (const { address, size } of live) arena.give(address, size);
      expect(arena.take(limit)).toBe(0);
    });
  });
});

describe("the heap", () => {
  it("keeps every value through moving out, being written there, and moving back", () => {
    const heap = new Heap();
    forSeeds(20, (random) => {
      const buffers = Array.from({ length: 20 }, () => {
        const dtype = pick(random, ALL_DTYPES);
        const model = arrayOf(dtype, pick(random, [0, 1, 3, 33, 65, 500]), random);
        const buffer = heap.allocate(dtype, model.length);
        heap.write(buffer, 0, model);
        return { buffer, model };
      });
      for (let step = 0; step < 100; step++) {
        const { buffer, model } = pick(random, buffers);
        const start = below(random, model.length);
        const patch = arrayOf(buffer.dtype, below(random, model.length - start), random);
        model.set(patch as never, start);
        heap.tick();
        heap.write(buffer, start, patch);
        if (random() < 0.5) heap.pin(buffer);
        if (random() < 0.1) heap.spillAll();
      }
      heap.relocate();
      for (const { buffer, model } of buffers) expect(heap.read(buffer, 0, model.length)).toEqual(model);
      for (const { buffer } of buffers) heap.free(buffer);
    });
  });

  it.each([
    ["large", MIB, 400],
    ["tiny", 4, 300_000],
  ])("stays bounded while %s buffers are dropped, and keeps one that is in use", (_, length, count) => {
    const heap = new Heap();
    const used = heap.allocate("float32", length);
    const dropped: WasmBuffer[] = [];
    for (let i = 0; i < count; i++) {
      heap.tick();
      const buffer = heap.allocate("float32", length);
      if (i < 10) dropped.push(buffer);
      if (used.address === 0) throw new Error("a buffer in use was moved out");
      heap.pin(used);
    }
    expect(heap.linear.bytes).toBeLessThan(320 * MIB);
    expect(dropped.map(({ address }) => address)).toEqual(Array(10).fill(0));
  });

  it("stops moving buffers once it has learnt that they are all alive", () => {
    const heap = new Heap();
    const buffers = Array.from({ length: 24 }, () => {
      heap.tick();
      return heap.allocate("uint8", 8 * MIB);
    });
    for (const buffer of [...buffers, ...buffers]) {
      heap.tick();
      heap.pin(buffer);
    }
    expect(buffers.filter(({ address }) => address === 0)).toHaveLength(0);
  });

  it("reuses freed memory", () => {
    const backend = startWasm();
    const cycle = () => backend.free(backend.allocate("float64", MIB));
    cycle();
    const reserved = backend.reservedBytes?.();
    for (let i = 0; i < 1000; i++) cycle();
    expect(backend.reservedBytes?.()).toBe(reserved);
  });
});

describe("memory near 4 GiB", () => {
  it("computes at addresses above 2 GiB", () => {
    const backend = startWasm();
    // It is never touched, so it takes no real memory.
    backend.allocate("int32", 600 * MIB);
    forSeeds(60, (random) => {
      const probe = backend.allocate("uint8", 1) as WasmBuffer;
      expect(probe.address).toBeGreaterThan(2 ** 31);
      const dtype = pick(random, ["uint8", "float32", "int64"] as const);
      const shape = [1 + below(random, 70), 1 + below(random, 70)];
      const values = [load(0, dtype).add(load(1, dtype, [counter(0)]))];
      const launch = {
        program: defineProgram({ kind: "map", inputs: [dtype, dtype], outputs: [dtype], values }),
        shape,
        inputs: [operandOf(dtype, shape, random), operandOf(dtype, shape, random, { lookup: [9], still: [0, 1] })],
        outputs: [operandOf(dtype, shape, random)],
        counters: [{ offset: -1, strides: [0, 1] }],
      };
      expectLikeReference(launch, 0, backend);
    });
  });

  it("refuses a buffer that can never fit, and keeps earlier data", () => {
    const backend = startWasm();
    const kept = backend.allocate("int32", 5);
    sumInto(backend, kept, [], 5, 10);
    expect(() => backend.allocate("float64", 512 * MIB)).toThrow(TensorError);
    expect([...(backend.read(kept, 0, 5) as Int32Array)]).toEqual([10, 11, 12, 13, 14]);
  });

  // This one takes about 7 GiB of real memory.
  it.runIf(process.env.HUGE)("holds more than 4 GiB, and refuses only a launch that needs it all at once", () => {
    const backend = startWasm();
    const length = 240 * MIB;
    const buffers = [0, 1, 2, 3, 4].map((addend) => {
      const buffer = backend.allocate("int32", length);
      sumInto(backend, buffer, [], length, addend);
      return buffer;
    });
    const lasts = () => buffers.map((buffer) => (backend.read(buffer, length - 1, 1) as Int32Array)[0] - (length - 1));
    expect(() => sumInto(backend, buffers[4], buffers.slice(0, 4), length)).toThrow(/4 GiB/);
    expect(lasts()).toEqual([0, 1, 2, 3, 4]);
    sumInto(backend, buffers[4], buffers.slice(0, 2), length);
    expect(lasts()).toEqual([0, 1, 2, 3, 2 * length - 1]);
  });
});
