import { keepStored } from "../core/context.js";
import type { DType } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import { checkAnyTensor } from "../core/tensor.js";
import { published } from "../ops/framework/methods.js";

/**
 * A view of `x`, whose values a compiled function stores rather than fusing them into what reads them.
 *
 * @example
 * ```ts
 * const f = sw.compile((x: sw.Tensor) => sw.materialize(x.exp()).add(1));
 * console.log(f.explain(sw.ones([4])).kernels.length); // 2
 * ```
 * @throws {@link TensorError} if `x` was released.
 * @category Compiling
 */
export const materialize: <D extends DType>(x: Tensor<D>) => Tensor<D> = published(
  { name: "materialize", parameters: ["x"], differentiable: true },
  (x: Tensor) => {
    const { storage, shape } = checkAnyTensor("materialize", "x", x);
    keepStored(storage);
    return x.view(shape);
  },
);
