// Computes scalar expressions for all cells of a loop at once, with a whole tensor for each step.

import type { Expr, Fault, Kernel, Operand, Outcome, StoredArray } from "../../plugin.js";
import { constant, folded, isPromise, memoize, memoizeWeakly, NONE, scalar, select } from "../../plugin.js";
import type { TensorBuffer } from "./buffer.js";
import type { Engine, Flat, Operation, SharedDType } from "./engine.js";
import { isShared } from "./engine.js";
import { type Step, stepsOf } from "./steps.js";

/** What expressions read: a launch or a piece of one, and the states that a fold is merging. */
export interface Sources extends Pick<Kernel<TensorBuffer>, "shape" | "inputs" | "counters" | "scalars"> {
  readonly left?: readonly Flat[];
  readonly right?: readonly Flat[];
}

/** A guard's fault, and whether it held at every cell. */
interface Check {
  readonly fault: number;
  readonly held: StoredArray | Promise<StoredArray>;
}

const BUILT_IN = new Set(["constant", "scalar", "counter", "load", "left", "right", "guard"]);

/** The place that a load reads, or −1. `left` is its cursor and coordinates; the scalars are sizes and strides. */
const placeAmong = memoize((axes: number): Expr[] => {
  let [place, inside] = [folded(0, "int32"), constant(true, "bool")];
  for (let axis = 0; axis < axes; axis++) {
    const [at, size, stride] = [folded(1 + axis, "int32"), scalar(2 * axis, "int32"), scalar(2 * axis + 1, "int32")];
    place = place.add(at.mul(stride));
    inside = inside.and(at.ge(0)).and(at.lt(size));
  }
  return [select(inside, place, -1)];
});

export class Evaluator {
  readonly engine: Engine;
  /** The guards met so far in this launch. */
  #checks: Check[] = [];
  readonly #stepsOf = memoizeWeakly((roots: readonly Expr[]) => stepsOf(this.engine, roots));

  constructor(engine: Engine) {
    this.engine = engine;
  }

  canEvaluate(roots: readonly Expr[]): boolean {
    return this.#stepsOf(roots).steps.every(
      ({ node, operation }) => isShared(node.type) && (BUILT_IN.has(node.op) || operation !== undefined),
    );
  }

  /** Each root at every cell in row-major order, or once if it is the same at all. Keep `roots` to have it cached. */
  evaluate(roots: readonly Expr[], sources: Sources): Flat[] {
    const { engine } = this;
    const { steps, results } = this.#stepsOf(roots);
    const values = new Map<Expr, Flat>();
    const find = (node: Expr): Flat => values.get(node) as Flat;
    for (const step of steps) {
      const value = engine.scope(() => this.#compute(step, step.reads.map(find), sources));
      values.set(step.node, value);
      for (const node of step.dying) engine.release(find(node));
    }
    return results.map(find);
  }

  /** The engine's sum or product of two tensors of one type. */
  apply(op: "add" | "mul", ...args: Flat[]): Flat {
    const { dtype } = args[0];
    return this.engine.operations[`${op} ${dtype}`](args, dtype, NONE);
  }

  /** Runs `launch`, and gives a fault that its guards raised. */
  faultOf(launch: () => void): Outcome {
    const checks: Check[] = [];
    this.#checks = checks;
    launch();
    const first = (held: readonly StoredArray[]): Fault => checks.find((_, i) => held[i][0] === 0)?.fault;
    const held = checks.map((check) => check.held);
    return isPromise(held[0]) ? Promise.all(held).then(first) : first(held as StoredArray[]);
  }

  #compute({ node, operation }: Step, args: readonly Flat[], sources: Sources): Flat {
    const { engine } = this;
    const [type, index] = [node.type as SharedDType, Number(node.value)];
    switch (node.op) {
      case "constant":
        return engine.full(type, 1, index);
      case "scalar":
        return engine.full(type, 1, Number(sources.scalars[index]));
      case "counter":
        return engine.positions(sources.counters[index], sources.shape);
      case "left":
      case "right":
        return engine.share(sources[node.op]?.[index] as Flat);
      case "load":
        return this.#load(sources.inputs[index], sources.shape, args);
      case "guard":
        this.#checks.push({ fault: index, held: engine.download(engine.run("All", { x: args[0] }, { axis: [0] })) });
        return engine.share(args[1]);
      default:
        return (operation as Operation)(args, type, sources.scalars);
    }
  }

  #load(operand: Operand<TensorBuffer>, shape: readonly number[], coordinates: readonly Flat[]): Flat {
    const { engine } = this;
    const { buffer, strides, lookup } = operand;
    if (coordinates.length === 0) return buffer.load(operand, strides.some(Boolean) ? shape : []);
    const left = [engine.positions(operand, shape), ...coordinates];
    const scalars = lookup.flatMap(({ size, stride }) => [size, stride]);
    const [places] = this.evaluate(placeAmong(lookup.length), { shape, inputs: NONE, counters: NONE, scalars, left });
    return engine.take(buffer.flat, places);
  }
}
