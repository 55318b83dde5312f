import fc from "fast-check";
import { describe, expect, it } from "vitest";
import * as sw from "../../src/index.js";
import { expectSame, functionOf, programs, sample, settings, withoutLeaks } from "./programs.js";

/** The results and gradients of one call, or the error of its backward pass. */
function gradientsOf(fn, leaves: sw.Tensor[], both: boolean) {
  for (const leaf of leaves) leaf.grad = null;
  const results = fn(leaves[0].mul(1), leaves[1]);
  const loss = results[0]
    .mul(sample([...results[0].shape], 3))
    .sum()
    .add(both ? results[1].sum() : 0);
  try {
    if (loss.requiresGrad) loss.backward();
  } catch (error) {
    if (/written to/.test(error.message)) return undefined;
    throw error;
  }
  return [...results, ...leaves.map((leaf) => (leaf.grad ?? sw.zerosLike(leaf)).detach().clone())];
}

describe.each(["cpu", "wasm"])("random programs on %s", (backend) => {
  const scale = backend === "cpu" ? 400 : 100;

  it("give the same results and writes, eagerly and compiled, at any offset and with any aliasing", async () => {
    await sw.setBackend(backend);
    const property = fc.property(programs, fc.boolean(), fc.boolean(), (steps, aliased, pure) =>
      withoutLeaks(() => {
        const worlds = [false, true].map((compiled) => {
          const [first, second, state] = [sample([7, 4], 0), sample([7, 4], 1), sample([4, 4], 2)];
          const fn = functionOf(steps, { captured: [state] });
          return { first, second: aliased ? first : second, state, fn: compiled ? sw.compile(fn, { pure }) : fn };
        });
        for (const [a, b] of [
          [0, 0],
          [1, 3],
          [2, 1],
        ]) {
          const [eager, compiled] = worlds.map(({ first, second, state, fn }) => {
            const results = fn(first.narrow(0, a, 4), second.narrow(0, b, 4).T);
            const all = [...results, first, second, state];
            return { all, sharing: all.map((x) => all.findIndex((other) => other.storage === x.storage)) };
          });
          expectSame(compiled.all, eager.all);
          expect(compiled.sharing).toEqual(eager.sharing);
        }
        (worlds[1].fn as sw.Compiled<never, unknown>).dispose();
      }),
    );
    fc.assert(property, settings(scale));
  });

  it("give the same gradients, eagerly, through a compiled function and inside one", async () => {
    await sw.setBackend(backend);
    const property = fc.property(programs, fc.boolean(), fc.boolean(), (steps, both, pure) =>
      withoutLeaks(() => {
        const leaves = [0, 1, 2].map((phase) => sample([4, 4], phase, { requiresGrad: true }));
        const fn = functionOf(steps, { captured: [leaves[2]] });
        const expected = gradientsOf(fn, leaves, both);
        if (expected === undefined) return;
        using through = sw.compile(fn, { pure });
        using inside = sw.compile(() => gradientsOf(fn, leaves, both).map((x) => x.detach()), { pure });
        for (let call = 0; call < 2; call++) {
          expectSame(gradientsOf(through, leaves, both), expected);
          expectSame(
            inside(),
            expected.map((x) => x.detach()),
          );
        }
      }),
    );
    fc.assert(property, settings(scale / 2));
  });
});

it("random programs have the first and second derivatives that differences give", async () => {
  await sw.setBackend("cpu");
  const property = fc.property(programs, (steps) => {
    const fn = functionOf(steps, { smooth: true });
    const loss = ([a, b]) => {
      const [first, second] = fn(a.clone(), b.clone());
      return first
        .mul(sample([...first.shape], 3))
        .sum()
        .add(second.tanh().sum());
    };
    const inputs = [sample([2, 3], 0), sample([2, 3], 1)];
    try {
      expect(sw.gradcheck(loss, [inputs])).toBe(true);
      expect(sw.gradcheck((at) => sw.grad(loss)(at)[0].sum(0), [inputs])).toBe(true);
    } catch (error) {
      fc.pre(!/written to/.test(error.message));
      throw error;
    }
  });
  fc.assert(property, settings(60));
});
