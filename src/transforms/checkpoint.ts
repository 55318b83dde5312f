import { context } from "../core/context.js";
import { Owner } from "../core/lifetime.js";
import { callInScope, checkFunction } from "../core/scope.js";
import { emit } from "../graph/emit.js";
import type { Frame, Slot, Step } from "../graph/graph.js";
import { captured } from "../graph/lazy.js";
import { Pacer } from "../graph/pacer.js";
import type { InnerTape, TracedFunction } from "../graph/traced.js";
import type { Retention } from "./enclosing.js";
import { handleOn, OneRunTrace } from "./enclosing.js";

const OP = "checkpoint";
const pacer = new Pacer();

/** The slots whose values cannot be made again: the inputs, random numbers, and what follows from overwritten inputs. */
function unrepeatableIn(slots: readonly Slot[], steps: readonly Step[]): Set<Slot> {
  const slotsOf = (operands: Step["inputs"]): Slot[] => operands.map(({ buffer }) => buffer);
  const fixed = new Set(slots.filter(({ role }) => role === "input"));
  for (const { draw, outputs } of steps) if (draw) for (const slot of slotsOf(outputs)) fixed.add(slot);
  // A fixed slot has only its last value, so a step that read an earlier one cannot be repeated.
  for (let before = -1; before !== fixed.size; ) {
    before = fixed.size;
    const writtenLater = new Set<number>();
    for (const step of steps.toReversed()) {
      const outputs = slotsOf(step.outputs);
      const isStale = slotsOf(step.inputs).some((slot) => fixed.has(slot) && writtenLater.has(slot.home));
      if (isStale || outputs.some((slot) => fixed.has(slot))) for (const slot of outputs) fixed.add(slot);
      for (const { home } of outputs) writtenLater.add(home);
    }
  }
  return fixed;
}

/** Keeps only what cannot be made again, and repeats the launches that lead from that to the saved tensors. */
function recomputation({ graph, tape }: TracedFunction): Retention {
  const { saved } = tape as InnerTape;
  const fixed = unrepeatableIn(graph.slots, graph.steps);
  const needed = new Set(saved.map((index) => graph.slots[index]));
  const steps: Step[] = [];
  for (const step of graph.steps.toReversed()) {
    if (!step.outputs.some(({ buffer }) => needed.has(buffer) && !fixed.has(buffer))) continue;
    for (const { buffer } of [...step.inputs, ...step.outputs]) needed.add(buffer);
    steps.push({ ...step, recomputes: true });
  }
  steps.reverse();
  const slots = graph.slots.map((slot): Slot => ({ ...slot, role: fixed.has(slot) ? "input" : "temporary" }));
  const restore = (frame: Frame): void =>
    captured(OP, pacer, (capture) => {
      emit(capture, { slots, steps }, frame);
      for (const index of saved) handleOn(frame.storages[index], Owner.scope);
    });
  return { slots: [...needed].flatMap((slot) => (fixed.has(slot) ? slot.index : [])), restore };
}

/**
 * `fn`, but saving only its inputs for the backward pass, which computes the values between again. That trades time
 * for memory. The kernels are repeated and `fn` is not, so its side effects and writes happen once, and its random
 * numbers stay the same. Gradients also reach the tensors that it captures.
 *
 * @example
 * ```ts
 * const block = sw.checkpoint((x: sw.Tensor) => x.sin().exp().tanh());
 * const x = sw.zeros([1], { requiresGrad: true });
 * block(x).backward();
 * console.log(x.grad?.item()); // 0.41997…
 * ```
 * @throws {@link TensorError} from a call, if `fn` reads a tensor's values, changes a `.grad`, or records gradients
 * through a write to a tensor from outside.
 * @category Transforms
 */
export function checkpoint<A extends unknown[], R>(fn: (...args: A) => R): (...args: A) => R {
  checkFunction(OP, fn);
  return function (this: unknown, ...args) {
    const call = (): R => fn.apply(this, args);
    const traced = (): R => new OneRunTrace(OP).call(call, { retention: recomputation, spared: [this, ...args] });
    return callInScope(OP, context.gradEnabled ? traced : call, this, args) as R;
  };
}
