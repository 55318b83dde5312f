// Gradients through a compiled function. Its backward pass is traced with it, and becomes one step of the graph.

import { propagate, stepsBehind } from "../autograd/engine.js";
import { context } from "../core/context.js";
import { TensorError } from "../core/errors.js";
import type { Edge, Gradients } from "../core/graph.js";
import { Leaf, Step } from "../core/graph.js";
import { Owner } from "../core/lifetime.js";
import { Storage } from "../core/storage.js";
import { Tensor } from "../core/tensor.js";
import { mapTensors } from "../core/tree.js";
import { filled } from "../ops/framework/fresh.js";
import { edgeTo } from "../ops/framework/recording.js";
import type { Plan } from "../tracing/plan.js";
import type { Derivative, Run, Traceable } from "../tracing/specialization.js";
import type { Trace } from "../tracing/trace.js";
import { storagesOf } from "../tracing/trace.js";
import { denseLayout, shifted } from "../views/layout.js";

const OP = "compile";

/** Where gradients leave the function: at an argument, by its number, or at a captured tensor's edge. */
type Exit = number | Edge;

function sameEdge(a: Edge | undefined, step: Step, slot: number): boolean {
  return a?.step === step && a.slot === slot;
}

/** The gradient at each of `exits`, given `grads` for `outputs`. */
function gradientsAt(
  exits: readonly Edge[],
  outputs: readonly Tensor[],
  grads: Gradients,
  createGraph: boolean,
): Gradients {
  const seeds = outputs.flatMap(({ edge }, i) => (edge && grads[i] ? [{ edge, grad: grads[i] }] : []));
  const goals = new Set(exits.map(({ step }) => step));
  const results: (Tensor | undefined)[] = exits.map(() => undefined);
  propagate(
    seeds,
    { op: OP, isGoal: (step) => goals.has(step), createGraph, retainGraph: true },
    (step, grad, slot) => {
      results[exits.findIndex((exit) => sameEdge(exit, step, slot))] = grad.view(grad.shape);
    },
  );
  return results;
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

/** The numbers of the outputs whose history the compiled step has to supply. */
function trackedAmong(trace: Trace, outputs: readonly Tensor[]): number[] {
  const tracked = outputs.flatMap((output, i) =>
    output.edge && !trace.isOutside(output.edge.step) && outputs.indexOf(output) === i ? [i] : [],
  );
  for (const i of tracked) {
    const { edge, storage } = outputs[i];
    const sharing =
      trace.isInternal(storage) && outputs.some((other) => other !== outputs[i] && other.storage === storage);
    if (sharing || edge?.step instanceof Leaf)
      trace.giveUp("it returns a new leaf, or two views of one result with a history");
  }
  return tracked;
}

/** Traces the backward pass of `fn`, which has just given `outputs`. */
export function differentiate(fn: Traceable, trace: Trace, outputs: readonly Tensor[]): Derivative | undefined {
  const slots = trackedAmong(trace, outputs);
  if (slots.length === 0) return undefined;
  const tracked = slots.map((slot) => outputs[slot]);
  const edges: Edge[] = [];
  for (const step of stepsBehind(
    tracked.map(({ edge }) => (edge as Edge).step),
    (other) => trace.isOutside(other),
  )) {
    for (const edge of trace.isOutside(step) ? [] : step.inputs) {
      if (edge && trace.isOutside(edge.step) && !edges.some((other) => sameEdge(other, edge.step, edge.slot)))
        edges.push(edge);
    }
  }
  const exits = edges.map((edge): Exit => {
    const port = trace.ports.findIndex(({ step }) => step === edge.step);
    return port < 0 ? edge : port;
  });
  const seeds = tracked.map(
    ({ storage: { device, dtype }, shape, numel }) =>
      new Tensor(trace.admit(new Storage(OP, device, dtype, numel)), denseLayout(shape)),
  );
  let grads: Gradients;
  try {
    grads = gradientsAt(edges, tracked, seeds, false);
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
    const made = [...new Set(results.flatMap((result) => result?.storage ?? []))].filter(
      (storage) => !given.includes(storage),
    );
    const plan = trace.plan(backward, given, made, true);
    const repeatable = forward.effects.length === 0 && forward.writes.length === 0;

    function replay(handles: readonly Tensor[], shifts: readonly number[], grads: Gradients): Gradients {
      const dense = seeds.map(({ shape, dtype }, i) => grads[i]?.contiguous() ?? filled(OP, shape, dtype, 0));
      const memory = [...handles, ...dense].map(({ storage }) => storage);
      const moves = [...shifts, ...dense.map(({ layout }) => layout.offset)];
      plan.run(memory, moves);
      return results.map((result) => {
        const slot = result ? plan.slots.indexOf(result.storage) : -1;
        return result && new Tensor(memory[slot], shifted(result.layout, moves[slot] ?? 0));
      });
    }

    function backwardOf(
      handles: readonly Tensor[],
      shifts: readonly number[],
      args: readonly unknown[],
      isIntact: () => boolean,
    ): Step["backward"] {
      return (grads) => {
        if (!context.recording) return replay(handles, shifts, grads);
        if (repeatable && isIntact()) return differentiateAgain(fn, args, exits, slots, grads);
        throw new TensorError(
          OP,
          "a higher derivative cannot repeat a call that drew random numbers, or whose tensors were written to; compile the derivative instead",
        );
      };
    }

    return ({ args, inputs, storages: memory, shifts, outputs: real }) => {
      const step = new Step(
        OP,
        exits.map((exit) => (typeof exit === "number" ? inputs[exit].edge : exit)),
      );
      const handles = saved.map((slot) => step.keep(new Tensor(memory[slot], denseLayout([]), Owner.library)));
      const held = mapTensors(OP, args, (tensor) => step.save(tensor, tensor.edge, false));
      step.backward = backwardOf(
        handles,
        saved.map((slot) => shifts[slot] ?? 0),
        held,
        unchanged(memory.slice(0, forward.given)),
      );
      for (const [i, slot] of slots.entries()) real[slot].setEdge(edgeTo(step, real[slot], i));
    };
  }
  return { storages, link };
}

/** Tells whether none of `storages` has been written to since this call. */
function unchanged(storages: readonly Storage[]): () => boolean {
  const versions = storages.map(({ version }) => version);
  return () => storages.every(({ version }, i) => version === versions[i]);
}
