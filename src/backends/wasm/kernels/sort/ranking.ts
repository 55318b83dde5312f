// Sorts a few entries by counting, for each, those that belong before it. That is quadratic, but it has
// no branch to mispredict, and it ranks four entries at once.

import type { Local, V128 } from "../../assembler/index.js";
import { block, forRange, i32, i32x4, local, v128 } from "../../assembler/index.js";
import { laneNumbers, narrow } from "../../vector/lanes.js";
import type { Entries } from "./entries.js";

/** Copies `count` entries at `from` to `to`, in stable order. */
export function emitRanking(entries: Entries, from: Local, to: Local, count: Local): void {
  const { lanes, keyWidth, size } = entries;
  forRange(0, count, 4, (first) => {
    const group = local(entries.at(from, first));
    const keys = entries.keys(group);
    const left = local(i32.sub(count, first));
    // A comparison that holds gives −1.
    const compare = (test: (own: V128) => V128): V128 => narrow(keys.map(test), keyWidth, 4)[0];
    const ranks = local(i32x4.splat(first));

    entries.each(
      from,
      first,
      (at, offset) => {
        const earlier = local(entries.loadSplat(at, offset));
        ranks.set(
          i32x4.add(
            ranks,
            compare((own) => lanes.gt_s(earlier, own)),
          ),
        );
      },
      4,
    );
    entries.each(
      group,
      left,
      (at, offset) => {
        const later = local(entries.loadSplat(at, offset));
        ranks.set(
          i32x4.sub(
            ranks,
            compare((own) => lanes.gt_s(own, later)),
          ),
        );
      },
      4,
    );
    // That leaves ties within the group.
    for (let i = 0; i < 3; i++) {
      const member = local(entries.loadSplat(group, i * size));
      const follows = i32x4.gt_s(laneNumbers(-i), v128.zero);
      ranks.set(
        i32x4.sub(
          ranks,
          v128.and(
            follows,
            compare((own) => lanes.eq(own, member)),
          ),
        ),
      );
    }

    block((done) => {
      for (let i = 0; i < 4; i++) {
        if (i > 0) done(i32.eq(left, i));
        entries.copy(entries.at(to, i32x4.extract_lane(ranks, i)), group, i * size);
      }
    });
  });
}
