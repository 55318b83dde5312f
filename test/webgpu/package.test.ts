// How the built package finds and holds Dawn, in a process of its own.

import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { describeOn } from "./drivers.js";

function run(cwd: string, body: string) {
  const args = ["--expose-gc", "--input-type=module", "-e", `import * as sw from "stridewise"; ${body}`];
  return execFileSync(process.execPath, args, { cwd, encoding: "utf8", timeout: 60_000 }).trim();
}

it("says how to install Dawn where it is missing", () => {
  const folder = mkdtempSync(join(tmpdir(), "stridewise-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const path of ["package.json", "dist"]) cpSync(path, join(folder, path), { recursive: true });
  const output = run(folder, 'await sw.setBackend("webgpu").catch((error) => console.log(error.message));');
  expect(output).toContain("npm install webgpu");
});

it("tells bundlers to leave the import of Dawn alone", () => {
  const chunk = readdirSync("dist/chunks").find((name) => /^dawn-.*\.js$/.test(name));
  expect(readFileSync(`dist/chunks/${chunk}`, "utf8")).toContain(
    "import(\n/* webpackIgnore: true */\n/* @vite-ignore */",
  );
});

describeOn("SwiftShader", "a script", () => {
  it('takes a GPU for "auto" but no software adapter, and ends by itself without closing the backend', () => {
    const body = `await sw.setBackend("auto");
      const automatic = sw.getBackend();
      await sw.setBackend("webgpu");
      console.log(automatic, await sw.ones([3]).sum().itemAsync());`;
    expect(run(".", body)).toBe(process.env.STRIDEWISE_GPU === "1" ? "webgpu 3" : "wasm 3");
  });

  it("keeps no shader module once its pipeline has compiled", () => {
    const body = `await sw.setBackend("webgpu");
      const device = (await import("stridewise/webgpu")).getDevice();
      const [create, modules] = [device.createShaderModule.bind(device), []];
      const value = (descriptor) => (modules[modules.length] = new WeakRef(create(descriptor))).deref();
      Object.defineProperty(device, "createShaderModule", { value });
      await sw.ones([3]).sum().data();
      gc();
      console.log(modules.map((module) => typeof module.deref()).join());`;
    expect(run(".", body)).toBe("undefined,undefined");
  });
});
