// What a workload is: seeded inputs, and the same computation written once for each library, side by side.

import type * as Jax from "@jax-js/jax";
import type * as Tfjs from "@tensorflow/tfjs-core";
import type * as Numpy from "numpy-ts";
import type * as Stridewise from "stridewise";
import type * as Fft from "stridewise/fft";
import type * as Linalg from "stridewise/linalg";
import type * as Nn from "stridewise/nn";
import type { Graph } from "../libraries/onnx-graph.js";

/** A computation in one library. It frees its own temporaries; the harness frees what it returns. */
export type Recipe<Library, Input, Result = Input> = (library: Library, ...inputs: Input[]) => Result | Result[];

/** Where the quickest way to write something is in doubt, a peer gets them all and its best counts. */
export type Candidates<R> = R | R[];

export type OurWay = "function" | "method" | "in a scope" | "nothing freed" | "in place" | "compiled" | "pure";
export type OurRecipe = Recipe<
  typeof Stridewise & { fft: typeof Fft; linalg: typeof Linalg; nn: typeof Nn },
  Stridewise.Tensor
>;
/** For a result whose shape depends on the data. */
export type OurAsyncRecipe = (...given: Parameters<OurRecipe>) => Promise<Stridewise.Tensor[]>;
export type TfjsRecipe = Recipe<typeof Tfjs, Tfjs.Tensor>;
export type JaxRecipe = Recipe<
  typeof Jax.numpy & Pick<typeof Jax, "lax" | "nn" | "random" | "valueAndGrad" | "grad" | "vmap" | "jacrev" | "jacfwd">,
  Jax.Array
>;
export type NumpyRecipe = Recipe<typeof Numpy, Numpy.NDArray, unknown>;
export type OnnxRecipe = Recipe<Graph, string>;
/** Along the last dim of the only input. */
export type PffftRecipe = "fft" | "rfft" | "irfft";

/** Values are uniform in `range`, by default float32 in [-1, 1). */
export interface InputSpec {
  shape: number[];
  range?: [low: number, high: number];
  dtype?: "float32" | "float64" | "int32" | "uint8";
  /** Whether pairs of its floats are `complex64`. jax-js has no such arrays, and gets the two parts as two inputs. */
  complex?: boolean;
  /** What we convert it to, off the clock. */
  storedAs?: "float16";
  /** Whether it is a weight, which onnxruntime gets as part of its model. */
  constant?: boolean;
  /** Whether the values ascend. */
  sorted?: boolean;
  /** What kind of square matrices it holds. All but plainly symmetric ones are well conditioned. */
  matrix?: "regular" | "symmetric" | "positive definite";
}

export interface Workload {
  group: string;
  name: string;
  inputs: (number[] | InputSpec)[];
  /** Indices must be equal, and random numbers alike in mean and spread. Anything else must be close. */
  compare?: "equal" | "moments";
  /** The result may stay a view. Otherwise lazy libraries are made to compute it. */
  view?: boolean;
  /** The one result is complex, so that jax-js gives its real and its imaginary parts. */
  complexResult?: boolean;
  /** Each result is read before the next call, as each token is when text is generated. */
  readsEach?: boolean;
  /** Floating-point operations in one call, to set it against the SIMD peak. */
  flops?: number;
  /** The name of the workload that this one is ten times the size of. */
  tenTimes?: string;
  /** Permutations to the layouts that TensorFlow.js's convolutions need, applied and undone off the clock. */
  tfjsLayouts?: { inputs: (number[] | undefined)[]; results: (number[] | undefined)[] };
  stridewise: OurRecipe | OurAsyncRecipe | Partial<Record<OurWay, OurRecipe>>;
  tfjs?: Candidates<TfjsRecipe>;
  /** Only the WebGPU backend of TensorFlow.js has the kernels. */
  tfjsNeedsGpu?: boolean;
  jax?: Candidates<JaxRecipe>;
  /** jax-js runs it eagerly, because it fails under `jit`. */
  jaxEager?: boolean;
  numpy?: Candidates<NumpyRecipe>;
  onnx?: Candidates<OnnxRecipe>;
  pffft?: PffftRecipe;
}

/** A workload that is not yet in a group. */
export type Task = Omit<Workload, "group">;

export const inGroup = (group: string, workloads: Task[]): Workload[] =>
  workloads.map((workload) => ({ ...workload, group }));

/** A recipe that runs eagerly in a scope, under `compile`, and under `compile` with `pure`, which is like JAX's `jit`. */
export const eagerOrCompiled = (recipe: OurRecipe): Workload["stridewise"] => ({
  "in a scope": recipe,
  compiled: recipe,
  pure: recipe,
});

export const specsOf = ({ inputs }: Task): InputSpec[] =>
  inputs.map((input) => (Array.isArray(input) ? { shape: input } : input));

export const countOf = (shape: number[]): number => shape.reduce((count, size) => count * size, 1);

export const CHANNELS_LAST = [0, 2, 3, 1];
/** From PyTorch's filters, [out, in, height, width], to TensorFlow's. */
export const FILTER_LAST = [2, 3, 1, 0];
