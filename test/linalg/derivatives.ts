// Derivatives against finite differences. `gradcheck` takes a backward pass for each cell of the results, which is slow
// for a factorization. One random direction and random weights leave an error no place to hide either.

import { expect } from "vitest";
import { tensorsIn } from "../../src/core/tree.js";
import type { Tensor } from "../../src/index.js";
import * as sw from "../../src/index.js";

const STEP = 1e-6;

const noiseLike = ({ shape, backend }: Tensor, seed: number) => sw.randn(shape, { seed, dtype: "float64", backend });
const total = (terms: Tensor[]) => terms.map((term) => term.sum()).reduce((sum, term) => sum.add(term));

/** Checks the derivatives of `fn` up to `order`. Its inputs are real, and its results may be complex. */
export function expectDerivatives(fn: (...inputs: Tensor[]) => unknown, inputs: Tensor[], order = 2) {
  let f = (at: Tensor[]) => {
    const results = tensorsIn(fn(...at)).map((y) => (y.isComplex() ? y.viewAsReal() : y));
    return total(results.map((y, i) => y.add(noiseLike(y, 50 + i)).square()));
  };
  for (let k = 1; k <= order; k++) {
    const [lower, direction] = [f, inputs.map((x, i) => noiseLike(x, 10 * k + i))];
    const stepped = (step: number) => inputs.map((x, i) => direction[i].mul(step).add(x));
    f = (at) =>
      total(
        sw
          .grad(lower)(at)
          .map((slope, i) => slope.mul(direction[i])),
      );
    const [above, below, claimed] = sw.scope(() =>
      [lower(stepped(STEP)), lower(stepped(-STEP)), f(stepped(0))].map((y) => +y.item()),
    );
    const measured = (above - below) / (2 * STEP);
    expect(Math.abs(claimed - measured), `derivative ${k}`).toBeLessThan(1e-6 * (1 + Math.abs(measured)));
  }
}
