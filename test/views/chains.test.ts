// Random chains of views, and writes through them, against the index model.

import fc from "fast-check";
import { describe, expect, it } from "vitest";
import * as sw from "../../src/index.js";
import { expectRefusal } from "../support/refusal.js";
import { anyChains, baseModel, countOf, follow, placesOf, shapes, viewChains } from "./model.js";

const values = (tensor) => [...tensor.dataSync()];
const check = (seed, arbitraries, body) =>
  fc.assert(
    fc.property(...arbitraries, (...given) => sw.scope(() => body(...given))),
    { seed, numRuns: 300 },
  );

describe.each(["cpu", "wasm"])("on %s, a chain of views", (backend) => {
  /** Each cell holds its own place. */
  const numbered = (shape, more) => sw.tensor(Array.from(Array(countOf(shape)).keys()), { shape, backend, ...more });

  it("has the model's shape and cells", () => {
    check(1, [shapes, anyChains], (shape, chain) => {
      const { tensor, model } = follow(numbered(shape), baseModel(shape), chain);
      expect([tensor.shape, values(tensor)]).toEqual([model.shape, placesOf(model)]);
    });
  });

  it("copies nothing, and says truly how it lies", () => {
    check(2, [shapes, viewChains], (shape, chain) => {
      const base = numbered(shape);
      const { tensor, model } = follow(base, baseModel(shape), chain);
      const { strides, offset } = tensor;
      const at = (index) => index.reduce((place, i, d) => place + i * strides[d], offset);
      const places = placesOf(model);
      expect(tensor.storage).toBe(base.storage);
      expect(placesOf({ shape: model.shape, at })).toEqual(places);
      expect(tensor.isContiguous()).toBe(places.every((place, i) => place === places[0] + i));
    });
  });

  it("flattens without a copy exactly if its cells are evenly spaced", () => {
    check(3, [shapes, viewChains], (shape, chain) => {
      const { tensor, model } = follow(numbered(shape), baseModel(shape), chain);
      const places = placesOf(model);
      const isEven = places.every((place, i) => place === places[0] + i * (places[1] - places[0] || 0));
      expect(tensor.flatten().storage === tensor.storage).toBe(isEven);
    });
  });

  it("fills its own cells and no others", () => {
    check(4, [shapes, viewChains], (shape, chain) => {
      const base = numbered(shape);
      const { tensor, model } = follow(base, baseModel(shape), chain);
      const places = new Set(placesOf(model));
      const expected = values(base).map((place) => (places.has(place) ? -1 : place));
      tensor.fill_(-1);
      expect(values(base)).toEqual(expected);
    });
  });

  it.each([
    ["copy_", (target, source) => target.copy_(source), (_, other) => other],
    ["add_", (target, source) => target.add_(source, { alpha: 1000 }), (own, other) => own + 1000 * other],
    ["sum", (target, source) => source.unsqueeze(0, { size: 2 }).sum(0, { out: target }), (_, other) => 2 * other],
  ])("takes %s from its own storage as if that was read first, unless its cells overlap", (name, write, combine) => {
    const steps = fc.array(fc.integer({ min: -7, max: 7 }), { minLength: 12, maxLength: 12 });
    check(5, [shapes, viewChains, steps, fc.nat()], (shape, chain, steps, shift) => {
      const base = numbered(shape);
      const { tensor, model } = follow(base, baseModel(shape), chain);
      // The source steps freely along as many dims as keep it inside the storage.
      let [room, offset] = [base.numel - 1, 0];
      const strides = model.shape.map((size, d) => {
        const reach = Math.max(size - 1, 0) * steps[d];
        if (Math.abs(reach) > room) return 0;
        room -= Math.abs(reach);
        offset -= Math.min(reach, 0);
        return steps[d];
      });
      const source = base.asStrided(model.shape, strides, offset + (shift % (room + 1)));
      const [places, others, expected] = [placesOf(model), values(source), values(base)];
      if (new Set(places).size < places.length) expectRefusal(name, () => write(tensor, source), "overlap");
      else {
        for (const [i, place] of places.entries()) expected[place] = combine(place, others[i]);
        write(tensor, source);
      }
      expect(values(base)).toEqual(expected);
    });
  });

  it("sends each cell's gradient to its place", () => {
    check(6, [shapes, anyChains], (shape, chain) => {
      const base = numbered(shape, { requiresGrad: true });
      const { tensor, model } = follow(base, baseModel(shape), chain);
      const expected = Array(base.numel).fill(0);
      for (const [i, place] of placesOf(model).entries()) expected[place] += i;
      tensor.backward(numbered(model.shape));
      expect(values(base.grad)).toEqual(expected);
    });
  });
});
