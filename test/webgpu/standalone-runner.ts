// As much of vitest as those suites use, on Node's own runner, since vitest is too large to go in the pack.

import { it as test } from "node:test";
import { format } from "node:util";

export { after as afterAll, afterEach, before as beforeAll, beforeEach, describe } from "node:test";
export { expect } from "vitest";

type Body = (...args: unknown[]) => void | Promise<void>;

export const it = Object.assign((name: string, body: Body) => test(name, () => body()), {
  each: (cases: readonly unknown[]) => (name: string, body: Body) => {
    for (const args of cases.map((each) => (Array.isArray(each) ? each : [each]))) {
      test(format(name, ...args), () => body(...args));
    }
  },
});
