import { describe, expect, it } from "vitest";
import * as sw from "../../src/index.js";
import * as contract from "../../src/plugin.js";
import { memoryPlugin } from "../support/memory-plugin.mjs";

const asynchronous = memoryPlugin(contract);
sw.registerBackend(asynchronous);
const leaf = (value, backend = "wasm") => sw.tensor([value], { requiresGrad: true, backend });

describe.each(["cpu", "wasm"])("a move from wasm to %s", (backend) => {
  it("carries the history, to any order, and outlasts the tensor that moved", async () => {
    const x = leaf(3);
    const square = x.square();
    const moving = square.to(backend);
    square.dispose();
    (await moving).square().backward({ createGraph: true });
    const slope = x.grad;
    x.grad = null;
    slope.backward();
    expect([slope.backend, slope.item(), x.grad.item()]).toEqual(["wasm", 108, 108]);
  });

  it("leaves a leaf a leaf of its own", async () => {
    const x = leaf(1);
    const moved = await x.to(backend);
    moved.mul(5).backward();
    expect([moved.grad.item(), x.grad]).toEqual([5, null]);
  });

  it("records nothing under noGrad", async () => {
    const y = leaf(1).mul(2);
    const [moving] = sw.noGrad(() => [y.to(backend)]);
    expect((await moving).requiresGrad).toBe(false);
  });
});

it("a gradient goes back to an asynchronous backend", async () => {
  const x = (await sw.tensor([3]).to(asynchronous.name)).requiresGrad_();
  (await x.square().to("wasm")).backward();
  expect(await x.grad.itemAsync()).toBe(6);
});

it("backward says why none can come back from one, and changes no .grad", async () => {
  const x = leaf(3);
  const moved = await x.square().to(asynchronous.name);
  const w = leaf(1, asynchronous.name);
  expect(() => moved.mul(w).backward()).toThrow(/^\[backward\].*to\(\).*asynchronous/);
  expect([x.grad, w.grad]).toEqual([null, null]);
});
