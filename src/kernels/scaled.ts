// Sums that neither overflow nor underflow on the way, by Blue's algorithm: terms that are too large or too small are
// scaled by a power of two, and add up in slots of their own. To a backend they are ordinary sums side by side.

import type { Expr } from "./expr.js";
import { rarely, select } from "./expr.js";
import { folded } from "./folds.js";
import { formatOf } from "./functions/floats.js";
import { schedule } from "./traverse.js";

/** Room in the exponent for the number of terms. */
const COUNT_BITS = 33;

/** The greatest size whose `power` adds up safely, and the factors that bring larger and smaller values into range. */
function limitsOf(x: Expr, power: 1 | 2): { greatest: number; down: number; up: number } {
  const { bias } = formatOf(x);
  const exponent = (bias - COUNT_BITS) / power;
  return { greatest: 2 ** exponent, down: 2 ** (exponent - bias - 1), up: 2 ** (2 * exponent) };
}

/** The element of a sum of `x`, in a slot for usual terms and one for large ones. */
export function scaledTerms(x: Expr): Expr[] {
  const { greatest, down } = limitsOf(x, 1);
  const isLarge = x.abs().gt(greatest);
  return [select(isLarge, 0, x), select(isLarge, x, 0).mul(down)];
}

/** The finish of {@link scaledTerms}: their sum over `divisor`. */
export function scaledMean(divisor: Expr): Expr {
  const [usual, large] = [0, 1].map((slot) => folded(slot, divisor.type));
  const { down } = limitsOf(usual, 1);
  const scaled = usual.mulAdd(down, large).div(divisor);
  return rarely(large.ne(0), scaled.mul(1 / down), usual.div(divisor));
}

/** The element of a sum of `x²`, in slots for usual, large and small terms. */
export function scaledSquares(x: Expr): Expr[] {
  const { greatest, down, up } = limitsOf(x, 2);
  const size = x.abs();
  const [isLarge, isSmall] = [size.gt(greatest), size.lt(1 / greatest)];
  const scaled = x.mul(select(isLarge, down, select(isSmall, up, x.like(1))));
  const square = scaled.mul(scaled);
  return [select(isLarge.or(isSmall), 0, square), select(isLarge, square, 0), select(isSmall, square, 0)];
}

/** The finish of {@link scaledSquares}: their sum over `divisor`, or the square root of that. */
export function scaledMeanSquare(divisor: Expr, isRoot: boolean): Expr {
  const [usual, large, small] = [0, 1, 2].map((slot) => folded(slot, divisor.type));
  const { down, up } = limitsOf(usual, 2);
  // The highest slot in use decides the unit. The next one may still count, and the one after that cannot.
  const highest = (ifLarge: Expr, ifUsual: Expr, ifSmall: Expr): Expr =>
    select(large.ne(0), ifLarge, select(usual.ne(0), ifUsual, ifSmall));
  const step = select(large.ne(0), down, usual.like(1 / up));
  const lower = highest(usual, small, usual).mul(step).mul(step);
  const mean = highest(large, usual, small).add(lower).div(divisor);
  const unit = highest(usual.like(1 / down), usual.like(1), usual.like(1 / up));
  const plain = usual.div(divisor);
  const isScaled = large.ne(0).or(small.ne(0));
  return isRoot
    ? rarely(isScaled, mean.sqrt().mul(unit), plain.sqrt())
    : rarely(isScaled, mean.mul(unit).mul(unit), plain);
}

/**
 * A cheaper way to fold a block of a sum whose element sorts its terms into slots by size, as those of `mean`, `var`
 * and `norm` do. Add up `term` alone. Wherever `isSafe` holds of that total, in slot 0, the other slots may be 0.
 * Other elements give nothing.
 * @example
 * ```ts
 * import { load, unscaledSum } from "stridewise/plugin";
 *
 * console.log(unscaledSum([load(0, "float32")])); // undefined
 * ```
 * @category Folds
 */
export function unscaledSum(element: readonly Expr[]): { term: Expr; isSafe: Expr } | undefined {
  const isSquares = element.length === 3;
  const usual: Expr | undefined = element[0].args[2];
  const x = isSquares ? usual?.args[0]?.args[0] : usual;
  if (!x?.isFloat || schedule((isSquares ? scaledSquares : scaledTerms)(x)).key !== schedule(element).key)
    return undefined;
  const total = folded(0, x.type);
  const { greatest } = limitsOf(x, 1);
  const fits = total.abs().le(greatest);
  return isSquares ? { term: x.mul(x), isSafe: fits.and(total.ge(1 / greatest)) } : { term: x, isSafe: fits };
}
