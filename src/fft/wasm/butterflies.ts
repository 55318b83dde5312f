// Small transforms as straight-line code. An input is loaded only when it is needed, and an output is handed on as soon
// as it is known, because there are fewer registers than values.

import { times } from "../../backends/wasm/assembler/index.js";
import { rootOfUnity } from "../roots.js";
import type { Arithmetic, Complex } from "./complex.js";

/** Emits the code for input `j`. It is asked for each one once. */
type Input = (j: number) => Complex;
type Output = (k: number, bin: Complex) => void;

function allBins(math: Arithmetic, radix: number, input: Input): Complex[] {
  const bins: Complex[] = [];
  butterfly(math, radix, input, (k, bin) => {
    bins[k] = bin;
  });
  return bins;
}

/** Joins the transforms of the even and the odd inputs, of which there are at most 8 in all. */
function powerOfTwo(math: Arithmetic, radix: number, input: Input, output: Output): void {
  const half = radix / 2;
  const [evens, odds] = times(2, (parity) => allBins(math, half, (j) => input(2 * j + parity)));
  for (let k = 0; k < half; k++) {
    const [even, odd] = [evens[k], odds[k]];
    if (k === 0) {
      output(k, math.add(even, odd));
      output(k + half, math.sub(even, odd));
    } else if (4 * k === radix) {
      output(k, math.subTimesI(even, odd));
      output(k + half, math.addTimesI(even, odd));
    } else {
      // The twiddle is ±(1 ∓ i)/√2, whose factor joins the sums as multiply-adds.
      const turned = k === 1 ? math.subTimesI(odd, odd) : math.addTimesI(odd, odd);
      const factor = math.constant(Math.SQRT1_2);
      output(k === 1 ? k : k + half, math.addScaled(even, factor, turned));
      output(k === 1 ? k + half : k, math.subScaled(even, factor, turned));
    }
  }
}

/** Bins `k` and `radix − k` share the products of cosines with sums, and those of sines with differences. */
function oddRadix(math: Arithmetic, radix: number, input: Input, output: Output): void {
  const pairs = times((radix - 1) / 2, (j) => {
    const [a, b] = [input(j + 1), input(radix - j - 1)];
    return { sum: math.add(a, b), difference: math.sub(a, b) };
  });
  const first = input(0);
  output(
    0,
    pairs.reduce((total, { sum }) => math.add(total, sum), first),
  );
  for (let k = 1; 2 * k < radix; k++) {
    let [cosines, sines]: [Complex, Complex | undefined] = [first, undefined];
    for (const [j, { sum, difference }] of pairs.entries()) {
      const turn = ((j + 1) * k) % radix;
      const [cos, sin] = rootOfUnity(Math.min(turn, radix - turn), radix).map((part) => math.constant(part));
      cosines = math.addScaled(cosines, cos, sum);
      sines =
        sines && 2 * turn > radix ? math.subScaled(sines, sin, difference) : math.addScaled(sines, sin, difference);
    }
    output(k, math.addTimesI(cosines, sines as Complex));
    output(radix - k, math.subTimesI(cosines, sines as Complex));
  }
}

/** Good and Thomas's algorithm: with coprime factors, the transform is one of `a` by `b` and needs no twiddles. */
function coprime(math: Arithmetic, a: number, b: number, input: Input, output: Output): void {
  const columns = times(a, (p) => allBins(math, b, (q) => input((p * b + q * a) % (a * b))));
  for (let q = 0; q < b; q++) {
    const binAt = (p: number): number => times(a, (i) => q + i * b).find((k) => k % a === p) as number;
    butterfly(
      math,
      a,
      (p) => columns[p][q],
      (p, bin) => output(binAt(p), bin),
    );
  }
}

/** Emits the forward transform of `radix` inputs. */
export function butterfly(math: Arithmetic, radix: number, input: Input, output: Output): void {
  const twos = radix & -radix;
  if (radix === 1) output(0, input(0));
  else if (twos === radix) powerOfTwo(math, radix, input, output);
  else if (twos === 1) oddRadix(math, radix, input, output);
  else coprime(math, twos, radix / twos, input, output);
}
