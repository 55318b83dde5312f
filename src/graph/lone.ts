import { Storage } from "../core/storage.js";
import { Tensor } from "../core/tensor.js";
import type { Operand } from "../kernels/kernel.js";
import type { Layout } from "../views/layout.js";
import { unfused } from "./fuse.js";
import type { Slot } from "./graph.js";
import { PreparedLaunch } from "./prepared.js";
import type { TracedFunction } from "./traced.js";

/** A replay that is one launch from its inputs to a new tensor. It needs no frame, which would double a tiny call. */
export class LoneLaunch {
  readonly #op: string;
  readonly #launch: PreparedLaunch;
  /** Their offsets count from those of the tensors at their ports. */
  readonly #inputs: readonly Operand<number>[];
  readonly #output: Slot;
  readonly #layout: Layout;

  private constructor(op: string, { graph, soleResult }: TracedFunction, inputs: readonly Tensor[]) {
    const kernels = unfused(graph);
    this.#op = op;
    this.#launch = new PreparedLaunch(kernels.kernels[0], kernels);
    this.#inputs = this.#launch.kernel.inputs.map(({ buffer, offset, strides, lookup }) => ({
      buffer,
      offset: offset - inputs[buffer].layout.offset,
      strides,
      lookup,
    }));
    this.#output = graph.steps[0].outputs[0].buffer;
    this.#layout = soleResult as Layout;
  }

  /** For `traced`, which was given `inputs`, if that is such a replay. */
  static of(op: string, traced: TracedFunction, inputs: readonly Tensor[]): LoneLaunch | undefined {
    const { steps, slots } = traced.graph;
    if (steps.length !== 1 || steps[0].draw || steps[0].outputs.length > 1 || !traced.soleResult) return undefined;
    const [{ buffer: output }] = steps[0].outputs;
    const isWhole = slots.length === inputs.length + 1 && !steps[0].inputs.some(({ buffer }) => buffer === output);
    const isPlain =
      output.role === "output" && output.device.synchronous && !traced.storages.some((s) => s.offsetsSeen);
    return isWhole && isPlain ? new LoneLaunch(op, traced, inputs) : undefined;
  }

  run(tensors: readonly Tensor[]): Tensor {
    const {
      program,
      shape,
      inner,
      counters,
      scalars,
      outputs: [{ offset, strides, lookup }],
    } = this.#launch.kernel;
    const { device, dtype, length } = this.#output;
    const inputs = new Array<Operand<unknown>>(this.#inputs.length);
    for (let i = 0; i < inputs.length; i++) {
      const input = this.#inputs[i];
      const { storage, layout } = tensors[input.buffer];
      inputs[i] = {
        buffer: storage.buffer,
        offset: layout.offset + input.offset,
        strides: input.strides,
        lookup: input.lookup,
      };
    }
    const result = new Tensor(new Storage(this.#op, device, dtype, length).allocate(this.#op), this.#layout);
    const outputs = [{ buffer: result.storage.buffer, offset, strides, lookup }];
    try {
      this.#launch.execute({ program, shape, inner, inputs, outputs, counters, scalars });
    } catch (error) {
      result.dispose();
      throw error;
    }
    return result;
  }
}
