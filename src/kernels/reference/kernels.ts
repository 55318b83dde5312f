// The kernel kinds, a cell at a time on typed arrays. This is the `cpu` backend, the fallback of every other
// backend, and the meaning that they are tested against.

import type { StoredArray, ValueType } from "../../core/dtypes.js";
import { DTYPES } from "../../core/dtypes.js";
import { upTo } from "../../views/shape.js";
import { canDrift } from "../collisions.js";
import type { Value } from "../expr.js";
import { scalar } from "../expr.js";
import type { KernelOf } from "../kernel.js";
import { NONE } from "../kernel.js";
import type { KernelKind, RowFold } from "../program.js";
import { Frame, lookUp } from "./frame.js";
import type { Meaning } from "./scalar.js";
import { meaningOf } from "./scalar.js";

function arithmetic(op: "add" | "mul" | "or", type: ValueType): Meaning {
  return meaningOf(scalar(0, type).apply(op, scalar(1, type)));
}

/** Running totals of floats are kept in doubles, so that they do not drift. */
function widened(type: ValueType): ValueType {
  return type === "float32" ? "float64" : type;
}

function map(kernel: KernelOf<"map", StoredArray>): number {
  const frame = new Frame(kernel);
  const values = frame.evaluator(kernel.program.values);
  frame.eachOuter(() => frame.store(values()));
  return frame.fault;
}

/** How many elements are folded one by one before their state joins the cascade. */
const CASCADE_BLOCK = 16;

/** What folds the inner cells at the place where `frame` stands. `element` sees the state `earlier` as `left`. */
function folder(frame: Frame, { element, fold }: RowFold): (earlier: readonly Value[]) => readonly Value[] {
  const next = frame.evaluator(element);
  const merged = frame.evaluator(fold.merge);
  const identity = frame.evaluator(fold.identity)();
  const merge = (left: readonly Value[], right: readonly Value[]): readonly Value[] => {
    frame.left = left;
    frame.right = right;
    return merged();
  };

  return (earlier) => {
    // Like a binary counter: only states of equally many elements are merged, so errors grow as log n.
    const cascade: (readonly Value[])[] = [];
    let state = identity;
    let count = 0;
    frame.eachInner(() => {
      frame.left = earlier;
      state = merge(state, next());
      if (++count % CASCADE_BLOCK !== 0) return;
      for (let blocks = count / CASCADE_BLOCK; blocks % 2 === 0; blocks /= 2) {
        state = merge(cascade.pop() as readonly Value[], state);
      }
      cascade.push(state.slice());
      state = identity;
    });
    return cascade.reduceRight((later, before) => merge(before, later), state);
  };
}

function reduce(kernel: KernelOf<"reduce", StoredArray>): number {
  const frame = new Frame(kernel);
  const fold = folder(frame, kernel.program);
  const finish = frame.evaluator(kernel.program.finish);
  frame.eachOuter(() => {
    frame.left = fold(NONE);
    frame.store(finish());
  });
  return frame.fault;
}

function row(kernel: KernelOf<"row", StoredArray>): number {
  const frame = new Frame(kernel);
  const folds = kernel.program.folds.map((each) => folder(frame, each));
  const values = frame.evaluator(kernel.program.values);
  frame.eachOuter(() => {
    const states: Value[] = [];
    for (const fold of folds) states.push(...fold(states));
    frame.left = states;
    frame.eachInner(() => frame.store(values()));
  });
  return frame.fault;
}

function scan(kernel: KernelOf<"scan", StoredArray>): number {
  const { element, op } = kernel.program;
  const frame = new Frame(kernel);
  const next = frame.evaluator([element]);
  const combine = arithmetic(op, widened(element.type));
  frame.eachOuter(() => {
    let total: Value | undefined;
    frame.eachInner(() => {
      total = total === undefined ? next()[0] : combine(total, next()[0], 0);
      frame.outputs[0].set(frame.outputPlace(0), total);
    });
  });
  return frame.fault;
}

function gemm(kernel: KernelOf<"gemm", StoredArray>): number {
  const frame = new Frame(kernel);
  const type = widened(DTYPES[kernel.program.outputs[0]].valueType);
  const [add, mul] = [arithmetic("add", type), arithmetic("mul", type)];
  const [alpha, beta] = kernel.scalars;
  const [m, n, k] = kernel.shape.slice(-3);
  const [a, b, c] = frame.inputs;
  const [stepA, stepB, stepC] = kernel.inputs.map(({ strides }) => strides.slice(-3));
  const stepOut = kernel.outputs[0].strides.slice(-3);
  frame.eachOuter(() => {
    for (let i = 0; i < m; i++) {
      for (let j = 0; j < n; j++) {
        const [row, column] = [frame.inputPlace(0) + i * stepA[0], frame.inputPlace(1) + j * stepB[1]];
        let sum: Value = type === "int64" ? 0n : 0;
        for (let p = 0; p < k; p++) sum = add(sum, mul(a.get(row + p * stepA[2]), b.get(column + p * stepB[2]), 0), 0);
        sum = mul(alpha, sum, 0);
        if (c) sum = add(sum, mul(beta, c.get(frame.inputPlace(2) + i * stepC[0] + j * stepC[1]), 0), 0);
        frame.outputs[0].set(frame.outputPlace(0) + i * stepOut[0] + j * stepOut[1], sum);
      }
    }
  });
  return frame.fault;
}

/** Totals for the places of a buffer, in doubles and with the error of each addition, as in Neumaier's sum. */
class RunningSums {
  readonly #totals: Float64Array;
  readonly #errors: Float64Array;
  readonly #started: Uint8Array;

  constructor(length: number) {
    this.#totals = new Float64Array(length);
    this.#errors = new Float64Array(length);
    this.#started = new Uint8Array(length);
  }

  /** Adds `term` at `place`, whose total begins as `start`, and gives the total so far. */
  add(place: number, start: number, term: number): number {
    const before = this.#started[place] ? this.#totals[place] : start;
    const total = before + term;
    this.#started[place] = 1;
    this.#totals[place] = total;
    if (!Number.isFinite(total)) return total;
    this.#errors[place] += Math.abs(before) >= Math.abs(term) ? before - total + term : term - total + before;
    return total + this.#errors[place];
  }
}

function scatter(kernel: KernelOf<"scatter", StoredArray>): number {
  const { value, coordinates, accumulate } = kernel.program;
  const frame = new Frame(kernel);
  const evaluate = frame.evaluator([...coordinates, value]);
  const add = arithmetic(value.type === "bool" ? "or" : "add", value.type);
  const [output] = frame.outputs;
  const sums = canDrift(kernel) ? new RunningSums(kernel.outputs[0].buffer.length) : undefined;
  frame.eachOuter(() => {
    const values = evaluate();
    const place = lookUp(frame.outputPlace(0), kernel.outputs[0].lookup, values);
    const stored = values[coordinates.length];
    if (place === undefined) return;
    if (sums) output.set(place, sums.add(place, output.get(place) as number, stored as number));
    else output.set(place, accumulate ? add(output.get(place), stored, 0) : stored);
  });
  return frame.fault;
}

function ascending(a: Value, b: Value): number {
  return a < b ? -1 : a > b ? 1 : Number(Number.isNaN(a)) - Number(Number.isNaN(b));
}

function sort(kernel: KernelOf<"sort", StoredArray>): number {
  const frame = new Frame(kernel);
  const direction = kernel.program.descending ? -1 : 1;
  const last = kernel.shape.length - 1;
  frame.eachOuter(() => {
    const values: Value[] = [];
    frame.eachInner(() => values.push(frame.inputs[0].get(frame.inputPlace(0))));
    const order = upTo(values.length).sort((i, j) => direction * ascending(values[i], values[j]));
    for (const [rank, position] of order.slice(0, Number(kernel.scalars[0])).entries()) {
      for (const [i, value] of [values[position], position].entries()) {
        frame.outputs[i].set(frame.outputPlace(i) + rank * kernel.outputs[i].strides[last], value);
      }
    }
  });
  return frame.fault;
}

/**
 * Every kernel kind, on buffers that are plain typed arrays. Each returns its fault, or 0.
 * @category Kernels
 */
export const referenceKernels: { readonly [K in KernelKind]: (kernel: KernelOf<K, StoredArray>) => number } = {
  map,
  reduce,
  scan,
  gemm,
  scatter,
  sort,
  row,
};
