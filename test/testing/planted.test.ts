// Backends that are right but for one fault each, of the kinds that authors make. The suite must catch and name each.

import { afterEach, describe, expect, it, onTestFinished } from "vitest";
import * as sw from "../../src/index.js";
import * as contract from "../../src/plugin.js";
import { backendTests } from "../../src/testing/index.js";
import { memoryPlugin } from "../support/memory-plugin.mjs";
import { expectRefusal } from "../support/refusal.js";

const { CONTRACT_VERSION, DTYPES, KERNEL_KINDS, defineProgram, referenceKernels, rewrite } = contract;

const SOUND = {
  timing: "synchronous",
  allocate: (dtype, length) => new DTYPES[dtype].array(length),
  free() {},
  write: (buffer, start, data) => buffer.set(data, start),
  read: (buffer, start, length) => buffer.slice(start, start + length),
  kernels: referenceKernels,
};

function plant(fault) {
  const start = () => ({ ...SOUND, ...fault });
  sw.registerBackend({ contract: CONTRACT_VERSION, name: "planted", priority: -1, start });
}

/** Runs the tests whose names begin with `prefix`, up to the first that fails. */
async function runSuite(prefix, options?, backend = "planted") {
  const tests = backendTests(backend, options).filter(({ name }) => name.startsWith(prefix));
  expect(tests.length).toBeGreaterThan(0);
  for (const { run } of tests) await run();
}

const running = (kind, run) => ({ kernels: { ...referenceKernels, [kind]: run } });

/** A backend that misreads the launches of one kind. */
const misreading = (kind, change) =>
  running(kind, (kernel) => referenceKernels[kind]({ ...kernel, ...change(kernel) }));

const withProgram = (kind, change) =>
  misreading(kind, ({ program }) => ({ program: defineProgram({ ...program, ...change(program) }) }));

/** A backend that computes something else for one scalar operation. */
const mistaking = (op, instead) =>
  withProgram("map", ({ values }) => ({
    values: rewrite(values, (node) => (node.op === op ? (instead(...node.args, node) ?? node) : node)),
  }));

const withInputs = (kind, change) =>
  misreading(kind, ({ inputs }) => ({ inputs: inputs.map((x) => ({ ...x, ...change(x) })) }));

/** Keeps the total of a long dense row in float32. */
function naiveScan(kernel) {
  const { program, shape, inputs, outputs } = kernel;
  if (shape.length > 1 || program.outputs[0] !== "float32" || shape[0] < 5000) return referenceKernels.scan(kernel);
  for (let i = 0, total = 0; i < shape[0]; i++) outputs[0].buffer[i] = total = Math.fround(total + inputs[0].buffer[i]);
}

function strayStore(kernel) {
  referenceKernels.map(kernel);
  const [{ buffer, offset }] = kernel.outputs;
  if (offset > 0 && buffer instanceof Float32Array && kernel.outputs[0].strides.at(-1) === 1) buffer[offset - 1] = 0;
}

function clearingFirst(kernel) {
  const [{ buffer, offset }] = kernel.outputs;
  if (buffer instanceof Float32Array) buffer[offset] = 0;
  return referenceKernels.gemm(kernel);
}

function staleReplay(first) {
  const offsets = first.inputs.map(({ offset }) => offset);
  return (kernel) => {
    const inputs = kernel.inputs.map((input, i) => ({ ...input, offset: offsets[i] }));
    return referenceKernels[kernel.program.kind]({ ...kernel, inputs });
  };
}

function leaking() {
  let bytes = 0;
  const allocate = (dtype, length) => {
    bytes += length * DTYPES[dtype].bytes;
    return SOUND.allocate(dtype, length);
  };
  return { allocate, reservedBytes: () => bytes };
}

function reusingTooSoon() {
  const last = new Map();
  const allocate = (dtype, length) => {
    if (!last.has(dtype + length)) last.set(dtype + length, SOUND.allocate(dtype, length));
    return last.get(dtype + length);
  };
  return { allocate };
}

const { select, constant } = contract;

/** Compares the result of a float32 `op` as the double that it was computed in. */
const unrounded = (op) =>
  mistaking("eq", (a, b) => {
    if (a.op !== op || a.type !== "float32") return undefined;
    const [x, y] = a.args.map((arg) => arg.cast("float64"));
    return x.apply(op, y).eq(b.cast("float64"));
  });

/** A backend that does nothing for launches of `kind` with `cells` or more in their loop. */
const idleFrom = (kind, cells) =>
  running(kind, (kernel) => (kernel.shape.reduce((a, b) => a * b, 1) < cells ? referenceKernels[kind](kernel) : 0));

// biome-ignore format: one fault a line
const FAULTS = [
  ["ignores offsets", "map: adds", withInputs("map", () => ({ offset: 0 }))],
  ["drops the sign of strides", "map: adds", withInputs("map", ({ strides }) => ({ strides: strides.map(Math.abs) }))],
  ["misses broadcasting", "map: adds", withInputs("map", ({ strides }) => ({ strides: strides.map((s) => s || 1) }))],
  ["skips the tail of a long row", "map: adds", misreading("map", ({ shape }) => ({ shape: shape.map((n) => (n > 64 ? n & ~3 : n)) }))],
  ["stores outside a view", "map: fills", running("map", strayStore)],
  ["loses NaN in max", "map: computes max", mistaking("max", (a, b) => select(a.lt(b), b, a))],
  ["rounds ties upward", "map: computes round", mistaking("round", (a) => a.add(0.5).floor())],
  ["adds int64 in doubles", "map: computes add", mistaking("add", (a, b) => (a.type === "int64" ? a.cast("float64").add(b.cast("float64")).cast("int64") : undefined))],
  ["shifts without the sign", "map: computes shiftRight", mistaking("shiftRight", (a, b) => a.shiftRightUnsigned(b))],
  ["has a rough exp", "map: computes exp", mistaking("exp", (_, node) => node.mul(1.00001))],
  ["overflows in tanh", "map: computes tanh", mistaking("tanh", (a) => a.apply("sinh").div(a.apply("cosh")))],
  ["adds without rounding", "map: rounds to float32 after add", unrounded("add")],
  ["multiplies without rounding", "map: rounds to float32 after mul", unrounded("mul")],
  ["rounds only as it stores", "map: computes a rounded sum", mistaking("mul", (a, b) => (a.op === "add" ? a.args[0].cast("float64").add(a.args[1].cast("float64")).mul(b.cast("float64")).cast("float32") : undefined))],
  ["skips a large map", "map: adds, large", idleFrom("map", 2 ** 17)],
  ["skips a large reduction", "reduce: sums, large", idleFrom("reduce", 2 ** 17)],
  ["skips a large scan", "scan: sums, large", idleFrom("scan", 2 ** 17)],
  ["skips a large product", "gemm: multiplies, large", idleFrom("gemm", 2 ** 20)],
  ["skips a large scatter", "scatter: stores, large", idleFrom("scatter", 2 ** 17)],
  ["skips a large sort", "sort: orders one row", idleFrom("sort", 2 ** 17)],
  ["keeps a plan's offsets", "map: replays", { prepare: staleReplay }],
  ["starts a maximum at 0", "reduce: finds extremes", withProgram("reduce", ({ fold }) => ({ fold: fold.name === "max" ? { ...fold, identity: [constant(0, fold.identity[0].type)] } : fold }))],
  ["writes nothing for an empty fold", "reduce: sums into", running("reduce", (kernel) => (kernel.shape.includes(0) ? 0 : referenceKernels.reduce(kernel)))],
  ["drifts", "scan: does not drift", running("scan", naiveScan)],
  ["ignores beta", "gemm: scales", misreading("gemm", ({ scalars: [alpha] }) => ({ scalars: [alpha, 1] }))],
  ["clears a result that is also C", "gemm: adds in place", running("gemm", clearingFirst)],
  ["stores where it should add", "scatter: adds rows", withProgram("scatter", () => ({ accumulate: false }))],
  ["sorts only upward", "sort: keeps", withProgram("sort", () => ({ descending: false }))],
  ["swallows faults", "faults: ", running("scatter", (kernel) => void referenceKernels.scatter(kernel))],
  ["writes at the start", "memory: ", { write: (buffer, _, data) => buffer.set(data) }],
  ["reads without a copy", "memory: ", { read: (buffer, start, length) => buffer.subarray(start, start + length) }],
  ["reads too late", "lifetimes: keeps", { timing: "queued", read: (...range) => Promise.resolve().then(() => SOUND.read(...range)) }],
  ["hands out a live buffer", "lifetimes: reuses", reusingTooSoon()],
  ["never frees", "lifetimes: leaks", leaking()],
] as const;

afterEach(() => sw.closeBackend("planted"));

describe("stridewise/testing", () => {
  it("passes the backend in which faults are planted, and keeps no tensor", async () => {
    plant({});
    const before = sw.memory().tensors;
    for (const prefix of new Set(FAULTS.map(([, prefix]) => prefix))) await runSuite(prefix);
    expect(sw.memory().tensors).toBe(before);
  });

  it.each(FAULTS)("catches a backend that %s", async (_, prefix, fault) => {
    plant(fault);
    await expect(runSuite(prefix)).rejects.toThrow(`backend "planted" fails "${prefix}`);
  });

  it("names the kernel, the inputs and the first wrong element", async () => {
    plant(mistaking("round", (a) => a.add(0.5).floor()));
    const { message } = await runSuite("map: computes round").catch((error) => error);
    expect(message).toContain("result 0 has 1 at element 2, where cpu has 0 and the inputs have [0.5]");
    expect(message).toContain("kernel: map for round, over [676], from float32 by [1] to float32 by [1]");
    expect(message).toContain("input 0: float32 [676], strides [1], offset 0: [1, ");
  });

  it("names a kernel that throws, and keeps what it threw", async () => {
    plant(running("scan", () => expect.unreachable("no scans")));
    await expect(runSuite("scan: ")).rejects.toThrow(/it threw: .*no scans.*\n {2}kernel: scan for cumsum/);
  });

  it("catches a registered kernel, even on cpu", async () => {
    plant({});
    const undo = sw.registerKernel("cpu", "gemm", { contract: CONTRACT_VERSION, name: "idle", run() {} });
    await expect(runSuite("gemm: ", {}, "cpu").finally(undo)).rejects.toThrow('kernel: gemm for mm in "idle"');
  });

  describe("with a registered kernel that accepts only some launches,", () => {
    function register(kind, accepts, run) {
      plant({});
      onTestFinished(sw.registerKernel("planted", kind, { contract: CONTRACT_VERSION, name: "choosy", accepts, run }));
    }

    it("catches a gemm for sides of 32 or more that does nothing", async () => {
      register(
        "gemm",
        ({ shape }) => shape.slice(-3).every((side) => side >= 32),
        () => {},
      );
      await expect(runSuite("gemm: multiplies")).rejects.toThrow('kernel: gemm for matmul in "choosy"');
    });

    it("fails if it never ran, until it is given a case that it takes", async () => {
      register("sort", ({ shape }) => shape.includes(123), referenceKernels.sort);
      await expect(runSuite("sort: runs every")).rejects.toThrow('["choosy"] never ran');
      const cases = [{ kind: "sort", name: "sorts 123", shapes: [[2, 123]], compute: (x) => x.sort(1).values }];
      for (const prefix of ["sort: sorts 123", "sort: runs every"]) await runSuite(prefix, { cases });
    });
  });

  it("holds a backend to the kinds that it claims", async () => {
    plant({ kernels: { map: referenceKernels.map } });
    await runSuite("map: is native", { native: KERNEL_KINDS });
    await expect(runSuite("sort: is native", { native: KERNEL_KINDS })).rejects.toThrow("left to the fallback");
  });

  it("asks no more than a backend promises", async () => {
    const dtypes = ["float32", "int32", "bool"];
    const allocate = (dtype, length) => (dtypes.includes(dtype) ? SOUND.allocate(dtype, length) : expect.unreachable());
    plant({ ...mistaking("max", (a, b) => select(a.lt(b), b, a)), allocate });
    for (const prefix of ["map: computes max", "map: casts", "memory: ", "faults: ", "reduce: sums rows"]) {
      await runSuite(prefix, { dtypes, nonFinite: false });
    }
  });

  it("passes asynchronous memory with no kernels, and frees all of it", async () => {
    const plugin = memoryPlugin(contract, "planted");
    sw.registerBackend(plugin);
    for (const prefix of ["memory: ", "lifetimes: ", "faults: ", "scatter: adds rows", "gemm: replays"])
      await runSuite(prefix);
    expect(plugin.live.size).toBe(0);
  });

  it("refuses a wrong option", () => {
    plant({});
    expectRefusal("backendTests", () => backendTests("planted", { dtypes: ["float32"] }), "int32");
    expectRefusal("backendTests", () => backendTests("planted", { native: ["conv" as never] }), "native");
  });
});
