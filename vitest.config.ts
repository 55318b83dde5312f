import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    // Forks, because ending a worker thread that has GPU work pending aborts the process.
    pool: "forks",
    // Vitest leaves a core free by default, which on two cores doubles the time.
    maxWorkers: "100%",
    setupFiles: "test/support/setup.ts",
    expect: { poll: { timeout: 60_000 } },
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
