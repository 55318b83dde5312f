// A view as plain index arithmetic, with no strides: a shape, and for each index the place of its cell in the base.

import fc from "fast-check";

export const countOf = (shape) => shape.reduce((a, b) => a * b, 1);
const upTo = (length) => Array.from({ length }, (_, i) => i);
const indexAt = (shape, flat) => shape.map((size, d) => Math.floor(flat / countOf(shape.slice(d + 1))) % size);
const flatAt = (shape, index) => index.reduce((flat, i, d) => flat * shape[d] + i, 0);

export const baseModel = (shape) => ({ shape, at: (index) => flatAt(shape, index) });

/** The places of a model's cells, in row-major order. */
export const placesOf = ({ shape, at }) => upTo(countOf(shape)).map((flat) => at(indexAt(shape, flat)));

const regrouped = (from, shape) => [shape, (index) => indexAt(from, flatAt(shape, index))];
const divisorsOf = (size) => upTo(size + 1).filter((n) => n > 0 && size % n === 0);

/** Python's `range(size)[start:stop:step]`. */
function pythonSlice(size, start, stop, step) {
  const [from, to] = [start, stop].map((bound) => (bound < 0 ? bound + size : bound));
  const inOrder = step > 0 ? upTo(size) : upTo(size).reverse();
  const within = inOrder.filter((i) => !((i - from) * step < 0) && !((i - to) * step >= 0));
  return within.filter((_, n) => n % Math.abs(step) === 0);
}

/**
 * For each view: given a shape, one of its dims and `pick(n)`, which chooses a number below n, it gives the call, the
 * new shape, and the old index for a new one. It gives nothing for a shape that it does not suit.
 */
const VIEWS = {
  narrow(shape, d, pick) {
    const start = pick(shape[d]);
    const length = shape[d] - start - pick(shape[d] - start);
    return [(x) => x.narrow(d, start, length), shape.with(d, length), (i) => i.with(d, i[d] + start)];
  },
  select(shape, d, pick) {
    const index = pick(shape[d]);
    return (
      shape[d] > 0 && [(x) => x.select(d, index - shape[d]), shape.toSpliced(d, 1), (i) => i.toSpliced(d, 0, index)]
    );
  },
  slice(shape, d, pick) {
    const [start, stop] = upTo(2).map(() => (pick(2) ? pick(2 * shape[d] + 3) - shape[d] - 1 : undefined));
    const step = [1, -1, 2, -2, 3][pick(5)];
    const spec = pick(2) ? [start, stop, step] : [start, stop, step].join(":");
    const specs = pick(2) ? [...Array(d).fill(":"), spec] : ["...", spec, ...Array(shape.length - d - 1).fill([])];
    const taken = pythonSlice(shape[d], start, stop, step);
    return [(x) => x.slice(...specs), shape.with(d, taken.length), (i) => i.with(d, taken[i[d]])];
  },
  chunk(shape, d, pick) {
    const chunks = 1 + pick(3);
    const size = Math.ceil(shape[d] / chunks);
    const length = shape[d] % size || size;
    return [(x) => x.chunk(chunks, d).at(-1), shape.with(d, length), (i) => i.with(d, i[d] + shape[d] - length)];
  },
  flip: (shape, d) => [(x) => x.flip(d - shape.length), shape, (i) => i.with(d, shape[d] - 1 - i[d])],
  T: (shape) => [(x) => x.T, shape.toReversed(), (i) => i.toReversed()],
  transpose(shape, d, pick) {
    const e = pick(shape.length);
    const swap = (list) => list.with(d, list[e]).with(e, list[d]);
    return [(x) => x.transpose(d, e), swap(shape), swap];
  },
  movedim(shape, d, pick) {
    const e = pick(shape.length);
    const move = (list, from, to) => list.toSpliced(from, 1).toSpliced(to, 0, list[from]);
    return [(x) => x.movedim(d, e), move(shape, d, e), (i) => move(i, e, d)];
  },
  unfold(shape, d, pick) {
    const [size, step] = [Math.min(shape[d], 1 + pick(3)), 1 + pick(3)];
    const windows = upTo(shape[d] + 1).filter((n) => n * step + size <= shape[d]).length;
    return [
      (x) => x.unfold(d, size, step),
      [...shape.with(d, windows), size],
      (i) => i.slice(0, -1).with(d, i[d] * step + i.at(-1)),
    ];
  },
  diagonal(shape, d, pick) {
    const offset = pick(3) - 1;
    const rows = upTo(shape[d]).filter((row) => row + offset >= 0 && row + offset < shape[d + 1]);
    const old = (i) => i.slice(0, -1).toSpliced(d, 0, rows[i.at(-1)], rows[i.at(-1)] + offset);
    const call = (x) => x.diagonal({ offset, dim1: d, dim2: d + 1 });
    return d + 1 < shape.length && [call, [...shape.toSpliced(d, 2), rows.length], old];
  },
  unsqueeze(shape, d, pick) {
    const size = 1 + pick(2);
    return [(x) => x.unsqueeze(d, { size }), shape.toSpliced(d, 0, size), (i) => i.toSpliced(d, 1)];
  },
  expand(shape) {
    const wider = shape.map((size) => (size === 1 ? 2 : size));
    return [(x) => x.expand(wider), wider, (i) => i.map((n, d) => n % shape[d])];
  },
  squeeze: (shape) => [
    (x) => x.squeeze(),
    ...regrouped(
      shape,
      shape.filter((size) => size !== 1),
    ),
  ],
  unflatten(shape, d, pick) {
    const first = divisorsOf(shape[d])[pick(divisorsOf(shape[d]).length)] ?? 2;
    return [(x) => x.unflatten(d, [first, -1]), ...regrouped(shape, shape.toSpliced(d, 1, first, shape[d] / first))];
  },
  splitDim(shape, d) {
    const half = shape[d] / 2;
    const old = ([part, ...i]) => i.with(d, part * half + i[d]);
    return shape[d] % 2 === 0 && [(x) => x.splitDim(d, 2), [2, ...shape.with(d, half)], old];
  },
};

/** The views that copy where the strides do not allow them. */
const REGROUPINGS = {
  flatten: (shape, d) => [(x) => x.flatten(d), ...regrouped(shape, [...shape.slice(0, d), countOf(shape.slice(d))])],
  reshape(shape, _, pick) {
    const rows = divisorsOf(countOf(shape))[pick(divisorsOf(countOf(shape)).length)] ?? 3;
    return [(x) => x.reshape([rows, -1]), ...regrouped(shape, [rows, countOf(shape) / rows])];
  },
};

const ALL = { ...VIEWS, ...REGROUPINGS };
const chainOf = (views) =>
  fc.array(fc.tuple(fc.constantFrom(...Object.keys(views)), fc.array(fc.nat(999), { minLength: 8, maxLength: 8 })), {
    maxLength: 6,
  });

/** Chains that never copy, and chains that may. */
export const viewChains = chainOf(VIEWS);
export const anyChains = chainOf(ALL);
export const shapes = fc.array(fc.integer({ min: 1, max: 6 }), { minLength: 1, maxLength: 4 });

/** Takes a tensor and its model through the steps of `chain` that suit them. */
export function follow(tensor, model, chain) {
  if (chain.length === 0 || model.shape.length === 0) return { tensor, model };
  const [[name, numbers], ...rest] = chain;
  const unused = [...numbers];
  const pick = (bound) => unused.shift() % bound || 0;
  const [call, shape, old] = ALL[name](model.shape, pick(model.shape.length), pick) || [];
  if (call === undefined) return follow(tensor, model, rest);
  return follow(call(tensor), { shape, at: (index) => model.at(old(index)) }, rest);
}
