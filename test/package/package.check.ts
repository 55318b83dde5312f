// The package as users get it. `.ci/package` installs the tools and runs this, after a build.

import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { SourceMap, type SourceMapping } from "node:module";
import { dirname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { documentedEntries } from "../../scripts/entries.js";
import { examplesIn } from "../../scripts/examples/find.js";
import * as fromSource from "../../src/index.js";
import { describeInChromium, ISOLATED } from "../browser/harness.js";
import { RUNS_ALL } from "../support/extent.js";
import { Project } from "./project.js";

/** For the main entry and all that it imports statically, without the WebGPU backend. */
const MAIN_ENTRY_GZIPPED_BYTES = 150_000;

const ALL_SPECIFIERS = documentedEntries.map(({ specifier }) => specifier);
/** The entries that need no optional peer. */
const SPECIFIERS = ALL_SPECIFIERS.filter((name) => name !== "stridewise/tfjs");
const IMPORT_ALL = `${SPECIFIERS.map((name, i) => `import * as entry${i} from "${name}";`).join("\n")}
  export const all = globalThis.all = [${SPECIFIERS.map((_, i) => `entry${i}`)}];`;
/** Reads a tensor with no import of the main entry, whose side effects must still happen. */
const IO_ALONE = `import { readNpy } from "stridewise/io";
  const header = "{'descr': '|u1', 'fortran_order': False, 'shape': (2,)}";
  const bytes = Uint8Array.from("\\x93NUMPY\\x01\\0" + String.fromCharCode(header.length, 0) + header + "\\x01\\x02", (c) => c.charCodeAt(0));
  globalThis.loaded = readNpy(bytes).then((x) => x.sum().item());`;

const REPORT = {
  backend: "wasm",
  product: [
    [1, 3],
    [3, 13],
  ],
  slope: [
    [0, 2],
    [4, 6],
  ],
  refusal: "TensorError mm",
  threads: { helped: true, right: true },
};

const ownTool = (name: string) => resolve("test/package/node_modules/.bin", name);
const rootTool = (name: string) => resolve("node_modules/.bin", name);
const node = (version: number) => `${process.env.STRIDEWISE_NODES}/${version}/bin/node`;

const app = new Project();
let tarball: string;

beforeAll(async () => {
  const { stdout } = await app.run("npm", "pack", "--ignore-scripts", "--silent", resolve("."));
  tarball = join(app.folder, stdout.trim());
  await app.install(tarball);
  buildSync({ entryPoints: ["test/package/program.ts"], bundle: true, format: "esm", outdir: app.folder });
});
afterAll(() => rmSync(app.folder, { recursive: true }));

describe.concurrent("installing", () => {
  async function checkReadme(project: Project, ...compilerFlags: string[]) {
    const [{ code }] = examplesIn("README.md", readFileSync("README.md", "utf8"));
    const misuse = '// @ts-expect-error: the types are not `any`\nentry0.ones([2]).add("one");';
    project.write({
      "readme.js": code,
      "readme.ts": code,
      "all.ts": `${IMPORT_ALL.replace("globalThis.all = ", "")}\n${misuse}`,
    });
    expect((await project.run(process.execPath, "readme.js")).stdout).toContain("on the wasm backend");
    await project.run(rootTool("tsc"), "--strict", "--noEmit", ...compilerFlags, "readme.ts", "all.ts");
  }

  // npm installs all the tools again for this, and builds twice.
  it.runIf(RUNS_ALL)(
    "from a git URL gives a package that runs the README's example, with types",
    async ({ onTestFinished }) => {
      const project = new Project();
      onTestFinished(() => rmSync(project.folder, { recursive: true }));
      await project.install(`git+${pathToFileURL(".")}`);
      await checkReadme(project, "--module", "preserve", "--skipLibCheck");
    },
  );

  it("from the tarball does too, and its declarations compile with no other package's", async () => {
    await checkReadme(app, "--module", "nodenext", "--skipDefaultLibCheck");
  });

  it("satisfies publint", async () => {
    expect((await app.run(ownTool("publint"), "run", tarball, "--strict")).stdout).toContain("All good!");
  });

  it("satisfies are-the-types-wrong, as a package of ES modules", async () => {
    await app.run(ownTool("attw"), tarball, "--profile", "esm-only", "--no-definitely-typed");
  });
});

describe("the installed manual", () => {
  it("has every file that its relative links name", () => {
    const root = join(app.folder, "node_modules/stridewise");
    const pages = readdirSync(root, { recursive: true, encoding: "utf8" }).filter((path) => path.endsWith(".md"));
    const links = pages.flatMap((page) => {
      const prose = readFileSync(join(root, page), "utf8").replace(/```.*?```|`[^`\n]*`/gs, "");
      return [...prose.matchAll(/(?:\]\(|src=")(?!\w+:)([^)"#]+)/g)].map(([, path]) => ({ page, path }));
    });
    expect(links).toContainEqual({ page: "README.md", path: "docs/operations.md" });
    expect(links.filter(({ page, path }) => !existsSync(join(root, dirname(page), path)))).toEqual([]);
  });
});

describe("the main entry", () => {
  /** The installed files that an import of it loads. */
  function loadedFiles() {
    const stdin = { contents: 'export * from "stridewise";', resolveDir: app.folder };
    const { inputs } = buildSync({
      stdin,
      absWorkingDir: app.folder,
      bundle: true,
      write: false,
      metafile: true,
    }).metafile;
    const paths = new Set(["<stdin>"]);
    for (const from of paths) {
      for (const { path, kind } of inputs[from].imports) if (kind !== "dynamic-import") paths.add(path);
    }
    return [...paths].slice(1);
  }
  const read = (path: string) => readFileSync(join(app.folder, path), "utf8");

  it("loads no dependency", () => {
    const sources = loadedFiles().flatMap((path) => [path, ...JSON.parse(read(`${path}.map`)).sources]);
    const packages = new Set(sources.flatMap((path) => path.match(/.*node_modules\/([^/]+)/)?.[1] ?? []));
    expect([...packages].sort()).toEqual(["stridewise"]);
  });

  // The build rewrites the library's exports as text, and several of its steps claim that nothing moves.
  it("exports what the source does", async () => {
    const main = 'console.log(JSON.stringify(Object.keys(await import("stridewise"))))';
    const { stdout } = await app.run(process.execPath, "--input-type=module", "-e", main);
    expect(JSON.parse(stdout)).toEqual(Object.keys(fromSource).sort());
  });

  it("has a source map that leads each `.shape` to a line with one", () => {
    const path = "node_modules/stridewise/dist/library.js";
    const payload = JSON.parse(read(`${path}.map`));
    const map = new SourceMap(payload);
    const origins = read(path)
      .split("\n")
      .flatMap((line, row) => [...line.matchAll(/(?<=\w\.)shape\b/g)].map(({ index }) => map.findEntry(row, index)));
    const lineAt = ({ originalSource, originalLine }: SourceMapping): string =>
      payload.sourcesContent[payload.sources.indexOf(originalSource)].split("\n")[originalLine];
    expect(origins.length).toBeGreaterThan(100);
    expect((origins as SourceMapping[]).map(lineAt).filter((line) => !line.includes("shape"))).toEqual([]);
  });

  it("is small", () => {
    const { length } = gzipSync(loadedFiles().map(read).join(""), { level: 9 });
    console.log(`The main entry is ${(length / 1000).toFixed(1)} kB gzipped, without the WebGPU chunk.`);
    expect(length).toBeLessThanOrEqual(MAIN_ENTRY_GZIPPED_BYTES);
  });
});

describe("a bundle of one function", () => {
  /** Which of the `parts` are in a bundle of the export `name`. */
  function partsWith(name: string, specifier: string, parts: string[]) {
    const stdin = { contents: `export { ${name} } from "${specifier}";`, resolveDir: app.folder };
    const [{ text }] = buildSync({ stdin, bundle: true, format: "esm", minify: true, write: false }).outputFiles;
    return parts.filter((part) => text.includes(part));
  }

  it("of linalg has no other factorization", () => {
    const routines = ['"cholesky"', '"eigh"', '"qr"', '"solve"', '"svd"', '"svdvals"'];
    expect(partsWith("solve", "stridewise/linalg", routines)).toEqual(['"solve"']);
    expect(partsWith("pinv", "stridewise/linalg", routines)).toContain('"svd"');
  });

  it("of fft has no other transform, and for a window no kernel", () => {
    const inShaders = "place_of";
    const parts = ['"rfft"', '"irfft"', '"stft"', '"dct"', '"fftconvolve"', inShaders];
    expect(partsWith("rfft", "stridewise/fft", parts)).toEqual(['"rfft"', inShaders]);
    expect(partsWith("hannWindow", "stridewise/fft", parts)).toEqual([]);
  });
});

describe("it runs, with threads, on", () => {
  const main = `${IMPORT_ALL}
    import { exercise } from "./program.js";
    console.log(JSON.stringify(await exercise(entry0)));`;

  it.each([
    ["Node 20", [node(20)]],
    ["Node 26", [node(26)]],
    ["Bun", [ownTool("bun"), "--no-install"]],
    ["Deno, with no permissions", [ownTool("deno"), "run", "--no-prompt"]],
  ])("%s", async (_, [program, ...flags]) => {
    app.write({ "engine.js": main });
    const { stdout, stderr } = await app.run(program, ...flags, "engine.js");
    expect(JSON.parse(stdout)).toEqual(REPORT);
    expect(stderr).toBe("");
  });
});

describe("a program from every entry point runs", () => {
  const PEERS = ["@tensorflow/tfjs-core", "@tensorflow/tfjs-backend-wasm", "webgpu"];
  const project = new Project();

  beforeAll(async () => {
    const { devDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
    await project.install(tarball, ...PEERS.map((name) => `${name}@${devDependencies[name]}`));
    buildSync({ entryPoints: ["test/package/every-entry.ts"], outdir: project.folder });
    project.write({
      "engine.js": 'console.log(JSON.stringify(await (await import("./every-entry.js")).runEveryEntry()));',
    });
  });
  afterAll(() => rmSync(project.folder, { recursive: true }));

  function check(outcomes: Record<string, [computed: unknown, expected: unknown]>) {
    expect(Object.keys(outcomes).sort(), "every-entry.ts needs a program for each").toEqual(ALL_SPECIFIERS.toSorted());
    for (const [specifier, [computed, expected]] of Object.entries(outcomes))
      expect(computed, specifier).toEqual(expected);
  }

  it.each([
    ["Node 20", [node(20)]],
    ["Node 26", [node(26)]],
    ["Bun", [ownTool("bun"), "--no-install"]],
    ["Deno", [ownTool("deno"), "run", "--allow-read", "--allow-env", "--allow-sys"]],
  ])("on %s", async (_, command) => {
    const driver = `VK_ICD_FILENAMES=${process.env.STRIDEWISE_VULKAN_ICD}`;
    check(JSON.parse((await project.run("env", driver, ...command, "engine.js")).stdout));
  });

  describeInChromium("in Chromium", (openPage) => {
    it("as one bundle", async () => {
      project.write({
        "page/index.html": '<!doctype html><script src="/main.js"></script>',
        "page/index.js": `import { setWasmPaths } from "@tensorflow/tfjs-backend-wasm";
          import binary from "@tensorflow/tfjs-backend-wasm/dist/tfjs-backend-wasm-simd.wasm";
          import { runEveryEntry } from "../every-entry.js";
          const url = URL.createObjectURL(new Blob([binary], { type: "application/wasm" }));
          setWasmPaths(Object.fromEntries(["", "-simd", "-threaded-simd"].map((kind) => [\`tfjs-backend-wasm\${kind}.wasm\`, url])));
          globalThis.loaded = runEveryEntry();`,
      });
      await project.run(
        rootTool("esbuild"),
        "page/index.js",
        "--bundle",
        "--loader:.wasm=binary",
        "--outfile=page/main.js",
      );
      const { page, errors } = await openPage({ folder: join(project.folder, "page") });
      check(await page.evaluate("loaded"));
      expect(errors).toEqual([]);
    });
  });
});

describe("a project's own formula, host routine and WGSL routine", () => {
  const slopes = (isShaderNative: boolean) => ({
    formula: { slope: [3, 12, 27], native: false },
    host: { slope: [56, 112, 168], native: false },
    shader: { slope: [12, 8, 4], native: isShaderNative },
  });

  beforeAll(async () => {
    app.write({ "extending.ts": readFileSync("test/package/extending.ts", "utf8") });
    await app.run(rootTool("tsc"), "--strict", "--module", "nodenext", "--skipDefaultLibCheck", "extending.ts");
  });

  it("have gradients under compile, on wasm", async () => {
    const main = 'console.log(JSON.stringify(await (await import("./extending.js")).differentiate("wasm")))';
    const { stdout } = await app.run(process.execPath, "--input-type=module", "-e", main);
    expect(JSON.parse(stdout)).toEqual(slopes(false));
  });

  describeInChromium("have them on WebGPU", (openPage) => {
    it("by the shader itself", async () => {
      app.write({
        "own/index.html": '<!doctype html><script src="/main.js"></script>',
        "own/index.js": 'import { differentiate } from "../extending.js"; globalThis.loaded = differentiate("webgpu");',
      });
      await app.run(rootTool("esbuild"), "own/index.js", "--bundle", "--outfile=own/main.js");
      const { page, errors } = await openPage({ folder: join(app.folder, "own") });
      expect(await page.evaluate("loaded")).toEqual(slopes(true));
      expect(errors).toEqual([]);
    });
  });
});

it("has an accurate pow on JavaScriptCore, which multiplies whole powers out", async () => {
  app.write({
    "pow.js": `import * as sw from "stridewise";
      const x = sw.tensor([10, 1.0523032254406754], { dtype: "float64", backend: "cpu" });
      console.log(JSON.stringify(x.pow(sw.tensor([308, 931], { backend: "cpu" })).toArray()));`,
  });
  const exact = Number((BigInt(1.0523032254406754 * 2 ** 52) ** 931n) >> BigInt(52 * 931));
  expect(JSON.parse((await app.run(ownTool("bun"), "--no-install", "pow.js")).stdout)).toEqual([1e308, exact]);
});

describeInChromium("it runs, with threads and WebGPU,", (openPage) => {
  const html = (attributes: string, script = "") => `<!doctype html><script ${attributes}>${script}</script>`;
  const unbundled = `import * as sw from "/node_modules/stridewise/dist/index.js";
    import * as remote from "/node_modules/stridewise/dist/remote.js";
    import { exerciseInBrowser } from "/program.js";`;

  async function resultOf(folder: string) {
    const { page, errors } = await openPage({ folder: join(app.folder, folder), headers: ISOLATED });
    const result = await page.evaluate("loaded");
    expect(errors).toEqual([]);
    return result;
  }

  it("from a plain module script", async () => {
    app.write({
      "index.html": html('type="module"', `${unbundled} globalThis.loaded = exerciseInBrowser(sw, remote);`),
    });
    expect(await resultOf(".")).toEqual({ ...REPORT, webgpu: 10, worker: 10 });
  });

  it("in a Web Worker", async () => {
    const start = `globalThis.loaded = new Promise((resolve, reject) =>
      Object.assign(new Worker("/worker.js", { type: "module" }), { onmessage: ({ data }) => resolve(data), onerror: reject }));`;
    app.write({
      "index.html": html("", start),
      "worker.js": `${unbundled} postMessage(await exerciseInBrowser(sw, remote));`,
    });
    expect(await resultOf(".")).toEqual({ ...REPORT, webgpu: 10, worker: 10 });
  });

  /** Each minifies src/index.js into dist/, given no more than that. */
  const WEBPACK = `require(${JSON.stringify(resolve("test/package/node_modules/webpack"))})({ mode: "production" }, (error, stats) => {
    if (error) throw error;
    const { errors, warnings } = stats.toJson();
    // It warns of any bundle over 244 KiB, and of an optional peer that is missing.
    const unexpected = warnings.filter(({ message }) => !/size limit|performance|resolve '#?@?nats-/.test(message));
    for (const { message } of [...errors, ...unexpected]) console.error(message);
  })`;
  const BUNDLERS = {
    Vite: [rootTool("vite"), "build"],
    esbuild: [
      rootTool("esbuild"),
      "src/index.js",
      "--bundle",
      "--minify",
      "--outfile=dist/main.js",
      "--log-level=warning",
    ],
    webpack: [process.execPath, "--input-type=commonjs", "-e", WEBPACK],
  };

  describe.each(Object.entries(BUNDLERS))("bundled by %s", (_, [program, ...args]) => {
    async function bundled(source: string) {
      onTestFinished(() => rmSync(join(app.folder, "dist"), { recursive: true }));
      app.write({
        "src/index.js": source,
        "index.html": html('type="module" src="/src/index.js"'),
        "dist/index.html": html('type="module" src="/main.js"'),
      });
      expect((await app.run(program, ...args)).stderr).toBe("");
      return resultOf("dist");
    }

    it("with every entry", async () => {
      const source = `${IMPORT_ALL}
        import { exerciseInBrowser } from "../program.js";
        globalThis.loaded = exerciseInBrowser(entry0, entry${SPECIFIERS.indexOf("stridewise/remote")});`;
      // All the entries together, with nothing shaken out, pass the 500 kB at which Vite gives advice.
      app.write({ "vite.config.js": "export default { build: { chunkSizeWarningLimit: 1000 } };" });
      onTestFinished(() => rmSync(join(app.folder, "vite.config.js")));
      expect(await bundled(source)).toEqual({ ...REPORT, webgpu: 10, worker: 10 });
    });

    it("with only stridewise/io", async () => expect(await bundled(IO_ALONE)).toBe(3));
  });
});
