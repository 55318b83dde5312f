// Writes WebAssembly as structured code. Expressions are values that can be passed about; statements append
// themselves to the function that `assemble` is building, so a generator reads like the kernel that it emits.

import type { Bytes, FunctionParts, Type } from "./encoding.js";
import { END, encodeModule, signed, TYPE_CODES, unsigned } from "./encoding.js";

/** An expression. It is evaluated anew wherever it is used: put it in a {@link local} to compute it once. */
export interface Code<T extends Type = Type> {
  readonly type: T;
  readonly bytes: Bytes;
}

/** An `i32` expression, or a constant. */
export type Int = Code<"i32"> | number;
/** A vector expression. */
export type V128 = Code<"v128">;

/** A place in a function, to which code can be added later with {@link insertAt}. */
export type Mark = Bytes[];

interface Assembly {
  readonly functions: FunctionParts[];
  readonly globals: Map<string, { readonly index: number; readonly bytes: Bytes }>;
  current: FunctionParts;
  /** Where statements go. */
  mark: Mark;
  /** How many blocks are open. */
  depth: number;
}

let assembly: Assembly;

/**
 * `value` as an expression.
 * @example
 * ```ts
 * import { asm } from "stridewise/extend";
 *
 * const asCode = (count: asm.Int) => asm.code(count);
 * ```
 */
export function code<T extends Type = "i32">(value: Code<T> | number): Code<T> {
  if (typeof value !== "number") return value;
  return { type: "i32" as T, bytes: [0x41, value >= 0 && value < 64 ? value : signed(BigInt(value | 0))] };
}

/**
 * Appends a statement.
 * @example
 * ```ts
 * import { asm } from "stridewise/extend";
 *
 * const trap = () => asm.emit(0x00); // the opcode of `unreachable`
 * ```
 */
export function emit(...bytes: Bytes[]): void {
  assembly.mark.push(bytes);
}

/** A variable. */
export class Local<T extends Type = "i32"> implements Code<T> {
  readonly type: T;
  readonly bytes: Bytes;
  readonly #index: Bytes;

  constructor(type: T, index: number) {
    this.type = type;
    this.#index = unsigned(index);
    this.bytes = [0x20, this.#index];
  }

  /**
   * Assigns to it.
   * @example
   * ```ts
   * import { asm } from "stridewise/extend";
   *
   * const double = (count: asm.Local) => count.set(asm.i32.mul(count, 2));
   * ```
   */
  set(value: T extends "i32" ? Int : Code<T>): void {
    emit(code<Type>(value).bytes, 0x21, this.#index);
  }

  /**
   * Adds to an `i32` variable.
   * @example
   * ```ts
   * import { asm } from "stridewise/extend";
   *
   * const nextVector = (address: asm.Local) => address.add(16);
   * ```
   */
  add(this: Local, step: Int): void {
    emit(this.bytes, code(step).bytes, 0x6a, 0x21, this.#index);
  }
}

/**
 * A new variable, set to `value`.
 * @example
 * ```ts
 * import { asm } from "stridewise/extend";
 *
 * const loadOnce = (address: asm.Int) => asm.local(asm.f32.load(address));
 * ```
 */
export function local<T extends Type = "i32">(value: Code<T> | number): Local<T> {
  const { type, bytes } = code(value);
  const { params, locals } = assembly.current;
  const index = params.length + locals.push(type) - 1;
  emit(bytes, 0x21, unsigned(index));
  return new Local(type, index);
}

/** Jumps to a label: always, or if `condition` is not 0. */
export type Jump = (condition?: Code<"i32">) => void;

function labelled(opcode: number, body: (jump: Jump) => void): void {
  emit(opcode, 0x40);
  const depth = ++assembly.depth;
  body((condition) => emit(condition ? [condition.bytes, 0x0d] : 0x0c, unsigned(assembly.depth - depth)));
  assembly.depth--;
  emit(END);
}

/**
 * Runs `body`, which may jump to its end.
 * @example
 * ```ts
 * import { asm } from "stridewise/extend";
 *
 * const clearUnlessNull = (address: asm.Local) =>
 *   asm.block((exit) => {
 *     exit(asm.i32.eqz(address));
 *     asm.i32.store(address, 0);
 *   });
 * ```
 */
export function block(body: (exit: Jump) => void): void {
  labelled(0x02, body);
}

/**
 * Runs `body`, which may jump back to its start.
 * @example
 * ```ts
 * import { asm } from "stridewise/extend";
 *
 * const skipPastZero = (address: asm.Local) =>
 *   asm.loop((again) => {
 *     address.add(4);
 *     again(asm.i32.load(asm.i32.sub(address, 4)));
 *   });
 * ```
 */
export function loop(body: (again: Jump) => void): void {
  labelled(0x03, body);
}

/**
 * `if`, with an optional `else`.
 * @example
 * ```ts
 * import { asm } from "stridewise/extend";
 *
 * const clipBelow = (n: asm.Local) => asm.when(asm.i32.lt_s(n, 0), () => n.set(0));
 * ```
 */
export function when(condition: Code<"i32">, then: () => void, otherwise?: () => void): void {
  emit(condition.bytes);
  labelled(0x04, () => {
    then();
    if (otherwise === undefined) return;
    emit(0x05);
    otherwise();
  });
}

/**
 * `while`. It tests at the bottom, because V8 moves invariant code back into a loop that tests at the top.
 * @example
 * ```ts
 * import { asm } from "stridewise/extend";
 *
 * const dropQuads = (left: asm.Local) => asm.whileLoop(asm.i32.ge_u(left, 4), () => left.add(-4));
 * ```
 */
export function whileLoop(condition: Code<"i32">, body: () => void): void {
  when(condition, () =>
    loop((again) => {
      body();
      again(condition);
    }),
  );
}

/**
 * Runs `body` for `i` from `start` while it is below `end`, as unsigned numbers.
 * @example
 * ```ts
 * import { asm } from "stridewise/extend";
 *
 * const clear = (from: asm.Int, to: asm.Int) => asm.forRange(from, to, 4, (at) => asm.i32.store(at, 0));
 * ```
 */
export function forRange(start: Int, end: Int, step: Int, body: (i: Local) => void): void {
  const [i, limit] = [local(start), local(end)];
  whileLoop({ type: "i32", bytes: [i.bytes, limit.bytes, 0x49] }, () => {
    body(i);
    i.add(step);
  });
}

/**
 * Runs `body` `count` times.
 * @example
 * ```ts
 * import { asm } from "stridewise/extend";
 *
 * const follow = (link: asm.Local, hops: asm.Int) => asm.repeat(hops, () => link.set(asm.i32.load(link)));
 * ```
 */
export function repeat(count: Int, body: () => void): void {
  const left = local(count);
  whileLoop(left, () => {
    body();
    left.add(-1);
  });
}

/**
 * `condition ? a : b`, with both evaluated.
 * @example
 * ```ts
 * import { asm } from "stridewise/extend";
 *
 * const greater = (a: asm.Local, b: asm.Local) => asm.choose(asm.i32.gt_s(a, b), a, b);
 * ```
 */
export function choose<T extends Type = "i32">(
  condition: Code<"i32">,
  a: Code<T> | number,
  b: Code<T> | number,
): Code<T> {
  const { type, bytes } = code(a);
  return { type, bytes: [bytes, code(b).bytes, condition.bytes, 0x1c, 1, TYPE_CODES[type]] };
}

/**
 * The present place.
 * @example
 * ```ts
 * import { asm } from "stridewise/extend";
 *
 * const withPreamble = (preamble: () => void, body: () => void) => {
 *   const start = asm.mark();
 *   body();
 *   asm.insertAt(start, preamble);
 * };
 * ```
 */
export function mark(): Mark {
  const place: Mark = [];
  assembly.mark.push(place);
  return place;
}

/**
 * Has `body` append its statements at `place`, an earlier place in the same function. It may not jump out.
 * @example
 * ```ts
 * import { asm } from "stridewise/extend";
 *
 * const hoisted = (beforeLoop: asm.Mark, value: asm.V128) => asm.insertAt(beforeLoop, () => asm.local(value));
 * ```
 */
export function insertAt<R>(place: Mark, body: () => R): R {
  const resume = assembly.mark;
  assembly.mark = place;
  const result = body();
  assembly.mark = resume;
  return result;
}

/**
 * The vector of these 16 bytes, loaded from a mutable global. V8 rebuilds a `v128.const` from two
 * 64-bit moves wherever it is used, which can double a loop's time.
 * @example
 * ```ts
 * import { asm } from "stridewise/extend";
 *
 * const lowNibbles = (bytes: asm.V128) => asm.v128.and(bytes, asm.vectorConstant(Array(16).fill(15)));
 * ```
 */
export function vectorConstant(bytes: readonly number[]): V128 {
  const key = bytes.join();
  const global = assembly.globals.get(key) ?? { index: assembly.globals.size, bytes };
  assembly.globals.set(key, global);
  return { type: "v128", bytes: [0x23, unsigned(global.index)] };
}

/**
 * The host's exact remainder of two `f64`.
 * @example
 * ```ts
 * import { asm } from "stridewise/extend";
 *
 * const inOneTurn = (degrees: asm.Code<"f64">) => asm.hostRemainder(degrees, asm.f64.const(360));
 * ```
 */
export function hostRemainder(a: Code<"f64">, b: Code<"f64">): Code<"f64"> {
  return { type: "f64", bytes: [a.bytes, b.bytes, 0x10, 0] };
}

/**
 * Defines a function of `arity` `i32` parameters, and returns what emits a call to it. It sees none of
 * its caller's variables. Engines optimise function by function, and switch to the new code at the next call.
 * @example
 * ```ts
 * import { asm } from "stridewise/extend";
 *
 * const clearBoth = (a: asm.Int, b: asm.Int) => {
 *   const clear = asm.subroutine(1, (address) => asm.v128.store(address, asm.v128.zero));
 *   clear(a);
 *   clear(b);
 * };
 * ```
 */
export function subroutine(arity: number, body: (...params: Local[]) => void): (...args: Int[]) => void {
  const { current, mark: resume } = assembly;
  const parts: FunctionParts = { params: Array(arity).fill("i32"), locals: [], body: [] };
  const index = assembly.functions.push(parts);
  assembly.current = parts;
  assembly.mark = parts.body;
  body(...parts.params.map((_, i) => new Local("i32", i)));
  assembly.current = current;
  assembly.mark = resume;
  return (...args) => emit(...args.map((arg) => code(arg).bytes), 0x10, unsigned(index));
}

/**
 * A module whose export `run` takes `arity` `i32` parameters and does `body`.
 * @example
 * ```ts
 * import { asm } from "stridewise/extend";
 *
 * console.log(WebAssembly.validate(asm.assemble(false, 1, (address) => asm.i32.store(address, 7)))); // true
 * ```
 */
export function assemble(shared: boolean, arity: number, body: (...params: Local[]) => void): Uint8Array<ArrayBuffer> {
  const outer = assembly;
  const outside: FunctionParts = { params: [], locals: [], body: [] };
  assembly = { functions: [], globals: new Map(), current: outside, mark: outside.body, depth: 0 };
  try {
    subroutine(arity, body);
    const globals = Array.from(assembly.globals.values(), ({ bytes }) => bytes);
    return encodeModule(assembly.functions, globals, shared);
  } finally {
    assembly = outer;
  }
}
