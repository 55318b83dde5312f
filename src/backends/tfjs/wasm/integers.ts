// The operations on `int32` that TensorFlow.js lacks. Each has a loop of its own, since a shared one would call a
// function for every cell.

type Loop = (result: Int32Array, a: Int32Array, b: Int32Array, length: number) => void;

export const INTEGER_LOOPS: Readonly<Record<string, Loop>> = {
  div(result, a, b, length) {
    for (let i = 0; i < length; i++) result[i] = a[i] / b[i];
  },
  rem(result, a, b, length) {
    for (let i = 0; i < length; i++) result[i] = a[i] % b[i];
  },
  or(result, a, b, length) {
    for (let i = 0; i < length; i++) result[i] = a[i] | b[i];
  },
  xor(result, a, b, length) {
    for (let i = 0; i < length; i++) result[i] = a[i] ^ b[i];
  },
  shiftLeft(result, a, b, length) {
    for (let i = 0; i < length; i++) result[i] = a[i] << b[i];
  },
  shiftRight(result, a, b, length) {
    for (let i = 0; i < length; i++) result[i] = a[i] >> b[i];
  },
  shiftRightUnsigned(result, a, b, length) {
    for (let i = 0; i < length; i++) result[i] = a[i] >>> b[i];
  },
  mulHigh(result, a, b, length) {
    // A double is within 2¹¹ of the product. Less the exact lower half, it is that near a multiple of 2³².
    for (let i = 0; i < length; i++) {
      result[i] = ((a[i] >>> 0) * (b[i] >>> 0) - (Math.imul(a[i], b[i]) >>> 0)) * 2 ** -32 + 0.5;
    }
  },
};
