// Routines take only real tensors. These declare one for complex tensors, which it gets as their planes.

import { complexTypeOf } from "../../core/dtypes.js";
import { fromPlanes, planesOf } from "../../core/planes.js";
import { Tensor } from "../../core/tensor.js";
import type { AnyRoutine, Args, ItemType, RoutineDeclaration } from "../../extend/declaration.js";
import { mapValues, takeFrom } from "../../extend/fields.js";
import type { Routine } from "../../extend/routine.js";
import { defineRoutine } from "../../extend/routine.js";
import { typed } from "../../ops/framework/widening.js";

interface Declaration<I extends string, R extends string>
  extends RoutineDeclaration<I, R, Record<never, never>, never, never> {
  /** The inputs and results that are complex, each with its number of core dims. */
  readonly complex: Args<number | undefined>;
}

interface SharedDeclaration<I extends string, R extends string> extends Declaration<I, R> {
  /** What complex calls run in place of `host` and `backends`. */
  readonly onPlanes?: Pick<Declaration<NoInfer<I>, NoInfer<R>>, "host" | "backends">;
}

/** `z` as a real tensor, whose two planes lie along the dim before its last `rank` dims. */
export function withPlanes(z: Tensor, rank: number): Tensor {
  return planesOf(typed(z, complexTypeOf(z.dtype))).movedim(0, -rank - 1);
}

/** Undoes {@link withPlanes}. */
export function withoutPlanes(x: Tensor, rank: number): Tensor {
  return fromPlanes(x.movedim(-rank - 1, 0));
}

/**
 * A routine with complex inputs or results. `results` sees their shapes with the dtype of their parts, and `decompose`
 * and `gradient` see complex tensors. For `host` and `backends`, the first core dim of each has its two planes.
 */
export function defineComplexRoutine<I extends string, R extends string = never>({
  complex,
  ...declaration
}: Declaration<I, R>): Routine<R, never> {
  const { name, inputs, results, decompose, gradient } = declaration as unknown as AnyRoutine;

  /** Applies `convert` to the complex ones among `values`. A tensor by itself is the only result. */
  function converted(values: unknown, convert: (x: Tensor, rank: number) => Tensor): never {
    const one = (value: unknown, key: string): unknown => {
      const rank = complex[key];
      return value instanceof Tensor && rank !== undefined ? convert(value, rank) : value;
    };
    return (values instanceof Tensor ? one(values, "result") : mapValues(values as Args, one)) as never;
  }
  const reshaped = (types: unknown, reshape: (shape: ItemType["shape"]) => number[]): Args<ItemType> =>
    mapValues(types as Args<ItemType>, (type, key) =>
      complex[key] === undefined ? type : { ...type, shape: reshape(type.shape) },
    );

  const onPlanes: AnyRoutine = {
    ...(declaration as unknown as AnyRoutine),
    inputs: mapValues(inputs, (rank, key) => (complex[key] === undefined ? rank : rank + 1)),
    results(types, refuse) {
      const plain = reshaped(types, (shape) => shape.slice(1));
      return reshaped(results(plain, refuse), (shape) => [2, ...shape]);
    },
    ...(decompose && { decompose: (args) => converted(decompose(converted(args, withoutPlanes)), withPlanes) }),
    ...(gradient && {
      gradient(forward) {
        // The views of what the rule saves would not last, so it is called again when its gradients are due.
        const saved: Record<string, unknown> = {};
        takeFrom(name, (key) => (saved[key] = forward[key]), gradient);
        return (grads, needed) =>
          converted(gradient(converted(saved, withoutPlanes))(converted(grads, withoutPlanes), needed), withPlanes);
      },
    }),
  };
  const routine = defineRoutine(onPlanes as never) as (...planes: Tensor[]) => unknown;
  return (...given) => {
    const named = Object.fromEntries(Object.keys(inputs).map((key, i) => [key, given[i]]));
    const outputs = routine(...Object.values<Tensor>(converted(named, withPlanes)));
    return converted(outputs, (x, rank) => withoutPlanes(x, rank).contiguous());
  };
}

/** A routine for real tensors, and the same by {@link defineComplexRoutine} for calls with a complex one. */
export function defineRealOrComplex<I extends string, R extends string = never>({
  complex,
  onPlanes,
  ...shared
}: SharedDeclaration<I, R>): Routine<R, never> {
  const [ofReal, ofComplex] = [defineRoutine(shared), defineComplexRoutine({ ...shared, ...onPlanes, complex })];
  return (...given) => ((given as Tensor[]).some((x) => x.isComplex()) ? ofComplex : ofReal)(...(given as Tensor[]));
}
