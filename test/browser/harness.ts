// Runs the built package in headless Chromium. Each page gets its own server on localhost, and its scripts are
// bundled as an application's would be, with "stridewise" resolved through the package's exports.

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { basename, delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { type Browser, chromium, type Page } from "playwright-core";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { describeWith } from "./needs.js";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** The headers that give a page shared memory. */
export const ISOLATED = {
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Embedder-Policy": "require-corp",
};

export interface PageOptions {
  /** Sent with every response. */
  headers?: Record<string, string>;
  /** Module sources by name, each served as `/NAME.js`. The page runs `main`, which by default sets `globalThis.sw`. */
  scripts?: Record<string, string>;
  /** A built site to serve instead. Its `index.html` must set `globalThis.loaded`. */
  folder?: string;
}

export interface TestPage {
  page: Page;
  /** Uncaught errors, and errors on the console. */
  errors: string[];
  /** The paths that the page has asked for. */
  requests: string[];
  /** The page's Content Security Policy violations so far. */
  violations(): Promise<string[]>;
}

const MAIN = 'import * as sw from "stridewise"; globalThis.sw = sw;';
const WATCHER = `globalThis.violations = [];
addEventListener("securitypolicyviolation", (event) => violations.push(event.violatedDirective + " " + event.blockedURI));`;
const HTML = `<!doctype html><title>stridewise</title>
<script src="/watcher.js"></script><script type="module" src="/page.js"></script>`;
const LOADER = 'globalThis.loaded = import("/main.js").then(() => {});';

async function bundle(scripts: Record<string, string>) {
  const { outputFiles } = await build({
    entryPoints: Object.keys(scripts).map((name) => ({ in: `script:${name}`, out: name })),
    bundle: true,
    splitting: true,
    format: "esm",
    outdir: "site",
    write: false,
    plugins: [
      {
        name: "scripts",
        setup(bundler) {
          bundler.onResolve({ filter: /^script:/ }, ({ path }) => ({ path: path.split(":")[1], namespace: "script" }));
          bundler.onLoad({ filter: /./, namespace: "script" }, ({ path }) => ({
            contents: scripts[path],
            resolveDir: ROOT,
          }));
        },
      },
    ],
  });
  return Object.fromEntries(outputFiles.map((file) => [`/${basename(file.path)}`, file.text]));
}

function readSite(folder: string) {
  const read = (path: string) => readFileSync(join(folder, path), "utf8");
  const scripts = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((path) => /\.m?js$/.test(path));
  return { ...Object.fromEntries(scripts.map((path) => [`/${path}`, read(path)])), "/": read("index.html") };
}

async function serve({ headers, scripts, folder }: PageOptions, requests: string[]) {
  const files: Record<string, string> = {
    ...(folder ? readSite(folder) : { ...(await bundle({ main: MAIN, ...scripts })), "/": HTML }),
    "/watcher.js": WATCHER,
    "/page.js": LOADER,
    "/favicon.ico": "",
  };
  const server = createServer(({ url = "/" }, response) => {
    requests.push(url);
    const type = url === "/" ? "text/html" : "text/javascript";
    response.writeHead(url in files ? 200 : 404, { "Content-Type": `${type}; charset=utf-8`, ...headers });
    response.end(files[url]);
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
}

async function open(browser: Browser, options: PageOptions): Promise<TestPage> {
  const [errors, requests]: string[][] = [[], []];
  const url = await serve(options, requests);
  const page = await browser.newPage();
  onTestFinished(() => page.close());
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  await page.goto(url);
  await page.evaluate("loaded");
  // A violation's event comes in a later task.
  const violations = () => page.evaluate<string[]>("new Promise((resolve) => setTimeout(resolve, 50, violations))");
  return { page, errors, requests, violations };
}

function findChromium() {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
  return [process.env.CHROMIUM ?? "", ...onPath].find((path) => existsSync(path));
}

/** A suite that shares one Chromium, which is started with some more `flags`. It is there for hooks and tests. */
export function describeWithBrowser(name: string, flags: string[], suite: (browser: () => Browser) => void) {
  describeWith(name, "Chromium", findChromium(), (executablePath) => {
    let browser: Browser;
    beforeAll(async () => {
      browser = await chromium.launch({ executablePath, args: ["--enable-unsafe-webgpu", "--disable-quic", ...flags] });
    });
    afterAll(() => browser?.close());
    suite(() => browser);
  });
}

/** A suite that shares one Chromium. `openPage` is for use inside a test, and the page closes with that test. */
export function describeInChromium(
  name: string,
  suite: (openPage: (options?: PageOptions) => Promise<TestPage>) => void,
) {
  describeWithBrowser(name, [], (browser) => suite((options = {}) => open(browser(), options)));
}
