// Writes module-order.json, the order of the modules in dist/library.js. Run `npm run order` when the main entry has
// grown. gzip finds a repeat only within 32 kB, and a near one costs less, so this anneals towards an order in which
// modules with text in common lie together. A module always follows those that it needs as it loads.

import { readFileSync, writeFileSync } from "node:fs";
import { SourceMap } from "node:module";
import { join } from "node:path";
import { build } from "rolldown";
import { ORDER_FILE } from "./arrange.js";
import { statementsOf } from "./statements.js";

const MOVES = Number(process.argv[2] ?? 1_500_000);
const FIRST_TEMPERATURE = 25;
const LONGEST_MOVED_RUN = 16;
const WINDOW = 2 ** 15;
/** The length of the pieces of text that are compared. */
const GRAM = 6;
/** A piece that more modules have is at hand in any order. */
const MOST_HOLDERS = 40;

/** By its path, what each module has become in the library. */
function readTexts(): Map<string, string> {
  const map = new SourceMap(JSON.parse(readFileSync("dist/library.js.map", "utf8")));
  const texts = new Map<string, string>();
  for (const [row, line] of readFileSync("dist/library.js", "utf8").split("\n").entries()) {
    for (let column = 0; column < line.length; column++) {
      const entry = map.findEntry(row, column);
      if (!("originalSource" in entry) || !entry.originalSource) continue;
      const path = join("dist", entry.originalSource);
      texts.set(path, (texts.get(path) ?? "") + line[column]);
    }
  }
  return texts;
}

/** By its path, the modules that each must follow. */
async function readNeeds(): Promise<Map<string, Set<string>>> {
  const { output } = await build({
    input: "src/index.ts",
    external: /^[^./]/,
    plugins: { name: "without chunks", resolveDynamicImport: (id) => ({ id, external: true }) },
    write: false,
  });
  const needs = new Map<string, Set<string>>();
  for (const statement of statementsOf(output[0].code)) {
    const modules = needs.get(statement.module) ?? new Set();
    for (const { module } of statement.needs) modules.add(module);
    needs.set(statement.module, modules);
  }
  return needs;
}

/** For each pair of `texts`, how many pieces they share. A piece counts for less the more of them have it. */
function affinitiesOf(texts: string[]): Float32Array[] {
  const holders = new Map<string, Set<number>>();
  for (const [module, text] of texts.entries()) {
    for (let at = 0; at + GRAM <= text.length; at++) {
      const gram = text.slice(at, at + GRAM);
      holders.set(gram, (holders.get(gram) ?? new Set<number>()).add(module));
    }
  }
  const affinities = texts.map(() => new Float32Array(texts.length));
  for (const modules of holders.values()) {
    if (modules.size === 1 || modules.size > MOST_HOLDERS) continue;
    for (const a of modules) for (const b of modules) affinities[a][b] += 1 / (modules.size - 1);
  }
  return affinities;
}

const [texts, needed] = [readTexts(), await readNeeds()];
const paths = [...texts.keys()];
const lengths = Int32Array.from(texts.values(), (text) => text.length);
const affinities = affinitiesOf([...texts.values()]);
const needs = paths.map((path) => Uint8Array.from(paths, (other) => Number(needed.get(path)?.has(other) ?? 0)));
/** What a repeat is worth, by its distance in steps of 64 bytes. */
const WORTH = Float32Array.from({ length: WINDOW >> 6 }, (_, step) => 1 - 0.07 * Math.log2(1 + step / 16));

function scoreOf(order: number[]): number {
  let score = 0;
  for (let first = 0; first < order.length; first++) {
    const affinity = affinities[order[first]];
    let gap = lengths[order[first]] >> 1;
    for (let second = first + 1; second < order.length; second++) {
      const distance = gap + (lengths[order[second]] >> 1);
      if (distance >= WINDOW) break;
      score += affinity[order[second]] * WORTH[distance >> 6];
      gap += lengths[order[second]];
    }
  }
  return score;
}

const below = (count: number): number => Math.floor(Math.random() * count);

/** Moves a run of modules earlier or later. What must stay before or after it goes along. */
function withRunMoved(order: number[]): number[] {
  // Moving later is moving earlier in the reversed order, where a module follows those that need it.
  const isReversed = Math.random() < 0.5;
  const mustFollow = (a: number, b: number): number => (isReversed ? needs[b][a] : needs[a][b]);
  const list = isReversed ? order.toReversed() : order;
  const start = below(list.length);
  const end = start + 1 + below(1 + below(LONGEST_MOVED_RUN));
  const target = start - below(1 + below(start + 1));
  const [moved, passed] = [list.slice(start, end), [] as number[]];
  for (let at = start - 1; at >= target; at--) {
    (moved.some((module) => mustFollow(module, list[at])) ? moved : passed).unshift(list[at]);
  }
  const changed = list.slice(0, target).concat(moved, passed, list.slice(end));
  return isReversed ? changed.reverse() : changed;
}

let order = [...paths.keys()];
let score = scoreOf(order);
for (let move = 0; move < MOVES; move++) {
  const candidate = withRunMoved(order);
  const gain = scoreOf(candidate) - score;
  if (gain > FIRST_TEMPERATURE * (1 - move / MOVES) * Math.log(Math.random()))
    [order, score] = [candidate, score + gain];
}
const ordered = order.map((module) => paths[module]);
writeFileSync(ORDER_FILE, `${JSON.stringify(ordered, null, 2)}\n`);
