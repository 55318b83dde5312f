// npm run soak -- [--short] [--operations N] [--backend NAME]...
// Each run has a process of its own, so that its resident size is its own.
// With no GPU, lavapipe is fastest: source .ci/drivers, and set VK_ICD_FILENAMES=$lavapipe_icd LP_NUM_THREADS=0.

import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { BACKENDS } from "./backends.js";

const { values: flags } = parseArgs({
  options: {
    short: { type: "boolean" },
    operations: { type: "string", default: "1000000" },
    backend: { type: "string", multiple: true, default: Object.keys(BACKENDS) },
  },
});
if (!/^[1-9]\d*$/.test(flags.operations)) throw new Error(`--operations takes a count, not ${flags.operations}`);

const runs = flags.backend.flatMap((name) => {
  if (!Object.hasOwn(BACKENDS, name)) throw new Error(`--backend takes one of ${Object.keys(BACKENDS).join(", ")}`);
  const { short, needsNoPause } = BACKENDS[name];
  const habits = ["scoped", "careless", ...(needsNoPause ? ["unbroken"] : [])];
  const length = flags.short ? [`${short}`, "rewind"] : [flags.operations];
  return habits.map((habit) => ["endurance.ts", name, habit, ...length]);
});
if (flags.backend.includes("wasm")) runs.push(["capacity.ts"]);

function run([script, ...args]: string[]): Promise<void> {
  const command = ["--expose-gc", "--import", "tsx", fileURLToPath(new URL(script, import.meta.url)), ...args];
  return new Promise((resolve) => {
    execFile(process.execPath, command, (error, report) => {
      process.stdout.write(report);
      if (error) {
        console.error(`FAILED (${error.signal ?? error.code}). ${error.message}`);
        process.exitCode = 1;
      }
      resolve();
    });
  });
}

const waiting = runs.values();
async function lane(): Promise<void> {
  for (const next of waiting) await run(next);
}
await Promise.all([lane(), lane()]);
