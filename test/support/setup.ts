// Runs before each test file. It takes chance out of the tests, and keeps their waits for the GPU cheap.

import { afterEach } from "vitest";
import { deferFinalizers, runDeferredFinalizers } from "./finalizers.js";
import "./patient-polling.mjs";
import { seeded } from "./random.js";

// The default generator takes its seed from here, and quickselect its pivots.
Math.random = seeded(Number(process.env.SEED ?? 1));

deferFinalizers();
afterEach(runDeferredFinalizers);
