// The reduction kernel. The outputs are cut into tiles, and the cells that each folds into blocks. A chunk takes
// a tile through a series of blocks, and merges their states in a cascade, so that rounding errors grow as log n.

import type { ReduceProgram } from "../../../../plugin.js";
import type { Arguments } from "../../arguments.js";
import { choose, forRange, i32, least, local, repeat, stepped, times, when } from "../../assembler/index.js";
import type { Share } from "../../runtime.js";
import type { Step } from "../../vector/access.js";
import { Emitter, runsOf } from "../../vector/emitter.js";
import type { Extent } from "../boxes.js";
import { enterBox, forCells, movedTo, walkAlong } from "../boxes.js";
import type { State } from "../states.js";
import { StateVariable } from "../states.js";
import { methodsOf } from "./accumulator.js";
import type { Outputs } from "./block.js";
import { BlockFolder } from "./block.js";

/** What the code depends on, beyond the program. The job's dims are the outer ones, the inner ones, and the parts. */
export interface Form {
  readonly outerRank: number;
  readonly innerRank: number;
  readonly widths: readonly number[];
  /** How each cursor moves along the first outer dim. */
  readonly steps: readonly Step[];
  /** How each moves along the first inner dim, if that is where the lanes run. */
  readonly lineSteps: readonly Step[] | undefined;
  readonly isScouted: boolean;
  readonly lanes: number;
  readonly unroll: number;
}

/** `levelBytes` is the room for a tile's states at one level of the cascade. */
type Value = Extent | "blocks" | "blocksPerPart" | "levelBytes";

export function emitReduce(program: ReduceProgram, form: Form, args: Arguments<Value>, share: Share): void {
  const { outerRank, innerRank, widths, lineSteps } = form;
  const { blocks, blocksPerPart, levelBytes } = args.values;
  const emitter = new Emitter(program, args);
  const { accumulator, scout } = methodsOf(program);
  const folder = new BlockFolder(emitter, args, accumulator, form.unroll);
  const starts = args.starts();
  const columns = runsOf(starts, form.steps, args.strides(0), widths);
  const lines = lineSteps && {
    runs: runsOf(starts, lineSteps, args.strides(outerRank), widths),
    lanes: form.lanes,
    scout: form.isScouted ? scout : undefined,
  };
  const outerDims = times(outerRank, (d) => d);
  const innerDims = times(innerRank, (d) => outerRank + d);

  forRange(share.begin, share.end, 1, (chunk) => {
    const part = local(chunk);
    const origin = args.starts();
    const tile = enterBox(args, origin, outerDims, part);
    const first = local(i32.mul(part, blocksPerPart));
    const count = local(least(blocksPerPart, i32.sub(blocks, first)));
    const partStrides = args.strides(outerRank + innerRank);
    const corner = tile.at.map((at, c) => local(stepped(at, part, partStrides[c])));

    forRange(0, count, 1, (index) => {
      const block = enterBox(args, corner, innerDims, local(i32.add(first, index)));
      // The cascade is a binary counter: a state waits for each set bit of `index`, and carrying is merging.
      const isLast = local(i32.eq(i32.add(index, 1), count));
      const waiting = local(i32.popcnt(index));
      const carries = local(choose(isLast, waiting, i32.ctz(i32.add(index, 1))));
      const top = local(stepped(share.scratch, waiting, levelBytes));

      const settle = (folded: State, outputs: Outputs): void => {
        const { lanes } = outputs;
        const state = new StateVariable(folded);
        const place = local(top);
        repeat(carries, () => {
          place.set(i32.sub(place, levelBytes));
          state.set(emitter.evaluate(program.fold.merge, { lanes, left: state.saved(place), right: state.value }));
        });
        when(
          isLast,
          () => emitter.store(program.finish, { ...outputs, left: state.value }),
          () => state.save(place),
        );
        top.add(state.bytes);
      };

      forCells(args, { at: block.at, sides: tile.sides.slice(1) }, (start) => {
        const walk = walkAlong(movedTo(columns, start), tile.sides[0].size);
        const foldStrip = (lanes: number, active?: Outputs["active"]): void =>
          walk.take(lanes, (at) => {
            const runs = movedTo(columns, at);
            const outputs = { lanes, active, runs };
            const { sides } = block;
            settle(lines ? folder.along(outputs, sides, lines) : folder.across(outputs, sides), outputs);
          });
        if (!lines) walk.whileAtLeast(form.lanes, () => foldStrip(form.lanes));
        walk.whileAtLeast(1, () => foldStrip(4, local(least(walk.left, 4))));
      });
    });
  });
}
