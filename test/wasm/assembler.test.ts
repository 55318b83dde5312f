import { describe, expect, it } from "vitest";
import loadWabt from "wabt";
import * as asm from "../../src/backends/wasm/assembler/index.js";

const { assemble, block, choose, f32, f64, i32, i64, local, loop, subroutine, v128, vectorConstant, when } = asm;
const wabt = await loadWabt();
const FEATURES = { threads: true, relaxed_simd: true };

/** What wabt reads in a module, line by line, without comments. */
function disassemble(bytes: Uint8Array, validate = true) {
  const module = wabt.readWasm(bytes, { check: validate, ...FEATURES } as never);
  const text = module.toText({}).replace(/\s*(;;.*|\(;.*?;\))/g, "");
  module.destroy();
  return text.split("\n").map((line) => line.trim());
}

/** The instructions that `body` emits. */
function instructionsOf(body: (parameter: asm.Local) => unknown, validate = true) {
  const lines = disassemble(assemble(false, 1, body), validate);
  const end = lines.findIndex((line) => /^\((global|export)/.test(line));
  const instructions = lines.slice(0, end).filter((line) => !line.startsWith("("));
  return instructions.join("\n").replace(/\)$/, "").split("\n");
}

/** Emits the instruction `name` on operands of any type, which will do for reading its opcode back. */
function emitAny(name: string, instruction: (...operands: unknown[]) => asm.Code | undefined, operand: asm.Local) {
  const lane = name.endsWith("_lane");
  let operands: unknown[] = [operand, operand, operand];
  if (name === "shuffle") operands = [operand, operand, Array(16).fill(0)];
  else if (/^(load|store)/.test(name)) operands = lane ? [0, operand, 1] : name.startsWith("load") ? [0] : [0, operand];
  else if (/^(extract|replace)_lane/.test(name)) operands = [operand, 1, operand];
  const result = instruction(...operands);
  if (result) asm.emit(result.bytes);
}

const { i8x16, i16x8, i32x4, i64x2, f32x4, f64x2, memory } = asm;
const TABLES = { i32, i64, f32, f64, v128, i8x16, i16x8, i32x4, i64x2, f32x4, f64x2, memory };

describe("the assembler, read back by wabt", () => {
  it.each(Object.entries(TABLES))("encodes every %s instruction as its name says", (table, members) => {
    const instructions = Object.entries(members).filter(([name]) => name !== "const" && name !== "zero");
    expect(instructions.length).toBeGreaterThan(1);
    for (const [name, instruction] of instructions) {
      const emitted = instructionsOf((operand) => emitAny(name, instruction as never, operand), false);
      expect(emitted.at(-1)?.split(" ")[0]).toBe(`${table}.${name}`);
    }
  });

  it("encodes constants on both sides of each LEB128 edge", () => {
    const edges = asm.times(64, (bit) => [-1n, 0n].flatMap((step) => [1n, -1n].map((s) => (s << BigInt(bit)) + step)));
    const [words, longs] = [32, 64].map((bits) => edges.flat().map((value) => BigInt.asIntN(bits, value)));
    const emitted = instructionsOf(() => {
      for (const word of words) local(Number(word));
      for (const long of longs) local(i64.const(long));
      local(f32.const(-0.375));
      local(f64.const(2 ** 100));
    });
    expect(emitted.filter((line) => line.includes(".const"))).toEqual([
      ...words.map((word) => `i32.const ${word}`),
      ...longs.map((long) => `i64.const ${long}`),
      "f32.const -0x1.8p-2",
      "f64.const 0x1p+100",
    ]);
    expect(emitted.at(-1)).toBe("local.set 514");
  });

  it("encodes offsets, lanes, and jumps out of nested blocks", () => {
    const emitted = instructionsOf((at) =>
      block((exit) =>
        loop((again) => {
          when(at, () => exit(), again);
          v128.store16_lane(at, v128.load(at, 300), 5, 70_000);
          again(choose(at, 1, 2));
        }),
      ),
    );
    expect(emitted.join("; ")).toBe(
      "block; loop; local.get 0; if; br 2; else; br 1; end; " +
        "local.get 0; local.get 0; v128.load offset=300 align=1; v128.store16_lane offset=70000 align=1 5; " +
        "i32.const 1; i32.const 2; local.get 0; select (result i32); br_if 0; end; end",
    );
  });

  it.each([false, true])("writes a valid module that runs (shared: %s)", (shared) => {
    const bytes = assemble(shared, 2, (at, count) => {
      const store = subroutine(1, (to) => v128.store(to, vectorConstant(asm.times(16, (i) => 17 * i))));
      asm.forRange(0, count, 16, (i) => store(i32.add(at, i)));
    });
    const text = disassemble(bytes).join("\n");
    expect(text).toContain(shared ? "(memory 0 65536 shared)" : "(memory 0)");

    const memory = new WebAssembly.Memory({ initial: 1, maximum: 1, shared });
    const { exports } = new WebAssembly.Instance(new WebAssembly.Module(bytes), { env: { memory, rem: Math.min } });
    (exports.run as (at: number, count: number) => void)(1, 32);
    const stored = asm.times(32, (i) => 17 * (i % 16));
    expect([...new Uint8Array(memory.buffer, 0, 34)]).toEqual([0, ...stored, 0]);
  });
});
