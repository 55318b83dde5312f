// A program is the structure of a kernel: its kind, dtypes and expressions. Sizes, strides, offsets and
// scalars belong to the launch, so a new shape or constant reuses the code that a backend has compiled.

import type { DType, RealDType } from "../core/dtypes.js";
import { BoundedCache } from "./cache.js";
import type { Expr } from "./expr.js";
import type { Fold } from "./folds.js";
import { schedule } from "./traverse.js";

/**
 * What programs of every kind have.
 * @category Programs
 */
export interface ProgramBase {
  /** Equal for programs of equal structure. */
  readonly key: string;
  /** Whether an expression holds a `guard`. */
  readonly canFault: boolean;
  readonly inputs: readonly RealDType[];
  /** Each takes a value of its dtype's `valueType`. Storing wraps an integer and rounds a float. */
  readonly outputs: readonly RealDType[];
}

/**
 * For each cell, stores `values[i]` in output `i`.
 * @category Programs
 */
export interface MapProgram extends ProgramBase {
  readonly kind: "map";
  readonly values: readonly Expr[];
}

/**
 * Folds the state `element` over the inner dims, and stores `finish[i]` in output `i`. A finish reads
 * only the folded state and scalars. Long folds must merge in a cascade, so that float sums do not drift.
 * @category Programs
 */
export interface ReduceProgram extends ProgramBase {
  readonly kind: "reduce";
  readonly element: readonly Expr[];
  readonly fold: Fold;
  readonly finish: readonly Expr[];
}

/**
 * Stores the running sum or product of `element` along the one inner dim. Float sums must not drift.
 * @category Programs
 */
export interface ScanProgram extends ProgramBase {
  readonly kind: "scan";
  readonly element: Expr;
  readonly op: "add" | "mul";
}

/**
 * How a window slides along one dim of an image.
 * @category Programs
 */
export interface Window {
  /** How many cells it takes, and how far apart they lie. */
  readonly taps: number;
  readonly dilation: number;
  /** The step from one window to the next. */
  readonly stride: number;
  /** The zeros at the start of the dim, and at its end. */
  readonly before: number;
  readonly after: number;
}

/**
 * How many places `window` has along a dim of `length` cells.
 * @example
 * ```ts
 * import { placesOf } from "stridewise/plugin";
 *
 * console.log(placesOf({ taps: 3, dilation: 1, stride: 2, before: 1, after: 1 }, 8)); // 4
 * ```
 * @category Programs
 */
export function placesOf({ taps, dilation, stride, before, after }: Window, length: number): number {
  return Math.floor((before + length + after - (taps - 1) * dilation - 1) / stride) + 1;
}

/**
 * Signed integers of `bits` bits, of which each `group` along k shares a scale. A group is a multiple of 32.
 * They lie in blocks of four `int32` words: field `j` of word `i`, counted from the low bits, is integer `4j + i`.
 * @category Programs
 */
export interface Quantization {
  readonly bits: 4 | 8;
  readonly group: number;
}

/**
 * `out = alpha·A·B + beta·C` over the inner dims `[m, n, k]`. The inputs are A, B and, if there is one, C;
 * the scalars are alpha and beta. A has stride 0 along n, B along m, and C and the output along k.
 * All share one dtype, never `bool`. Sums along a long k must not drift.
 *
 * A backend with `extendedGemm` also gets products of floats whose factors are converted as they are loaded. A and B
 * may be of narrower dtypes than the output, or B may be `windows` or `quantized`, with k from 1 to 65,536.
 * @category Programs
 */
export interface GemmProgram extends ProgramBase {
  readonly kind: "gemm";
  /**
   * B is an image, whose lookup axes are its channels and then one for each of these; it has stride 0 along n and k.
   * n counts the places of the window, and k the channels and then the taps, both in row-major order.
   */
  readonly windows?: readonly Window[];
  /** B holds words, and one more input, the last, holds scales. Each has one lookup axis in place of a stride along k. */
  readonly quantized?: Quantization;
}

/**
 * For each cell, stores or adds `value` in the output at `coordinates` along its lookup axes, unless one
 * is out of range. Cells collide only along dims where the output's stride is 0; of colliding stores, the last
 * wins on `cpu` and `wasm`, and any may elsewhere. Adding booleans is `or`. Float sums must not drift.
 * @category Programs
 */
export interface ScatterProgram extends ProgramBase {
  readonly kind: "scatter";
  readonly value: Expr;
  readonly coordinates: readonly Expr[];
  readonly accumulate: boolean;
}

/**
 * Sorts the input stably along the one inner dim; NaN is greatest, and −0 equals 0. The outputs are the values
 * and their `int32` positions, of which only the first `scalars[0]` along that dim exist. If there is a
 * `scalars[1]`, only the last of those will be read, so a backend may leave the others in any order.
 * @category Programs
 */
export interface SortProgram extends ProgramBase {
  readonly kind: "sort";
  readonly descending: boolean;
}

/**
 * One reduction of a {@link RowProgram}.
 * @category Programs
 */
export interface RowFold {
  readonly element: readonly Expr[];
  /** It has no `append`. */
  readonly fold: Fold;
}

/**
 * Reductions along the one inner dim, and the maps around them. Each row is folded by each of `folds`, and then
 * `values[i]` is stored in output `i`. The slots of all the folds are numbered in one series, and `left` reads those
 * of earlier folds. It has no guard, and float sums must not drift. Only a backend with `fusesRows` gets one.
 * @category Programs
 */
export interface RowProgram extends ProgramBase {
  readonly kind: "row";
  readonly folds: readonly RowFold[];
  readonly values: readonly Expr[];
  /** For each input, output and counter, whether it stands still along the row. Such an output's value does too. */
  readonly perRow: readonly boolean[];
}

/**
 * The program of each kernel kind.
 * @category Programs
 */
export interface Programs {
  map: MapProgram;
  reduce: ReduceProgram;
  scan: ScanProgram;
  gemm: GemmProgram;
  scatter: ScatterProgram;
  sort: SortProgram;
  row: RowProgram;
}

/**
 * What a backend can be asked to compute: the six {@link KERNEL_KINDS}, and `row` if it asks for that.
 * @category Programs
 */
export type KernelKind = keyof Programs;

/**
 * One of the six kinds that every backend gets.
 * @category Programs
 */
export type BasicKind = Exclude<KernelKind, "row">;

/**
 * The name of each of those.
 * @category Programs
 */
export const KERNEL_KINDS: readonly BasicKind[] = ["map", "reduce", "scan", "gemm", "scatter", "sort"];

/**
 * A program of any kind.
 * @category Programs
 */
export type Program = Programs[KernelKind];

/**
 * A program before {@link defineProgram} has derived its key.
 * @category Programs
 */
export type ProgramSpec<K extends KernelKind = KernelKind> = {
  [Kind in K]: { readonly kind: Kind } & Omit<Programs[Kind], "kind" | "key" | "canFault" | "inputs" | "outputs"> & {
      readonly inputs: readonly DType[];
      readonly outputs: readonly DType[];
    };
}[K];

/**
 * Every expression of a program.
 * @example
 * ```ts
 * import { expressionsOf, load } from "stridewise/plugin";
 *
 * const values = [load(0, "int32").neg()];
 * console.log(expressionsOf({ kind: "map", inputs: ["int32"], outputs: ["int32"], values })[0].op); // "neg"
 * ```
 * @category Programs
 */
export function expressionsOf(spec: ProgramSpec): readonly Expr[] {
  switch (spec.kind) {
    case "map":
      return spec.values;
    case "reduce":
      return [...spec.element, ...spec.fold.identity, ...spec.fold.merge, ...(spec.fold.append ?? []), ...spec.finish];
    case "scan":
      return [spec.element];
    case "scatter":
      return [spec.value, ...spec.coordinates];
    case "row":
      return [
        ...spec.folds.flatMap(({ element, fold }) => [...element, ...fold.identity, ...fold.merge]),
        ...spec.values,
      ];
    default:
      return [];
  }
}

function settingsOf(spec: ProgramSpec): string | boolean {
  switch (spec.kind) {
    case "reduce":
      return `${spec.fold.name} ${spec.element.length}`;
    case "scan":
      return spec.op;
    case "gemm":
      return JSON.stringify(spec.windows ?? spec.quantized) ?? "";
    case "scatter":
      return spec.accumulate;
    case "sort":
      return spec.descending;
    case "row":
      return `${spec.folds.map(({ element, fold }) => fold.name + element.length)} ${spec.perRow.map(Number)}`;
    default:
      return "";
  }
}

const programs = new BoundedCache<string, Program>(1024);

/**
 * Completes `spec`. Recent equal programs are one object, so a backend can cache by identity.
 * @example
 * ```ts
 * import { defineProgram, load } from "stridewise/plugin";
 *
 * const values = [load(0, "int32").neg()];
 * console.log(defineProgram({ kind: "map", inputs: ["int32"], outputs: ["int32"], values }).canFault); // false
 * ```
 * @category Programs
 */
export function defineProgram<K extends KernelKind>(spec: ProgramSpec<K> & { readonly kind: K }): Programs[K] {
  const general = spec as ProgramSpec;
  const { nodes, key: structure } = schedule(expressionsOf(general));
  const key = `${general.kind} ${settingsOf(general)}|${general.inputs}|${general.outputs}|${structure}`;
  const canFault = nodes.some((node) => node.op === "guard");
  return programs.obtain(key, () => ({ ...general, key, canFault }) as Program) as Programs[K];
}
