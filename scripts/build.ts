// Bundles each entry point of package.json into dist/. What they share, and what loads on first use, become chunks.

import { copyFileSync, readFileSync, rmSync } from "node:fs";
import { build } from "esbuild";

const { exports, dependencies, peerDependencies } = JSON.parse(readFileSync("package.json", "utf8")) as {
  exports: Record<string, { types?: string; default?: string }>;
  dependencies?: object;
  peerDependencies?: object;
};

/** An entry's types lie in dist/ where its source lies in src/. */
const entryPoints = Object.values(exports).flatMap(({ types, default: script }) =>
  types && script
    ? [{ in: types.replace(/^\.\/dist(.*)\.d\.ts$/, "src$1.ts"), out: script.replace(/^\.\/dist\/(.*)\.js$/, "$1") }]
    : [],
);

rmSync("dist", { recursive: true, force: true });
await build({
  entryPoints,
  outdir: "dist",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "neutral",
  target: "es2023",
  // The few parts of zod that are used go in the bundle: loading its ninety modules would double the start-up time.
  external: ["node:*", ...Object.keys({ ...dependencies, ...peerDependencies })],
  minify: true,
  sourcemap: true,
  logLevel: "warning",
});
copyFileSync("node_modules/zod/LICENSE", "dist/LICENSE.zod");
