import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/reference/*.check.ts"],
    expect: { poll: { timeout: 60_000 } },
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
