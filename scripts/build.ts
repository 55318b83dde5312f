// Bundles each entry point of package.json into dist/. What they share, and what loads on first use, become chunks.

import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import type { Plugin } from "esbuild";
import { build } from "esbuild";
import { entries } from "./entries.js";

const { dependencies, peerDependencies } = JSON.parse(readFileSync("package.json", "utf8")) as {
  dependencies?: object;
  peerDependencies?: object;
};

/** Other entries import the main one by name. Bundled, its side effects would go to a chunk, which declares none. */
const mainEntryByName: Plugin = {
  name: "main entry by name",
  setup: ({ onResolve }) =>
    onResolve({ filter: /\.\/index\.js$/ }, ({ resolveDir, path }) =>
      resolve(resolveDir, path) === resolve("src/index.js") ? { path: "stridewise", external: true } : undefined,
    ),
};

// A thread is started from text, because bundlers agree on no way to find a worker's file.
const { outputFiles } = await build({
  entryPoints: ["src/remote/worker/script.ts"],
  bundle: true,
  format: "iife",
  target: "es2023",
  minify: true,
  lineLimit: 160,
  write: false,
});

rmSync("dist", { recursive: true, force: true });
await build({
  entryPoints: [
    ...entries.map(({ source, output }) => ({ in: source, out: output })),
    { in: "src/remote/server/cli.ts", out: "cli" },
    { in: "src/remote/server/host.ts", out: "worker-host" },
  ],
  outdir: "dist",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "neutral",
  target: "es2023",
  // The few parts of zod that are used go in the bundle: loading its ninety modules would double the start-up time.
  external: ["node:*", "#*", ...Object.keys({ ...dependencies, ...peerDependencies })],
  minify: true,
  // Node prints the whole line of an uncaught error.
  lineLimit: 160,
  sourcemap: true,
  define: { WORKER_SCRIPT: JSON.stringify(outputFiles[0].text) },
  plugins: [mainEntryByName],
  logLevel: "warning",
});
copyFileSync("node_modules/zod/LICENSE", "dist/LICENSE.zod");

// Minifying drops the comments that tell users' bundlers to leave the import of Dawn alone.
const ignored = "return import(/* webpackIgnore: true */ /* @vite-ignore */ ";
for (const name of readdirSync("dist/chunks").filter((name) => /^dawn-.*\.js$/.test(name))) {
  writeFileSync(`dist/chunks/${name}`, readFileSync(`dist/chunks/${name}`, "utf8").replace("return import(", ignored));
}
