import { describe, it } from "vitest";

/**
 * A suite that needs something which a machine may lack. Where `found` is undefined, it says that it was
 * skipped and why; in CI it fails.
 */
export function describeWith<T>(name: string, need: string, found: T | undefined, suite: (found: T) => void) {
  describe(name, () => {
    if (found !== undefined) return suite(found);
    const reason = `${need} is not installed; .ci/install-browser-and-drivers installs it`;
    it(`needs ${need}`, ({ skip }) => {
      if (process.env.CI === "true") throw new Error(reason);
      process.stderr.write(`Skipped "${name}": ${reason}\n`);
      skip(reason);
    });
  });
}
