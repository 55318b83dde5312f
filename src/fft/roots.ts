// The number theory that every implementation of the Fourier transform shares.

/**
 * `exp(−2πi·k/n)` as its real and imaginary parts. The angle is first reduced, exactly, to the nearest quarter turn, so
 * that the axes give exact zeros and ones, and no root is more than a rounding error off.
 */
export function rootOfUnity(k: number, n: number): [re: number, im: number] {
  const quarters = Math.round((4 * k) / n);
  const angle = (Math.PI * (4 * k - quarters * n)) / (2 * n);
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  switch (quarters & 3) {
    case 0:
      return [cos, -sin];
    case 1:
      return [-sin, -cos];
    case 2:
      return [-cos, sin];
    default:
      return [sin, cos];
  }
}

/** `exp(−πi·k²/n)` for each `k` below `n`, with the parts interleaved: the chirp of Bluestein's algorithm. */
export function chirpOf(n: number): Float64Array {
  const chirp = new Float64Array(2 * n);
  // The square is kept modulo 2n, where it stays exact.
  for (let k = 0, square = 0; k < n; square = (square + 2 * k++ + 1) % (2 * n)) {
    [chirp[2 * k], chirp[2 * k + 1]] = rootOfUnity(square, 2 * n);
  }
  return chirp;
}

/** The prime factors of `n`, from the least on, each as often as it divides. */
export function primeFactors(n: number): number[] {
  const factors: number[] = [];
  let rest = n;
  for (let p = 2; p * p <= rest; p++) {
    for (; rest % p === 0; rest /= p) factors.push(p);
  }
  return rest > 1 ? [...factors, rest] : factors;
}
