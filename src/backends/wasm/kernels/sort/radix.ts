// A stable radix sort on only the leading bits in which the keys differ: enough of them to tell nearly all keys
// apart. The few runs that this leaves out of order are then sorted in the same way, or by ranking.

import type { Code, Int, Local, V128 } from "../../assembler/index.js";
import {
  block,
  forRange,
  i32,
  i32x4,
  i64,
  i64x2,
  insertAt,
  least,
  local,
  loop,
  mark,
  repeat,
  shuffle,
  subroutine,
  v128,
  when,
  whileLoop,
} from "../../assembler/index.js";
import { truncate } from "../../vector/lanes.js";
import type { Entries } from "./entries.js";
import { emitRanking } from "./ranking.js";

const DIGIT_BITS = 11;
/** The scratch memory that a sort needs for its counts. */
export const COUNT_BYTES = 4 << DIGIT_BITS;
/** A float's sign and exponent tell few keys apart, so a sort takes this many bits beyond those of its count. */
const spareBits = (keyWidth: number): number => (keyWidth === 4 ? 11 : 14);

/** The most entries that are quicker to rank. */
export const rankedLength = (keyWidth: number): number => 400 / keyWidth;

type Key = Local<Code["type"]>;

interface Range {
  readonly low: Key;
  readonly high: Key;
  /** The bits that are not the same in all keys. */
  readonly varying: Key;
}

/** Which bits of a key, less `low`, make its digit. */
export interface Digit {
  readonly low: Key;
  readonly shift: Int;
  readonly bits: Int;
}

const bitLength = (value: Int): Code<"i32"> => i32.sub(32, i32.clz(value));
const divideUp = (a: Int, b: Int): Code<"i32"> => i32.div_u(i32.add(a, i32.sub(b, 1)), b);

/** The steps of a radix sort. */
export class Radix {
  readonly #entries: Entries;

  constructor(entries: Entries) {
    this.#entries = entries;
  }

  /** The range of the keys of `count` entries, of which there are at least four. */
  range(from: Int, count: Int): Range {
    const entries = this.#entries;
    const { lanes, keyWidth } = entries;
    const first = local(entries.loadSplat(from));
    const [low, high, varying] = [local(first), local(first), local(v128.zero)];
    const last = local(entries.at(from, i32.sub(count, 4)));
    const include = (at: Local): void => {
      const keys = entries.keys(at);
      low.set(entries.min(low, local(keys.reduce((a, b) => entries.min(a, b)))));
      high.set(entries.max(high, local(keys.reduce((a, b) => entries.max(a, b)))));
      for (const key of keys) varying.set(v128.or(varying, v128.xor(key, first)));
    };
    forRange(from, last, 4 * entries.size, include);
    include(last);
    const fold = (register: V128, combine: (a: V128, b: V128) => V128): Key => {
      const turned = (r: V128, order: number[]): V128 => local(combine(r, local(shuffle(r, r, order))));
      const pairs = turned(register, [1, 0]);
      return local<Code["type"]>(lanes.extract_lane(keyWidth === 4 ? turned(pairs, [1, 0, 3, 2]) : pairs, 0));
    };
    return {
      low: fold(low, (a, b) => entries.min(a, b)),
      high: fold(high, (a, b) => entries.max(a, b)),
      varying: fold(varying, v128.or),
    };
  }

  /** How many bits the keys of `range` take, once its `low` is subtracted. */
  bitsOf({ low, high }: Range): Local {
    const { int, keyWidth } = this.#entries;
    return local(i32.sub(8 * keyWidth, this.#narrowed(int.clz(int.sub(high, low)))));
  }

  /** Counts the entries of each digit, in words at `counts`. */
  count(from: Int, count: Int, digit: Digit, counts: Int): void {
    forRange(counts, i32.add(counts, i32.shl(4, digit.bits)), 16, (at) => v128.store(at, v128.zero));
    this.#eachCounter(from, count, digit, counts, (counter) =>
      i32.store(counter, i32.add(i32.load(counter), this.#entries.size)),
    );
  }

  /** Moves each entry to the address that `counts` has for its digit, and moves that on. */
  scatter(from: Int, count: Int, digit: Digit, counts: Int): void {
    this.#eachCounter(from, count, digit, counts, (counter, at, offset) => {
      const target = local(i32.load(counter));
      i32.store(counter, i32.add(target, this.#entries.size));
      this.#entries.copy(target, at, offset);
    });
  }

  /** Defines `sort(entries, spare, count, counts)`, which sorts in place with as many spare entries. */
  defineSort(): (...args: Int[]) => void {
    const entries = this.#entries;
    const { int, keyWidth } = entries;
    const pass = subroutine(8, (from, to, count, counts, shift, bits, lowWord, highWord) => {
      const low =
        keyWidth === 4
          ? lowWord
          : local(i64.or(i64.extend_i32_u(lowWord), i64.shl(i64.extend_i32_u(highWord), i64.const(32n))));
      const digit = { low, shift, bits };
      this.count(from, count, digit, counts);
      this.#accumulate(counts, bits, to);
      this.scatter(from, count, digit, counts);
    });
    let recur = (): void => {};
    const sort = subroutine(4, (home, spare, count, counts) => {
      const copyHome = (from: Local): void =>
        entries.each(from, count, (at) => entries.copy(i32.add(home, i32.sub(at, from)), at));
      block((done) => {
        when(i32.le_u(count, rankedLength(keyWidth)), () => {
          emitRanking(entries, home, spare, count);
          copyHome(spare);
          done();
        });
        const range = this.range(home, count);
        const { low } = range;
        done(int.eqz(range.varying));
        // Whole numbers and 16-bit floats leave the low bits of their keys clear.
        const lowest = local(this.#narrowed(int.ctz(range.varying)));
        const total = local(i32.sub(this.bitsOf(range), lowest));
        const wanted = local(least(total, i32.add(bitLength(i32.sub(count, 1)), spareBits(keyWidth))));
        const passes = local(divideUp(wanted, least(i32.add(bitLength(count), 1), DIGIT_BITS)));
        const bits = local(divideUp(wanted, passes));
        const ignored = local(i32.sub(total, least(total, i32.mul(passes, bits))));
        const firstShift = local(i32.add(lowest, ignored));

        const [from, to, shift] = [local(home), local(spare), local(firstShift)];
        repeat(passes, () => {
          pass(
            from,
            to,
            count,
            counts,
            shift,
            bits,
            this.#narrowed(low),
            keyWidth === 4 ? 0 : i32.wrap_i64(i64.shr_u(low, i64.const(32n))),
          );
          const sorted = local(to);
          to.set(from);
          from.set(sorted);
          shift.add(bits);
        });
        when(i32.ne(from, home), () => copyHome(from));
        done(i32.eqz(ignored));

        const prefixOf = (at: Int): Code => int.shr_u(int.sub(entries.key(at), low), this.#widened(firstShift));
        const [at, last] = [local(home), local(entries.at(home, i32.sub(count, 1)))];
        loop((again) => {
          done(i32.ge_u(at, last));
          const inOrder = local(int.le_s(entries.key(at), entries.key(at, entries.size)));
          at.add(entries.size);
          again(inOrder);
          const [prefix, start] = [local(prefixOf(at)), local(at)];
          for (const [edge, limit, step] of [
            [start, home, -entries.size],
            [at, last, entries.size],
          ] as const) {
            whileLoop(i32.and(i32.ne(edge, limit), int.eq(prefixOf(i32.add(edge, step)), prefix)), () =>
              edge.add(step),
            );
          }
          const place = mark();
          recur = () =>
            insertAt(place, () => sort(start, spare, i32.add(i32.div_u(i32.sub(at, start), entries.size), 1), counts));
          again();
        });
      });
    });
    recur();
    return sort;
  }

  #narrowed(key: Code): Code<"i32"> {
    return key.type === "i64" ? i32.wrap_i64(key) : (key as Code<"i32">);
  }

  #widened(value: Int): Code | number {
    return this.#entries.keyWidth === 8 ? i64.extend_i32_u(value) : value;
  }

  #eachCounter(
    from: Int,
    count: Int,
    { low, shift, bits }: Digit,
    counts: Int,
    visit: (counter: Local, at: Local, offset: number) => void,
  ): void {
    const entries = this.#entries;
    const { lanes, keyWidth, size } = entries;
    const [lows, base] = [local(lanes.splat(low)), local(i32x4.splat(counts))];
    const mask = local(i32x4.splat(i32.sub(i32.shl(1, bits), 1)));
    // Digits are found four at a time, because x86 is slow to shift a word by a variable.
    const visitFour = (at: Local, before?: (i: number) => void): void => {
      const shifted = entries.keys(at).map((keys) => lanes.shr_u(lanes.sub(keys, lows), shift));
      const counters = local(i32x4.add(base, i32x4.shl(v128.and(truncate(shifted, keyWidth, 4)[0], mask), 2)));
      for (let i = 0; i < 4; i++) {
        before?.(i);
        visit(local(i32x4.extract_lane(counters, i)), at, i * size);
      }
    };
    const rest = local(entries.at(from, i32.and(count, -4)));
    forRange(from, rest, 4 * size, (at) => visitFour(at));
    block((done) => visitFour(rest, (i) => done(i32.eq(i32.and(count, 3), i))));
  }

  /** Replaces each count with `first` plus the counts before it. */
  #accumulate(counts: Local, bits: Int, first: Int): void {
    const before = local(i32x4.splat(first));
    forRange(counts, i32.add(counts, i32.shl(4, bits)), 16, (at) => {
      const own = local(v128.load(at));
      const pairs = local(i32x4.add(own, i64x2.shl(own, 32)));
      const sums = local(i32x4.add(pairs, shuffle(v128.zero, shuffle(pairs, pairs, [1, 1, 1, 1]), [0, 2])));
      v128.store(at, i32x4.add(before, i32x4.sub(sums, own)));
      before.set(i32x4.add(before, shuffle(sums, sums, [3, 3, 3, 3])));
    });
  }
}
