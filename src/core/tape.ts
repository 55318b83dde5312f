// The gradient graph, or tape, over tensors. Its parts are generic only so that `Tensor` can be built on them.

import * as generic from "./gradnode.js";
import type { Tensor } from "./tensor.js";

export type Edge = generic.Edge<Tensor>;
export type Patch = generic.Patch<Tensor>;
export type Gradients = generic.Gradients<Tensor>;
export type Backward = generic.Backward<Tensor>;
export type Family = generic.Family<Tensor>;
export type GradNode = generic.GradNode<Tensor>;
export const GradNode = generic.GradNode<Tensor>;
export type Leaf = generic.Leaf<Tensor>;

/** Whether `node` is where a tensor's gradients add up. */
export function isLeaf(node: GradNode | undefined): node is Leaf {
  return node instanceof generic.Leaf;
}

/** A leaf for `tensor`, which is not yet its history. */
export function leafFor(tensor: Tensor): Leaf {
  return new generic.Leaf(tensor);
}

/** The nodes that `roots` lead to, in the order that they were made, and so each after its inputs' nodes. */
function nodesBehind(roots: readonly Edge[], stopsAt: (node: GradNode) => boolean): GradNode[] {
  const nodes = new Set(roots.map(({ node }) => node));
  for (const node of nodes) if (!stopsAt(node)) for (const edge of node.inputs) if (edge) nodes.add(edge.node);
  return [...nodes].sort((a, b) => a.serial - b.serial);
}

/** The nodes between `roots` and the goals, those included, in the order that they were made. None is older than `oldest`. */
export function nodesLeadingTo(
  roots: readonly Edge[],
  isGoal: (node: GradNode) => boolean,
  oldest: number,
): Set<GradNode> {
  const leading = new Set<GradNode>();
  for (const node of nodesBehind(roots, (node) => node.serial < oldest || isGoal(node)))
    if (isGoal(node) || node.inputs.some((edge) => edge !== undefined && leading.has(edge.node))) leading.add(node);
  return leading;
}

/** The part of the tape that one function recorded. */
export interface Section {
  /** Its nodes that lead to an exit, each after its inputs' nodes. */
  readonly nodes: ReadonlySet<GradNode>;
  /** The edges by which gradients leave it, each once. */
  readonly exits: readonly Edge[];
}

/** The section between `roots` and the nodes that lie outside. */
export function sectionBehind(roots: readonly Edge[], isOutside: (node: GradNode) => boolean): Section {
  const nodes = new Set<GradNode>();
  const exits = new Map<string, Edge>();
  const leadsOut = (edge: Edge | undefined): boolean => {
    if (edge === undefined || !isOutside(edge.node)) return edge !== undefined && nodes.has(edge.node);
    exits.set(`${edge.node.serial} ${edge.slot}`, edge);
    return true;
  };
  for (const node of nodesBehind(roots, isOutside))
    if (!isOutside(node) && node.inputs.filter(leadsOut).length > 0) nodes.add(node);
  roots.forEach(leadsOut);
  return { nodes, exits: [...exits.values()] };
}
