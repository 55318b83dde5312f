// Fits a Gaussian process to noisy samples of a curve, by the gradient of its marginal likelihood.

import { parseArgs } from "node:util";
import * as sw from "stridewise";
import { cholesky, choleskySolve, solveTriangular } from "stridewise/linalg";

const { values: flags } = parseArgs({ options: { backend: { type: "string", default: "wasm" } } });
const [POINTS, NOISE, STEPS] = [300, 0.2, 60];

await sw.setBackend(flags.backend);
sw.manualSeed(0);

const curve = (x) => x.mul(2).sin().add(x.mul(0.7).cos());
const inputs = sw.uniform(-5, 5, [POINTS, 1]);
const targets = curve(inputs).add(sw.normal(0, NOISE, [POINTS, 1]));

/** The covariances of the curve at the points `a` and `b`, which are columns. */
const kernel = ({ height, width }, a, b) => a.sub(b.T).div(width).square().mul(-0.5).exp().mul(height.square());

/** The parameters are learned as logarithms, which keeps them positive. */
function model(logarithms) {
  const [height, width, noise] = logarithms.exp().unbind(0);
  const factor = cholesky(kernel({ height, width }, inputs, inputs).add(sw.eye(POINTS).mul(noise.square())));
  return { height, width, noise, factor };
}

/** −log p(targets) for each point, less a constant: ½ yᵀK⁻¹y + ½ log det K. */
function loss(logarithms) {
  const { factor } = model(logarithms);
  const whitened = solveTriangular(factor, targets, { upper: false });
  return whitened.square().mean().div(2).add(factor.diagonal().log().mean());
}

const improve = sw.compile((logarithms) => {
  const [value, slope] = sw.valueAndGrad(loss)(logarithms);
  logarithms.sub_(slope, { alpha: 0.5 });
  return value;
});

const logarithms = sw.zeros([3]);
const start = performance.now();
for (let step = 1; step <= STEPS; step++) {
  const value = improve(logarithms);
  if (step % 10 === 0) console.log(`Step ${step}: loss ${(await value.itemAsync()).toFixed(4)}`);
  value.dispose();
}
console.log(`Fitted ${POINTS} points in ${(performance.now() - start).toFixed(0)} ms on ${sw.getBackend()}.`);

const fitted = model(logarithms);
const places = sw.linspace(-4.5, 4.5, 200).unsqueeze(1);
const across = kernel(fitted, inputs, places);
const mean = across.T.mm(choleskySolve(targets, fitted.factor));
const explained = solveTriangular(fitted.factor, across, { upper: false }).square().sum(0);
const deviation = fitted.height.square().sub(explained).sqrt();
const misses = mean.sub(curve(places)).flatten();

const figures = [fitted.noise, misses.square().mean().sqrt(), misses.div(deviation).abs().amax()];
const [noise, error, surprise] = await sw.stack(figures).data();
console.log(`It puts the noise at ${noise.toFixed(3)}, which is truly ${NOISE}.`);
console.log(
  `Its mean is ${error.toFixed(3)} from the curve, and at most ${surprise.toFixed(1)} of its own deviations.`,
);
if (!(Math.abs(noise / NOISE - 1) < 0.15 && error < NOISE / 2 && surprise < 4)) process.exitCode = 1;
await sw.closeBackend(flags.backend);
