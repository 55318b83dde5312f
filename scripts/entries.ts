// The package's entry points, from the exports of package.json.

import { readFileSync } from "node:fs";

interface Conditions {
  readonly types: string;
  readonly default: string;
  readonly node?: Conditions;
}

/** One file that users import. */
export interface Entry {
  /** What they import it as. Where Node has a file of its own, two entries share this, and Node's is the first. */
  readonly specifier: string;
  readonly source: string;
  /** Its name in dist/, without the extension. */
  readonly output: string;
}

const { name, exports } = JSON.parse(readFileSync("package.json", "utf8")) as {
  name: string;
  exports: Record<string, Conditions | string>;
};

export const entries: readonly Entry[] = Object.entries(exports).flatMap(([path, conditions]) => {
  if (typeof conditions === "string") return [];
  return (conditions.node ? [conditions.node, conditions] : [conditions]).map(({ types, default: script }) => ({
    specifier: name + path.slice(1),
    // An entry's types lie in dist/ where its source lies in src/.
    source: types.replace(/^\.\/dist(.*)\.d\.ts$/, "src$1.ts"),
    output: script.replace(/^\.\/dist\/(.*)\.js$/, "$1"),
  }));
});

/** One entry for each specifier. Where there are two, it is Node's, which has all that the other has. */
export const documentedEntries = entries.filter(({ specifier }, i) => specifier !== entries[i - 1]?.specifier);
