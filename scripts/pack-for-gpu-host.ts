// Packs Node, Dawn, the Vulkan loader, the built package, the benchmark and the WebGPU tests into one archive, for a
// Linux machine of this architecture that has a GPU driver but no Node and no network. Paths that are given as
// arguments go in too.

import { execFileSync, execSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, realpathSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { type BuildOptions, build, type Plugin } from "esbuild";

const NAME = "stridewise-gpu";
const ARCHIVE = `${NAME}.tar.gz`;
const MOST_MEBIBYTES = 60;

const RUN = `#!/bin/sh
# ./run test | ./run bench [options] | ./run node script.js
cd "$(dirname "$0")" || exit
export LD_LIBRARY_PATH="\${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$PWD/lib" XDG_RUNTIME_DIR="\${XDG_RUNTIME_DIR:-/tmp}"
case $1 in
  test) exec ./node --test-reporter=spec tests.js ;;
  bench) shift; exec ./node bench/main.js --runtime system --backend webgpu "$@" ;;
  node) shift; exec ./node "$@" ;;
  *) echo "usage: ./run test | ./run bench [options] | ./run node script.js" >&2; exit 2 ;;
esac
`;

const BUNDLE = {
  bundle: true,
  format: "esm",
  platform: "node",
  target: "node20",
  logLevel: "error",
  // The CommonJS packages in a bundle still call require.
  banner: {
    js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
  },
} satisfies BuildOptions;

/** What the benchmark loads only for other backends and runtimes. */
const NOT_FOR_WEBGPU = [
  "numpy-ts",
  "onnxruntime-web",
  "@tensorflow/tfjs-backend-wasm",
  "wabt",
  "playwright-core",
  "esbuild",
];

const withoutVitest: Plugin = {
  name: "without vitest",
  setup({ onResolve }) {
    const path = resolve("test/webgpu/standalone-runner.ts");
    onResolve({ filter: /^vitest$/ }, ({ importer }) => (importer === path ? undefined : { path }));
  },
};

function vulkanLoader(): string {
  const path = /libvulkan\.so\.1 .*=> (.*)/.exec(execSync("/sbin/ldconfig -p", { encoding: "utf8" }))?.[1];
  if (path === undefined) throw new Error("libvulkan.so.1 is not installed; run .ci/install-browser-and-drivers");
  return realpathSync(path);
}

async function fill(folder: string): Promise<void> {
  const copy = (from: string, to = from): void =>
    cpSync(from, join(folder, to), { recursive: true, dereference: true });
  copy(process.execPath, "node");
  copy(vulkanLoader(), "lib/libvulkan.so.1");
  for (const path of ["package.json", "LICENSE", "dist"]) copy(path);
  for (const path of ["package.json", "LICENSE.md", "index.js", `dist/linux-${process.arch}`]) {
    copy(`node_modules/webgpu/${path}`);
  }
  for (const path of process.argv.slice(2)) copy(path, basename(path));
  writeFileSync(join(folder, "run"), RUN, { mode: 0o755 });
  await build({
    ...BUNDLE,
    entryPoints: { main: "bench/main.ts", "node-child": "bench/hosts/node-child.ts" },
    outdir: join(folder, "bench"),
    splitting: true,
    // A split CommonJS package has no named exports, so TensorFlow.js goes in as its modules.
    mainFields: ["module", "main"],
    external: ["stridewise", "webgpu", ...NOT_FOR_WEBGPU],
  });
  await build({
    ...BUNDLE,
    entryPoints: ["test/webgpu/standalone.ts"],
    outfile: join(folder, "tests.js"),
    plugins: [withoutVitest],
  });
}

if (!existsSync("bench/node_modules")) execSync("npm ci --loglevel error", { cwd: "bench", stdio: "inherit" });
const staging = mkdtempSync(join(tmpdir(), `${NAME}-`));
try {
  await fill(join(staging, NAME));
  execFileSync("tar", ["-czf", ARCHIVE, "-C", staging, NAME]);
} finally {
  rmSync(staging, { recursive: true });
}
const mebibytes = statSync(ARCHIVE).size / 2 ** 20;
console.log(`${ARCHIVE}: ${mebibytes.toFixed(1)} MiB`);
if (mebibytes >= MOST_MEBIBYTES) throw new Error(`the archive passes ${MOST_MEBIBYTES} MiB; pack with a smaller Node`);
