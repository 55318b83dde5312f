// The way to declare a view: a function from layout to layout, from which the gradient follows.

import { context } from "../../core/context.js";
import { aliasOf } from "../../core/planes.js";
import type { Edge } from "../../core/tape.js";
import { GradNode } from "../../core/tape.js";
import type { Tensor } from "../../core/tensor.js";
import { checkAnyTensor } from "../../core/tensor.js";
import type { Layout } from "../../views/layout.js";
import { denseLayout, withImaginary } from "../../views/layout.js";
import { filled } from "./fresh.js";
import type { Implementation } from "./methods.js";
import { published } from "./methods.js";
import { checkNoMore } from "./parsers.js";
import { copied, edgeTo, patching, unaryNode } from "./rules.js";
import { through } from "./spreading.js";

/** A view of `x`, with at most three further parameters. */
export interface ViewDeclaration {
  readonly name: string;
  /** The parameters after `x`, options included. */
  readonly parameters: readonly string[];
  /** Checks the arguments and gives the view's layout; or nothing, to be asked again about a row-major copy. */
  layout(op: string, layout: Layout, a: unknown, b: unknown, c: unknown): Layout | undefined;
  /** By default the gradient is spread over zeros, which is right for every view and needless for some. */
  gradient?(input: Layout, a: unknown, b: unknown, c: unknown): (grad: Tensor) => Tensor;
}

/** A view of `x` that has no history yet. If `x` is complex, `layout` places the real parts, and the others follow. */
export function viewOf(x: Tensor, layout: Layout): Tensor {
  const { imaginary } = x.layout;
  return aliasOf(x, imaginary === undefined ? layout : withImaginary(layout, imaginary));
}

/** Makes the function of a view from its declaration. */
export function view({ name, parameters, layout: layoutOf, gradient }: ViewDeclaration): Implementation {
  const count = parameters.length;

  function record(x: Tensor, result: Tensor, a: unknown, b: unknown, c: unknown): void {
    const derive = x.family?.derive;
    // Going by way of `x` would make a gradient of its whole size, anew after each write.
    if (derive && x.history?.derived) {
      result.setEdge(derive(result.layout));
      return;
    }
    const dense = denseLayout(x.layout.shape);
    const pullback = gradient?.(dense, a, b, c) ?? patching(layoutOf(name, dense, a, b, c) as Layout);
    result.setEdge(edgeTo(unaryNode(name, x.edge, pullback), result));
  }

  function ofCopy(x: Tensor, a: unknown, b: unknown, c: unknown): Tensor {
    const dense = copied(name, x);
    const result = apply(dense, a, b, c);
    dense.dispose();
    return result;
  }

  function apply(given: unknown, a?: unknown, b?: unknown, c?: unknown, d?: unknown): Tensor {
    const x = checkAnyTensor(name, "x", given);
    const layout = layoutOf(name, x.layout, a, b, c);
    checkNoMore(name, count === 3 ? d : count === 2 ? c : count === 1 ? b : a);
    if (layout === undefined) return ofCopy(x, a, b, c);
    const result = viewOf(x, layout);
    if (x.history !== undefined && context.gradEnabled) record(x, result, a, b, c);
    return result;
  }

  return published({ name, parameters: ["x", ...parameters], differentiable: true }, apply as Implementation);
}

/** Views that cut `x` into pieces which share no cell. */
export interface PiecesDeclaration {
  readonly name: string;
  readonly parameters: readonly string[];
  layouts(op: string, layout: Layout, a: unknown, b: unknown): Layout[];
}

/** One node for all pieces: a node for each would make zeros of the whole for each. */
function joining(op: string, input: Edge, layouts: readonly Layout[]): GradNode {
  return new GradNode(op, [input], (grads) => {
    const whole = filled(op, input.shape, input.dtype, 0);
    for (const [i, grad] of grads.entries()) if (grad !== undefined) through(whole, layouts[i]).copy_(grad);
    return [whole];
  });
}

/** Makes the function of an operation that gives several views. */
export function pieces({ name, parameters, layouts }: PiecesDeclaration): Implementation {
  function apply(given: unknown, a?: unknown, b?: unknown, c?: unknown): Tensor[] {
    const x = checkAnyTensor(name, "x", given);
    checkNoMore(name, parameters.length === 2 ? c : b);
    const results = layouts(name, x.layout, a, b).map((layout) => viewOf(x, layout));
    if (x.history !== undefined && context.gradEnabled && results.length > 0) {
      const node = joining(name, x.history, layouts(name, denseLayout(x.layout.shape), a, b));
      for (const [slot, result] of results.entries()) result.setEdge(edgeTo(node, result, slot));
    }
    return results;
  }
  return published({ name, parameters: ["x", ...parameters], differentiable: true }, apply as Implementation);
}
