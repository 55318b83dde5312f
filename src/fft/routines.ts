// The Fourier transform as a routine, with its gradient.

import type { Tensor } from "../core/tensor.js";
import { defineRoutine } from "../extend/routine.js";
import { memoize } from "../kernels/cache.js";
import { implementationBy } from "./engine.js";
import { transformOnHost } from "./host.js";
import type { Transform } from "./kinds.js";
import { resultShape } from "./kinds.js";
import { WASM_ENGINE } from "./wasm/index.js";
import { GPU_ENGINE } from "./webgpu/index.js";

type Scaled = Transform & { readonly scale: number };

const OPTIONS: Transform = { kind: "complex", dims: [0], inverse: false, length: 1 };

/** Multiplies, in place, the bins of a half spectrum that also stand for their mirror images. */
function weighPairedBins(planes: Tensor, { dims, length }: Transform, weight: number): Tensor {
  planes.narrow(1 + dims[dims.length - 1], length > 2 ? 1 : 0, Math.ceil(length / 2) - 1).mul_(weight);
  return planes;
}

/** A transform is linear, and its adjoint is the one that goes the other way. */
function adjoint(grad: Tensor, forward: Scaled): Tensor {
  const back = { ...forward, inverse: !forward.inverse };
  if (forward.kind === "complex") return transform(grad, back);
  if (forward.kind === "toHalf")
    return transform(weighPairedBins(grad.clone(), forward, 0.5), { ...back, kind: "fromHalf" });
  return weighPairedBins(transform(grad, { ...back, kind: "toHalf" }), forward, 2);
}

/** Its item is the whole tensor, so that the result is row-major whichever dims are transformed. */
const routineOfRank = /* @__PURE__ */ memoize((rank: number) =>
  defineRoutine({
    name: "fft",
    inputs: { x: rank },
    options: OPTIONS,
    scalars: { scale: 1 },
    results: (args) => ({ result: { shape: resultShape(args, args.x.shape), dtype: args.x.dtype } }),
    host: transformOnHost,
    backends: { wasm: implementationBy(WASM_ENGINE), webgpu: implementationBy(GPU_ENGINE) },
    gradient:
      ({ kind, dims, inverse, length, scale }) =>
      (grad) => ({ x: adjoint(grad, { kind, dims, inverse, length, scale }) }),
  }),
);

/** The transform of `x`, which is `float32` or `float64`: real samples, or the planes of complex ones. */
export function transform(x: Tensor, options: Scaled): Tensor {
  return routineOfRank(x.ndim)(x, options);
}
