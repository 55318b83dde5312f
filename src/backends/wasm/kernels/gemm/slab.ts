// The part of an image that a box of windows reads, copied to a thread's scratch memory: padded with zeros, in the
// type of the sums, and with each dim dealt into phases by its stride. Neighbouring windows then read neighbouring
// cells for every tap, and a slab is about as large as that part of the image, not as its windows.

import type { Window } from "../../../../plugin.js";
import type { Arguments } from "../../arguments.js";
import type { Int, Local } from "../../assembler/index.js";
import { choose, forRange, i32, least, local, repeat, stepped, times, v128, when } from "../../assembler/index.js";
import type { Step } from "../../vector/access.js";
import { resizeMask } from "../../vector/lanes.js";
import { activeMask } from "../../vector/lookup.js";
import type { Sums } from "./sums.js";

/** One dim of a slab. Cell `i` of phase `p` is the image's cell `i·stride + p·dilation`, from the box's corner. */
export interface SlabDim {
  readonly phases: number;
  /** The cells of a phase, and the bytes from one cell and from one phase to the next. */
  readonly length: number;
  readonly pitch: number;
  readonly phasePitch: number;
  /** The byte at which each tap starts. */
  readonly taps: readonly number[];
}

export type SlabValue = `${"phases" | "length" | "pitch" | "phasePitch"}${number}` | "channelPitch";

const gcd = (a: number, b: number): number => (b === 0 ? a : gcd(b, a % b));

/** The slab for a box of windows with these `extents`, whose cells have `width` bytes, and the bytes of one channel. */
export function slabOf(windows: readonly Window[], extents: readonly number[], width: number): [SlabDim[], number] {
  const dims: SlabDim[] = [];
  let pitch = width;
  for (let d = windows.length - 1; d >= 0; d--) {
    const { taps, dilation, stride } = windows[d];
    // Taps this far apart fall on the same phase. Sharing it pays unless they are further apart than the box is long.
    const period = stride / gcd(stride, dilation);
    const shift = (period * dilation) / stride;
    const phases = shift < extents[d] ? Math.min(period, taps) : taps;
    const length = extents[d] + shift * Math.floor((taps - 1) / phases);
    // A row's last vector may pass its end.
    const phasePitch = (dims.length === 0 ? length + 3 : length) * pitch;
    const starts = times(taps, (tap) => (tap % phases) * phasePitch + Math.floor(tap / phases) * shift * pitch);
    dims.unshift({ phases, length, pitch, phasePitch, taps: starts });
    pitch = phases * phasePitch;
  }
  return [dims, pitch];
}

/**
 * Copies all channels of `image` into `slab`, whose padding must be zero already. `corner` has the coordinates of the
 * box's first cell, and `step` says how the image moves from one window of a row to the next.
 */
export function fillSlab(
  sums: Sums,
  args: Arguments<SlabValue>,
  windows: readonly Window[],
  step: Step,
  [image, slab, ...corner]: readonly Local[],
): void {
  const { values } = args;
  const [channels, ...axes] = args.axes[1];
  const last = windows.length - 1;

  const copyRows = (start: Local, target: Local, counts: readonly Int[]): void => {
    const sources = [channels.stride, ...axes.map(({ stride }, d) => i32.mul(stride, windows[d].stride))].map(
      (stride) => local(stride),
    );
    const pitches = [values.channelPitch, ...axes.map((_, d) => values[`pitch${d}`])];
    const stride = sources[last + 1];
    const whole = local(i32.shr_u(i32.sub(counts[last + 1], 1), 2));
    const active = local(i32.sub(counts[last + 1], i32.shl(whole, 2)));
    const mask = resizeMask(activeMask(4, active), 4, 4, sums.width);
    const copy = (d: number, at: Local, to: Local): void => {
      if (d <= last) {
        repeat(counts[d], () => {
          copy(d + 1, local(at), local(to));
          at.add(sources[d]);
          to.add(pitches[d]);
        });
        return;
      }
      repeat(whole, () => {
        for (const [r, cells] of sums.load(1, { at, step, stride }, { lanes: 4 }).entries())
          v128.store(to, cells, 16 * r);
        at.add(i32.shl(stride, 2));
        to.add(4 * sums.width);
      });
      const tail = sums.load(1, { at, step, stride }, { lanes: 4, active });
      for (const [r, cells] of tail.entries()) v128.store(to, v128.and(cells, mask[r]), 16 * r);
    };
    copy(0, start, target);
  };

  const copyPhases = (d: number, from: Local, to: Local, counts: readonly Int[]): void => {
    const { dilation, stride } = windows[d];
    forRange(0, values[`phases${d}`], 1, (phase) => {
      const origin = local(stepped(corner[d], phase, dilation));
      const cellsBefore = (coordinate: Int): Local => {
        const gap = local(i32.sub(coordinate, origin));
        return local(
          choose(i32.gt_s(gap, 0), least(i32.div_u(i32.add(gap, stride - 1), stride), values[`length${d}`]), 0),
        );
      };
      const first = cellsBefore(0);
      const count = local(i32.sub(cellsBefore(axes[d].size), first));
      const source = local(stepped(from, stepped(origin, first, stride), axes[d].stride));
      const target = local(stepped(stepped(to, phase, values[`phasePitch${d}`]), first, values[`pitch${d}`]));
      when(count, () =>
        d < last ? copyPhases(d + 1, source, target, [...counts, count]) : copyRows(source, target, [...counts, count]),
      );
    });
  };
  copyPhases(0, image, slab, [channels.size]);
}
