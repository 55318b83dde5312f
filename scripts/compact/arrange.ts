// Puts the library's modules in the order that compresses best.
// Any order runs, even a stale one, because a statement is still preceded by all that it needs.

import { readFileSync } from "node:fs";
import type { Plugin } from "rolldown";
import { RolldownMagicString } from "rolldown";
import { type Statement, statementsOf } from "./statements.js";

export const ORDER_FILE = "scripts/compact/module-order.json";
/** Classes need `Symbol.dispose`, and do not import it. */
const POLYFILL = "src/core/dispose.ts";

/** `statements` by the order of their modules. A module that the file lacks follows the one that it did in the chunk. */
function byModule(statements: Statement[]): Statement[] {
  const order: string[] = JSON.parse(readFileSync(ORDER_FILE, "utf8"));
  let before = -1;
  for (const { module } of statements) {
    if (!order.includes(module)) order.splice(before + 1, 0, module);
    before = order.indexOf(module);
  }
  const ranks = new Map(order.map((module, rank) => [module, rank])).set(POLYFILL, -1);
  return statements.toSorted((a, b) => Number(ranks.get(a.module)) - Number(ranks.get(b.module)));
}

function withNeedsFirst(statements: Statement[]): Set<Statement> {
  const placed = new Set<Statement>();
  function place(statement: Statement): void {
    if (placed.has(statement)) return;
    const missing = [...statement.needs].filter((need) => !placed.has(need));
    for (const need of missing.sort((a, b) => a.start - b.start)) place(need);
    placed.add(statement);
  }
  statements.forEach(place);
  return placed;
}

export const arrange: Plugin = {
  name: "arrange",
  renderChunk(code, { fileName }) {
    if (fileName !== "library.js") return null;
    const statements = statementsOf(code);
    const exports = statements.pop() as Statement;
    const arranged = new RolldownMagicString(code);
    for (const { node, start } of withNeedsFirst(byModule(statements)))
      arranged.move(start, node.end, exports.node.start);
    arranged.prependRight(exports.node.start, "\n");
    return { code: arranged.toString(), map: arranged.generateMap({ hires: "boundary" }).toString() };
  },
};
