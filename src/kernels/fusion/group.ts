// Kernels that share one loop, and so can run as one with several outputs. What a member writes reaches the
// later members in registers, and is stored only if something outside the group needs it.

import { mayOverlap } from "../../views/overlap.js";
import { countOf, sameList } from "../../views/shape.js";
import { footprintOf, inStep } from "../footprint.js";
import type { Operand } from "../kernel.js";
import { MOST_ROW_SLOTS, rowLoopOf } from "../rows.js";
import type { Side } from "./alignment.js";
import { align } from "./alignment.js";
import { sameOperand } from "./assembly.js";
import { MOST_INPUTS, MOST_NODES, SHORT_ROW, summaryOf } from "./cost.js";
import type { Buffers, Draft, Restatement } from "./draft.js";
import { restated, simplified } from "./draft.js";

/** As many as a shader may bind on every GPU. More outputs than this also compete for the ways of a CPU's cache. */
const MOST_BUFFERS = 8;
const MOST_MEMBERS = 16;
/** With fewer cells, a launch costs more than any order of visiting them does. */
const FEW_CELLS = 1024;

/** Output number `output` of a member. */
export interface Write<B> {
  readonly member: Draft<B>;
  readonly output: number;
  readonly operand: Operand<B>;
}

export interface Group<B> {
  readonly shape: readonly number[];
  /** 1 if a member is a reduction, which makes the last dim a row; otherwise 0. */
  readonly inner: number;
  /** Maps and reductions over `shape`, in order. A map of one value for each row stands still along it. */
  readonly members: readonly Draft<B>[];
}

/** Where a group's values come from and go. */
export interface Traffic<B> {
  /** The distinct operands that it reads from memory. */
  readonly loads: readonly Operand<B>[];
  readonly stores: readonly Write<B>[];
  /** For each input of each member, the write that it gets its value from, if any. */
  readonly sources: readonly (readonly (Write<B> | undefined)[])[];
}

/** What grouping needs to know of the whole list of kernels. */
export interface Context<B> {
  readonly buffers: Buffers<B>;
  /** How many inputs each buffer is. */
  readonly uses: ReadonlyMap<B, number>;
}

/** `draft` as a group of one, if it can share a loop. One that may fault cannot: it must spoil no other's outputs. */
export function groupOf<B>(draft: Draft<B>, buffers: Buffers<B>): Group<B> | undefined {
  const { program, outputs } = draft;
  // A search for a position has faster kernels of its own.
  const foldsRows =
    program.kind === "reduce" &&
    program.fold.append === undefined &&
    program.element.length <= MOST_ROW_SLOTS &&
    buffers.backendOf(outputs[0].buffer).fusesRows !== undefined;
  if (!(program.kind === "map" || foldsRows) || program.canFault || countOf(draft.shape) === 0) return undefined;
  const member = simplified(draft);
  return member.inner === Number(foldsRows)
    ? { shape: member.shape, inner: member.inner, members: [member] }
    : undefined;
}

export function trafficOf<B>({ shape, members }: Group<B>, { buffers, uses }: Context<B>): Traffic<B> {
  const loads: Operand<B>[] = [];
  const writes: Write<B>[] = [];
  const placeOf = (operand: Operand<B>): number => writes.findIndex((write) => inStep(shape, write.operand, operand));
  const forwarded = new Map<B, number>();
  const sources = members.map((member) => {
    const own = member.inputs.map((input) => {
      const place = placeOf(input);
      if (place >= 0) forwarded.set(input.buffer, (forwarded.get(input.buffer) ?? 0) + 1);
      else if (!loads.some((load) => sameOperand(shape, load, input))) loads.push(input);
      return place < 0 ? undefined : writes[place];
    });
    for (const [output, operand] of member.outputs.entries()) {
      const place = placeOf(operand);
      writes[place < 0 ? writes.length : place] = { member, output, operand };
    }
    return own;
  });
  const isNeeded = ({ operand: { buffer } }: Write<B>): boolean =>
    !buffers.isTemporary(buffer) || (forwarded.get(buffer) ?? -1) !== uses.get(buffer);
  return { loads, stores: writes.filter(isNeeded), sources };
}

/** `group`'s loop, linked by its operand on `buffer`: one that it writes, if there is one. */
function sideOf<B>({ shape, inner, members }: Group<B>, buffer: B): Side | undefined {
  const isLink = (operand: Operand<B>): boolean => operand.buffer === buffer;
  const writer = members.find(({ outputs }) => outputs.some(isLink));
  const link = (writer?.outputs ?? members.flatMap(({ inputs }) => inputs)).find(isLink);
  return link && { shape, inner, link };
}

/** `group`'s members in a loop over `shape`. */
function membersIn<B>(group: Group<B>, shape: readonly number[], move: Restatement): readonly Draft<B>[] {
  const numbered = { offset: 0, strides: group.shape.map((_, d) => d + 1) };
  const isUnchanged = sameList(group.shape, shape) && sameList(move(numbered).strides, numbered.strides);
  return isUnchanged ? group.members : group.members.map((member) => restated(member, shape, move));
}

/** Whether `writer` writes a cell that `other` touches at another place in their loop. */
function disturbs<B>(writer: Draft<B>, other: Draft<B>, buffers: Buffers<B>): boolean {
  return writer.outputs.some((write) => {
    const home = buffers.homeOf(write.buffer);
    const collides = (operand: Operand<B>): boolean =>
      operand.buffer === write.buffer
        ? !inStep(writer.shape, write, operand) && mayOverlap(footprintOf(writer, write), footprintOf(other, operand))
        : buffers.homeOf(operand.buffer) === home;
    return other.inputs.some(collides) || other.outputs.some(collides);
  });
}

/** The dim along which `operand` lies closest together, if it moves along all of them; otherwise −1. */
function fastestDim({ strides }: Operand<unknown>): number {
  const reaches = strides.map(Math.abs);
  return reaches.includes(0) ? -1 : reaches.indexOf(Math.min(...reaches));
}

/** Whether the user has asked that `buffer` go through memory. */
function isMaterialized<B>(buffer: B, buffers: Buffers<B>): boolean {
  return buffers.isTemporary(buffer) && !buffers.isInternal(buffer);
}

/** Whether one kernel may do `group`'s work, and is within the limits on size. */
function isFeasible<B>(
  { shape, members }: Group<B>,
  { loads, stores, sources }: Traffic<B>,
  buffers: Buffers<B>,
): boolean {
  const outputs = stores.map(({ operand }) => operand);
  // The threads of a row all read such a cell, so none of them may write it.
  const isRaced = ({ buffer, strides }: Operand<B>): boolean =>
    strides[shape.length - 1] === 0 && loads.some((load) => load.buffer === buffer);
  return (
    outputs.length > 0 &&
    !outputs.some(isRaced) &&
    !sources.some((own) => own.some((write) => write && isMaterialized(write.operand.buffer, buffers))) &&
    members.reduce((size, { program }) => size + summaryOf(program).size, 0) <= MOST_NODES &&
    loads.length <= MOST_INPUTS &&
    new Set([...loads, ...outputs].map(({ buffer }) => buffer)).size <= MOST_BUFFERS
  );
}

/** Whether `group` would run at least as fast as its `parts` do one after the other. */
function pays<B>(
  { shape, inner }: Group<B>,
  parts: readonly Group<B>[],
  { loads, stores }: Traffic<B>,
  buffers: Buffers<B>,
): boolean {
  const outputs = stores.map(({ operand }) => operand);
  const operands = [...loads, ...outputs];
  if (inner === 1 && !buffers.backendOf(outputs[0].buffer).fusesRows?.(rowLoopOf({ shape, inputs: loads, outputs })))
    return false;
  if (countOf(shape) < FEW_CELLS) return true;

  // A map reads a transposed input through tiles. Nothing else goes well against the grain.
  const dims = new Set((inner === 1 ? operands : outputs).map(fastestDim).filter((dim) => dim >= 0));
  const [dim = shape.length - 1] = dims;
  const hadShortRows = parts.every((part) => part.shape[part.shape.length - 1] <= SHORT_ROW);
  return outputs.length <= MOST_BUFFERS && dims.size <= 1 && (inner === 1 || shape[dim] > SHORT_ROW || hadShortRows);
}

/** `maps`, standing still along the rows of `group`, if they have one cell for each of those. */
function fittedTo<B>(group: Group<B>, maps: Group<B>): Group<B> {
  const shape = [...maps.shape, ...group.shape.slice(-1)];
  if (group.inner === 0 || maps.inner === 1 || countOf(shape) !== countOf(group.shape)) return maps;
  const still: Restatement = (cursor) => ({ ...cursor, strides: [...cursor.strides, 0] });
  return { shape, inner: 1, members: maps.members.map((member) => restated(member, shape, still)) };
}

/** `first` and then `second` as one group, if that gives the same results and pays. Both touch the buffer `link`. */
export function join<B>(first: Group<B>, second: Group<B>, link: B, context: Context<B>): Group<B> | undefined {
  if (first.members.length + second.members.length > MOST_MEMBERS) return undefined;
  const parts = [first, fittedTo(first, second)];
  const [a, b] = parts.map((part) => sideOf(part, link));
  const alignment = a && b && align(a, b);
  if (alignment === undefined) return undefined;
  const { shape, moves } = alignment;
  const [earlier, later] = parts.map((part, s) => membersIn(part, shape, moves[s]));
  const { buffers } = context;
  if (earlier.some((x) => later.some((y) => disturbs(x, y, buffers) || disturbs(y, x, buffers)))) return undefined;
  const group = { shape, inner: Math.max(first.inner, second.inner), members: [...earlier, ...later] };
  const traffic = trafficOf(group, context);
  return isFeasible(group, traffic, buffers) && pays(group, parts, traffic, buffers) ? group : undefined;
}
