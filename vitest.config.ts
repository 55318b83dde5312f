import { defineConfig } from "vitest/config";

export default defineConfig({
  // Forks, because ending a worker thread that has GPU work pending aborts the process.
  test: { include: ["test/**/*.test.ts"], pool: "forks", testTimeout: 120_000, hookTimeout: 120_000 },
});
