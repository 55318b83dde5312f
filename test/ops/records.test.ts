// What holds for every operation, tried on the calls in its record. `cpu` on row-major inputs gives the expected results.

import { describe, expect, test } from "vitest";
import { DTYPE_NAMES, DTYPES, isFloat } from "../../src/core/dtypes.js";
import { mapTensors, tensorsIn } from "../../src/core/tree.js";
import * as sw from "../../src/index.js";
import * as complexParts from "../../src/ops/complex/parts.js";
import { infoOf } from "../../src/ops/framework/methods.js";
import * as operations from "../../src/ops/index.js";
import { RECORDS } from "./records.js";
import { argumentsOf, expectAlike, gapsOf, scattered, snapshot } from "./samples.js";

/** More than it takes for a call to be replayed, or to get a shortcut. */
const REPEATS = 40;

const PUBLIC = { ...sw };
const floatsOf = (value) => tensorsIn(value).filter((x) => isFloat(x.dtype));

/** A number whose slope differs from cell to cell of `value`, and changes with each. */
function lossOf(value) {
  const cells = sw.cat(floatsOf(value).map((y) => y.flatten()));
  return sw.arange(cells.numel).add(cells, { alpha: 0.25 }).sin().sum();
}

test("every public operation has a record", () => {
  // Those that make or take complex tensors are tested in test/complex.
  expect(Object.keys({ ...RECORDS, ...complexParts }).sort()).toEqual(Object.keys(operations).sort());
});

test("a call in PyTorch's form is told ours", () => {
  const x = sw.ones([2, 3]);
  expect(() => x.reshape(3, 2)).toThrow("shape must be an array");
  expect(() => x.sum({ dim: 1 })).toThrow('no option "dim"; it takes (x, dim) and the options { keepdim,');
  expect(() => sw.cat([x], 0, 1)).toThrow("it takes (tensors, dim) and no options");
});

describe.each(Object.entries(RECORDS))("%s", (name, { calls, large = [], refuses = [], gives, eager, seesStorage }) => {
  const operation = PUBLIC[name];
  const facts = infoOf(operation);
  const place = facts?.parameters.indexOf("x") ?? -1;
  const dtype = refuses.includes("float") ? "int32" : "float32";
  const strided = !seesStorage;
  const run = (args) => (gives === "garbage" ? operation(...args).zero_() : operation(...args));
  const asMethod = (method, args) => args[place][method](...args.toSpliced(place, 1));
  const withOptions = (args, more) =>
    args.at(-1)?.constructor === Object ? args.with(-1, { ...args.at(-1), ...more }) : [...args, more];

  async function expected(call, options = {}) {
    await sw.setBackend("cpu");
    const result = snapshot(await run(argumentsOf(call, { dtype, ...options })));
    await sw.setBackend("wasm");
    return result;
  }

  test("agrees as a function, a method, in place, with out and compiled, on strided inputs", async () => {
    for (const call of calls) {
      const wanted = await expected(call);
      const fresh = () => argumentsOf(call, { dtype, strided });
      expectAlike(await run(fresh()), wanted, "function");
      if (!eager) expectAlike(sw.compile((...args) => run(args))(...fresh()), wanted, "compiled");

      const x = fresh()[place];
      if (x instanceof sw.Tensor) expectAlike(await asMethod(name, fresh()), wanted, "method");
      if (facts?.inPlace && x?.isSize?.(wanted.shape) && x.dtype === wanted.dtype) {
        const inPlace = (...args) => asMethod(`${name}_`, args);
        for (const form of [inPlace, sw.compile(inPlace)]) {
          const args = fresh();
          expect(form(...args)).toBe(args[place]);
          expectAlike(args[place], wanted, "in place");
          expect(gapsOf(args[place])).toEqual(gapsOf(x));
        }
      }
      if (facts?.takesOut) {
        const out = scattered(sw.ones(wanted.shape, { dtype: wanted.dtype }));
        const gaps = gapsOf(out);
        expect(operation(...withOptions(fresh(), { out }))).toBe(out);
        expectAlike(out, wanted, "out");
        expect(gapsOf(out)).toEqual(gaps);

        for (const index of call.keys()) {
          const args = fresh();
          if (!args[index]?.isSize?.(wanted.shape) || args[index].dtype !== wanted.dtype) continue;
          expectAlike(
            operation(...withOptions(args, { out: args[index].flip([...wanted.shape.keys()]) })),
            wanted,
            "out over an input",
          );
        }
      }
    }
  });

  test("agrees with cpu in every dtype, or refuses it", async () => {
    for (const each of DTYPE_NAMES) {
      if (refuses.includes(DTYPES[each].category)) {
        expect(() => run(argumentsOf(calls[0], { dtype: each })), each).toThrow(sw.TensorError);
      } else {
        const wanted = await expected(calls[0], { dtype: each });
        expectAlike(await run(argumentsOf(calls[0], { dtype: each })), wanted, each);
      }
    }
  });

  test("touches and keeps only what it should, however often it is called", async () => {
    for (const call of calls) {
      const wanted = await expected(call, { seed: 1 });
      const before = sw.memory().tensors;
      const args = argumentsOf(call, { dtype, seed: 1 });
      if (!eager) for (let i = 0; i < REPEATS; i++) sw.scope(() => void run(argumentsOf(call, { dtype })));
      const inputs = tensorsIn(args);
      const others = gives === "x" ? inputs.slice(1) : inputs;
      const untouched = snapshot(others);
      const result = await run(args);
      expectAlike(result, wanted, "result");
      expect(snapshot(others)).toEqual(untouched);
      const results = tensorsIn(result);
      for (const each of results) {
        expect(inputs.includes(each)).toBe(gives === "x");
        expect(inputs.some(({ storage }) => storage === each.storage)).toBe(gives === "x" || gives === "view");
      }
      for (const each of [...inputs, ...results]) each.dispose();
      expect(sw.memory().tensors).toBe(before);
    }
  });

  test("refuses an unknown option and a released tensor, in its own name", async () => {
    const refusal = (args) => expect(async () => operation(...args)).rejects.toMatchObject({ operation: name });
    await refusal(withOptions(argumentsOf(calls[0], { dtype }), { unheardOf: 1 }));
    for (const index of tensorsIn(argumentsOf(calls[0], { dtype })).keys()) {
      const args = argumentsOf(calls[0], { dtype });
      tensorsIn(args)[index].dispose();
      await refusal(args);
    }
  });

  if (large.length > 0) {
    test("agrees with cpu's single steps on large inputs", async () => {
      for (const call of large) {
        await sw.setBackend("cpu");
        // A call that records gradients is not fused, and a traced one is not cut into copies.
        const traced = sw.compile((...args) => run(args));
        const wanted = snapshot(traced(...argumentsOf(call, { dtype, requiresGrad: true })));
        await sw.setBackend("wasm");
        for (const strided of [false, true]) expectAlike(run(argumentsOf(call, { dtype, strided })), wanted, "large");
      }
    });
  }

  if (facts === undefined || eager) return;

  if (!facts.differentiable) {
    test("has no gradient, since it gives no floats", () => {
      expect(floatsOf(run(argumentsOf(calls[0], { dtype })))).toEqual([]);
    });
    return;
  }

  /** The gradients of the loss of a call. It gets copies, which it may write to. */
  const slopes = (...args) => {
    const given = floatsOf(args);
    const lossAt = (floats) => lossOf(run(mapTensors(args, (x) => floats[given.indexOf(x)]?.clone() ?? x)));
    return sw.grad(lossAt)(given);
  };

  test("has the first and second derivatives that differences give, also compiled on wasm", async () => {
    for (const call of calls) {
      await sw.setBackend("cpu");
      const args = argumentsOf(call, { dtype: "float64" });
      if (floatsOf(args).length === 0 || floatsOf(run(argumentsOf(call, { dtype }))).length === 0) continue;
      for (const fn of [operation, (...all) => lossOf(slopes(...all))]) expect(sw.gradcheck(fn, args)).toBe(true);
      const wanted = snapshot(slopes(...argumentsOf(call, { dtype })));
      await sw.setBackend("wasm");
      expectAlike(sw.compile(slopes)(...argumentsOf(call, { dtype, strided })), wanted, "compiled gradient");
    }
  });
});

// gradcheck cannot wait for a result. The selection is linear, so a step of 1 gives its derivative.
test("maskedSelect has the derivatives that differences give", async () => {
  for (const call of RECORDS.maskedSelect.calls) {
    const [x, mask] = argumentsOf(call, { dtype: "float64", requiresGrad: true });
    const loss = async (at) => {
      const picked = await at.maskedSelect(mask);
      return picked.mul(sw.arange(1, picked.numel + 1)).sum();
    };
    const base = await loss(x);
    base.backward();
    for (const [cell, step] of sw.eye(x.numel).unbind().entries()) {
      const moved = await loss(x.add(step.view(x.shape)));
      expect(x.grad.dataSync()[cell]).toBeCloseTo(moved.item() - base.item(), 10);
    }
  }
});
