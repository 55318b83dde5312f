/**
 * The suite that holds a backend, or a registered kernel, to the contract. It works with any test runner.
 * @module stridewise/testing
 */

import { within } from "../core/context.js";
import type { DType } from "../core/dtypes.js";
import { DTYPE_NAMES, isDType } from "../core/dtypes.js";
import { messageOf, show } from "../core/errors.js";
import { entryNamed, start } from "../core/registry.js";
import * as sw from "../index.js";
import type { BasicKind } from "../kernels/program.js";
import { KERNEL_KINDS } from "../kernels/program.js";
import { atLeast, flag, optional, parseOptions, parser, text } from "../ops/framework/parsers.js";
import type { Case } from "./cases.js";
import { CASES, PLAIN_USES } from "./cases.js";
import { ARRANGEMENTS, DENSE, SCATTERED, small } from "./inputs.js";
import { LIFETIME_CHECKS } from "./lifetimes.js";
import { SCALAR_CASES } from "./scalars.js";
import type { Subject, Trial } from "./trial.js";
import { runTrial } from "./trial.js";

export { type OperationTestOptions, operationTests } from "./operation.js";

/**
 * What a backend promises. By default, all that `cpu` does.
 * @category Testing
 */
export interface BackendTestOptions {
  /** The dtypes that it can allocate, among which must be `float32`, `int32` and `bool`. By default, all. */
  readonly dtypes?: readonly DType[];
  /** The kinds whose plainest `float32` kernels must not be left to the fallback. By default, none. */
  readonly native?: readonly BasicKind[];
  /** By how many units in the last place a quotient, a root or a function may differ from `cpu`'s. By default, 5. */
  readonly ulps?: number;
  /** Whether NaN and the infinities follow IEEE 754. If false, they are neither given nor expected. */
  readonly nonFinite?: boolean;
  /** Whether subnormal floats are kept. If false, they are neither given nor expected. */
  readonly subnormals?: boolean;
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

const NEEDED: readonly DType[] = ["float32", "int32", "bool"];

const OPTIONS = {
  dtypes: optional(
    parser<readonly DType[]>(
      `an array of dtypes that includes ${show(NEEDED)}`,
      (list) => Array.isArray(list) && list.every(isDType) && NEEDED.every((dtype) => list.includes(dtype)),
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
};

/** `float32` meets every size in every arrangement. Other dtypes meet the first size, dense and scattered. */
function* trialsOf({ sizes, values = small, dense, ...rest }: Case, dtypes: readonly DType[]): Generator<Trial> {
  for (const dtype of dtypes) {
    const fully = dtype === "float32" || dtypes.length === 1;
    for (const shapes of fully ? sizes : sizes.slice(0, 1)) {
      for (const arrangements of dense ? [[DENSE]] : fully ? ARRANGEMENTS : [[DENSE], [SCATTERED]]) {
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

/**
 * The tests for the backend registered as `backend`, with any kernels that are registered on it when they run. They
 * compare it with `cpu` over layouts, dtypes, edge values, overlap and lifetimes. Run them one at a time.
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
  const { native, ...promises } = parseOptions(op, OPTIONS, options);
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
  const testsOf = (kind: BasicKind, tried: Case): BackendTest[] => {
    const dtypes = (tried.dtypes ?? DTYPE_NAMES).filter((dtype) => promises.dtypes.includes(dtype));
    const check = async (subject: Subject): Promise<void> => {
      for (const trial of trialsOf(tried, dtypes)) await runTrial(subject, trial);
    };
    return tried.needs === undefined || promises.dtypes.includes(tried.needs)
      ? [test(`${kind}: ${tried.name}`, check)]
      : [];
  };
  return [
    ...Object.entries(LIFETIME_CHECKS).map(([name, check]) => test(name, check)),
    ...SCALAR_CASES.flatMap((tried) => testsOf("map", tried)),
    ...KERNEL_KINDS.flatMap((kind) => CASES[kind].flatMap((tried) => testsOf(kind, tried))),
    ...native.map((kind) => test(`${kind}: is native`, (subject) => runsNatively(subject, kind))),
  ];
}
