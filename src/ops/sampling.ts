// Drawing categories by their weights.

import type { Launch } from "../core/dispatch.js";
import { operandOf } from "../core/dispatch.js";
import type { DType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import { memoize } from "../kernels/cache.js";
import type { Expr } from "../kernels/expr.js";
import { constant, load, scalar, select } from "../kernels/expr.js";
import { below, joined, positive } from "../kernels/philox.js";
import type { MapProgram } from "../kernels/program.js";
import { defineProgram } from "../kernels/program.js";
import type { Call } from "./framework/call.js";
import { stepping } from "./framework/call.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import { floats } from "./framework/widening.js";
import { block, Draws, GENERATOR_SCALARS, SEEDING } from "./lowering/generator.js";
import type { SeedOptions } from "./random.js";

const BAD_WEIGHTS = ["a weight is negative, infinite or NaN, or a row has only zeros; check what computes them"];

/** Input 0 as a fraction of input 1, the greatest weight of its row. */
function shareOf(dtype: DType): Expr {
  const [weight, peak] = [load(0, dtype), load(1, dtype)];
  return weight.div(peak).guard(weight.ge(0).and(peak.gt(0)).and(peak.lt(Infinity)));
}

/** Whole numbers add up exactly, so a running sum never rises at a weight of 0. The scalar is the greatest one. */
const rounding = memoize((dtype: DType): MapProgram => {
  const share = shareOf(dtype);
  const values = [share.mul(scalar(0, share.type)).cast("int64")];
  return defineProgram({ kind: "map", inputs: [dtype, dtype], outputs: ["int64"], values });
});

/** Bisects a row of running sums, in `steps` steps, for the first one above a random number below the last. */
const searching = memoize((steps: number): MapProgram => {
  const last = scalar(GENERATOR_SCALARS, "int32");
  const sumAt = (place: Expr): Expr => load(0, "int64", [place]);
  const total = sumAt(last);
  const drawn = joined(below(block(), [total.cast("int32"), total.shiftRight(32).cast("int32")]));
  let passed = constant(0, "int32");
  for (let step = steps - 1; step >= 0; step--) {
    const probe = passed.add(2 ** step - 1).min(last);
    passed = select(sumAt(probe).le(drawn), probe.add(1), passed);
  }
  return defineProgram({ kind: "map", inputs: ["int64"], outputs: ["int32"], values: [passed] });
});

/** Each category arrives after an exponential time at the rate of its weight. This is minus that time's logarithm. */
const racing = memoize((dtype: DType): MapProgram => {
  const chance = positive(block()[0]).min(1 - 2 ** -24);
  const wait = chance.neg().apply("log1p").neg();
  const lead = shareOf(dtype).apply("log").cast("float32").sub(wait.apply("log"));
  return defineProgram({ kind: "map", inputs: [dtype, dtype], outputs: ["float32"], values: [lead] });
});

const finishing = memoize((): MapProgram => {
  const values = [load(1, "int32").guard(load(0, "float32").gt(-Infinity))];
  return defineProgram({ kind: "map", inputs: ["float32", "int32"], outputs: ["int32"], values });
});

function weightsOf(rows: Tensor): Launch["inputs"] {
  return [operandOf(rows), operandOf(rows.amax(1, { keepdim: true }), rows.layout.shape)];
}

function withReplacement(call: Call, draws: Draws, rows: Tensor, result: Tensor): void {
  const { shape } = rows.layout;
  const steps = 32 - Math.clz32(shape[1] - 1);
  const rounded = call.empty(shape, "int64");
  call.launch({
    program: rounding(rows.dtype),
    shape,
    inputs: weightsOf(rows),
    outputs: [operandOf(rounded)],
    scalars: [2 ** (62 - steps)],
    faults: BAD_WEIGHTS,
  });
  draws.launch({
    program: searching(steps),
    shape: result.layout.shape,
    inputs: [stepping(rounded.cumsum(1), [shape[1], 0], [1])],
    outputs: [operandOf(result)],
    counters: [{ offset: 0, strides: result.layout.strides }],
    scalars: [shape[1] - 1],
  });
}

function withoutReplacement(call: Call, draws: Draws, rows: Tensor, result: Tensor): void {
  const leads = call.empty(rows.layout.shape, "float32");
  draws.launch({
    program: racing(rows.dtype),
    shape: rows.layout.shape,
    inputs: weightsOf(rows),
    outputs: [operandOf(leads)],
    counters: [{ offset: 0, strides: leads.layout.strides }],
    faults: BAD_WEIGHTS,
  });
  const count = result.size(1);
  const { values, indices } = leads.topk(count);
  call.launch({
    program: finishing(),
    shape: result.layout.shape,
    inputs: [operandOf(values), operandOf(indices)],
    outputs: [operandOf(result)],
    faults: [`a row has fewer than ${count} weights above 0; draw fewer, or pass { replacement: true }`],
  });
}

/**
 * The options of {@link multinomial}.
 * @category Options
 */
export interface MultinomialOptions extends SeedOptions {
  /** Whether a category can be drawn again. */
  readonly replacement?: boolean | undefined;
}

/**
 * Draws `numSamples` indices at random, with probabilities in proportion to the weights in `x`. `[categories]` gives
 * `[numSamples]`, and `[rows, categories]` gives `[rows, numSamples]`, as `int32`.
 *
 * @example
 * ```ts
 * console.log(sw.multinomial(sw.tensor([0, 5, 0]), 2, { replacement: true }).toArray()); // [1, 1]
 * ```
 * @throws {@link TensorError} if `x` does not have one or two dims, a weight is negative or not finite, or a row has
 * too few weights above 0.
 * @category Random
 */
export const multinomial: (x: Tensor, numSamples: number, options?: MultinomialOptions) => Tensor<"int32"> = operation({
  name: "multinomial",
  positional: { x: floats, numSamples: arg.atLeast(1) },
  options: { replacement: arg.optional(arg.flag, false), ...SEEDING },
  run({ x, numSamples, replacement, ...seeding }, call) {
    if (x.ndim !== 1 && x.ndim !== 2) call.refuse(`x has shape ${show(x.shape)}; give a vector or a matrix`);
    if (x.size(-1) < (replacement ? 1 : numSamples)) {
      call.refuse(`cannot draw ${numSamples} from ${x.size(-1)} categories; draw fewer, or pass { replacement: true }`);
    }
    const rows = x.ndim === 1 ? x.unsqueeze(0) : x;
    const result = call.empty([rows.size(0), numSamples], "int32");
    // A lone sample is the same either way, and this way takes one random number for a row instead of one for a weight.
    const sample = replacement || numSamples === 1 ? withReplacement : withoutReplacement;
    sample(call, new Draws(call, seeding), rows, result);
    return x.ndim === 1 ? result.squeeze(0) : result;
  },
  gradient: {},
});
