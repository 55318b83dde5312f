// Turns expressions into the steps that an engine takes, each of which makes one tensor.

import type { Expr } from "../../plugin.js";
import { rewrite, schedule } from "../../plugin.js";
import { type Engine, type Fusion, type Operation, signatureOf } from "./engine.js";

export interface Step {
  readonly node: Expr;
  /** The earlier steps' nodes that it takes. They are `node`'s arguments, unless it is fused. */
  readonly reads: readonly Expr[];
  /** None for a node that reads the launch, or that the engine lacks. */
  readonly operation: Operation | undefined;
  /** The nodes that nothing after it reads. */
  readonly dying: readonly Expr[];
}

export interface Steps {
  readonly steps: readonly Step[];
  /** The node of each expression's value. */
  readonly results: readonly Expr[];
}

/** WebGPU promises a shader eight buffers, of which one is the result. */
const MAX_READS = 7;

/** The nodes that need a tensor, in order and with what each reads. The others are computed inside their readers. */
function readsOf(
  fusion: Fusion | undefined,
  nodes: readonly Expr[],
  roots: readonly Expr[],
): Map<Expr, readonly Expr[]> {
  const stored = new Set([...roots, ...nodes.flatMap((node) => (fusion?.takes(node) ? [] : [node, ...node.args]))]);
  const reads = new Map<Expr, readonly Expr[]>();
  for (const node of nodes) {
    const reached = new Set(node.args.flatMap((arg) => (stored.has(arg) ? arg : (reads.get(arg) as Expr[]))));
    const isFused = fusion?.takes(node) && reached.size <= MAX_READS;
    if (!isFused) for (const arg of node.args) stored.add(arg);
    reads.set(node, isFused ? [...reached] : node.args);
  }
  return new Map([...reads].filter(([node]) => stored.has(node)));
}

export function stepsOf(engine: Engine, expressions: readonly Expr[]): Steps {
  const rewritten = engine.formulas.reduce(
    (exprs, table) => rewrite(exprs, (node) => table[signatureOf(node)]?.(node.args[0], node.args[1], node) ?? node),
    expressions,
  );
  const { nodes, roots } = schedule(rewritten);
  const stored = [...readsOf(engine.fusion, nodes, roots)];
  const lastReaders = new Map(stored.flatMap(([node, reads]) => reads.map((read) => [read, node])));
  for (const root of roots) lastReaders.delete(root);
  const steps = stored.map(([node, reads]) => ({
    node,
    reads,
    operation: engine.fusion?.takes(node) ? engine.fusion.compile(node, reads) : engine.operations[signatureOf(node)],
    dying: [...new Set(reads)].filter((read) => lastReaders.get(read) === node),
  }));
  return { steps, results: roots };
}
