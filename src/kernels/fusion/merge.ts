// Merges kernels that go over the same data into one loop with several outputs. A kernel may move up to an earlier
// group if all that it depends on has run by then, and a group may move down to it if nothing between depends on that.

import { countOf } from "../../views/shape.js";
import { footprintOf } from "../footprint.js";
import type { Operand } from "../kernel.js";
import { combined } from "./combine.js";
import type { Buffers, Draft } from "./draft.js";
import { readsOf } from "./draft.js";
import type { Group } from "./group.js";
import { groupOf, join } from "./group.js";

/** Moving a kernel further than this would keep its operands alive for long. */
const MOST_DISTANCE = 32;

/** A kernel, or a group of them, in the dependency graph. */
interface Node<B> {
  readonly draft: Draft<B>;
  group: Group<B> | undefined;
  position: number;
  /** The last position of anything that must run before it. */
  after: number;
  hasDependents: boolean;
  /** The node that it has become a part of. */
  host?: Node<B>;
}

function hostOf<B>(node: Node<B>): Node<B> {
  return node.host === undefined ? node : hostOf(node.host);
}

/** The last write to some memory, and the reads since. */
interface Accesses<B> {
  writer?: Node<B>;
  readers: Node<B>[];
}

/** Joins the kernels that can share a loop, and that read or write the same buffer. */
export function mergeLoops<B>(drafts: readonly Draft<B>[], buffers: Buffers<B>): Draft<B>[] {
  const uses = new Map<B, number>();
  for (const draft of drafts) for (const { buffer } of readsOf(draft)) uses.set(buffer, (uses.get(buffer) ?? 0) + 1);
  const context = { buffers, uses };
  const history = new Map<unknown, Accesses<B>>();
  const accessesTo = ({ buffer }: Operand<B>): Accesses<B> => {
    const home = buffers.homeOf(buffer);
    return history.get(home) ?? (history.set(home, { readers: [] }).get(home) as Accesses<B>);
  };
  let lastFault = -1;

  /** The recent groups that `draft` might join, the latest first, each with a buffer that both touch. */
  const partnersOf = (draft: Draft<B>, index: number): [Node<B>, B][] => {
    const partners = new Map<Node<B>, B>();
    const consider = (node: Node<B> | undefined, { buffer }: Operand<B>): void => {
      const host = node && hostOf(node);
      if (host?.group && index - host.position <= MOST_DISTANCE && !partners.has(host)) partners.set(host, buffer);
    };
    for (const operand of [...draft.inputs, ...draft.outputs]) consider(accessesTo(operand).writer, operand);
    // Sharing a broadcast input, such as a learning rate, saves no traffic.
    for (const input of draft.inputs)
      if (footprintOf(draft, input).numel >= countOf(draft.shape)) consider(accessesTo(input).readers.at(-1), input);
    return [...partners].sort(([a], [b]) => b.position - a.position);
  };

  /** When a fault is thrown, the user's tensors have had the writes before it, and none of those after it. */
  const mayPassFault = ({ members }: Group<B>): boolean =>
    members.every(({ outputs }) => outputs.every(({ buffer }) => buffers.isInternal(buffer)));

  const nodes = drafts.map((draft, index) => {
    const node: Node<B> = { draft, group: groupOf(draft, buffers), position: index, after: -1, hasDependents: false };
    const [reads, writes] = [readsOf(draft).map(accessesTo), draft.outputs.map(accessesTo)];
    const needs = [...reads, ...writes]
      .flatMap(({ writer }) => writer ?? [])
      .concat(...writes.map(({ readers }) => readers));
    const latestNeed = (): number =>
      needs.map(hostOf).reduce((last, need) => (need === node ? last : Math.max(last, need.position)), node.after);

    for (const [partner, link] of node.group ? partnersOf(draft, index) : []) {
      const [first, second] = [partner.group as Group<B>, node.group as Group<B>];
      const passesFault = partner.position < lastFault;
      const rises = latestNeed() <= partner.position && (!passesFault || mayPassFault(second));
      const sinks = !partner.hasDependents && (!passesFault || mayPassFault(first));
      const group = rises || sinks ? join(first, second, link, context) : undefined;
      if (group === undefined) continue;
      partner.host = node;
      node.group = group;
      node.after = Math.max(node.after, partner.after);
      node.hasDependents ||= partner.hasDependents;
      if (!sinks) node.position = partner.position;
    }

    node.after = latestNeed();
    for (const need of needs.map(hostOf)) if (need !== node) need.hasDependents = true;
    for (const { readers } of reads) readers.push(node);
    for (const accesses of writes) Object.assign(accesses, { writer: node, readers: [] });
    if (draft.program.canFault) lastFault = index;
    return node;
  });

  return nodes
    .filter(({ host }) => host === undefined)
    .sort((a, b) => a.position - b.position)
    .map(({ draft, group }) => (group && group.members.length > 1 ? combined(group, context) : draft));
}
