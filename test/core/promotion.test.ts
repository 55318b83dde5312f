import { describe, expect, it } from "vitest";
import * as sw from "../../src/index.js";

const NAMES = {
  b1: "bool",
  u8: "uint8",
  i8: "int8",
  i16: "int16",
  i32: "int32",
  i64: "int64",
  f16: "float16",
  bf16: "bfloat16",
  f32: "float32",
  f64: "float64",
};

/** PyTorch's promotion, with the rows and the columns in the order of NAMES. */
const TABLE = `
  b1    u8    i8    i16   i32   i64   f16   bf16  f32   f64
  u8    u8    i16   i16   i32   i64   f16   bf16  f32   f64
  i8    i16   i8    i16   i32   i64   f16   bf16  f32   f64
  i16   i16   i16   i16   i32   i64   f16   bf16  f32   f64
  i32   i32   i32   i32   i32   i64   f16   bf16  f32   f64
  i64   i64   i64   i64   i64   i64   f16   bf16  f32   f64
  f16   f16   f16   f16   f16   f16   f16   f32   f32   f64
  bf16  bf16  bf16  bf16  bf16  bf16  f32   bf16  f32   f64
  f32   f32   f32   f32   f32   f32   f32   f32   f32   f64
  f64   f64   f64   f64   f64   f64   f64   f64   f64   f64`;

const vector = (dtype) => sw.ones([2], { dtype });
const single = (dtype) => sw.ones([], { dtype });

describe("promotion", () => {
  it("of two tensors is PyTorch's", () => {
    const dtypes = Object.values(NAMES);
    const found = dtypes.flatMap((a) => dtypes.map((b) => vector(a).mul(vector(b)).dtype));
    expect(found).toEqual(TABLE.match(/\w+/g).map((short) => NAMES[short]));
  });

  it.each([
    ["uint8", 1000, "uint8"],
    ["uint8", 2n, "uint8"],
    ["uint8", 0.5, "float32"],
    ["bool", true, "bool"],
    ["bool", 2, "int64"],
    ["float16", 0.5, "float16"],
    ["int32", single("int64"), "int32"],
    ["int32", single("float64"), "float64"],
    ["float16", single("float64"), "float16"],
  ])("of %s lets a scalar or rank 0 count only by its category (%#)", (dtype, other, expected) => {
    expect([sw.mul(vector(dtype), other).dtype, sw.mul(other, vector(dtype)).dtype]).toEqual([expected, expected]);
  });

  it("follows each family's own rule", () => {
    const x = vector("int16");
    const results = [x.div(x), x.exp(), x.sum(), x.cumprod(0), x.dot(x), x.amax(), x.argmax(), x.lt(x)];
    expect(results.map(({ dtype }) => dtype).join(" ")).toBe("float32 float32 int64 int64 int16 int16 int32 bool");
  });

  it("compares with a number that the dtype cannot hold by its value", () => {
    const x = sw.tensor([0, 255], { dtype: "uint8" });
    expect([x.lt(256), x.gt(-1), x.ne(256)].map((mask) => mask.toArray())).toEqual(Array(3).fill([true, true]));
  });
});

describe.each(["cpu", "wasm"])("on %s", (backend) => {
  it("integers wrap, the least over −1 included", () => {
    const least = sw.tensor([-(2 ** 31)], { dtype: "int32", backend });
    expect([least.sub(1).item(), least.div(-1, { roundingMode: "trunc" }).item()]).toEqual([2 ** 31 - 1, -(2 ** 31)]);
    expect(sw.tensor([200], { dtype: "uint8", backend }).add(100).item()).toBe(44);
  });

  it.each([
    ["float32", "float64", ["sum", "mean", "prod", "cumsum", "dot", "outer", "exp"]],
    ["int8", "float64", ["dot", "outer"]],
    ["int8", "complex128", ["sqrt", "log2"]],
    ["bool", "float64", ["exp"]],
    ["complex64", "complex128", ["sqrt", "rsqrt", "square", "log2", "mul", "sum", "prod", "cumsum", "dot"]],
    ["complex64", "float64", ["abs"]],
  ])("%s is computed at the width of a %s out, with or without a history", (dtype, outType, names) => {
    const reals = sw.tensor([100.1, 0.7, 90.3], { backend });
    const x = dtype === "complex64" ? sw.complex(reals, reals.sqrt()) : reals.astype(dtype);
    const wide = x.astype(x.isComplex() ? "complex128" : "float64");
    for (const name of names) {
      const rest = (z) => (name === "cumsum" ? [0] : ["dot", "outer", "mul"].includes(name) ? [z] : []);
      const wanted = wide[name](...rest(wide)).astype(outType);
      for (const requiresGrad of [false, true]) {
        const out = sw.zeros(wanted.shape, { dtype: outType, backend, requiresGrad }).clone();
        expect(sw.allclose(x[name](...rest(x), { out }), wanted, { rtol: 1e-14, atol: 0 }), name).toBe(true);
      }
    }
  });

  it("a wider out leaves a comparison at its own precision", () => {
    const z = { re: 0.1, im: 0.2 };
    const out = sw.zeros([1], { dtype: "float64", backend, requiresGrad: true }).clone();
    expect(sw.tensor([z], { backend }).isclose(z, { rtol: 0, atol: 0, out }).item()).toBe(1);
    expect(sw.tensor([z], { backend }).eq(z, { out }).item()).toBe(1);
  });

  it("a wider out widens integers also if it has a history, or the operation may fault", () => {
    const x = sw.tensor([-128], { dtype: "int8", backend });
    const tracked = () => sw.ones([1], { dtype: "float64", backend, requiresGrad: true }).clone();
    expect(x.add(x, { out: tracked() }).item()).toBe(-256);
    expect(x.atan({ out: tracked() }).item()).toBeCloseTo(Math.atan(-128), 14);
    expect(x.div(-1, { roundingMode: "floor", out: sw.zeros([1], { dtype: "int32", backend }) }).item()).toBe(128);
  });

  it.each([
    ["uint8", [0, 0, 0, 2, 255, 255]],
    ["int16", [0, -32768, -2, 2, 32767, 32767]],
    ["bool", [true, true, true, true, true, true]],
    ["float16", [NaN, -Infinity, -2.5, 2.900390625, Infinity, Infinity]],
    ["bfloat16", [NaN, -Infinity, -2.5, 2.90625, 99840, Infinity]],
  ])("astype(%s) truncates, saturates or rounds", (dtype, expected) => {
    expect(sw.tensor([NaN, -Infinity, -2.5, 2.9, 1e5, Infinity], { backend }).astype(dtype).toArray()).toEqual(
      expected,
    );
  });
});
