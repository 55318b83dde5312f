// Turns a routine's gradient rule into one grad node for all its results.

import { isFloat } from "../core/dtypes.js";
import { TensorError } from "../core/errors.js";
import type { Backward } from "../core/tape.js";
import { GradNode } from "../core/tape.js";
import { Tensor } from "../core/tensor.js";
import { edgeTo, isTracked } from "../ops/framework/rules.js";
import type { Shape } from "../views/shape.js";
import type { AnyRoutine, Args } from "./declaration.js";
import { isSingle } from "./declaration.js";
import { checkGradient, leavingAlone, takeFrom } from "./fields.js";

type Rule = NonNullable<AnyRoutine["gradient"]>;

/** What the backward pass must know of an input. */
interface Source {
  readonly name: string;
  readonly shape: Shape;
  readonly backend: string;
}

/** Apart from `recordRoutine`, so that the closure holds no tensor that was not saved. */
function backwardOf(
  op: string,
  pullback: ReturnType<Rule>,
  sources: Source[],
  results: string[] | undefined,
): Backward {
  return (grads, wanted) => {
    const given = leavingAlone(op, grads, () =>
      pullback(
        results === undefined ? grads[0] : Object.fromEntries(results.map((name, slot) => [name, grads[slot]])),
        Object.fromEntries(sources.map(({ name }, i) => [name, wanted[i]])),
      ),
    ) as Args | undefined;
    if (given instanceof Tensor) {
      throw new TensorError(
        op,
        `the gradient rule gave a bare tensor; name its input, as in { ${sources[0].name}: grad }`,
      );
    }
    return sources.map(({ name, shape, backend }, i) =>
      wanted[i] && given?.[name] !== null ? checkGradient(op, name, given?.[name], shape, backend) : undefined,
    );
  };
}

/** Gives the float `results`, which are new, the history of having come from `inputs`, which are among `args`. */
export function recordRoutine(op: string, rule: Rule, inputs: Args<Tensor>, args: Args, results: Args<Tensor>): void {
  const node = new GradNode(
    op,
    Object.values(inputs).map((input) => (isTracked(input) ? input.edge : undefined)),
  );
  for (const [slot, result] of Object.values(results).entries()) {
    if (isFloat(result.dtype)) result.setEdge(edgeTo(node, result, slot));
  }
  const save = (name: string): unknown => {
    const value = results[name] ?? args[name];
    return value instanceof Tensor ? node.save(value, value.edge) : value;
  };
  const sources = Object.entries(inputs).map(([name, { shape, backend }]) => ({ name, shape, backend }));
  node.backward = backwardOf(
    op,
    takeFrom(op, save, rule),
    sources,
    isSingle(results) ? undefined : Object.keys(results),
  );
}
