// From real tensors to complex ones, and back.

import { partsOf } from "../../core/dispatch.js";
import type { DType } from "../../core/dtypes.js";
import { show } from "../../core/errors.js";
import { fromPlanes, planesOf, reinterpreted } from "../../core/planes.js";
import type { Tensor } from "../../core/tensor.js";
import { mul } from "../arithmetic.js";
import type { Operand } from "../framework/formula.js";
import { operation } from "../framework/operation.js";
import * as arg from "../framework/parsers.js";
import type { ComplexOf, Floated, PartOf } from "../framework/types.js";
import { atan2, cos, sin } from "../trigonometry.js";
import * as formulas from "./formulas.js";
import { pointwise } from "./pointwise.js";

const complexTensor: arg.Parser<Tensor> = (op, name, value) =>
  arg.parser<Tensor>("a complex tensor", () => arg.anyTensor(op, name, value).isComplex())(op, name, value);

/**
 * The complex tensor `re + i·im`. It is `complex128` if the operands promote to `float64`, and otherwise `complex64`.
 *
 * @example
 * ```ts
 * console.log(sw.complex(sw.tensor([1, 2]), 3).toArray()); // [{ re: 1, im: 3 }, { re: 2, im: 3 }]
 * ```
 * @throws {@link TensorError} if an operand is complex already, or the shapes do not broadcast.
 * @category Complex numbers
 */
export const complex: <X extends Operand, Y extends Operand>(re: X, im: Y) => Tensor<ComplexOf<Floated<X | Y>>> =
  operation({
    name: "complex",
    positional: { re: arg.operand, im: arg.operand },
    repeatable: true,
    run: ({ re, im }, call) => pointwise(call, formulas.complex, re, im),
    gradient: { re: () => (grad) => real(grad), im: () => (grad) => imag(grad) },
  });

/**
 * The complex tensor of magnitude `abs`, at `angle` radians from the positive real axis.
 *
 * @example
 * ```ts
 * console.log(sw.polar(sw.tensor(2), 0).item()); // { re: 2, im: 0 }
 * ```
 * @throws {@link TensorError} if an operand is complex, or the shapes do not broadcast.
 * @category Complex numbers
 */
export const polar: <X extends Operand, Y extends Operand>(abs: X, angle: Y) => Tensor<ComplexOf<Floated<X | Y>>> =
  operation({
    name: "polar",
    positional: { abs: arg.operand, angle: arg.operand },
    fuse: true,
    run({ abs, angle }) {
      // The sine and cosine are taken in the dtype of the result.
      const [radius, turn] = planesOf(complex(abs, angle)).unbind();
      return complex(mul(radius, cos(turn)), mul(radius, sin(turn)));
    },
  });

/**
 * The real parts, as a view that can be written to. For a real tensor, that is the whole tensor.
 *
 * @example
 * ```ts
 * console.log(sw.real(sw.complex(1, 2)).item()); // 1
 * ```
 * @throws {@link TensorError} if `x` is not a tensor, or has been released.
 * @category Complex numbers
 */
export const real: <D extends DType>(x: Tensor<D>) => Tensor<PartOf<D>> = operation({
  name: "real",
  positional: { x: arg.anyTensor },
  run: ({ x }, { op }) => reinterpreted(op, x, partsOf(x)[0].layout, (grad) => grad),
});

/**
 * The imaginary parts, as a view that can be written to.
 *
 * @example
 * ```ts
 * const z = sw.complex(1, 2);
 * sw.imag(z).mul_(5);
 * console.log(z.item()); // { re: 1, im: 10 }
 * ```
 * @throws {@link TensorError} if `x` is real.
 * @category Complex numbers
 */
export const imag: <D extends DType>(x: Tensor<D>) => Tensor<PartOf<D>> = operation({
  name: "imag",
  positional: { x: complexTensor },
  run: ({ x }, { op }) => reinterpreted(op, x, partsOf(x)[1].layout, (grad) => complex(0, grad)),
});

/**
 * The complex conjugate, in new memory. A real tensor gives a view of itself.
 *
 * @example
 * ```ts
 * console.log(sw.conj(sw.complex(1, 2)).item()); // { re: 1, im: -2 }
 * ```
 * @throws {@link TensorError} if `x` is not a tensor, or has been released.
 * @category Complex numbers
 */
export const conj: <D extends DType>(x: Tensor<D>) => Tensor<D> = operation({
  name: "conj",
  positional: { x: arg.anyTensor },
  run: ({ x }) => (x.isComplex() ? conjugate(x) : real(x)),
});

const conjugate: (x: Tensor) => Tensor = operation({
  name: "conj",
  positional: { x: arg.anyTensor },
  repeatable: true,
  run: ({ x }, call) => pointwise(call, formulas.conj, x),
  gradient: { x: () => (grad) => conj(grad) },
});

/**
 * The angle from the positive real axis, in radians from −π to π. That of a negative real number is π.
 *
 * @example
 * ```ts
 * console.log(sw.angle(sw.complex(0, 2)).item()); // 1.5707…
 * ```
 * @throws {@link TensorError} if `x` is not a tensor, or has been released.
 * @category Complex numbers
 */
export const angle: <X extends Tensor>(x: X) => Tensor<PartOf<Floated<X>>> = operation({
  name: "angle",
  positional: { x: arg.anyTensor },
  fuse: true,
  // Adding zero turns a real −0 into 0, whose angle is not π.
  run: ({ x }) => (x.isComplex() ? atan2(imag(x), real(x)) : atan2(0, x.add(0))),
});

/**
 * A complex tensor of shape `[...]` as a real view of shape `[..., 2]`, with the real and the imaginary part last.
 *
 * @example
 * ```ts
 * console.log(sw.viewAsReal(sw.complex(sw.tensor([1, 2]), 3)).toArray()); // [[1, 3], [2, 3]]
 * ```
 * @throws {@link TensorError} if `x` is real.
 * @category Complex numbers
 */
export const viewAsReal: <D extends DType>(x: Tensor<D>) => Tensor<PartOf<D>> = operation({
  name: "viewAsReal",
  positional: { x: complexTensor },
  run: ({ x }) => planesOf(x).movedim(0, -1),
});

/**
 * A `float32` or `float64` tensor of shape `[..., 2]` as a complex view of shape `[...]`. It may have any strides.
 *
 * @example
 * ```ts
 * const interleaved = sw.tensor(Float32Array.of(1, 2, 3, 4), { shape: [-1, 2] });
 * console.log(sw.viewAsComplex(interleaved).toArray()); // [{ re: 1, im: 2 }, { re: 3, im: 4 }]
 * ```
 * @throws {@link TensorError} if `x` has another dtype, or its last dim does not have size 2.
 * @category Complex numbers
 */
export const viewAsComplex: <D extends DType>(x: Tensor<D>) => Tensor<ComplexOf<D>> = operation({
  name: "viewAsComplex",
  positional: { x: arg.tensor },
  run({ x }, call) {
    if (x.shape.at(-1) !== 2 || (x.dtype !== "float32" && x.dtype !== "float64"))
      call.refuse(`x is ${x.dtype} ${show(x.shape)}; give float32 or float64, with a last dim of size 2`);
    return fromPlanes(x.movedim(-1, 0));
  },
});
