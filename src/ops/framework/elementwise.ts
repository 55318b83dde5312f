// Calls an elementwise formula. A tiny call lives or dies by this file, so the common case allocates little.

import { context } from "../../core/context.js";
import { allocate, launchMap } from "../../core/dispatch.js";
import type { DType, RealDType, Scalar, ValueType } from "../../core/dtypes.js";
import { DTYPE_NAMES, isFloat } from "../../core/dtypes.js";
import { show, TensorError } from "../../core/errors.js";
import { isScalar } from "../../core/host.js";
import { scalarType } from "../../core/promotion.js";
import { scope } from "../../core/scope.js";
import { settings as chosen } from "../../core/settings.js";
import { checkTensor, Tensor } from "../../core/tensor.js";
import { ReplayCache } from "../../graph/replay.js";
import type { Value } from "../../kernels/expr.js";
import { toValue } from "../../kernels/expr.js";
import { NONE } from "../../kernels/kernel.js";
import type { Layout } from "../../views/layout.js";
import { broadcastStrides, denseLayout, sortByStride } from "../../views/layout.js";
import type { Shape } from "../../views/shape.js";
import { broadcastShapes, sameList, upTo } from "../../views/shape.js";
import type { AnyFormula, Formula, Operand, Options, Variant } from "./formula.js";
import { KINDS, kindOfTensor, kindOfValue, variantOf } from "./formula.js";
import { presentDevice, uninitialized } from "./fresh.js";
import type { Implementation, OperationInfo } from "./methods.js";
import { callComplex, involvesComplex, published } from "./methods.js";
import type { Parsers } from "./parsers.js";
import { isOptions, optional, parseOptions, scalar, tensor } from "./parsers.js";
import { isTracked, recordRules } from "./rules.js";
import { checkShape, checkTogether, checkWritable, deliver, spared } from "./writes.js";

type Operands = readonly (Operand | undefined)[];

/** A factor such as `alpha` as a value of `type`, for arithmetic in `dtype`. It does not promote. */
export function factorOf(op: string, name: string, factor: Scalar, dtype: DType, type: ValueType): Value {
  if (isFloat(dtype) || scalarType(factor) !== "float32") return toValue(dtype === "bool" ? !!factor : factor, type);
  throw new TensorError(op, `${name} is ${show(factor)}, but the tensors are ${dtype}; use a whole number, or astype`);
}

function scalarsOf(op: string, variant: Variant, operands: Operands, options: Options): readonly Value[] {
  const { scalars, factors, dtype, valueType } = variant;
  if (scalars.length + factors.length === 0) return NONE;
  const values = new Array<Value>(scalars.length + factors.length);
  for (let i = 0; i < scalars.length; i++) values[i] = toValue(operands[scalars[i].operand] as Scalar, scalars[i].type);
  for (let i = 0; i < factors.length; i++) {
    values[scalars.length + i] = factorOf(op, factors[i], options[factors[i]] as Scalar, dtype, valueType);
  }
  return values;
}

/** Whether `x` has `layout`'s shape, and lies in row-major order. */
function isDenseLike({ layout: own }: Tensor, layout: Layout): boolean {
  return own.contiguous && (own === layout || sameList(own.shape, layout.shape));
}

function shapeOf(op: string, operands: Operands): Shape {
  let shape: Shape | undefined;
  for (const x of operands) {
    if (typeof x === "object")
      shape = shape === undefined ? x.layout.shape : broadcastShapes(op, shape, x.layout.shape);
  }
  return shape ?? NONE;
}

/** As in PyTorch, a result's dims lie in memory in the order of its operands'. */
function layoutFor(shape: Shape, operands: Operands): Layout {
  if (operands.every((x) => typeof x !== "object" || x.layout.contiguous)) return denseLayout(shape);
  const strides = operands.filter((x) => typeof x === "object").map((x) => broadcastStrides(x.layout, shape));
  return denseLayout(shape, sortByStride(upTo(shape.length), shape, strides));
}

/** The parsers of an operation's options, and what they give if there are none. */
interface OptionSet {
  readonly inPlaceOptions: Parsers;
  readonly functionOptions: Parsers;
  readonly defaults: Options;
}

function optionsFor(op: string, settings: Parsers, factors: readonly string[]): OptionSet {
  const inPlaceOptions = { ...settings, ...Object.fromEntries(factors.map((factor) => [factor, optional(scalar)])) };
  const functionOptions = { ...inPlaceOptions, out: optional(tensor) };
  return { inPlaceOptions, functionOptions, defaults: parseOptions(op, functionOptions, undefined) };
}

const ONLY_OUT = optionsFor("", {}, []);

/** Makes the function of an elementwise operation from its formula. */
export function elementwise<
  N extends string,
  O extends N = never,
  F extends string = never,
  S extends Parsers = Record<never, never>,
>(declaration: Formula<N, O, F, S>): Implementation {
  const formula = declaration as unknown as AnyFormula;
  const { name, operands: names, factors = [], settings = {}, literals, gradient, check } = formula;
  const count = names.length;
  const placeOfX = names.indexOf("x");
  const required = count - (formula.optional?.length ?? 0);
  const { inPlaceOptions, functionOptions, defaults } =
    formula.settings || formula.factors ? optionsFor(name, settings, factors) : ONLY_OUT;
  const variants = new Map<number | string, Variant>();
  let epoch = chosen.epoch;
  const replays = new ReplayCache(name, (...operands: Operands) => apply(name, operands, defaults, undefined));

  function keyWith(kinds: number, options: Options): string {
    let key = `${kinds}`;
    for (const factor of factors) key += options[factor] === undefined ? "-" : "+";
    for (const setting in settings) key += ` ${options[setting]}`;
    return key;
  }

  /** Without a target, `width` may name the result's dtype, which then widens the arithmetic as a target's does. */
  function apply(op: string, operands: Operands, options: Options, target: Tensor | undefined, width?: DType): Tensor {
    let kinds = target ? target.storage.dtypeIndex + 1 : width ? DTYPE_NAMES.indexOf(width as RealDType) + 1 : 0;
    let first = target;
    let dense = true;
    let tracked = target?.edge !== undefined;
    for (let i = 0; i < count; i++) {
      const x = operands[i];
      if (isScalar(x) || (x === undefined && i >= required)) {
        kinds = kinds * KINDS + kindOfValue(x, i === count - 1 ? literals : undefined);
        continue;
      }
      const operand = checkTensor(
        op,
        names[i],
        x,
        i < required ? "a tensor or a number" : "a tensor, a number or undefined",
      );
      kinds = kinds * KINDS + kindOfTensor(operand);
      if (first === undefined) first = operand;
      else checkTogether(op, first, operand);
      dense &&= isDenseLike(operand, first.layout);
      tracked ||= operand.edge !== undefined;
    }
    tracked &&= context.gradEnabled;
    if (target !== undefined) checkWritable(op, target);

    if (epoch !== chosen.epoch) variants.clear();
    epoch = chosen.epoch;
    const key = options === defaults ? kinds : keyWith(kinds, options);
    let variant = variants.get(key);
    if (variant === undefined) {
      variant = variantOf(op, formula, operands, options, target?.dtype ?? width);
      variants.set(key, variant);
    }
    check?.(op, operands, variant.dtype);
    const scalars = scalarsOf(op, variant, operands, options);
    const device = first === undefined ? presentDevice(op) : first.storage.device;
    const dtype = variant.program.outputs[0];

    if (target !== undefined) {
      // A fault must leave the target as it was.
      if (tracked || (variant.program.canFault && device.synchronous))
        return applyAside(op, operands, options, target, tracked, variant.dtype);
      if (!dense || variant.program.inputs.length === 0) checkShape(op, target, shapeOf(op, operands));
      launchMap(op, variant, operands, scalars, target);
      return target;
    }

    const like = first?.layout;
    const result =
      dense && like?.offset === 0
        ? new Tensor(allocate(op, device, dtype, like.numel), like)
        : uninitialized(op, layoutFor(shapeOf(op, operands), operands), dtype, device);
    try {
      launchMap(op, variant, operands, scalars, result);
    } catch (error) {
      result.dispose();
      throw error;
    }
    if (tracked) record(op, operands, options, result);
    return result;
  }

  /** Apart from `apply`, because a function that holds a closure allocates for it at every call. */
  function record(op: string, operands: Operands, options: Options, result: Tensor): void {
    if (gradient === undefined) return;
    const args: Record<string, unknown> = {};
    for (const key in options) args[key] = options[key];
    for (let i = 0; i < count; i++) args[names[i]] = operands[i];
    const unrounded = (): Tensor =>
      apply(op, operands, options, uninitialized(op, result.layout, "float32", result.storage.device));
    recordRules(name, gradient, args as never, result, unrounded);
  }

  /** Computes a result of its own in `dtype`, and copies that to `target`. */
  function applyAside(
    op: string,
    operands: Operands,
    options: Options,
    target: Tensor,
    tracked: boolean,
    dtype: DType,
  ): Tensor {
    const { device } = context;
    context.device = target.storage.device;
    try {
      scope(() => {
        const safe = tracked ? operands.map((x) => spared(op, x, target)) : operands;
        deliver(op, target, apply(op, safe, options, undefined, formula.compares ? undefined : dtype));
      });
    } finally {
      context.device = device;
    }
    return target;
  }

  /** The result of a call whose like has come often, by a replay that is made now. */
  function learnt(operands: Operands): unknown {
    if (!replays.isDue() || !(operands[0] instanceof Tensor)) return undefined;
    const isPlain = operands.every((x) =>
      x instanceof Tensor ? !x.released && !x.isComplex() && !isTracked(x) : typeof x !== "object",
    );
    return isPlain ? replays.learn(operands[0], operands, false) : undefined;
  }

  function invoke(op: string, inPlace: boolean, a: unknown, b: unknown, c: unknown, d: unknown, e: unknown): Tensor {
    const operands = count === 1 ? [a] : count === 2 ? [a, b] : [a, b, c];
    let given = count === 1 ? b : count === 2 ? c : d;
    const extra = count === 1 ? c : count === 2 ? d : e;
    if (extra !== undefined) throw new TensorError(op, `unexpected argument ${show(extra)}; options go in one object`);
    for (let i = required; i < count && given === undefined; i++) {
      if (isOptions(operands[i])) [given] = operands.splice(i, 1, undefined);
    }
    // A capture takes a launch down as quickly as it would a replay.
    if (given === undefined && !inPlace && context.capture === undefined) {
      const replayed = replays.take(operands[0], operands) ?? learnt(operands as Operands);
      if (replayed !== undefined) return replayed as Tensor;
    }
    if (info.complex && (involvesComplex(a) || involvesComplex(b) || involvesComplex(c) || involvesComplex(d)))
      return callComplex(info, inPlace, [a, b, c, d]) as Tensor;
    const options: Options =
      given === undefined ? defaults : parseOptions(op, inPlace ? inPlaceOptions : functionOptions, given);
    const target = inPlace ? checkTensor(op, "x", operands[placeOfX]) : (options.out as Tensor | undefined);
    return apply(op, operands as Operands, options, target);
  }

  const inPlaceName = `${name}_`;
  const info: OperationInfo = {
    name,
    parameters: names,
    inPlace: formula.inPlace ? (a, b, c, d, e) => invoke(inPlaceName, true, a, b, c, d, e) : undefined,
    options: Object.keys(inPlaceOptions),
    takesOut: true,
    differentiable: gradient !== undefined,
  };
  return published(
    info,
    (a?: unknown, b?: unknown, c?: unknown, d?: unknown, e?: unknown) => invoke(name, false, a, b, c, d, e) as never,
  );
}
