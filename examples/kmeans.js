// Scatters points round hidden centres, and finds those centres again by k-means.

import { parseArgs } from "node:util";
import * as sw from "stridewise";

const { values: flags } = parseArgs({ options: { backend: { type: "string", default: "wasm" } } });
const [POINTS, DIMS, CLUSTERS] = [200_000, 32, 24];

await sw.setBackend(flags.backend);
sw.manualSeed(0);

const hidden = sw.randn([CLUSTERS, DIMS]).mul_(3);
const points = hidden.indexSelect(0, sw.randint(0, CLUSTERS, [POINTS])).add_(sw.randn([POINTS, DIMS]));

/** The squared distance of each row of `x` from each centre, as |x|² − 2 x·c + |c|²: one matrix product. */
function distances(x, centres) {
  const partial = centres.square().sum(1).addmm(x, centres.T, { alpha: -2 });
  return partial.add_(x.square().sum(1, { keepdim: true })).relu_();
}

/** Greedy k-means++: draws some points far from the centres so far, and takes the one that helps most. */
function seed(sample) {
  const centres = sample.narrow(0, 0, CLUSTERS).clone();
  const nearest = distances(sample, centres.narrow(0, 0, 1));
  for (const centre of centres.split(1).slice(1)) {
    sw.scope(() => {
      const candidates = sample.indexSelect(0, nearest.flatten().multinomial(48, { replacement: true }));
      const outcomes = distances(sample, candidates).minimum(nearest);
      const best = outcomes.sum(0).argmin(0, { keepdim: true });
      centre.copy_(candidates.indexSelect(0, best));
      nearest.copy_(outcomes.indexSelect(1, best));
    });
  }
  return centres;
}

/** Moves each centre to the mean of the points nearest to it. Gives their mean squared distance before the move. */
const improve = sw.compile((centres) => {
  const { values: nearest, indices: labels } = distances(points, centres).min(1);
  const sums = sw.zerosLike(centres).indexAdd_(0, labels, points);
  const counts = sw.zeros([CLUSTERS]).scatterAdd_(0, labels, 1).unsqueeze(1);
  centres.copy_(sw.where(counts.gt(0), sums.div(counts), centres));
  return nearest.mean();
});

const start = performance.now();
const centres = sw.scope(() => seed(points.slice("::50")));
for (let round = 1, before = Infinity; round <= 100; round++) {
  const spread = await improve(centres).itemAsync();
  console.log(`Round ${round}: mean squared distance ${spread.toFixed(3)}`);
  if (before - spread < 1e-5 * spread) break;
  before = spread;
}
console.log(`Clustered ${POINTS} points in ${(performance.now() - start).toFixed(0)} ms on ${sw.getBackend()}.`);

// The mean of a cluster's own points is about this far from its centre, so no method can do much better.
const noise = Math.sqrt((DIMS * CLUSTERS) / POINTS);
const miss = await hidden.unsqueeze(1).sub(centres).norm(2).amin(1).amax().itemAsync();
console.log(`Each hidden centre is within ${miss.toFixed(3)} of one found; noise accounts for ${noise.toFixed(3)}.`);
if (!(miss < 2 * noise)) process.exitCode = 1;
await sw.closeBackend(flags.backend);
