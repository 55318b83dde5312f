// Where TensorFlow.js's WebAssembly kernels differ from the contract.

import { type Expr, select } from "../../../plugin.js";
import type { Formula } from "../engine.js";

/** `Cast` is an assignment to a typed array, which wraps. */
const cast: Formula = (x, _, node) => {
  if (node.type === "bool") return x.ne(0);
  if (!x.isFloat) return node;
  return select(x.ge(2 ** 31), 2 ** 31 - 1, select(x.lt(-(2 ** 31)), -(2 ** 31), node));
};

const not = (x: Expr): Expr => x.like(-1).sub(x);

export const WASM_FORMULAS: Readonly<Record<string, Formula>> = {
  "cast float32": cast,
  "cast int32": cast,
  "neg int32": (x) => x.like(0).sub(x),
  "abs int32": (x) => x.max(x.like(0).sub(x)),
  "not int32": not,
  "or int32": (x, y) => x.add(y).sub(x.and(y)),
  "xor int32": (x, y) => x.add(y).sub(x.and(y).mul(2)),
};
