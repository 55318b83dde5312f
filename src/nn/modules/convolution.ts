import { TensorError } from "../../core/errors.js";
import type { Tensor } from "../../core/tensor.js";
import type { ConvolutionOptions } from "../../ops/convolution.js";
import { conv1d, conv2d } from "../../ops/convolution.js";
import * as arg from "../../ops/framework/parsers.js";
import { eachDim } from "../../ops/lowering/sliding.js";
import { countOf } from "../../views/shape.js";
import type { ConvTransposeOptions } from "../convolution.js";
import { conv3d, convTranspose1d, convTranspose2d, convTranspose3d } from "../convolution.js";
import { Module } from "../module.js";
import type { BiasOptions } from "./linear.js";
import { BIAS, PARAMETERS, size, uniformParameter } from "./parameters.js";

/**
 * The options of a convolution module: those of its function `O`, where `bias` only says whether it has one.
 * @category Options
 */
export type ConvOptions<O = ConvolutionOptions> = Omit<O, "bias"> & BiasOptions;

/** @inline */
export type ConvArguments<O = ConvolutionOptions> = [
  inChannels: number,
  outChannels: number,
  kernelSize: number | readonly number[],
  options?: ConvOptions<O>,
];

function optionsOf(rank: number, isTransposed: boolean) {
  const [amounts, steps] = [0, 1].map((least) => arg.optional(eachDim(rank, least)));
  const padding: arg.Parser<unknown> = (op, name, value) =>
    (typeof value === "string" && !isTransposed ? arg.oneOf("same", "valid") : amounts)(op, name, value);
  const sliding = { stride: steps, padding, dilation: steps, ...(isTransposed && { outputPadding: amounts }) };
  return { ...sliding, groups: arg.optional(arg.atLeast(1), 1), ...BIAS, ...PARAMETERS };
}

/**
 * What the convolution modules share: a `weight` and a `bias` that are uniform within `±1 / √n`, where `n` counts the
 * cells of one row of the weight.
 * @hideconstructor
 * @category Modules
 */
export class Conv<O = ConvolutionOptions> extends Module {
  weight: Tensor;
  bias: Tensor | undefined;
  private readonly convolve: (x: Tensor, weight: Tensor, options: O) => Tensor;
  private readonly options: object;

  constructor(rank: number, convolve: (x: Tensor, weight: Tensor, options: O) => Tensor, given: ConvArguments<O>) {
    super();
    const op = `C${convolve.name.slice(1)}`;
    const isTransposed = op.includes("Transpose");
    const [inputs, outputs] = [size(op, "inChannels", given[0]), size(op, "outChannels", given[1])];
    const window = eachDim(rank, 1)(op, "kernelSize", given[2]);
    const { bias, dtype, backend, ...options } = arg.parseOptions(op, optionsOf(rank, isTransposed), given[3]);
    const { groups } = options;
    if (inputs % groups !== 0 || outputs % groups !== 0)
      throw new TensorError(
        op,
        `${inputs} and ${outputs} channels do not divide into ${groups} groups; give a divisor of both`,
      );
    const [rows, ...row] = isTransposed ? [inputs, outputs / groups, ...window] : [outputs, inputs / groups, ...window];
    this.weight = uniformParameter([rows, ...row], countOf(row), { dtype, backend });
    this.bias = bias ? uniformParameter([outputs], countOf(row), { dtype, backend }) : undefined;
    this.convolve = convolve;
    this.options = options;
  }

  override forward(x: Tensor): Tensor {
    return this.convolve(x, this.weight, { ...this.options, bias: this.bias } as O);
  }
}

/**
 * {@link conv1d} with parameters of its own.
 * @category Modules
 */
export class Conv1d extends Conv {
  constructor(...args: ConvArguments) {
    super(1, conv1d, args);
  }
}

/**
 * {@link conv2d} with parameters of its own.
 * @category Modules
 */
export class Conv2d extends Conv {
  constructor(...args: ConvArguments) {
    super(2, conv2d, args);
  }
}

/**
 * {@link conv3d} with parameters of its own.
 * @category Modules
 */
export class Conv3d extends Conv {
  constructor(...args: ConvArguments) {
    super(3, conv3d, args);
  }
}

/**
 * {@link convTranspose1d} with parameters of its own.
 * @category Modules
 */
export class ConvTranspose1d extends Conv<ConvTransposeOptions> {
  constructor(...args: ConvArguments<ConvTransposeOptions>) {
    super(1, convTranspose1d, args);
  }
}

/**
 * {@link convTranspose2d} with parameters of its own.
 * @category Modules
 */
export class ConvTranspose2d extends Conv<ConvTransposeOptions> {
  constructor(...args: ConvArguments<ConvTransposeOptions>) {
    super(2, convTranspose2d, args);
  }
}

/**
 * {@link convTranspose3d} with parameters of its own.
 * @category Modules
 */
export class ConvTranspose3d extends Conv<ConvTransposeOptions> {
  constructor(...args: ConvArguments<ConvTransposeOptions>) {
    super(3, convTranspose3d, args);
  }
}
