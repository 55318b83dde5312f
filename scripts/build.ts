// Bundles each entry point of package.json into dist/. What they share, and what loads on first use, become chunks.

import { copyFileSync, readFileSync } from "node:fs";
import type { Plugin } from "rolldown";
import { build } from "rolldown";
import { minifySync } from "rolldown/utils";
import { minify_sync as reprint } from "terser";
import { arrange } from "./compact/arrange.js";
import { letters } from "./compact/letters.js";
import { threadText } from "./compact/thread-text.js";
import { entries } from "./entries.js";
import { isInLibrary, mainEntry } from "./main-entry.js";
import { pureDeclarations } from "./pure-declarations.js";

const { dependencies, peerDependencies } = JSON.parse(readFileSync("package.json", "utf8")) as {
  dependencies?: object;
  peerDependencies?: object;
};
const target = "es2023";

/** The bundler's own minifier, as a plugin so that `shortLines` can follow it. */
const minifier: Plugin = {
  name: "minifier",
  renderChunk(code, { fileName }, { format }) {
    const minified = minifySync(fileName, code, {
      module: format === "es",
      compress: { target },
      // Hundreds of functions take one of these first. Under one name they compress better than under changing letters.
      mangle: { reserved: ["op", "call"] },
      codegen: { comments: { annotation: true } },
      sourcemap: true,
    });
    if (minified.errors.length > 0) this.error(`cannot minify ${fileName}: ${minified.errors[0].message}`);
    return minified;
  },
};

/** Node prints the whole line of an uncaught error. */
const shortLines: Plugin = {
  name: "short lines",
  renderChunk(minified, { fileName }) {
    const format = {
      max_line_len: 1000,
      // A line break in place of a semicolon costs nothing, so few are left to add.
      semicolons: false,
      // One other character would make engines decode the file into two bytes for each, which is slower to parse.
      ascii_only: true,
      // These tell users' bundlers to leave the import of Dawn alone.
      comments: /webpackIgnore|@vite-ignore/,
      // And these, which calls they may drop. They can drop nothing of the library, whose operations are all methods.
      preserve_annotations: fileName !== "library.js",
    };
    const asItIs = { module: true, ecma: 2020, compress: false, mangle: false } as const;
    const { code, map } = reprint(minified, { ...asItIs, format, sourceMap: true });
    return { code: code as string, map: map as string };
  },
};

// A thread is started from text, because bundlers agree on no way to find a worker's file.
const { output: workerScript } = await build({
  input: "src/remote/worker/script.ts",
  platform: "neutral",
  transform: { target },
  plugins: [threadText, minifier, shortLines],
  checks: { bundlerTimings: false },
  output: { format: "iife", strict: true, minify: false },
  write: false,
});

await build({
  input: {
    ...Object.fromEntries(entries.map(({ source, output }) => [output, source])),
    cli: "src/remote/server/cli.ts",
    "worker-host": "src/remote/server/host.ts",
  },
  platform: "neutral",
  // The few parts of zod that are used go in the bundle: loading its ninety modules would double the start-up time.
  external: [/^node:/, /^#/, ...Object.keys({ ...dependencies, ...peerDependencies })],
  transform: { target, define: { WORKER_SCRIPT: JSON.stringify(workerScript[0].code) } },
  plugins: [threadText, arrange, mainEntry, minifier, pureDeclarations, shortLines, letters],
  // Leaving modules out of the library takes the first. The second keeps it from adding to what an entry exports.
  preserveEntrySignatures: "allow-extension",
  experimental: { chunkOptimization: { mergeCommonChunks: false } },
  checks: { bundlerTimings: false },
  output: {
    dir: "dist",
    cleanDir: true,
    chunkFileNames: ({ name }) => (name === "library" ? "library.js" : "chunks/[name]-[hash].js"),
    codeSplitting: { groups: [{ name: "library", test: isInLibrary, includeDependenciesRecursively: false }] },
    minify: false,
    sourcemap: true,
  },
});
copyFileSync("node_modules/zod/LICENSE", "dist/LICENSE.zod");
