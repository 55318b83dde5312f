// A routine's own WGSL. The backend adds the bindings, the entry point, and functions that reach the operands' cells.

import type { Kernel, Operand, ProgramBase } from "../../../plugin.js";
import type { Plan } from "../runtime/plan.js";
import { type GpuKernel, operandAt, range, type Slot, type Source, unroll } from "../wgsl/module.js";
import type { Access, Port } from "../wgsl/port.js";
import type { Shader } from "../wgsl/shader.js";

/** An operand whose lookup axes are its batch dims and then its core dims. */
export interface CustomOperand {
  readonly name: string;
  readonly batchRank: number;
  /** Whether it is read four cells at a time, along its last dim. */
  readonly isQuad: boolean;
}

/**
 * The program of a kernel whose two dims count its workgroups and the instructions of each. Its scalars are `integers`
 * and then `floats`.
 */
export interface CustomProgram extends ProgramBase {
  readonly kind: "routine";
  readonly operands: readonly CustomOperand[];
  readonly integers: readonly string[];
  readonly floats: readonly string[];
  readonly declarations: string;
  readonly body: string;
  readonly threads: number;
  readonly subgroups: boolean;
}

const customOf = ({ program }: Kernel<unknown>): CustomProgram => program as unknown as CustomProgram;

/** Declares the functions of operand number `index`, and gives the statements that define its sizes. */
function declareOperand(shader: Shader, kernel: GpuKernel, index: number): string {
  const { name, batchRank, isQuad } = customOf(kernel).operands[index];
  const port: Port = [...shader.inputs, ...shader.outputs][index];
  const axis = (field: "size" | "stride", d: number): string =>
    shader.parameter(`${port.name}_axis_${field}${d}`, (setting) => operandAt(setting.kernel, index).lookup[d][field]);
  const [batch, core] = [range(batchRank), range(operandAt(kernel, index).lookup.length).slice(batchRank)];
  const parameters = ["item", ...core.map((d) => `i${d}`)].map((each) => `${each}: u32`);
  const locate = `var at = ${port.at([])};
    var rest = item;
    ${unroll(batch.slice(1).reverse(), (d) => `at += rest % ${axis("size", d)} * ${axis("stride", d)}; rest /= ${axis("size", d)};`)}
    ${batchRank > 0 ? `at += rest * ${axis("stride", 0)};` : ""}
    ${unroll(core, (d) => `at += i${d} * ${axis("stride", d)};`)}`;

  const quad = (): string =>
    port.access === "quad"
      ? port.loadQuad("at", 0)
      : `vec4(${range(4).map((lane) => port.load(`at + ${lane}u * ${axis("stride", core[core.length - 1])}`))})`;
  const [type, value] = isQuad ? [`vec4<${port.type}>`, quad()] : [port.type, port.load("at")];
  shader.declare(`get_${name}`, `fn get_${name}(${parameters}) -> ${type} { ${locate} return ${value}; }`);
  if (index >= kernel.inputs.length) {
    const store = port.store("at", "value");
    shader.declare(`set_${name}`, `fn set_${name}(${parameters}, value: ${port.type}) { ${locate} ${store} }`);
  }
  return `let ${name}_items = ${["1u", ...batch.map((d) => axis("size", d))].join(" * ")};
    ${core.length > 0 ? `let ${name}_shape = array(${core.map((d) => axis("size", d))});` : ""}`;
}

function write(shader: Shader, kernel: GpuKernel): Source {
  const { operands, integers, floats, declarations, body, threads, subgroups, canFault } = customOf(kernel);
  if (canFault) shader.declare("raise", `fn raise(fault: u32) { ${shader.raise("fault")} }`);
  shader.declare("the routine's own", declarations);
  const main = `${unroll(operands, (_, index) => declareOperand(shader, kernel, index))}
    ${unroll(integers, (name, i) => `let ${name} = ${shader.scalarWord(i, "int32")};`)}
    ${unroll(floats, (name, i) => `let ${name} = bitcast<f32>(${shader.scalarWord(integers.length + i, "float32")});`)}
    {\n${body}\n}`;
  return shader.finish(main, { threads, subgroups });
}

/** Whether each run of four cells along the last axis is one aligned vector. */
function liesInQuads({ buffer, offset, lookup }: Operand<Slot>): boolean {
  const isAligned = lookup.every(({ size, stride }, d) =>
    d === lookup.length - 1 ? stride === 1 : size === 1 || stride % 4 === 0,
  );
  return isAligned && offset % 4 === 0 && buffer.isPadded;
}

export function custom(plan: Plan, kernel: GpuKernel): void {
  const access = customOf(kernel).operands.map(
    ({ isQuad }, i): Access => (isQuad && liesInQuads(operandAt(kernel, i)) ? "quad" : "cells"),
  );
  plan.dispatch(kernel, { groups: kernel.shape[0], access, overhead: 1 }, write);
}
