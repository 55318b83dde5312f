// What `npm run bench` runs. It installs and builds whatever is absent or stale, bundles the harness, and starts it.
// It is plain JavaScript because in a fresh clone there is nothing yet that reads TypeScript.

import { execSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const bench = import.meta.dirname;
const root = join(bench, "..");
const built = join(root, "dist/index.js");

const run = (command, cwd) => execSync(command, { cwd, stdio: ["ignore", 2, 2] });
const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

// Unlike `npm ci`, this empties no folder, so a node_modules that is a link to another's leaves that one whole.
const INSTALL = "npm install --no-save --loglevel error";

for (const folder of [root, bench]) {
  const { dependencies, devDependencies } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const names = Object.keys({ ...dependencies, ...devDependencies });
  if (!names.every((name) => existsSync(join(folder, "node_modules", name)))) run(INSTALL, folder);
}

const sources = readdirSync(join(root, "src"), { recursive: true }).map((file) => join(root, "src", file));
if (sources.some((file) => modified(file) > modified(built))) run("npm run -s bundle", root);

// The libraries stay outside the bundle, so Node loads each as it would for any user.
const { build } = await import("esbuild");
await build({
  absWorkingDir: bench,
  entryPoints: { main: "main.ts", "node-child": "hosts/node-child.ts", "far-end": "remote/far-end.ts" },
  outdir: "dist",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  packages: "external",
  target: "node20",
  plugins: [
    {
      name: "built package",
      setup({ onResolve }) {
        onResolve({ filter: /^stridewise$/ }, () => ({ path: "../../dist/index.js", external: true }));
        onResolve({ filter: /^stridewise\/remote$/ }, () => ({ path: "../../dist/remote.js", external: true }));
        onResolve({ filter: /^stridewise\/io$/ }, () => ({ path: "../../dist/io-node.js", external: true }));
        onResolve({ filter: /^stridewise\/extend$/ }, () => ({ path: "../../dist/extend.js", external: true }));
        onResolve({ filter: /^stridewise\/fft$/ }, () => ({ path: "../../dist/fft.js", external: true }));
        onResolve({ filter: /^stridewise\/linalg$/ }, () => ({ path: "../../dist/linalg.js", external: true }));
        onResolve({ filter: /^stridewise\/nn$/ }, () => ({ path: "../../dist/nn.js", external: true }));
      },
    },
  ],
});
await import(pathToFileURL(join(bench, "dist/main.js")).href);
