// How the main entry is bundled. All that it imports is one file, dist/library.js, which compresses better than several
// and takes one round trip. Left to itself, the bundler would list each public name three times more, for 5 kB. So the
// library exports them as they are, and dist/index.js hands them on with `export *`. What other entries need beyond
// those is in the library's default export, which `export *` leaves out.

import { resolve } from "node:path";
import type { Plugin } from "rolldown";

const MAIN = resolve("src/index.ts");
const PUBLIC = resolve("src/library.ts");
/** A chunk that is made only to be read: it says under which aliases the library would export the public names. */
const FACADE = "facade.js";
const IMPORT = /^import \{ (.*) \} from ("[./]+library\.js");$/m;
const EXPORT = /^export \{ (.*) \};$/m;

const modules = new Set([PUBLIC]);

export function isInLibrary(id: string): boolean {
  return modules.has(id);
}

/** The items of the list that `statement` finds in `code`, as pairs of the names before and after `as`. */
function pairsIn(statement: RegExp, code: string): [string, string][] {
  const items = statement.exec(code)?.[1].split(", ") ?? [];
  return items.map((item) => [item.split(" as ")[0], item.split(" as ").at(-1) as string]);
}

let readFacade: (code: string) => void;
/** By alias, the public names. */
const publicNames = new Promise<Map<string, string>>((done) => {
  readFacade = (code) => {
    const exported = new Map(pairsIn(EXPORT, code));
    done(new Map(pairsIn(IMPORT, code).map(([alias, local]) => [alias, exported.get(local) as string])));
  };
});

export const mainEntry: Plugin = {
  name: "main entry",
  buildStart() {
    this.emitFile({ type: "chunk", id: PUBLIC, fileName: FACADE });
  },
  resolveId(path, importer = "") {
    const source = resolve(importer, "..", path).replace(/\.js$/, ".ts");
    // Other entries import the main one by name. Bundled, its side effects would go to a chunk, which declares none.
    if (importer && source === MAIN) return { id: "stridewise", external: true };
    return importer === MAIN && source === PUBLIC ? { id: "./library.js", external: "absolute" } : null;
  },
  buildEnd() {
    const addImportsOf = (id: string): void => {
      for (const imported of this.getModuleInfo(id)?.importedIds ?? []) modules.add(imported);
    };
    addImportsOf(MAIN);
    modules.forEach(addImportsOf);
  },
  async renderChunk(code, { fileName }, _, { chunks }) {
    if (fileName === FACADE) readFacade(code);
    const names = await publicNames;
    const internals = chunks["library.js"].exports.filter((alias) => !names.has(alias));
    // Each statement stays on its line, so the source map still holds.
    const replaced = (statement: RegExp, text: string) => ({ code: code.replace(statement, () => text), map: null });

    if (fileName === "library.js") {
      const locals = new Map(pairsIn(EXPORT, code).map(([local, alias]) => [alias, local]));
      const sorted = [...names].sort(([, a], [, b]) => a.localeCompare(b, "en"));
      const named = sorted.map(([alias, name]) => `${locals.get(alias)} as ${name}`);
      return replaced(EXPORT, `export { ${named} }; export default [${internals.map((alias) => locals.get(alias))}];`);
    }
    const pairs = pairsIn(IMPORT, code);
    const named = pairs.flatMap(([alias, local]) => (names.has(alias) ? `${names.get(alias)} as ${local}` : []));
    const taken = pairs.map(([alias, local]) =>
      names.has(alias) ? "" : `const ${local} = sharedByLibrary[${internals.indexOf(alias)}];`,
    );
    return replaced(IMPORT, `import sharedByLibrary, { ${named} } from ${IMPORT.exec(code)?.[2]}; ${taken.join("")}`);
  },
  generateBundle(_, bundle) {
    delete bundle[FACADE];
    delete bundle[`${FACADE}.map`];
  },
};
