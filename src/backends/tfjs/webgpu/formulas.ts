// Where TensorFlow.js's shaders differ from the contract.

import type { Formula } from "../engine.js";

export const WEBGPU_FORMULAS: Readonly<Record<string, Formula>> = {};
