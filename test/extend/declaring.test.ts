// What formulas and routines promise beyond their values: routes, gradients, lifetimes and refusals.

import { describe, expect, it } from "vitest";
import type { View, WasmCode } from "../../src/extend/index.js";
import { asm, defineFormula, defineRoutine, select } from "../../src/extend/index.js";
import * as sw from "../../src/index.js";
import { tfjsWasm } from "../../src/interop/tfjs.js";
import * as plugin from "../../src/plugin.js";
import { operationTests } from "../../src/testing/index.js";
import { memoryPlugin } from "../support/memory-plugin.mjs";
import { expectRefusal } from "../support/refusal.js";
import { exponentials, smooth, solveLower } from "./samples.js";

sw.registerBackend(memoryPlugin(plugin));

const tracked = (values: number[]) => sw.tensor(values, { requiresGrad: true });
const slopeOf = (fn: (x: sw.Tensor) => sw.Tensor, at: number[]) =>
  sw
    .grad((x: sw.Tensor) => fn(x).sum())(sw.tensor(at))
    .toArray();

/** A routine that doubles a vector, with some fields changed. */
const doubling = (changes: object = {}) =>
  defineRoutine({
    name: "double",
    inputs: { x: 1 },
    results: ({ x }) => ({ result: x }),
    host: ({ x, result }) => result.data.set(x.data.map((value) => 2 * value)),
    ...changes,
  });

describe("a formula", () => {
  const leaky = defineFormula({
    name: "leaky",
    operands: ["x", "slope"],
    formula: ({ x, slope }) => select(x.lt(0), x.mul(slope), x),
    gradient: {
      x:
        ({ x, slope }) =>
        (grad) =>
          grad.mul(sw.where(sw.lt(x, 0), slope, 1)),
    },
  });
  const formulaOf = (formula: (cells: { x: plugin.Expr }) => unknown, changes: object = {}) =>
    defineFormula({ name: "own", operands: ["x"], formula: formula as never, ...changes });

  const samples = () => [[sw.tensor([[-1, 2, -3]])], [sw.randn([3, 9], { seed: 1, dtype: "bfloat16" })]];
  for (const { name, run } of operationTests((x) => leaky(x, 0.25), { samples })) it(name, run);

  it("makes integers floats, unless it asks for them", () => {
    const integers = sw.tensor([3, 4], { dtype: "int8" });
    expect(formulaOf(({ x }) => x.mul(0.5))(integers).toArray()).toEqual([1.5, 2]);
    const halved = formulaOf(({ x }) => x.shiftRight(1), { integers: true })(integers);
    expect([halved.dtype, halved.toArray()]).toEqual(["int8", [1, 2]]);
    expect(formulaOf(({ x }) => x.gt(3), { compares: true })(integers).toArray()).toEqual([false, true]);
  });

  it("fuses with its neighbours, and writes to out", async () => {
    const [x, out] = [sw.full([2 ** 20], -2), sw.zeros([2 ** 20])];
    const { kernels } = await sw.profile(() => sw.compile((y: sw.Tensor) => leaky(y.add(1), 0.5, { out }))(x));
    expect([kernels.length, out.get(7)]).toEqual([1, -0.5]);
  });

  it("raises its faults", () => {
    const root = formulaOf(({ x }) => x.sqrt().guard(x.ge(0)), { faults: ["x is negative; clamp it"] });
    expectRefusal("own", () => root(sw.tensor([1, -1])), "x is negative");
  });

  it("refuses to lose a gradient, unless the rule is null", () => {
    expectRefusal("leaky", () => leaky(sw.ones([1]), tracked([1])), "slope requires a gradient");
    expect(sw.noGrad(() => leaky(-2, tracked([3]))).toArray()).toEqual([-6]);
    expect(formulaOf(({ x }) => x.floor(), { gradient: { x: null } })(tracked([1.5])).requiresGrad).toBe(false);
  });

  it.each([
    ["no expression", () => 1, "gave 1"],
    ["an unknown function", ({ x }) => x.apply("expo"), '"expo" is not defined'],
    ["an operation on the wrong type", ({ x }) => x.xor(x), '"xor" is not defined for ["float32", "float32"]'],
    ["a load of its own", () => plugin.load(3, "float32"), "reads a load"],
    ["a fault that it does not declare", ({ x }) => x.guard(x.gt(0), 2), "fault 2"],
  ])("refuses %s", (_, formula, mention) => expectRefusal("own", () => formulaOf(formula)(sw.ones([2])), mention));

  it("refuses a wrong declaration", () => {
    const attempt = (changes: object) => () => formulaOf(({ x }) => x, changes);
    expectRefusal("defineFormula", attempt({ operands: ["a", "b", "c", "d"] }), "4 operands");
    expectRefusal("defineFormula", attempt({ gradient: { y: null } }), '"y"');
    expectRefusal("defineFormula", attempt({ gradients: {} }), '"gradients"');
  });
});

describe("a routine", () => {
  it("takes the best route that accepts the call", async () => {
    await sw.setBackend("memory-only");
    await sw.setBackend("wasm");
    const taken: string[] = [];
    const fields = {
      host: () => void taken.push("host"),
      backends: { wasm: { accepts: ({ x }) => x.shape[0] === 1, run: () => void taken.push("wasm") } },
    };
    const decompose = ({ x }) => {
      taken.push("decomposition");
      return x;
    };
    for (const routine of [doubling(fields), doubling({ ...fields, decompose })]) {
      for (const backend of ["cpu", "wasm", "memory-only"]) {
        for (const length of [1, 2]) await routine(sw.ones([length], { backend })).data();
      }
    }
    const local = ["host", "host", "wasm", "host"];
    expect(taken).toEqual([...local, "wasm", "host", ...local, "decomposition", "decomposition"]);
  });

  it("is never shown to a backend's kernels, and runs on tfjs", async () => {
    const kinds = new Set<string>();
    const start = async () => {
      const backend = await memoryPlugin(plugin).start();
      const spy = ({ program }) => !kinds.add(program.kind);
      return { ...backend, accepts: spy, prepare: spy };
    };
    sw.registerBackend({ contract: 1, name: "spy", priority: 0, start });
    sw.registerBackend(tfjsWasm);
    for (const backend of ["spy", "tfjs-wasm"]) {
      await sw.setBackend(backend);
      const fast = sw.compile((x: sw.Tensor) => smooth(x.add(1)));
      for (let call = 0; call < 4; call++) expect(await fast(sw.ones([3])).toArrayAsync()).toEqual([2, 3, 3.5]);
    }
    await sw.setBackend("wasm");
    expect([...kinds]).toEqual(["map"]);
  });

  it("keeps apart calls that differ only in an option or a scalar", () => {
    const all = (x: sw.Tensor, decay: number) =>
      sw.stack([smooth(x), smooth(x, { reverse: true }), smooth(x, { decay })]);
    const [fast, x] = [sw.compile(all), sw.ones([2])];
    for (let call = 0; call < 80; call++) {
      const decay = call % 4;
      for (const way of [all, fast]) expect(way(x, decay).flatten().toArray()).toEqual([1, 1.5, 1.5, 1, 1, 1 + decay]);
    }
  });

  it("shares a large batch among threads", () => {
    const x = sw.randn([7, 301, 400], { seed: 1 }).transpose(0, 1);
    const expected = smooth(x.astype("float64"));
    expect(smooth(x).sub(expected).abs().max().item()).toBeLessThan(1e-5);
  });

  it("evaluates the library's functions on vectors of doubles", () => {
    const x = sw.randn([3, 8], { seed: 1, dtype: "float64" });
    const expected = x.add(sw.arange(8).div(8)).exp().sum(-1);
    expect(exponentials(x).total.div(expected).sub(1).abs().max().item()).toBeLessThan(1e-14);
  });

  it("can read between steps on wasm", () => {
    function halve({ views: { x }, begin, end }: WasmCode<"x">) {
      asm.forRange(begin, end, 1, (item) => {
        const cell = x.address(item);
        asm.f32.store(cell, asm.f32.mul(asm.f32.load(cell), asm.f32.const(0.5)));
      });
    }
    const mantissa = defineRoutine({
      name: "mantissa",
      inputs: { x: 0 },
      results: ({ x }) => ({ result: x }),
      host() {},
      backends: {
        wasm: {
          run({ x, result }, wasm) {
            wasm.copy(result, x);
            for (let i = 0; i < result.items; i++) {
              const cell = result.item(i);
              while (wasm.array(cell)[cell.offset] >= 2)
                wasm.run({ views: { x: cell }, chunks: 1, nanoseconds: 1 }, halve);
            }
          },
        },
      },
    });
    expect(mantissa(sw.tensor([1, 6, 80])).toArray()).toEqual([1, 1.5, 1.25]);
  });

  it("gives a host function its empty operands", () => {
    const count = defineRoutine({
      name: "count",
      inputs: { x: 2 },
      results: ({ x }) => ({ rows: { shape: [], dtype: "int32" }, same: x }),
      host: ({ x, same, rows }) => void rows.data.fill(x.shape[0] + same.data.length),
    });
    for (const rows of [3, 4]) {
      const result = count(sw.ones([2, rows, 0]));
      expect([result.rows.toArray(), result.same.shape]).toEqual([
        [rows, rows],
        [2, rows, 0],
      ]);
    }
  });

  it("gives results that share nothing with its inputs", () => {
    const x = sw.ones([2]);
    doubling({ host: undefined, decompose: ({ x }) => x })(x).zero_();
    doubling({ host: ({ x }) => void x.data.fill(0) })(x);
    expect(x.toArray()).toEqual([1, 1]);
  });

  it("raises its faults, and keeps no memory after one or after a gradient", () => {
    const before = sw.memory().bytes;
    sw.scope(() => {
      for (const backend of ["cpu", "wasm"]) {
        const [a, b] = [sw.zeros([3, 3], { backend }), sw.ones([3, 1], { backend })];
        expectRefusal("solveLower", () => solveLower(a, b), "the diagonal has a zero");
      }
      expectRefusal("exponentials", () => exponentials(sw.full([4], NaN)), "a value is NaN");
      exponentials(tracked([1, 2, 3, 4])).total.backward();
      exponentials(tracked([1, 2, 3, 4]));
    });
    expect(sw.memory().bytes).toBe(before);
  });

  it("keeps a bounded number of tables", () => {
    const made: number[] = [];
    const make = (n: number) => Float32Array.of(made.push(n) && n);
    const run = ({ result, n }: { result: View; n: number }, steps) => steps.copy(result, steps.table(make, n));
    const [constant, x] = [doubling({ scalars: { n: 0 }, backends: { wasm: { run } } }), sw.ones([1])];
    for (const n of [0, 0, ...Array(300).keys(), 299, 0]) expect(constant(x, { n } as never).item()).toBe(n);
    expect(made).toEqual([...Array(300).keys(), 0]);
  });

  it("differentiates through its decomposition, or else refuses to lose a gradient", () => {
    expect(slopeOf(doubling({ decompose: ({ x }) => x.mul(2) }), [5])).toEqual([2]);
    expectRefusal("double", () => doubling()(tracked([1])), "x requires a gradient");
    expect(doubling({ gradient: null })(tracked([1])).requiresGrad).toBe(false);
  });

  it("refuses a gradient that is missing, misshapen, or from a tensor that was not saved or has changed", () => {
    const attempt = (gradient: unknown) => () => slopeOf(doubling({ gradient }), [1, 2]);
    expectRefusal(
      "double",
      attempt(() => () => ({})),
      "the gradient of x",
    );
    expectRefusal(
      "double",
      attempt(() => (grad) => grad),
      "bare tensor",
    );
    expectRefusal(
      "double",
      attempt(() => () => ({ x: sw.ones([3]) })),
      "give shape [2]",
    );
    expectRefusal(
      "double",
      attempt((forward) => () => ({ x: forward.x })),
      "too late",
    );
    const { values, total } = exponentials(tracked([1, 2, 3, 4]));
    sw.noGrad(() => values.zero_());
    expectRefusal("backward", () => total.backward(), "has since been written to");
  });

  it("refuses a rule that writes to its gradient, which another tensor may share", () => {
    const routine = doubling({ gradient: () => (grad) => ({ x: grad.mul_(2) }) });
    const formula = defineFormula({
      name: "double",
      operands: ["x"],
      formula: ({ x }) => x.mul(2),
      gradient: { x: () => (grad) => grad.mul_(2) },
    });
    for (const double of [routine, formula]) {
      const sum = (x) => double(x).add(x).square();
      for (const fn of [sum, sw.compile(sum), sw.vmap(sum)])
        expect(() => sw.grad((x) => fn(x).sum())(sw.ones([2, 2]))).toThrow("the rule of double wrote to a gradient");
    }
  });

  it("refuses wrong calls", () => {
    expectRefusal("smooth", () => smooth(sw.tensor(1)), "x needs at least 1 dims");
    expectRefusal("smooth", () => smooth(sw.ones([2]), { reverse: 1 } as never), "reverse must be true or false");
    expectRefusal("solveLower", () => solveLower(sw.ones([2, 2]), sw.ones([3, 1])), "a must be [n, n]");
    expectRefusal("solveLower", () => solveLower(sw.ones([2, 1, 1]), sw.ones([3, 1, 1])), "[2]", "[3]");
  });

  it("refuses wrong declarations", () => {
    expectRefusal("defineRoutine", () => doubling({ host: undefined }), "give host or decompose");
    expectRefusal("defineRoutine", () => doubling({ options: { x: 1 } }), '"x" is declared twice');
    expectRefusal("defineRoutine", () => doubling({ dense: ["y"] }), '"y"');
    const attempt = (changes: object) => () => doubling(changes)(sw.ones([2]));
    expectRefusal("double", attempt({ results: () => ({ result: { shape: [2] } }) }), "results().result.dtype");
    expectRefusal("double", attempt({ host: async () => {} }), "promise");
    expectRefusal("double", attempt({ host: undefined, decompose: ({ x }) => x.sum() }), "results() says float32[2]");
    expectRefusal(
      "double",
      attempt({ backends: { wasm: { run: ({ x }) => x.narrow(0, 1, 2) } } }),
      "length 2 run outside",
    );
  });
});

describe("operationTests", () => {
  const rule = () => (grad) => ({ x: grad.mul(2) });
  const onWasm = (run: unknown) => ({ gradient: rule, backends: { wasm: { run } } });
  const twice = (wasm, target: View, x: View) => wasm.map(target, [x], (cell) => cell.mul(2));

  async function failuresOf(changes: object) {
    const routine = doubling(changes);
    const samples = () => [[sw.randn([2, 3], { seed: 1 })]];
    const failed: string[] = [];
    for (const { name, run } of operationTests(routine, { samples, native: ["wasm"] })) {
      await run().catch(() => failed.push(name));
    }
    return failed;
  }

  it("passes a right routine", async () => {
    expect(await failuresOf(onWasm(({ x, result }, wasm) => twice(wasm, result, x)))).toEqual([]);
  });

  it("takes complex inputs and results", async () => {
    const samples = () => [[sw.complex(sw.randn([3], { seed: 1 }), sw.randn([3], { seed: 2 }))]];
    for (const { run } of operationTests((z) => z.sin(), { samples, backends: ["wasm"] })) await run();
  });

  it.each([
    ["wasm: grad", (x) => x.argmax(), "set derivatives to 0"],
    ["wasm: values", (x) => (x.backend === "cpu" ? [x.neg(), x.exp()] : [x.neg()]), "there are 1 results"],
  ])("says why %s fails", async (title, fn, reason) => {
    const tests = operationTests(fn, { samples: () => [[sw.ones([2])]] });
    await expect(tests.find(({ name }) => name === title).run()).rejects.toThrow(reason);
  });

  it.each([
    ["wasm: is native", { gradient: rule }],
    ["cpu: derivatives of order 1", { gradient: () => (grad) => ({ x: grad }) }],
    ["cpu: derivatives of order 2", { gradient: () => (grad) => ({ x: grad.detach().mul(2) }) }],
    ["wasm: gapped inputs", onWasm(({ x, result }, wasm) => twice(wasm, result, x.with({ strides: [1] })))],
    ["wasm: shifted inputs", onWasm(({ x, result }, wasm) => twice(wasm, result, x.with({ offset: 0 })))],
    ["wasm: values", onWasm(({ x, result }, wasm) => twice(wasm, result.narrow(0, 1), x.narrow(0, 1)))],
    ["wasm: values", onWasm(({ x, result }, wasm) => void [twice(wasm, x, x), wasm.copy(result, x)])],
  ])("fails a planted mistake in %s", async (name, changes) => {
    expect(await failuresOf(changes)).toContain(name);
  });
});
