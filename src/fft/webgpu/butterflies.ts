// WGSL for complex numbers, which are `vec2f`, and for the transforms of a few cells that longer ones are made of.

/** The lengths that have a butterfly, from the longest on. Each is a power of two, times an odd prime at most. */
export const RADICES: readonly number[] = [16, 14, 13, 12, 11, 10, 8, 7, 6, 5, 4, 3, 2];

export const COMPLEX_ARITHMETIC = /* wgsl */ `
  fn mul(a: vec2f, b: vec2f) -> vec2f { return vec2f(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
  fn conj(a: vec2f) -> vec2f { return vec2f(a.x, -a.y); }
  fn over_i(a: vec2f) -> vec2f { return vec2f(a.y, -a.x); }`;

/** The text that `write` gives for each number below `count`. */
export function repeated(count: number, write: (i: number) => string, separator = "\n"): string {
  return Array.from({ length: count }, (_, i) => write(i)).join(separator);
}

const cos = (k: number, radix: number): number => Math.cos((2 * Math.PI * k) / radix);
const sin = (k: number, radix: number): number => Math.sin((2 * Math.PI * k) / radix);

/** Cells `j` and `radix − j` meet the same cosines and opposite sines, so their sum and difference serve for both. */
function oddButterfly(radix: number): string {
  const pairs = (write: (j: number) => string, separator?: string): string =>
    repeated(radix >> 1, (i) => write(i + 1), separator);
  const outputs = (k: number): string => /* wgsl */ `
    let cosines${k} = x[0] + ${pairs((j) => `sum${j} * (${cos(j * k, radix)})`, " + ")};
    let sines${k} = over_i(${pairs((j) => `difference${j} * (${sin(j * k, radix)})`, " + ")});
    y[${k}] = cosines${k} + sines${k};
    y[${radix - k}] = cosines${k} - sines${k};`;
  return /* wgsl */ `
    ${pairs((j) => `let sum${j} = x[${j}] + x[${radix - j}]; let difference${j} = x[${j}] - x[${radix - j}];`)}
    y[0] = x[0] ${pairs((j) => `+ sum${j}`, " ")};
    ${pairs(outputs)}`;
}

/** Joins the transforms of the even cells and of the odd ones. */
function evenButterfly(radix: number): string {
  const half = radix / 2;
  const turned = (k: number): string => {
    if (k === 0) return "odd[0]";
    return 4 * k === radix ? `over_i(odd[${k}])` : `mul(odd[${k}], vec2f(${cos(k, radix)}, ${-sin(k, radix)}))`;
  };
  return /* wgsl */ `
    let even = dft${half}(array(${repeated(half, (j) => `x[${2 * j}]`, ", ")}));
    let odd = dft${half}(array(${repeated(half, (j) => `x[${2 * j + 1}]`, ", ")}));
    ${repeated(half, (k) => `{ let z = ${turned(k)}; y[${k}] = even[${k}] + z; y[${k + half}] = even[${k}] - z; }`)}`;
}

/** Declares `dft2`, `dft3` and so on for each of `radices`, and the shorter ones that those call. */
export function butterflies(radices: readonly number[]): string {
  const withHalves = (radix: number): number[] => (radix % 2 === 0 ? [radix, ...withHalves(radix / 2)] : [radix]);
  const declare = (radix: number): string => /* wgsl */ `
    fn dft${radix}(x: array<vec2f, ${radix}>) -> array<vec2f, ${radix}> {
      var y: array<vec2f, ${radix}>;
      ${radix % 2 === 0 ? evenButterfly(radix) : oddButterfly(radix)}
      return y;
    }`;
  return [...new Set(radices.flatMap(withHalves))].map(declare).join("\n");
}
