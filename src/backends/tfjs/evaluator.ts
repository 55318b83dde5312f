// Computes scalar expressions for all cells of a loop at once, with one of TensorFlow.js's kernels for each node.

import type { Expr, Fault, Kernel, Operand, Outcome, Schedule, StoredArray } from "../../plugin.js";
import { memoizeWeakly, rewrite, schedule } from "../../plugin.js";
import type { TensorBuffer } from "./buffer.js";
import type { Engine, Flat, SharedDType } from "./engine.js";
import { isShared, signatureOf } from "./engine.js";

/** What expressions read: a launch or a piece of one, and the states that a fold is merging. */
export interface Sources extends Pick<Kernel<TensorBuffer>, "shape" | "inputs" | "counters" | "scalars"> {
  readonly left?: readonly Flat[];
  readonly right?: readonly Flat[];
}

/** Expressions in the engine's own operations. */
interface Lowered extends Schedule {
  /** For each node, the values that nothing after it reads. */
  readonly dying: readonly (readonly Expr[])[];
}

/** A guard's fault, and whether it held at every cell. */
interface Check {
  readonly fault: number;
  readonly held: StoredArray | Promise<StoredArray>;
}

const BUILT_IN = new Set(["constant", "scalar", "counter", "load", "left", "right", "guard"]);

export class Evaluator {
  readonly engine: Engine;
  /** The guards met so far in this launch. */
  #checks: Check[] = [];

  readonly #lower = memoizeWeakly((roots: readonly Expr[]): Lowered => {
    const rewritten = this.engine.formulas.reduce(
      (exprs, table) => rewrite(exprs, (node) => table[signatureOf(node)]?.(node.args[0], node.args[1], node) ?? node),
      roots,
    );
    const scheduled = schedule(rewritten);
    const lastReaders = new Map(scheduled.nodes.flatMap((node) => node.args.map((arg) => [arg, node])));
    for (const root of scheduled.roots) lastReaders.delete(root);
    const dying = scheduled.nodes.map((node) => [...new Set(node.args)].filter((arg) => lastReaders.get(arg) === node));
    return { ...scheduled, dying };
  });

  constructor(engine: Engine) {
    this.engine = engine;
  }

  canEvaluate(roots: readonly Expr[]): boolean {
    return this.#lower(roots).nodes.every(
      (node) => isShared(node.type) && (BUILT_IN.has(node.op) || signatureOf(node) in this.engine.operations),
    );
  }

  /** Each root at every cell in row-major order, or once if it is the same at all. Keep `roots` to have it cached. */
  evaluate(roots: readonly Expr[], sources: Sources): Flat[] {
    const { engine } = this;
    const lowered = this.#lower(roots);
    const values = new Map<Expr, Flat>();
    const find = (node: Expr): Flat => values.get(node) as Flat;
    for (const [i, node] of lowered.nodes.entries()) {
      const value = engine.scope(() => this.#compute(node, node.args.map(find), sources));
      values.set(node, value);
      for (const arg of lowered.dying[i]) engine.release(find(arg));
    }
    return lowered.roots.map(find);
  }

  /** The engine's operation `op` on arguments of one type. */
  apply(op: string, ...args: Flat[]): Flat {
    const { dtype } = args[args.length - 1];
    return this.engine.operations[`${op} ${dtype}`](args, op === "lt" || op === "le" ? "bool" : dtype);
  }

  /** Runs `launch`, and gives a fault that its guards raised. */
  faultOf(launch: () => void): Outcome {
    const checks: Check[] = [];
    this.#checks = checks;
    launch();
    const first = (held: readonly StoredArray[]): Fault => checks.find((_, i) => held[i][0] === 0)?.fault;
    const held = checks.map((check) => check.held);
    return held[0] instanceof Promise ? Promise.all(held).then(first) : first(held as StoredArray[]);
  }

  #compute(node: Expr, args: readonly Flat[], sources: Sources): Flat {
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
        return engine.operations[signatureOf(node)](args, type);
    }
  }

  #load(operand: Operand<TensorBuffer>, shape: readonly number[], coordinates: readonly Flat[]): Flat {
    const { engine } = this;
    const { buffer, strides, lookup } = operand;
    if (coordinates.length === 0) return buffer.load(operand, strides.some(Boolean) ? shape : []);
    const integer = (value: number): Flat => engine.full("int32", 1, value);
    let places = engine.positions(operand, shape);
    let inside = engine.full("bool", 1, 1);
    for (const [axis, coordinate] of coordinates.entries()) {
      const { size, stride } = lookup[axis];
      places = this.apply("add", places, this.apply("mul", coordinate, integer(stride)));
      inside = this.apply("and", inside, this.apply("le", integer(0), coordinate));
      inside = this.apply("and", inside, this.apply("lt", coordinate, integer(size)));
    }
    return engine.take(buffer.flat, this.apply("select", inside, places, integer(-1)));
  }
}
