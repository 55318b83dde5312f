// Recurrent networks. The inputs of all steps are projected in one product, so a step is one more and a fused cell.

import { show, TensorError } from "../../core/errors.js";
import { scope } from "../../core/scope.js";
import type { Tensor } from "../../core/tensor.js";
import { zeros } from "../../ops/creation.js";
import { operation } from "../../ops/framework/operation.js";
import * as arg from "../../ops/framework/parsers.js";
import { cat, stack } from "../../ops/joining.js";
import { linear } from "../linear.js";
import { Module } from "../module.js";
import { probability } from "../parsers.js";
import { dropout } from "../random.js";
import type { BiasOptions } from "./linear.js";
import { BIAS, PARAMETERS, size, uniformParameter } from "./parameters.js";

/**
 * The options of {@link LSTM} and {@link GRU}.
 * @category Options
 */
export interface RecurrentOptions extends BiasOptions {
  /** How many are stacked, each reading the outputs of the one before; 1 by default. */
  readonly numLayers?: number | undefined;
  /** Whether inputs and outputs are `[batch, steps, features]`, rather than `[steps, batch, features]`. */
  readonly batchFirst?: boolean | undefined;
  /** The probability of dropout between layers, in training; 0 by default. */
  readonly dropout?: number | undefined;
  /** Whether each layer also reads backwards, and joins the outputs of both directions. */
  readonly bidirectional?: boolean | undefined;
}

const OPTIONS = {
  numLayers: arg.optional(arg.atLeast(1), 1),
  batchFirst: arg.optional(arg.flag, false),
  dropout: arg.optional(probability, 0),
  bidirectional: arg.optional(arg.flag, false),
  ...BIAS,
  ...PARAMETERS,
};

/**
 * What {@link LSTM} and {@link GRU} share. Their parameters have PyTorch's names, such as `weight_ih_l0` and
 * `bias_hh_l1_reverse`, and are uniform within `±1 / √hiddenSize`.
 * @hideconstructor
 * @category Modules
 */
export abstract class Recurrent extends Module {
  [parameter: `${"weight" | "bias"}_${string}`]: Tensor;
  readonly hiddenSize: number;
  readonly numLayers: number;
  readonly batchFirst: boolean;
  dropout: number;
  /** The ends of the parameters' names for each direction. */
  private readonly directions: readonly string[];

  constructor(op: string, gates: number, inputSize: number, hiddenSize: number, options: RecurrentOptions | undefined) {
    super();
    const { numLayers, batchFirst, dropout, bidirectional, bias, ...placing } = arg.parseOptions(op, OPTIONS, options);
    this.hiddenSize = arg.atLeast(1)(op, "hiddenSize", hiddenSize);
    this.numLayers = numLayers;
    this.batchFirst = batchFirst;
    this.dropout = dropout;
    this.directions = bidirectional ? ["", "_reverse"] : [""];
    const parameter = (...row: number[]): Tensor => uniformParameter([gates * hiddenSize, ...row], hiddenSize, placing);
    for (let layer = 0; layer < numLayers; layer++) {
      const inputs = layer === 0 ? size(op, "inputSize", inputSize) : hiddenSize * this.directions.length;
      for (const direction of this.directions) {
        this[`weight_ih_l${layer}${direction}`] = parameter(inputs);
        this[`weight_hh_l${layer}${direction}`] = parameter(hiddenSize);
        if (bias) for (const from of ["ih", "hh"]) this[`bias_${from}_l${layer}${direction}`] = parameter();
      }
    }
  }

  /** @internal The next state, from the projections of the input and of the hidden state, which is the state's first. */
  protected abstract cell(fromInput: Tensor, fromHidden: Tensor, state: Tensor[]): Tensor[];

  /** @internal The output, followed by the last value of each of the states that start as `initial`. */
  protected run(op: string, x: Tensor, initial: Record<string, Tensor | undefined>): Tensor[] {
    const { numLayers, hiddenSize, directions } = this;
    const isBatch = arg.tensor(op, "x", x).ndim === 3;
    const time = isBatch && this.batchFirst ? 1 : 0;
    const inputSize = this.weight_ih_l0.size(1);
    if ((!isBatch && x.ndim !== 2) || x.size(-1) !== inputSize || x.size(time) === 0)
      throw new TensorError(op, `x is ${show(x.shape)}; give rank 2 or 3, at least one step and ${inputSize} features`);
    const shape = [numLayers * directions.length, ...(isBatch ? [x.size(1 - time)] : []), hiddenSize];
    for (const [name, state] of Object.entries(initial))
      if (state?.isSize(shape) === false)
        throw new TensorError(op, `${name} is ${show(state.shape)}; give ${show(shape)}`);

    return scope(() => {
      const { dtype, backend } = x;
      const starts = Object.values(initial).map((state) => (state ?? zeros(shape, { dtype, backend })).unbind(0));
      const ends: Tensor[][] = [];
      let y = x;
      for (let layer = 0; layer < numLayers; layer++) {
        const inputs = layer === 0 ? y : dropout(y, { p: this.dropout, training: this.training });
        const outputs = directions.map((direction) => {
          const start = starts.map((states) => states[ends.length]);
          const { output, state } = scope(() => this.scan(`l${layer}${direction}`, inputs, time, start));
          ends.push(state);
          return output;
        });
        y = outputs.length === 1 ? outputs[0] : cat(outputs, -1);
      }
      return [y, ...starts.map((_, i) => stack(ends.map((state) => state[i])))];
    });
  }

  /** One layer in one direction, whose parameters' names end in `suffix`. */
  private scan(suffix: string, x: Tensor, time: number, start: Tensor[]): { output: Tensor; state: Tensor[] } {
    const project = (inputs: Tensor, from: string): Tensor =>
      linear(inputs, this[`weight_${from}_${suffix}`], { bias: this[`bias_${from}_${suffix}`] });
    const inOrder = (steps: Tensor[]): Tensor[] => (suffix.endsWith("reverse") ? steps.toReversed() : steps);
    let state = start;
    const outputs = inOrder(project(x, "ih").unbind(time)).map((fromInput) => {
      state = scope(() => this.cell(fromInput, project(state[0], "hh"), state));
      return state[0];
    });
    return { output: stack(inOrder(outputs), time), state };
  }
}

const CELL = { fromInput: arg.tensor, fromHidden: arg.tensor, state: arg.tensor };

const lstmCell: (fromInput: Tensor, fromHidden: Tensor, c: Tensor) => Tensor[] = operation({
  name: "LSTM",
  positional: CELL,
  fuse: true,
  run({ fromInput, fromHidden, state }) {
    const [input, forget, candidate, output] = fromInput.add(fromHidden).chunk(4, -1);
    const c = forget.sigmoid().mul(state).addcmul(input.sigmoid(), candidate.tanh());
    return [output.sigmoid().mul(c.tanh()), c];
  },
});

const gruCell: (fromInput: Tensor, fromHidden: Tensor, h: Tensor) => Tensor[] = operation({
  name: "GRU",
  positional: CELL,
  fuse: true,
  run({ fromInput, fromHidden, state }) {
    const [x, h] = [fromInput.chunk(3, -1), fromHidden.chunk(3, -1)];
    const [reset, update] = [0, 1].map((gate) => x[gate].add(h[gate]).sigmoid());
    return [x[2].addcmul(reset, h[2]).tanh().lerp(state, update)];
  },
});

const STATE = arg.optional(arg.tensor);

/**
 * Long short-term memory.
 * @category Modules
 */
export class LSTM extends Recurrent {
  constructor(inputSize: number, hiddenSize: number, options?: RecurrentOptions) {
    super("LSTM", 4, inputSize, hiddenSize, options);
  }

  /** @internal */
  protected cell(fromInput: Tensor, fromHidden: Tensor, [, c]: Tensor[]): Tensor[] {
    return lstmCell(fromInput, fromHidden, c);
  }

  /**
   * Reads `x`, which is `[steps, batch, inputSize]`, and gives the last layer's `output` at each step, and each layer's
   * last hidden state `hN` and cell state `cN`. States are `[layers·directions, batch, hiddenSize]`, and start as zeros
   * by default. The batch dim may be left out of all.
   * @example
   * ```ts
   * import { LSTM } from "stridewise/nn";
   *
   * const lstm = new LSTM(3, 8, { numLayers: 2 });
   * const { output, hN, cN } = lstm.forward(sw.randn([20, 5, 3]));
   * console.log(output.shape, lstm.forward(sw.randn([1, 5, 3]), { h0: hN, c0: cN }).hN.shape); // [20, 5, 8] [2, 5, 8]
   * ```
   */
  override forward(
    x: Tensor,
    initial?: { h0?: Tensor | undefined; c0?: Tensor | undefined },
  ): { output: Tensor; hN: Tensor; cN: Tensor } {
    const [output, hN, cN] = this.run("LSTM", x, arg.parseOptions("LSTM", { h0: STATE, c0: STATE }, initial));
    return { output, hN, cN };
  }
}

/**
 * Gated recurrent units.
 * @category Modules
 */
export class GRU extends Recurrent {
  constructor(inputSize: number, hiddenSize: number, options?: RecurrentOptions) {
    super("GRU", 3, inputSize, hiddenSize, options);
  }

  /** @internal */
  protected cell(fromInput: Tensor, fromHidden: Tensor, [h]: Tensor[]): Tensor[] {
    return gruCell(fromInput, fromHidden, h);
  }

  /**
   * Like {@link LSTM.forward}, with no cell state.
   * @example
   * ```ts
   * import { GRU } from "stridewise/nn";
   *
   * const { output, hN } = new GRU(3, 8, { bidirectional: true }).forward(sw.randn([20, 3]));
   * console.log(output.shape, hN.shape); // [20, 16] [2, 8]
   * ```
   */
  override forward(x: Tensor, initial?: { h0?: Tensor | undefined }): { output: Tensor; hN: Tensor } {
    const [output, hN] = this.run("GRU", x, arg.parseOptions("GRU", { h0: STATE }, initial));
    return { output, hN };
  }
}
