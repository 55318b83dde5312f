// Einstein summation, as views, sums and matrix products.

import { promote } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import { BoundedCache } from "../kernels/cache.js";
import { countOf, sameList, upTo } from "../views/shape.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { Promoted } from "./framework/types.js";
import { typed, widened } from "./framework/widening.js";
import type { Contraction, Labels } from "./lowering/einsum.js";
import { contractionOf } from "./lowering/einsum.js";

/** A tensor whose dims have names. */
interface Term {
  readonly tensor: Tensor;
  readonly labels: Labels;
}

/** `term` with one dim for each of `groups`, in which those of its labels that it has are merged. */
function arranged({ tensor, labels }: Term, groups: readonly Labels[]): Tensor {
  const order: number[] = [];
  const shape = groups.map((group) => {
    let size = 1;
    for (const label of group) {
      const dim = labels.indexOf(label);
      if (dim < 0) continue;
      order.push(dim);
      size *= tensor.layout.shape[dim];
    }
    return size;
  });
  const permuted = order.every((dim, place) => dim === place) ? tensor : tensor.permute(order);
  return sameList(shape, permuted.layout.shape) ? permuted : permuted.reshape(shape);
}

function singly(labels: Labels): Labels[] {
  return labels.map((label) => [label]);
}

/** Takes the diagonal of dims that share a label, and sums over those that are not `needed`. */
function simplified({ tensor, labels }: Term, needed: Labels): Term {
  if (labels.length === needed.length) return { tensor, labels };
  const dim2 = labels.findIndex((label, d) => labels.indexOf(label) < d);
  if (dim2 >= 0) {
    const dim1 = labels.indexOf(labels[dim2]);
    const rest = labels.filter((_, d) => d !== dim1 && d !== dim2);
    return simplified({ tensor: tensor.diagonal({ dim1, dim2 }), labels: [...rest, labels[dim1]] }, needed);
  }
  const dims = upTo(labels.length).filter((d) => !needed.includes(labels[d]));
  const isSum = countOf(dims.map((d) => tensor.size(d))) !== 1;
  return {
    tensor: isSum ? tensor.sum(dims, { dtype: tensor.dtype }) : tensor.squeeze(dims),
    labels: labels.filter((label) => needed.includes(label)),
  };
}

function multiplied(a: Term, b: Term, kept: Labels, sizes: Contraction["sizes"]): Term {
  const summed = a.labels.filter((label) => !kept.includes(label));
  if (summed.length === 0) return { tensor: arranged(a, singly(kept)).mul(arranged(b, singly(kept))), labels: kept };
  const batch = kept.filter((label) => a.labels.includes(label) && b.labels.includes(label));
  const rows = a.labels.filter((label) => !b.labels.includes(label));
  const columns = b.labels.filter((label) => !a.labels.includes(label));
  const outer = singly(batch);
  const matrices = arranged(a, [...outer, rows, summed]).matmul(arranged(b, [...outer, summed, columns]));
  const labels = [...batch, ...rows, ...columns];
  return { tensor: matrices.view(labels.map((label) => sizes.get(label) as number)), labels };
}

const contractions = new BoundedCache<string, Contraction>(256);

/**
 * Einstein summation: multiplies `operands`, and sums over each letter of `equation` that the result lacks. Each letter
 * names a dim, so `"ik,kj->ij"` takes `[i, k]` and `[k, j]` to `[i, j]`. Without `->`, the result has the letters that
 * appear once, in alphabetical order. A repeated letter in one term takes a diagonal, `...` stands for any further
 * dims, and sizes of 1 broadcast. The operands may also come as one array.
 *
 * Operands are multiplied two at a time, always the pair with the smallest result first. The result never shares their
 * storage, and need not be contiguous.
 *
 * @example
 * ```ts
 * const [queries, keys] = [sw.ones([4, 5, 8]), sw.ones([4, 7, 8])];
 * console.log(sw.einsum("...qd,...kd->...qk", queries, keys).shape); // [4, 5, 7]
 * console.log(sw.einsum("ii", sw.eye(3)).item()); // 3
 * ```
 * @throws {@link TensorError} if the equation cannot be read or does not suit the operands' shapes, or two boolean
 * operands are summed over.
 * @category Products
 */
export const einsum: {
  <X extends readonly Tensor[]>(equation: string, ...operands: X): Tensor<Promoted<X[number]>>;
  <X extends readonly Tensor[]>(equation: string, operands: readonly [...X]): Tensor<Promoted<X[number]>>;
} = operation({
  name: "einsum",
  positional: {
    equation: arg.text,
    operands: (op, name, value) => arg.anyTensors(op, name, (value as unknown[]).flat()),
  },
  variadic: true,
  fuse: true,
  run({ equation, operands }) {
    const shapes = operands.map((operand) => operand.layout.shape);
    const { inputs, output, sizes, needed, pairs } = contractions.obtain(
      `${shapes.length}|${shapes.join(";")}|${equation}`,
      () => contractionOf(equation, shapes),
    );
    const dtype = operands.map((operand) => operand.dtype).reduce(promote);
    // 16-bit floats are rounded once, so only a lone step may take them as they are.
    const steps = pairs.length + inputs.filter((labels, i) => labels.length !== needed[i].length).length;
    const terms = operands.map((x, i) => {
      const tensor = typed(x, dtype);
      return simplified({ tensor: steps > 1 ? widened(tensor) : tensor, labels: inputs[i] }, needed[i]);
    });
    for (const { left, right, kept } of pairs) terms.push(multiplied(terms[left], terms[right], kept, sizes));
    const result = typed(arranged(terms[terms.length - 1], singly(output)), dtype);
    return result.storage === operands[0].storage ? result.clone() : result;
  },
});
