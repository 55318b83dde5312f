// The engine for QR on `webgpu`, and its kernel: unblocked Householder QR of a few columns, in one workgroup.

import type { View } from "../../../extend/view.js";
import type { GpuSteps } from "../../../extend/webgpu.js";
import type { Engine } from "../engine.js";
import { PANEL_COLUMNS } from "../engine.js";
import { rangeOf } from "../scaling.js";

/** Taller panels are better left to products, which use the whole device. */
const MOST_PANEL_ROWS = 4096;

/**
 * Each thread keeps to its own rows, so only sums and the reflector's head pass between them. Step `j` finds the dot
 * products of column `j`'s tail with all columns at once. Those before it are reflectors by then, and give `T`.
 */
const BODY = /* wgsl */ `
  let rows = a_shape[0];
  let columns = a_shape[1];
  for (var j = 0u; j < columns; j++) {
    let first = select(thread, thread + THREADS, thread <= j);
    var sums = array<f32, COLUMNS>();
    for (var i = first; i < rows; i += THREADS) {
      let x = get_a(group, i, j);
      for (var c = 0u; c < columns; c++) { sums[c] += x * cellOf(group, i, c, j); }
    }
    for (var c = 0u; c < columns; c++) {
      parts[thread][c] = sums[c];
      if (thread == j) { heads[c] = cellOf(group, j, c, j); }
    }
    workgroupBarrier();
    if (thread < columns) {
      var sum = 0.0;
      for (var other = 0u; other < THREADS; other++) { sum += parts[other][thread]; }
      tails[thread] = sum;
    }
    workgroupBarrier();

    let alpha = heads[j];
    var beta = alpha;
    var tau = 0.0;
    var tailFactor = 0.0;
    if (!(tails[j] <= NEGLIGIBLE)) {
      beta = select(-1.0, 1.0, alpha < 0) * sqrt(alpha * alpha + tails[j]);
      tau = (beta - alpha) / beta;
      tailFactor = 1 / (alpha - beta);
    }
    var weights = array<f32, COLUMNS>();
    for (var c = 0u; c < columns; c++) { weights[c] = -tau * (heads[c] + tailFactor * tails[c]); }
    for (var i = select(first, j, thread == j); i < rows; i += THREADS) {
      let cell = select(tailFactor * get_a(group, i, j), 1.0, i == j);
      set_v(group, i, j, cell);
      set_a(group, i, j, select(0.0, beta, i == j));
      for (var c = j + 1; c < columns; c++) { set_a(group, i, c, get_a(group, i, c) + weights[c] * cell); }
    }
    // The new column of T is −τ·T·Vᵀ·v.
    if (thread <= j) {
      var sum = select(0.0, tau, thread == j);
      for (var c = thread; c < j; c++) { sum += get_t(group, thread, c) * weights[c]; }
      set_t(group, thread, j, sum);
    }
    workgroupBarrier();
  }`;

function declarationsFor(threads: number): string {
  return /* wgsl */ `
    const THREADS = ${threads}u;
    const COLUMNS = ${PANEL_COLUMNS}u;
    const NEGLIGIBLE = ${rangeOf("float32").negligible}f;
    var<workgroup> parts: array<array<f32, COLUMNS + 1>, THREADS>;
    var<workgroup> heads: array<f32, COLUMNS>;
    var<workgroup> tails: array<f32, COLUMNS>;
    fn cellOf(item: u32, i: u32, c: u32, done: u32) -> f32 {
      if (c < done) { return get_v(item, i, c); }
      return get_a(item, i, c);
    }`;
}

/** The engine for the steps of `webgpu`. */
export function gpuEngine(steps: GpuSteps): Engine {
  function factor(a: View, v: View, t: View): void {
    const [rows, columns] = a.shape;
    const threads = rows <= 64 ? PANEL_COLUMNS : 128;
    const [declarations, cost] = [declarationsFor(threads), 20 * (rows + threads) * columns ** 2];
    steps.dispatch({ body: BODY, declarations, outputs: { a, v, t }, groups: a.items, threads, cost });
  }
  return { steps, pitchOf: (rows) => rows, panels: { mostRows: MOST_PANEL_ROWS, factor } };
}
