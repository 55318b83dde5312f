// How the main entry is bundled. All that it uses is one file, dist/library.js, which compresses better than several
// and takes one round trip. Left to itself, the bundler would list each public name three times more, for 5 kB. So the
// library exports them where it declares them, and dist/index.js hands them on with `export *`. What other entries need
// beyond those is in the library's default export, which `export *` leaves out.

import { resolve } from "node:path";
import type { Plugin, PluginContext } from "rolldown";

const MAIN = resolve("src/index.ts");
const PUBLIC = resolve("src/library.ts");
/** The main entry imports these, but only other entries use them: a class, and a namespace of re-exports. */
const LEFT_OUT = ["src/kernels/pressure.ts", "src/backends/wasm/assembler/index.ts"].map((path) => resolve(path));
/** A chunk that is made only to be read: it says under which aliases the library would export the public names. */
const FACADE = "facade.js";
const IMPORT = /^import \{ (.*) \} from ("[./]+library\.js");$/m;
const EXPORT = /^export \{ (.*) \};$/m;
const MUTABLE = /^let ([\w$]+)/gm;
/** The line break before a declaration, with the comment that names the module if one stands there. */
const BEFORE_DECLARATION = /(?:^\/\/.*)?\n(?=(?:const|function|async function) ([\w$]+))/gm;

const modules = new Set<string>();

export function isInLibrary(id: string): boolean {
  return modules.has(id) && !LEFT_OUT.includes(id);
}

/** Adds to `modules` all that `id` imports. */
function addImportsOf(id: string, context: PluginContext): void {
  for (const imported of context.getModuleInfo(id)?.importedIds ?? []) {
    if (modules.has(imported) || !imported.endsWith(".ts")) continue;
    modules.add(imported);
    addImportsOf(imported, context);
  }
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

/** The library's `code`, exporting the public `names` as they are, and the other aliases as the array `internals`. */
function withExports(code: string, names: Map<string, string>, internals: string[]): string {
  const locals = new Map(pairsIn(EXPORT, code).map(([local, alias]) => [alias, local]));
  const unexported = new Map([...names].map(([alias, name]) => [name, locals.get(alias)]));
  const exported = new Set<string>();
  const declared = code.replace(BEFORE_DECLARATION, (lineBreak, name: string) => {
    // A line of a template literal may look like a declaration too.
    if (exported.has(name)) throw new Error(`two lines of the library seem to declare ${name}; indent the false one`);
    if (unexported.get(name) !== name) return lineBreak;
    unexported.delete(name);
    exported.add(name);
    return " export\n";
  });
  const listed = [...unexported].map(([name, local]) => `${local} as ${name}`);
  const shared = internals.map((alias) => locals.get(alias));
  const mutable = Array.from(code.matchAll(MUTABLE), ([, name]) => name).find((name) => shared.includes(name));
  if (mutable) throw new Error(`other entries would see only the first value of ${mutable}; share a const instead`);
  return declared.replace(EXPORT, () => `export { ${listed} }; export default [${shared}];`);
}

/** Another chunk's `code`, importing what `withExports` exports. */
function withImports(code: string, names: Map<string, string>, internals: string[]): string {
  const pairs = pairsIn(IMPORT, code);
  if (pairs.length === 0 && /from "[./]+library\.js"/.test(code.replace(/^(export|import) \*.*/gm, "")))
    throw new Error("a chunk imports the library in a form that this plugin cannot rewrite");
  const named = pairs.flatMap(([alias, local]) => (names.has(alias) ? `${names.get(alias)} as ${local}` : []));
  const taken = pairs.map(([alias, local]) =>
    names.has(alias) ? "" : `const ${local} = sharedByLibrary[${internals.indexOf(alias)}];`,
  );
  return code.replace(IMPORT, (_, __, path) => `import sharedByLibrary, { ${named} } from ${path}; ${taken.join("")}`);
}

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
    for (const root of [MAIN, PUBLIC]) addImportsOf(root, this);
  },
  async renderChunk(code, { fileName }, _, { chunks }) {
    if (fileName === FACADE) readFacade(code);
    const names = await publicNames;
    const internals = chunks["library.js"].exports.filter((alias) => !names.has(alias));
    const rewrite = fileName === "library.js" ? withExports : withImports;
    // Each statement stays in its place, so the source map still holds.
    return { code: rewrite(code, names, internals), map: null };
  },
  generateBundle(_, bundle) {
    delete bundle[FACADE];
    delete bundle[`${FACADE}.map`];
  },
};
