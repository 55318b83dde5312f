// The stages of a transform in place. Lengths reach them only through tables, so a new length compiles nothing.

import type { Int, Local } from "../../backends/wasm/assembler/index.js";
import { block, i32, local, loop, repeat, subroutine, v128, when } from "../../backends/wasm/assembler/index.js";
import type { Floats } from "../../linalg/panels/vectors.js";
import { butterfly } from "./butterflies.js";
import type { Complex } from "./complex.js";
import { Arithmetic, assign, complex, ELEMENT, loadElement, storeElement } from "./complex.js";
import { CODELETS, GREATEST_RADIX } from "./plan.js";
import { STAGE } from "./tables.js";

/**
 * Decimation in frequency twiddles after each butterfly, and takes the natural order to the digit-reversed one.
 * Decimation in time runs the same stages backwards, twiddles before, and takes that order back.
 */
export type Decimation = "frequency" | "time";

/** The bytes of scratch memory that a stage of a prime without a codelet needs. */
export const SPARE_BYTES = GREATEST_RADIX * ELEMENT;

/** Runs `body` at the first leg of each butterfly from `at` up to `end`, with the address of its twiddles. */
function forButterflies(
  floats: Floats,
  radix: Int,
  [at, end, span, table]: Local[],
  body: (twiddles: Local) => void,
): void {
  const others = typeof radix === "number" ? radix - 1 : i32.sub(radix, 1);
  loop((nextBlock) => {
    const [twiddles, blockEnd] = [local(table), local(i32.add(at, span))];
    loop((next) => {
      body(twiddles);
      twiddles.add(i32.mul(others, 2 * floats.width));
      at.add(ELEMENT);
      next(i32.ne(at, blockEnd));
    });
    at.add(i32.mul(others, span));
    nextBlock(i32.ne(at, end));
  });
}

/** The stage whose legs are neighbours, and which has no twiddles. */
function defineInnermost(floats: Floats, radix: number): (at: Int, end: Int) => void {
  return subroutine(2, (at, end) => {
    const math = new Arithmetic(floats);
    loop((next) => {
      butterfly(
        math,
        radix,
        (j) => loadElement(at, j * ELEMENT),
        (k, bin) => storeElement(at, bin, k * ELEMENT),
      );
      at.add(radix * ELEMENT);
      next(i32.ne(at, end));
    });
  });
}

function defineTwiddled(floats: Floats, radix: number, decimation: Decimation): (...args: Int[]) => void {
  return subroutine(4, (at, end, span, table) => {
    const math = new Arithmetic(floats);
    forButterflies(floats, radix, [at, end, span, table], (twiddles) => {
      const legs = [at];
      while (legs.length < radix) legs.push(local(i32.add(legs[legs.length - 1], span)));
      const twiddled = (side: Decimation, j: number, z: Complex): Complex =>
        j > 0 && side === decimation ? math.mul(z, math.broadcast(twiddles, j - 1)) : z;
      butterfly(
        math,
        radix,
        (j) => twiddled("time", j, loadElement(legs[j])),
        (k, bin) => storeElement(legs[k], twiddled("frequency", k, bin)),
      );
    });
  });
}

/**
 * A stage of any odd radix, by decimation in frequency: `oddRadix` with loops. `roots` has the matrix of its
 * cosines and sines, and `spare` takes the sums and differences of the legs.
 */
function defineAnyOdd(floats: Floats): (...args: Int[]) => void {
  return subroutine(7, (at, end, span, table, radix, roots, spare) => {
    const math = new Arithmetic(floats);
    const scalarBytes = 2 * floats.width;
    const spareEnd = local(i32.add(spare, i32.mul(i32.sub(radix, 1), ELEMENT)));
    /** Runs `body` on legs 1 and `radix − 1`, and so on inwards. */
    const forPairs = (body: (low: Local, high: Local) => void): void => {
      const [low, high] = [local(i32.add(at, span)), local(i32.add(at, i32.mul(i32.sub(radix, 1), span)))];
      loop((next) => {
        body(low, high);
        low.add(span);
        high.set(i32.sub(high, span));
        next(i32.lt_u(low, high));
      });
    };
    forButterflies(floats, radix, [at, end, span, table], (twiddles) => {
      const [first, total, pair] = [loadElement(at), loadElement(at), local(spare)];
      forPairs((low, high) => {
        const [a, b] = [loadElement(low), loadElement(high)];
        const sum = math.add(a, b);
        storeElement(pair, sum);
        storeElement(pair, math.sub(a, b), ELEMENT);
        assign(total, math.add(total, sum));
        pair.add(2 * ELEMENT);
      });
      storeElement(at, total);
      const [root, lowTwiddle] = [local(roots), local(twiddles)];
      const highTwiddle = local(i32.add(twiddles, i32.mul(i32.sub(radix, 2), scalarBytes)));
      forPairs((low, high) => {
        const [cosines, sines] = [complex(first.re, first.im), complex(v128.zero, v128.zero)];
        pair.set(spare);
        loop((next) => {
          const { re: cos, im: sin } = math.broadcast(root);
          assign(cosines, math.addScaled(cosines, cos, loadElement(pair)));
          assign(sines, math.addScaled(sines, sin, loadElement(pair, ELEMENT)));
          root.add(scalarBytes);
          pair.add(2 * ELEMENT);
          next(i32.ne(pair, spareEnd));
        });
        storeElement(low, math.mul(math.addTimesI(cosines, sines), math.broadcast(lowTwiddle)));
        storeElement(high, math.mul(math.subTimesI(cosines, sines), math.broadcast(highTwiddle)));
        lowTwiddle.add(scalarBytes);
        highTwiddle.add(-scalarBytes);
      });
    });
  });
}

/**
 * Defines the forward transform of the elements from `at` up to `end`, by the `count` stages that are listed from
 * `stages` on. The stages' own tables are relative to `table`.
 */
export function defineStages(
  floats: Floats,
  decimation: Decimation,
): (at: Int, end: Int, stages: Int, count: Int, table: Int, spare: Int) => void {
  const codelets = CODELETS.map((radix) => ({
    radix,
    innermost: defineInnermost(floats, radix),
    twiddled: defineTwiddled(floats, radix, decimation),
  }));
  // Only Bluestein's algorithm decimates in time, and its sizes have codelets for all their factors.
  const anyOdd = decimation === "frequency" ? defineAnyOdd(floats) : undefined;
  return subroutine(6, (at, end, stage, count, table, spare) => {
    if (decimation === "time") stage.add(i32.mul(i32.sub(count, 1), STAGE.bytes));
    repeat(count, () => {
      const [radix, span] = [local(i32.load(stage, STAGE.radix)), local(i32.load(stage, STAGE.span))];
      const twiddles = local(i32.add(table, i32.load(stage, STAGE.twiddles)));
      block((done) => {
        for (const codelet of codelets) {
          when(i32.eq(radix, codelet.radix), () => {
            when(
              i32.eq(span, ELEMENT),
              () => codelet.innermost(at, end),
              () => codelet.twiddled(at, end, span, twiddles),
            );
            done();
          });
        }
        anyOdd?.(at, end, span, twiddles, radix, i32.add(table, i32.load(stage, STAGE.roots)), spare);
      });
      stage.add(decimation === "time" ? -STAGE.bytes : STAGE.bytes);
    });
  });
}
