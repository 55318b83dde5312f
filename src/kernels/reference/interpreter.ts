// Evaluates expressions as a list of closures over numbered registers, since `eval` is off limits.

import type { Expr, Value } from "../expr.js";
import { schedule } from "../traverse.js";
import { meaningOf } from "./scalar.js";

/** What an expression reads from outside, and where its faults go. */
export interface Environment {
  /** Returns what reads the source `node`, given its coordinates, each time that it is evaluated. */
  reader(node: Expr): (coordinates: readonly Value[]) => Value;
  raise(fault: number): void;
}

/** Returns a function that evaluates `roots`. Each call overwrites the array that the last one returned. */
export function interpret(roots: readonly Expr[], environment: Environment): () => readonly Value[] {
  const { nodes, roots: merged } = schedule(roots);
  const registerOf = new Map(nodes.map((node, register) => [node, register]));
  const locate = (node: Expr): number => registerOf.get(node) as number;
  const registers = nodes.map((node) => node.value);

  const stepFor = (node: Expr): (() => Value) => {
    const args = node.args.map(locate);
    const [a, b = a, c = a] = args;
    switch (node.op) {
      case "scalar":
      case "counter":
      case "load":
      case "left":
      case "right": {
        const read = environment.reader(node);
        return args.length === 0 ? () => read(args) : () => read(args.map((arg) => registers[arg]));
      }
      case "guard":
        return () => {
          if (!registers[a]) environment.raise(Number(node.value));
          return registers[b];
        };
      default: {
        const meaning = meaningOf(node);
        return () => meaning(registers[a], registers[b], registers[c]);
      }
    }
  };

  const computed = nodes.filter((node) => node.op !== "constant");
  const [steps, targets, results] = [computed.map(stepFor), computed.map(locate), merged.map(locate)];
  const values = results.map((register) => registers[register]);
  return () => {
    for (let i = 0; i < steps.length; i++) registers[targets[i]] = steps[i]();
    for (let i = 0; i < results.length; i++) values[i] = registers[results[i]];
    return values;
  };
}

/** `expr`, which reads no source but scalars, as a function of those scalars. */
export function asFunction(expr: Expr): (...scalars: Value[]) => Value {
  let current: readonly Value[] = [];
  const evaluate = interpret([expr], { reader: (node) => () => current[Number(node.value)], raise: () => {} });
  return (...scalars) => {
    current = scalars;
    return evaluate()[0];
  };
}
