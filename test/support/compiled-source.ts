// Vitest runs a module inside a wrapper, in which each use of an import is a call of a getter. That halves the speed of
// the library, and each test file takes seconds to load it. So a run compiles src/ once, and Node imports that itself.

import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { transformSync } from "rolldown/utils";
import type { Plugin } from "vitest/config";

const SOURCE = resolve("src");
/** Inside the package, so that its dependencies resolve. Each run has a folder in it. */
const SCRATCH = resolve(".compiled");

function compileInto(folder: string) {
  for (const file of readdirSync(SOURCE, { recursive: true, encoding: "utf8" })) {
    if (!file.endsWith(".ts")) continue;
    const [source, target] = [join(SOURCE, file), join(folder, file.replace(/\.ts$/, ".js"))];
    const { code, map, errors } = transformSync(source, readFileSync(source, "utf8"), { sourcemap: true });
    if (errors.length > 0) throw errors[0];
    mkdirSync(dirname(target), { recursive: true });
    writeFileSync(target, `${code}\n//# sourceMappingURL=${basename(target)}.map`);
    writeFileSync(`${target}.map`, JSON.stringify(map));
  }
}

export function compiledSource(): Plugin {
  let folder: string | undefined;
  return {
    name: "compiled source",
    enforce: "pre",
    config: () => ({ test: { server: { deps: { external: [/\/\.compiled\//] } } } }),
    configureVitest({ vitest }) {
      // Watching needs Vitest to know the modules.
      if (vitest.config.watch) return;
      mkdirSync(SCRATCH, { recursive: true });
      const own = mkdtempSync(`${SCRATCH}/`);
      vitest.onClose(() => rmSync(own, { recursive: true, force: true }));
      compileInto(own);
      folder = own;
    },
    resolveId(path, importer) {
      if (folder === undefined || importer === undefined || !path.startsWith(".")) return null;
      const file = relative(SOURCE, resolve(importer, "..", path));
      return file.startsWith("..") ? null : join(folder, file.replace(/\.ts$/, ".js"));
    },
  };
}
