import type { Expr } from "../expr.js";
import { rewrite } from "../traverse.js";
import type { FunctionName } from "./names.js";
import { REFERENCES } from "./reference.js";

/** What the machine that runs an expansion offers. */
export interface Target {
  /** False on a GPU, where a `float32` function must not borrow `float64` for its precision. */
  readonly hasFloat64: boolean;
}

/** A scalar function, twice: on the host's doubles, and in primitives for the code generators. */
export interface ScalarFunction {
  reference(x: number, y: number): number;
  expand(args: readonly Expr[], target: Target): Expr;
}

/** Every scalar function. */
export const FUNCTIONS = Object.fromEntries(
  Object.entries(REFERENCES).map(([name, reference]) => [name, { reference }]),
) as Readonly<Record<FunctionName, ScalarFunction>>;

/** Whether `op` is a scalar function, and not a source or a primitive. */
export function isFunction(op: string): op is FunctionName {
  return Object.hasOwn(FUNCTIONS, op);
}

/** `roots` with every scalar function written out in primitives. */
export function expandFunctions(roots: readonly Expr[], target: Target): Expr[] {
  return rewrite(roots, (node) =>
    isFunction(node.op) ? expandFunctions([FUNCTIONS[node.op].expand(node.args, target)], target)[0] : node,
  );
}
