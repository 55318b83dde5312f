// Reads an einsum equation, and chooses the order of its pairwise products. Labels and sizes only: no tensors.

import { show, TensorError } from "../../core/errors.js";
import type { Shape } from "../../views/shape.js";

/** One letter for each dim. The dims under an ellipsis get letters of their own, counted from the last. */
export type Labels = readonly string[];

/** An equation, for operands of known shapes. */
export interface Contraction {
  readonly inputs: readonly Labels[];
  readonly output: Labels;
  readonly sizes: ReadonlyMap<string, number>;
  /** For each operand, the labels that another or the output needs. Dims of size 1 are never among them. */
  readonly needed: readonly Labels[];
  /** Each multiplies two operands, keeps some of their labels, and gives one more operand. */
  readonly pairs: readonly Pair[];
}

interface Pair {
  readonly left: number;
  readonly right: number;
  readonly kept: Labels;
}

const TERM = /^([a-z]*)(\.\.\.)?([a-z]*)$/i;

function refuse(equation: string, reason: string): never {
  throw new TensorError("einsum", `in ${show(equation)}, ${reason}`);
}

/** The labels of `term`, whose ellipsis stands for `hidden(letters)` dims. */
function labelsOf(equation: string, term: string, hidden: (letters: number) => number): Labels {
  const [, head, dots, tail] =
    TERM.exec(term) ?? refuse(equation, `cannot read ${show(term)}; use letters, and at most one "..."`);
  const length = dots ? hidden(head.length + tail.length) : 0;
  return [...head, ...Array.from({ length }, (_, d) => `...[${d - length}]`), ...tail];
}

function sizesOf(equation: string, inputs: readonly Labels[], shapes: readonly Shape[]): Map<string, number> {
  const sizes = new Map<string, number>();
  for (const [i, labels] of inputs.entries()) {
    if (labels.length !== shapes[i].length)
      refuse(equation, `term ${i} does not match shape ${show(shapes[i])}; give one letter for each dim`);
    for (const [d, label] of labels.entries()) {
      const [size, first, known] = [shapes[i][d], shapes[i][labels.indexOf(label)], sizes.get(label) ?? 1];
      if (size !== first || (size !== known && size !== 1 && known !== 1)) {
        const remedy = "sizes must be equal, or 1 in one of two operands";
        refuse(equation, `${label} has sizes ${size === first ? known : first} and ${size}; ${remedy}`);
      }
      if (known === 1) sizes.set(label, size);
    }
  }
  return sizes;
}

/** Takes, again and again, the pair that shrinks the operands most, and of those the one that is least work. */
function order(operands: readonly Labels[], output: Labels, sizes: Contraction["sizes"]): Pair[] {
  const cellsOf = (labels: Labels): number => labels.reduce((cells, label) => cells * (sizes.get(label) ?? 1), 1);
  const waiting = new Map(operands.entries());
  const pairs: Pair[] = [];
  while (waiting.size > 1) {
    const uses = tally([output, ...waiting.values()]);
    let best: (Pair & { costs: number[] }) | undefined;
    for (const [left, a] of waiting) {
      for (const [right, b] of waiting) {
        if (right <= left) continue;
        const all = [...new Set([...a, ...b])];
        const kept = all.filter((label) => uses[label] > Number(a.includes(label)) + Number(b.includes(label)));
        // An outer product only makes work for the products after it.
        const isOuter = Number(all.length === a.length + b.length && a.length > 0 && b.length > 0);
        const costs = [isOuter, cellsOf(kept) - cellsOf(a) - cellsOf(b), cellsOf(all)];
        const excess = best?.costs.map((cost, i) => cost - costs[i]).find((difference) => difference !== 0);
        if (best === undefined || (excess ?? 0) > 0) best = { left, right, kept, costs };
      }
    }
    const { left, right, kept } = best as Pair;
    waiting.delete(left);
    waiting.delete(right);
    waiting.set(operands.length + pairs.length, kept);
    pairs.push({ left, right, kept });
  }
  return pairs;
}

function tally(terms: readonly Labels[]): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const label of terms.flat()) counts[label] = (counts[label] ?? 0) + 1;
  return counts;
}

/** What `equation` means for operands of `shapes`. */
export function contractionOf(equation: string, shapes: readonly Shape[]): Contraction {
  const [left, ...rights] = equation.replaceAll(" ", "").split("->");
  const terms = left.split(",");
  if (terms.length !== shapes.length)
    refuse(equation, `there are ${terms.length} terms for ${shapes.length} operands; give one term for each`);
  const inputs = terms.map((term, i) => labelsOf(equation, term, (letters) => shapes[i].length - letters));
  const sizes = sizesOf(equation, inputs, shapes);

  const counts = tally(inputs);
  const letters = Object.keys(counts).filter((label) => label.length === 1);
  const implicit = ["...", ...letters.filter((letter) => counts[letter] === 1).sort()].join("");
  const output = labelsOf(
    equation,
    rights.length > 0 ? rights.join("->") : implicit,
    () => sizes.size - letters.length,
  );
  for (const [d, label] of output.entries()) {
    if (!sizes.has(label) || output.indexOf(label) < d)
      refuse(equation, `the result cannot have ${label}; give it only letters of the operands, each once`);
  }

  const wide = inputs.map((labels, i) => [...new Set(labels.filter((_, d) => shapes[i][d] !== 1))]);
  const uses = tally([output, ...wide]);
  const needed = wide.map((labels) => labels.filter((label) => uses[label] > 1));
  return { inputs, output, sizes, needed, pairs: order(needed, output, sizes) };
}
