// The backward pass: walks the graph from results to inputs, each node once, without recursion.

import { context, within } from "../core/context.js";
import { TensorError } from "../core/errors.js";
import { Owner } from "../core/lifetime.js";
import { scope } from "../core/scope.js";
import type { Edge, GradNode, Patch } from "../core/tape.js";
import { Leaf } from "../core/tape.js";
import { Tensor } from "../core/tensor.js";
import { copied } from "../ops/framework/rules.js";
import { isAlone, spread } from "../ops/framework/spreading.js";
import { countOf, sameList, upTo } from "../views/shape.js";

/** A gradient that arrives at an edge. */
export interface Seed {
  readonly edge: Edge;
  readonly grad: Tensor;
}

/** How to walk. */
export interface Walk {
  readonly op: string;
  /** Whether the gradient of this node's results is asked for. The walk goes no further there. */
  isGoal(node: GradNode): boolean;
  /** Whether the gradients get histories of their own. */
  readonly createGraph: boolean;
  /** Whether nodes keep what they saved. */
  readonly retainGraph: boolean;
}

/** The nodes that `roots` lead to, in the order that they were made, and so each after its inputs' nodes. */
export function nodesBehind(roots: readonly GradNode[], stopsAt: (node: GradNode) => boolean): GradNode[] {
  const nodes = new Set(roots);
  for (const node of nodes) if (!stopsAt(node)) for (const edge of node.inputs) if (edge) nodes.add(edge.node);
  return [...nodes].sort((a, b) => a.serial - b.serial);
}

/** Why no pass can go through `node` any more, if none can. */
export function obstacleIn(node: GradNode): string | undefined {
  if (node.backward === undefined)
    return `an earlier pass freed what ${node.operation} saved; give that pass { retainGraph: true }`;
  for (const { tensor, version } of node.saved) {
    if (version === undefined || tensor.storage.version === version) continue;
    return (
      `the gradient of ${node.operation} needs a tensor (${tensor.summary}) that has since been written to; ` +
      "write to a clone, or use the form that is not in place"
    );
  }
  return undefined;
}

/** `grad` in the shape and dtype of `edge`, summed over the dims along which that was broadcast. */
function fitted(grad: Tensor, { shape, dtype }: Edge): Tensor {
  let result = grad;
  if (!sameList(grad.layout.shape, shape)) {
    const added = grad.ndim - shape.length;
    const dims = upTo(grad.ndim).filter((d) => d < added || shape[d - added] !== grad.layout.shape[d]);
    result = grad.sum(dims).view(shape);
  }
  return result.dtype === dtype ? result : result.astype(dtype);
}

/** Another tensor object with `grad`'s cells and history. */
function twinOf(grad: Tensor, owner: Owner): Tensor {
  const twin = new Tensor(grad.storage, grad.layout, owner);
  if (context.gradEnabled) twin.setEdge(grad.edge);
  return twin;
}

/** The gradients that wait at each node's results. */
class Totals {
  readonly #byNode = new Map<GradNode, (Tensor | undefined)[]>();

  add(edge: Edge, part: Tensor | Patch): void {
    const totals = this.#byNode.get(edge.node) ?? [];
    this.#byNode.set(edge.node, totals);
    const before = totals[edge.slot];
    // Each of many views of one tensor then costs its own size, and not the tensor's.
    if (!(part instanceof Tensor) && before && isAlone(before) && !context.gradEnabled) {
      spread(part.grad, part.layout, before);
      return;
    }
    const grad =
      part instanceof Tensor
        ? fitted(part, edge)
        : spread(part.grad, part.layout, countOf(edge.shape)).view(edge.shape);
    totals[edge.slot] = twinOf(before === undefined ? grad : before.add(grad), Owner.user);
    before?.dispose();
  }

  at(node: GradNode): (Tensor | undefined)[] | undefined {
    return this.#byNode.get(node);
  }

  release(node: GradNode): void {
    for (const total of this.#byNode.get(node) ?? []) total?.dispose();
    this.#byNode.delete(node);
  }

  releaseAll(): void {
    for (const node of this.#byNode.keys()) this.release(node);
  }
}

/** Sends `seeds` back through the graph, and hands the gradient of each goal that they reach to `receive`. */
export function propagate(
  seeds: readonly Seed[],
  walk: Walk,
  receive: (goal: GradNode, grad: Tensor, slot: number) => void,
): void {
  const { op, isGoal, createGraph, retainGraph } = walk;
  const leading = new Set<GradNode>();
  const leads = (edge: Edge | undefined): boolean => edge !== undefined && leading.has(edge.node);
  for (const node of nodesBehind(
    seeds.map(({ edge }) => edge.node),
    isGoal,
  )) {
    if (isGoal(node) || node.inputs.some(leads)) leading.add(node);
  }
  const goals = [...leading].filter(isGoal);
  const nodes = [...leading].filter((node) => !isGoal(node)).reverse();
  // All is checked first, and goals are served last, so that a refused pass changes nothing.
  for (const node of nodes) {
    const obstacle = obstacleIn(node);
    if (obstacle !== undefined) throw new TensorError(op, obstacle);
  }

  const totals = new Totals();
  const run = (node: GradNode): void => {
    const results = totals.at(node);
    if (results === undefined) return;
    const wanted = node.inputs.map(leads);
    context.device = results.find(Boolean)?.storage.device;
    const grads = node.backward?.(results, wanted) ?? [];
    for (const [i, grad] of grads.entries()) if (wanted[i] && grad) totals.add(node.inputs[i] as Edge, grad);
  };
  try {
    within({ gradEnabled: createGraph }, () => {
      scope(() => {
        for (const { edge, grad } of seeds) totals.add(edge, grad);
      });
      for (const node of nodes) {
        context.tracer?.usedStep(node);
        scope(() => run(node));
        totals.release(node);
        if (!retainGraph && node.saved.length > 0) node.free();
      }
      for (const goal of goals) {
        totals.at(goal)?.forEach((grad, slot) => void receive(goal, grad as Tensor, slot));
        totals.release(goal);
      }
    });
  } finally {
    totals.releaseAll();
  }
}

/** A new tensor object with `grad`'s values, whose memory nothing else shares, so that users may write to it. */
export function exclusive(grad: Tensor): Tensor {
  return isAlone(grad) ? twinOf(grad, Owner.scope) : copied("backward", grad);
}

/** Whether `node` collects gradients for a tensor. */
export function isLeaf(node: GradNode): node is Leaf {
  return node instanceof Leaf;
}
