// The machine's 128-bit SIMD peak, posing as a library: it does a workload's multiplications and additions in
// registers alone, in the quickest of several loops of 8 to 14 independent accumulators.

import type { Library } from "./library.js";

const UNROLL = 4;
const FLOPS_A_STEP = 8;
/** Calls are short, because optimised code takes over only at the next call. */
const TURNS_A_CALL = 20_000;

const STEPS = [
  (sum: string) => `(f32x4.add (f32x4.mul ${sum} (local.get $a)) (local.get $b))`,
  (sum: string) => `(f32x4.relaxed_madd (local.get $a) (local.get $b) ${sum})`,
];

function loopText(accumulators: number, step: (sum: string) => string): string {
  const each = (line: (name: string, i: number) => string): string =>
    Array.from({ length: accumulators }, (_, i) => line(`$sum${i}`, i)).join("\n");
  return `(module (memory 1) (func (export "run") (param $turns i32) (param $x f32) (param $y f32)
    (local $a v128) (local $b v128) ${each((sum) => `(local ${sum} v128)`)}
    (local.set $a (f32x4.splat (local.get $x)))
    (local.set $b (f32x4.splat (local.get $y)))
    ${each((sum, i) => `(local.set ${sum} (v128.load (i32.const ${16 * i})))`)}
    (loop $turn
      ${each((sum) => `(local.set ${sum} ${step(`(local.get ${sum})`)})`).repeat(UNROLL)}
      (br_if $turn (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    ${each((sum, i) => `(v128.store (i32.const ${16 * i}) (local.get ${sum}))`)}))`;
}

type Loop = (flops: number) => void;

export async function start(): Promise<Library> {
  const wabt = await (await import("wabt")).default();
  const loops: Loop[] = [];
  for (const step of STEPS) {
    for (let accumulators = 8; accumulators <= 14; accumulators++) {
      const text = loopText(accumulators, step);
      const bytes = new Uint8Array(wabt.parseWat("peak", text, { relaxed_simd: true }).toBinary({}).buffer);
      if (!WebAssembly.validate(bytes)) continue; // Node 20 has no relaxed SIMD.
      const run = (await WebAssembly.instantiate(bytes)).instance.exports.run as (...args: number[]) => void;
      loops.push((flops) => {
        const turns = Math.ceil(flops / (FLOPS_A_STEP * UNROLL * accumulators));
        for (let left = turns; left > 0; left -= TURNS_A_CALL) run(Math.min(left, TURNS_A_CALL), 0.5, 0.25);
      });
    }
  }

  const shortest = loops.map(() => Infinity);
  for (let round = 0; round < 20; round++) {
    loops.forEach((loop, i) => {
      const begin = performance.now();
      loop(5e7);
      shortest[i] = Math.min(shortest[i], performance.now() - begin);
    });
  }
  const best = loops[shortest.indexOf(Math.min(...shortest))];

  return ({ flops = 0 }) => [
    { name: "", load: () => ({ read: async () => [], repeat: (calls) => best(flops * calls), dispose() {} }) },
  ];
}
