// What the attention shaders share besides their products: finding a row, hiding keys, and dropout.

import type { DType } from "../../../core/dtypes.js";
import { upTo } from "../../../views/shape.js";
import { ROUNDS, SPREAD } from "../dropout.js";
import type { Factor } from "./tiles.js";
import { Tiles, unroll } from "./tiles.js";

/** What a shader's text depends on. */
export interface Form {
  readonly size: number;
  readonly valueSize: number;
  /** Those of {@link Tiles}. */
  readonly rows: number;
  readonly slab: number;
  readonly isCausal: boolean;
  /** Whether an item has several heads. */
  readonly isGrouped: boolean;
  readonly mask: DType | undefined;
  readonly hasLength: boolean;
  readonly hasDropout: boolean;
}

export interface Source {
  readonly declarations: string;
  readonly body: string;
}

/** `lane` of each of four lanes, as a vector. */
const vectorOf = (lane: (index: number) => string): string => `vec4(${upTo(4).map(lane)})`;

/** Writes the parts of one shader. They need `item`, and the float `hidden`, since WGSL cannot spell −Infinity. */
export class Scores {
  readonly tiles: Tiles;
  readonly #form: Form;

  constructor(form: Form) {
    this.tiles = new Tiles(form.rows, form.slab);
    this.#form = form;
  }

  get declarations(): string {
    // A GPU may assume that no float is infinite, so `exp` is never left to underflow.
    return `${this.tiles.declarations}
      var<workgroup> valid: u32;
      fn weigh(x: vec4f) -> vec4f { return select(exp(x), vec4f(), x < vec4f(-80)); }
      fn divisor_of(total: f32) -> f32 { return select(total, 1.0, total == 0.0); }
      fn hash(seeds: vec4i, keys: vec4u) -> vec4i {
        var x = vec4u(seeds) ^ (keys * ${SPREAD >>> 0}u);
        ${unroll(ROUNDS.length, (i) => `x = (x ^ (x >> vec4u(${ROUNDS[i].shift}))) * ${ROUNDS[i].factor >>> 0}u;`)}
        return vec4i(x);
      }`;
  }

  /** Defines the thread's place, the item's `heads` and `rows`, and `end`, the number of its valid keys. */
  get start(): string {
    const { isGrouped, hasLength } = this.#form;
    return `let across = thread % 8u;
      let down = thread / 8u;
      let lanes = across + vec4u(0, 8, 16, 24);
      let heads = ${isGrouped ? "q_shape[0]" : "1u"};
      let rows = heads * q_shape[1];
      ${hasLength ? "if (thread == 0u) { valid = u32(get_length(item)); }" : ""}
      let end = ${hasLength ? "workgroupUniformLoad(&valid)" : "k_shape[0]"};
      let first_limit = ${hasLength ? "i32(end) - i32(q_shape[1]) + 1" : "1"};`;
  }

  /** The item, head and query of `row`, as the first arguments of a `get_` or `set_`. */
  place(row: string, item = "item"): string {
    return this.#form.isGrouped ? `${item}, (${row}) % heads, (${row}) / heads` : `${item}, 0u, ${row}`;
  }

  /** The number of keys that `row` may see. */
  limit(row: string): string {
    return this.#form.isCausal ? `u32(clamp(first_limit + i32((${row}) / heads), 0, i32(end)))` : "end";
  }

  /** The scaled queries, or the gradients of the results, from the row `first` on. */
  byRow(name: "q" | "grad", first: string): Factor {
    const cells = (row: string, column: string): string =>
      `get_${name}(${this.place(row)}, ${column})${name === "q" ? " * scale" : ""}`;
    return {
      columns: name === "q" ? this.#form.size : this.#form.valueSize,
      load: (row, column) => `select(vec4f(), ${cells(`${first} + ${row}`, column)}, ${first} + ${row} < rows)`,
    };
  }

  /** The keys or the values, from the position `first` on. */
  byKey(name: "k" | "v", first: string): Factor {
    return {
      columns: name === "k" ? this.#form.size : this.#form.valueSize,
      load: (key, column) =>
        `select(vec4f(), get_${name}(item, ${first} + ${key}, ${column}), ${first} + ${key} < end)`,
    };
  }

  /** Applies the masks to the variable `scores`. Each lane has its own of the vectors `rows` and `keys`. */
  hide(scores: string, rows: string, keys: string): string {
    const { mask } = this.#form;
    const cells = vectorOf((lane) => `get_mask(${this.place(`${rows}[${lane}]`)}, ${keys}[${lane}])`);
    const masked = mask === "bool" ? `select(vec4f(hidden), ${scores}, ${cells})` : `${scores} + ${cells}`;
    const sees = `(${keys} < ${vectorOf((lane) => this.limit(`${rows}[${lane}]`))}) & (${rows} < vec4u(rows))`;
    return `${scores} = select(vec4f(hidden), ${mask ? masked : scores}, ${sees});`;
  }

  /** `weights` after dropout. */
  dropped(weights: string, rows: string, keys: string): string {
    if (!this.#form.hasDropout) return weights;
    const seeds = vectorOf((lane) => `get_seeds(${this.place(`${rows}[${lane}]`)})`);
    return `${weights} * select(vec4f(), vec4f(gain), hash(${seeds}, ${keys}) >= vec4i(i32(threshold)))`;
  }
}
