import { isInexact } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import { asReal, fromPlanes } from "../core/planes.js";
import { promote } from "../core/promotion.js";
import { checkFunction, checkSynchronous, scope } from "../core/scope.js";
import type { Tensor } from "../core/tensor.js";
import { mapTensors, tensorsIn } from "../core/tree.js";
import * as arg from "../ops/framework/parsers.js";
import { copied } from "../ops/framework/rules.js";
import { noGrad } from "./backward.js";
import { grad } from "./functional.js";

const OP = "gradcheck";

/**
 * The options of {@link gradcheck}.
 * @category Options
 */
export interface GradcheckOptions {
  /** The step of the finite differences; 1e-6 by default. */
  readonly eps?: number | undefined;
  /** The absolute tolerance; 1e-5 by default. */
  readonly atol?: number | undefined;
  /** The relative tolerance; 1e-3 by default. */
  readonly rtol?: number | undefined;
}

const positive = arg.parser<number>(
  "a finite number above 0",
  (value) => Number.isFinite(value) && (value as number) > 0,
);
const tolerance = arg.parser<number>(
  "a finite number of at least 0",
  (value) => Number.isFinite(value) && (value as number) >= 0,
);
const OPTIONS = {
  eps: arg.optional(positive, 1e-6),
  atol: arg.optional(tolerance, 1e-5),
  rtol: arg.optional(tolerance, 1e-3),
};

/**
 * Compares every derivative of `fn` at `inputs` with central differences, in `float64` on a synchronous backend, and
 * returns true if they agree. It varies the tensors that require a gradient or, if none does, all floats. It calls `fn`
 * for each cell of the inputs and results, so keep them small.
 *
 * @example
 * ```ts
 * console.log(sw.gradcheck((a: sw.Tensor, b: sw.Tensor) => a.mul(b).tanh(), [sw.tensor([1, 2]), sw.tensor(0.5)])); // true
 * ```
 * @throws {@link TensorError} naming the first derivative that disagrees; or if no input or no result is a float.
 * @category Gradients
 */
export function gradcheck<A extends unknown[]>(
  fn: (...args: A) => unknown,
  inputs: NoInfer<A>,
  options?: GradcheckOptions,
): true {
  checkFunction(OP, fn);
  const { eps, atol, rtol } = arg.parseOptions(OP, OPTIONS, options);
  const args = Array.isArray(inputs) ? inputs : [inputs];
  const floats = [...new Set(tensorsIn(args))].filter((x) => isInexact(x.checkAny(OP).dtype));
  const varied = floats.some((x) => x.requiresGrad) ? floats.filter((x) => x.requiresGrad) : floats;
  if (varied.length === 0) throw new TensorError(OP, "no input is a float tensor; give at least one");

  /** The float results, as vectors. `fn` gets copies, which it may write to. */
  const evaluate = (points: readonly Tensor[]): Tensor[] => {
    const copyOf = (x: Tensor): Tensor => {
      const point = points[varied.indexOf(x)];
      const value = point === undefined ? x.detach() : x.isComplex() ? fromPlanes(point) : point;
      return copied(OP, value, undefined, isInexact(x.dtype) ? promote(x.dtype, "float64") : x.dtype);
    };
    const results = tensorsIn(checkSynchronous(OP, fn(...(mapTensors(args, copyOf) as A)))).filter((y) =>
      isInexact(y.dtype),
    );
    if (results.length === 0) throw new TensorError(OP, "no result is a float tensor; return at least one");
    return results.map((y) => asReal(y).flatten());
  };
  const valuesOf = (tensors: readonly Tensor[]): Float64Array[] => tensors.map((x) => x.astype("float64").dataSync());

  scope(() => {
    const points = varied.map((x) => copied(OP, asReal(x.detach()), undefined, "float64"));
    const derivatives = evaluate(points).map(({ numel }, output) =>
      Array.from({ length: numel }, (_, cell) =>
        scope(() => valuesOf(grad((at: Tensor[]) => evaluate(at)[output].select(0, cell))(points))),
      ),
    );
    for (const [input, values] of valuesOf(points).entries()) {
      const flat = points[input].view([values.length]);
      for (const [cell, value] of values.entries()) {
        const [above, below] = [eps, -eps].map((step) => {
          flat.set(cell, value + step);
          return scope(() => valuesOf(noGrad(() => evaluate(points))));
        });
        flat.set(cell, value);
        for (const [output, rows] of derivatives.entries()) {
          for (const [row, byInput] of rows.entries()) {
            const [claimed, measured] = [byInput[input][cell], (above[output][row] - below[output][row]) / (2 * eps)];
            if (Math.abs(claimed - measured) <= atol + rtol * Math.abs(measured)) continue;
            const where = `cell ${row} of result ${output} with respect to cell ${cell} of input ${input}, of shape ${show(varied[input].shape)}`;
            throw new TensorError(OP, `the derivative of ${where}, is ${claimed}, but differences give ${measured}`);
          }
        }
      }
    }
  });
  return true;
}
