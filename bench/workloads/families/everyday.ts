// The everyday functions: special functions, ranks and bins, grouped reductions, and work on sampled signals.

import type { InputSpec, Task } from "../workload.js";

export function everyday(rows: number, columns: number): Task[] {
  const shape = [rows, columns];
  const cells = rows * columns;
  const line = [cells];
  const knots: InputSpec = { shape: [columns], sorted: true };
  const positive: InputSpec = { shape, range: [0.01, 20] };
  const indices = (shape: number[], bound: number): InputSpec => ({ shape, dtype: "int32", range: [0, bound] });
  return [
    {
      name: "erfc",
      inputs: [{ shape, range: [-3, 3] }],
      stridewise: (sw, x) => sw.erfc(x),
      jax: (np, x) => np.lax.erfc(x),
    },
    { name: "erfinv", inputs: [shape], stridewise: (sw, x) => sw.erfinv(x) },
    { name: "lgamma", inputs: [positive], stridewise: (sw, x) => sw.lgamma(x) },
    { name: "digamma", inputs: [positive], stridewise: (sw, x) => sw.digamma(x) },
    {
      name: "sinc",
      inputs: [positive],
      stridewise: (sw, x) => sw.sinc(x),
      jax: (np, x) => np.sinc(x),
      numpy: (np, x) => np.sinc(x),
    },
    {
      name: "copysign",
      inputs: [shape, shape],
      stridewise: (sw, a, b) => sw.copysign(a, b),
      jax: (np, a, b) => np.copysign(a, b),
      numpy: (np, a, b) => np.copysign(a, b),
    },
    {
      name: "fmax",
      inputs: [shape, shape],
      stridewise: (sw, a, b) => sw.fmax(a, b),
      jax: (np, a, b) => np.fmax(a, b),
      numpy: (np, a, b) => np.fmax(a, b),
    },
    {
      name: "nanmean",
      inputs: [shape],
      stridewise: (sw, x) => sw.nanmean(x, 1),
      jax: (np, x) => np.nanmean(x, 1),
      numpy: (np, x) => np.nanmean(x, 1),
    },
    {
      name: "countNonzero",
      inputs: [shape],
      stridewise: (sw, x) => sw.countNonzero(x, 1),
      jax: (np, x) => np.countNonzero(x, 1),
      numpy: (np, x) => np.count_nonzero(x, 1),
    },
    {
      name: "quantile of rows",
      inputs: [shape],
      stridewise: (sw, x) => sw.quantile(x, 0.3, 1),
      numpy: (np, x) => np.quantile(x, 0.3, 1),
    },
    {
      name: "quantile of all",
      inputs: [shape],
      stridewise: (sw, x) => sw.quantile(x, 0.3),
      numpy: (np, x) => np.quantile(x, 0.3),
    },
    {
      name: "kthvalue",
      inputs: [shape],
      compare: "equal",
      stridewise: { "in a scope": (sw, x) => sw.kthvalue(x, columns >> 2).values },
      jax: (np, x) => np.sort(x, 1).slice([], (columns >> 2) - 1),
      numpy(np, x) {
        using parted = np.partition(x, (columns >> 2) - 1, 1);
        return np.take(parted, [(columns >> 2) - 1], 1);
      },
    },
    {
      name: "searchsorted",
      inputs: [knots, line],
      compare: "equal",
      stridewise: (sw, sorted, x) => sw.searchsorted(sorted, x),
      tfjs: (tf, sorted, x) => tf.searchSorted(sorted, x),
      numpy: (np, sorted, x) => np.searchsorted(sorted, x),
    },
    {
      name: "isin",
      inputs: [indices(line, 4 * columns), indices([columns], 4 * columns)],
      compare: "equal",
      stridewise: (sw, x, set) => sw.isin(x, set),
      jax: (np, x, set) => np.isin(x, set),
      numpy: (np, x, set) => np.isin(x, set),
    },
    {
      name: "histogram",
      inputs: [line],
      stridewise: { "in a scope": (sw, x) => sw.histogram(x, { bins: 16, range: [-1, 1] }).hist },
      numpy(np, x) {
        const [counts, edges] = np.histogram(x, 16, [-1, 1]);
        edges.dispose();
        return counts;
      },
    },
    { name: "cummax", inputs: [shape], stridewise: { "in a scope": (sw, x) => sw.cummax(x, 1).values } },
    { name: "logcumsumexp", inputs: [shape], stridewise: (sw, x) => sw.logcumsumexp(x, 1) },
    {
      name: "take",
      inputs: [line, indices(line, cells)],
      stridewise: (sw, x, index) => sw.take(x, index),
      tfjs: (tf, x, index) => tf.gather(x, index),
      jax: (np, x, index) => np.take(x, index),
      onnx: (g, x, index) => g.node("Gather", [x, index]),
    },
    {
      name: "grouped maximum",
      inputs: [[columns], indices(line, columns), line],
      stridewise: (sw, x, index, src) => sw.scatterReduce(x, 0, index, src, "amax"),
      onnx: (g, x, index, src) => g.node("ScatterElements", [x, index, src], { reduction: "max" }),
    },
    {
      name: "diff",
      inputs: [shape],
      stridewise: (sw, x) => sw.diff(x),
      jax: (np, x) => np.diff(x),
      numpy: (np, x) => np.diff(x),
    },
    {
      name: "trapezoid",
      inputs: [shape],
      stridewise: (sw, x) => sw.trapezoid(x),
      jax: (np, x) => np.trapezoid(x),
      numpy: (np, x) => np.trapezoid(x),
    },
    {
      name: "interp",
      inputs: [line, knots, [columns]],
      stridewise: (sw, x, xp, fp) => sw.interp(x, xp, fp),
      numpy: (np, x, xp, fp) => np.interp(x, xp, fp),
    },
    {
      name: "convolve with 15 taps",
      inputs: [line, [15]],
      stridewise: (sw, x, taps) => sw.convolve(x, taps),
      jax: (np, x, taps) => np.convolve(x, taps),
      numpy: (np, x, taps) => np.convolve(x, taps),
    },
    {
      name: "cov",
      inputs: [shape],
      stridewise: (sw, x) => sw.cov(x),
      jax: (np, x) => np.cov(x),
      numpy: (np, x) => np.cov(x),
    },
    {
      name: "kron with 2×2",
      inputs: [[2, 2], shape],
      stridewise: (sw, a, b) => sw.kron(a, b),
      numpy: (np, a, b) => np.kron(a, b),
    },
    {
      name: "cdist against 16 rows",
      inputs: [shape, [16, columns]],
      stridewise: (sw, a, b) => sw.cdist(a, b),
      // From differences, as ours promises.
      tfjs: (tf, a, b) => tf.tidy(() => tf.sqrt(tf.sum(tf.squaredDifference(tf.expandDims(a, 1), b), 2))),
      jax: (np, a, b) => np.sqrt(np.sum(np.square(np.expandDims(a, 1).sub(b)), 2)),
    },
  ];
}
