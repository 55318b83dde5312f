// The files of this folder are compiled and never run: by `npm run typecheck` against the source, and by
// `npm run typecheck:strictest` against the built declarations, with the strictest settings that users have.

import type * as sw from "stridewise";

/** The dtype that a tensor's type says. Tensors themselves cannot be compared, since a plain one suits any. */
export declare function dtypeOf<D extends sw.DType>(x: sw.Tensor<D>): D;

export declare const plain: sw.Tensor;
export declare const truth: sw.Tensor<"bool">;
export declare const whole: sw.Tensor<"int32">;
export declare const single: sw.Tensor<"float32">;
export declare const double: sw.Tensor<"float64">;
