// A function's derivative at one point, as the tape that a call recorded. Walking the tape backwards gives the vjp.
// That is linear in the cotangents, so its own vjp is the jvp: forward mode needs no rule of its own.

import { context, isTracing, within } from "../core/context.js";
import { isInexact } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import { checkSynchronous } from "../core/scope.js";
import type { Edge, Gradients } from "../core/tape.js";
import { GradNode, nodesLeadingTo, sectionBehind } from "../core/tape.js";
import { Tensor } from "../core/tensor.js";
import { Tree, tensorsIn } from "../core/tree.js";
import { filled } from "../ops/framework/fresh.js";
import { edgeTo, isTracked, unaryNode, unchanged } from "../ops/framework/rules.js";
import type { Seed } from "./engine.js";
import { exclusive, gradientsAt, transposing } from "./engine.js";

/** The first node of the outermost function that is being differentiated. Later nodes may be differentiated again. */
let outermost = Infinity;

/** `x` with a history that starts here. If `x` has one, a derivative around this one goes on through it. */
function watched(op: string, x: Tensor): Tensor {
  if (!isInexact(x.checkAny(op).dtype)) return x;
  const input = new Tensor(x.storage, x.layout);
  if (!isTracked(x)) return input.becomeLeaf(op);
  const node = unaryNode(op, x.edge, unchanged);
  node.isParameter = true;
  input.setEdge(edgeTo(node, input));
  return input;
}

function seedsAt(edges: readonly (Edge | undefined)[], grads: Gradients): Seed[] {
  return edges.flatMap((edge, i) => (edge && grads[i] ? { edge, grad: grads[i] } : []));
}

function filledLike(op: string, { shape, dtype, storage }: Tensor, value: number): Tensor {
  return filled(op, shape, dtype, value, storage.device);
}

/** The derivative of a function from `P` to `R`. It lasts as long as its {@link handles}. */
export class Linearization<P, R> {
  readonly inputs: Tree<P>;
  readonly result: R;
  readonly outputs: Tree<R>;
  /** What the function gave beside `R`. */
  readonly aux: unknown;
  /** Tensors that keep the tape alive, whatever becomes of those that the function saw. */
  readonly handles: readonly Tensor[];
  readonly #op: string;
  readonly #firstNode = GradNode.count;
  readonly #primals: readonly Tensor[];
  readonly #results: readonly Tensor[];
  readonly #goals: readonly (Edge | undefined)[];
  readonly #roots: readonly (Edge | undefined)[];
  /** Whether any result has a history that goes back to before the call. */
  readonly #hasPast: boolean;
  /** The edges into that past, if the derivative itself depends on it. */
  readonly #exits: readonly Edge[];

  constructor(op: string, fn: (inputs: P) => readonly [result: R, aux?: unknown], primals: P) {
    const [firstNode, outer] = [this.#firstNode, outermost];
    const viewOf = (x: Tensor): Tensor => x.checkAny(op).view(x.layout.shape);
    this.#op = op;
    this.inputs = new Tree(primals);
    if (this.inputs.tensors.length === 0)
      throw new TensorError(op, `the first argument, ${show(primals)}, holds no tensor; put the parameters first`);
    this.#primals = this.inputs.tensors.map((x) => watched(op, x));
    this.#goals = this.#primals.map((x) => (isInexact(x.dtype) ? x.edge : undefined));
    outermost = Math.min(outer, firstNode);
    try {
      const [result, aux] = within({ gradEnabled: true }, () => {
        // The goal must outlast a tensor that `fn` releases.
        const inputs = this.#primals.map((x, i) => (this.#goals[i] ? viewOf(x) : x));
        return this.inputs.lend(op, inputs, fn, true);
      });
      this.result = checkSynchronous(op, result);
      this.outputs = new Tree(result);
      this.aux = aux;
    } finally {
      outermost = outer;
    }
    if (this.outputs.tensors.length === 0)
      throw new TensorError(op, `the function gave ${show(this.result)}; it must give a tensor`);
    this.#roots = this.outputs.tensors.map((y) => y.checkAny(op).edge);
    this.#results = this.outputs.tensors.map(({ storage, layout }) => new Tensor(storage, layout));
    for (const [i, result] of this.#results.entries()) result.setEdge(this.#roots[i]);
    this.handles = [...this.#primals.filter((_, i) => this.#goals[i]), ...this.#results];

    const roots = [...this.#roots, ...tensorsIn(this.aux).map(({ edge }) => edge)].filter((edge) => edge !== undefined);
    const past = context.gradEnabled ? sectionBehind(roots, ({ serial }) => serial < firstNode) : undefined;
    this.#hasPast = past !== undefined && past.exits.length > 0;
    const readsPast = (node: GradNode): boolean => past?.nodes.has(node) === true && node.saved.length > 0;
    this.#exits = past && this.#hasPast && this.#walked().some(readsPast) ? past.exits : [];
  }

  /** The nodes that the vjp goes through. */
  #walked(): GradNode[] {
    const goals = new Set(this.#goals.map((goal) => goal?.node));
    const roots = this.#roots.filter((edge) => edge !== undefined);
    return [...nodesLeadingTo(roots, (node) => goals.has(node), this.#firstNode)];
  }

  /** Whether the vjp runs a rule or a hook of the user's, which forward mode may not follow. */
  get hasUserRules(): boolean {
    return this.#walked().some(({ hasUserRule, hooks }) => hasUserRule || hooks !== undefined);
  }

  /** Returns `value`, which the function gave, with no history unless that leads to before the call. */
  handedOut<T>(value: T): T {
    if (this.#hasPast) return value;
    for (const y of tensorsIn(value)) if ((y.edge?.node.serial ?? -1) >= this.#firstNode) y.disown();
    return value;
  }

  /** The vjp: the gradient of each input, given one for each output. After the `last`, the tape may free what it saved. */
  pull(cotangents: Gradients, last = false): Tensor[] {
    const op = this.#op;
    const seeds = seedsAt(this.#roots, cotangents);
    const exits = context.gradEnabled ? this.#exits : [];
    const isAwaited = exits.length > 0 && (isTracing() || exits.some(({ node }) => node.serial >= outermost));
    const createGraph = isAwaited || cotangents.some(isTracked);
    const retainGraph = !last || createGraph || this.#hasPast;
    const grads = gradientsAt(this.#goals, seeds, { op, createGraph, retainGraph }, exclusive);
    if (exits.length > 0 && !createGraph) recordOnDemand(op, grads, this.#goals, seeds, exits);
    return grads.map((grad, i) => grad ?? filledLike(op, this.#primals[i], 0));
  }

  /** The jvp: a function from a tangent for each input to one for each output. It lasts as long as the open scope. */
  pushforward(): (tangents: Gradients) => Tensor[] {
    const op = this.#op;
    // A linear rule takes any value. A small one also passes a rule that clips its gradient.
    const probes = this.#results.map((y, i) => this.#roots[i] && filledLike(op, y, 2 ** -10).becomeLeaf(op));
    const seeds = seedsAt(this.#roots, probes);
    const pulled = transposing(() => gradientsAt(this.#goals, seeds, { op, createGraph: true, retainGraph: true }));
    const [goals, roots] = [probes, pulled].map((tensors) => tensors.map((tensor) => tensor?.edge));
    return (tangents) => {
      const createGraph = (context.gradEnabled && this.#exits.length > 0) || tangents.some(isTracked);
      const pushed = gradientsAt(goals, seedsAt(roots, tangents), { op, createGraph, retainGraph: true }, exclusive);
      return pushed.map((tangent, i) => tangent ?? filledLike(op, this.#results[i], 0));
    };
  }
}

/**
 * Gives `grads`, which were computed without a history, one that costs nothing unless a backward pass reaches it. That
 * pass then computes them again, this time recorded. Most gradients that depend on a captured leaf never meet one.
 */
function recordOnDemand(
  op: string,
  grads: Gradients,
  goals: readonly (Edge | undefined)[],
  seeds: readonly Seed[],
  exits: readonly Edge[],
): void {
  if (!grads.some(Boolean)) return;
  const node = new GradNode(op, exits);
  const saved = seeds.map(({ edge, grad }) => ({ edge, grad: node.save(grad, undefined) }));
  node.enclose(seeds.map(({ edge }) => edge));
  node.backward = (results, wanted) => {
    const again = gradientsAt(goals, saved, { op, createGraph: true, retainGraph: true });
    const targets = exits.map((exit, i) => (wanted[i] ? exit : undefined));
    const roots = again.map((grad) => grad?.edge);
    return gradientsAt(targets, seedsAt(roots, results), { op, createGraph: context.gradEnabled, retainGraph: true });
  };
  for (const [i, grad] of grads.entries()) grad?.setEdge(edgeTo(node, grad, i));
}
