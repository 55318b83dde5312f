import { Expr } from "./expr.js";

/**
 * Rebuilds `roots` from the leaves up. `replace` sees each node once, with its arguments already
 * rebuilt, and returns it or what should stand in its place.
 * @example
 * ```ts
 * import { load, rewrite } from "stridewise/plugin";
 *
 * const [y] = rewrite([load(0, "int32").neg()], (node) => (node.op === "neg" ? node.args[0].mul(-1) : node));
 * console.log(y.op); // "mul"
 * ```
 * @category Expressions
 */
export function rewrite(roots: readonly Expr[], replace: (node: Expr) => Expr): Expr[] {
  const rebuilt = new Map<Expr, Expr>();
  const visit = (node: Expr): Expr => {
    let result = rebuilt.get(node);
    if (result === undefined) {
      const args = node.args.map(visit);
      const unchanged = args.every((arg, i) => arg === node.args[i]);
      result = replace(unchanged ? node : new Expr(node.op, node.type, args, node.value));
      rebuilt.set(node, result);
    }
    return result;
  };
  return roots.map(visit);
}

/**
 * Expressions in which equal subexpressions are one object.
 * @category Expressions
 */
export interface Schedule {
  readonly roots: readonly Expr[];
  /** Every node once, each after its arguments. */
  readonly nodes: readonly Expr[];
  /** Equal for two schedules exactly when their structure is. */
  readonly key: string;
}

/**
 * Merges the equal subexpressions of `roots`, and orders them for evaluation.
 * @example
 * ```ts
 * import { load, schedule } from "stridewise/plugin";
 *
 * const square = load(0, "float32").mul(load(0, "float32"));
 * console.log(schedule([square]).nodes.map((node) => node.op)); // ["load", "mul"]
 * ```
 * @category Expressions
 */
export function schedule(roots: readonly Expr[]): Schedule {
  const byText = new Map<string, Expr>();
  const positions = new Map<Expr, number>();
  const positionsOf = (nodes: readonly Expr[]): string => nodes.map((node) => positions.get(node)).join();
  const merged = rewrite(roots, (node) => {
    const text = `${node.op} ${node.type} ${Object.is(node.value, -0) ? "-0" : node.value} ${positionsOf(node.args)}`;
    const known = byText.get(text);
    if (known) return known;
    byText.set(text, node);
    positions.set(node, positions.size);
    return node;
  });
  return { roots: merged, nodes: [...byText.values()], key: `${[...byText.keys()].join(";")}>${positionsOf(merged)}` };
}
