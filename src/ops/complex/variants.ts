// What each operation does with complex arguments. One that is not here, and does not take them itself, refuses them.

import { isRealDType } from "../../core/dtypes.js";
import { isComplexValue, isScalar } from "../../core/host.js";
import { checkHolds } from "../../core/promotion.js";
import { Tensor } from "../../core/tensor.js";
import { memoize } from "../../kernels/cache.js";
import type { Call } from "../framework/call.js";
import type { Implementation, OperationInfo } from "../framework/methods.js";
import { infoOf, involvesComplex } from "../framework/methods.js";
import { operation, PROMOTING } from "../framework/operation.js";
import * as arg from "../framework/parsers.js";
import { unchanged } from "../framework/rules.js";
import { spared } from "../framework/writes.js";
import {
  abs,
  add,
  div,
  emptyLike,
  exp,
  hypot,
  log,
  logicalAnd,
  logicalOr,
  mul,
  ne,
  pow,
  sqrt,
  sub,
  where,
  zerosLike,
} from "../index.js";
import type { Args, Form, Original } from "./forms.js";
import {
  analytic,
  bilinear,
  cellwise,
  composed,
  conjugated,
  multiplied,
  onParts,
  partOf,
  partwise,
  timesConjugate,
} from "./forms.js";
import type { ComplexFormula } from "./formulas.js";
import * as formulas from "./formulas.js";
import { conj, imag, real } from "./parts.js";
import { pointwise, promoted } from "./pointwise.js";
import { cumprod, prod } from "./running.js";

const unchecked: arg.Parser<unknown> = (op, _, value) => (value instanceof Tensor ? value.checkAny(op) : value);

/** The values and factors that must fit the dtype that the operands decide. */
const ADOPTING = ["src", "source", "value", "values", "alpha", "beta"];

/** The variant of the operation `fn` that has `form`. It takes the same arguments, and leaves most checks to `fn`. */
function variantOf(fn: (...given: unknown[]) => Tensor, form: Form): Implementation {
  const { name, parameters, options = [], takesOut } = infoOf(fn) as OperationInfo;
  const parsersFor = (names: readonly string[]): arg.Parsers =>
    Object.fromEntries(names.map((key) => [key, unchecked]));
  return operation({
    ...form,
    name,
    positional: parsersFor(parameters),
    options: parsersFor(options),
    inPlace: true,
    out: takesOut,
    takesComplex: true,
    run(args: Args, call: Call) {
      const original: Original = (changes) => {
        const all = { ...args, ...changes };
        const stray = [...parameters, ...options].find((key) => involvesComplex(all[key]));
        if (stray !== undefined) call.refuse(`${stray} must be real`);
        return fn(...parameters.map((key) => all[key]), Object.fromEntries(options.map((key) => [key, all[key]])));
      };
      if (isRealDType(args.dtype))
        call.refuse("a real dtype would lose the imaginary parts; take the real, imag or abs of the tensor");
      const complexAmong = (keys: string[]): string | undefined => keys.find((key) => involvesComplex(args[key]));
      const stray = !complexAmong(PROMOTING) && complexAmong(ADOPTING);
      if (stray) call.refuse(`${stray} is complex, but x is real; convert x with astype("complex64")`);
      return form.run(args, original, call);
    },
  } as never);
}

const factor = arg.parser<Tensor>("a plain number", (value) => isScalar(value) || isComplexValue(value));
const I = { re: 0, im: 1 } as never;

function summing(formula: ComplexFormula, signed: (grad: Tensor) => Tensor): Form {
  const scaling: ComplexFormula = (z, w, alpha) => formula(z, formulas.mul(w, alpha));
  return {
    repeatable: true,
    run: ({ x, other, alpha }, _, call) =>
      alpha === undefined
        ? pointwise(call, formula, x, other)
        : pointwise(call, scaling, x, other, factor(call.op, "alpha", alpha)),
    gradient: {
      x: () => unchanged,
      other:
        ({ alpha }) =>
        (grad) =>
          signed(alpha === undefined ? grad : timesConjugate(grad, alpha)),
    },
  };
}

/** `value`, which may be real or plain, as a tensor like `grad`. */
const spreadLike = (grad: Tensor, value: Tensor): Tensor => emptyLike(grad).copy_(value);

const power: Form = {
  repeatable: true,
  run({ x, other }, _, call) {
    const n = other as unknown as number;
    if (Number.isInteger(n) && n !== 0 && Math.abs(n) <= 64) return pointwise(call, formulas.wholePower(n), x);
    return n === 0.5 ? pointwise(call, formulas.sqrt, x) : pointwise(call, formulas.pow, x, other);
  },
  gradient: {
    x:
      ({ x, other }) =>
      (grad) => {
        const lower = typeof other === "number" ? other - 1 : spreadLike(grad, other).sub(1);
        return timesConjugate(grad, where(ne(other, 0), mul(other, pow(spreadLike(grad, x), lower)), 0));
      },
    other:
      ({ x, result }) =>
      (grad) =>
        timesConjugate(grad, result.mul(log(where(ne(x, 0), spreadLike(grad, x), 1)))),
  },
};

/** `beta·x + alpha·product`, where a `beta` of 0 ignores `x`. */
const addedProduct = composed(({ x, a, b, beta = 1, alpha = 1 }, original, { op }) => {
  const product = multiplied((a, b) => original({ x: partOf(x, 0), a, b, beta: 0, alpha: 1 }), a, b);
  const term = mul(product, factor(op, "alpha", alpha));
  return beta === 0 ? term : add(term, x, { alpha: factor(op, "beta", beta) as never });
});

/** `x + value·combine(tensor1, tensor2)`. */
const addedTerm = (combine: (a: Tensor, b: Tensor) => Tensor): Form =>
  composed(({ x, tensor1, tensor2, value }, _, { op }) => {
    const [start, a, b] = promoted(op, x, tensor1, tensor2);
    return add(start, combine(a, b), { alpha: value as never });
  });

/** It goes from the nearer end, so that both are exact. */
const lerp = composed((args, _, { op }) => {
  const [x, end, weight] = promoted(op, args.x, args.end, args.weight);
  const gap = end.sub(x);
  return where(weight.abs().lt(0.5), x.add(gap.mul(weight)), end.add(gap.mul(weight.sub(1))));
});

const convolution = (rank: number): Form =>
  composed(({ x, weight, bias }, original) => {
    // Zeros stand for the bias, so that the real operation checks its shape.
    const zeros = bias && zerosLike(real(bias));
    const product = multiplied((x, weight) => original({ x, weight, bias: zeros }), x, weight);
    return bias ? product.add(bias.view([-1, ...Array(rank).fill(1)])) : product;
  });

const combining = (join: (re: Tensor, im: Tensor) => Tensor): Form =>
  composed((args, original) => join(...onParts(args, original)));
const ofTruth = composed(({ x }, original) => original({ x: ne(x, 0) }));
/** `1/√(1 − z²)`. Two roots in place of one keep the side of each branch cut, and cannot overflow. */
const slopeOfAsin = (z: Tensor): Tensor => z.neg().add(1).rsqrt().mul(z.add(1).rsqrt());

/** By the names of the operations that have it, each form. */
const FORMS: Readonly<Record<string, Form>> = {
  "sum mean cumsum diff trace avgPool2d repeat repeatInterleave tile roll rot90 pad diag diagEmbed tril triu": partwise,
  "where gather take takeAlongDim indexSelect indexPut indexAdd indexCopy indexFill scatter scatterAdd maskedFill maskedScatter":
    partwise,
  "round nanToNum": partwise,
  indexPut_: {
    run(args, original, call) {
      checkHolds(call.op, arg.anyTensor(call.op, "x", args.x).dtype, "complex64");
      // Writing the real parts must not change the values that are still to be read.
      onParts({ ...args, values: spared(call.op, args.values, args.x) }, original);
      return args.x;
    },
  },

  "matmul mm bmm mv dot outer cross convolve": bilinear,
  vecdot: composed(({ x, other }, original) => multiplied((x, other) => original({ x, other }), conj(x), other)),
  "addmm addmv addr addbmm baddbmm": addedProduct,
  conv1d: convolution(1),
  conv2d: convolution(2),
  prod,
  cumprod,

  "eq isfinite": { ...combining(logicalAnd), compares: true },
  "ne isnan isinf": { ...combining(logicalOr), compares: true },
  "all any countNonzero": ofTruth,
  var: combining(add),
  std: combining(hypot),
  norm: composed(({ x }, original) => original({ x: abs(x) })),
  abs: composed(({ x }) => hypot(partOf(x, 0) as Tensor, partOf(x, 1) as Tensor)),

  add: summing(formulas.add, unchanged),
  sub: summing(formulas.sub, (grad) => grad.neg()),
  neg: cellwise(formulas.neg, { x: () => (grad) => grad.neg() }),
  mul: cellwise(formulas.mul, {
    x:
      ({ other }) =>
      (grad) =>
        timesConjugate(grad, other),
    other:
      ({ x }) =>
      (grad) =>
        timesConjugate(grad, x),
  }),
  div: {
    repeatable: true,
    run: ({ x, other, roundingMode }, _, call) =>
      roundingMode
        ? call.refuse("complex numbers have no order to round by; leave roundingMode out")
        : pointwise(call, formulas.div, x, other),
    gradient: {
      x:
        ({ other }) =>
        (grad) =>
          div(grad, conjugated(other)),
      other:
        ({ other, result }) =>
        (grad) =>
          timesConjugate(grad, result.div(other)).neg(),
    },
  },
  sign: cellwise(formulas.sign, {
    x:
      ({ x, result }) =>
      (grad) =>
        // Only a turn changes the sign, and by less the farther out `x` lies.
        result
          .mul(I)
          .mul(imag(timesConjugate(grad, result)))
          .div(where(x.ne(0), x.abs(), 1)),
  }),
  addcmul: addedTerm(mul),
  addcdiv: addedTerm(div),
  lerp,

  pow: power,
  square: composed(({ x }) => pow(x, 2)),
  reciprocal: composed(({ x }) => div(1, x)),
  sqrt: analytic(formulas.sqrt, (root) => div(0.5, root), "result"),
  rsqrt: composed(({ x }) => div(1, sqrt(x))),
  exp: analytic(formulas.exp, unchanged, "result"),
  exp2: composed(({ x }) => exp(mul(x, Math.LN2))),
  expm1: analytic(formulas.expm1, exp),
  log: analytic(formulas.log, (z) => div(1, z)),
  log2: composed(({ x }) => log(x).mul(Math.LOG2E)),
  log10: composed(({ x }) => log(x).mul(Math.LOG10E)),
  log1p: analytic(formulas.log1p, (z) => div(1, z.add(1))),
  sigmoid: analytic(formulas.sigmoid, (z) => z.sigmoid().mul(z.neg().sigmoid())),
  sin: analytic(formulas.sin, (z) => z.cos()),
  cos: analytic(formulas.cos, (z) => z.sin().neg()),
  tan: analytic(formulas.tan, (z) => z.add(I).mul(z.sub(I)), "result"),
  sinh: analytic(formulas.sinh, (z) => z.cosh()),
  cosh: analytic(formulas.cosh, (z) => z.sinh()),
  tanh: analytic(formulas.tanh, (z) => sub(1, z).mul(z.add(1)), "result"),
  asin: analytic(formulas.asin, slopeOfAsin),
  acos: analytic(formulas.acos, (z) => slopeOfAsin(z).neg()),
  acosh: analytic(formulas.acosh, (z) => z.sub(1).rsqrt().mul(z.add(1).rsqrt())),
  asinh: analytic(formulas.asinh, (result) => div(1, result.cosh()), "result"),
  atan: analytic(formulas.atan, (z) => div(1, z.add(I)).div(z.sub(I))),
  atanh: analytic(formulas.atanh, (z) => div(1, sub(1, z)).div(z.add(1))),
};

/** Gives each of `operations` its complex variant, which is built at its first call. */
export function installComplexVariants(operations: Record<string, unknown>): void {
  for (const [names, form] of Object.entries(FORMS)) {
    for (const name of names.split(" "))
      (infoOf(operations[name]) as OperationInfo).complex = memoize(() => variantOf(operations[name] as never, form));
  }
}
