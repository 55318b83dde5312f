// Where TensorFlow.js's WebAssembly kernels differ from the contract.

import { type Expr, select } from "../../../plugin.js";
import type { Formula } from "../engine.js";
import { log1pNearZero } from "../formulas.js";

/** `Cast` is an assignment to a typed array, which wraps. */
const cast: Formula = (x, _, node) => {
  if (node.type === "bool") return x.ne(0);
  if (!x.isFloat) return node;
  return select(x.ge(2 ** 31), 2 ** 31 - 1, select(x.lt(-(2 ** 31)), -(2 ** 31), node));
};

/** `Minimum` and `Maximum` pass on a NaN only from their first argument. */
const keepSecondNaN: Formula = (_, y, node) =>
  y.op === "constant" && !Number.isNaN(y.value) ? node : select(y.isNaN(), y, node);

/** `Sin` and `Cos` lose digits near their zeros, and all of them for a large argument. `Tan` does not. */
function sin(x: Expr): Expr {
  const half = x.mul(0.5).apply("tan");
  return half.mul(2).div(half.mul(half).add(1));
}

function cos(x: Expr): Expr {
  const [whole, half] = [x.apply("tan"), x.mul(0.5).apply("tan")];
  return select(whole.mul(half).lt(0), x.like(-1), 1).div(whole.mul(whole).add(1).sqrt());
}

export const WASM_FORMULAS: Readonly<Record<string, Formula>> = {
  "min float32": keepSecondNaN,
  "max float32": keepSecondNaN,
  // `Multiply` is XNNPACK's, and far faster.
  "neg float32": (x) => x.mul(-1),
  "exp2 float32": (x) => x.like(2).apply("pow", x),
  "log1p float32": (x, _, node) => log1pNearZero(x, node),
  "sin float32": sin,
  "cos float32": cos,
  "cast float32": cast,
  "cast int32": cast,
  // `Select` moves four bytes a cell whatever the dtype, and so writes past the end of booleans.
  "select bool": (condition, whenTrue, node) => condition.and(whenTrue).or(condition.not().and(node.args[2])),
  "xor bool": (x, y) => x.ne(y),
  "neg int32": (x) => x.like(0).sub(x),
  "abs int32": (x) => x.max(x.like(0).sub(x)),
  "not int32": (x) => x.like(-1).sub(x),
};
