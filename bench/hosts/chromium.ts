// Runs each library in a page of its own, cross-origin isolated so that it has threads and a fine clock.

import { existsSync, readFileSync } from "node:fs";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { basename, delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { chromium } from "playwright-core";
import type { Host, Runtime } from "./host.js";

/** This file runs bundled, from bench/dist. */
const BENCH = fileURLToPath(new URL("..", import.meta.url));
/** What the peers fetch at run time. */
const ASSETS = [
  "@echogarden/pffft-wasm/dist/simd/pffft.wasm",
  "@tensorflow/tfjs-backend-wasm/dist/tfjs-backend-wasm-simd.wasm",
  "@tensorflow/tfjs-backend-wasm/dist/tfjs-backend-wasm-threaded-simd.wasm",
  "onnxruntime-web/dist/ort-wasm-simd-threaded.mjs",
  "onnxruntime-web/dist/ort-wasm-simd-threaded.wasm",
];
const PAGE = `<!doctype html><link rel="icon" href="data:,">
<script type="module">import { Runner } from "/runner.js"; globalThis.runner = new Runner();</script>`;

async function files(): Promise<Map<string, string | Uint8Array>> {
  const { outputFiles } = await build({
    absWorkingDir: BENCH,
    entryPoints: ["hosts/runner.ts"],
    alias: {
      "stridewise/fft": "../dist/fft.js",
      "stridewise/linalg": "../dist/linalg.js",
      "stridewise/nn": "../dist/nn.js",
      stridewise: "../dist/index.js",
      "onnxruntime-web": "onnxruntime-web/wasm",
    },
    conditions: ["onnxruntime-web-use-extern-wasm"],
    external: ["node:*", "fs", "module", "path", "url"],
    outdir: "site",
    bundle: true,
    splitting: true,
    format: "esm",
    write: false,
    logLevel: "error",
  });
  return new Map<string, string | Uint8Array>([
    ["/", PAGE],
    ...outputFiles.map(({ path, contents }) => [`/${basename(path)}`, contents] as const),
    ...ASSETS.map((path) => [`/${path}`, readFileSync(join(BENCH, "node_modules", path))] as const),
  ]);
}

async function serve(site: Map<string, string | Uint8Array>): Promise<Server> {
  const server = createServer(({ url = "/" }, response) => {
    response.writeHead(site.has(url) ? 200 : 404, {
      "Content-Type": url === "/" ? "text/html" : url.endsWith(".wasm") ? "application/wasm" : "text/javascript",
      "Cross-Origin-Opener-Policy": "same-origin",
      "Cross-Origin-Embedder-Policy": "require-corp",
    });
    response.end(site.get(url));
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  return server;
}

export async function chromiumRuntime(): Promise<Runtime> {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find((path) => existsSync(path));
  if (!executablePath) throw new Error("There is no chromium on the PATH. Install it, or set CHROMIUM to a browser.");
  const site = await files();
  const browser = await chromium.launch({ executablePath, args: ["--enable-unsafe-webgpu"] });
  const server = await serve(site);
  return {
    name: `Chromium ${browser.version()}`,
    async open() {
      const page = await browser.newPage();
      await page.goto(`http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
      async function call(method: string, ...args: unknown[]): Promise<unknown> {
        const value = await page.evaluate(([method, args]) => Reflect.get(globalThis, "runner")[method](...args), [
          method,
          args,
        ] as const);
        // A page cannot see its own use of the processor, so its spinning workers get a fixed time to rest.
        await page.waitForTimeout(10);
        return value;
      }
      return { call: call as Host["call"], close: () => page.close() };
    },
    async close() {
      await browser.close();
      server.close();
    },
  };
}
