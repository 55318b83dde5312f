// The panels of `webgpu`. They divide and take roots with the backend's own correctly rounded functions, since a driver's
// `x / x` need not be 1, and a singular matrix would then pass for a regular one.

import type { View } from "../../extend/view.js";
import type { GpuPass, GpuSteps } from "../../extend/webgpu.js";
import type { Panels } from "./blocked.js";

const SIDE = 32;
const THREADS = 64;
const LARGEST_TEAM = 256;

/** A thread for each column of each item of `x`, which knows them as `j` and `item`. */
function byColumns(x: View, body: string, instructions: number): Omit<GpuPass, "outputs"> {
  return {
    body: `let item = (${THREADS} * group + thread) / x_shape[1];
      let j = (${THREADS} * group + thread) % x_shape[1];
      if (item >= x_items) { return; }
      ${body}`,
    threads: THREADS,
    groups: Math.ceil((x.items * x.shape[1]) / THREADS),
    cost: THREADS * instructions,
  };
}

/**
 * A `team` of threads for each item of `a`, so that small matrices share a workgroup. Each `member` takes every `team`th
 * row, up to `m`. A team without an item has no rows, but must still reach every barrier.
 */
function byTeams(gpu: GpuSteps, a: View, body: string, integers = {}): Omit<GpuPass, "outputs"> {
  const [m, n] = a.shape;
  const most = 2 ** Math.floor(Math.log2(Math.min(LARGEST_TEAM, gpu.limits.threads)));
  const team = Math.min(most, 2 ** Math.ceil(Math.log2(m)));
  const threads = team > THREADS ? most : THREADS;
  return {
    body: `let item = (${threads} * group + thread) / team;
      let member = thread % team;
      let m = select(0u, a_shape[0], item < a_items);
      ${body}`,
    integers: { team, ...integers },
    threads,
    groups: Math.ceil((a.items * team) / threads),
    cost: threads * Math.ceil(m / team) * Math.min(m, n) * (100 + 10 * n),
  };
}

const substitution = (unitriangular: boolean): string => `
  var solved = array<f32, ${SIDE}>();
  for (var i = 0u; i < x_shape[0]; i++) {
    var known = 0.0;
    for (var p = 0u; p < i; p++) { known += get_a(item, i, p) * solved[p]; }
    var cell = get_x(item, i, j) - known;
    ${unitriangular ? "" : "let pivot = get_a(item, i, i); if (is_zero(pivot)) { raise(1); } cell = div_f32(cell, pivot);"}
    solved[i] = cell;
    set_x(item, i, j, cell);
  }`;

// A driver may assume that there is no NaN, so these tests look at the bits.
const TESTS = `
  fn is_zero(x: f32) -> bool { return (bitcast<u32>(x) & 0x7f800000u) == 0u; }
  fn is_positive(x: f32) -> bool { return bitcast<u32>(x) - 0x800000u <= 0x7f000000u; }`;

/** Each row has a thread, and each column takes the products of those before it. */
const CHOLESKY = `
  for (var j = 0u; j < a_shape[0]; j++) {
    let is_due = member >= j && member < m;
    var cell = 0.0;
    if (is_due) {
      for (var p = 0u; p < j; p++) { cell += get_a(item, member, p) * get_a(item, j, p); }
      cell = get_a(item, member, j) - cell;
      if (member == j) {
        if (!is_positive(cell)) { raise(1); }
        set_a(item, j, j, sqrt_f32(cell));
      }
    }
    storageBarrier();
    if (is_due && member > j) { set_a(item, member, j, div_f32(cell, get_a(item, j, j))); }
    storageBarrier();
  }
  for (var i = 0u; i < m; i++) {
    for (var j = i + 1 + member; j < a_shape[1]; j += team) { set_a(item, i, j, 0.0); }
  }`;

/** A candidate for the pivot is the bits of its size, and its row. */
const CANDIDATES = `var<workgroup> candidates: array<vec2u, ${LARGEST_TEAM}>;
  fn better(a: vec2u, b: vec2u) -> vec2u { return select(a, b, b.x > a.x || (b.x == a.x && b.y < a.y)); }`;

const elimination = (refusesSingular: boolean): string => `
  let n = a_shape[1];
  for (var j = 0u; j < n; j++) {
    var best = vec2u(0, j);
    for (var i = j + member; i < m; i += team) { best = better(best, vec2u(bitcast<u32>(get_a(item, i, j)) << 1, i)); }
    candidates[thread] = best;
    for (var half = team / 2; half > 0; half /= 2) {
      workgroupBarrier();
      if (member < half) { candidates[thread] = better(candidates[thread], candidates[thread + half]); }
    }
    workgroupBarrier();
    storageBarrier();
    let chosen = candidates[thread - member].y;
    if (member < min(m, n)) {
      let held = get_a(item, j, member);
      set_a(item, j, member, get_a(item, chosen, member));
      set_a(item, chosen, member, held);
      if (member == j) { set_pivots(item, j, i32(above + chosen + 1)); }
    }
    storageBarrier();
    if (m > 0) {
      let pivot = get_a(item, j, j);
      ${refusesSingular ? "if (is_zero(pivot)) { raise(1); }" : ""}
      for (var i = j + 1 + member; i < m; i += team) {
        let multiple = div_f32(get_a(item, i, j), select(pivot, 1.0, is_zero(pivot)));
        set_a(item, i, j, multiple);
        for (var c = j + 1; c < n; c++) { set_a(item, i, c, get_a(item, i, c) - multiple * get_a(item, j, c)); }
      }
    }
    workgroupBarrier();
    storageBarrier();
  }`;

const swapping = (reverse: boolean): string => `
  if (j - first < skipped) { return; }
  for (var count = 0u; count < pivots_shape[0]; count++) {
    let index = ${reverse ? "pivots_shape[0] - 1 - count" : "count"};
    let partner = u32(get_pivots(item, index) - 1);
    if (partner >= x_shape[0]) { raise(1); return; }
    let held = get_x(item, first + index, j);
    set_x(item, first + index, j, get_x(item, partner, j));
    set_x(item, partner, j, held);
  }`;

export const GPU_PANELS: Panels<GpuSteps> = {
  sides: { triangle: SIDE, cholesky: SIDE, lu: SIDE },

  substitute(gpu, { a, b, x }, { unitriangular }) {
    if (b.buffer !== x.buffer) gpu.copy(x, b);
    const pass = byColumns(x, substitution(unitriangular), x.shape[0] * (50 + 4 * x.shape[0]));
    gpu.dispatch({ ...pass, declarations: TESTS, inputs: { a }, outputs: { x } });
  },

  cholesky(gpu, a) {
    gpu.dispatch({ ...byTeams(gpu, a, CHOLESKY), declarations: TESTS, outputs: { a } });
  },

  eliminate(gpu, a, pivots, above, refusesSingular) {
    const pass = byTeams(gpu, a, elimination(refusesSingular), { above });
    gpu.dispatch({ ...pass, declarations: TESTS + CANDIDATES, outputs: { a, pivots } });
  },

  swapRows(gpu, x, pivots, { first = 0, skipped = 0, reverse = false }) {
    const pass = byColumns(x, swapping(reverse), 30 * pivots.shape[0]);
    gpu.dispatch({ ...pass, inputs: { pivots }, outputs: { x }, integers: { first, skipped } });
  },
};
