// Products of float16 on a GPU's matrix units, through Dawn's experimental subgroup matrices. Each of four subgroups
// keeps a quarter of the tile as a square of such matrices of float32 sums.

import { type GpuKernel, range, type Source, unroll } from "../../wgsl/module.js";
import type { Shader } from "../../wgsl/shader.js";
import { DEPTH, forPanels, locateTile, Panel, type Tile } from "./panels.js";
import { finisher, type ProductProgram } from "./product.js";

/** The side of a device's subgroup matrices, and the most threads that its subgroups have. */
export interface MatrixUnits {
  readonly size: number;
  readonly lanes: number;
}

/** The features that a device needs. */
export const MATRIX_FEATURES = ["subgroups", "shader-f16", "chromium-experimental-subgroup-matrix"] as GPUFeatureName[];

/** The longest stretch of k for one workgroup. One level of sums drifts far less over it than float16 resolves. */
export const MATRIX_DEPTH = 8192;

const SUBGROUPS = 4;
/** How many matrices a subgroup has along each side, in the small tile and in the large one. */
export const MATRIX_SIDES = [2, 4] as const;

const DIRECTIVES = `enable f16; enable chromium_experimental_subgroup_matrix;
  diagnostic(off, chromium.subgroup_matrix_uniformity);`;

export function tileOf({ size, lanes }: MatrixUnits, side: number): Tile {
  return { height: 2 * side * size, width: 2 * side * size, threads: SUBGROUPS * lanes };
}

function loadMatrix(role: "left" | "right", size: number, byRows: boolean, place: string): string {
  return `subgroupMatrixLoad<subgroup_matrix_${role}<f16, ${size}, ${size}>, ${byRows ? "row" : "col"}_major>(${place})`;
}

/** A panel of 16-bit floats, in lines that run as the factor's own do. */
class HalfPanel extends Panel {
  readonly #isLeft: boolean;
  /** 16 bytes of padding spread a matrix's lines over the banks. */
  readonly #pitch: number;

  constructor(shader: Shader, program: ProductProgram, tile: Tile, input: number, alongK: boolean) {
    super(shader, program, tile, input, alongK);
    this.#isLeft = input === 0;
    this.#pitch = (alongK ? DEPTH : this.side) + 8;
    shader.declare(
      this.name,
      `var<workgroup> ${this.name}: array<f16, ${this.#pitch * (alongK ? this.side : DEPTH)}>;`,
    );
  }

  #place(across: string, deep: string): string {
    return this.alongK ? `(${across}) * ${this.#pitch}u + ${deep}` : `${deep} * ${this.#pitch}u + ${across}`;
  }

  protected store(cells: string): string {
    return unroll(4, (lane) => `${this.name}[${this.#place("across", "deep")} + ${lane}u] = f16(${cells}[${lane}]);`);
  }

  /** Reads a subgroup's `count` matrices, which start at `across` and `deep`. */
  read(count: number, size: number, across: string): string {
    return unroll(count, (i) => {
      const place = `&${this.name}, ${this.#place(`${across} + ${i * size}u`, "deep")}, ${this.#pitch}u`;
      return `let ${this.name}_${i} = ${loadMatrix(this.#isLeft ? "left" : "right", size, this.#isLeft === this.alongK, place)};`;
    });
  }
}

/** The shader of a product of float16, for units of this `size` and these `lanes`, in a tile of this `side`. */
export function writeMatrices(
  shader: Shader,
  kernel: GpuKernel,
  size: number,
  lanes: number,
  side: number,
  aAlongK: boolean,
  bAlongK: boolean,
): Source {
  const program = kernel.program as ProductProgram;
  const tile = tileOf({ size, lanes }, side);
  const [m, n] = range(shader.rank).slice(-3);
  const [a, b] = [aAlongK, bAlongK].map((alongK, input) => new HalfPanel(shader, program, tile, input, alongK));
  const finish = finisher(shader, program, `chunk * ${shader.arg("rows")}`);
  const [cells, quarter] = [size * size, side * size];
  shader.declare("staged", `var<workgroup> staged: array<f32, ${SUBGROUPS * cells}>;`);

  const accumulate = (i: number): string =>
    `sums${i} = subgroupMatrixMultiplyAccumulate(${a.name}_${Math.floor(i / side)}, ${b.name}_${i % side}, sums${i});`;
  const multiply = `for (var deep = 0u; deep < ${DEPTH}u; deep += ${size}u) {
    ${a.read(side, size, `part / 2u * ${quarter}u`)}
    ${b.read(side, size, `part % 2u * ${quarter}u`)}
    ${unroll(side * side, accumulate)}
  }`;
  const stage = (i: number): string =>
    `case ${i}u { subgroupMatrixStore<row_major>(&staged, part * ${cells}u, sums${i}, ${size}u); }`;

  // Where subgroups are narrower than they can be, the spare ones repeat the work of others and store nothing.
  const body = /* wgsl */ `
    ${locateTile(shader, tile)}
    let part = own_subgroup_id % ${SUBGROUPS}u;
    ${unroll(side * side, (i) => `var sums${i} = subgroup_matrix_result<f32, ${size}, ${size}>();`)}
    ${forPanels([a, b], multiply)}
    // No thread knows which of a matrix's cells it holds, so they pass through workgroup memory.
    for (var matrix = 0u; matrix < ${side * side}u; matrix++) {
      if (own_subgroup_id < ${SUBGROUPS}u) { switch (matrix) { ${unroll(side * side, stage)} default {} } }
      workgroupBarrier();
      for (var at = 4u * thread; at < ${SUBGROUPS * cells}u; at += ${4 * tile.threads}u) {
        let row = at / ${2 * cells}u * ${quarter}u + matrix / ${side}u * ${size}u + at % ${cells}u / ${size}u;
        let column = at / ${cells}u % 2u * ${quarter}u + matrix % ${side}u * ${size}u + at % ${size}u;
        ${finish([...shader.indices(m), `i${m} + row`, `i${n} + column`], `vec4(${range(4).map((lane) => `staged[at + ${lane}u]`)})`)}
      }
      workgroupBarrier();
    }`;
  const source = shader.finish(body, { threads: tile.threads, subgroups: true });
  return { ...source, code: DIRECTIVES + source.code };
}

/** The proposal's syntax still changes, so this uses each of its forms that {@link writeMatrices} does. */
function probeOf(units: MatrixUnits): string {
  const { size } = units;
  return /* wgsl */ `${DIRECTIVES} enable subgroups;
    var<workgroup> halves: array<f16, ${size * size}>;
    var<workgroup> sums: array<f32, ${size * size}>;
    @compute @workgroup_size(${SUBGROUPS * units.lanes})
    fn main(@builtin(subgroup_id) subgroup: u32) {
      let left = ${loadMatrix("left", size, true, `&halves, subgroup, ${size}u`)};
      let right = ${loadMatrix("right", size, false, `&halves, subgroup, ${size}u`)};
      let product = subgroupMatrixMultiplyAccumulate(left, right, subgroup_matrix_result<f32, ${size}, ${size}>());
      subgroupMatrixStore<row_major>(&sums, subgroup, product, ${size}u);
    }`;
}

/** Whether `device` takes a shader for `units`. It refuses a size of matrix that it lacks. */
function compiles(device: GPUDevice, units: MatrixUnits): Promise<boolean> {
  device.pushErrorScope("validation");
  const module = device.createShaderModule({ code: probeOf(units) });
  const checks = [device.popErrorScope(), device.createComputePipelineAsync({ layout: "auto", compute: { module } })];
  return Promise.all(checks).then(
    () => true,
    () => false,
  );
}

/** The device's matrix units, if it has any that suit. */
export async function findMatrixUnits(device: GPUDevice): Promise<MatrixUnits | undefined> {
  if (!MATRIX_FEATURES.every((feature) => device.features.has(feature))) return undefined;
  for (const size of [16, 8]) {
    const units = { size, lanes: device.adapterInfo.subgroupMaxSize as number };
    const { height, threads } = tileOf(units, MATRIX_SIDES[0]);
    // Each thread must have a vector of each panel to bring.
    if (4 * threads <= height * DEPTH && (await compiles(device, units))) return units;
  }
  return undefined;
}
