// Every operation, on complex arguments: it refuses them by name, or it is right.

import { beforeEach, describe, expect, test } from "vitest";
import { mapTensors, tensorsIn } from "../../src/core/tree.js";
import * as sw from "../../src/index.js";
import { infoOf } from "../../src/ops/framework/methods.js";
import { RECORDS } from "../ops/records.js";
import { argumentsOf, scattered } from "../ops/samples.js";
import { expectNear } from "./kit.js";

/** Their results are analytic functions of their arguments, so the real operation determines the complex one. */
const ANALYTIC =
  `add sub mul div neg reciprocal square sqrt rsqrt pow addcmul addcdiv lerp exp exp2 expm1 log log2 log10
  log1p sigmoid sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh sum mean prod cumsum cumprod diff trace
  avgPool2d matmul mm bmm mv dot outer cross convolve addmm addmv addr addbmm baddbmm conv1d conv2d einsum tensordot kron
  cat stack repeat repeatInterleave tile roll rot90 pad diag diagEmbed tril triu where gather take takeAlongDim index
  indexSelect indexPut indexPut_ indexAdd indexCopy indexFill scatter scatterAdd maskedFill maskedScatter nanToNum clone
  contiguous copy_ fill_ zero_ set narrow select slice unfold diagonal asStrided unbind split chunk transpose permute
  movedim flip view reshape flatten unflatten squeeze unsqueeze expand splitDim mergeDim broadcastTensors meshgrid`.split(
    /\s+/,
  );
/** functions.test.ts and tensors.test.ts have their values. */
const OTHERS = `abs sign norm var std vecdot round eq ne isnan isinf isfinite isclose all any countNonzero`.split(" ");
/** tensors.test.ts has these, which make tensors, convert or move them, or read their values. */
const ELSEWHERE =
  `astype equal equalAsync allclose allcloseAsync nonzero maskedSelect indexAsync to zerosLike onesLike fullLike
  emptyLike randLike randnLike resizeAs_ setTo_`.split(/\s+/);

const PUBLIC = { ...sw };
const isFloat = (x: sw.Tensor) => x.dtype === "float64";
const valuesOf = (result) => tensorsIn(result).flatMap((x) => [...x.dataSync()]);
const realArguments = (call, seed = 0) => argumentsOf(call, { dtype: "float64", seed });
const floatCount = (call) => tensorsIn(realArguments(call)).filter(isFloat).length;

/** The arguments of `call`, with `height` times other values as imaginary parts. `only` picks one float tensor. */
function complexArguments(call, height: number, only?: number) {
  const heights = tensorsIn(realArguments(call, 1)).filter(isFloat);
  let place = -1;
  return mapTensors(realArguments(call), (x) =>
    isFloat(x) && ++place === (only ?? place) ? sw.complex(x, heights[place].mul(height)) : x,
  );
}

beforeEach(() => sw.setBackend("wasm"));

const TRIED = Object.entries(RECORDS).filter(
  ([name, { calls }]) => floatCount(calls[0]) > 0 && !ELSEWHERE.includes(name),
);

describe.each(TRIED)("%s", (name, { calls, gives, seesStorage, eager }) => {
  const operation = PUBLIC[name];
  const facts = infoOf(operation);

  if (![...ANALYTIC, ...OTHERS].includes(name)) {
    test("refuses each complex argument", async () => {
      for (let only = 0; only < floatCount(calls[0]); only++) {
        const attempt = async () => operation(...complexArguments(calls[0], 1, only));
        await expect(attempt()).rejects.toThrow(new RegExp(`^\\[${name}\\] .*complex128`));
      }
    });
    return;
  }

  if (ANALYTIC.includes(name)) {
    test("continues the real operation", () => {
      // Close to the real axis, f(x + i·h·v) is f(x) + i·h·f′(x)·v.
      const height = 1e-9;
      for (const call of calls.filter(floatCount)) {
        if (call.at(-1)?.roundingMode || call.at(-1)?.dtype) continue;
        const [reals, directions] = [0, 1].map((seed) => tensorsIn(realArguments(call, seed)).filter(isFloat));
        const withFloats = (...floats) =>
          operation(...mapTensors(realArguments(call), (x) => (isFloat(x) ? floats.shift().clone() : x)));
        const [values, slopes] = sw.jvp(withFloats, reals, directions);
        if (valuesOf(values).some(Number.isNaN)) continue;
        const result = operation(...complexArguments(call, height));
        expect(tensorsIn(result).map((z) => z.shape)).toEqual(tensorsIn(values).map((x) => x.shape));
        expectNear(valuesOf(mapTensors(result, (z) => z.real())), valuesOf(values), 1e-13, "real parts");
        expectNear(
          valuesOf(mapTensors(result, (z) => z.imag().div(height))),
          valuesOf(slopes),
          1e-6,
          "imaginary parts",
        );
      }
    });
  }

  const [call] = calls;
  const fresh = (only?: number) => complexArguments(call, 0.7, only);
  const wanted = () => valuesOf(operation(...fresh()));

  test("agrees on cpu, in complex64, strided, compiled, repeated, in place and with out", async () => {
    const values = wanted();
    const narrow = (x) => (x.isComplex() ? x.astype("complex64") : x);
    expectNear(valuesOf(operation(...mapTensors(fresh(), narrow))), values, 2e-5, "complex64");
    if (!seesStorage && name !== "view") {
      const interleaved = (z) => (z.isComplex() ? sw.viewAsComplex(scattered(z.viewAsReal())) : z);
      expectNear(valuesOf(operation(...mapTensors(fresh(), interleaved))), values, 1e-14, "strided");
    }
    for (const pure of eager ? [] : [false, true]) {
      const compiled = sw.compile((...args) => operation(...args), { pure });
      for (let i = 0; i < 3; i++) expectNear(valuesOf(compiled(...fresh())), values, 1e-14, "compiled");
    }
    const args = fresh();
    for (let i = 0; i < 50 && gives !== "x"; i++) operation(...args);
    expectNear(valuesOf(operation(...args)), values, 1e-14, "replayed");

    const result = operation(...fresh());
    const place = facts.parameters.indexOf("x");
    if (facts.inPlace && result.isComplex() && args[place].isSameSizeAs(result)) {
      expect(args[place][`${name}_`](...args.toSpliced(place, 1))).toBe(args[place]);
      expectNear(valuesOf(args[place]), values, 1e-14, "in place");
    }
    if (facts.takesOut) {
      const [out, given] = [scattered(sw.zerosLike(result)), fresh()];
      const options = given.at(-1)?.constructor === Object ? given.pop() : {};
      expect(operation(...given, { ...options, out })).toBe(out);
      expectNear(valuesOf(out), values, 1e-14, "out");
    }
    await sw.setBackend("cpu");
    expectNear(wanted(), values, 1e-13, "cpu");
  });

  test("takes a real argument as a complex one with no imaginary part, unless it is the target", () => {
    for (let only = 0; only < floatCount(call) && floatCount(call) > 1 && gives === undefined; only++) {
      if (only > 0 && /scatter|index/i.test(name)) {
        expect(() => operation(...fresh(only))).toThrow("is complex, but x is real");
        continue;
      }
      const widened = mapTensors(fresh(only), (x) => (isFloat(x) ? x.astype("complex128") : x));
      const asComplex = (result) => mapTensors(result, (x) => x.astype("complex128"));
      expectNear(valuesOf(asComplex(operation(...fresh(only)))), valuesOf(asComplex(operation(...widened))), 1e-13);
    }
  });

  test("leaks nothing", () => {
    const args = fresh();
    const before = sw.memory().bytes;
    const result = operation(...args);
    if (gives !== "x") for (const x of tensorsIn(result)) x.dispose();
    expect(sw.memory().bytes).toBeLessThanOrEqual(before);
  });

  if (!facts.differentiable || !tensorsIn(operation(...realArguments(call))).some(isFloat)) return;

  test("has right gradients of two orders, and maps over a batch", () => {
    const complexOnes = tensorsIn(fresh()).filter((x) => x.isComplex());
    const fn = (...given) =>
      tensorsIn(operation(...mapTensors(fresh(), (x) => (x.isComplex() ? given.shift().clone() : x))));
    const loss = (given) => sw.cat(fn(...given).map((y) => y.mul({ re: 0.3, im: 0.4 }).sin().real().flatten())).sum();
    if (complexOnes.reduce((cells, x) => cells + x.numel, 0) <= 40) {
      expect(sw.gradcheck(fn, complexOnes)).toBe(true);
      expect(sw.gradcheck(sw.grad(loss), [complexOnes])).toBe(true);
    } else expect(sw.gradcheck(loss, [complexOnes])).toBe(true);
    if (eager || seesStorage) return;
    const batches = complexOnes.map((z) => sw.stack([z.mul(0.9), z]));
    const second = (results) => results.map((y) => y.select(0, 1));
    expectNear(valuesOf(second(sw.vmap(fn)(...batches))), valuesOf(fn(...complexOnes)), 1e-13, "vmap");
    expectNear(
      valuesOf(second(sw.vmap(sw.grad(loss))(batches))),
      valuesOf(sw.grad(loss)(complexOnes)),
      1e-12,
      "vmap of grad",
    );
  });
});
