// Rows that do not fit in workgroup memory take a pass for each of a few factors of their length, by Stockham's algorithm.
// A pass of radix `r` reads a row as a matrix of `r` by `width`, and transforms its columns in workgroup memory.

import type { View } from "../../extend/view.js";
import type { GpuSteps } from "../../extend/webgpu.js";
import { chirpedReader, chirpedWriter, filtering } from "./bluestein.js";
import { COMPLEX_ARITHMETIC } from "./butterflies.js";
import type { Job, Reader, Writer } from "./ends.js";
import { bindingsOf } from "./ends.js";
import { splitEvenly } from "./lengths.js";
import { rootOf, rootTable } from "./tables.js";
import { capacityOf, dispatchOver, forEachCell, ROWS_SIDE_BY_SIDE, THREADS, tileFor } from "./workgroup.js";

/** Rows go through scratch memory in chunks of so many cells, which fit a binding on every device. */
const CHUNK_CELLS = 2 ** 23;

const WRITE_SCRATCH = "set_next(row - first_row, 0, k, value.x); set_next(row - first_row, 1, k, value.y);";
const READ_SCRATCH = "value = vec2f(get_last(row - first_row, 0, i), get_last(row - first_row, 1, i));";

/** Some neighbouring rows of a job on their way through two scratch arrays. */
class Chunk {
  readonly #gpu: GpuSteps;
  readonly #scratch: readonly View[];
  readonly #integers: { readonly first_row: number; readonly rows: number };
  /** Whether neighbouring threads take neighbouring rows, and not neighbouring columns of one row's matrix. */
  readonly #isAcross: boolean;
  #passes = 0;

  constructor(gpu: GpuSteps, scratch: readonly View[], firstRow: number, rows: number, isAcross: boolean) {
    this.#gpu = gpu;
    this.#scratch = scratch;
    this.#integers = { first_row: firstRow, rows };
    this.#isAcross = isAcross;
  }

  /**
   * The transform of a smooth `length`. `finish` makes the last pass's writer of one to scratch memory, and the result
   * reads what that one stores.
   */
  transform(length: number, first: Reader, finish: (relay: Writer) => Writer): Reader {
    const isAcross = this.#isAcross;
    let [reader, done] = [first, 1];
    for (const radix of splitEvenly(length, capacityOf(this.#gpu) / ROWS_SIDE_BY_SIDE)) {
      const view = this.#scratch[this.#passes++ % 2];
      const relay = { code: WRITE_SCRATCH, outputs: { next: view }, isAcross };
      this.#pass(reader, done * radix === length ? finish(relay) : relay, length, radix, done);
      reader = { code: READ_SCRATCH, inputs: { last: view }, isAcross };
      done *= radix;
    }
    return reader;
  }

  /** Hands each of `size` bins, with its mirror image, from `reader` to `writer`. */
  copyWithMirror(size: number, reader: Reader, writer: Writer): void {
    const cells = this.#integers.rows * size;
    const body = /* wgsl */ `
      let place = group * ${THREADS} + thread;
      if (place >= rows * size) { return; }
      ${this.#locate("k", "size")}
      var value: vec2f;
      { let i = select(size - k, 0, k == 0); ${reader.code} }
      let mirror = value;
      { let i = k; ${reader.code} }
      ${writer.code}`;
    const bindings = bindingsOf(reader, writer, { integers: this.#integers });
    const grid = { groups: Math.ceil(cells / THREADS), threads: THREADS, cost: 100 * THREADS };
    this.#gpu.dispatch({ body, declarations: COMPLEX_ARITHMETIC, ...bindings, ...grid });
  }

  /** Defines `row`, and `index` below `count`, from a `place` that counts all their pairs in the order of memory. */
  #locate(index: string, count: string): string {
    return this.#isAcross
      ? `let row = first_row + place % rows; let ${index} = place / rows;`
      : `let row = first_row + place / ${count}; let ${index} = place % ${count};`;
  }

  /** Joins each `radix` transforms of size `done` into one. */
  #pass(reader: Reader, writer: Writer, length: number, radix: number, done: number): void {
    const gpu = this.#gpu;
    const width = length / radix;
    const columns = this.#integers.rows * width;
    const tile = tileFor(gpu, columns, radix, true);
    const locate = `let place = first_slot + slot; ${this.#locate("column", "width")}`;
    const twiddle = `let power = column % done * t * (width / done); value = mul(value, ${rootOf("roots", "power")});`;
    const load = /* wgsl */ `
      ${locate}
      let i = t * width + column;
      var value = vec2f();
      { ${reader.code} }
      ${done > 1 ? twiddle : ""}
      cells[banked(slot * LENGTH + t)] = value;`;
    const store = /* wgsl */ `
      ${locate}
      let k = (column / done * LENGTH + t) * done + column % done;
      var value = cells[banked(slot * LENGTH + place_of(t))];
      { ${writer.code} }`;
    const code = /* wgsl */ `
      ${forEachCell(true, load)}
      workgroupBarrier();
      ${tile.scrambling}
      ${forEachCell(done > 1 || this.#isAcross, store)}`;
    const own = { inputs: { roots: gpu.table(rootTable, length) }, integers: { ...this.#integers, width, done } };
    dispatchOver(gpu, tile, columns, { code, ...bindingsOf(reader, writer, own) });
  }
}

/** Runs `job` in rows of `length`, which is its own size or that of Bluestein's convolution. */
export function transformLong(gpu: GpuSteps, { rows, size, reader, writer }: Job, length: number): void {
  const most = Math.min(rows, Math.max(1, Math.floor(CHUNK_CELLS / length)));
  const { isAcross } = reader;
  const scratch = [0, 1].map(() => {
    const view = gpu.scratch("float32", [2, length], [most]);
    return isAcross ? view.with({ batchStrides: [1], strides: [length * most, most] }) : view;
  });
  for (let first = 0; first < rows; first += most) {
    const chunk = new Chunk(gpu, scratch, first, Math.min(most, rows - first), isAcross);
    // Bins `k` and `−k` come from different workgroups, so a writer that needs both takes a pass of its own.
    const direct = writer.needsMirror ? undefined : writer;
    let spectrum: Reader;
    if (length === size) spectrum = chunk.transform(length, reader, (relay) => direct ?? relay);
    else {
      const filter = filtering(gpu, size);
      const filtered = chunk.transform(length, chirpedReader(gpu, reader, size), (relay) => ({
        ...relay,
        ...bindingsOf(filter, relay),
        code: filter.code + relay.code,
      }));
      spectrum = chunk.transform(length, filtered, (relay) => chirpedWriter(gpu, direct ?? relay, size));
    }
    if (writer.needsMirror) chunk.copyWithMirror(size, spectrum, writer);
  }
}
