// Writes to tensors that users hold: what is refused, and what a write does to the history of a tensor's family.

import { context } from "../../core/context.js";
import { copy } from "../../core/dispatch.js";
import { complexTypeOf, isInexact } from "../../core/dtypes.js";
import { show, TensorError } from "../../core/errors.js";
import { asReal, fromPlanes } from "../../core/planes.js";
import { checkHolds } from "../../core/promotion.js";
import type { Edge, Family } from "../../core/tape.js";
import { GradNode } from "../../core/tape.js";
import { Tensor, watching } from "../../core/tensor.js";
import type { Layout } from "../../views/layout.js";
import { denseLayout, withPartsAt } from "../../views/layout.js";
import { overlappingDim, overlapsItself } from "../../views/overlap.js";
import type { Shape } from "../../views/shape.js";
import { sameList } from "../../views/shape.js";
import { filled } from "./fresh.js";
import { copied, edgeTo, unaryNode, unchanged } from "./rules.js";
import { isAlone, shareOf, through, withoutGaps } from "./spreading.js";

/** Refuses a recorded write to a leaf, or to a view of one. */
export function checkNotLeaf(op: string, target: Tensor): void {
  if (!context.gradEnabled || !(target.family?.edge ?? target.history)?.node.isParameter) return;
  throw new TensorError(op, "cannot write to a leaf that requires a gradient, or to its view; do so inside noGrad");
}

/** Refuses a target that cannot take a value for each cell. */
export function checkWritable(op: string, target: Tensor): void {
  checkNotLeaf(op, target);
  if (!overlapsItself(withPartsAt(target.layout, 0))) return;
  const { shape, strides } = target.layout;
  throw new TensorError(
    op,
    `the cells of a target of shape ${show(shape)} and strides ${show(strides)} overlap; clone it`,
  );
}

/** Refuses a target that has not the result's shape. */
export function checkShape(op: string, target: Tensor, shape: Shape): void {
  if (sameList(target.layout.shape, shape)) return;
  throw new TensorError(op, `a result of shape ${show(shape)} does not fit a target of ${show(target.layout.shape)}`);
}

/** Refuses tensors that are not all on one backend. */
export function checkTogether(op: string, a: Tensor, b: Tensor): void {
  if (a.storage.device === b.storage.device) return;
  throw new TensorError(op, `cannot combine ${a.summary} with ${b.summary}; move one with await to(backend)`);
}

/** Copies an operation's result to its target, which is writable. */
export function deliver(op: string, target: Tensor, result: Tensor): Tensor {
  checkShape(op, target, result.layout.shape);
  checkHolds(op, target.dtype, result.dtype);
  copy(op, target, result);
  recordWrite(op, target, result);
  return target;
}

/** An argument of a recorded write, or a copy if the write would overwrite what the gradient may need of it. */
export function spared<T>(op: string, argument: T, target: Tensor): T {
  return argument instanceof Tensor && argument.storage === target.storage ? (copied(op, argument) as T) : argument;
}

/** Takes note that `target` now holds `source` or, without one, constants. */
export function recordWrite(op: string, target: Tensor, source?: Tensor): void {
  if (!context.gradEnabled || !isInexact(target.dtype)) return;
  const value = source?.edge;
  if (value === undefined && target.edge === undefined) return;
  const inUse = watching.trace?.rewrote(target);
  if (target.family !== undefined) {
    rewriteFamily(op, target.family, target, value, inUse && withPartsAt(inUse));
    return;
  }
  const node = value ? unaryNode(op, value, unchanged) : unaryNode(op, target.edge, zerosLike);
  target.setEdge(edgeTo(node, target));
}

function zerosLike(grad: Tensor): Tensor {
  return filled("backward", grad.layout.shape, grad.dtype, 0);
}

/**
 * The storage's gradient now splits: the written cells' goes to `value`, and the others' to the history before.
 *
 * Under `vmap`, only the cells `inUse` are this example's, and the gaps between them may hold all the others. So the
 * gradient leaves the gaps out, unless `asStrided` may have reached into them.
 */
function rewriteFamily(op: string, family: Family, target: Tensor, value: Edge | undefined, inUse?: Layout): void {
  const { layout, storage } = target;
  const { dtype } = storage;
  const skipsGaps = inUse && !storage.offsetsSeen && overlappingDim(inUse) === undefined;
  const length = skipsGaps ? inUse.numel : storage.length;
  const placed = (cells: Layout): Layout => (skipsGaps ? withoutGaps(inUse, cells) : cells);
  // The storage's gradient is real, but the cells may be complex.
  const asCells = (pick: typeof through, flat: Tensor, cells: Layout): Tensor => {
    const parts = pick(flat, placed(withPartsAt(cells, 0)));
    return cells.imaginary === undefined ? parts : fromPlanes(parts);
  };
  // An earlier write has another length if the storage has grown since, or if only that write left the gaps out.
  const isAsBefore = family.derive && (family.edge as Edge).shape[0] === length;
  const before = family.derive ? (inUse ?? denseLayout((family.edge as Edge).shape)) : family.base;
  const earlier = family.derive && !isAsBefore ? family.derive(before) : family.edge;
  const nothingLeft = value !== undefined && withPartsAt(layout).numel === length;
  const node = new GradNode(op, [value, nothingLeft ? undefined : earlier], ([grad], wanted) => {
    const flat = grad as Tensor;
    if (!wanted[1]) return [asCells(through, flat, layout)];
    // A run of writes hands one gradient down, and each clears only its own cells.
    const rest = isAlone(flat) && !context.gradEnabled ? flat : copied("backward", flat);
    const written = wanted[0] ? copied("backward", asCells(through, flat, layout)) : undefined;
    asCells(through, rest, layout).zero_();
    return [written, isAsBefore ? rest : asCells(shareOf, rest, before)];
  });
  const edge: Edge = { node, slot: 0, shape: [length], dtype };
  family.rewrite(edge, (member) => ({
    node: unaryNode(op, edge, (grad) => ({ grad: asReal(grad), layout: placed(withPartsAt(member, 0)) })),
    slot: 0,
    shape: member.shape,
    dtype: member.imaginary === undefined ? dtype : complexTypeOf(dtype),
    derived: true,
  }));
}
