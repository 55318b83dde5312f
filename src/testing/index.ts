/**
 * The suite that holds a backend, or a registered kernel, to the contract. It works with any test runner.
 * @module stridewise/testing
 */

import { within } from "../core/context.js";
import type { RealDType } from "../core/dtypes.js";
import { DTYPE_NAMES, isRealDType } from "../core/dtypes.js";
import { messageOf, show } from "../core/errors.js";
import { entryNamed, start } from "../core/registry.js";
import * as sw from "../index.js";
import type { BasicKind } from "../kernels/program.js";
import { KERNEL_KINDS } from "../kernels/program.js";
import { atLeast, flag, optional, parseOptions, parser, text } from "../ops/framework/parsers.js";
import type { Shape } from "../views/shape.js";
import type { Case } from "./cases.js";
import { CASES, PLAIN_USES } from "./cases.js";
import { ARRANGEMENTS, DENSE, SCATTERED, small, TRANSPOSED } from "./inputs.js";
import { LARGE_CASES } from "./large.js";
import { LIFETIME_CHECKS } from "./lifetimes.js";
import { SCALAR_CASES } from "./scalars.js";
import type { Subject, Trial } from "./trial.js";
import { runTrial } from "./trial.js";

export { type OperationTestOptions, operationTests } from "./operation.js";

/**
 * The options of {@link backendTests}, which say what the backend supports. By default, it must do all that `cpu` does.
 * @category Testing
 */
export interface BackendTestOptions {
  /** The dtypes that it can allocate, which must include `float32`, `int32` and `bool`. By default, all. */
  readonly dtypes?: readonly RealDType[] | undefined;
  /**
   * The kinds of kernel that the backend must run itself on simple `float32` inputs, without the fallback to the host.
   * By default, none.
   */
  readonly native?: readonly BasicKind[] | undefined;
  /** By how many units in the last place a quotient, a root or a function may differ from `cpu`'s. By default, 5. */
  readonly ulps?: number | undefined;
  /**
   * Whether NaN and the infinities follow IEEE 754. If false, the tests use none as inputs and expect none as results.
   */
  readonly nonFinite?: boolean | undefined;
  /** Whether subnormal floats are kept. If false, the tests use none as inputs and expect none as results. */
  readonly subnormals?: boolean | undefined;
  /** Computations of your own, for a kernel that accepts only launches which the suite does not make. */
  readonly cases?: readonly BackendCase[] | undefined;
}

/**
 * A computation that is compared with `cpu`'s, on small whole numbers in several layouts.
 * @category Testing
 */
export interface BackendCase {
  /** The kind of kernel that it is about. Its test is named `kind: name`. */
  readonly kind: BasicKind;
  readonly name: string;
  /** The shapes of its inputs. */
  readonly shapes: readonly Shape[];
  /** The dtype of its inputs. By default, `float32`. */
  readonly dtype?: RealDType | undefined;
  readonly compute: (...inputs: sw.Tensor[]) => sw.Tensor | sw.Tensor[];
}

/**
 * One test, for a runner's `test(name, run)`.
 * @category Testing
 */
export interface BackendTest {
  /** Begins with a kernel kind, or with `memory`, `lifetimes` or `faults`, and a colon. */
  readonly name: string;
  /** Rejects with an error that names the kernels, the inputs and the first wrong element. */
  readonly run: () => Promise<void>;
}

const NEEDED: readonly RealDType[] = ["float32", "int32", "bool"];

const isCase = ({ kind, name, shapes, dtype = "float32", compute }: BackendCase): boolean =>
  KERNEL_KINDS.includes(kind) &&
  typeof name === "string" &&
  Array.isArray(shapes) &&
  shapes.every(Array.isArray) &&
  isRealDType(dtype) &&
  typeof compute === "function";

const OPTIONS = {
  dtypes: optional(
    parser<readonly RealDType[]>(
      `an array of dtypes that includes ${show(NEEDED)}`,
      (list) => Array.isArray(list) && list.every(isRealDType) && NEEDED.every((dtype) => list.includes(dtype)),
    ),
    DTYPE_NAMES,
  ),
  native: optional(
    parser<readonly BasicKind[]>(
      `an array of some of ${show(KERNEL_KINDS)}`,
      (list) => Array.isArray(list) && list.every((kind) => KERNEL_KINDS.includes(kind)),
    ),
    [],
  ),
  ulps: optional(atLeast(0), 5),
  nonFinite: optional(flag, true),
  subnormals: optional(flag, true),
  cases: optional(
    parser<readonly BackendCase[]>(
      "an array of { kind, name, shapes, compute }",
      (list) => Array.isArray(list) && list.every((item) => item && isCase(item)),
    ),
    [],
  ),
};

/** `float32` meets every size in every arrangement. Other dtypes meet the first size, dense and scattered. */
function* trialsOf(
  { sizes, values = small, dense, large, ...rest }: Case,
  dtypes: readonly RealDType[],
): Generator<Trial> {
  for (const dtype of dtypes) {
    const fully = dtype === "float32" || dtypes.length === 1;
    for (const [i, shapes] of (fully ? sizes : sizes.slice(0, 1)).entries()) {
      const all = fully ? ARRANGEMENTS : [[DENSE], [SCATTERED]];
      for (const arrangements of dense || large ? [[large && i % 2 === 1 ? TRANSPOSED : DENSE, DENSE]] : all) {
        yield { ...rest, dtype, shapes, arrangements, values };
      }
    }
  }
}

async function runsNatively({ device }: Subject, kind: BasicKind): Promise<void> {
  const use = (): void => void PLAIN_USES[kind](sw.ones([8, 8]));
  const { kernels } = await sw.profile(() => sw.scope(() => within({ device }, use)));
  await device.synchronize();
  const left = kernels.find((kernel) => kernel.kind === kind && kernel.fallback);
  if (left) throw new Error(`the ${kind} for ${left.operation} on float32 [8, 8] was left to the fallback`);
}

/** A kernel that declines every launch would pass every other test. So `trials` run until each has taken one. */
async function runsRegistered(subject: Subject, names: readonly string[], trials: Iterable<Trial>): Promise<void> {
  const idle = new Set<string | undefined>(names);
  for (const trial of trials) {
    if (idle.size === 0) return;
    const { kernels } = await sw.profile(() => runTrial(subject, trial));
    for (const { registered } of kernels) idle.delete(registered);
  }
  if (idle.size === 0) return;
  const remedy = "check what they accept, or pass { cases } with a computation that they take";
  throw new Error(`the registered kernels ${show([...idle])} never ran, and so are untested; ${remedy}`);
}

/**
 * The tests for the backend registered as `backend`, with any kernels that are registered on it when they run. They
 * compare it with `cpu` over sizes, layouts, dtypes, edge values, overlap and lifetimes, and fail if a registered
 * kernel never runs. Run them one at a time.
 *
 * The [plugin guide](../../docs/plugins.md#testing-a-backend) shows how to write a {@link Backend} and its
 * {@link BackendPlugin}, and how to read a failure.
 *
 * @example
 * ```ts
 * import { backendTests } from "stridewise/testing";
 *
 * for (const { name, run } of backendTests("wasm", { native: ["gemm"] })) {
 *   if (name.startsWith("gemm:")) await run(); // with a test runner: test(name, run)
 * }
 * ```
 * @throws {@link TensorError} if an option is wrong.
 * @category Testing
 */
export function backendTests(backend: string, options?: BackendTestOptions): BackendTest[] {
  const op = "backendTests";
  text(op, "the backend's name", backend);
  const { native, cases, ...promises } = parseOptions(op, OPTIONS, options);
  const test = (name: string, check: (subject: Subject) => Promise<void>): BackendTest => ({
    name,
    async run() {
      const device = await start(op, entryNamed(op, backend));
      try {
        await check({ device, ...promises });
      } catch (cause) {
        // What is left of this failure must not be charged to the next test.
        await device.synchronize().catch(() => {});
        throw new Error(`backend ${show(backend)} fails "${name}": ${messageOf(cause)}`, { cause });
      }
    },
  });
  const has = (dtype: RealDType): boolean => promises.dtypes.includes(dtype);
  const trialsFor = (tried: Case): Trial[] => [...trialsOf(tried, (tried.dtypes ?? DTYPE_NAMES).filter(has))];
  const testsOf = (kind: BasicKind): BackendTest[] => {
    const own = cases
      .filter((given) => given.kind === kind)
      .map(
        ({ name, shapes, dtype = "float32", compute }): Case => ({
          name,
          compute,
          sizes: [shapes],
          dtypes: [dtype],
          slack: 1,
        }),
      );
    const all = [...own, ...(kind === "map" ? SCALAR_CASES : []), ...CASES[kind], ...LARGE_CASES[kind]].filter(
      ({ needs }) => needs === undefined || has(needs),
    );
    const registered = (): string[] =>
      entryNamed(op, backend).overrides.flatMap((kernel) => (kernel.kind === kind ? [kernel.name] : []));
    return [
      ...all.map((tried) =>
        test(`${kind}: ${tried.name}`, async (subject) => {
          for (const trial of trialsFor(tried)) await runTrial(subject, trial);
        }),
      ),
      test(`${kind}: runs every registered kernel`, (subject) =>
        runsRegistered(subject, registered(), all.flatMap(trialsFor))),
    ];
  };
  return [
    ...Object.entries(LIFETIME_CHECKS).map(([name, check]) => test(name, check)),
    ...KERNEL_KINDS.flatMap(testsOf),
    ...native.map((kind) => test(`${kind}: is native`, (subject) => runsNatively(subject, kind))),
  ];
}
