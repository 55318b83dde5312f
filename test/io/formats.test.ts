import fc from "fast-check";
import { zipSync } from "fflate";
import { describe, expect, it } from "vitest";
import { DTYPE_NAMES } from "../../src/core/dtypes.js";
import * as sw from "../../src/index.js";
import * as io from "../../src/io/index.js";
import { dictionary, entry, expectRefusal, join, npy, safetensors, summary, text } from "./kit.js";

const FLOATS = Float32Array.of(1, 2, 3, 4, 5, 6);
const MATRIX = npy(dictionary("<f4", "(2, 3)"), FLOATS);

describe("readNpy", () => {
  it.each([1, 2, 3])("reads version %i", async (version) => {
    const x = await io.readNpy(npy(dictionary("<f4", "(2, 3)"), FLOATS, version).buffer);
    expect(summary(x)).toEqual(["float32", [2, 3], [...FLOATS]]);
  });

  it.each([
    "{u'descr': u'<f4', u'fortran_order': False, u'shape': (2L, 3L)}",
    '{"shape":(2,3,),"fortran_order":False,"descr":"=f4"}    \n',
  ])("reads the header %s", async (header) => {
    expect((await io.readNpy(npy(header, FLOATS))).shape).toEqual([2, 3]);
  });

  it("makes Fortran order a strided view, also when it converts", async () => {
    const x = await io.readNpy(npy(dictionary("<f4", "(2, 3)", "True"), FLOATS), { dtype: "int8", backend: "cpu" });
    expect([x.backend, x.strides, ...summary(x)]).toEqual(["cpu", [1, 2], "int8", [2, 3], [1, 3, 5, 2, 4, 6]]);
  });

  it.each([
    [">i2", [0xff, 0xfe], "int16", -2],
    [">f2", [0x3e, 0], "float16", 1.5],
    [">f4", [0x3f, 0xc0, 0, 0], "float32", 1.5],
    [">i8", [0, 0, 0, 1, 0, 0, 0, 2], "int64", 2n ** 32n + 2n],
    [">u2", [0xff, 0xfe], "int32", 65534],
    ["<u4", [0xfe, 0xff, 0xff, 0xff], "int64", 2n ** 32n - 2n],
    ["<u8", [1, 0, 0, 0, 0, 0, 0, 0x40], "int64", 2n ** 62n + 1n],
    ["|b1", [0xff], "bool", 1],
  ])("reads %s, and leaves the bytes as they were", async (descr, bytes, dtype, value) => {
    const file = Buffer.from(npy(dictionary(descr, "()"), Uint8Array.from(bytes)));
    expect(summary(await io.readNpy(file))).toEqual([dtype, [], [value]]);
    expect([...file.subarray(-bytes.length)]).toEqual(bytes);
  });

  it("reads raw pairs of bytes as bfloat16 only when told to", async () => {
    const file = npy(dictionary("<V2", "(1,)"), Uint16Array.of(0x3fc0));
    expect(summary(await io.readNpy(file, { dtype: "bfloat16" }))).toEqual(["bfloat16", [1], [1.5]]);
    await expectRefusal(() => io.readNpy(file), /pass \{ dtype: "bfloat16" \}/);
  });

  it("reads the first of several arrays", async () => {
    expect((await io.readNpy(join(MATRIX, MATRIX))).shape).toEqual([2, 3]);
  });

  it.each([
    [MATRIX.subarray(0, -1), /truncated.*float32 \[2, 3\]/],
    [MATRIX.subarray(0, 20), /truncated.*header/],
    [join(MATRIX, text("\n")), /1 bytes follow/],
    [npy(dictionary("|O", "(1,)")), /pickled/],
    [npy(dictionary("<c32", "(0,)")), /"<c32"/],
    [npy(dictionary("<U3", "(0,)")), /strings/],
    [npy(dictionary("<M8[ns]", "(0,)")), /dates/],
    [npy(dictionary("<f16", "(0,)")), /"<f16"/],
    [npy("{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (0,)}"), /structured/],
    [npy(dictionary("<u8", "()"), BigUint64Array.of(2n ** 63n)), /does not fit int64/],
    [npy(dictionary("<f4", "(100000, 100000)")), /limit/],
    [npy(dictionary("<f8", "(1000000000,)")), /limit of 2147483648 bytes/],
    [npy(dictionary("<f4", "(-1,)")), /"shape.0" in its header must be a whole number/],
    [npy(dictionary("<f4", "(1 + 1,)")), /cannot be parsed/],
    [npy(" ".repeat(70_000), undefined, 2), /limit of 65536/],
    [npy("", FLOATS, 4), /version 4/],
    [new Uint8Array(), /empty/],
    [text("<!DOCTYPE html>"), /web page/],
    [zipSync({ a: MATRIX }), /zip archive/],
    ["x.npy", /use load/],
  ])("refuses file %#: $1", (file, cause) => expectRefusal(() => io.readNpy(file as Uint8Array), cause));
});

describe("readNpz", () => {
  it("reads only the names asked for, and passes over what is no array", async () => {
    const files = {
      "a.npy": MATRIX,
      "b.npy": npy(dictionary("|O", "()")),
      "__MACOSX/._a.npy": text("?"),
      notes: MATRIX,
    };
    expect(Object.keys(await io.readNpz(zipSync(files), { names: ["a"] }))).toEqual(["a"]);
    await expectRefusal(() => io.readNpz(zipSync(files), { names: ["b"] }), /"b.npy" in the file holds pickled/);
    await expectRefusal(() => io.readNpz(zipSync(files), { names: ["c"] }), /no tensor "c".*\["a", "b"\]/);
  });

  it("reads the numbers of a SciPy sparse matrix, and says why its string cannot be read", async () => {
    const file = zipSync({ "format.npy": npy(dictionary("|S3", "()"), text("csr")), "data.npy": MATRIX });
    const matrix = await io.readNpz(file);
    expect([Object.keys(matrix), matrix.data.shape]).toEqual([
      ["format", "data"],
      [2, 3],
    ]);
    expect(() => matrix.format).toThrow(/\[readNpz\] "format.npy" in the file holds strings/);
    await expectRefusal(() => io.writeNpz(matrix), /holds strings/);
    matrix.format = matrix.data;
    expect(Object.keys(await io.readNpz(await io.writeNpz(matrix)))).toEqual(["format", "data"]);
  });

  it("reads zip64 records", async () => {
    const plain = Buffer.from(zipSync({ "a.npy": MATRIX }));
    const end = plain.length - 22;
    const record = (...fields: number[]) => BigUint64Array.from(fields, BigInt);
    const [length, start] = [plain.readUInt32LE(end + 12), plain.readUInt32LE(end + 16)];
    const file = join(
      plain.subarray(0, end),
      ...[text("PK\x06\x06"), record(44), Uint32Array.of(45, 0, 0), record(1, 1, length, start)],
      ...[text("PK\x06\x07"), Uint32Array.of(0), record(end), Uint32Array.of(1)],
      plain.subarray(end).fill(0xff, 8, 20),
    );
    expect(summary((await io.readNpz(file)).a)).toEqual(["float32", [2, 3], [...FLOATS]]);
  });

  it("refuses sizes past the limits before it unpacks", async () => {
    const claiming = (count: number, size: number) => {
      const files = Array.from({ length: count }, (_, i) => [`${i}.npy`, new Uint8Array(3e6)]);
      const file = Buffer.from(zipSync(Object.fromEntries(files), { level: 0 }));
      for (let at = file.indexOf("PK\x01\x02"); at >= 0; at = file.indexOf("PK\x01\x02", at + 1)) {
        file.writeUInt16LE(8, at + 10);
        file.writeUInt32LE(size, at + 24);
      }
      return file;
    };
    await expectRefusal(() => io.readNpz(claiming(1, 3e9)), /unpacks to 3000000000 bytes, past the limit/);
    await expectRefusal(() => io.readNpz(claiming(3, 2e9)), /6000000000 bytes of arrays exceed the limit/);
  });

  it.each([0, 6] as const)("holds arrays of any length to their checksums, at level %i", async (level) => {
    for (let length = 0; length < 40; length++) {
      const values = Uint8Array.from({ length }, (_, i) => 151 * i + length);
      const file = Buffer.from(zipSync({ "a.npy": npy(dictionary("|u1", `(${length},)`), values) }, { level }));
      expect((await io.readNpz(file)).a.dataSync()).toEqual(values);
      file[file.indexOf("PK\x01\x02") - 4] ^= 1;
      await expectRefusal(() => io.readNpz(file), /damaged/);
    }
  });

  it.each([
    [8, 1, /"a.npy" in the file is encrypted/],
    [10, 12, /method 12/],
  ])("names a packing that it lacks", async (place, value, cause) => {
    const file = Buffer.from(zipSync({ "a.npy": MATRIX }));
    file.writeUInt16LE(value, file.indexOf("PK\x01\x02") + place);
    await expectRefusal(() => io.readNpz(file), cause);
  });

  it("names what is wrong with an archive", async () => {
    const file = Buffer.from(zipSync({ "a.npy": MATRIX }));
    await expectRefusal(() => io.readNpz(file.subarray(0, -30)), /truncated/);
    await expectRefusal(() => io.readNpz(zipSync({ "model/data.pkl": MATRIX })), /torch.save/);
    file[file.indexOf("PK\x01\x02") + 16] ^= 1;
    await expectRefusal(() => io.readNpz(file), /checksum/);
  });
});

describe("readSafetensors", () => {
  it("reads unaligned data, metadata, and only the names asked for", async () => {
    const header = { b: entry("F32", [6], 1, 25), __metadata__: { format: "pt" }, a: entry("F4", [2], 0, 1) };
    const file = safetensors(header, join(Uint8Array.of(7), FLOATS));
    const { b, ...others } = await io.readSafetensors(file, { names: ["b"], dtype: "float64" });
    expect([summary(b), others]).toEqual([["float64", [6], [...FLOATS]], {}]);
    expect(await io.readSafetensorsMetadata(file.subarray(0, -25))).toEqual({ format: "pt" });
    await expectRefusal(() => io.readSafetensors(file, { names: ["a"] }), /"a".*"F4"/);
    const all = await io.readSafetensors(file);
    expect(all.b.numel).toBe(6);
    expect(() => all.a).toThrow(/"a".*"F4", which is not supported/);
  });

  // The bytes 0x00, 0x01, 0x38, 0x7b, 0x7c, 0x7e, 0x7f, 0x80, 0xc1 and 0xff.
  it.each([
    ["F8_E4M3", [0, 2 ** -9, 1, 352, 384, 448, NaN, -0, -2.25, NaN]],
    ["F8_E5M2", [0, 2 ** -16, 0.5, 57344, Infinity, NaN, NaN, -0, -2.5, NaN]],
    ["F8_E4M3FNUZ", [0, 2 ** -10, 0.5, 176, 192, 224, 240, NaN, -1.125, -240]],
    ["F8_E5M2FNUZ", [0, 2 ** -17, 0.25, 28672, 32768, 49152, 57344, NaN, -1.25, -57344]],
    ["F8_E8M0", [2 ** -127, 2 ** -126, 2 ** -71, 2 ** -4, 2 ** -3, 0.5, 1, 2, 2 ** 66, NaN]],
  ])("widens %s exactly", async (code, values) => {
    const bytes = Uint8Array.of(0, 1, 0x38, 0x7b, 0x7c, 0x7e, 0x7f, 0x80, 0xc1, 0xff);
    const file = safetensors({ x: entry(code, [10], 0, 10) }, bytes);
    expect(summary((await io.readSafetensors(file)).x)).toEqual(["float32", [10], values]);
    expect(summary((await io.readSafetensors(file, { dtype: "bfloat16" })).x)).toEqual(["bfloat16", [10], values]);
  });

  it("reads every F8_E5M2 as the float16 of which it is the high byte", async () => {
    const bytes = Uint8Array.from({ length: 256 }, (_, byte) => byte);
    const header = { narrow: entry("F8_E5M2", [256], 0, 256), wide: entry("F16", [256], 256, 768) };
    const { narrow, wide } = await io.readSafetensors(
      safetensors(
        header,
        join(
          bytes,
          Uint16Array.from(bytes, (byte) => byte << 8),
        ),
      ),
    );
    expect([...narrow.dataSync()]).toEqual([...wide.dataSync()]);
  });

  it.each([
    [safetensors({ a: entry("F32", [2, 3], 0, 20) }, FLOATS), /range of 20 bytes.*needs 24/],
    [safetensors({ a: entry("F32", [7], 0, 28) }, FLOATS), /truncated/],
    [safetensors({ a: entry("F32", [5], 0, 20) }, FLOATS), /4 bytes follow/],
    [safetensors({ a: entry("F32", [6], 0, 24), b: entry("F32", [6], 0, 24) }, FLOATS), /"b" has the range/],
    [safetensors('{"__proto__": {"dtype": "F32"}}'), /"shape" in tensor "__proto__" must be an array/],
    [safetensors({ __metadata__: { step: 1 } }), /object of strings/],
    [safetensors("{"), /cannot be parsed/],
    [join(BigUint64Array.of(200_000_000n), text("{")), /limit of 100000000/],
    [text("version https://git-lfs.github.com/spec/v1\n"), /git lfs pull/],
    [MATRIX, /it is a .npy file/],
  ])("refuses file %#: $1", (file, cause) => expectRefusal(() => io.readSafetensors(file), cause));
});

describe("{ dtype }", () => {
  const ids = npy(dictionary("<i8", "(1,)"), BigInt64Array.of(50257n));

  it("leaves alone the ids beside bfloat16 weights", async () => {
    const weight = npy(dictionary("<V2", "(1,)"), Uint16Array.of(0x3fc0));
    const read = await io.readNpz(zipSync({ "weight.npy": weight, "ids.npy": ids }), { dtype: "bfloat16" });
    expect(summary(read.weight)).toEqual(["bfloat16", [1], [1.5]]);
    expect(summary(read.ids)).toEqual(["int64", [1], [50257n]]);
  });

  it("converts the integer types that a float holds whole, and no others", async () => {
    const types = ["bool", "uint8", "int16", "int32", "int64", "float64"] as const;
    const file = await io.writeSafetensors(Object.fromEntries(types.map((dtype) => [dtype, sw.ones([1], { dtype })])));
    const read = await io.readSafetensors(file, { dtype: "float32" });
    const expected = ["float32", "float32", "float32", "int32", "int64", "float32"];
    expect(types.map((type) => read[type].dtype)).toEqual(expected);
  });

  it("names an integer that it would change", async () => {
    await expectRefusal(() => io.readNpy(ids, { dtype: "bfloat16" }), /integer 50257, which does not fit bfloat16/);
    await expectRefusal(() => io.readNpz(zipSync({ "ids.npy": ids }), { dtype: "int16" }), /"ids.npy".*50257/);
  });

  it("keeps an integer of any type or refuses it, and refuses none that fits", async () => {
    const integer = fc
      .tuple(fc.integer({ min: -3, max: 3 }), fc.nat(63), fc.integer({ min: -1, max: 1 }))
      .map(([factor, power, nudge]) => (BigInt(factor) << BigInt(power)) + BigInt(nudge));
    const code = fc.constantFrom("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8");
    const holds = (dtype: sw.DType, value: bigint) => {
      if (dtype === "int64") return value === BigInt.asIntN(64, value);
      const [held] = sw
        .tensor([Number(value)], { dtype: "float64" })
        .astype(dtype)
        .dataSync();
      return Number.isFinite(held) && BigInt(held) === value;
    };
    await fc.assert(
      fc.asyncProperty(integer, code, fc.constantFrom(...DTYPE_NAMES), async (wide, code, dtype) => {
        const width = Number(code[1]);
        const value = BigInt[code[0] === "i" ? "asIntN" : "asUintN"](8 * width, wide);
        const file = npy(dictionary(`<${code}`, "()"), join(BigInt64Array.of(value)).subarray(0, width));
        if (holds(dtype, value)) expect(BigInt((await io.readNpy(file, { dtype })).dataSync()[0])).toBe(value);
        else await expectRefusal(() => io.readNpy(file, { dtype }), new RegExp(`integer ${value},`));
      }),
      { seed: 1, numRuns: 1000 },
    );
  });
});

describe("readInfo", () => {
  it("lists a .npy and a .safetensors from their headers alone", async () => {
    expect(await io.readInfo(npy(dictionary(">u2", "(9, 7)")))).toEqual([
      { name: "", shape: [9, 7], dtype: "int32", storedAs: ">u2" },
    ]);
    expect(
      await io.readInfo(safetensors({ a: entry("F8_E4M3", [2 ** 33], 0, 2 ** 33), b: entry("F4", [], 0, 0) })),
    ).toEqual([
      { name: "a", shape: [2 ** 33], dtype: "float32", storedAs: "F8_E4M3" },
      { name: "b", shape: [], dtype: undefined, storedAs: "F4" },
    ]);
    await expectRefusal(() => io.readInfo(text("<html>")), /web page/);
  });

  it.each([0, 6] as const)("lists a .npz of level %i without unpacking its data", async (level) => {
    const noise = Float32Array.from({ length: 50_000 }, (_, i) => Math.sin(i));
    const files = { "s.npy": npy(dictionary("<U3", "(0,)")), "x.npy": npy(dictionary("<f4", "(50000,)"), noise) };
    const file = Buffer.from(zipSync(files, { level })).fill(0xff, 100_000, 101_000);
    expect(await io.readInfo(file)).toEqual([
      { name: "s", shape: [0], dtype: undefined, storedAs: "<U3" },
      { name: "x", shape: [50_000], dtype: "float32", storedAs: "<f4" },
    ]);
    await expectRefusal(() => io.readNpz(file), /damaged/);
  });
});

describe("the writers", () => {
  const FORMATS = [
    [io.writeSafetensors, io.readSafetensors],
    [io.writeNpz, io.readNpz],
    [(tensors: io.NamedTensors) => io.writeNpz(tensors, { compress: true }), io.readNpz],
  ] as const;

  it("write NumPy's own header", async () => {
    const expected = npy(`${dictionary("<f4", "(6,)").trim().padEnd(117)}\n`, FLOATS);
    expect(await io.writeNpy(sw.tensor(FLOATS))).toEqual(expected);
  });

  it("save any view of any dtype, under any name, as its logical values", async () => {
    const view = fc
      .tuple(
        fc.constantFrom(...DTYPE_NAMES),
        fc.array(fc.tuple(fc.nat(4), fc.integer({ min: -5, max: 5 })), { maxLength: 3 }),
      )
      .map(([dtype, dims]) => {
        const base = sw.arange(-64, 64).astype(dtype);
        return base.asStrided(
          dims.map(([size]) => size),
          dims.map(([, stride]) => stride),
          64,
        );
      });
    const name = fc.oneof(fc.constantFrom("__proto__", "then", "a/b.npy", "层", "\ufeffid"), fc.string());
    const named = fc.array(fc.tuple(name, view), { maxLength: 4 }).map((entries) => Object.fromEntries(entries));
    const summaries = (tensors: io.NamedTensors) => Object.entries(tensors).map(([key, x]) => [key, summary(x)]);
    await fc.assert(
      fc.asyncProperty(named, fc.constantFrom(...FORMATS), async (tensors, [write, read]) => {
        fc.pre(read === io.readSafetensors || Object.values(tensors).every(({ dtype }) => dtype !== "bfloat16"));
        expect(summaries(await read(await write(tensors)))).toEqual(summaries(tensors));
      }),
      { seed: 1, numRuns: 200 },
    );
  });

  it.each(FORMATS)("take the values at the call", async (write, read) => {
    const file = sw.scope(() => {
      const [a, b] = [sw.ones([2]), sw.ones([2])];
      const pending = write({ a, b });
      b.zero_();
      return { pending };
    });
    expect((await read(await file.pending)).b.toArray()).toEqual([1, 1]);
  });

  it.each(FORMATS)("save nested parameters under their paths, for unflatten to put back", async (write, read) => {
    class Norm {
      eps = 1e-5;
      constructor(readonly gain: sw.Tensor) {}
    }
    const build = (first: number) => {
      const [a, b, c] = sw.arange(first, first + 3).unbind(0);
      return { layers: [{ weight: a, bias: null }, new Norm(b)], heads: new Map([["text", c]]) };
    };
    const flat = await read(await write(build(1)));
    expect(Object.keys(flat)).toEqual(["layers.0.weight", "layers.1.gain", "heads.text"]);
    const { layers, heads } = io.unflatten(flat, build(7));
    expect([layers[0].weight, layers[1].gain, heads.get("text")].map((x) => x.item())).toEqual([1, 2, 3]);
    expect(layers[1]).toBeInstanceOf(Norm);
    expect(() => io.unflatten(flat, { layers })).toThrow('unexpected ones ["heads.text"]');
    expect(() => io.unflatten(flat, { layers, heads: { text: sw.ones([2]) } })).toThrow("the parameter is [2]");
  });

  it("refuse what the format cannot hold", async () => {
    const x = sw.ones([1], { dtype: "bfloat16" });
    await expectRefusal(() => io.writeNpy(x), /no bfloat16/);
    await expectRefusal(() => io.writeNpz(x as never), /object of tensors/);
    await expectRefusal(() => io.writeNpy({ x } as never), /for several, use .npz/);
    await expectRefusal(() => io.writeSafetensors({ layers: [{ x, step: 3 }] }), /"layers.0.step" must be a tensor/);
    await expectRefusal(() => io.writeSafetensors({ late: Promise.resolve(x) }), /"late".*await it/);
    await expectRefusal(() => io.writeSafetensors({ all: new Set([x]) }), /"all" must be a tensor, but is a Set/);
    await expectRefusal(() => io.writeSafetensors({ a: { b: x }, "a.b": x }), /two tensors have the path "a.b"/);
    await expectRefusal(() => io.writeNpz({ x: 1 as never }), /"x" must be a tensor/);
    await expectRefusal(() => io.writeSafetensors({ __metadata__: x }), /reserves/);
    await expectRefusal(() => io.writeSafetensors({ x }, { metadata: { step: 1 as never } }), /strings/);
    const wide = sw.ones([1]).expand([2 ** 29]);
    await expectRefusal(() => io.writeNpz({ a: wide, b: wide, c: wide }), /limit/);
  });
});
