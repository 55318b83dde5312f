// Turns a list of kernels into a shorter one with the same effect. It is one more way to write kernel descriptions,
// so every backend gets it for free.

import type { ProgramSpec } from "../program.js";
import { defineProgram } from "../program.js";
import type { Buffers, Draft } from "./draft.js";
import { valuesOf } from "./draft.js";
import { inlineMaps } from "./inline.js";
import { mergeLoops } from "./merge.js";
import { reuseTemporaries } from "./reuse.js";
import { dropDead, mergeEqual, renameOverwritten } from "./simplify.js";
import { attachTails } from "./tails.js";

export type { Buffers, Draft } from "./draft.js";
export { append, readsOf } from "./draft.js";

type Pass = <B>(drafts: readonly Draft<B>[], buffers: Buffers<B>, values: ReadonlySet<B>) => Draft<B>[];

/** None of these makes a buffer, or takes the status of a value from one. */
const PASSES: readonly Pass[] = [mergeEqual, dropDead, inlineMaps, attachTails, mergeLoops, reuseTemporaries];

function defined<B>(draft: Draft<B>): Draft<B> {
  const program = draft.program.key === "" ? defineProgram(draft.program as ProgramSpec) : draft.program;
  return { ...draft, program, epilogue: draft.epilogue && defined(draft.epilogue) };
}

/** `drafts`, fused. None of them may be idle, or overwrite what it has yet to read. */
export function fuse<B>(drafts: readonly Draft<B>[], buffers: Buffers<B>): Draft<B>[] {
  const renamed = renameOverwritten(drafts, buffers);
  const values = valuesOf(renamed, buffers);
  return PASSES.reduce((result, pass) => pass(result, buffers, values), renamed).map(defined);
}
