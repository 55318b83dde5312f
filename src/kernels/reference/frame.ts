import type { DType, StoredArray } from "../../core/dtypes.js";
import { forEachPlace } from "../../views/layout.js";
import { memoize } from "../cache.js";
import type { HalfDType } from "../conversions.js";
import { decodeHalf, encodeHalf, isHalf } from "../conversions.js";
import type { Expr, Value } from "../expr.js";
import { scalar } from "../expr.js";
import type { Axis, Cursor, Kernel } from "../kernel.js";
import type { Environment } from "./interpreter.js";
import { asFunction, interpret } from "./interpreter.js";

const halfValues = memoize((dtype: HalfDType): Float32Array => {
  const decode = asFunction(decodeHalf(scalar(0, "int32"), dtype));
  return Float32Array.from({ length: 2 ** 16 }, (_, bits) => decode(bits) as number);
});
const halfEncoder = memoize((dtype: HalfDType) => asFunction(encodeHalf(scalar(0, "float32"), dtype)));

/** Reads and writes one operand's buffer as values. */
export interface Cells {
  get(place: number): Value;
  set(place: number, value: Value): void;
}

function cellsOf(buffer: StoredArray, dtype: DType): Cells {
  const array: Record<number, Value> = buffer;
  const encode = isHalf(dtype) ? halfEncoder(dtype) : undefined;
  const values = isHalf(dtype) ? halfValues(dtype) : undefined;
  return {
    get: values ? (place) => values[array[place] as number] : (place) => array[place],
    set(place, value) {
      array[place] = encode ? encode(value) : value;
    },
  };
}

/** `place` moved by `coordinates` along `lookup`, or nothing if one is out of range. */
export function lookUp(place: number, lookup: readonly Axis[], coordinates: readonly Value[]): number | undefined {
  let moved = place;
  for (let axis = 0; axis < lookup.length; axis++) {
    const coordinate = coordinates[axis] as number;
    if (coordinate < 0 || coordinate >= lookup[axis].size) return undefined;
    moved += coordinate * lookup[axis].stride;
  }
  return moved;
}

/** One launch on the host: where its loop stands, and what its expressions read there. */
export class Frame implements Environment {
  readonly kernel: Kernel<StoredArray>;
  readonly inputs: readonly Cells[];
  readonly outputs: readonly Cells[];
  /** The states that a fold is merging. */
  left: readonly Value[] = [];
  right: readonly Value[] = [];
  fault = 0;
  readonly #cursors: readonly Cursor[];
  #places: readonly number[] = [];

  constructor(kernel: Kernel<StoredArray>) {
    const { program, inputs, outputs, counters } = kernel;
    this.kernel = kernel;
    this.inputs = inputs.map(({ buffer }, i) => cellsOf(buffer, program.inputs[i]));
    this.outputs = outputs.map(({ buffer }, i) => cellsOf(buffer, program.outputs[i]));
    this.#cursors = [...inputs, ...outputs, ...counters];
  }

  /** Where input number `index` stands. */
  inputPlace(index: number): number {
    return this.#places[index];
  }

  /** Where output number `index` stands. */
  outputPlace(index: number): number {
    return this.#places[this.inputs.length + index];
  }

  /** Stores one value in each output, where it stands. */
  store(values: readonly Value[]): void {
    for (let i = 0; i < values.length; i++) this.outputs[i].set(this.outputPlace(i), values[i]);
  }

  /** Stands at each cell of the outer dims in turn. */
  eachOuter(visit: () => void): void {
    const { shape, inner } = this.kernel;
    this.#walk(shape.slice(0, shape.length - inner), this.#cursors, visit);
  }

  /** Stands at each cell of the inner dims in turn, and then goes back to where it stood. */
  eachInner(visit: () => void): void {
    const outer = this.kernel.shape.length - this.kernel.inner;
    const start = this.#places;
    const cursors = this.#cursors.map(({ strides }, i) => ({ offset: start[i], strides: strides.slice(outer) }));
    this.#walk(this.kernel.shape.slice(outer), cursors, visit);
    this.#places = start;
  }

  #walk(shape: readonly number[], cursors: readonly Cursor[], visit: () => void): void {
    forEachPlace(shape, cursors, (places) => {
      this.#places = places;
      visit();
    });
  }

  /** A function that evaluates `roots` wherever the loop stands. */
  evaluator(roots: readonly Expr[]): () => readonly Value[] {
    return interpret(roots, this);
  }

  reader({ op, type, value }: Expr): (coordinates: readonly Value[]) => Value {
    const index = Number(value);
    if (op === "scalar") return () => this.kernel.scalars[index];
    if (op === "left") return () => this.left[index];
    if (op === "right") return () => this.right[index];
    if (op === "counter") return () => this.#places[this.inputs.length + this.outputs.length + index] | 0;
    const cells = this.inputs[index];
    const { lookup } = this.kernel.inputs[index];
    const zero = type === "int64" ? 0n : 0;
    return (coordinates) => {
      const place = lookUp(this.#places[index], lookup, coordinates);
      return place === undefined ? zero : cells.get(place);
    };
  }

  raise(fault: number): void {
    this.fault ||= fault;
  }
}
