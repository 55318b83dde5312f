// Checks a form against its program, and works out how far each operand reaches from its offset. A launch is then
// in bounds if two comparisons for each operand say so.

import * as z from "zod/mini";
import type { FormDescription, Steps } from "../../backends/remote/descriptions.js";
import { demand, MOST_DIMS, MOST_OPERANDS } from "../../backends/remote/protocol.js";
import type { Runner } from "../../core/device.js";
import type { DType } from "../../core/dtypes.js";
import type { Value } from "../../kernels/expr.js";
import { footprintOf } from "../../kernels/footprint.js";
import type { Kernel } from "../../kernels/kernel.js";
import { NONE } from "../../kernels/kernel.js";
import { isIdle } from "../../kernels/planner.js";
import type { KernelKind } from "../../kernels/program.js";
import { extentOf } from "../../views/layout.js";
import { countOf, LIMITS } from "../../views/shape.js";
import { parseJson } from "../schemas.js";
import type { CheckedProgram } from "./programs.js";

/** The first and last elements that an operand can touch, counted from its offset. */
export type Reach = ReturnType<typeof extentOf>;

/** All of a launch but its buffers, offsets and scalars. */
export interface Form {
  readonly checked: CheckedProgram;
  /** Its offsets are 0. */
  readonly kernel: Kernel<undefined>;
  /** For each input and then each output. One that is never touched has no reach. */
  readonly dtypes: readonly DType[];
  readonly reaches: readonly (Reach | undefined)[];
  /** Made at the first launch. */
  runner: Runner | undefined;
}

const size = (least: number): z.ZodMiniInt => z.int().check(z.minimum(least), z.maximum(LIMITS.elements));
const list = <T>(item: z.ZodMiniType<T>, most: number): z.ZodMiniType<T[]> => z.array(item).check(z.maxLength(most));
const strides = list(z.int(), MOST_DIMS);
const lookup = list(z.strictObject({ size: size(1), stride: z.int() }), MOST_DIMS);
const operands = list(z.strictObject({ strides, lookup }), MOST_OPERANDS);
const DESCRIPTION: z.ZodMiniType<FormDescription> = z.strictObject({
  program: size(0),
  shape: list(size(0), MOST_DIMS),
  inner: size(0),
  inputs: operands,
  outputs: operands,
  counters: list(strides, MOST_OPERANDS),
});

/** A reduction may have any number. */
const INNER_DIMS: Readonly<Partial<Record<KernelKind, number>>> = { map: 0, scatter: 0, scan: 1, sort: 1, gemm: 3 };

function checkLoop({ program, counters: needed, coordinates }: CheckedProgram, kernel: Kernel<undefined>): void {
  const { shape, inner, inputs, outputs, counters } = kernel;
  const rank = shape.length;
  demand(
    inner <= rank && inner === (INNER_DIMS[program.kind] ?? inner),
    `a ${program.kind} cannot have ${inner} inner dims`,
  );
  demand(
    !isIdle(kernel) && countOf(shape) <= Number.MAX_SAFE_INTEGER,
    "a loop must write some cells, and not too many",
  );
  const counts = inputs.length === program.inputs.length && outputs.length === program.outputs.length;
  demand(counts && counters.length >= needed, "a form's operands or counters are not its program's");
  demand(
    [...inputs, ...outputs, ...counters].every(({ strides }) => strides.length === rank),
    "there must be one stride for each dim",
  );
  const stored = program.kind === "scatter" ? program.coordinates.length : 0;
  demand(
    inputs.every(({ lookup }, i) => lookup.length === (coordinates[i] ?? lookup.length)) &&
      outputs.every(({ lookup }) => lookup.length === stored),
    "there must be one lookup axis for each coordinate",
  );

  const standsStill = ({ strides }: Steps, dim: number): boolean => strides[dim] === 0 || shape[dim] === 1;
  if (program.kind === "reduce") {
    const folds = (output: Steps): boolean => shape.every((_, dim) => dim < rank - inner || standsStill(output, dim));
    demand(outputs.every(folds), "a reduction's output cannot move along an inner dim");
  } else if (program.kind === "gemm") {
    const [a, b, ...sums] = [...inputs, ...outputs];
    const isProduct =
      standsStill(a, rank - 2) && standsStill(b, rank - 3) && sums.every((c) => standsStill(c, rank - 1));
    demand(isProduct, "a gemm's operand moves along a dim that it does not have");
  }
}

/** The reach of each operand of `kernel`, whose offsets are 0. Only a sort's depends on its `scalars`. */
export function reachesOf(kernel: Kernel<undefined>, scalars: readonly Value[]): Reach[] {
  const launch = { ...kernel, scalars };
  return [...kernel.inputs, ...kernel.outputs].map((operand) => extentOf(footprintOf(launch, operand)));
}

/** The form that the JSON `text` describes, for one of `programs`. */
export function parseForm(text: string, programs: readonly (CheckedProgram | undefined)[]): Form {
  const { program: slot, shape, inner, inputs, outputs, counters } = parseJson("a form", DESCRIPTION, text);
  const checked = programs[slot];
  demand(checked !== undefined, `there is no program ${slot}`);
  const { program } = checked;
  // An empty fold or product reads none of its terms, whose buffers may well be empty too.
  const unread = !shape.includes(0) ? 0 : program.kind === "gemm" ? 2 : inputs.length;
  const operandOf = ({ strides, lookup }: Steps, isRead: boolean): Kernel<undefined>["inputs"][number] => ({
    buffer: undefined,
    offset: 0,
    strides: isRead ? strides : strides.map(() => 0),
    lookup,
  });
  const kernel: Kernel<undefined> = {
    program,
    shape,
    inner,
    inputs: inputs.map((input, i) => operandOf(input, i >= unread)),
    outputs: outputs.map((output) => operandOf(output, true)),
    counters: counters.map((strides) => ({ offset: 0, strides })),
    scalars: NONE,
  };
  checkLoop(checked, kernel);
  const reaches = reachesOf(kernel, shape.slice(-1)).map((reach, i) => (i < unread ? undefined : reach));
  return { checked, kernel, dtypes: [...program.inputs, ...program.outputs], reaches, runner: undefined };
}
