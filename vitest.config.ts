import { defineConfig } from "vitest/config";
import { compiledSource } from "./test/support/compiled-source.js";

/**
 * Node 20 has no middle tier of compilers, and would spend a third of a short test's time on optimizing code that is
 * about to end. Later versions have neither the need nor the flag.
 */
const LAZY_JIT = process.version.startsWith("v20.") ? ["--interrupt-budget=2000000"] : [];

export default defineConfig({
  plugins: [compiledSource()],
  test: {
    include: ["test/**/*.test.ts"],
    // Forks, because ending a worker thread that has GPU work pending aborts the process.
    pool: "forks",
    // Vitest leaves a core free by default, which on two cores doubles the time.
    maxWorkers: "100%",
    execArgv: LAZY_JIT,
    setupFiles: "test/support/setup.ts",
    expect: { poll: { timeout: 60_000 } },
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
