// The backward pass: walks the graph from results to inputs, each step once, without recursion.

import { context, within } from "../core/context.js";
import { TensorError } from "../core/errors.js";
import type { Edge, Patch, Step } from "../core/graph.js";
import { Leaf } from "../core/graph.js";
import { Owner } from "../core/lifetime.js";
import { scope } from "../core/scope.js";
import { Tensor } from "../core/tensor.js";
import { copied } from "../ops/framework/recording.js";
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
  /** Whether the gradient of this step's results is asked for. The walk goes no further there. */
  isGoal(step: Step): boolean;
  /** Whether the gradients get histories of their own. */
  readonly createGraph: boolean;
  /** Whether steps keep what they saved. */
  readonly retainGraph: boolean;
}

/** The steps that `roots` lead to, in the order that they were made, and so each after its inputs' steps. */
export function stepsBehind(roots: readonly Step[], stopsAt: (step: Step) => boolean): Step[] {
  const steps = new Set(roots);
  for (const step of steps) if (!stopsAt(step)) for (const edge of step.inputs) if (edge) steps.add(edge.step);
  return [...steps].sort((a, b) => a.serial - b.serial);
}

/** Why no pass can go through `step` any more, if none can. */
export function obstacleIn(step: Step): string | undefined {
  if (step.backward === undefined)
    return `an earlier pass freed what ${step.operation} saved; give that pass { retainGraph: true }`;
  for (const { tensor, version } of step.saved) {
    if (version === undefined || tensor.storage.version === version) continue;
    return (
      `the gradient of ${step.operation} needs a tensor (${tensor.summary}) that has since been written to; ` +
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
  if (context.recording) twin.setEdge(grad.edge);
  return twin;
}

/** The gradients that wait at each step's results. */
class Totals {
  readonly #byStep = new Map<Step, (Tensor | undefined)[]>();

  add(edge: Edge, part: Tensor | Patch): void {
    const totals = this.#byStep.get(edge.step) ?? [];
    this.#byStep.set(edge.step, totals);
    const before = totals[edge.slot];
    // Each of many views of one tensor then costs its own size, and not the tensor's.
    if (!(part instanceof Tensor) && before && isAlone(before) && !context.recording) {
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

  at(step: Step): (Tensor | undefined)[] | undefined {
    return this.#byStep.get(step);
  }

  release(step: Step): void {
    for (const total of this.#byStep.get(step) ?? []) total?.dispose();
    this.#byStep.delete(step);
  }

  releaseAll(): void {
    for (const step of this.#byStep.keys()) this.release(step);
  }
}

/** Sends `seeds` back through the graph, and hands the gradient of each goal that they reach to `receive`. */
export function propagate(
  seeds: readonly Seed[],
  walk: Walk,
  receive: (goal: Step, grad: Tensor, slot: number) => void,
): void {
  const { op, isGoal, createGraph, retainGraph } = walk;
  const leading = new Set<Step>();
  const leads = (edge: Edge | undefined): boolean => edge !== undefined && leading.has(edge.step);
  for (const step of stepsBehind(
    seeds.map(({ edge }) => edge.step),
    isGoal,
  )) {
    if (isGoal(step) || step.inputs.some(leads)) leading.add(step);
  }
  const goals = [...leading].filter(isGoal);
  const steps = [...leading].filter((step) => !isGoal(step)).reverse();
  // All is checked first, and goals are served last, so that a refused pass changes nothing.
  for (const step of steps) {
    const obstacle = obstacleIn(step);
    if (obstacle !== undefined) throw new TensorError(op, obstacle);
  }

  const totals = new Totals();
  const run = (step: Step): void => {
    const results = totals.at(step);
    if (results === undefined) return;
    const wanted = step.inputs.map(leads);
    context.device = results.find(Boolean)?.storage.device;
    const grads = step.backward?.(results, wanted) ?? [];
    for (const [i, grad] of grads.entries()) if (wanted[i] && grad) totals.add(step.inputs[i] as Edge, grad);
  };
  try {
    within({ recording: createGraph }, () => {
      scope(() => {
        for (const { edge, grad } of seeds) totals.add(edge, grad);
      });
      for (const step of steps) {
        context.tracer?.usedStep(step);
        scope(() => run(step));
        totals.release(step);
        if (!retainGraph && step.saved.length > 0) step.free();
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

/** Whether `step` collects gradients for a tensor. */
export function isLeaf(step: Step): step is Leaf {
  return step instanceof Leaf;
}
