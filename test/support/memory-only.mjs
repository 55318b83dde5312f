// A set-up module that gives the built package the backend "memory-only".

import { registerBackend } from "stridewise";
import * as contract from "stridewise/plugin";
import { memoryPlugin } from "./memory-plugin.mjs";

registerBackend(memoryPlugin(contract));
