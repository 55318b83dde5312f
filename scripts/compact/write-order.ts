// `npm run order [MOVES]` writes order.txt anew: first an order of the modules, and then of single statements. New code
// lies where the bundler put it, so run this when the main entry has grown. With 0 moves it polishes the present order.

import { writeFileSync } from "node:fs";
import { build } from "rolldown";
import { minifySync } from "rolldown/utils";
import { arranged, keyOf, ORDER_FILE } from "./arrange.js";
import { anneal, type Piece, polish } from "./search.js";
import { statementsOf } from "./statements.js";

const MOVES = Number(process.argv[2] ?? 1_500_000);
const PASSES = 4;

const { output } = await build({
  input: "src/index.ts",
  external: /^[^./]/,
  plugins: { name: "without chunks", resolveDynamicImport: (id) => ({ id, external: true }) },
  write: false,
});
const present = arranged(statementsOf(output[0].code));
const sources = new Map(present.map((statement) => [statement.name, statement]));
const bundled = present.map(({ start, node }) => output[0].code.slice(start, node.end)).join("\n");

// The search needs each statement's name, and its text as it will be.
const named = minifySync("library.js", bundled, { module: true, compress: { joinVars: false }, mangle: false }).code;
const mangled = minifySync("library.js", named, { module: true, compress: false }).code;
const statements = statementsOf(named);
const pieces = statementsOf(mangled).map(
  ({ start, node }, i): Piece => ({
    text: mangled.slice(start, node.end),
    needs: new Set([...statements[i].needs].map((need) => statements.indexOf(need))),
  }),
);
const origins = statements.map(({ name }) => sources.get(name) ?? { module: "", name });

function annealByModule(): number[] {
  const modules = [...new Set(origins.map(({ module }) => module))];
  const members = modules.map((module) => [...origins.keys()].filter((piece) => origins[piece].module === module));
  const wholes = members.map(
    (parts): Piece => ({
      text: parts.map((part) => pieces[part].text).join(""),
      needs: new Set(
        parts.flatMap((part) => [...pieces[part].needs].map((need) => modules.indexOf(origins[need].module))),
      ),
    }),
  );
  return anneal(wholes, MOVES).flatMap((module) => members[module]);
}

const order = polish(pieces, MOVES > 0 ? annealByModule() : [...pieces.keys()], PASSES);
writeFileSync(ORDER_FILE, order.map((piece) => `${keyOf(origins[piece])}\n`).join(""));
