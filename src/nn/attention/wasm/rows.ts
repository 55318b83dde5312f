// A block of rows: which queries they are, and which keys each one sees.

import type { Code, Int, Local } from "../../../backends/wasm/assembler/index.js";
import { choose, forRange, i32, least, local, stepped } from "../../../backends/wasm/assembler/index.js";
import type { WasmView } from "../../../extend/wasm.js";
import type { Form, Matrix, PassCode } from "./form.js";
import { BLOCK_ROWS } from "./form.js";

/** One row of a block. */
export interface Row {
  /** The scratch memory, moved on by a cell for each earlier row. The columns of the table are offsets from it. */
  readonly cell: Local;
  /** Its address in each of the views that were asked for. */
  readonly addresses: readonly Code<"i32">[];
  readonly query: Local;
  /** Its address in a matrix in scratch memory. */
  in(matrix: Matrix): Code<"i32">;
}

export class RowBlock {
  /** How many rows it has, and that number rounded up to whole panels. The last row repeats to fill those. */
  readonly count: Local;
  readonly padded: Local;
  readonly #code: PassCode;
  readonly #form: Form;
  readonly #item: Local;
  readonly #first: Local;

  constructor(code: PassCode, form: Form, item: Local, block: Int) {
    const [heads, queries] = code.views.q.shape;
    this.#code = code;
    this.#form = form;
    this.#item = item;
    this.#first = local(i32.mul(block, BLOCK_ROWS));
    this.count = local(least(i32.sub(i32.mul(heads, queries), this.#first), BLOCK_ROWS));
    this.padded = local(i32.and(i32.add(this.count, form.panel - 1), -form.panel));
  }

  /** Runs `body` for the first `count` rows. The `views` are `[heads, queries, …]`, and are taken at `item`. */
  forEach(count: Int, views: readonly WasmView[], body: (row: Row) => void, item: Int = this.#item): void {
    const { scratch } = this.#code;
    const [heads, starts] = [local(this.#code.views.q.shape[0]), views.map((view) => view.address(item))];
    const [query, head] = [local(i32.div_u(this.#first, heads)), local(i32.rem_u(this.#first, heads))];
    forRange(0, count, 1, (row) => {
      body({
        cell: local(stepped(scratch, row, this.#form.width)),
        addresses: views.map(({ strides }, i) => stepped(stepped(starts[i], head, strides[0]), query, strides[1])),
        query,
        in: ({ offset, pitch }) => stepped(i32.add(scratch, offset), row, pitch),
      });
      head.add(i32.lt_u(i32.add(row, 1), this.count));
      const wraps = local(i32.eq(head, heads));
      query.add(wraps);
      head.set(choose(wraps, 0, head));
    });
  }

  /** Fills in each row's limit, which is the number of keys that it may see, its seed, and its row of the mask. */
  describe(isCausal: boolean): void {
    const { q, k, mask, length, seeds } = this.#code.views;
    const { table, width } = this.#form;
    const end = local(length ? i32.load(length.address(this.#item)) : k.shape[0]);
    const firstLimit = local(length ? i32.add(i32.sub(end, q.shape[1]), 1) : 1);
    this.forEach(this.padded, [mask ?? q, seeds ?? q], ({ cell, addresses: [maskRow, seed], query }) => {
      const fill = (offset: number, value: Int): void => {
        for (let word = 0; word < width; word += 4) i32.store(cell, value, offset + word);
      };
      const limit = local(i32.add(firstLimit, query));
      fill(table.limit, isCausal ? choose(i32.gt_s(limit, 0), least(limit, end), 0) : end);
      if (seeds) fill(table.seed, i32.load(seed));
      if (mask) fill(table.maskRow, maskRow);
    });
  }

  /** The limit of the row before `row`. Limits never fall from one row to the next. */
  limitBefore(row: Int): Code<"i32"> {
    const { table, width } = this.#form;
    return i32.load(stepped(this.#code.scratch, i32.sub(row, 1), width), table.limit);
  }

  /** Runs `body` for each panel, with its first row and what moves an offset in scratch memory on to it. */
  forPanels(body: (row: Local, within: (offset: number, panelPitch: number) => Code<"i32">) => void): void {
    const { panel } = this.#form;
    forRange(0, this.count, panel, (row) =>
      body(row, (offset, panelPitch) => stepped(i32.add(this.#code.scratch, offset), row, panelPitch / panel)),
    );
  }
}
