// The code of wasm's threads is a string, which the minifier would leave as it is.

import { resolve } from "node:path";
import type { Plugin } from "rolldown";
import { minifySync } from "rolldown/utils";
import { WORKER } from "../../src/backends/wasm/threads/worker.js";

const MODULE = resolve("src/backends/wasm/threads/worker.ts");

export const threadText: Plugin = {
  name: "thread text",
  load(id) {
    if (id !== MODULE) return null;
    const { code, errors } = minifySync("thread.js", `export default ${WORKER}`, { module: true });
    if (errors.length > 0) this.error(`the text of WORKER does not parse: ${errors[0].message}`);
    return `export const WORKER = ${JSON.stringify(code.replace(/^export default|;$/g, ""))};`;
  },
};
