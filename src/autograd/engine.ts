// The backward pass: walks the graph from results to inputs, each node once, without recursion.

import { context, within } from "../core/context.js";
import type { DType } from "../core/dtypes.js";
import { isComplexType } from "../core/dtypes.js";
import { TensorError } from "../core/errors.js";
import { Owner } from "../core/lifetime.js";
import { checkSynchronous, scope } from "../core/scope.js";
import type { Edge, Gradients, GradNode, Leaf, Patch } from "../core/tape.js";
import { isLeaf, nodesLeadingTo } from "../core/tape.js";
import { Tensor, watching } from "../core/tensor.js";
import { fusing } from "../graph/lazy.js";
import { Pacer } from "../graph/pacer.js";
import { isHalf } from "../kernels/conversions.js";
import { copied } from "../ops/framework/rules.js";
import { isAlone, spread } from "../ops/framework/spreading.js";
import { typed, widened } from "../ops/framework/widening.js";
import { countOf, sameList, upTo } from "../views/shape.js";

/** A gradient that arrives at an edge. */
export interface Seed {
  readonly edge: Edge;
  readonly grad: Tensor;
}

/** How to walk. */
export interface Walk {
  readonly op: string;
  /** Whether the gradients get histories of their own. */
  readonly createGraph: boolean;
  /** Whether nodes keep what they saved. */
  readonly retainGraph: boolean;
}

/** Why no pass can go through `node` any more, if none can. */
function obstacleIn(node: GradNode): string | undefined {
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

/** `grad` in the shape of `edge`, summed over the dims along which that was broadcast. It may stay in float32. */
function fitted(grad: Tensor, { shape, dtype }: Edge): Tensor {
  // A real input to a complex operation can move only along the real axis.
  let result = grad.isComplex() && !isComplexType(dtype) ? grad.real() : grad;
  if (!sameList(grad.layout.shape, shape)) {
    const added = grad.ndim - shape.length;
    const dims = upTo(grad.ndim).filter((d) => d < added || shape[d - added] !== grad.layout.shape[d]);
    result = result.sum(dims).view(shape);
  }
  return isHalf(dtype) && result.dtype === "float32" ? result : typed(result, dtype);
}

/** Another tensor object with `grad`'s cells and history. */
function twinOf(grad: Tensor, owner: Owner): Tensor {
  const twin = new Tensor(grad.storage, grad.layout, owner);
  if (context.gradEnabled) twin.setEdge(grad.edge);
  return twin;
}

/** The gradients that wait at each node's results. Those of 16-bit floats add up in float32, and are rounded once. */
class Totals {
  readonly #byNode = new Map<GradNode, (Tensor | undefined)[]>();
  /** The dtype that each total in float32 is yet to be rounded to. */
  readonly #unrounded = new Map<Tensor, DType>();

  add(edge: Edge, part: Tensor | Patch): void {
    const totals = this.#byNode.get(edge.node) ?? [];
    this.#byNode.set(edge.node, totals);
    const before = totals[edge.slot];
    // Each of many views of one tensor then costs its own size, and not the tensor's.
    if (!(part instanceof Tensor) && before && isAlone(before) && !isHalf(before.dtype) && !context.gradEnabled) {
      spread(part.grad, part.layout, before);
      return;
    }
    const grad =
      part instanceof Tensor
        ? fitted(part, edge)
        : spread(part.grad, part.layout, countOf(edge.shape)).view(edge.shape);
    const total = twinOf(before === undefined ? grad : widened(before).add(grad), Owner.user);
    totals[edge.slot] = total;
    if (total.dtype !== edge.dtype) this.#unrounded.set(total, edge.dtype);
    if (before) this.#unrounded.delete(before);
    before?.dispose();
  }

  /** The finished totals of `node`. */
  at(node: GradNode): (Tensor | undefined)[] | undefined {
    const totals = this.#byNode.get(node);
    if (totals === undefined || this.#unrounded.size === 0) return totals;
    for (const [slot, total] of totals.entries()) {
      const dtype = total && this.#unrounded.get(total);
      if (!dtype) continue;
      const rounded = total.astype(dtype);
      totals[slot] = twinOf(rounded, Owner.user);
      rounded.dispose();
      this.#unrounded.delete(total);
      total.dispose();
    }
    return totals;
  }

  /** Lets the hooks of `node` see its totals, and replace them. */
  applyHooks(node: GradNode): void {
    const totals = this.at(node) ?? [];
    for (const { slot, hook } of node.hooks ?? []) {
      const before = totals[slot];
      if (!before) continue;
      // A hook may write to the gradient, which may be another tensor's too.
      const own = copied("registerHook", before);
      const given = checkSynchronous("registerHook", hook(own));
      const after = given instanceof Tensor ? given : own;
      if (!after.checkAny("registerHook").isSameSizeAs(before) || after.storage.device !== before.storage.device)
        throw new TensorError(
          "registerHook",
          `a hook gave ${after.summary} for a gradient of ${before.summary}; make them match`,
        );
      totals[slot] = twinOf(after.astype(before.dtype), Owner.user);
      before.dispose();
    }
  }

  release(node: GradNode): void {
    for (const total of this.#byNode.get(node) ?? []) total?.dispose();
    this.#byNode.delete(node);
  }

  releaseAll(): void {
    for (const node of this.#byNode.keys()) this.release(node);
  }
}

/** Where a backward pass ends. */
interface Goals {
  /** Whether the gradients of this node's results are asked for. The pass goes no further there. */
  includes(node: GradNode): boolean;
  /** No goal has a lower serial number, so the pass need not look at older nodes. */
  readonly oldest: number;
  /** Whether the hooks of the goals run too. */
  readonly hooksGoals?: boolean;
  /** Called for each goal that the pass leads to, before it starts. */
  expect?(goal: GradNode): void;
  /** Called for each node that has got its gradients, once its hooks have run. */
  pass?(node: GradNode, totals: Gradients): void;
  /** Called last, for each goal. */
  receive(goal: GradNode, totals: Totals): void;
}

const pacer = new Pacer();
let isTransposing = false;

/** Calls `fn`, whose backward passes are recorded only to be transposed for forward mode. Hooks have no part in that. */
export function transposing<R>(fn: () => R): R {
  const before = isTransposing;
  isTransposing = true;
  try {
    return fn();
  } finally {
    isTransposing = before;
  }
}

/** Sends `seeds` back through the graph to `goals`. */
function propagate(seeds: readonly Seed[], goals: Goals, { op, createGraph, retainGraph }: Walk): void {
  const roots = seeds.map(({ edge }) => edge);
  const leading = nodesLeadingTo(roots, goals.includes, goals.oldest);
  const leads = (edge: Edge | undefined): boolean => edge !== undefined && leading.has(edge.node);
  const reached = [...leading].filter(goals.includes);
  const nodes = [...leading].filter((node) => !goals.includes(node)).reverse();
  // All is checked first, and goals are served last, so that a refused pass changes nothing.
  for (const node of nodes) {
    watching.trace?.walked(node);
    const obstacle = obstacleIn(node);
    if (obstacle !== undefined) throw new TensorError(op, obstacle);
  }
  for (const goal of reached) goals.expect?.(goal);

  const totals = new Totals();
  const run = (node: GradNode): void => {
    const results = totals.at(node);
    if (results === undefined) return;
    const wanted = node.inputs.map(leads);
    context.device = results.find(Boolean)?.storage.device;
    if (node.hooks !== undefined && !isTransposing) totals.applyHooks(node);
    goals.pass?.(node, results);
    const grads = node.backward?.(results, wanted) ?? [];
    if (
      isTransposing &&
      node.hasUserRule &&
      grads.some((grad, i) => wanted[i] && (grad as Tensor)?.requiresGrad === false)
    ) {
      const remedy = "compute each of its gradients from the one that it is given, with recording on, or use vjp";
      throw new TensorError(op, `forward mode cannot differentiate the rule of a ${node.operation}; ${remedy}`);
    }
    for (const [i, grad] of grads.entries()) if (wanted[i] && grad) totals.add(node.inputs[i] as Edge, grad);
  };
  const walk = (): void => {
    try {
      scope(() => {
        for (const { edge, grad } of seeds) totals.add(edge, grad);
      });
      for (const node of nodes) {
        scope(() => run(node));
        totals.release(node);
        if (!retainGraph && node.saved.length > 0) node.free();
      }
      for (const goal of reached) if (goals.hooksGoals && goal.hooks) scope(() => totals.applyHooks(goal));
      for (const goal of reached) {
        goals.receive(goal, totals);
        totals.release(goal);
      }
    } finally {
      totals.releaseAll();
    }
  };
  const isCompiled = nodes.some(({ wasCaptured }) => wasCaptured);
  within({ gradEnabled: createGraph }, isCompiled ? () => fusing(op, pacer, walk) : walk);
}

/** The gradient at each of `edges`, if any of `seeds` reaches it. `own` makes the tensor that is returned of each. */
export function gradientsAt(
  edges: readonly (Edge | undefined)[],
  seeds: readonly Seed[],
  walk: Walk,
  own = (grad: Tensor): Tensor => twinOf(grad, Owner.scope),
): (Tensor | undefined)[] {
  const results = new Map(edges.map((edge) => [edge?.node, [] as Gradients]));
  const receive = (goal: GradNode, totals: Totals): void =>
    void results.set(goal, totals.at(goal)?.map((grad) => own(grad as Tensor)) ?? []);
  const oldest = edges.reduce((least, edge) => Math.min(least, edge?.node.serial ?? least), Infinity);
  propagate(seeds, { includes: (node) => results.has(node), oldest, receive }, walk);
  return edges.map((edge) => edge && results.get(edge.node)?.[edge.slot]);
}

function accumulate(leaf: Leaf, grad: Tensor | undefined): void {
  if (leaf.marked === null || grad === undefined) return;
  watching.trace?.touched(leaf, true);
  const before = leaf.grad;
  // The old gradient is the user's to read until now, so it is not released here.
  if (before !== null && !context.gradEnabled) before.add_(grad);
  else leaf.grad = before === null ? exclusive(grad) : before.add(grad);
}

/** Adds the gradients that follow from `seed` to the `.grad` of each leaf, and of each tensor that retains its own. */
export function accumulateFrom(seed: Seed, walk: Walk): void {
  const goals: Goals = {
    includes: isLeaf,
    oldest: 0,
    hooksGoals: true,
    expect: (leaf) => (leaf as Leaf).marked && watching.trace?.touched(leaf as Leaf, true),
    pass(node, totals) {
      for (const leaf of node.retainers ?? []) {
        const edge = leaf.marked?.history;
        if (edge?.node === node)
          accumulate(leaf, totals[edge.slot] && twinOf(totals[edge.slot] as Tensor, Owner.scope));
      }
    },
    receive: (leaf, totals) => scope(() => accumulate(leaf as Leaf, totals.at(leaf)?.[0])),
  };
  propagate([seed], goals, walk);
}

/** A new tensor object with `grad`'s values, whose memory nothing else shares, so that users may write to it. */
export function exclusive(grad: Tensor): Tensor {
  return isAlone(grad) ? twinOf(grad, Owner.scope) : copied("backward", grad);
}
