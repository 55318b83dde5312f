// Runs a complex formula as one real map with two outputs.

import { operandOf, partsOf } from "../../core/dispatch.js";
import type { DType, Scalar } from "../../core/dtypes.js";
import { complexTypeOf, DTYPES, partTypeOf } from "../../core/dtypes.js";
import { asFloat, resultType, widenedFor } from "../../core/promotion.js";
import { Tensor } from "../../core/tensor.js";
import { memoize } from "../../kernels/cache.js";
import { constant, load, scalar, toValue } from "../../kernels/expr.js";
import type { MapProgram } from "../../kernels/program.js";
import { defineProgram } from "../../kernels/program.js";
import type { Shape } from "../../views/shape.js";
import { broadcastShapes, upTo } from "../../views/shape.js";
import type { Call } from "../framework/call.js";
import type { AnyOperand } from "../framework/formula.js";
import { typeOf } from "../framework/formula.js";
import { filled } from "../framework/fresh.js";
import { involvesComplex } from "../framework/methods.js";
import { anyOperand } from "../framework/parsers.js";
import { typed } from "../framework/widening.js";
import type { ComplexFormula, Parts } from "./formulas.js";

/** Where a part of an operand comes from: a tensor of some dtype, a scalar of the launch, or nowhere if it is zero. */
type Source = DType | "scalar" | undefined;

const programOf = memoize((formula: ComplexFormula, dtype: DType, ...sources: Source[]): MapProgram => {
  const { valueType } = DTYPES[dtype];
  const inputs: DType[] = [];
  let scalars = 0;
  const parts = sources.map((source) => {
    if (source === undefined) return constant(0, valueType);
    return source === "scalar" ? scalar(scalars++, valueType) : load(inputs.push(source) - 1, source).cast(valueType);
  });
  const values = formula(...upTo(parts.length / 2).map((i): Parts => [parts[2 * i], parts[2 * i + 1]]));
  return defineProgram({ kind: "map", inputs, outputs: [dtype, dtype], values });
});

const commonType = (operands: readonly AnyOperand[]): DType =>
  complexTypeOf(asFloat(partTypeOf(resultType(operands.map(typeOf)))));

const operandsOf = (op: string, given: unknown[]): AnyOperand[] => given.map((x) => anyOperand(op, "each operand", x));

/** Operands as tensors of their common precision, so that no step among them rounds or wraps. Real ones stay real. */
export function promoted(op: string, ...given: unknown[]): Tensor[] {
  const operands = operandsOf(op, given);
  const common = commonType(operands);
  return operands.map((x) => {
    const dtype = involvesComplex(x) ? common : partTypeOf(common);
    return x instanceof Tensor ? typed(x, dtype) : filled(op, [], dtype, x);
  });
}

/** `formula` of each cell of some operands, which broadcast and promote. */
export function pointwise(call: Call, formula: ComplexFormula, ...given: unknown[]): Tensor {
  const operands = operandsOf(call.op, given);
  const tensors = operands.filter((x) => x instanceof Tensor);
  const shape = tensors.reduce<Shape>((joint, x) => broadcastShapes(call.op, joint, x.layout.shape), []);
  const result = call.output(shape, widenedFor(commonType(operands), call.target?.dtype));
  const sources: Source[] = [];
  const scalars: Scalar[] = [];
  for (const x of operands) {
    const source = x instanceof Tensor ? x.storage.dtype : "scalar";
    if (!(x instanceof Tensor)) scalars.push(...(typeof x === "object" ? [x.re, x.im] : [x]));
    sources.push(source, involvesComplex(x) ? source : undefined);
  }
  call.launch({
    program: programOf(formula, result.storage.dtype, ...sources),
    shape,
    inputs: tensors.flatMap(partsOf).map((part) => operandOf(part, shape)),
    outputs: partsOf(result).map((part) => operandOf(part)),
    scalars: scalars.map((value) => toValue(value, DTYPES[result.dtype].valueType)),
  });
  return result;
}
