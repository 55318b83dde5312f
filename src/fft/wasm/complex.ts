// Complex arithmetic in generated code, with a separate transform in each lane.

import type { Int, Local, Mark, V128 } from "../../backends/wasm/assembler/index.js";
import {
  hasRelaxedSimd,
  insertAt,
  local,
  mark,
  multiplyAdd,
  v128,
  vectorConstant,
} from "../../backends/wasm/assembler/index.js";
import type { Floats } from "../../linalg/panels/vectors.js";

/** The bytes of a vector, and of an *element* in scratch memory: a vector of real parts, and one of imaginary parts. */
export const VECTOR = 16;
export const ELEMENT = 2 * VECTOR;

/** A complex number in each lane. */
export interface Complex {
  readonly re: Local<"v128">;
  readonly im: Local<"v128">;
}

/** Computes both parts here, once. */
export const complex = (re: V128, im: V128): Complex => ({ re: local(re), im: local(im) });

export function assign(variable: Complex, { re, im }: Complex): void {
  variable.re.set(re);
  variable.im.set(im);
}

export const loadElement = (at: Int, offset = 0): Complex =>
  complex(v128.load(at, offset), v128.load(at, offset + VECTOR));

export function storeElement(at: Int, { re, im }: Complex, offset = 0): void {
  v128.store(at, re, offset);
  v128.store(at, im, offset + VECTOR);
}

/** The arithmetic of one function. Create it before that function's loops, which is where its constants are loaded. */
export class Arithmetic {
  readonly floats: Floats;
  readonly #preamble: Mark = mark();
  readonly #constants = new Map<number, V128>();

  constructor(floats: Floats) {
    this.floats = floats;
  }

  constant(value: number): V128 {
    const { lanes } = this.floats;
    const bytes = new Uint8Array(new (lanes === 4 ? Float32Array : Float64Array)(lanes).fill(value).buffer);
    const vector = this.#constants.get(value) ?? insertAt(this.#preamble, () => local(vectorConstant([...bytes])));
    this.#constants.set(value, vector);
    return vector;
  }

  /** Number `index` of a table of complex scalars, in every lane. */
  broadcast(table: Int, index = 0): Complex {
    const { loadSplat, width } = this.floats;
    return complex(loadSplat(table, 2 * index * width), loadSplat(table, (2 * index + 1) * width));
  }

  /** `c + a·b`. */
  addProduct(c: V128, a: V128, b: V128): V128 {
    return multiplyAdd(this.floats.vector, a, b, c);
  }

  /** `c − a·b`. */
  subProduct(c: V128, a: V128, b: V128): V128 {
    const { vector } = this.floats;
    return hasRelaxedSimd() ? vector.relaxed_nmadd(a, b, c) : vector.sub(c, vector.mul(a, b));
  }

  add(a: Complex, b: Complex): Complex {
    const { add } = this.floats.vector;
    return complex(add(a.re, b.re), add(a.im, b.im));
  }

  sub(a: Complex, b: Complex): Complex {
    const { sub } = this.floats.vector;
    return complex(sub(a.re, b.re), sub(a.im, b.im));
  }

  /** `a + i·b`. */
  addTimesI(a: Complex, b: Complex): Complex {
    const { add, sub } = this.floats.vector;
    return complex(sub(a.re, b.im), add(a.im, b.re));
  }

  /** `a − i·b`. */
  subTimesI(a: Complex, b: Complex): Complex {
    const { add, sub } = this.floats.vector;
    return complex(add(a.re, b.im), sub(a.im, b.re));
  }

  /** `factor·b`, plus `a` if there is one. */
  addScaled(a: Complex | undefined, factor: V128, b: Complex): Complex {
    const { mul } = this.floats.vector;
    if (a === undefined) return complex(mul(factor, b.re), mul(factor, b.im));
    return complex(this.addProduct(a.re, factor, b.re), this.addProduct(a.im, factor, b.im));
  }

  /** `a − factor·b`. */
  subScaled(a: Complex, factor: V128, b: Complex): Complex {
    return complex(this.subProduct(a.re, factor, b.re), this.subProduct(a.im, factor, b.im));
  }

  mul(a: Complex, b: Complex): Complex {
    const { mul } = this.floats.vector;
    return complex(this.subProduct(mul(a.re, b.re), a.im, b.im), this.addProduct(mul(a.re, b.im), a.im, b.re));
  }

  /** `conj(a)·b`. */
  conjMul(a: Complex, b: Complex): Complex {
    const { mul } = this.floats.vector;
    return complex(this.addProduct(mul(a.re, b.re), a.im, b.im), this.subProduct(mul(a.re, b.im), a.im, b.re));
  }
}
