// Holds a user's operation to its own results on `cpu`: over backends, layouts, transforms and gradients.

import { within } from "../core/context.js";
import type { DType } from "../core/dtypes.js";
import { isInexact } from "../core/dtypes.js";
import { messageOf, show } from "../core/errors.js";
import { asReal } from "../core/planes.js";
import { deviceNamed, entryNamed, start } from "../core/registry.js";
import type { Tensor } from "../core/tensor.js";
import { tensorsIn } from "../core/tree.js";
import { callable, strings } from "../extend/fields.js";
import * as sw from "../index.js";
import * as arg from "../ops/framework/parsers.js";
import { upTo } from "../views/shape.js";
import type { BackendTest } from "./index.js";

const OP = "operationTests";

/**
 * How {@link operationTests} tries an operation.
 * @category Testing
 */
export interface OperationTestOptions {
  /** Makes the arguments of some calls. Keep the first small: its derivatives are checked cell by cell. */
  readonly samples: () => readonly (readonly Tensor[])[];
  /** By default, `cpu` and `wasm`. */
  readonly backends?: readonly string[] | undefined;
  /** The backends on which some sample must run as a routine of the backend's own. By default, none. */
  readonly native?: readonly string[] | undefined;
  /** Up to which order it has derivatives; 2 by default. */
  readonly derivatives?: number | undefined;
  /**
   * How far a float may lie from `cpu`'s, as a fraction of the result's largest magnitude. By default, it suits the
   * dtype.
   */
  readonly tolerance?: number | undefined;
}

const OPTIONS = {
  samples: callable,
  backends: arg.optional(strings, ["cpu", "wasm"]),
  native: arg.optional(strings, []),
  derivatives: arg.optional(arg.atLeast(0), 2),
  tolerance: arg.optional(arg.number),
};

const TOLERANCES: Partial<Record<DType, number>> = {
  bfloat16: 3e-2,
  float16: 4e-3,
  float32: 2e-5,
  float64: 1e-11,
  complex64: 2e-5,
  complex128: 1e-11,
};

/** A function from tensors to a list of them. */
type Flat = (...inputs: Tensor[]) => Tensor[];

/** Two ways to the same results. The first runs on the backend in hand, and the second on `cpu`. */
type Comparison = readonly [tried: Flat, reference: Flat];

const dimsOf = (x: Tensor): number[] => upTo(x.ndim);

/** Views with the values of `x`. */
const LAYOUTS: Readonly<Record<string, (x: Tensor) => Tensor>> = {
  transposed: (x) => x.permute(dimsOf(x).reverse()).clone().contiguous().permute(dimsOf(x).reverse()),
  reversed: (x) => x.flip(dimsOf(x)).contiguous().flip(dimsOf(x)),
  gapped: (x) => sw.stack([sw.zerosLike(x), x, sw.onesLike(x)], -1).select(-1, 1),
  shifted: (x) =>
    sw
      .cat([sw.ones([1], { dtype: x.dtype, backend: x.backend }), x.flatten()])
      .narrow(0, 1, x.numel)
      .view(x.shape),
};

/** Fixed values of no pattern, in the shape and dtype of `x`. */
function weightsLike({ shape, numel, dtype, backend }: Tensor): Tensor {
  return sw.arange(numel, { backend }).astype("float32").remainder(7).sub(2.5).div(4).reshape(shape).astype(dtype);
}

/** Those of `tensors` that have derivatives: the floats, real or complex. */
function floatsOf(tensors: readonly Tensor[]): Tensor[] {
  const floats = tensors.filter(({ dtype }) => isInexact(dtype));
  if (floats.length === 0) throw new Error("a derivative needs a float input and a float result; set derivatives to 0");
  return floats;
}

/** `inputs`, with `floats` in place of its own. */
function replacing(inputs: readonly Tensor[], floats: readonly Tensor[]): Tensor[] {
  let next = 0;
  return inputs.map((x) => (isInexact(x.dtype) ? floats[next++] : x));
}

/** The gradients, by its float inputs, of a sum over all of `fn`'s float results that is not linear in them. */
function gradientOf(fn: Flat): Flat {
  const lossOf = (results: Tensor[]): Tensor =>
    floatsOf(results)
      .map(asReal)
      .map((y) => y.add(weightsLike(y)).square().sum())
      .reduce((total, term) => total.add(term));
  return (...inputs) => sw.grad((floats: Tensor[]) => lossOf(fn(...replacing(inputs, floats))))(floatsOf(inputs));
}

/** `fn` compiled, between steps that fusion may try to merge with it. The later call is the one that counts. */
function compiled(fn: Flat): Flat {
  const clones = (tensors: Tensor[]): Tensor[] => tensors.map((x) => x.clone());
  const fast = sw.compile((...inputs: Tensor[]) => clones(fn(...clones(inputs))));
  return (...inputs) => {
    fast(...clones(inputs));
    return fast(...inputs);
  };
}

/** `fn` under `vmap` over two examples, and the same by a loop. */
function batching(fn: Flat): Comparison {
  // Halving keeps a matrix regular or definite, and a value within most domains.
  const halved = (x: Tensor): Tensor => (isInexact(x.dtype) ? x.mul(0.5) : x);
  const looped: Flat = (...inputs) => {
    const second = fn(...inputs.map(halved));
    return fn(...inputs).map((first, i) => sw.stack([first, second[i]]));
  };
  return [(...inputs) => sw.vmap(fn)(...inputs.map((x) => sw.stack([x, halved(x)]))), looped];
}

/** The derivatives of `fn`'s float results along one direction of its float inputs. */
function tangentOf(fn: Flat): Flat {
  return (...inputs) => {
    const floats = floatsOf(inputs);
    return sw.jvp((...at: Tensor[]) => floatsOf(fn(...replacing(inputs, at))), floats, floats.map(weightsLike))[1];
  };
}

/** Leaves NaN, or ones, in the memory that a backend is likely to reuse for results like these. */
function soil(results: readonly Tensor[], backend: string): void {
  sw.scope(() => {
    for (const { shape, dtype } of results) sw.full(shape, isInexact(dtype) ? NaN : 1, { dtype, backend });
  });
}

async function checkClose(what: string, actual: Tensor, expected: Tensor, tolerance?: number): Promise<void> {
  const [found, wanted] = [actual, expected].map((x) => x.dtype + show(x.shape));
  if (found !== wanted) throw new Error(`${what} is ${found}, where ${wanted} is right`);
  const [values, reference] = await Promise.all([actual.data(), expected.data()]);
  let largest = 0;
  for (const value of reference) if (Number.isFinite(value)) largest = Math.max(largest, Math.abs(Number(value)));
  const slack = isInexact(actual.dtype) ? largest * (tolerance ?? (TOLERANCES[actual.dtype] as number)) : -1;
  for (const [cell, value] of values.entries()) {
    const right = reference[cell];
    if (value === right || Object.is(value, right) || Math.abs(Number(value) - Number(right)) <= slack) continue;
    throw new Error(`${what} has ${value} at cell ${cell}, where ${right} is right`);
  }
}

/** Runs the samples of one operation on one backend. */
class Trials {
  readonly #backend: string;
  readonly #options: OperationTestOptions;

  constructor(backend: string, options: OperationTestOptions) {
    this.#backend = backend;
    this.#options = options;
  }

  /** Calls `visit` with each sample, on the backend and on `cpu`. */
  async forEach(visit: (inputs: Tensor[], onCpu: Tensor[]) => Promise<void>): Promise<void> {
    const samples = sw.scope(() => within({ device: deviceNamed(OP, "cpu") }, this.#options.samples));
    if (samples.length === 0) throw new Error("samples() gave none");
    const made = tensorsIn(samples);
    const copyTo = async (backend: string, x: Tensor): Promise<Tensor> => {
      const moved = await x.to(backend);
      made.push(moved, moved.clone());
      return made[made.length - 1];
    };
    try {
      for (const [i, sample] of samples.entries()) {
        const copies = [this.#backend, "cpu"].map((backend) => Promise.all(sample.map((x) => copyTo(backend, x))));
        await visit(await copies[0], await copies[1]).catch((cause) => {
          const inputs = sample.map(({ dtype, shape }) => dtype + show(shape)).join(", ");
          throw new Error(`on sample ${i} (${inputs}), ${messageOf(cause)}`, { cause });
        });
      }
    } finally {
      for (const tensor of made) tensor.dispose();
    }
  }

  compare([tried, reference]: Comparison): Promise<void> {
    return this.forEach(async (inputs, onCpu) => {
      const expected = sw.scope(() => reference(...onCpu.map((x) => x.clone())));
      soil(expected, this.#backend);
      const actual = sw.scope(() => tried(...inputs));
      try {
        if (actual.length !== expected.length)
          throw new Error(`there are ${actual.length} results, where ${expected.length} is right`);
        for (const [i, x] of actual.entries()) await checkClose(`result ${i}`, x, expected[i], this.#options.tolerance);
        for (const [i, x] of inputs.entries()) await checkClose(`input ${i}, after the call,`, x, onCpu[i], 0);
      } finally {
        for (const tensor of [...actual, ...expected]) tensor.dispose();
      }
    });
  }
}

async function checkNative(trials: Trials, fn: Flat): Promise<void> {
  let isNative = false;
  await trials.forEach(async (inputs) => {
    const { kernels } = await sw.profile(() => sw.scope(() => void fn(...inputs)));
    isNative ||= kernels.some(({ kind, fallback }) => kind === "routine" && !fallback);
  });
  if (!isNative) throw new Error("no sample ran by an implementation for this backend");
}

/** Compares the derivatives of `order` with finite differences of the order below, on the first sample. */
async function checkDerivatives(fn: Flat, { samples }: OperationTestOptions, order: number): Promise<void> {
  const lower = upTo(order - 1).reduce(gradientOf, fn);
  sw.scope(() => within({ device: deviceNamed(OP, "cpu") }, () => sw.gradcheck(lower, [...samples()[0]])));
}

/**
 * The tests for an operation, given as a function of tensors. They compare it with its own results on `cpu`: on each
 * backend, on views, and under `compile`, `vmap`, `grad` and `jvp`. They check its derivatives with `gradcheck`, so it
 * must take `float64` on `cpu`. Run them one at a time.
 *
 * @example
 * ```ts
 * import { operationTests } from "stridewise/testing";
 *
 * const samples = () => [[sw.tensor([[0.5, -1, 2]])], [sw.randn([5, 40], { seed: 1 })]];
 * for (const { name, run } of operationTests((x) => x.softmax(-1), { samples })) await run(); // or test(name, run)
 * ```
 * @throws {@link TensorError} if an option is wrong.
 * @category Testing
 */
export function operationTests(fn: (...inputs: Tensor[]) => unknown, options: OperationTestOptions): BackendTest[] {
  callable(OP, "the operation", fn);
  const { backends, native, derivatives } = arg.parseOptions(OP, OPTIONS, options);
  const flat: Flat = (...inputs) => {
    const results = tensorsIn(fn(...inputs));
    if (results.length === 0) throw new Error("the operation returned no tensor");
    return results;
  };
  const gradient = gradientOf(flat);
  const comparisons: Record<string, Comparison> = { values: [flat, flat] };
  for (const [name, arrange] of Object.entries(LAYOUTS)) {
    comparisons[`${name} inputs`] = [(...inputs) => flat(...inputs.map(arrange)), flat];
  }
  comparisons.compile = [compiled(flat), flat];
  comparisons.vmap = batching(flat);
  // `jvp` differentiates the gradient rule.
  if (derivatives > 1) comparisons.jvp = [tangentOf(flat), tangentOf(flat)];
  if (derivatives > 0) {
    comparisons.grad = [gradient, gradient];
    comparisons["grad under compile"] = [compiled(gradient), gradient];
  }

  const test = (backend: string, title: string, check: (trials: Trials) => Promise<void>): BackendTest => ({
    name: `${backend}: ${title}`,
    async run() {
      const device = await start(OP, entryNamed(OP, backend));
      try {
        await check(new Trials(backend, options));
      } catch (cause) {
        // What is left of this failure must not be charged to the next test.
        await device.synchronize().catch(() => {});
        throw new Error(`the operation fails "${backend}: ${title}": ${messageOf(cause)}`, { cause });
      }
    },
  });
  return [
    ...upTo(derivatives).map((i) =>
      test("cpu", `derivatives of order ${i + 1}`, () => checkDerivatives(flat, options, i + 1)),
    ),
    ...[...new Set([...backends, ...native])].flatMap((backend) =>
      Object.entries(comparisons).map(([title, pair]) => test(backend, title, (trials) => trials.compare(pair))),
    ),
    ...native.map((backend) => test(backend, "is native", (trials) => checkNative(trials, flat))),
  ];
}
