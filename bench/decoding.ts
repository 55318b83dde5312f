// Decoding with 134 million weights in each format, in turns with a loop that only reads as much memory. A token reads
// every weight once, so that loop is its limit.

import { cpus } from "node:os";
import * as sw from "stridewise";
import { asm, defineRoutine, type WasmCode } from "stridewise/extend";
import * as nn from "stridewise/nn";
import type { Options } from "./options.js";
import { median, millisOf } from "./stopwatch.js";
import { assemble, decode } from "./workloads/networks/decoder.js";
import type { InputSpec } from "./workloads/workload.js";

const [ROUNDS, TOKENS] = [7, 4];
const BLOCK_BYTES = 2 ** 18;
/** A processor may prefetch better along several streams than along one, so the best of these counts. */
const STREAMS = [1, 4, 8];

const FORMATS: Record<string, (weight: sw.Tensor) => sw.Tensor | nn.QuantizedWeight> = {
  float32: (weight) => weight,
  float16: (weight) => weight.astype("float16"),
  bfloat16: (weight) => weight.astype("bfloat16"),
  int8: (weight) => nn.quantize(weight, { bits: 8 }),
  int4: (weight) => nn.quantize(weight, { bits: 4 }),
};

function readBlocks({ views: { x, result }, begin, end }: WasmCode<"x" | "result">, streams: number): void {
  const { forRange, local, repeat, times, v128 } = asm;
  forRange(begin, end, 1, (block) => {
    const [at, seen] = [x.address(block), times(4, () => local(v128.zero))];
    repeat(BLOCK_BYTES / streams / 64, () => {
      for (let start = 0; start < BLOCK_BYTES; start += BLOCK_BYTES / streams)
        for (const [i, bits] of seen.entries()) bits.set(v128.xor(bits, v128.load(at, start + 16 * i)));
      at.add(64);
    });
    v128.store(
      result.address(block),
      seen.reduce<asm.V128>((a, b) => v128.xor(a, b), v128.zero),
    );
  });
}

/** The exclusive or of the vectors of each block. */
const checksum = defineRoutine({
  name: "checksum",
  inputs: { x: 1 },
  options: { streams: 1 },
  results: () => ({ result: { shape: [4], dtype: "int32" } }),
  host({ x, result }) {
    for (const [i, word] of x.data.entries()) result.data[i % 4] ^= word;
  },
  backends: {
    wasm: {
      run({ x, result, streams }, wasm) {
        wasm.run(
          { views: { x, result }, chunks: x.items, nanoseconds: (x.items * BLOCK_BYTES) / 10 },
          readBlocks,
          streams,
        );
      },
    },
  },
});

function drawn({ shape, range: [low, high] = [-1, 1], dtype }: InputSpec): sw.Tensor {
  return dtype === "int32" ? sw.randint(low, high, shape, { dtype }) : sw.uniform(low, high, shape);
}

function contestantFor(name: string, vocabulary: number) {
  const sizes = { layers: 30, vocabulary, context: 128 };
  let [weights, bytes] = [0, 0];
  sw.manualSeed(1);
  const model = assemble(sizes, drawn, (spec) => {
    const weight = sw.scope(() => FORMATS[name](drawn(spec)));
    const parts = weight instanceof sw.Tensor ? [weight] : [weight.words, weight.scales];
    weights += weight.shape[0] * weight.shape[1];
    for (const { numel, dtype } of parts) bytes += numel * (dtype.endsWith("16") ? 2 : 4);
    return weight;
  });
  const run = sw.compile(() => void model.token.copy_(decode({ nn }, model).argmax(-1)), { pure: true });
  return { name, weights, bytes, run, samples: [] as number[] };
}

export async function benchmarkDecoding({ filter, scale, threads }: Options): Promise<void> {
  sw.configure({ threads });
  await sw.setBackend("wasm");
  const names = Object.keys(FORMATS).filter((name, i) => i === 0 || new RegExp(filter, "i").test(name));
  const decoders = names.map((name) => contestantFor(name, Math.round(49_152 * scale)));
  const [plain] = decoders;
  const blocks = sw.randint(0, 2 ** 30, [Math.round(plain.bytes / BLOCK_BYTES), BLOCK_BYTES / 4], { dtype: "int32" });
  const readers = STREAMS.map((streams) => ({
    run: () => checksum(blocks, { streams }).dispose(),
    samples: [] as number[],
  }));

  // The first round warms up.
  for (let round = 0; round <= ROUNDS; round++) {
    for (const { run, samples } of [...readers, ...decoders]) {
      const count = round === 0 ? 4 * TOKENS : TOKENS;
      const millis = await millisOf(() => Array.from({ length: count }, () => run()));
      if (round > 0) samples.push(millis / count);
    }
  }

  const limit = (4 * blocks.numel) / Math.min(...readers.map(({ samples }) => median(samples)));
  const machine = `Node ${process.versions.node} on ${cpus()[0].model.trim()}, up to ${threads} threads`;
  console.log(`${(plain.weights / 1e6).toFixed(0)} million weights, ${machine}`);
  console.log(`Memory reads at ${(limit / 1e6).toFixed(1)} GB/s.\n`);
  for (const { name, bytes, samples } of decoders) {
    const millis = median(samples);
    const cells = [
      `${(bytes / 1e6).toFixed(0).padStart(4)} MB`,
      `${(1000 / millis).toFixed(1).padStart(6)} tokens/s`,
      `${(median(plain.samples) / millis).toFixed(2)}x float32`,
      `${((100 * bytes) / millis / limit).toFixed(0).padStart(3)}% of the memory's speed`,
    ];
    console.log(name.padEnd(9) + cells.join("  "));
  }
}
