import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { describe, expect, it, onTestFinished } from "vitest";
import { describeInChromium, ISOLATED } from "../browser/harness.js";

const IMPORT = 'import { tally } from "./test/wasm/tally.ts";';
const SHARED = { right: true, helped: true };
const ALONE = { right: true, helped: false };

/** Bundles and minifies `script` as for a browser, runs it until it exits by itself, and parses what it prints. */
function run([program, ...flags]: string[], script: string) {
  const folder = mkdtempSync(join(tmpdir(), "stridewise-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const outfile = join(folder, "main.mjs");
  const stdin = { contents: IMPORT + script, resolveDir: process.cwd() };
  buildSync({ stdin, outfile, bundle: true, minify: true, keepNames: true, format: "esm" });
  return JSON.parse(execFileSync(program, [...flags, outfile], { encoding: "utf8", timeout: 60_000, stdio: "pipe" }));
}

const report = (most: number) => `console.log(JSON.stringify(await tally(${most})));`;

describe("threads in a minified bundle", () => {
  it("help on Node without eval, and let it exit", () => {
    expect(run([process.execPath, "--disallow-code-generation-from-strings"], report(1e5))).toEqual(SHARED);
  });

  it("are not missed where Node's permissions forbid them", () => {
    const flag = ["--permission", "--experimental-permission"].find((f) => process.allowedNodeEnvironmentFlags.has(f));
    expect(run([process.execPath, `${flag}`, "--allow-fs-read=*"], report(100))).toEqual(ALONE);
  });

  it("use no processor time while idle", () => {
    // The engine's own threads compile and collect for a while, and for longer on a busy machine.
    const script = `await tally(1e5);
      let microseconds = Infinity;
      for (let tries = 0; tries < 50 && microseconds >= 10_000; tries++) {
        const before = process.cpuUsage();
        await new Promise((resolve) => setTimeout(resolve, 300));
        microseconds = process.cpuUsage(before).user;
      }
      console.log(microseconds);`;
    expect(run([process.execPath], script)).toBeLessThan(10_000);
  });
});

describeInChromium("threads on a page", (openPage) => {
  const main = `${IMPORT} globalThis.tally = tally;`;

  it("help the main thread of an isolated page", async () => {
    const { page, errors } = await openPage({ headers: ISOLATED, scripts: { main } });
    expect([await page.evaluate("tally(1e5)"), errors]).toEqual([SHARED, []]);
  });

  it("help a Web Worker", async () => {
    const worker = `${IMPORT} tally(1e5).then(postMessage);`;
    const { page, errors } = await openPage({ headers: ISOLATED, scripts: { main, worker } });
    const reply =
      'new Promise((done) => { new Worker("/worker.js", { type: "module" }).onmessage = (e) => done(e.data); })';
    expect([await page.evaluate(reply), errors]).toEqual([SHARED, []]);
  });

  it("are silently absent from a page that is not isolated", async () => {
    const { page, errors } = await openPage({ scripts: { main } });
    expect([await page.evaluate("tally(100)"), errors]).toEqual([ALONE, []]);
  });

  it("are tried once where the page's policy forbids blob workers", async () => {
    const headers = { ...ISOLATED, "Content-Security-Policy": "default-src 'self' 'wasm-unsafe-eval'" };
    const { page, violations } = await openPage({ headers, scripts: { main } });
    expect(await page.evaluate("tally(200)")).toEqual(ALONE);
    expect(await violations()).toEqual(["worker-src blob"]);
  });
});
