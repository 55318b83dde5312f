// Each transform, on random programs of views, arithmetic and writes in place, against its definition.

import fc from "fast-check";
import { beforeAll, it } from "vitest";
import * as sw from "../../src/index.js";
import { expectSame, functionOf, programs, sample, settings, withoutLeaks } from "../compile/programs.js";

beforeAll(() => sw.setBackend("cpu"));

/** A program in which a saved tensor is overwritten has no gradient, with or without a transform. */
function unlessOverwritten<R>(reference: () => R): R {
  try {
    return reference();
  } catch (error) {
    fc.pre(!/written to/.test(error.message));
    throw error;
  }
}

const looped =
  (fn) =>
  (xs, ...shared) => {
    const results = xs.unbind(0).map((x) => fn(x, ...shared));
    return results[0].map((_, i) => sw.stack(results.map((each) => each[i])));
  };
const weighed = (results) => results.map((y, i) => y.mul(sample([...y.shape], 3 + i)).sum()).reduce((a, b) => a.add(b));
/** The program on copies, which it may write to. */
const onCopies = (steps, options = {}) => {
  const fn = functionOf(steps, options);
  return (...args) => fn(...args.map((x) => x.clone()));
};
const check = (runs, ...property) => {
  const body = property.pop();
  fc.assert(
    fc.property(...(property as [never]), (...values) => withoutLeaks(() => body(...values))),
    settings(runs),
  );
};

it("vmap gives what a loop gives, and makes the same writes", () => {
  check(250, programs, fc.nat(2), fc.boolean(), (steps, dim, compiled) => {
    const program = functionOf(steps);
    const fn = (x, w) => program(w.clone(), x);
    const [a, b] = [0, 1].map(() => sample([3, 3, 3], 0));
    const w = sample([3, 3], 1);
    const mapped = sw.vmap(fn, { inDims: [dim, null] });
    const actual = (compiled ? sw.compile(mapped) : mapped)(a, w);
    expectSame([...actual, a], [...looped(fn)(b.movedim(dim, 0), w), b]);
  });
});

it("first and second derivatives through vmap are those of a loop", () => {
  check(100, programs, (steps) => {
    const program = functionOf(steps, { smooth: true });
    const inputs = [sample([3, 2, 2], 0), sample([2, 2], 1)];
    const derivatives = (over) => {
      const first = sw.grad(([xs, w]) => weighed(over((x) => program(w.clone(), x.clone()))(xs)));
      return [...first(inputs), ...sw.grad((at) => weighed(first(at)))(inputs)];
    };
    const expected = unlessOverwritten(() => derivatives(looped));
    expectSame(derivatives(sw.vmap), expected);
  });
});

it("a recorded write to a mapped argument changes its history", () => {
  check(100, programs, (steps) => {
    const program = functionOf(steps, { smooth: true });
    const gradients = (call) =>
      sw.grad(([leaf, w]) => {
        const xs = leaf.clone();
        return weighed(call((x) => program(w.clone(), x), xs));
      })([sample([3, 2, 2], 0), sample([2, 2], 1)]);
    const oneByOne = (fn, xs) => {
      const copies = xs.unbind(0).map((x) => x.clone());
      const results = copies.map(fn);
      return [...results[0].map((_, i) => sw.stack(results.map((each) => each[i]))), sw.stack(copies)];
    };
    const expected = unlessOverwritten(() => gradients(oneByOne));
    expectSame(
      gradients((fn, xs) => [...sw.vmap(fn)(xs), xs]),
      expected,
    );
  });
});

it("per-example gradients are those of each example", () => {
  check(100, programs, fc.boolean(), (steps, pure) => {
    const program = onCopies(steps, { smooth: true });
    const gradient = (x, w) => [sw.grad((own) => weighed(program(own, x)))(w)];
    const inputs = [sample([3, 2, 2], 0), sample([2, 2], 1)];
    const expected = unlessOverwritten(() => looped(gradient)(...inputs));
    using compiled = sw.compile(sw.vmap(gradient, { inDims: [0, null] }), { pure });
    for (let call = 0; call < 2; call++) expectSame(compiled(...inputs), expected);
  });
});

it("jvp, vjp and both modes of jacobian agree with grad, cell by cell", () => {
  check(80, programs, (steps) => {
    const program = onCopies(steps, { smooth: true });
    const [x, w, v] = [0, 1, 2].map((phase) => sample([2, 2], phase));
    const fn = (own) => program(own, w.mul(own))[0].flatten();
    const cells = fn(x).numel;
    const rows = unlessOverwritten(() =>
      Array.from({ length: cells }, (_, i) => sw.grad((own) => fn(own).select(0, i))(x)),
    );
    const [matrix, u] = [sw.stack(rows), sample([cells], 3)];
    const tall = (own) => fn(own).repeat([9]);
    expectSame(
      [sw.jvp(fn, [x], [v])[1], sw.vjp(fn, x)[1](u)[0], sw.jacobian(fn)(x), sw.jacobian(tall)(x)],
      [matrix.mul(v).sum([1, 2]), sw.einsum("i,ijk->jk", u, matrix), matrix, matrix.repeat([9, 1, 1])],
    );
  });
});

it("transforms nest in any order", () => {
  const wrappers = {
    compile: sw.compile,
    pure: (fn) => sw.compile(fn, { pure: true }),
    checkpoint: sw.checkpoint,
    vmap: (fn) => (x) =>
      sw
        .vmap(fn)(sw.stack([x, x.mul(0.5)]))
        .sum(0),
    grad: (fn) => sw.grad((x) => fn(x).square().sum()),
    jvp: (fn) => (x) => sw.jvp(fn, [x], [x.sin()])[1],
  };
  const plain = {
    vmap: (fn) => (x) => fn(x).add(fn(x.mul(0.5))),
    grad: wrappers.grad,
    jvp: (fn) => (x) =>
      sw.grad((u) =>
        sw
          .grad((at) => fn(at).mul(u).sum())(x)
          .mul(x.sin())
          .sum(),
      )(sw.onesLike(x)),
  };
  const orders = fc.array(fc.constantFrom(...Object.keys(wrappers)), { minLength: 2, maxLength: 4 });
  check(120, orders, (order) => {
    const w = sample([2, 2], 1, { requiresGrad: true });
    const core = (x) => {
      const y = w.mv(x).tanh();
      return sw.zerosLike(x).add_(y).narrow(0, 0, 1).mul_(2).mul(x);
    };
    const made = [];
    const [actual, expected] = [wrappers, plain].map((table) => {
      const fn = order.reduce((inner, name) => made[made.push(table[name]?.(inner) ?? inner) - 1], core);
      return [0, 1].flatMap((phase) => {
        w.grad = null;
        const y = fn(sample([2], phase));
        y.sum().backward();
        return [y.detach(), w.grad];
      });
    });
    expectSame(actual, expected);
    for (const fn of made) fn.dispose?.();
  });
});

it("checkpoint changes no value, write or gradient", () => {
  check(120, programs, fc.boolean(), (steps, compiled) => {
    const outcome = (wrap) => {
      sw.manualSeed(1);
      const [x, w] = [0, 1].map((phase) => sample([3, 3], phase, { requiresGrad: true }));
      const count = sample([3, 3], 2);
      const program = functionOf(steps);
      const fn = wrap((own) => {
        const shift = count.sin();
        count.add_(1);
        return program(w.mul(sw.rand([3, 3])), own.mul(shift).exp());
      });
      const step = () => weighed(fn(x)).add(x.sum()).backward();
      (compiled ? sw.compile(step) : step)();
      return [x.grad, w.grad ?? sw.zerosLike(w), count];
    };
    const expected = unlessOverwritten(() => outcome((fn) => fn));
    expectSame(outcome(sw.checkpoint), expected);
  });
});
