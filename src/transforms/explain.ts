// A plan, for people to read.

import type { DType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import type { KernelProfile } from "../core/profile.js";
import { fused } from "../graph/fuse.js";
import type { Graph, Slot } from "../graph/graph.js";
import { Plan } from "../graph/plan.js";
import { readsOf } from "../kernels/fusion/index.js";
import type { Shape } from "../views/shape.js";

/**
 * One kernel of a compiled function.
 * @category Compiling
 */
export interface KernelExplanation {
  readonly kind: KernelProfile["kind"];
  /** The operations that were fused into it. */
  readonly operations: readonly string[];
  /** The sizes of its loop. */
  readonly shape: Shape;
  /** The dtype that it writes. */
  readonly dtype: DType;
  readonly backend: string;
}

/**
 * What a compiled function does for some arguments.
 * @category Compiling
 */
export interface Explanation {
  /** In the order that they run. */
  readonly kernels: readonly KernelExplanation[];
  /** The most bytes that values between the kernels take at once. */
  readonly temporaryBytes: number;
  /** The kernels and the storages between them, in Graphviz's DOT language. */
  readonly graphviz: string;
  /** Why no trace can stand for the function, if none can. It then has no kernels to list, and runs anew even if pure. */
  readonly eager?: string;
}

/** Lines of text as a DOT string. A backend's name is anyone's text. */
function quoted(...lines: string[]): string {
  return `"${lines
    .map((line) =>
      line
        .replace(/["\\]/g, "\\$&")
        .replaceAll("&", "&amp;")
        .replace(/\p{Cc}/gu, " "),
    )
    .join("\\n")}"`;
}

/** Describes the plan of `graph`. A string says why there is none. */
export function explanationOf(graph: Graph | string): Explanation {
  if (typeof graph === "string") return { kernels: [], temporaryBytes: 0, graphviz: "digraph {}\n", eager: graph };
  const fusion = fused(graph);
  const drafts = fusion.kernels;
  const { temporaryBytes } = new Plan("explain", fusion);
  const operands = drafts.flatMap((draft) => [...readsOf(draft), ...draft.outputs]);
  const used = [...new Set(operands.map(({ buffer }) => buffer))];
  const kernels = drafts.map(({ program, operations, shape, outputs: [{ buffer }] }) => ({
    kind: program.kind,
    operations,
    shape: [...shape],
    dtype: buffer.dtype,
    backend: buffer.device.name,
  }));
  const numbers = new Map(used.map((slot, i) => [slot, i]));
  const namesOf = (operands: readonly { buffer: Slot }[]): string[] => [
    ...new Set(operands.map(({ buffer }) => `storage${numbers.get(buffer)}`)),
  ];
  const lines = [
    ...used.map(({ role, dtype, length }, index) => `storage${index} [label=${quoted(role, `${length} ${dtype}`)}]`),
    ...kernels.flatMap(({ kind, operations, shape, backend }, i) => [
      `kernel${i} [shape=box, label=${quoted(`${kind} ${show(shape)} on ${backend}`, operations.join(", "))}]`,
      ...namesOf(readsOf(drafts[i]).filter((read) => read !== drafts[i].epilogue?.inputs[0])).map(
        (name) => `${name} -> kernel${i}`,
      ),
      ...namesOf(drafts[i].outputs).map((name) => `kernel${i} -> ${name}`),
    ]),
  ];
  return { kernels, temporaryBytes, graphviz: `digraph {\n${lines.map((line) => `  ${line};\n`).join("")}}\n` };
}
