// Modules that hold no tensor, and only call a function.

import { checkFunction } from "../../core/scope.js";
import type { Tensor } from "../../core/tensor.js";
import type { GeluOptions, LeakyReluOptions } from "../../ops/activations.js";
import { gelu, leakyRelu, relu, sigmoid, silu } from "../../ops/activations.js";
import { logSoftmax, softmax } from "../../ops/normalizing.js";
import type { AvgPoolOptions, MaxPoolOptions } from "../../ops/pooling.js";
import { avgPool2d, maxPool2d } from "../../ops/pooling.js";
import { tanh } from "../../ops/powers.js";
import { flatten } from "../../ops/reshaping.js";
import type { SoftplusOptions } from "../../ops/softplus.js";
import { softplus } from "../../ops/softplus.js";
import type { EluOptions } from "../activations.js";
import { elu, glu, hardsigmoid, hardswish, mish, relu6 } from "../activations.js";
import type { InterpolateOptions } from "../interpolate.js";
import { interpolate, pixelShuffle } from "../interpolate.js";
import { Module } from "../module.js";
import { probability } from "../parsers.js";
import { adaptiveAvgPool1d, adaptiveAvgPool2d, avgPool1d, maxPool1d } from "../pooling.js";
import { dropout } from "../random.js";

/**
 * Any function of one tensor as a module.
 *
 * @example
 * ```ts
 * import { Lambda, Linear, Sequential } from "stridewise/nn";
 *
 * const model = new Sequential(new Lambda((pixels) => pixels.div(255)), new Linear(4, 2));
 * console.log(model.forward(sw.ones([4], { dtype: "uint8" })).shape); // [2]
 * ```
 * @category Modules
 */
export class Lambda extends Module {
  private readonly fn: (x: Tensor) => Tensor;

  constructor(fn: (x: Tensor) => Tensor) {
    super();
    checkFunction("Lambda", fn);
    this.fn = fn;
  }

  override forward(x: Tensor): Tensor {
    return this.fn(x);
  }
}

/**
 * {@link dropout} while it is `training`.
 * @category Modules
 */
export class Dropout extends Module {
  p: number;

  constructor(p = 0.5) {
    super();
    this.p = probability("Dropout", "p", p);
  }

  override forward(x: Tensor): Tensor {
    return dropout(x, { p: this.p, training: this.training });
  }
}

/**
 * Gives its input.
 * @category Modules
 */
export class Identity extends Lambda {
  constructor() {
    super((x) => x);
  }
}

/**
 * {@link flatten}, by default of all dims but the batch.
 * @category Modules
 */
export class Flatten extends Lambda {
  constructor(startDim = 1, endDim = -1) {
    super((x) => flatten(x, startDim, endDim));
  }
}

/**
 * {@link relu} as a module.
 * @category Modules
 */
export class ReLU extends Lambda {
  constructor() {
    super(relu);
  }
}

/**
 * {@link relu6} as a module.
 * @category Modules
 */
export class ReLU6 extends Lambda {
  constructor() {
    super(relu6);
  }
}

/**
 * {@link leakyRelu} as a module.
 * @category Modules
 */
export class LeakyReLU extends Lambda {
  constructor(options?: Omit<LeakyReluOptions, "out">) {
    super((x) => leakyRelu(x, options));
  }
}

/**
 * {@link elu} as a module.
 * @category Modules
 */
export class ELU extends Lambda {
  constructor(options?: Omit<EluOptions, "out">) {
    super((x) => elu(x, options));
  }
}

/**
 * {@link gelu} as a module.
 * @category Modules
 */
export class GELU extends Lambda {
  constructor(options?: Omit<GeluOptions, "out">) {
    super((x) => gelu(x, options));
  }
}

/**
 * {@link silu} as a module.
 * @category Modules
 */
export class SiLU extends Lambda {
  constructor() {
    super(silu);
  }
}

/**
 * {@link mish} as a module.
 * @category Modules
 */
export class Mish extends Lambda {
  constructor() {
    super(mish);
  }
}

/**
 * {@link hardswish} as a module.
 * @category Modules
 */
export class Hardswish extends Lambda {
  constructor() {
    super(hardswish);
  }
}

/**
 * {@link hardsigmoid} as a module.
 * @category Modules
 */
export class Hardsigmoid extends Lambda {
  constructor() {
    super(hardsigmoid);
  }
}

/**
 * {@link sigmoid} as a module.
 * @category Modules
 */
export class Sigmoid extends Lambda {
  constructor() {
    super(sigmoid);
  }
}

/**
 * {@link tanh} as a module.
 * @category Modules
 */
export class Tanh extends Lambda {
  constructor() {
    super(tanh);
  }
}

/**
 * {@link softplus} as a module.
 * @category Modules
 */
export class Softplus extends Lambda {
  constructor(options?: Omit<SoftplusOptions, "out">) {
    super((x) => softplus(x, options));
  }
}

/**
 * {@link glu} as a module.
 * @category Modules
 */
export class GLU extends Lambda {
  constructor(dim = -1) {
    super((x) => glu(x, dim));
  }
}

/**
 * {@link softmax} as a module.
 * @category Modules
 */
export class Softmax extends Lambda {
  constructor(dim: number) {
    super((x) => softmax(x, dim));
  }
}

/**
 * {@link logSoftmax} as a module.
 * @category Modules
 */
export class LogSoftmax extends Lambda {
  constructor(dim: number) {
    super((x) => logSoftmax(x, dim));
  }
}

/**
 * {@link maxPool1d} as a module.
 * @category Modules
 */
export class MaxPool1d extends Lambda {
  constructor(kernelSize: number | readonly number[], options?: MaxPoolOptions) {
    super((x) => maxPool1d(x, kernelSize, options));
  }
}

/**
 * {@link maxPool2d} as a module.
 * @category Modules
 */
export class MaxPool2d extends Lambda {
  constructor(kernelSize: number | readonly number[], options?: MaxPoolOptions) {
    super((x) => maxPool2d(x, kernelSize, options));
  }
}

/**
 * {@link avgPool1d} as a module.
 * @category Modules
 */
export class AvgPool1d extends Lambda {
  constructor(kernelSize: number | readonly number[], options?: AvgPoolOptions) {
    super((x) => avgPool1d(x, kernelSize, options));
  }
}

/**
 * {@link avgPool2d} as a module.
 * @category Modules
 */
export class AvgPool2d extends Lambda {
  constructor(kernelSize: number | readonly number[], options?: AvgPoolOptions) {
    super((x) => avgPool2d(x, kernelSize, options));
  }
}

/**
 * {@link adaptiveAvgPool1d} as a module.
 * @category Modules
 */
export class AdaptiveAvgPool1d extends Lambda {
  constructor(size: number | readonly number[]) {
    super((x) => adaptiveAvgPool1d(x, size));
  }
}

/**
 * {@link adaptiveAvgPool2d} as a module.
 * @category Modules
 */
export class AdaptiveAvgPool2d extends Lambda {
  constructor(size: number | readonly number[]) {
    super((x) => adaptiveAvgPool2d(x, size));
  }
}

/**
 * {@link interpolate} as a module.
 * @category Modules
 */
export class Upsample extends Lambda {
  constructor(options: InterpolateOptions) {
    super((x) => interpolate(x, options));
  }
}

/**
 * {@link pixelShuffle} as a module.
 * @category Modules
 */
export class PixelShuffle extends Lambda {
  constructor(factor: number) {
    super((x) => pixelShuffle(x, factor));
  }
}
