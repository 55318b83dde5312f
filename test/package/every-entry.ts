// A short program for each entry point. Each gives what it computed, beside what that must be.

import * as tf from "@tensorflow/tfjs-core";
import * as sw from "stridewise";
import { defineFormula } from "stridewise/extend";
import { irfft, rfft } from "stridewise/fft";
import { fromNdarray, toOnnx } from "stridewise/interop";
import { readNpz, writeNpz } from "stridewise/io";
import { det, solve } from "stridewise/linalg";
import { Linear, mseLoss } from "stridewise/nn";
import { SGD } from "stridewise/optim";
import { DTYPES, type StoredArray } from "stridewise/plugin";
import { workerBackend } from "stridewise/remote";
import { operationTests } from "stridewise/testing";
import { fromTfjs, tfjsWasm, toTfjs } from "stridewise/tfjs";
import { fromGPUBuffer, startWebgpu, toGPUBuffer } from "stridewise/webgpu";

type Outcome = readonly [computed: unknown, expected: unknown];

/** A sum on a backend, which is closed again so that the process can end. */
async function sumOn(backend: string): Promise<Outcome> {
  await sw.setBackend(backend);
  const total = sw.arange(5).sum();
  const computed = [total.backend, await total.itemAsync()];
  await sw.closeBackend(backend);
  return [computed, [backend, 10]];
}

const PROGRAMS: Record<string, () => Outcome | Promise<Outcome>> = {
  stridewise() {
    const z = sw.complex(sw.tensor([3]), 4);
    return [
      [z.abs().item(), z.mul(z).item()],
      [5, { re: -7, im: 24 }],
    ];
  },

  "stridewise/plugin"() {
    sw.registerBackend<StoredArray>({
      contract: 1,
      name: "arrays",
      priority: 0,
      start: () => ({
        timing: "synchronous",
        allocate: (dtype, length) => new DTYPES[dtype].array(length),
        free: () => {},
        write: (buffer, start, data) => buffer.set(data as never, start),
        read: (buffer, start, length) => buffer.slice(start, start + length),
      }),
    });
    return sumOn("arrays");
  },

  "stridewise/extend"() {
    const cube = defineFormula({ name: "cube", operands: ["x"], formula: ({ x }) => x.mul(x).mul(x) });
    return [cube(sw.tensor([2, 3])).toArray(), [8, 27]];
  },

  "stridewise/linalg"() {
    const a = sw.tensor([2, 1, 0, 4], { shape: [2, 2] });
    return [
      [solve(a, sw.tensor([4, 8])).toArray(), det(a).item()],
      [[1, 2], 8],
    ];
  },

  "stridewise/fft"() {
    const spectrum = rfft(sw.tensor([1, 2, 3, 4]));
    return [
      [spectrum.get(1), irfft(spectrum).toArray()],
      [{ re: -2, im: 2 }, [1, 2, 3, 4]],
    ];
  },

  "stridewise/nn"() {
    const layer = new Linear(2, 1);
    layer.loadStateDict({ weight: sw.tensor([[1, 2]]), bias: sw.tensor([3]) });
    return [mseLoss(layer.forward(sw.ones([2])), sw.tensor([4])).item(), 4];
  },

  "stridewise/optim"() {
    const weight = sw.tensor([4], { requiresGrad: true });
    weight.square().sum().backward();
    new SGD([weight], { lr: 0.25 }).step();
    return [weight.item(), 2];
  },

  async "stridewise/testing"() {
    const verdictOn = (fn: (x: sw.Tensor) => sw.Tensor) =>
      operationTests(fn, { samples: () => [[sw.tensor([1, 2])]], backends: ["wasm"] })
        .filter(({ name }) => name.startsWith("wasm:"))[0]
        .run()
        .then(
          () => "passes",
          () => "fails",
        );
    const verdicts = [await verdictOn((x) => x.square()), await verdictOn((x) => x.add(x.backend.length))];
    return [verdicts, ["passes", "fails"]];
  },

  async "stridewise/io"() {
    const { z } = await readNpz(await writeNpz({ z: sw.complex(1, 2) }, { compress: true }));
    return [z.item(), { re: 1, im: 2 }];
  },

  "stridewise/remote"() {
    sw.registerBackend(workerBackend());
    return sumOn("worker");
  },

  async "stridewise/webgpu"() {
    await startWebgpu();
    const squares = sw.arange(4).square();
    const total = await fromGPUBuffer(await toGPUBuffer(squares), [4])
      .sum()
      .itemAsync();
    await sw.closeBackend("webgpu");
    return [total, 14];
  },

  async "stridewise/interop"() {
    const { data } = await toOnnx(fromNdarray({ data: Float32Array.of(1, 2, 3, 4), shape: [2, 2], stride: [1, 2] }));
    return [[...data], [1, 3, 2, 4]];
  },

  async "stridewise/tfjs"() {
    sw.registerBackend(tfjsWasm);
    const [computed, expected] = await sumOn("tfjs-wasm");
    await tf.setBackend("wasm");
    await sw.setBackend("wasm");
    const squares = await fromTfjs(tf.square(await toTfjs(sw.tensor([2, 3]))));
    return [
      [computed, squares.toArray()],
      [expected, [4, 9]],
    ];
  },
};

/** The outcome of each program, by its entry's specifier. */
export async function runEveryEntry(): Promise<Record<string, Outcome>> {
  const outcomes: Record<string, Outcome> = {};
  for (const [specifier, program] of Object.entries(PROGRAMS)) {
    await sw.setBackend("wasm");
    outcomes[specifier] = await program();
  }
  return outcomes;
}
