// The types of the results of `stridewise/linalg`.

import * as sw from "stridewise";
import * as la from "stridewise/linalg";
import { expectTypeOf } from "vitest";
import { double, dtypeOf, single, whole } from "./support.js";

const narrow = sw.ones([2, 2], { dtype: "complex64" });
const wide = sw.ones([2, 2], { dtype: "complex128" });

expectTypeOf(dtypeOf(la.eig(single).eigenvectors)).toEqualTypeOf<"complex64">();
expectTypeOf(dtypeOf(la.eig(double).eigenvalues)).toEqualTypeOf<"complex128">();
expectTypeOf(dtypeOf(la.eigvals(whole))).toEqualTypeOf<"complex64">();

expectTypeOf(dtypeOf(la.eigh(narrow).eigenvalues)).toEqualTypeOf<"float32">();
expectTypeOf(dtypeOf(la.eigh(narrow).eigenvectors)).toEqualTypeOf<"complex64">();
expectTypeOf(dtypeOf(la.eigh(double).eigenvalues)).toEqualTypeOf<"float64">();
expectTypeOf(dtypeOf(la.eigvalsh(wide))).toEqualTypeOf<"float64">();

expectTypeOf(dtypeOf(la.solve(single, narrow))).toEqualTypeOf<"complex64">();
expectTypeOf(dtypeOf(la.solve(wide, whole))).toEqualTypeOf<"complex128">();
expectTypeOf(dtypeOf(la.cholesky(wide))).toEqualTypeOf<"complex128">();
expectTypeOf(dtypeOf(la.det(narrow))).toEqualTypeOf<"complex64">();
expectTypeOf(dtypeOf(la.slogdet(wide).sign)).toEqualTypeOf<"complex128">();
expectTypeOf(dtypeOf(la.slogdet(wide).logabsdet)).toEqualTypeOf<"float64">();
expectTypeOf(dtypeOf(la.matrixNorm(narrow))).toEqualTypeOf<"float32">();
