import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/remote/*.check.ts"],
    pool: "forks",
    maxWorkers: 2,
    maxConcurrency: 4,
    setupFiles: "test/support/setup.ts",
    expect: { poll: { timeout: 60_000 } },
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
