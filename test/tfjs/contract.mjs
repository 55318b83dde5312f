// Runs `stridewise/testing` on the built package: node test/tfjs/contract.mjs tfjs-wasm

import "./register.mjs";
import { test } from "node:test";
import { backendTests } from "stridewise/testing";

/** The accuracy that docs/interop.md states. */
const PROMISES = { "tfjs-wasm": { ulps: 16 }, "tfjs-webgpu": { ulps: 128, subnormals: false } };

const backend = process.argv[2];
const native = ["map", "reduce", "scan", "gemm"];
for (const { name, run } of backendTests(backend, { native, ...PROMISES[backend] })) test(name, run);
