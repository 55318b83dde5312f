// Puts the library's statements in the order that compresses best, which `write-order.ts` has found.
// Any order runs, even a stale one, because a statement is still preceded by all that it needs. Syntax does not show
// which statements share a counter or a registry, so the build also loads both orders, and fails if they differ.
// It also drops the fields that `fields.ts` finds, while it has the syntax tree.

import { readFileSync } from "node:fs";
import { inspect } from "node:util";
import type { Plugin } from "rolldown";
import { RolldownMagicString } from "rolldown";
import { needlessFields } from "./fields.js";
import { type Statement, statementsOf } from "./statements.js";

export const ORDER_FILE = "scripts/compact/order.txt";
/** Classes need `Symbol.dispose`, and do not import it. */
const POLYFILL = "src/core/dispose.ts";

/** How the file names a statement. The bundler's suffixes are left out, since they change. */
export function keyOf({ module, name }: Pick<Statement, "module" | "name">): string {
  return `${module.replace(/^src\/|\.ts$/g, "")} ${name.replace(/\$\d+$/, "")}`;
}

/** `statements` in the file's order. One that it lacks follows the one that it did in the chunk. */
function asListed(statements: Statement[]): Statement[] {
  const listed = new Map(
    readFileSync(ORDER_FILE, "utf8")
      .split("\n")
      .map((key, rank) => [key, rank]),
  );
  const ranks = new Map<Statement, number>();
  let rank = 0;
  for (const statement of statements) {
    rank = listed.get(keyOf(statement)) ?? rank;
    ranks.set(statement, statement.module === POLYFILL ? -1 : rank);
  }
  return statements.toSorted((a, b) => Number(ranks.get(a)) - Number(ranks.get(b)));
}

export function arranged(statements: Statement[]): Statement[] {
  const placed = new Set<Statement>();
  function place(statement: Statement): void {
    if (placed.has(statement)) return;
    const missing = [...statement.needs].filter((need) => !placed.has(need));
    for (const need of missing.sort((a, b) => a.start - b.start)) place(need);
    placed.add(statement);
  }
  asListed(statements).forEach(place);
  return [...placed];
}

/** By name, a printout of each variable once `statements` of `code` have run. It cannot show what closures hold. */
async function stateAfter(code: string, statements: Statement[]): Promise<Map<string, string>> {
  const lines = statements.map(({ node }) => code.slice(node.start, node.end));
  const module = `${lines.join("\n")}\nexport default { ${statements.flatMap(({ names }) => names)} };`;
  const { default: variables } = await import(`data:text/javascript,${encodeURIComponent(module)}`);
  const whole = { depth: null, maxArrayLength: null, maxStringLength: null };
  return new Map(Object.entries(variables).map(([name, value]) => [name, inspect(value, whole)]));
}

/** Throws unless the statements of `code` leave the same values in the order `after` as in the order `before`. */
export async function checkSameState(code: string, before: Statement[], after: Statement[]): Promise<void> {
  const [expected, found] = [await stateAfter(code, before), await stateAfter(code, after)];
  const changed = [...expected.keys()].filter((name) => found.get(name) !== expected.get(name));
  if (changed.length === 0) return;
  throw new Error(`reordering the library changes ${changed.join(", ")}; declarations must not depend on their order`);
}

export const arrange: Plugin = {
  name: "arrange",
  async renderChunk(code, { fileName }) {
    if (fileName !== "library.js") return null;
    const statements = statementsOf(code);
    const exports = statements.pop() as Statement;
    const order = arranged(statements);
    await checkSameState(code, statements, order);
    const moved = new RolldownMagicString(code);
    for (const { start, end } of statements.flatMap(({ node }) => needlessFields(node))) moved.remove(start, end);
    for (const { node, start } of order) moved.move(start, node.end, exports.node.start);
    moved.prependRight(exports.node.start, "\n");
    return { code: moved.toString(), map: moved.generateMap({ hires: "boundary" }).toString() };
  },
};
