// Type-checks and runs the examples of the docs and doc comments, against the built package.
// Arguments choose the files whose paths contain one of them.

import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join, resolve } from "node:path";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { transformSync } from "esbuild";
import ts from "typescript";
import type { Example } from "./find.js";
import { examplesIn } from "./find.js";

/** Inside the package, so that "stridewise" resolves through its exports. */
const SCRATCH = resolve(".examples");
const TIMEOUT_MILLISECONDS = 60_000;
/** An example that changes or reads the library's global state gets a process to itself. The rest share one. */
const NEEDS_OWN_PROCESS =
  /(set|close|register)Backend|registerKernel|configure\(|memory\(|stridewise\/(?!(io|plugin|nn|optim)")/;
const STATED_RESULT = /console\.log\((.*)\); \/\/ (.*)$/gm;

function findExamples(filters: string[]): Example[] {
  const inFolder = (folder: string): string[] =>
    readdirSync(folder, { recursive: true, encoding: "utf8" }).map((path) => join(folder, path));
  const files = ["README.md", "CONTRIBUTING.md", ...inFolder("docs"), ...inFolder("src").sort()]
    .filter((file) => /\.(md|ts)$/.test(file))
    .filter((file) => filters.length === 0 || filters.some((filter) => file.includes(filter)));
  const found = files.flatMap((file) => examplesIn(file, readFileSync(file, "utf8")));
  // Most methods repeat their function's example.
  return found.filter(({ code }, i) => found.findIndex((other) => other.code === code) === i);
}

function fail({ file, line }: Example, reason: string, lineInside = 0): void {
  console.error(`${file}:${line + lineInside}: ${reason}`);
  process.exitCode = 1;
}

function write({ file, line }: Example, extension: string, contents: string): string {
  const path = join(SCRATCH, `${file.replace(/\W/g, "-")}-${line}.${extension}`);
  writeFileSync(path, contents);
  return path;
}

function checkQuote(example: Example): void {
  const { quotes, code } = example;
  if (quotes && !readFileSync(quotes, "utf8").includes(code)) fail(example, `this is no part of ${quotes}`);
}

function checkTypes(examples: Example[]): void {
  const modules = new Map(examples.map((example) => [write(example, example.language, example.code), example]));
  const globals = join(SCRATCH, "globals.d.ts");
  writeFileSync(globals, 'export * from "stridewise"; export as namespace sw;');
  const program = ts.createProgram([globals, ...modules.keys()], {
    strict: true,
    module: ts.ModuleKind.NodeNext,
    target: ts.ScriptTarget.ESNext,
    types: ["node"],
    allowJs: true,
    allowUmdGlobalAccess: true,
    noEmit: true,
  });
  for (const [path, example] of modules) {
    const file = program.getSourceFile(path) as ts.SourceFile;
    for (const { start = 0, messageText } of [
      ...program.getSyntacticDiagnostics(file),
      ...program.getSemanticDiagnostics(file),
    ]) {
      fail(
        example,
        ts.flattenDiagnosticMessageText(messageText, "\n"),
        file.getLineAndCharacterOfPosition(start).line + 1,
      );
    }
  }
}

/** A module that Node 20 can run, and that checks the results which the example states. */
function runnable({ code, language }: Example): string {
  const checked = code.replace(
    STATED_RESULT,
    (_, values, stated) => `checkStated(${JSON.stringify(stated)}, ${values});`,
  );
  return transformSync(checked, { loader: language, target: "node20", format: "esm" }).code;
}

/** Runs examples in one process, which must then exit by itself. */
async function runTogether(examples: Example[]): Promise<void> {
  const paths = examples.map((example) => write(example, "mjs", runnable(example)));
  const child = fork(new URL("child.js", import.meta.url), paths, {
    cwd: SCRATCH,
    execArgv: [],
    stdio: ["ignore", "ignore", "pipe", "ipc"],
    timeout: TIMEOUT_MILLISECONDS,
  });
  let ended = 0;
  child.on("message", ({ error }: { error?: string }) => {
    if (error) fail(examples[ended], error);
    ended++;
  });
  const [stderr, [status]] = await Promise.all([text(child.stderr as Readable), once(child, "close")]);
  if (status === 0 && ended === examples.length) return;
  fail(examples[Math.min(ended, examples.length - 1)], `its process ${child.killed ? "hung" : "failed"}\n${stderr}`);
}

async function run(examples: Example[]): Promise<void> {
  const alone = examples.filter(({ code }) => NEEDS_OWN_PROCESS.test(code));
  const groups = [examples.filter((example) => !alone.includes(example)), ...alone.map((example) => [example])];
  const queue = groups.values();
  const lanes = Array.from({ length: availableParallelism() }, async () => {
    for (const group of queue) await runTogether(group);
  });
  await Promise.all(lanes);
}

rmSync(SCRATCH, { recursive: true, force: true });
mkdirSync(SCRATCH);

const examples = findExamples(process.argv.slice(2));
const whole = examples.filter(({ quotes }) => quotes === undefined);
const running = whole.filter(({ runs }) => runs);
for (const example of examples) checkQuote(example);
checkTypes(whole);
await run(running);

rmSync(SCRATCH, { recursive: true });
const stated = running.flatMap(({ code }) => code.match(STATED_RESULT) ?? []);
console.log(
  `${examples.length} examples: ${whole.length} type-checked, ${running.length} run, ${stated.length} stated results`,
);
