import { expect, it } from "vitest";
import { ListCache } from "../../src/backends/webgpu/runtime/list-cache.js";
import { below, seeded } from "../wasm/kit.js";

it("never answers for another key, even one with the same hash", () => {
  const random = seeded(1);
  const keys = Array.from({ length: 150_000 }, (_, i) => [below(random, 2 ** 31), -i]);
  const cache = new ListCache<number>(keys.length);
  for (const [i, key] of keys.entries()) cache.begin().addAll(key).set(i);
  const wrong = keys.map((key) => cache.begin().addAll(key).get()).filter((value, i) => value !== i);
  // So many keys share a few 30-bit hashes, and the earlier of each pair is displaced.
  expect(new Set(wrong)).toEqual(new Set([undefined]));
  expect(wrong.length).toBeLessThan(50);
});

it("forgets once it is full", () => {
  const cache = new ListCache<number>(2);
  for (const key of [1, 2, 3]) cache.begin().add(key).set(key);
  expect([1, 3].map((key) => cache.begin().add(key).get())).toEqual([undefined, 3]);
});
