// The general way to declare an operation. Views and elementwise formulas have shorter and faster ways of their own.

import { context, isCapturing } from "../../core/context.js";
import { asErrorOf } from "../../core/errors.js";
import { openScope } from "../../core/lifetime.js";
import { closeScopeAround } from "../../core/scope.js";
import type { Tensor } from "../../core/tensor.js";
import { tensorsIn } from "../../core/tree.js";
import { isWorthFusing, ReplayCache } from "../../graph/replay.js";
import { Call } from "./call.js";
import type { Implementation, OperationInfo } from "./methods.js";
import { callComplex, involvesComplex, published } from "./methods.js";
import type { Parsed, Parsers } from "./parsers.js";
import { anyTensor, checkOptions, isOptions, optional, tensor } from "./parsers.js";
import type { GradientRules } from "./rules.js";
import { recordRules } from "./rules.js";
import { asWideAs } from "./widening.js";
import { checkWritable, deliver, spared } from "./writes.js";

/** Everything about one operation. */
export interface Declaration<P extends Parsers, O extends Parsers, R> {
  readonly name: string;
  /** In order. The one named `x` is the tensor whose method this is. */
  readonly positional: P;
  /** Whether the last positional is an array of all further arguments. */
  readonly variadic?: boolean;
  readonly options?: O;
  /** Whether it has a form that writes to `x`. */
  readonly inPlace?: boolean;
  /** Whether it takes `{ out }`. */
  readonly out?: boolean;
  /** Whether it compares values, which a wider `out` must then leave at their own precision. */
  readonly compares?: boolean;
  /** Whether `out` may be complex. Its parsers say that of the arguments. */
  readonly takesComplex?: boolean;
  /** Whether, or when, its launches are to be fused as under `compile`. Its body must then read no values. */
  readonly fuse?: boolean | ((args: Parsed<P & O>) => boolean);
  /** Whether its body looks at nothing but shapes, strides, dtypes and plain arguments. Its launches are then replayed. */
  readonly repeatable?: boolean;
  /** Checks what the parsers cannot, and computes the result: a new tensor object, or `call.output`. */
  run(args: Parsed<P & O>, call: Call): R;
  /**
   * Without this, gradients flow through the operations that `run` calls. A body that launches kernels itself needs
   * it, and `{}` says that there is no gradient.
   */
  readonly gradient?: GradientRules<Parsed<P & O>, R>;
}

/** The names of the operands that decide a result's dtype. */
export const PROMOTING = ["x", "other", "a", "b", "tensor1", "tensor2", "end", "weight"];

function isFused(args: object): boolean {
  return tensorsIn(args).some(isWorthFusing);
}

/** Makes the function of an operation from its declaration. */
export function operation<P extends Parsers, O extends Parsers = Record<never, never>, R = Tensor>(
  declaration: Declaration<P, O, R>,
): Implementation {
  const { name, positional, variadic, options = {}, out, fuse, gradient } = declaration;
  const parameters = Object.keys(positional);
  // These wait for the first call, because a program uses few of the operations that it loads.
  let parsers: [string, Parsers[string]][];
  let withOut: Parsers;
  let blank: object | undefined;
  type Args = Parsed<P & O>;
  // Replays of whole calls spare the parsing too. Those of the body also serve calls that record a gradient.
  const calls =
    declaration.repeatable || fuse
      ? new ReplayCache(name, (...given) => invoke(name, given, false, undefined))
      : undefined;
  const bodies = new ReplayCache(name, (args: Args) => declaration.run(args, new Call(name)));

  function parse(all: unknown[], call: Call, inPlace: boolean): Args {
    if (blank === undefined) {
      parsers = Object.entries({ ...positional, ...options });
      withOut = out ? { ...options, out: optional(tensor) } : options;
      blank = Object.fromEntries(parsers.map(([key]) => [key, undefined]));
    }
    const { op } = call;
    const given = variadic ? [...all.slice(0, parameters.length - 1), all.slice(parameters.length - 1)] : all;
    let count = given.length;
    while (count > 0 && given[count - 1] === undefined) count--;
    const hasOptions = count > parameters.length || (count > 0 && isOptions(given[count - 1]));
    if (count > parameters.length + 1)
      checkOptions(op, options, isOptions(given[count - 1]) ? [given[count - 2]] : given[count - 1], parameters);
    const named = hasOptions ? checkOptions(op, inPlace ? options : withOut, given[--count], parameters) : undefined;
    const args: Record<string, unknown> = { ...blank };
    for (let i = 0; i < parsers.length; i++) {
      const [key, parser] = parsers[i];
      const value = parser(op, key, i >= parameters.length ? named?.[key] : i < count ? given[i] : undefined);
      args[key] = value;
      if (typeof value === "object") call.admit(value);
    }
    if (inPlace || named?.out !== undefined) {
      call.target = inPlace ? (args.x as Tensor) : anyTensor(op, "out", named?.out);
      if (!declaration.takesComplex) call.target.check(op);
      call.admit(call.target);
      checkWritable(op, call.target);
    }
    return args as Args;
  }

  function isComposite(args: Args, call: Call): boolean {
    return call.target === undefined && (typeof fuse === "function" ? fuse(args) : fuse === true);
  }

  function run(args: Args, call: Call): R {
    const { first } = call;
    const isPlain = !isComposite(args, call) || first === undefined || (call.tracked && context.gradEnabled);
    if (isPlain) return declaration.run(args, call);
    const replayed = bodies.take(first, [args]);
    if (replayed !== undefined) return replayed as R;
    const fuses = isFused(args);
    // A capture fuses the body in any case.
    const isDue = bodies.isDue() || (fuses && !isCapturing());
    return isDue ? (bodies.learn(first, [args], fuses) as R) : declaration.run(args, call);
  }

  function compute(args: Args, call: Call): R {
    if (!call.tracked) return run(args, call);
    if (gradient === undefined) return call.checkRecorded(run(args, call));
    context.gradEnabled = false;
    const result = run(args, call);
    context.gradEnabled = true;
    recordRules(name, gradient, args, result);
    return result;
  }

  function computeInto(target: Tensor, args: Args, call: Call): Tensor {
    if (call.tracked) call.target = undefined;
    // A recorded or composite body does not see the target, so the operands must bring its width.
    const widens = (call.tracked || fuse) && !declaration.compares;
    const safe: Record<string, unknown> = args;
    for (const key in safe) {
      if (widens && PROMOTING.includes(key)) safe[key] = asWideAs(safe[key], target);
      if (call.tracked) safe[key] = spared(call.op, safe[key], target);
    }
    const result = compute(args, call) as Tensor;
    return result === target ? target : deliver(call.op, target, result);
  }

  function invoke(op: string, given: unknown[], inPlace: boolean, replays: ReplayCache | undefined): unknown {
    if (info.complex && given.some((value) => involvesComplex(value))) return callComplex(info, inPlace, given);
    const { device, gradEnabled } = context;
    const depth = openScope();
    let result: unknown;
    try {
      const call = new Call(op);
      const args = parse(given, call, inPlace);
      if (call.target !== undefined) return computeInto(call.target, args, call);
      const isDue = replays?.isDue(call.tracked) && (declaration.repeatable || isComposite(args, call));
      result = isDue
        ? replays?.learn(given[0] as Tensor, given, isComposite(args, call) && isFused(args))
        : compute(args, call);
      return result;
    } catch (error) {
      throw asErrorOf(op, error);
    } finally {
      context.device = device;
      context.gradEnabled = gradEnabled;
      closeScopeAround(depth, result);
    }
  }

  const inPlaceName = `${name}_`;
  const info: OperationInfo = {
    name,
    parameters,
    variadic,
    inPlace: declaration.inPlace ? (...given) => invoke(inPlaceName, given, true, undefined) : undefined,
    options: Object.keys(options),
    takesOut: out,
    differentiable: gradient === undefined || Object.keys(gradient).length > 0,
  };
  return published(
    info,
    (...given: unknown[]) => (calls?.take(given[0], given) ?? invoke(name, given, false, calls)) as never,
  );
}
