import { defineConfig } from "vitest/config";

export default defineConfig({
  test: { include: ["test/package/*.check.ts"], reporters: "verbose", testTimeout: 120_000, hookTimeout: 120_000 },
});
