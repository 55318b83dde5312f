// The transform of one group of rows in scratch memory: the stages, and what real rows and large primes add to them.

import type { Code, Int, Local } from "../../backends/wasm/assembler/index.js";
import { i32, local, repeat, stepped, subroutine, v128 } from "../../backends/wasm/assembler/index.js";
import type { Floats } from "../../linalg/panels/vectors.js";
import { splat } from "../../linalg/panels/vectors.js";
import type { Kind } from "../kinds.js";
import { Arithmetic, complex, ELEMENT, loadElement, storeElement, VECTOR } from "./complex.js";
import type { RowPlan } from "./plan.js";
import { defineStages } from "./stages.js";
import type { HeaderField } from "./tables.js";
import { HEADER, TWIST_HEADER } from "./tables.js";

/** All of a plan that its code depends on. */
export type Method = Pick<RowPlan, "kind" | "isPacked" | "isChirped">;

/** A word of the header of a row's table. */
const fieldOf = (table: Int, field: HeaderField): Code<"i32"> => i32.load(table, 4 * HEADER.indexOf(field));
/** The address of a part of a row's table. */
export const partOf = (table: Int, field: HeaderField): Code<"i32"> => i32.add(table, fieldOf(table, field));

/** Clears the vector at `offset` in each of `count` elements, or with no offset both. */
function clear(first: Int, count: Int, offset?: number): void {
  const at = local(first);
  repeat(count, () => {
    for (const each of offset === undefined ? [0, VECTOR] : [offset]) v128.store(at, v128.zero, each);
    at.add(ELEMENT);
  });
}

/** Defines the product, in place, of `count` elements or their conjugates with a table of scalars. */
function defineProduct(floats: Floats, product: "mul" | "conjMul"): (at: Int, factors: Int, count: Int) => void {
  return subroutine(3, (at, factors, count) => {
    const math = new Arithmetic(floats);
    repeat(count, () => {
      storeElement(at, math[product](loadElement(at), math.broadcast(factors)));
      at.add(ELEMENT);
      factors.add(2 * floats.width);
    });
  });
}

/**
 * Defines the step between the transform of packed samples and their half spectrum, which is the same in both
 * directions: bins `k` and `count − k` give a sum and a difference, and the difference is turned.
 */
function defineUntangling(floats: Floats, kind: Kind): (group: Int, table: Int) => void {
  const { add, sub } = floats.vector;
  const isScrambled = kind === "toHalf";
  return subroutine(2, (group, table) => {
    const math = new Arithmetic(floats);
    const [count, turn] = [local(fieldOf(table, "count")), local(partOf(table, "untangling"))];
    const step = isScrambled ? 4 : ELEMENT;
    const low = local(isScrambled ? partOf(table, "places") : group);
    const high = local(stepped(low, count, step));
    repeat(i32.add(i32.shr_u(count, 1), 1), () => {
      const [lowAt, highAt] = [low, high].map((at) => (isScrambled ? local(i32.add(group, i32.load(at))) : at));
      // A half spectrum has half of each sum. Halving first keeps the greatest floats from overflowing.
      const [a, b] = [lowAt, highAt].map((at) =>
        kind === "toHalf" ? math.addScaled(undefined, math.constant(0.5), loadElement(at)) : loadElement(at),
      );
      const sum = complex(add(a.re, b.re), sub(a.im, b.im));
      const turned = math.mul(complex(sub(a.re, b.re), add(a.im, b.im)), math.broadcast(turn));
      storeElement(highAt, complex(sub(sum.re, turned.re), sub(turned.im, sum.im)));
      storeElement(lowAt, math.add(sum, turned));
      low.add(step);
      high.add(-step);
      turn.add(2 * floats.width);
    });
  });
}

/** Defines the complex transform at the core, of a group that holds only the `given` inputs. */
function defineCore(floats: Floats, isChirped: boolean): (group: Local, table: Local, spare: Local) => void {
  const scramble = defineStages(floats, "frequency");
  const run = (stages: typeof scramble, group: Local, table: Local, spare: Local): void => {
    const end = stepped(group, fieldOf(table, "size"), ELEMENT);
    stages(group, end, partOf(table, "stages"), fieldOf(table, "stageCount"), table, spare);
  };
  const pad = (group: Local, table: Local): void => {
    const given = local(fieldOf(table, "given"));
    clear(stepped(group, given, ELEMENT), i32.sub(fieldOf(table, "size"), given));
  };
  if (!isChirped) {
    return (group, table, spare) => {
      pad(group, table);
      run(scramble, group, table, spare);
    };
  }
  const unscramble = defineStages(floats, "time");
  const [multiply, multiplyConjugates] = [defineProduct(floats, "mul"), defineProduct(floats, "conjMul")];
  return (group, table, spare) => {
    multiply(group, partOf(table, "chirp"), fieldOf(table, "given"));
    pad(group, table);
    run(scramble, group, table, spare);
    // The way back is the forward transform between two conjugations, and a convolution never needs the bins in order.
    multiplyConjugates(group, partOf(table, "spectrum"), fieldOf(table, "size"));
    run(unscramble, group, table, spare);
    multiplyConjugates(group, partOf(table, "chirp"), fieldOf(table, "wanted"));
  };
}

/**
 * Defines the transform of a group as it was loaded. It leaves the results at the table's places, and halved if they are
 * real samples of odd length.
 */
export function defineGroupTransform(
  floats: Floats,
  { kind, isPacked, isChirped }: Method,
): (group: Int, table: Int, spare: Int) => void {
  const core = defineCore(floats, isChirped);
  const untangle = isPacked ? defineUntangling(floats, kind) : undefined;
  return subroutine(3, (group, table, spare) => {
    const elementAt = (field: HeaderField): Int => stepped(group, fieldOf(table, field), ELEMENT);
    const makeReal = (element: Int): void => v128.store(element, v128.zero, VECTOR);
    if (kind === "toHalf" && !isPacked) clear(group, fieldOf(table, "count"), VECTOR);
    if (kind === "fromHalf") {
      makeReal(group);
      if (untangle) {
        makeReal(elementAt("count"));
        untangle(group, table);
      } else {
        // Every other bin also stands for its mirror image, whose real part adds the same again.
        v128.store(group, floats.vector.mul(v128.load(group), splat(floats, 0.5)));
      }
    }
    core(group, table, spare);
    if (kind !== "toHalf") return;
    if (untangle) {
      storeElement(elementAt("size"), loadElement(group));
      untangle(group, table);
      makeReal(elementAt("size"));
    }
    makeReal(group);
  });
}

/** Defines the product of a group, which starts at `row`, with the twiddles of a `twistTable`. */
export function defineTwist(floats: Floats): (group: Int, row: Int, cells: Int, table: Int) => void {
  return subroutine(4, (at, row, cells, table) => {
    const math = new Arithmetic(floats);
    const [period, coarseAt, fineAt] = TWIST_HEADER.map((_, i) => local(i32.load(table, 4 * i)));
    const rowBytes = local(i32.mul(cells, 2 * floats.width));
    const coarse = local(stepped(i32.add(table, coarseAt), i32.div_u(row, period), rowBytes));
    const fine = local(stepped(i32.add(table, fineAt), i32.rem_u(row, period), rowBytes));
    repeat(cells, () => {
      storeElement(at, math.mul(loadElement(at), math.mul(loadElement(fine), math.broadcast(coarse))));
      at.add(ELEMENT);
      fine.add(ELEMENT);
      coarse.add(2 * floats.width);
    });
  });
}
