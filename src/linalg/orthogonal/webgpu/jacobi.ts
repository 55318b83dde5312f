// Eigenvalues and singular values of small matrices on `webgpu`, by Jacobi's method in workgroup memory. The columns
// meet in rounds, as the players of a tournament do, and each thread rotates one pair.

import type { ItemType } from "../../../extend/declaration.js";
import type { View } from "../../../extend/view.js";
import type { GpuSteps } from "../../../extend/webgpu.js";
import type { EighViews } from "../eigh.js";
import { symmetricWork } from "../eigh.js";
import { diagonalOf, workMatrix } from "../engine.js";
import { MOST_SWEEPS, toleranceOf } from "../jacobi.js";
import { Reflectors } from "../reflectors.js";
import { rangeOf, unlessLost } from "../scaling.js";
import type { SvdViews } from "../svd.js";
import { factorSvd, signedBy } from "../svd.js";
import { gpuEngine } from "./panel.js";

/** The side of the largest matrix that every device's workgroup memory holds, together with its vectors. */
const MOST_SIDE = 32;

const MOST_THREADS = 64;
const WORKGROUP_BYTES = 16000;

/** What differs between the two methods, as WGSL. */
interface Method {
  /** Gives `[p, p]`, `[q, q]` and `[p, q]` of the symmetric matrix, for columns that start at `p` and `q`. */
  readonly cells: string;
  /** Whether rows are rotated too. */
  readonly isTwoSided: boolean;
  /** The value of column `j`, in the matrix's unit. */
  readonly value: string;
}

const SYMMETRIC: Method = {
  cells: "vec3(work[at + p][p], work[at + q][q], work[at + p][q])",
  isTwoSided: true,
  value: "work[at + j][j]",
};

const ONE_SIDED: Method = {
  cells: "productsOf(at + p, at + q, n)",
  isTwoSided: false,
  value: "sqrt(productsOf(at + j, at + j, n).x)",
};

/** For `matrices` to a workgroup, of up to `side` rows. With the true side a constant, drivers unroll for seconds. */
function declarationsFor(side: number, matrices: number): string {
  return /* wgsl */ `
    const SIDE = ${side}u;
    const PAIRS = SIDE / 2;
    const MATRICES = ${matrices}u;
    alias Column = array<f32, SIDE + 1>;
    var<workgroup> work: array<Column, MATRICES * SIDE>;
    var<workgroup> basis: array<Column, MATRICES * SIDE>;
    var<workgroup> found: array<f32, MATRICES * SIDE>;
    var<workgroup> turned: atomic<u32>;
    var<workgroup> goesOn: u32;

    fn productsOf(p: u32, q: u32, n: u32) -> vec3f {
      var sums = vec3(0.0);
      for (var i = 0u; i < n; i++) {
        let pair = vec2(work[p][i], work[q][i]);
        sums += pair.xyx * pair.xyy;
      }
      return sums;
    }

    fn tangentOf(cells: vec3f, tolerance: f32) -> f32 {
      let gap = cells.y - cells.x;
      let least = (sqrt(abs(cells.x)) * sqrt(abs(cells.y)) + abs(gap) * tolerance) * tolerance;
      if (abs(cells.z) > least + ${rangeOf("float32").negligible}f) {
        let cotangent = gap / (2 * cells.z);
        return 1 / (cotangent + select(1.0, -1.0, cotangent < 0) * sqrt(cotangent * cotangent + 1));
      }
      return 0;
    }

    // Integers that are ordered as the floats are. So every column gets a place of its own, even among NaNs.
    fn orderOf(value: f32) -> i32 {
      let bits = bitcast<i32>(value);
      return select(bits, bits ^ 0x7fffffff, bits < 0);
    }`;
}

function bodyFor({ cells, isTwoSided, value }: Method, has: { vectors: boolean; images: boolean }): string {
  const turn = (x: string, y: string): string =>
    `{ let pair = rotation * vec2(${x}, ${y}); ${x} = pair.x; ${y} = pair.y; }`;
  const rotateRows = /* wgsl */ `
    if (tangent != 0) {
      for (var j = 0u; j < n; j++) ${turn("work[at + j][p]", "work[at + j][q]")}
      work[at + p][p] = cells.x - tangent * cells.z;
      work[at + q][q] = cells.y + tangent * cells.z;
      work[at + p][q] = 0;
      work[at + q][p] = 0;
    }
    workgroupBarrier();`;
  return /* wgsl */ `
    let n = a_shape[0];
    // If n is odd, one column sits each round out.
    let rounds = (n - 1) | 1;
    let seat = thread % PAIRS;
    let at = thread / PAIRS * SIDE;
    let item = group * MATRICES + thread / PAIRS;
    let isReal = item < a_items;
    for (var j = seat; j < n && isReal; j += PAIRS) {
      for (var i = 0u; i < n; i++) {
        work[at + j][i] = get_a(item, i, j);
        basis[at + j][i] = f32(i == j);
      }
    }
    workgroupBarrier();

    for (var sweep = 0; sweep < ${MOST_SWEEPS}; sweep++) {
      for (var meeting = 0u; meeting < rounds; meeting++) {
        let p = (meeting + seat) % rounds;
        let q = select((meeting + rounds - seat) % rounds, rounds, seat == 0);
        var cells = vec3(0.0);
        if (isReal && q < n && 2 * seat < n) { cells = ${cells}; }
        let tangent = tangentOf(cells, tolerance);
        let rotation = mat2x2(1, tangent, -tangent, 1) * (1 / sqrt(tangent * tangent + 1));
        if (tangent != 0) {
          atomicStore(&turned, 1);
          for (var i = 0u; i < n; i++) {
            ${turn("work[at + p][i]", "work[at + q][i]")}
            ${has.vectors ? turn("basis[at + p][i]", "basis[at + q][i]") : ""}
          }
        }
        workgroupBarrier();
        ${isTwoSided ? rotateRows : ""}
      }
      if (thread == 0) { goesOn = atomicExchange(&turned, 0); }
      if (workgroupUniformLoad(&goesOn) == 0) { break; }
    }

    for (var j = seat; j < n; j += PAIRS) { found[at + j] = ${value}; }
    workgroupBarrier();
    for (var j = seat; j < n && isReal; j += PAIRS) {
      let own = orderOf(found[at + j]);
      var place = 0u;
      for (var i = 0u; i < n; i++) {
        let other = orderOf(found[at + i]);
        place += u32(other ${isTwoSided ? "<" : ">"} own || (other == own && i < j));
      }
      set_values(item, place, found[at + j] * get_unit(item));
      for (var i = 0u; i < n; i++) {
        ${has.vectors ? "set_vectors(item, i, place, basis[at + j][i]);" : ""}
        ${has.images ? "set_images(item, i, place, work[at + j][i]);" : ""}
      }
    }`;
}

/** The sorted `values`, and perhaps their `vectors` and the `images` of those under the matrix, as columns. */
type Found = { values: View } | { values: View; vectors: View; images?: View };

function dispatchJacobi(steps: GpuSteps, method: Method, a: View, unit: View, outputs: Found): void {
  const [n] = a.shape;
  const side = 2 ** Math.ceil(Math.log2(Math.max(n, 4)));
  const pairs = side / 2;
  const matrices = Math.floor(Math.min(MOST_THREADS / pairs, WORKGROUP_BYTES / (4 * side * (2 * side + 3))));
  steps.dispatch({
    declarations: declarationsFor(side, matrices),
    body: bodyFor(method, { vectors: "vectors" in outputs, images: "images" in outputs }),
    inputs: { a, unit },
    outputs,
    floats: { tolerance: toleranceOf(a.dtype, method.isTwoSided ? 1 : n) },
    groups: Math.ceil(a.items / matrices),
    threads: matrices * pairs,
    cost: 200 * matrices * n ** 3,
  });
  if ("vectors" in outputs) steps.map(outputs.vectors, [outputs.vectors, unit], unlessLost);
}

/** Whether the functions here take `a`. */
export function fitsWorkgroup(a: ItemType): boolean {
  return Math.min(...a.shape) <= MOST_SIDE;
}

/** `factorEigh` for small matrices. */
export function eighOnGpu(steps: GpuSteps, views: EighViews): void {
  const { unit, eigenvalues: values, eigenvectors: vectors } = views;
  const work = symmetricWork(gpuEngine(steps), views);
  dispatchJacobi(steps, SYMMETRIC, work, unit, vectors === undefined ? { values } : { values, vectors });
}

/** `factorSvd` for matrices with one short side. */
export function svdOnGpu(steps: GpuSteps, views: SvdViews): void {
  const engine = gpuEngine(steps);
  factorSvd(engine, views, ({ a, unit, U, S: values, Vh }) => {
    if (U === undefined || Vh === undefined) return dispatchJacobi(steps, ONE_SIDED, a, unit, { values });
    const [n] = a.shape;
    const images = workMatrix(engine, a.dtype, n, n);
    dispatchJacobi(steps, ONE_SIDED, a, unit, { values, vectors: Vh.mT, images });
    // The images are U·diag(S). QR gives an orthogonal U even where some of them vanish.
    Reflectors.factor(engine, images, n).writeTo(U);
    steps.map(U, [U, diagonalOf(images), unit], (cell, length, unit) => unlessLost(signedBy(cell, length), unit));
  });
}
