// Finds the first few of a row without sorting it. Deal the keys into twice as many groups as are wanted: the
// k-th of the groups' minima has k keys at or below it, and seldom many more. Only those are sorted.

import type { Int, Local } from "../../assembler/index.js";
import { choose, forRange, i8x16, i32, local, stepped, times, v128, whileLoop } from "../../assembler/index.js";
import { narrow } from "../../vector/lanes.js";
import type { Entries } from "./entries.js";

/** Selection pays for a row this many times as long as what is wanted of it. */
export const SELECTION_RATIO = 8;

/** A row, and the room in which to select from it. */
export interface Selection {
  /** Where the entries go, and as many spare ones. */
  readonly home: Local;
  readonly spare: Local;
  readonly row: Local;
  readonly length: Local;
  readonly wanted: Local;
  /** The row is taken in windows of this many elements. The last has up to twice as many. */
  readonly window: Int;
}

/** Leaves the `wanted` first entries of a row, sorted, at `home`. */
export function emitSelection(
  entries: Entries,
  selection: Selection,
  sort: (entries: Int, spare: Int, count: Int) => void,
): void {
  const { home, spare: keys, row, length, wanted, window } = selection;
  const { int, lanes, keyWidth, size } = entries;
  const strip = 4 * keyWidth;
  const keysAt = (at: Int, offset = 0): Local<"v128">[] =>
    times(strip / 16, (r) => local(v128.load(at, offset + 16 * r)));
  const groups = local(i32.and(i32.add(i32.shl(wanted, 1), 3), -4));
  const [first, next] = [local(0), local(home)];

  whileLoop(i32.lt_u(first, length), () => {
    const left = local(i32.sub(length, first));
    const count = local(choose(i32.lt_u(left, i32.shl(window, 1)), left, window));
    const end = local(keys);
    entries.eachKeys(row, first, count, (vector) => {
      for (const [r, register] of vector.entries()) v128.store(end, register, 16 * r);
      end.add(strip);
    });

    forRange(0, groups, 4, (group) => {
      const start = local(stepped(keys, group, keyWidth));
      const minima = keysAt(start);
      forRange(start, stepped(keys, i32.sub(count, 3), keyWidth), local(i32.mul(groups, keyWidth)), (at) => {
        for (const [r, key] of keysAt(at).entries()) minima[r].set(entries.min(minima[r], key));
      });
      entries.put(entries.at(next, group), minima, v128.zero);
    });
    sort(next, entries.at(next, groups), groups);
    const bound = local(entries.loadSplat(entries.at(next, i32.sub(wanted, 1))));

    forRange(0, count, 16, (index) => {
      const at = local(stepped(keys, index, keyWidth));
      const above = times(4, (i) => keysAt(at, i * strip).map((key) => lanes.gt_s(key, bound))).flat();
      const passed = local(i32.xor(i8x16.bitmask(narrow(above, keyWidth, 1)[0]), 0xffff));
      whileLoop(passed, () => {
        const position = local(i32.add(index, i32.ctz(passed)));
        int.store(next, int.load(stepped(keys, position, keyWidth)));
        i32.store(next, i32.add(first, position), keyWidth);
        next.add(choose(i32.lt_u(position, count), size, 0));
        passed.set(i32.and(passed, i32.sub(passed, 1)));
      });
    });
    sort(home, keys, i32.div_u(i32.sub(next, home), size));
    next.set(entries.at(home, wanted));
    first.add(count);
  });
}
