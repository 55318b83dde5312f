import { describe, expect, it } from "vitest";
import { examplesIn } from "../scripts/examples/find.js";
import { checkStated } from "../scripts/examples/stated.js";

describe("finding examples", () => {
  it("takes them from doc comments, with their lines", () => {
    const source = "class A {\n  /**\n   * @example\n   * ```ts\n   * a(\n   *   2 * 3);\n   *\n   * ```\n   */\n}";
    expect(examplesIn("a.ts", source)).toMatchObject([{ line: 4, code: "a(\n  2 * 3);\n\n", runs: true }]);
  });

  it("reads a fence's marks, and passes over other languages and inner fences", () => {
    const page = "```sh\nls\n```\n- A list\n  ```js no-run\n  a();\n  ```\n````ts from=b.ts\n```ts\nb();\n```\n````\n";
    expect(examplesIn("a.md", page)).toMatchObject([
      { language: "js", code: "a();\n", runs: false, quotes: undefined },
      { language: "ts", code: "```ts\nb();\n```\n", quotes: "b.ts" },
    ]);
  });
});

describe("a stated result", () => {
  it.each([
    ['[[1, 2]] "int32" true', [[[1, 2]], "int32", true]],
    ["BigInt64Array [1n]", [BigInt64Array.of(1n)]],
    ["0.1 0.33…", [Math.fround(0.1), 1 / 3]],
    ["2: one for each row", [2]],
  ])("%s holds", (stated, values) => {
    expect(() => checkStated(stated, ...values)).not.toThrow();
  });

  it.each([
    ["[1, 2]", [[[1, 2]]]],
    ["[1, 2]", [[1, -2]]],
    ["1", [1, 2]],
    ["1 2", [1]],
    ["0.33", [1 / 3]],
    ["0.34…", [1 / 3]],
    ["1", [1n]],
    ["true", [1]],
    ["0", ["0x"]],
    ["", [0]],
  ])("%s does not hold of %o", (stated, values) => {
    expect(() => checkStated(stated, ...values)).toThrow("but says");
  });
});
