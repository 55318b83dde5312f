// Writes a saved run into a Markdown page, between a pair of markers named after the run's file.

import { readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { chartOf } from "./chart.js";
import { type Run, summaryOf } from "./run.js";
import { cellsOf, columnsOf } from "./table.js";

function tableOf(run: Run): string {
  const columns = columnsOf(run.suite);
  const lines = [
    columns.map(({ title }) => title),
    columns.map(({ numeric }) => (numeric ? "--:" : "---")),
    ...run.rows.flatMap((row) => cellsOf(run.suite, row)),
  ];
  return lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

/** `NAME.json` fills `<!-- bench NAME -->…<!-- /bench -->`. A run of the main suite also draws `NAME.svg` beside the page. */
export function publish(file: string, page: string): void {
  const run: Run = JSON.parse(readFileSync(file, "utf8"));
  const name = basename(file, ".json");
  const [opening, closing] = [`<!-- bench ${name} -->`, "<!-- /bench -->"];
  const text = readFileSync(page, "utf8");
  const begin = text.indexOf(opening);
  const end = text.indexOf(closing, begin);
  if (begin < 0 || end < 0) throw new Error(`Put ${opening} and ${closing} where the table belongs in ${page}.`);

  const parts = [`\`${run.command}\`: ${run.setting}.`, summaryOf(run)];
  if (run.suite === "main") {
    writeFileSync(join(dirname(page), `${name}.svg`), chartOf(run));
    parts.push(`![Speed relative to the best peer on each workload](${name}.svg)`);
  }
  const section = [opening, ...parts, tableOf(run)].filter(Boolean).join("\n\n");
  writeFileSync(page, `${text.slice(0, begin)}${section}\n\n${text.slice(end)}`);
}
