// Holds every float operation of records.ts, and its gradient, to float64 over the whole range of magnitudes.
//
// A result may be off by what rounding its inputs and itself a few times would change, and no more. So it must not
// overflow, vanish or cancel on the way.

import { describe, expect, test } from "vitest";
import { isFloat } from "../../src/core/dtypes.js";
import * as sw from "../../src/index.js";
import { infoOf } from "../../src/ops/framework/methods.js";
import { Input, RECORDS } from "../ops/records.js";
import { argumentsOf } from "../ops/samples.js";
import { seeded } from "../wasm/kit.js";

/** The bits of the significand, and the exponents of the least normal and the greatest number. */
const FORMATS = {
  float16: { bits: 11, least: -14, most: 15 },
  bfloat16: { bits: 8, least: -126, most: 127 },
  float32: { bits: 24, least: -126, most: 127 },
  float64: { bits: 53, least: -1022, most: 1023 },
};
const ROUNDINGS = 8;
/**
 * Where one cell of a line outweighs the rest, these give its entry as a difference such as `1 − p`. So their rounding
 * errors are relative to the greatest cell of the tensor, or to the number here if that is greater.
 */
const NORMWISE = { softmax: 1, logSoftmax: 1, logsumexp: 1, crossEntropy: 1, layerNorm: 0, corrcoef: 0 };
const SEED = Number(process.env.SEED ?? 1);
const PUBLIC = { ...sw };

const leavesOf = (tree) =>
  Array.isArray(tree) || tree?.constructor === Object ? Object.values(tree).flatMap(leavesOf) : [tree];
const floatsOf = (tree) => leavesOf(tree).filter((leaf) => leaf instanceof sw.Tensor && isFloat(leaf.dtype));
const cellsOf = (x) => Array.from(x.dataSync() as Float64Array);

function replaced(tree, change) {
  if (Array.isArray(tree)) return tree.map((item) => replaced(item, change));
  if (tree?.constructor !== Object) return change(tree);
  return Object.fromEntries(Object.entries(tree).map(([key, item]) => [key, replaced(item, change)]));
}

/** Ways to move the inputs, each a list of cells below 8 in size, to other magnitudes. */
function scenariosOf({ bits, least, most }, random) {
  const between = (low, high) => 2 ** Math.floor(low + (high - low) * random());
  const anywhere = () => between(least + 4, most - 3);
  const common = (factor) => ({ factor, move: (cells) => cells.map((cell) => cell * factor) });
  return {
    "of moderate size": common(between(0, 6)),
    large: common(between(most * 0.55, most - 3)),
    small: common(between(least + 4, least * 0.55)),
    "each of its own size": { move: (cells) => common(anywhere()).move(cells) },
    "with cells of any size": { move: (cells) => cells.map((cell) => cell * anywhere()) },
    "large and close": {
      move(cells) {
        const base = between(bits - 6, bits - 3);
        return cells.map((cell) => base + cell);
      },
    },
  };
}

/** The float results of a call on `inputs`, and then the gradients of their sum weighted by `weigh`. */
function outcomeOf({ operation, template }, backend, dtype, inputs, weigh) {
  return sw.scope(() => {
    const leaves = [];
    const args = replaced(template, (x) => {
      if (!(x instanceof sw.Tensor)) return x;
      if (!isFloat(x.dtype)) return sw.tensor(x.dataSync(), { shape: x.shape, dtype: x.dtype, backend });
      const options = { shape: x.shape, dtype, backend, requiresGrad: true };
      return leaves[leaves.push(sw.tensor(Float64Array.from(inputs[leaves.length]), options)) - 1];
    });
    const results = floatsOf(operation(...args));
    const values = results.map((result) => ({ dtype: result.dtype, cells: cellsOf(result) }));
    for (const result of results.filter(({ requiresGrad }) => requiresGrad)) {
      const weights = Float64Array.from({ length: result.numel }, (_, i) => weigh(i));
      result.backward(sw.tensor(weights, { shape: result.shape, dtype: result.dtype, backend }), { retainGraph: true });
    }
    return [
      ...values,
      ...leaves.flatMap(({ grad }) => (grad ? [{ dtype, cells: cellsOf(grad), isGradient: true }] : [])),
    ];
  });
}

/** Exact in every float dtype. */
const weightOf = (i) => [1.25, -0.5, 0.875, 1.5, -1.125][i % 5];

/** The outcome in float64, and for each cell how far it moves when the inputs and weights move by `epsilon`. */
function referenceOf(call, inputs, epsilon, random) {
  const exact = outcomeOf(call, "cpu", "float64", inputs, weightOf);
  const shaken = (value) => value * (1 + epsilon * (1 + random()) * (random() < 0.5 ? -1 : 1));
  const base = outcomeOf(call, "wasm", "float64", inputs, weightOf);
  const others = [0, 1, 2].map(() =>
    outcomeOf(
      call,
      "wasm",
      "float64",
      inputs.map((cells) => cells.map(shaken)),
      (i) => shaken(weightOf(i)),
    ),
  );
  return exact.map(({ cells }, t) => ({
    cells,
    slack: cells.map((_, i) => Math.max(...others.map((other) => Math.abs(other[t].cells[i] - base[t].cells[i])))),
  }));
}

/**
 * Nothing is wider than float64. But where scaling the inputs by a power of two scales a result by its `degree`th
 * power, the reference at an extreme size follows from that at a moderate one.
 */
function extrapolated(call, inputs, factor, direct, epsilon, random) {
  const scaled = (by) => inputs.map((cells) => cells.map((cell) => (cell / factor) * by));
  const moderate = referenceOf(call, scaled(1), epsilon, random);
  const probes = [2 ** 40, 2 ** -40].map((by) => ({
    by,
    outcome: outcomeOf(call, "wasm", "float64", scaled(by), weightOf),
  }));
  return moderate.map(({ cells, slack }, t) => {
    const scales = (degree) =>
      probes.every(({ by, outcome }) =>
        cells.every((cell, i) => cell !== 0 && Math.abs(outcome[t].cells[i] / by ** degree / cell - 1) < 1e-12),
      );
    const degree = [-1, -0.5, 0, 0.5, 1].find(scales);
    const times = (cell) => cell * factor ** degree;
    return degree === undefined ? direct[t] : { cells: cells.map(times), slack: slack.map(times) };
  });
}

/** The first cell of `outcome` that is further from `reference` than rounding explains, in words. */
function faultIn(name, outcome, reference, epsilon) {
  // A gradient is held to account only where the function's own value is in range.
  const overflows = outcome.some(({ cells, isGradient }) => !isGradient && !cells.every(Number.isFinite));
  for (const [t, { dtype, cells, isGradient }] of outcome.entries()) {
    const { bits, least, most } = FORMATS[dtype];
    const floor =
      name in NORMWISE ? Math.max(NORMWISE[name], ...reference[t].cells.filter(Number.isFinite).map(Math.abs)) : 0;
    for (const [i, cell] of cells.entries()) {
      const [wanted, slack] = [reference[t].cells[i], reference[t].slack[i]];
      const allowed =
        ROUNDINGS * (slack + epsilon * (Math.abs(wanted) + floor + 2 ** least)) +
        2 ** (1 - bits) * (Math.abs(wanted) + 2 ** least);
      const isBeyond = !(Math.abs(wanted) + slack / epsilon < 2 ** most);
      if (Object.is(cell, wanted) || Math.abs(cell - wanted) <= allowed) continue;
      if ((isBeyond && !Number.isFinite(cell)) || (isGradient && overflows)) continue;
      return `${isGradient ? "gradient" : "result"} ${t}, cell ${i} is ${cell}, and should be ${wanted} ± ${allowed}`;
    }
  }
}

/** The reference, unless `inputs` have left the operation's domain, as a share may that is no longer from 0 to 1. */
function referenceInDomain(call, inputs, epsilon, random, extremeFactor?) {
  try {
    const direct = referenceOf(call, inputs, epsilon, random);
    return extremeFactor ? extrapolated(call, inputs, extremeFactor, direct, epsilon, random) : direct;
  } catch (error) {
    if (error instanceof sw.TensorError && error.operation === call.operation.name) return undefined;
    throw error;
  }
}

const isRandom = (calls) => calls.flat().some((argument) => argument?.seed !== undefined);

const computes = ([name, { calls, refuses, gives, eager }]) =>
  infoOf(PUBLIC[name])?.differentiable &&
  !isRandom(calls) &&
  !(gives || eager || refuses?.includes("float")) &&
  leavesOf(calls).some((leaf) => leaf instanceof Input && leaf.dtype === undefined);

describe.each(Object.entries(RECORDS).filter(computes))("%s", (name, { calls }) => {
  test.each(Object.keys(FORMATS))("is sound over the range of %s", (dtype) => {
    const random = seeded(SEED + [...name].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) | 0, 0));
    const epsilon = dtype === "float64" ? 2 ** -52 : 2 ** -23;
    const faults = [];
    for (const [index, sample] of calls.entries()) {
      // The first call meets every dtype and scenario, and the others take turns.
      const turn = index + Object.keys(FORMATS).indexOf(dtype) + SEED;
      if (index > 0 && turn % 2 === 1) continue;
      const call = { operation: PUBLIC[name], template: argumentsOf(sample, { dtype }) };
      const samples = floatsOf(call.template).map(cellsOf);
      if (samples.flat().length === 0) continue;
      const scenarios = Object.entries(scenariosOf(FORMATS[dtype], random));
      const met = scenarios.filter((_, s) => index === 0 || (s + turn) % 3 === 0);
      for (const [scenario, { move, factor }] of met) {
        const inputs = samples.map((cells) =>
          sw.scope(() => cellsOf(sw.tensor(move(cells), { dtype, backend: "cpu" }))),
        );
        const reference = referenceInDomain(call, inputs, epsilon, random, dtype === "float64" && factor);
        if (reference === undefined) continue;
        const fault = faultIn(name, outcomeOf(call, "wasm", dtype, inputs, weightOf), reference, epsilon);
        if (fault)
          faults.push(`call ${index}, on inputs ${scenario}: ${fault}; the inputs are ${JSON.stringify(inputs)}`);
      }
    }
    expect(faults.length, faults.join("\n")).toBe(0);
  });
});
