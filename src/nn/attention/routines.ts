// Attention and its gradient as routines.

import type { RoutineDeclaration } from "../../extend/declaration.js";
import { defineRoutine } from "../../extend/routine.js";
import { decomposeBackward, decomposeForward } from "./decomposition.js";
import { hostBackward, hostForward } from "./host.js";
import { sumTypeOf } from "./operands.js";
import { wasmBackward, wasmForward } from "./wasm/index.js";
import { gpuBackward, gpuForward } from "./webgpu/index.js";

type Declared<I extends string, R extends string> = RoutineDeclaration<
  "q" | "k" | "v" | I,
  R,
  typeof options,
  keyof typeof scalars,
  keyof typeof optionalInputs
>;

const optionalInputs = { mask: 3, length: 0, seeds: 2 };
const options = { isCausal: false };
const scalars = { scale: 1, dropoutP: 0 };

/** It has no gradient rule, so a derivative of it goes through the decomposition, which uses neither `out` nor `stats`. */
const backward: Declared<"out" | "stats" | "grad", "dq" | "dk" | "dv"> = {
  name: "scaledDotProductAttentionBackward",
  inputs: { q: 3, k: 2, v: 2, out: 3, stats: 3, grad: 3 },
  optionalInputs,
  options,
  scalars,
  results: ({ q, k, v, out: { dtype } }) => ({
    dq: { shape: q.shape, dtype },
    dk: { shape: k.shape, dtype },
    dv: { shape: v.shape, dtype },
  }),
  decompose: (inputs) => decomposeBackward(inputs, inputs.grad),
  host: hostBackward,
  backends: { wasm: wasmBackward, webgpu: gpuBackward },
};

const attendBackward = /* @__PURE__ */ defineRoutine(backward);

const forward: Declared<never, "out" | "stats"> = {
  name: "scaledDotProductAttention",
  inputs: { q: 3, k: 2, v: 2 },
  optionalInputs,
  options,
  scalars,
  results({ q, v }) {
    const [[heads, queries], dtype] = [q.shape, sumTypeOf(q.dtype)];
    return { out: { shape: [heads, queries, v.shape[1]], dtype }, stats: { shape: [heads, queries, 2], dtype } };
  },
  decompose: decomposeForward,
  host: hostForward,
  backends: { wasm: wasmForward, webgpu: gpuForward },
  gradient:
    ({ q, k, v, mask, length, seeds, isCausal, scale, dropoutP, out, stats }) =>
    ({ out: grad }, needed) => {
      if (grad === undefined) return { q: null, k: null, v: null, mask: null };
      const rest = { mask, length, seeds, isCausal, scale, dropoutP };
      // The mask's gradient is that of the scores, which only the decomposition stores.
      const { dq, dk, dv, ds } = needed.mask
        ? decomposeBackward({ q, k, v, ...rest }, grad)
        : { ...attendBackward(q, k, v, out.detach(), stats.detach(), grad, rest), ds: null };
      return { q: dq, k: dk, v: dv, mask: ds };
    },
};

export const attend = /* @__PURE__ */ defineRoutine(forward);
