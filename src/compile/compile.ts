import { context } from "../core/context.js";
import { checkNotTracing } from "../core/dispatch.js";
import { TensorError } from "../core/errors.js";
import { checkFunction } from "../core/scope.js";
import { Signature, SignatureCache } from "../tracing/signature.js";
import type { Job } from "../tracing/specialization.js";
import { Specialization } from "../tracing/specialization.js";
import { Untraceable } from "../tracing/trace.js";
import { differentiate } from "./derivative.js";
import type { Explanation } from "./explain.js";
import { explanationOf } from "./explain.js";

const MOST_SIGNATURES = 64;

/**
 * A function from {@link compile}.
 * @category Compiling
 */
export interface Compiled<A extends unknown[], R> extends Disposable {
  (...args: A): R;
  /** Traces it for these arguments if need be, and says what it would run. It runs nothing. */
  explain(...args: A): Explanation;
  /** Forgets its plans, and lets go of the tensors that they captured. It can still be called. */
  dispose(): void;
}

/**
 * A function with the same results as `fn`, only faster. It traces `fn` once for each signature, fuses what it
 * launches, and replays that. Arguments and results may be nested arrays and plain objects.
 *
 * Writes in place, captured tensors and random numbers behave as they do eagerly. As in any tracer, JavaScript side
 * effects and captured plain numbers are seen only while tracing. A plain argument that changes traces again, but
 * compiles no kernel; a tensor of rank 0 avoids even that.
 *
 * @example
 * ```ts
 * const length = sw.compile((a: sw.Tensor, b: sw.Tensor) => a.mul(a).add(b.mul(b)).sqrt());
 * const [a, b] = [sw.tensor([3]), sw.tensor([4])];
 * console.log(length(a, b).item(), length.explain(a, b).kernels.length); // 5 1
 * ```
 * @throws {@link TensorError} from a call, if an argument holds a class's instance, or `fn` reads a tensor's values or
 * returns a promise.
 * @category Compiling
 */
export function compile<A extends unknown[], R>(fn: (...args: A) => R): Compiled<A, R> {
  const op = "compile";
  checkFunction(op, fn);
  const traceable = fn as unknown as Job["fn"];
  const job: Job = {
    op,
    fn: traceable,
    fused: true,
    differentiate: (trace, outputs) => differentiate(traceable, trace, outputs),
  };
  const cache = new SignatureCache<Specialization | Untraceable>(MOST_SIGNATURES, (entry) => {
    if (entry instanceof Specialization) entry.release();
  });
  const serves = (entry: Specialization | Untraceable, signature: Signature): boolean =>
    entry instanceof Untraceable || entry.inputsFor(signature) !== undefined;

  function entryFor(signature: Signature, args: A): Specialization | Untraceable {
    const known = cache.find(signature, serves);
    if (known instanceof Untraceable || known?.isStale === false) return known;
    let entry: Specialization | Untraceable;
    try {
      entry = new Specialization(job, args);
    } catch (error) {
      // `fn` has no newer tensor to capture than the one that was released.
      if (error instanceof TensorError && known?.outliveCaptured()) return known;
      if (!(error instanceof Untraceable)) throw error;
      entry = error;
    }
    return cache.add(signature, entry, known);
  }

  function compiled(...args: A): R {
    if (context.tracer !== undefined) return fn(...args);
    const signature = new Signature(op, args);
    const entry = entryFor(signature, args);
    return entry instanceof Untraceable ? fn(...args) : (entry.run(args, entry.inputsFor(signature) ?? []) as R);
  }

  function explain(...args: A): Explanation {
    checkNotTracing("explain");
    const entry = entryFor(new Signature("explain", args), args);
    if (entry instanceof Specialization) return explanationOf(entry.plan);
    return { kernels: [], temporaryBytes: 0, graphviz: "digraph {}\n", eager: entry.message };
  }

  const dispose = (): void => cache.clear();
  return Object.assign(compiled, { explain, dispose, [Symbol.dispose]: dispose });
}
