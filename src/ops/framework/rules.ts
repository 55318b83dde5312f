// Turns an operation's gradient rules into a node of the graph.

import { context, within } from "../../core/context.js";
import { copy, orderOf } from "../../core/dispatch.js";
import type { DType, Scalar } from "../../core/dtypes.js";
import { isFloat, isInexact } from "../../core/dtypes.js";
import type { Edge, Patch } from "../../core/tape.js";
import { GradNode } from "../../core/tape.js";
import { Tensor } from "../../core/tensor.js";
import { isHalf } from "../../kernels/conversions.js";
import type { Layout } from "../../views/layout.js";
import { denseLayout } from "../../views/layout.js";
import type { Shape } from "../../views/shape.js";
import { uninitialized, written } from "./fresh.js";
import { widened } from "./widening.js";

/**
 * Gives an input's gradient from the result's, in public operations. It may have any float dtype, and any shape
 * that the input broadcasts to. For a list of tensors, `index` says whose gradient is meant.
 */
export type Pullback = (grad: Tensor, index: number) => Tensor;

/**
 * What a gradient rule may take from the forward call. Taking a tensor saves it for the backward pass, so a rule
 * names in its first parameter list just what it needs. `shapes` costs nothing, and `copies` saves a copy of an
 * argument, which the user may then overwrite.
 *
 * A rule computes in `float32` at least: it is called again with `float32` copies of the 16-bit tensors that it saved.
 */
export type Forward<A, R> = A & {
  readonly result: R;
  readonly copies: A;
  readonly shapes: { readonly [K in keyof A]: A[K] extends readonly Tensor[] ? readonly Shape[] : Shape };
};

/** A rule for each argument that has a gradient. */
export type GradientRules<A, R = Tensor> = { readonly [K in keyof A]?: (forward: Forward<A, R>) => Pullback };

const roundingOnce = new WeakSet<object>();

/** Marks rules whose pullbacks are one kernel, which computes in `float32` by itself and so needs no wider copies. */
export function roundsOnce<T extends object>(rules: T): T {
  roundingOnce.add(rules);
  return rules;
}

/** Whether operations on `value` are to be recorded now. */
export function isTracked(value: unknown): value is Tensor {
  return context.gradEnabled && value instanceof Tensor && value.edge !== undefined;
}

/** @internal The edge of result number `slot` of `node`, which `result` stands for. */
export function edgeTo(node: GradNode, result: Tensor, slot = 0): Edge {
  return { node, slot, shape: result.layout.shape, dtype: result.dtype };
}

/** @internal A node with one input and one result, which saves nothing. */
export function unaryNode(op: string, input: Edge | undefined, pullback: (grad: Tensor) => Tensor | Patch): GradNode {
  return new GradNode(op, [input], ([grad]) => [pullback(grad as Tensor)]);
}

/** An object whose values `find` gives when they are first read, and which are then kept in `found`. */
function lazily(find: (name: string) => unknown, found: Record<string, unknown> = {}): object {
  return new Proxy(found, { get: (_, name: string) => (found[name] ??= find(name)) });
}

function shapeOf(value: unknown): unknown {
  return value instanceof Tensor ? value.layout.shape : Array.isArray(value) ? value.map(shapeOf) : [];
}

function shapesOf(args: object): object {
  const shapes: Record<string, unknown> = {};
  for (const name in args) shapes[name] = shapeOf(args[name as never]);
  return shapes;
}

/**
 * Gives `result`, which is new, the history of having come from `args`. Of `{ values, indices }`, the values get it.
 * `unrounded` computes a 16-bit result again in `float32`, for a rule that reads it.
 */
export function recordRules<A extends object, R>(
  op: string,
  rules: GradientRules<A, R>,
  args: A,
  result: R,
  unrounded?: () => Tensor,
): void {
  const output = result instanceof Tensor ? result : (result as { values: Tensor }).values;
  if (!isInexact(output.dtype)) return;
  const edges: Edge[] = [];
  const sources: { name: keyof A; index: number }[] = [];
  for (const name in rules) {
    const given = args[name];
    const values = Array.isArray(given) ? given : [given];
    for (let index = 0; index < values.length; index++) {
      if (!isTracked(values[index])) continue;
      edges.push(values[index].edge);
      sources.push({ name, index });
    }
  }
  if (edges.length === 0) return;
  const node = new GradNode(op, edges);
  output.disown();
  output.setEdge(edgeTo(node, output));

  const save = (value: unknown): unknown => {
    if (value instanceof Tensor) return node.save(value, value.edge);
    if (Array.isArray(value)) return value.map(save);
    return value === result ? lazily((name) => save(result[name as keyof R])) : value;
  };
  const saveInstead = (standIn: Tensor, { edge }: Tensor): Tensor => {
    const handle = node.save(standIn, edge);
    standIn.dispose();
    return handle;
  };
  const saveCopy = (x: Tensor): Tensor => saveInstead(copied(op, x, orderOf(x.layout)), x);
  const taken: Record<string, unknown> = {};
  const copies: Record<string, unknown> = {};
  const forward = lazily((name) => {
    if (name === "shapes") return shapesOf(args);
    if (name === "copies") return lazily((key) => saveCopy(args[key as keyof A] as Tensor), copies);
    if (name === "result" && unrounded && isHalf(output.dtype) && !roundingOnce.has(rules))
      return saveInstead(within({ gradEnabled: false }, unrounded), output);
    return save(name === "result" ? result : args[name as keyof A]);
  }, taken);
  const ruleOf = (name: keyof A): Rule => rules[name] as Rule;
  let pullback: Pullback | undefined;
  const pullbacks = sources.map(({ name }, i) => {
    if (i === 0 || name !== sources[i - 1].name) pullback = ruleOf(name)(forward);
    return pullback as Pullback;
  });
  const isNarrow = isHalf(output.dtype) || node.saved.some(({ tensor }) => isHalf(tensor.dtype));
  // A rule that reads no floats only moves or scales the gradient, which 16 bits do as well.
  const hasSteps = isNarrow && node.saved.some(({ tensor }) => isFloat(tensor.dtype)) && !roundingOnce.has(rules);
  node.backward = backwardOf(
    sources.map(({ name, index }, i) => {
      const widens = isNarrow && (hasSteps || !isHalf(edges[i].dtype));
      return [widens ? inFloat32(ruleOf(name), { ...taken, copies }) : pullbacks[i], index];
    }),
  );
}

type Rule = (forward: object) => Pullback;

/** The pullback of `rule` on `float32` copies of what it has `taken`, which last only as long as it runs. */
function inFloat32(rule: Rule, taken: Readonly<Record<string, unknown>>): Pullback {
  return (grad, index) => rule(widenedFields(taken))(widened(grad), index);
}

function widenedFields(fields: Readonly<Record<string, unknown>>): object {
  const widen = (value: unknown): unknown =>
    value instanceof Tensor ? widened(value) : Array.isArray(value) ? value.map(widen) : value;
  return lazily((name) => (name === "copies" ? widenedFields(fields[name] as typeof fields) : widen(fields[name])));
}

/** Apart from `recordRules`, so that the closure holds no tensor that was not saved. */
function backwardOf(pullbacks: readonly (readonly [Pullback, number])[]): GradNode["backward"] {
  return ([grad], wanted) =>
    pullbacks.map(([pullback, index], i) => (wanted[i] ? pullback(grad as Tensor, index) : undefined));
}

/** A dense copy of `x`, with its dims in memory as in `order`, through which gradients flow. */
export function copied(op: string, x: Tensor, order?: readonly number[], dtype: DType = x.dtype): Tensor {
  const result = uninitialized(op, denseLayout(x.layout.shape, order), dtype, x.storage.device);
  written(result, () => copy(op, result, x));
  if (isTracked(x) && isInexact(dtype)) result.setEdge(edgeTo(unaryNode(op, x.edge, unchanged), result));
  return result;
}

/** The pullback of an input that passes straight through. */
export function unchanged(grad: Tensor): Tensor {
  return grad;
}

/** @internal The pullback of a view that would have `layout` if its input were row-major. */
export function patching(layout: Layout): (grad: Tensor) => Patch {
  return (grad) => ({ grad, layout });
}

/** `grad` times a factor such as `alpha`, which is 1 if it was left out. */
export function scaled(grad: Tensor, factor: Scalar | undefined): Tensor {
  return factor === undefined || factor === 1 ? grad : grad.mul(factor);
}
