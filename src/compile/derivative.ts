// Gradients through a compiled function. Its backward pass is traced with it, and becomes one node of the graph.

import { nodesBehind, obstacleIn, propagate } from "../autograd/engine.js";
import { context } from "../core/context.js";
import { TensorError } from "../core/errors.js";
import { Owner } from "../core/lifetime.js";
import { Storage } from "../core/storage.js";
import type { Edge, Gradients } from "../core/tape.js";
import { GradNode, Leaf } from "../core/tape.js";
import { Tensor } from "../core/tensor.js";
import { mapTensors, placesOf } from "../core/tree.js";
import { BoundedCache } from "../kernels/cache.js";
import { filled } from "../ops/framework/fresh.js";
import { edgeTo } from "../ops/framework/rules.js";
import type { Plan } from "../tracing/plan.js";
import type { Derivative, Run, Traceable } from "../tracing/specialization.js";
import type { Trace } from "../tracing/trace.js";
import { storagesOf } from "../tracing/trace.js";
import { denseLayout, shifted } from "../views/layout.js";
import { prunerOf } from "./pruning.js";

const OP = "compile";
/** How many sets of results with a gradient keep their plans. */
const MOST_PLANS = 8;

/** Where gradients leave the function: at an argument, by its number, or at a captured tensor's edge. */
type Exit = number | Edge;

/** The gradient at each of `exits`, given `grads` for `outputs`. */
function gradientsAt(
  exits: readonly Edge[],
  outputs: readonly Tensor[],
  grads: Gradients,
  createGraph: boolean,
): Gradients {
  const seeds = outputs.flatMap(({ edge }, i) => (edge && grads[i] ? [{ edge, grad: grads[i] }] : []));
  const results = new Map<GradNode, Tensor[]>(exits.map(({ node }) => [node, []]));
  propagate(
    seeds,
    { op: OP, isGoal: (node) => results.has(node), createGraph, retainGraph: true },
    (node, grad, slot) => {
      (results.get(node) as Tensor[])[slot] = grad.view(grad.shape);
    },
  );
  return exits.map(({ node, slot }) => results.get(node)?.[slot]);
}

/** A traced backward pass has no history of its own, so a higher derivative runs `fn` again, eagerly. */
function differentiateAgain(
  fn: Traceable,
  args: readonly unknown[],
  exits: readonly Exit[],
  slots: readonly number[],
  grads: Gradients,
): Gradients {
  const inputs: Tensor[] = [];
  const views = mapTensors(OP, args, (tensor) => inputs[inputs.push(tensor.view(tensor.shape)) - 1]);
  const edges = exits.map((exit) => (typeof exit === "number" ? (inputs[exit].edge as Edge) : exit));
  const outputs: Tensor[] = [];
  mapTensors(OP, fn(...(views as never[])), (tensor) => outputs.push(tensor));
  return gradientsAt(
    edges,
    slots.map((slot) => outputs[slot]),
    grads,
    true,
  );
}

/** The numbers of the outputs whose history the compiled node has to supply. */
function trackedAmong(trace: Trace, outputs: readonly Tensor[]): number[] {
  const places = placesOf(outputs);
  const tracked = outputs.flatMap((output, i) =>
    output.edge && !trace.isOutside(output.edge.node) && places.get(output) === i ? [i] : [],
  );
  const firsts = placesOf(outputs.map(({ storage }) => storage));
  const shared = new Set(
    outputs.flatMap((output) => (outputs[firsts.get(output.storage) as number] === output ? [] : output.storage)),
  );
  for (const i of tracked) {
    const { edge, storage } = outputs[i];
    if ((trace.isInternal(storage) && shared.has(storage)) || edge?.node instanceof Leaf)
      trace.giveUp("it returns a new leaf, or two views of one result with a history");
  }
  return tracked;
}

/** For each of `nodes`, which are in order, why no gradient can get back from it, if none can. */
function obstaclesBehind(nodes: readonly GradNode[]): Map<GradNode | undefined, string | undefined> {
  const obstacles = new Map<GradNode | undefined, string | undefined>();
  for (const node of nodes) {
    if (node instanceof Leaf) continue;
    obstacles.set(node, obstacleIn(node) ?? node.inputs.map((edge) => obstacles.get(edge?.node)).find(Boolean));
  }
  return obstacles;
}

/** Traces the backward pass of `fn`, which has just given `outputs`. */
export function differentiate(fn: Traceable, trace: Trace, outputs: readonly Tensor[]): Derivative | undefined {
  const slots = trackedAmong(trace, outputs);
  if (slots.length === 0) return undefined;
  const tracked = slots.map((slot) => outputs[slot]);
  const isOutside = (node: GradNode): boolean => trace.isOutside(node);
  const inside = nodesBehind(
    tracked.map(({ edge }) => (edge as Edge).node),
    isOutside,
  ).filter((node) => !isOutside(node));
  const edges = [
    ...new Set(inside.flatMap(({ inputs }) => inputs.flatMap((edge) => (edge && isOutside(edge.node) ? edge : [])))),
  ];
  const ports = placesOf(trace.ports.map(({ node }) => node));
  const exits = edges.map((edge): Exit => ports.get(edge.node) ?? edge);
  const seeds = tracked.map(
    ({ storage: { device, dtype }, shape, numel }) =>
      new Tensor(trace.admit(new Storage(OP, device, dtype, numel)), denseLayout(shape)),
  );
  // A training step returns its loss after `backward` has freed the graph. That matters only if it gets a gradient.
  const behind = obstaclesBehind(inside);
  const obstacles = tracked.map(({ edge }) => behind.get(edge?.node));
  const prune = prunerOf(trace, inside);
  let grads: Gradients;
  try {
    grads = gradientsAt(
      edges,
      tracked,
      seeds.map((seed, i) => (obstacles[i] ? undefined : seed)),
      false,
    );
  } catch (error) {
    // Run eagerly, it fails only if somebody asks for that gradient.
    if (error instanceof TensorError) trace.giveUp(`its backward pass fails: ${error.reason}`);
    throw error;
  }
  const backward = trace.cut();
  const results = grads.map((grad) => grad && { storage: grad.storage, layout: grad.layout });
  const storages = new Set([...storagesOf(backward), ...results.flatMap((result) => result?.storage ?? [])]);
  for (const storage of storages) trace.hold(storage);

  function link(forward: Plan): (run: Run) => void {
    const saved = forward.slots
      .slice(0, forward.given + forward.made)
      .flatMap((storage, slot) => (storages.has(storage) ? [slot] : []));
    const given = [...saved.map((slot) => forward.slots[slot]), ...seeds.map(({ storage }) => storage)];
    const plans = new BoundedCache<string, { plan: Plan; places: (number | undefined)[] }>(MOST_PLANS);
    const repeatable = forward.effects.length === 0 && forward.writes.length === 0;

    /** The plan for the seeds that are `present`, and the slot of each gradient that follows from them. */
    function planFor(present: readonly boolean[]): { plan: Plan; places: (number | undefined)[] } {
      const [live, dead] = [true, false].map(
        (wanted) => new Set(seeds.flatMap(({ storage }, i) => (present[i] === wanted ? storage : []))),
      );
      const recording = prune(backward, live, dead);
      const reached = results.map((result) => (result && !dead.has(result.storage) ? result.storage : undefined));
      const known = new Set(given);
      const plan = trace.plan(
        recording,
        given,
        [...new Set(reached)].flatMap((storage) => (storage && !known.has(storage) ? storage : [])),
        true,
      );
      const places = placesOf(plan.slots);
      return { plan, places: reached.map((storage) => storage && places.get(storage)) };
    }

    function replay(handles: readonly Tensor[], shifts: readonly number[], grads: Gradients): Gradients {
      const present = seeds.map((_, i) => grads[i] !== undefined);
      const { plan, places } = plans.obtain(present.join(), () => planFor(present));
      const dense = seeds.map(({ shape, dtype }, i) => grads[i]?.contiguous() ?? filled(OP, shape, dtype, 0));
      const memory = [...handles, ...dense].map(({ storage }) => storage);
      const moves = [...shifts, ...dense.map(({ layout }) => layout.offset)];
      plan.run(memory, moves);
      return results.map((result, i) => {
        const slot = places[i];
        return result && slot !== undefined
          ? new Tensor(memory[slot], shifted(result.layout, moves[slot] ?? 0))
          : undefined;
      });
    }

    function backwardOf(
      handles: readonly Tensor[],
      shifts: readonly number[],
      args: readonly unknown[],
      isIntact: () => boolean,
    ): GradNode["backward"] {
      return (grads) => {
        const obstacle = obstacles.find((reason, i) => reason && grads[i]);
        if (obstacle !== undefined) throw new TensorError(OP, obstacle);
        if (!context.gradEnabled) return replay(handles, shifts, grads);
        if (repeatable && isIntact()) return differentiateAgain(fn, args, exits, slots, grads);
        throw new TensorError(
          OP,
          "a higher derivative cannot repeat a call that drew random numbers, or whose tensors were written to; compile the derivative instead",
        );
      };
    }

    return ({ args, inputs, storages: memory, shifts, outputs: real }) => {
      const node = new GradNode(
        OP,
        exits.map((exit) => (typeof exit === "number" ? inputs[exit].edge : exit)),
      );
      const handles = saved.map((slot) =>
        node.keep(new Tensor(memory[slot], denseLayout([memory[slot].length]), Owner.library)),
      );
      const held = mapTensors(OP, args, (tensor) => node.save(tensor, tensor.edge, false));
      node.backward = backwardOf(
        handles,
        saved.map((slot) => shifts[slot] ?? 0),
        held,
        unchanged(memory.slice(0, forward.given)),
      );
      for (const [i, slot] of slots.entries()) real[slot].setEdge(edgeTo(node, real[slot], i));
    };
  }
  return { storages, link };
}

/** Tells whether none of `storages` has been written to since this call. */
function unchanged(storages: readonly Storage[]): () => boolean {
  const versions = storages.map(({ version }) => version);
  return () => storages.every(({ version }, i) => version === versions[i]);
}
