// What is sorted is an array of entries: an element's position, and an integer key that orders as the element
// should. So one ascending sort serves every dtype and both directions.

import type { DType, Expr, SortProgram } from "../../../../plugin.js";
import { constant, DTYPES, load, select } from "../../../../plugin.js";
import type { Arguments } from "../../arguments.js";
import type { Code, Int, Local, V128 } from "../../assembler/index.js";
import {
  blend,
  i32,
  i32x4,
  i64,
  i64x2,
  local,
  shuffle,
  stepped,
  v128,
  when,
  whileLoop,
} from "../../assembler/index.js";
import type { Step } from "../../vector/access.js";
import { Emitter } from "../../vector/emitter.js";
import type { Vector } from "../../vector/lanes.js";
import { laneNumbers, splatConstant, widthOf } from "../../vector/lanes.js";

/** Arrays of entries and of keys need room for this many beyond their last. */
export const SLACK = 16;

/** The bytes of a key for `dtype`. An entry has twice as many. */
export const keyWidthOf = (dtype: DType): number => widthOf(DTYPES[dtype].valueType);

/** Both zeros get one key, and every NaN the one after infinity's. */
function keyOf(x: Expr): Expr {
  if (!x.isFloat) return x.type === "bool" ? x.cast("int32") : x;
  const magnitude = x.abs().bitcast();
  return select(x.isNaN(), constant(Infinity, x.type).bitcast().add(1), select(x.lt(0), magnitude.neg(), magnitude));
}

const NARROW = { int: i32, lanes: i32x4, loadSplat: v128.load32_splat };
const WIDE = { int: i64, lanes: i64x2, loadSplat: v128.load64_splat };

/** The entries of one program. Each holds its key, and then its position. */
export class Entries {
  readonly keyWidth: number;
  /** The bytes of an entry. */
  readonly size: number;
  /** The instructions for one key, and for a register of them. */
  readonly int: typeof i32 | typeof i64;
  readonly lanes: typeof i32x4 | typeof i64x2;
  readonly loadSplat: (address: Int, offset?: number) => V128;
  readonly #program: SortProgram;
  readonly #args: Arguments;
  readonly #step: Step;

  /** Rows run along the job's dim 0, where the input moves by `step`. */
  constructor(program: SortProgram, args: Arguments, step: Step) {
    this.keyWidth = keyWidthOf(program.inputs[0]);
    this.size = 2 * this.keyWidth;
    ({ int: this.int, lanes: this.lanes, loadSplat: this.loadSplat } = this.keyWidth === 4 ? NARROW : WIDE);
    this.#program = program;
    this.#args = args;
    this.#step = step;
  }

  /** The address of entry number `index`. */
  at(entries: Int, index: Int): Code<"i32"> {
    return stepped(entries, index, this.size);
  }

  key(entry: Int, offset = 0): Code {
    return this.int.load(entry, offset);
  }

  /** The keys of four entries in a row. */
  keys(entry: Int): Vector {
    const order = this.keyWidth === 4 ? [0, 2, 4, 6] : [0, 2];
    return (this.keyWidth === 4 ? [0] : [0, 32]).map((offset) =>
      local(shuffle(v128.load(entry, offset), v128.load(entry, offset + 16), order)),
    );
  }

  copy(to: Int, from: Int, offset = 0): void {
    const whole = this.size === 8 ? i64 : v128;
    whole.store(to, whole.load(from, offset));
  }

  /** Visits `count` entries in order: each at an offset from a moving address. */
  each(entries: Int, count: Int, visit: (at: Local, offset: number) => void, unroll = 1): void {
    const [at, left] = [local(entries), local(count)];
    for (const step of new Set([unroll, 1])) {
      whileLoop(i32.ge_u(left, step), () => {
        for (let i = 0; i < step; i++) visit(at, i * this.size);
        at.add(step * this.size);
        left.add(-step);
      });
    }
  }

  /** The lesser and the greater of two registers of keys, lane by lane. */
  min(a: V128, b: V128): V128 {
    return this.keyWidth === 4 ? i32x4.min_s(a, b) : blend(i64x2.gt_s(a, b), b, a);
  }

  max(a: V128, b: V128): V128 {
    return this.keyWidth === 4 ? i32x4.max_s(a, b) : blend(i64x2.gt_s(a, b), a, b);
  }

  /** Stores four entries. */
  put(to: Int, keys: Vector, positions: V128): void {
    const orders =
      this.keyWidth === 4
        ? [
            [0, 4, 1, 5],
            [2, 6, 3, 7],
          ]
        : [0, 1, 2, 3].map((i) => [(2 * i) % 4, ((2 * i) % 4) + 1, 4 + i, 4 + i]);
    for (const [i, order] of orders.entries()) v128.store(to, shuffle(keys[i >> 1], positions, order), 16 * i);
  }

  /** Visits, four at a time, the keys of `count` elements of the input's `row`, from position `first` on. */
  eachKeys(row: Int, first: Int, count: Int, visit: (keys: Vector) => void): void {
    const { inputs, descending } = this.#program;
    const key = keyOf(load(0, inputs[0]));
    const roots = [descending ? key.not() : key];
    const emitter = new Emitter(this.#program, this.#args);
    const stride = local(this.#args.strides(0)[0]);
    const run = { at: stepped(row, first, stride), step: this.#step, stride };
    emitter.sweep([{ ...run, at: local(run.at) }], count, 4, (strip) => visit(emitter.evaluate(roots, strip)[0]));
  }

  /** Makes the entries of those elements. */
  read(to: Int, row: Int, first: Int, count: Int): void {
    const [at, four] = [local(to), local(splatConstant(4, "int32"))];
    const positions = local(i32x4.add(i32x4.splat(first), laneNumbers(0)));
    this.eachKeys(row, first, count, (keys) => {
      this.put(at, keys, positions);
      at.add(4 * this.size);
      positions.set(i32x4.add(positions, four));
    });
  }

  /**
   * Stores the elements of sorted entries, bit for bit, and their positions. It moves the outputs' cursors.
   * Unless the row `isNear`, in the cache, elements are rebuilt from their keys where they can be.
   */
  write(entries: Int, count: Int, [row, values, indices]: readonly Local[], isNear: boolean): void {
    const [stride, valueStride, indexStride] = this.#args.strides(0).map((each) => local(each));
    const { inputs, descending } = this.#program;
    const { bytes, category } = DTYPES[inputs[0]];
    const { int, keyWidth } = this;
    const get = bytes === 2 ? i32.load16_u : int.load;
    const set = bytes === 1 ? i32.store8 : bytes === 2 ? i32.store16 : int.store;
    const word = (value: bigint): Code => (keyWidth === 4 ? i32.const(Number(value)) : i64.const(value));
    this.each(entries, count, (entry) => {
      const position = local(i32.load(entry, keyWidth));
      const fetch = (): void => set(values, get(stepped(row, position, stride)));
      const key = descending ? int.xor(this.key(entry), word(-1n)) : this.key(entry);
      if (category !== "float") set(values, key);
      else if (isNear || bytes === 2) fetch();
      else {
        const sign = local(int.shr_s(key, word(-1n)));
        const magnitude = local(int.sub(int.xor(key, sign), sign));
        const infinity = word(keyWidth === 4 ? 0xffn << 23n : 0x7ffn << 52n);
        const isZeroOrNaN = int.ge_u(int.sub(magnitude, word(1n)), infinity);
        when(isZeroOrNaN, fetch, () => set(values, int.or(magnitude, int.shl(sign, word(-1n)))));
      }
      i32.store(indices, position);
      values.add(valueStride);
      indices.add(indexStride);
    });
  }
}
