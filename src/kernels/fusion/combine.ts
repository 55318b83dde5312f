// Writes the one kernel that does the work of a group: a map with several outputs, or a row kernel.

import type { RealDType } from "../../core/dtypes.js";
import { roundTo } from "../conversions.js";
import type { Expr } from "../expr.js";
import { folded } from "../folds.js";
import type { MapProgram, ReduceProgram, RowFold } from "../program.js";
import { Assembly } from "./assembly.js";
import type { Draft } from "./draft.js";
import type { Context, Group, Write } from "./group.js";
import { trafficOf } from "./group.js";

function dtypeOf<B>({ member, output }: Write<B>): RealDType {
  return member.program.outputs[output];
}

export function combined<B>(group: Group<B>, context: Context<B>): Draft<B> {
  const { shape, inner, members } = group;
  const { stores, sources } = trafficOf(group, context);
  const assembly = new Assembly<B>(shape);
  const folds: RowFold[] = [];
  const known = new Map<Write<B>, Expr>();

  const compute = ({ member, output }: Write<B>): Expr => {
    const program = member.program as MapProgram | ReduceProgram;
    const load = (input: number): Expr | undefined => {
      const source = sources[members.indexOf(member)][input];
      return source && roundTo(known.get(source) ?? remember(source), dtypeOf(source));
    };
    if (program.kind === "map") return assembly.take(member, [program.values[output]], { load })[0];
    // Taking the element adds the folds that it depends on, so they come first.
    const element = assembly.take(member, program.element, { load });
    const first = folds.reduce((slots, each) => slots + each.element.length, 0);
    folds.push({ element, fold: program.fold });
    return assembly.take(member, [program.finish[output]], {
      folded: (slot) => folded(first + slot, element[slot].type),
    })[0];
  };
  const remember = (write: Write<B>): Expr => known.set(write, compute(write)).get(write) as Expr;

  const values = stores.map((write) => known.get(write) ?? remember(write));
  const draft = assembly.finish(
    { ...members[0], inner, outputs: stores.map(({ operand }) => operand) },
    { kind: "map", key: "", canFault: false, inputs: [], outputs: stores.map(dtypeOf), values },
    members.flatMap(({ operations }) => operations),
  );
  if (inner === 0) return draft;
  const perRow = [...draft.inputs, ...draft.outputs, ...draft.counters].map(({ strides }) => strides.at(-1) === 0);
  return { ...draft, program: { ...(draft.program as MapProgram), kind: "row", folds, perRow } };
}
