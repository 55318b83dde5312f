// Steps that a routine writes in WGSL. This only describes them, so that the WebGPU backend still loads on first use.

import type { WebgpuBackend } from "../backends/webgpu/backend.js";
import type { CustomProgram } from "../backends/webgpu/kernels/custom.js";
import type { RealDType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import { BoundedCache, memoizeWeakly } from "../kernels/cache.js";
import { toValue } from "../kernels/expr.js";
import { NONE } from "../kernels/kernel.js";
import { Steps } from "./steps.js";
import type { View } from "./view.js";
import { indexedOperand, signatureOf } from "./view.js";

/**
 * One run of a compute shader. Besides `integers` and `floats` by their names, its `body` sees:
 * - `group` and `thread`: the number of its workgroup, and its own within that.
 * - For each view `x`: `x_items`, `x_shape[dim]`, and `get_x(item, i, j, …)` with an index for each core dim.
 * - For each output `y`: also `set_y(item, i, j, …, value)`.
 * - `raise(fault)`, which raises the fault of that number.
 * - `div_f32(a, b)` and `sqrt_f32(x)`, which are correctly rounded, as WGSL's own are not.
 *
 * Sizes and indices are `u32`. Cells are `f32`, `i32` or `bool` whatever their width, and an `int64` is a `vec2u`.
 * @category Routines
 */
export interface GpuPass {
  /** The statements of the entry point. Each new text compiles a shader, so pass what varies as a number. */
  readonly body: string;
  /** Functions, constants and workgroup variables. They may call `get_`, `set_` and `raise`. */
  readonly declarations?: string | undefined;
  readonly inputs?: Readonly<Record<string, View>> | undefined;
  readonly outputs: Readonly<Record<string, View>>;
  /**
   * The inputs whose `get_` gives a `vec4` of the cells from a multiple of 4 on along the last dim, in one load where
   * they are aligned. Cells past the end hold anything.
   */
  readonly quads?: readonly string[] | undefined;
  /** Values of type `u32`. */
  readonly integers?: Readonly<Record<string, number>> | undefined;
  /** Values of type `f32`. */
  readonly floats?: Readonly<Record<string, number>> | undefined;
  /** How many workgroups run. */
  readonly groups: number;
  /** The threads of each. Every device allows 128. */
  readonly threads: number;
  /** Roughly the instructions of one workgroup. Given this, a long pass runs in pieces that no watchdog ends. */
  readonly cost?: number | undefined;
  /**
   * Enables subgroups, numbers each one's threads consecutively, and defines `subgroup_size`. Where that is 1, the shader
   * must leave subgroups unused.
   */
  readonly subgroups?: boolean | undefined;
}

/**
 * What a GPU allows a {@link GpuPass}.
 * @category Routines
 */
export interface GpuLimits {
  /** The most threads of a workgroup. */
  readonly threads: number;
  /** The most bytes of workgroup memory. */
  readonly workgroupBytes: number;
  readonly subgroups: boolean;
}

/** @internal The limits of `backend`'s device. */
export const limitsOf = memoizeWeakly(
  ({ device: { limits }, subgroups }: WebgpuBackend): GpuLimits => ({
    threads: Math.min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX),
    workgroupBytes: limits.maxComputeWorkgroupStorageSize,
    subgroups,
  }),
);

const STANDING = [0, 0];

const programs = new BoundedCache<string, CustomProgram>(512);

function checkPass({ inputs = {}, outputs, quads = [], integers = {}, floats = {} }: GpuPass): void {
  const names = [inputs, outputs, integers, floats].flatMap(Object.keys);
  const wrong = names.find((name, i) => !/^[a-z]\w*$/i.test(name) || names.indexOf(name) !== i);
  if (wrong !== undefined) throw new TypeError(`${show(wrong)} is not a WGSL identifier, or is given twice; rename it`);
  if (Object.keys(outputs).length === 0) throw new TypeError("a pass needs an output");
  const flat = quads.find((name) => !(inputs[name]?.shape.length > 0) || inputs[name].dtype === "int64");
  if (flat !== undefined)
    throw new TypeError(`${show(flat)} cannot be read in quads; name an input that has core dims and is not int64`);
}

function programOf(pass: GpuPass): CustomProgram {
  const { body, declarations = "", inputs = {}, outputs, quads = [], threads, subgroups = false } = pass;
  const [integers, floats] = [Object.keys(pass.integers ?? {}), Object.keys(pass.floats ?? {})];
  const parts = [signatureOf(inputs), signatureOf(outputs), quads, integers, floats, threads, subgroups, body.length];
  const key = `${parts.join("|")}|${body}${declarations}`;
  return programs.obtain(key, () => {
    checkPass(pass);
    return {
      kind: "routine",
      key,
      canFault: /\braise\b/.test(`${declarations} ${body}`),
      inputs: Object.values(inputs).map(({ dtype }) => dtype as RealDType),
      outputs: Object.values(outputs).map(({ dtype }) => dtype as RealDType),
      operands: Object.entries({ ...inputs, ...outputs }).map(([name, { batch }]) => ({
        name,
        batchRank: batch.length,
        isQuad: quads.includes(name),
      })),
      ...{ integers, floats, declarations, body, threads, subgroups },
    };
  });
}

/**
 * The {@link Steps} of a routine on `webgpu`. They are only queued, so the implementation cannot read what they compute.
 * @hideconstructor
 * @category Routines
 */
export class GpuSteps extends Steps {
  /** What the device allows. */
  get limits(): GpuLimits {
    return limitsOf(this.backend as WebgpuBackend);
  }

  /**
   * Runs a shader. One that does not compile rejects the next read of its outputs, with the compiler's message.
   * @example
   * ```ts
   * import type { GpuSteps, View } from "stridewise/extend";
   *
   * const body = "let item = 64 * group + thread; if (item < x_items) { set_y(item, gain * get_x(item)); }";
   * const amplify = (gpu: GpuSteps, y: View, x: View, gain: number) =>
   *   gpu.dispatch({ body, inputs: { x }, outputs: { y }, floats: { gain }, threads: 64, groups: Math.ceil(x.items / 64) });
   * ```
   */
  dispatch(pass: GpuPass): void {
    const { inputs = {}, outputs, integers = {}, floats = {}, groups, threads, cost = threads } = pass;
    if (!Number.isInteger(groups) || groups < 0)
      throw new RangeError(`a pass cannot have ${show(groups)} workgroups; give a whole number of at least 0`);
    if (!Number.isInteger(threads) || threads < 1 || threads > this.limits.threads) {
      throw new RangeError(`a workgroup cannot have ${show(threads)} threads; give from 1 to ${this.limits.threads}`);
    }
    if (groups === 0) return;
    const kernel = {
      program: programOf(pass),
      shape: [groups, cost >= 1 ? Math.ceil(cost) : 1],
      inner: 0,
      inputs: Object.values(inputs).map((view) => indexedOperand(view, STANDING)),
      outputs: Object.values(outputs).map((view) => indexedOperand(view, STANDING)),
      counters: NONE,
      scalars: [...Object.values(integers).map((value) => toValue(value, "int32")), ...Object.values(floats)],
    };
    this.note((this.backend as WebgpuBackend).launchCustom(kernel as never));
  }
}
