// Selection on the host, in doubles and in linear time.

import { hostRoutine, type Item } from "./host.js";

/** From this many cells on, a pivot is worth choosing from a sample. */
const LEAST_SAMPLED = 4096;

/** Moves the cells below `pivot`, or up to it, to the front of a range, with no branch on the data. Gives their end. */
function partition(cells: Float64Array, start: number, end: number, pivot: number, orEqual: boolean): number {
  let front = start;
  for (let i = start; i < end; i++) {
    const cell = cells[i];
    cells[i] = cells[front];
    cells[front] = cell;
    front += orEqual ? +(cell <= pivot) : +(cell < pivot);
  }
  return front;
}

/** Pivots decide only how long a selection takes, and no input is slow for random ones. */
const anyCell = (cells: Float64Array, start: number, length: number): number =>
  cells[start + ((Math.random() * length) | 0)];

/** Floyd and Rivest's pivot: the cell of a random sample that leaves `rank` just inside the smaller part. */
function pivotOf(cells: Float64Array, start: number, end: number, rank: number): number {
  const length = end - start;
  if (length < LEAST_SAMPLED) return anyCell(cells, start, length);
  const sample = cells
    .slice(0, Math.sqrt(length))
    .map(() => anyCell(cells, start, length))
    .sort();
  const share = (rank - start) / length;
  return sample[(share * sample.length + (share < 0.5 ? 0.5 : -0.5) * Math.sqrt(sample.length)) | 0];
}

/**
 * Puts the cell of this `rank` in its sorted place, and gives the rank of the first that equals it. `cuts` holds both
 * ends and each place that earlier partitions have divided at, so a neighbouring rank costs little.
 */
function quickselect(cells: Float64Array, cuts: number[], rank: number): number {
  let start = cuts[0];
  let end = cuts[1];
  for (const cut of cuts) {
    if (cut <= rank) start = Math.max(start, cut);
    else end = Math.min(end, cut);
  }
  for (;;) {
    const pivot = pivotOf(cells, start, end, rank);
    const less = partition(cells, start, end, pivot, false);
    // Only the least cell has none below it. Those that equal it go next, so that each round makes progress.
    const cut = less > start ? less : partition(cells, start, end, pivot, true);
    cuts.push(cut);
    if (rank >= cut) start = cut;
    else if (less > start) end = cut;
    else return start;
  }
}

/** Copies the cells of `row` that are not NaN to the front of `cells`, and counts them. */
function copyNumbers({ data, start, rows, rowStep }: Item, cells: Float64Array): number {
  let count = 0;
  for (let i = 0; i < rows; i++) {
    const cell = data[start + i * rowStep];
    if (!Number.isNaN(cell)) cells[count++] = cell;
  }
  return count;
}

/** The index of the cell of `row` that is `value`, after as many `earlier` ones that are. */
function indexOf({ data, start, rows, rowStep }: Item, value: number, earlier: number): number {
  const isNumber = !Number.isNaN(value);
  let i = 0;
  for (; i < rows - 1; i++) {
    const cell = data[start + i * rowStep];
    if ((isNumber ? cell === value : Number.isNaN(cell)) && earlier-- === 0) break;
  }
  return i;
}

/** Takes a row and perhaps its ranks. The scalars say whether NaN wins, and then give any plain ranks. */
export const selectOnHost = hostRoutine("select", 1, ([values, indices, row, given], scalars) => {
  const cells = new Float64Array(row.rows);
  const numbers = copyNumbers(row, cells);
  const cuts = [0, numbers];
  for (let j = 0; j < values.rows; j++) {
    const asked = scalars[1 + j] ?? given.data[given.start + j * given.rowStep];
    const rank = scalars[0] && numbers < row.rows ? numbers : asked;
    const first = rank < numbers ? quickselect(cells, cuts, rank | 0) : numbers;
    const index = indexOf(row, rank < numbers ? cells[rank] : NaN, (rank - first) | 0);
    values.data[values.start + j] = row.data[row.start + index * row.rowStep];
    indices.data[indices.start + j] = index;
  }
});
