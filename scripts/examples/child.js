// Runs the modules that it is given one after another, and tells its parent how each ended.

import { pathToFileURL } from "node:url";
import * as sw from "stridewise";
import { checkStated } from "./stated.js";

Object.assign(globalThis, { sw, checkStated });

for (const path of process.argv.slice(2)) {
  const error = await import(pathToFileURL(path)).then(() => undefined, String);
  process.send({ error });
}
