// How a shader reaches one operand. WGSL has only 32-bit words, so narrower cells are fields of a word, and
// a thread that owns only some of a word's fields must change them atomically.

import type { Cursor, DType, Expr, Operand, ValueType } from "../../../plugin.js";
import { DTYPES, decodeHalf, encodeHalf, isHalf, scalar } from "../../../plugin.js";
import { binary, evaluate, typeName } from "./expression.js";
import { type Binding, type GpuKernel, type LateWord, type Module, operandAt, range, type Slot } from "./module.js";

/**
 * How an operand's four neighbouring cells are reached: one by one, as one cell that they all share, or as
 * one aligned vector.
 */
export type Access = "cells" | "shared" | "quad";

/** The WGSL type of four cells of `dtype` as they lie in memory. */
export function quadType(dtype: DType): string {
  return ["u32", "vec2u", "vec4u"][Math.log2(DTYPES[dtype].bytes)];
}

/** The WGSL type of a word that several threads may write. */
export const ATOMIC = "atomic<u32>";

/** A cursor's position, as a shader computes it. */
export class Track<C extends Cursor = Cursor> {
  protected readonly module: Module;
  readonly name: string;
  readonly #find: (kernel: GpuKernel) => C;
  readonly #offsetOf: (cursor: C) => number | LateWord;

  constructor(
    module: Module,
    name: string,
    find: (kernel: GpuKernel) => C,
    offsetOf: (cursor: C) => number | LateWord,
  ) {
    this.module = module;
    this.name = name;
    this.#find = find;
    this.#offsetOf = offsetOf;
  }

  protected parameter(suffix: string, read: (cursor: C) => number | LateWord): string {
    const find = this.#find;
    return this.module.parameter(`${this.name}_${suffix}`, ({ kernel }) => read(find(kernel)));
  }

  stride(dim: number): string {
    return this.parameter(`stride${dim}`, (cursor) => cursor.strides[dim]);
  }

  /** The position at `indices`, which may stop short of the last dims. */
  at(indices: readonly string[]): string {
    const steps = indices.map((index, dim) => ` + ${index} * ${this.stride(dim)}`);
    return this.parameter("offset", this.#offsetOf) + steps.join("");
  }
}

function offsetOf({ buffer: { index, isScratch }, offset }: Operand<Slot>): number | LateWord {
  return isScratch ? offset : (launch) => operandAt(launch, index).offset;
}

/** An operand: its position, and its loads and stores. Each of those is a call to a small WGSL function. */
export class Port extends Track<Operand<Slot>> {
  readonly dtype: DType;
  readonly access: Access;
  readonly #array: () => string;
  readonly #atomic: boolean;

  constructor(
    module: Module,
    name: string,
    find: (kernel: GpuKernel) => Operand<Slot>,
    { dtype, access, array, binding }: { dtype: DType; access: Access; array: string; binding: Binding },
  ) {
    super(module, name, find, offsetOf);
    this.dtype = dtype;
    this.access = access;
    this.#array = () => module.bind(array, binding);
    this.#atomic = binding.element === ATOMIC;
  }

  get valueType(): ValueType {
    return DTYPES[this.dtype].valueType;
  }

  /** The WGSL type of a loaded value. */
  get type(): string {
    return typeName(this.valueType);
  }

  get #bits(): number {
    return 8 * DTYPES[this.dtype].bytes;
  }

  /** Whether `coordinates` lie within the lookup axes, and how far they move the position. */
  lookUp(coordinates: readonly string[]): { inside: string; shift: string } {
    const size = (axis: number): string => this.parameter(`extent${axis}`, ({ lookup }) => lookup[axis].size);
    const step = (axis: number): string => this.parameter(`step${axis}`, ({ lookup }) => lookup[axis].stride);
    return {
      inside: coordinates.map((value, axis) => `(u32(${value}) < ${size(axis)})`).join(" & ") || "true",
      shift: coordinates.map((value, axis) => `u32(${value}) * ${step(axis)}`).join(" + ") || "0u",
    };
  }

  #call(verb: string, signature: string, body: string, ...args: string[]): string {
    const name = `${verb}_${this.name}`;
    return `${this.module.declare(name, `fn ${name}${signature} {\n${body}\n}`)}(${args.join(", ")})`;
  }

  #convertHalf(verb: string, from: Expr, to: Expr, argument: string): string {
    const { code, values } = evaluate([to], { read: () => "x" });
    const signature = `(x: ${typeName(from.type)}) -> ${typeName(to.type)}`;
    return this.#call(verb, signature, `${code}\nreturn ${values[0]};`, argument);
  }

  /** The value of a cell's bits, which are the low bits of a `u32` that is otherwise 0. */
  #decode(bits: string): string {
    const { dtype } = this;
    const stored = scalar(0, "int32");
    if (isHalf(dtype)) return this.#convertHalf("decode", stored, decodeHalf(stored, dtype), `i32(${bits})`);
    if (dtype === "float32") return `bitcast<f32>(${bits})`;
    const spare = DTYPES[dtype].signed ? 32 - this.#bits : 0;
    return spare > 0 ? `(i32((${bits}) << ${spare}u) >> ${spare}u)` : `${this.type}(${bits})`;
  }

  #encode(value: string): string {
    const { dtype } = this;
    const float = scalar(0, "float32");
    if (isHalf(dtype)) return `u32(${this.#convertHalf("encode", float, encodeHalf(float, dtype), value)})`;
    return this.#bits === 32 ? `bitcast<u32>(${value})` : `(u32(${value}) & ${this.#mask})`;
  }

  get #mask(): string {
    return `${2 ** this.#bits - 1}u`;
  }

  /** Defines the index of the word that holds the narrow cell `at`, and the shift to its field. */
  get #field(): string {
    const perWord = 32 / this.#bits;
    return `let word = at / ${perWord}u; let shift = at % ${perWord}u * ${this.#bits}u;`;
  }

  /** Threads past an edge load too, and WGSL may end a thread that leaves its array. */
  #read(word: string): string {
    const place = `${this.#array()}[min(${word}, arrayLength(&${this.#array()}) - 1u)]`;
    return this.#atomic ? `atomicLoad(&${place})` : place;
  }

  #write(word: string, bits: string): string {
    return this.#atomic ? `atomicStore(&${this.#array()}[${word}], ${bits});` : `${this.#array()}[${word}] = ${bits};`;
  }

  /** The cell at position `at`. A position out of range gives some value, and does no harm. */
  load(at: string): string {
    let body: string;
    if (this.#bits === 64) body = `return vec2u(${this.#read("2u * at")}, ${this.#read("2u * at + 1u")});`;
    else if (this.#bits === 32) body = `return ${this.#decode(this.#read("at"))};`;
    else body = `${this.#field} return ${this.#decode(`(${this.#read("word")} >> shift) & ${this.#mask}`)};`;
    return this.#call("load", `(at: u32) -> ${this.type}`, body, at);
  }

  #statement(verb: string, body: string, at: string, value: string): string {
    return `${this.#call(verb, `(at: u32, value: ${this.type})`, body, at, value)};`;
  }

  /** Stores a cell that no other thread stores. */
  store(at: string, value: string): string {
    let body: string;
    if (this.#bits === 64) body = this.#write("2u * at", "value.x") + this.#write("2u * at + 1u", "value.y");
    else if (this.#bits === 32) body = this.#write("at", this.#encode("value"));
    else {
      body = `${this.#field}
        let change = ((${this.#read("word")} >> shift) & ${this.#mask}) ^ ${this.#encode("value")};
        atomicXor(&${this.#array()}[word], change << shift);`;
    }
    return this.#statement("store", body, at, value);
  }

  /**
   * Replaces a narrow cell by `updated`, which may read it as `old`, whatever other threads do to its word.
   * If it `yields`, another thread's change to the cell counts as the later one, so that a crowd does not queue.
   */
  #update(updated: string, { yields = false } = {}): string {
    const overtaken = `(((attempt.old_value ^ seen) >> shift) & ${this.#mask}) != 0u`;
    return `${this.#field}
      var seen = ${this.#read("word")};
      loop {
        let old = ${this.#decode(`(seen >> shift) & ${this.#mask}`)};
        let replaced = (seen & ~(${this.#mask} << shift)) | (${this.#encode(updated)} << shift);
        let attempt = atomicCompareExchangeWeak(&${this.#array()}[word], seen, replaced);
        if (attempt.exchanged${yields ? ` || ${overtaken}` : ""}) { break; }
        seen = attempt.old_value;
      }`;
  }

  /** Stores a cell of at most 32 bits that other threads may store too. */
  storeContended(at: string, value: string): string {
    if (this.#bits === 32) return this.store(at, value);
    return this.#statement("replace", this.#update("value", { yields: true }), at, value);
  }

  /** The first of two passes that store contended `int64` cells, so that no cell gets halves of two values. */
  storeHigh(at: string, value: string): string {
    return this.#statement("high", this.#write("2u * at + 1u", "value.y"), at, value);
  }

  /** The second pass. Any value whose high word won the first may store its low word. */
  storeLow(at: string, value: string): string {
    const body = `if (${this.#read("2u * at + 1u")} == value.y) { ${this.#write("2u * at", "value.x")} }`;
    return this.#statement("low", body, at, value);
  }

  /** Raises an `int32` cell to a value that is not negative. */
  raise(at: string, value: string): string {
    return this.#statement("raise", `atomicMax(&${this.#array()}[at], u32(value));`, at, value);
  }

  /** Adds to a cell that other threads may add to. */
  add(at: string, value: string): string {
    return this.#statement("add", this.#addition(this.#array()), at, value);
  }

  #addition(array: string): string {
    switch (this.dtype) {
      case "bool":
        return `${this.#field} atomicOr(&${array}[word], u32(value) << shift);`;
      case "int32":
        return `atomicAdd(&${array}[at], u32(value));`;
      case "int64":
        return `let low = atomicAdd(&${array}[2u * at], value.x);
          atomicAdd(&${array}[2u * at + 1u], value.y + u32(low + value.x < low));`;
      case "float32":
        // Take the cell, put back the sum, and carry on with whatever another thread put there meanwhile.
        // Unlike a failed compare-and-swap, a collision here merges two addends, so no work is lost.
        return `var held = value;
          loop {
            let sum = held + bitcast<f32>(atomicExchange(&${array}[at], 0u));
            let displaced = atomicExchange(&${array}[at], bitcast<u32>(sum));
            if (displaced == 0u) { break; }
            held = bitcast<f32>(displaced);
          }`;
      default:
        return this.#update(binary("add", this.valueType, "old", "value"));
    }
  }

  /** The bits of the four cells of the stored vector `quad`, as a `vec4u`. */
  #unpack(quad: string): string {
    if (this.#bits === 32) return quad;
    if (this.#bits === 16) return `((${quad}.xxyy >> vec4u(0u, 16u, 0u, 16u)) & vec4u(0xffffu))`;
    return `((vec4u(${quad}) >> vec4u(0u, 8u, 16u, 24u)) & vec4u(0xffu))`;
  }

  /** The cell at `at` and the three after it along `dim`, as a `vec4`. Not for `int64`. */
  loadQuad(at: string, dim: number): string {
    const cells = range(4).map((lane) =>
      this.access === "quad" ? this.#decode(`bits[${lane}]`) : this.load(`at + ${lane}u * ${this.stride(dim)}`),
    );
    const fetch = this.access === "quad" ? `let bits = ${this.#unpack(this.#read("at / 4u"))};` : "";
    return this.#call("load4", `(at: u32) -> vec4<${this.type}>`, `${fetch} return vec4(${cells});`, at);
  }

  /** Like {@link loadQuad}, for a product, where a NaN's bits do not matter: the GPU's own instruction widens float16. */
  loadFactors(at: string, dim: number): string {
    if (this.dtype !== "float16" || this.access !== "quad") return this.loadQuad(at, dim);
    const body = `let pairs = ${this.#read("at / 4u")}; return vec4(unpack2x16float(pairs.x), unpack2x16float(pairs.y));`;
    return this.#call("factors", "(at: u32) -> vec4f", body, at);
  }

  /** Stores the first `count` of four `values` as one vector. Only for "quad" access. */
  storeQuad(at: string, values: readonly string[], count: string): string {
    const packed = {
      32: "bits",
      16: "bits.xz | (bits.yw << vec2u(16u))",
      8: "bits.x | (bits.y << 8u) | (bits.z << 16u) | (bits.w << 24u)",
    }[this.#bits] as string;
    const body = `var bits = vec4(${range(4).map((lane) => this.#encode(`values[${lane}]`))});
      if (count < 4u) { bits = select(bits, ${this.#unpack(this.#read("at / 4u"))}, vec4u(0u, 1u, 2u, 3u) >= vec4(count)); }
      ${this.#write("at / 4u", packed)}`;
    return `${this.#call("store4", `(at: u32, values: vec4<${this.type}>, count: u32)`, body, at, `vec4(${values})`, count)};`;
  }
}
