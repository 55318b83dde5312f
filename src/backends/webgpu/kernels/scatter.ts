// Indexed stores and additions, a thread for each cell. Cells that collide meet in atomics.

import type { KernelOf, ScatterProgram } from "../../../plugin.js";
import { countOf } from "../../../plugin.js";
import type { Plan } from "../runtime/plan.js";
import { type GpuKernel, range, type Slot, type Source, THREADS } from "../wgsl/module.js";
import type { Shader } from "../wgsl/shader.js";
import { withUsualRank } from "./geometry.js";

type Action = "add" | "storeContended" | "storeHigh" | "storeLow";

function write(shader: Shader, kernel: GpuKernel, action: Action): Source {
  const { value, coordinates } = kernel.program as ScatterProgram;
  const [output] = shader.outputs;
  const indices = shader.indices();
  const { code, values } = shader.evaluate([value, ...coordinates], { indices });
  const { inside, shift } = output.lookUp(values.slice(1));
  return shader.finish(/* wgsl */ `
    let cell = group * ${THREADS}u + thread;
    if (cell >= ${shader.arg("cells")}) { return; }
    ${shader.unflatten("cell", range(shader.rank))}
    ${code}
    if (${inside}) { ${output[action](`${output.at(indices)} + ${shift}`, values[0])} }`);
}

export function scatter(plan: Plan, given: KernelOf<"scatter", Slot>): void {
  const kernel = withUsualRank(given);
  const { accumulate, outputs } = kernel.program;
  const cells = countOf(kernel.shape);
  const stores: Action[] = outputs[0] === "int64" ? ["storeHigh", "storeLow"] : ["storeContended"];
  for (const action of accumulate ? (["add"] as const) : stores) {
    plan.dispatch(kernel, { groups: Math.ceil(cells / THREADS), args: { cells } }, write, action);
  }
}
