// What the generated code depends on, and where it keeps things in a thread's scratch memory.
//
// Scores are kept transposed, with a row of the attention matrix in each lane. The softmax then never adds across
// lanes, and every product has one form: cells of one factor, each times two vectors of the other.

import type { Int, V128 } from "../../../backends/wasm/assembler/index.js";
import { f32, f32x4, f64, f64x2, v128 } from "../../../backends/wasm/assembler/index.js";
import { roundUp } from "../../../backends/wasm/kernels/gemm/tuning.js";
import type { WasmCode } from "../../../extend/wasm.js";
import { memoize } from "../../../kernels/cache.js";
import type { SumType } from "../operands.js";

/** The rows that share one pass over the keys, and the keys that they take at a time. */
export const [BLOCK_ROWS, BLOCK_KEYS] = [64, 96];

/** The bytes of two vectors. The cells that they hold are a panel. */
export const PANEL = 32;

/** A tile may read this many rows past the end of a factor. */
const OVERRUN = 6;

/** What is known of each row of a block. An integer fills its lane, twice over if that has 64 bits. */
const COLUMNS = ["limit", "seed", "maskRow", "greatest", "total", "fade", "mean"] as const;

/** A row-major matrix in scratch memory. */
export interface Matrix {
  readonly offset: number;
  readonly columns: number;
  /** The bytes from one row to the next. */
  readonly pitch: number;
}

/** The transpose of a block of rows: for each panel of them, a matrix with a row for each of their `columns`. */
export interface Panels {
  readonly offset: number;
  readonly columns: number;
  /** The bytes from one panel to the next. */
  readonly panelPitch: number;
}

export class Form {
  readonly type: SumType;
  /** The bytes of a cell, and the cells of a vector and of a panel. */
  readonly width: number;
  readonly lanes: number;
  readonly panel: number;
  readonly simd: typeof f32x4 | typeof f64x2;
  readonly scalar: typeof f32 | typeof f64;
  readonly splatAt: (address: Int, offset?: number) => V128;

  readonly table: Readonly<Record<(typeof COLUMNS)[number], number>>;
  readonly keys: Matrix;
  readonly values: Matrix;
  /** Already scaled. */
  readonly queries: Matrix;
  readonly queryPanels: Panels;
  readonly outs: Matrix;
  readonly outPanels: Panels;
  /** A row for each key, and a column for each row of one panel. */
  readonly scores: Matrix;
  readonly forwardBytes: number;

  readonly gradPanels: Panels;
  readonly dqPanels: Panels;
  /** A row for each key, and a column for each row of the block. */
  readonly weights: Matrix;
  readonly dScores: Matrix;
  readonly backwardBytes: number;

  constructor(type: SumType, size: number, valueSize: number) {
    const isWide = type === "float64";
    this.type = type;
    this.width = isWide ? 8 : 4;
    this.lanes = 16 / this.width;
    this.panel = PANEL / this.width;
    this.simd = isWide ? f64x2 : f32x4;
    this.scalar = isWide ? f64 : f32;
    this.splatAt = isWide ? v128.load64_splat : v128.load32_splat;

    let used = 0;
    const take = (bytes: number): number => {
      used += bytes;
      return used - bytes;
    };
    const matrix = (rows: number, columns: number): Matrix => {
      // An odd number of panels keeps a column from falling into a few sets of the cache.
      const pitch = PANEL * (Math.ceil(columns / this.panel) | 1);
      return { offset: take((rows + OVERRUN) * pitch), columns, pitch };
    };
    const panels = (columns: number): Panels => {
      const panelPitch = PANEL * roundUp(columns, this.panel);
      return { offset: take((BLOCK_ROWS / this.panel) * panelPitch), columns, panelPitch };
    };
    this.table = Object.fromEntries(COLUMNS.map((name) => [name, take(BLOCK_ROWS * this.width)])) as Form["table"];
    this.keys = matrix(BLOCK_KEYS, size);
    this.values = matrix(BLOCK_KEYS, valueSize);
    this.queries = matrix(BLOCK_ROWS, size);
    this.queryPanels = panels(size);
    this.outs = matrix(BLOCK_ROWS, valueSize);
    this.outPanels = panels(valueSize);
    this.scores = matrix(BLOCK_KEYS, this.panel);
    this.forwardBytes = used;
    this.gradPanels = panels(valueSize);
    this.dqPanels = panels(size);
    this.weights = matrix(BLOCK_KEYS, BLOCK_ROWS);
    this.dScores = matrix(BLOCK_KEYS, BLOCK_ROWS);
    this.backwardBytes = used;
  }
}

export const formOf = /* @__PURE__ */ memoize(
  (type: SumType, size: number, valueSize: number) => new Form(type, size, valueSize),
);

/** What a pass is generated for. `fewRows` is the number of rows if they fit in one vector, and otherwise 0. */
export type Variant = [type: SumType, size: number, valueSize: number, isCausal: boolean, fewRows: number];

type Optional = "mask" | "length" | "seeds";

/** The code of a pass that has the views `V` besides the inputs. */
export interface PassCode<V extends string = never>
  extends Omit<WasmCode<string, "scale" | "threshold" | "gain" | "blocks" | "splits">, "views"> {
  readonly views: WasmCode<"q" | "k" | "v" | V>["views"] & Partial<WasmCode<Optional>["views"]>;
}
