import { beforeAll, describe, expect, it, vi } from "vitest";
import { findAdapter } from "../../src/backends/gpu/adapter.js";
import { PlanTable } from "../../src/core/plans.js";
import * as sw from "../../src/index.js";
import { startWebgpu } from "../../src/interop/webgpu.js";
import { scaledDotProductAttention as attention } from "../../src/nn/index.js";
import * as plugin from "../../src/plugin.js";
import { memoryPlugin } from "../support/memory-plugin.mjs";
import { expectRefusal } from "../support/refusal.js";
import { describeOn } from "../webgpu/drivers.js";
import { around, type Case, checkCase, FEATURES } from "./attention-cases.js";

sw.registerBackend(memoryPlugin(plugin));

async function checkAll(cases: Case[], backend: string) {
  for (const each of cases) await checkCase(each, backend);
}

const randn = (shape: number[], seed: number, dtype = "float32") => sw.randn(shape, { seed, dtype });
const int32 = (values) => sw.tensor(values, { dtype: "int32" });
const expectClose = async (actual, expected) =>
  expect(await actual.sub(expected).abs().amax().toArrayAsync()).toBeLessThan(1e-5);

/** What every backend with kernels of its own must do alike. */
function itHandlesExtremes(backend: string) {
  const on = { backend };

  it("keeps the weights of a row that a large finite mask covers", async () => {
    const [q, v] = [sw.zeros([6, 8], on), sw.arange(48, on).reshape([6, 8])];
    for (const fill of [-1e9, -3.4028234663852886e38]) {
      const [out, pull] = sw.vjp((v) => attention(q, q, v, { attnMask: sw.full([6, 6], fill, on) }), v);
      await expectClose(out, v.mean(0));
      await expectClose(pull(sw.onesLike(out))[0], 1);
    }
  });

  it.each([2, 9])("gives one key all the weight if the scores of %i queries are huge", async (queries) => {
    const [q, k, v] = [queries, 7, 7].map((count, seed) => sw.randn([count, 8], { seed, backend }));
    const [out, pull] = sw.vjp((q, v) => attention(q, k, v, { scale: 1e12 }), q, v);
    const winners = q.matmul(k.T).argmax(1);
    await expectClose(out, v.indexSelect(0, winners));
    await expectClose(pull(out)[1], sw.zerosLike(v).indexAdd(0, winners, out));
  });

  it("passes on NaN to the rows that see it", async () => {
    const [ones, k] = [sw.ones([3, 1], on), sw.tensor([[1], [NaN], [1]], on)];
    expect(await attention(ones, k, ones, { isCausal: true }).toArrayAsync()).toEqual([[1], [NaN], [NaN]]);
  });

  it("takes empty dims", async () => {
    const attend = (...shapes: number[][]) => attention(...shapes.map((shape) => sw.ones(shape, on))).toArrayAsync();
    expect(await attend([1, 4], [0, 4], [0, 2])).toEqual([[0, 0]]);
    expect(await attend([1, 0], [2, 0], [2, 2])).toEqual([[1, 1]]);
    expect(await attend([0, 4], [2, 4], [2, 2])).toEqual([]);
    expect(await attend([0, 1, 4], [0, 2, 4], [0, 2, 2])).toEqual([]);
  });

  it("faults on a validLength that does not fit", async () => {
    const x = sw.ones([3, 4], on);
    for (const length of [-1, 4]) {
      const attempt = async () =>
        attention(x, x, x, { validLength: sw.tensor(length, { dtype: "int32", backend }) }).data();
      await expect(attempt()).rejects.toThrow("[scaledDotProductAttention] validLength is negative or above");
      await sw.synchronize().catch(() => {});
    }
  });
}

describe.each(["cpu", "wasm", "memory-only"])("on %s", (backend) => {
  beforeAll(() => sw.setBackend(backend));

  const cases = backend === "memory-only" ? FEATURES.slice(0, 3) : FEATURES;
  it.each(cases)("matches the reference for %j", (each) => checkCase(each, backend));
  itHandlesExtremes(backend);
});

describe("the kernels of wasm", () => {
  beforeAll(() => sw.setBackend("wasm"));

  it.each([{}, { isCausal: true }, { isCausal: true, heads: [3, 1], dtype: "float64", size: 6 }])(
    "are right around every edge of a block, with %j",
    (rest) => checkAll(around([2, 4, 8, 64, 96, 192], rest), "wasm"),
  );

  it("are right for every option in float64", () =>
    checkAll(
      FEATURES.map((each) => ({ ...each, dtype: "float64" })),
      "wasm",
    ));

  it("are right around the lengths from which keys are split", () => {
    const lengths = [23, 24, 25, 511, 512, 513, 769];
    const casesOf = (queries) =>
      lengths.map((length) => ({ queries, keys: 800, isCausal: true, lengths: [length, 2] }));
    return checkAll([1, 4, 70].flatMap(casesOf), "wasm");
  });

  it("give the same bits on any number of threads", () => {
    const run = (threads, queries) => {
      sw.configure({ threads });
      const inputs = [queries, 1500, 1500].map((count, seed) => randn([2, count, 32], seed));
      const [out, pull] = sw.vjp(attention, ...inputs);
      return [out, ...pull(out)].map((x) => Buffer.from(x.dataSync().buffer).toString("base64"));
    };
    for (const queries of [1, 300]) expect(run(3, queries)).toEqual(run(1, queries));
  });

  it("do not drift over a million keys", () => {
    const out = attention(sw.zeros([1, 8]), sw.zeros([8]).expand([1e6, 8]), sw.full([8], 0.1).expand([1e6, 8]));
    expect(out.mean().item()).toBeCloseTo(0.1, 6);
  });

  it("store no square of scores, forward or backward", () => {
    const [q, before] = [sw.ones([6000, 4]), sw.memory().reservedBytes];
    const grad = sw.grad((v) =>
      attention(q, q, v, { isCausal: true, dropoutP: 0.1, attnMask: sw.zeros([6000]) }).sum(),
    )(q);
    expect(grad.mean().item()).toBeCloseTo(1, 2);
    expect(sw.memory().reservedBytes - before).toBeLessThan(2 ** 25);
  });
});

// A shader takes about a second to compile here, so these cases share as many as they can.
describeOn("lavapipe", "the shaders", () => {
  beforeAll(async () => {
    await sw.setBackend("webgpu");
    return () => sw.setBackend("wasm");
  });

  it.each([{ ...FEATURES[0], queries: 12, keys: 13 }, FEATURES[3]])("match the reference for %j", (each) =>
    checkCase(each, "webgpu"),
  );

  it("are right around every edge of a block", () =>
    checkAll(around([32, 64], { size: 64, heads: [2, 1], isCausal: true }), "webgpu"));

  it("are right around the lengths from which keys are split", async () => {
    for (const keys of [127, 128, 129, 193])
      await checkCase({ queries: 2, keys, size: 4, isCausal: true, lengths: [keys, 33] }, "webgpu");
  });

  itHandlesExtremes("webgpu");

  it("take a large head in slabs, within the default limits", async () => {
    await sw.closeBackend("webgpu");
    await startWebgpu({ device: await (await findAdapter()).requestDevice() });
    await checkCase({ queries: 4, keys: 7, size: 38, valueSize: 36, dtype: "float16" }, "webgpu");
  });
});

describe("scaledDotProductAttention", () => {
  beforeAll(() => sw.setBackend("wasm"));

  it("decodes from a cache as it attends to the whole text", async () => {
    const [q, k, v] = [4, 2, 2].map((heads, seed) => randn([heads, 12, 8], seed));
    const options = { isCausal: true, enableGqa: true };
    const step = (query, validLength) => attention(query, k, v, { ...options, validLength });
    const [compiled, pure] = [sw.compile(step), sw.compile(step, { pure: true })];
    for (const decode of [step, compiled, (query, length) => pure(query, int32(length))]) {
      const tokens = q.split(1, 1).map((query, i) => decode(query, i + 1));
      await expectClose(sw.cat(tokens, 1), attention(q, k, v, options));
    }
  });

  it("makes no new plan as a compiled step's cache fills", () => {
    const [q, k] = [randn([2, 1, 8], 0), randn([2, 40, 8], 1)];
    const step = sw.compile((validLength) => attention(q, k, k, { validLength }).tanh());
    const plans = vi.spyOn(PlanTable.prototype, "add");
    for (const length of [1, 2, 3]) step(length);
    expect(plans).toHaveBeenCalled();
    plans.mockClear();
    for (let length = 4; length <= 40; length++) step(length);
    expect(plans).not.toHaveBeenCalled();
    plans.mockRestore();
  });

  it("reads a 16-bit cache beside float32 queries, and gives the dtype of the queries", async () => {
    const [q, k, v] = [randn([1, 8], 0), randn([9, 8], 1, "float16"), randn([9, 8], 2, "bfloat16")];
    expect(attention(q, k, v).dtype).toBe("float32");
    await expectClose(attention(q, k, v), attention(q, k.astype("float64"), v));
  });

  it("lets keys and values have groups of different sizes", async () => {
    const [q, k, v] = [6, 2, 3].map((heads, seed) => randn([heads, 5, 4], seed));
    await expectClose(
      attention(q, k, v, { enableGqa: true }),
      attention(q, k.repeatInterleave(3, 0), v.repeatInterleave(2, 0)),
    );
  });

  it("drops weights independently, with the given probability", () => {
    const [q, eye] = [sw.zeros([256, 1]), sw.eye(256)];
    const keptBy = (options) => attention(q, q, eye, options).ne(0).astype("float32");
    sw.manualSeed(1);
    const [first, second] = [0, 1].map(() => keptBy({ dropoutP: 0.25 }));
    expect(first.mean().item()).toBeCloseTo(0.75, 2);
    for (const other of [second, first.roll(1, 0), first.roll(1, 1)])
      expect(first.mul(other).mean().item()).toBeCloseTo(0.75 ** 2, 1.8);
    expect(keptBy({ dropoutP: 1 }).sum().item()).toBe(0);
    const [one, other] = sw
      .vmap((v) => attention(q, q, v, { dropoutP: 0.5 }))(eye.expand([2, 256, 256]))
      .unbind(0);
    expect(one.eq(other).astype("float32").mean().item()).toBeCloseTo(0.5, 1);
  });

  it("has derivatives of higher order", async () => {
    const options = { isCausal: true, enableGqa: true, dropoutP: 0.3, seed: 1, validLength: 3 };
    const inputs = [
      [2, 2, 3],
      [1, 4, 3],
      [1, 4, 2],
      [2, 4],
    ].map((shape, seed) => randn(shape, seed, "float64"));
    const directions = inputs.map((x, i) => randn(x.shape, 10 + i, "float64"));
    for (const count of [3, 4]) {
      const fn = (q, k, v, attnMask) => attention(q, k, v, { ...options, attnMask });
      const gradients = (...given) => {
        const [out, pull] = sw.vjp(fn, ...given);
        return sw.cat(
          pull(out.sin()).map((x) => x.flatten()),
          0,
        );
      };
      const [at, along] = [inputs.slice(0, count), directions.slice(0, count)];
      const [ahead, behind] = [1e-5, -1e-5].map((step) => gradients(...at.map((x, i) => x.add(along[i].mul(step)))));
      await expectClose(sw.jvp(gradients, at, along)[1], ahead.sub(behind).div(2e-5));
    }
  });

  it("maps over lengths and gradients", async () => {
    const [q, k] = [randn([3, 2, 8], 0), randn([5, 8], 1)];
    const gradient = sw.grad((q, validLength) => attention(q, k, k, { validLength }).square().sum());
    const each = [5, 1, 3].map((length, i) => gradient(q.select(0, i), length));
    await expectClose(sw.vmap(gradient)(q, int32([5, 1, 3])), sw.stack(each, 0));
  });

  it("names the cause and the remedy when it refuses", () => {
    const x = sw.ones([2, 4, 3, 8]);
    const refuses = (mention, ...args) => expectRefusal("scaledDotProductAttention", () => attention(...args), mention);
    refuses("[..., tokens, size]", sw.ones([8]), x, x);
    refuses("same last dim", x, x.narrow(3, 0, 4), x);
    refuses("equally many tokens", x, x, x.narrow(2, 0, 2));
    refuses("set enableGqa", x, x.narrow(1, 0, 2), x.narrow(1, 0, 2));
    refuses("must divide", x, x.narrow(1, 0, 3), x, { enableGqa: true });
    refuses("must hold floats", x.astype("int32"), x, x);
    refuses("broadcast to the scores, [2, 4, 3, 3]", x, x, x, { attnMask: sw.ones([3, 4]) });
    refuses("give booleans", x, x, x, { attnMask: int32([1, 1, 0]) });
    refuses("probability", x, x, x, { dropoutP: NaN });
    refuses("there are 3 keys", x, x, x, { validLength: 4 });
    refuses("validLength", x, x, x, { validLength: 1.5 });
    refuses('astype("int32")', x, x, x, { validLength: sw.tensor(1) });
    refuses("give shape [] or [2]", x, x, x, { validLength: int32([1, 1, 1, 1]) });
  });
});
