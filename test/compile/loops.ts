// Random programs on tensors of one shape, whose kernels can share a loop: maps, row reductions, and writes in place
// through views that may or may not be in step. Compiled, they must do what they do eagerly on the same backend.

import fc from "fast-check";
import { expect } from "vitest";
import type * as Library from "../../src/index.js";

type Tensor = Library.Tensor;
type Pick = (count: number) => number;
type Step = (x: Tensor, y: Tensor, pick: Pick, sw: typeof Library) => Tensor;

const KEEP = { keepdim: true };
const NARROW = ["float16", "bfloat16", "int8", "uint8"] as const;
const lineOf = (pick: Pick) => (pick(4) === 0 ? 0 : 1);

/** These are exact on small whole numbers, in any order of summing, so the results must be equal. */
const STEPS: Step[] = [
  (x, y) => x.add(y),
  (x, y) => x.mul(y).clamp(-9, 9),
  (x, y) => x.where(x.gt(y), 1),
  (x, _, pick) => x.abs().astype(NARROW[pick(4)]),
  (x, y) => x.gt(y),
  (x) => x.astype("int32").mul(2).sub(1),
  (x, y) => x.sub(y.select(0, 0)),
  (x, y, pick) => x.add(y.flip(pick(2))),
  (x, y, pick) => x.add(y.roll(1 + pick(2), pick(2))),
  (x) => x.T.contiguous().T,
  (x, y) => x.flatten().add(y.flatten()).view(x.shape),
  (x, y, _, sw) => x.add(sw.arange(x.size(1)).remainder(3)).maximum(y),
  (x, y, pick, sw) =>
    sw
      .stack([x.add(y), x.sub(y)], pick(3))
      .amax(-1, KEEP)
      .amin()
      .add(x),
  (x, y, pick) => x.sub(y.amax(lineOf(pick), KEEP)),
  (x, y, pick) => x.add(y.sum(lineOf(pick), KEEP).remainder(7)),
  (x, y) => x.sub(x.amin(1, KEEP)).mul(y).sum(1, KEEP).clamp(-9, 9).expand(x.shape),
  (x, y) => x.add(x.gt(y).any(1, KEEP)).sub(y.sum(1, KEEP).gt(x.sum(1, KEEP)).astype("int32")),
];

const WRITES: Step[] = [
  (x, y) => x.add_(y).clamp_(-20, 20),
  (x, y) => x.mul_(-1).add_(y.sign()),
  (x, y) => x.copy_(y),
  (x, y) => x.copy_(y.flip(1)),
  (x, _, pick) => x.fill_(pick(3)),
  (x, y) => x.sub_(y.amax(1, KEEP)),
  (x, y) => {
    x.select(1, 0).add_(y.amin(1));
    return x;
  },
  (x, y) => {
    x.slice("1:").copy_(y.slice(":-1"));
    return x;
  },
];

function functionOf(sw: typeof Library, steps: number[][]) {
  return (...args: Tensor[]) => {
    const pool = [...args];
    for (const numbers of steps) {
      let next = 0;
      const pick = (count) => numbers[next++ % numbers.length] % count;
      const recent = () => pool[pool.length - 1 - Math.min(pick(pool.length), pick(pool.length))];
      const [x, y] = [recent(), recent()].map((each) => (each.dtype === "float32" ? each : each.astype("float32")));
      const writes = pick(3) === 0 && !x.strides.includes(0);
      pool.push((writes ? WRITES[pick(WRITES.length)] : STEPS[pick(STEPS.length)])(x, y, pick, sw));
    }
    return pool.slice(args.length).filter((_, i) => i === steps.length - 1 || steps[i][9] % 3 === 0);
  };
}

const programs = fc.array(fc.array(fc.nat(999), { minLength: 10, maxLength: 10 }), {
  minLength: 2,
  maxLength: 8,
  size: "max",
});

/** Runs `runs` programs on the current backend of `sw`, which is the source or the build, over tensors of one of `shapes`. */
export async function expectLoopsAsEager(sw: typeof Library, runs: number, shapes: [number, number][]) {
  const setting = fc.record({ shape: fc.constantFrom(...shapes), aliased: fc.boolean(), offset: fc.nat(1) });
  const property = fc.asyncProperty(
    fc.noBias(programs),
    fc.noBias(setting),
    async (steps, { shape, aliased, offset }) => {
      const [rows, length] = shape;
      const fn = functionOf(sw, steps);
      using compiled = sw.compile(fn);
      const [eager, fused] = [fn, compiled].map((run) => {
        const bases = [1, 2, 3].map((step) => {
          const values = Float32Array.from({ length: (rows + 1) * length }, (_, i) => ((i * i + step * i) % 11) - 5);
          return sw.tensor(values, { shape: [rows + 1, length] });
        });
        const args = [bases[0], bases[aliased ? 0 : 1], bases[2]].map((base, i) =>
          base.narrow(0, i === 1 ? offset : 0, rows),
        );
        return [...run(...args), ...bases];
      });
      for (const [i, expected] of eager.entries()) {
        const [got, want] = await Promise.all([fused[i], expected].map((x) => x.astype("float32").data()));
        expect(
          got.findIndex((value, cell) => value !== want[cell]),
          `the first wrong cell of tensor ${i}`,
        ).toBe(-1);
      }
      for (const x of [...eager, ...fused]) x.dispose();
    },
  );
  await fc.assert(property, { seed: Number(process.env.SEED ?? 3), numRuns: runs * Number(process.env.RUNS ?? 1) });
}
