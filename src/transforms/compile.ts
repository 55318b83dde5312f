import { context, isTracing, withValues } from "../core/context.js";
import type { Callable } from "../core/scope.js";
import { callInScope, checkFunction } from "../core/scope.js";
import { captured } from "../graph/lazy.js";
import { Pacer } from "../graph/pacer.js";
import * as arg from "../ops/framework/parsers.js";
import { enclose } from "./enclosing.js";
import type { Explanation } from "./explain.js";
import { explanationOf } from "./explain.js";
import { graphOf, PureFunction } from "./pure.js";

const OP = "compile";

/**
 * The options of {@link compile}.
 * @category Options
 */
export interface CompileOptions {
  /**
   * Your promise that only the arguments and the values in captured tensors matter to `fn`. It is then called once for
   * each signature of arguments, and later calls only run its kernels.
   */
  readonly pure?: boolean | undefined;
}

/**
 * A function from {@link compile}.
 * @category Compiling
 */
export interface Compiled<A extends unknown[], R> extends Disposable {
  (...args: A): R;
  /** Calls `fn` on stand-ins for these arguments, and says which kernels it would run. It runs none. */
  explain(...args: A): Explanation;
  /** Lets go of the tensors that a pure function captured. It can still be called. */
  dispose(): void;
}

const OPTIONS = { pure: arg.optional(arg.flag, false) };

/**
 * A function that behaves as `fn` does, only faster. Each call runs `fn`, so it sees every change to what `fn` captures.
 * Its kernels wait until it returns or reads a value, and then run fused, by a plan that is made once.
 *
 * A call is also a {@link scope}. The tensors that `fn` makes are released unless it returns them, passes them to
 * {@link keep}, or puts them into an argument or into `this`.
 *
 * @example
 * ```ts
 * let scale = 1;
 * const length = sw.compile((a: sw.Tensor, b: sw.Tensor) => a.mul(a).add(b.mul(b)).sqrt().mul(scale));
 * const [a, b] = [sw.tensor([3]), sw.tensor([4])];
 * console.log(length(a, b).item(), length.explain(a, b).kernels.length); // 5 1
 * scale = 2;
 * console.log(length(a, b).item()); // 10
 * ```
 * @throws {@link TensorError} from a call, if `fn` returns a promise, or is pure and reads a tensor's values.
 * @category Compiling
 */
export function compile<A extends unknown[], R>(fn: (...args: A) => R, options?: CompileOptions): Compiled<A, R> {
  checkFunction(OP, fn);
  const { pure } = arg.parseOptions(OP, OPTIONS, options);
  const callable = fn as Callable;
  const pacer = new Pacer();

  function rerun(this: unknown, ...args: unknown[]): unknown {
    if (context.capture !== undefined) return callable.apply(this, args);
    if (!pacer.skips()) return captured(OP, pacer, () => callInScope(OP, callable, this, args), enclose);
    const result = callInScope(OP, callable, this, args);
    pacer.skipped();
    return result;
  }

  const replays = pure ? new PureFunction(OP, callable, rerun) : undefined;

  function replay(this: unknown, ...args: unknown[]): unknown {
    return isTracing() ? callable.apply(this, args) : replays?.call(this, args);
  }

  function explain(this: unknown, ...args: A): Explanation {
    return withValues("explain", () => explanationOf(graphOf("explain", callable, this, args)));
  }

  const dispose = (): void => replays?.clear();
  return Object.assign((pure ? replay : rerun) as (...args: A) => R, { explain, dispose, [Symbol.dispose]: dispose });
}
