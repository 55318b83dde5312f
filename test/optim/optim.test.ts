import { describe, expect, it } from "vitest";
import * as sw from "../../src/index.js";
import { readSafetensors, writeSafetensors } from "../../src/io/index.js";
import * as nn from "../../src/nn/index.js";
import * as optim from "../../src/optim/index.js";
import { expectClose, randn } from "../nn/kit.js";
import { expectRefusal } from "../support/refusal.js";
import { describeOn } from "../webgpu/drivers.js";

const throughFile = async (owner) => readSafetensors(await writeSafetensors(owner.stateDict()));
const leaf = (values, dtype = "float64") => sw.tensor(values, { dtype, requiresGrad: true });

/** The algorithms of PyTorch's manual on one number. Each gives the next `w`, and keeps its state in `s`. */
const RULES = {
  SGD(w, g, t, s, { lr, weightDecay = 0, momentum = 0, dampening = 0, nesterov }) {
    g += weightDecay * w;
    s.b = t === 1 ? g : momentum * s.b + (1 - dampening) * g;
    return w - lr * (nesterov ? g + momentum * s.b : s.b);
  },
  Adam(w, g, t, s, { lr, weightDecay = 0, betas: [b1, b2] = [0.9, 0.999], eps = 1e-8, amsgrad }) {
    g += weightDecay * w;
    s.m = b1 * (s.m ?? 0) + (1 - b1) * g;
    s.v = b2 * (s.v ?? 0) + (1 - b2) * g * g;
    s.peak = Math.max(s.peak ?? 0, s.v);
    return w - (lr * s.m) / (1 - b1 ** t) / (Math.sqrt((amsgrad ? s.peak : s.v) / (1 - b2 ** t)) + eps);
  },
  AdamW: (w, g, t, s, { weightDecay = 0.01, ...options }) =>
    RULES.Adam(w * (1 - options.lr * weightDecay), g, t, s, options),
  RMSprop(w, g, _, s, { lr, weightDecay = 0, alpha = 0.99, eps = 1e-8, momentum = 0, centered }) {
    g += weightDecay * w;
    s.v = alpha * (s.v ?? 0) + (1 - alpha) * g * g;
    s.m = centered ? alpha * (s.m ?? 0) + (1 - alpha) * g : 0;
    s.b = momentum * (s.b ?? 0) + g / (Math.sqrt(s.v - s.m ** 2) + eps);
    return w - lr * s.b;
  },
};

describe.each([
  ["SGD", {}],
  ["SGD", { momentum: 0.9, dampening: 0.5, weightDecay: 0.1 }],
  ["SGD", { momentum: 0.5, nesterov: true, maximize: true }],
  ["Adam", { weightDecay: 0.1 }],
  ["Adam", { betas: [0.5, 0.3], amsgrad: true, eps: 0.01 }],
  ["AdamW", {}],
  ["RMSprop", {}],
  ["RMSprop", { alpha: 0.5, centered: true, momentum: 0.5, weightDecay: 0.1 }],
])("%s with %o", (kind, given) => {
  const [Optimizer, options] = [{ ...optim }[kind], { lr: 0.1, ...given }];

  it.each([
    ["eagerly", (fn) => fn],
    ["compiled", sw.compile],
    ["compiled as pure", (fn) => sw.compile(fn, { pure: true })],
  ])("follows its rule %s, also after a resume", async (_, wrap) => {
    const w = leaf([1.5]);
    let optimizer = new Optimizer([w], options);
    const step = wrap(() => {
      optimizer.zeroGrad();
      w.sin().sum().backward();
      optimizer.step();
    });
    let [expected, state] = [1.5, {}];
    for (let t = 1; t <= 6; t++) {
      step();
      expected = RULES[kind](expected, Math.cos(expected) * (given.maximize ? -1 : 1), t, state, options);
      expectClose(w, [expected], 1e-12);
      if (t !== 3) continue;
      const saved = await throughFile(optimizer);
      optimizer = new Optimizer([w]);
      optimizer.loadStateDict(saved);
    }
  });

  it("takes at most one kernel a parameter", async () => {
    const params = [1000, 2000, 3000].map((size) => sw.ones([size], { requiresGrad: true }));
    const optimizer = new Optimizer(params, options);
    for (const each of params) each.grad = sw.onesLike(each);
    optimizer.step();
    expect((await sw.profile(() => optimizer.step())).kernels.length).toBeLessThanOrEqual(3);
  });
});

describe("an optimizer", () => {
  it("gives each group its own options, and counts steps only for parameters with a gradient", () => {
    const [a, b] = [leaf([0]), leaf([0])];
    const optimizer = new optim.Adam([{ params: [a] }, { params: b, lr: 2 }], { lr: 1, eps: 0 });
    for (const moving of [[a], [a, b]]) {
      for (const each of moving) each.grad = sw.onesLike(each);
      optimizer.step();
    }
    expectClose(sw.cat([a, b]), [-2, -2], 1e-12);
  });

  it("keeps the state of 16-bit parameters in float32", () => {
    const w = leaf([1, 1], "float16");
    w.grad = sw.tensor([1e-4, 0], { dtype: "float16" });
    new optim.Adam([w], { lr: 0.25 }).step();
    expectClose(w, [0.75, 1], 0);
  });

  it("is not moved on by explain", () => {
    const w = leaf([0]);
    const optimizer = new optim.Adam([w], { lr: 1, eps: 0 });
    const step = sw.compile(() => {
      optimizer.zeroGrad();
      w.sum().backward();
      optimizer.step();
    });
    expect(step.explain().kernels.length).toBeGreaterThan(0);
    step();
    expectClose(w, [-1], 1e-12);
  });

  it("releases old gradients, but not one that is kept", () => {
    const [a, b] = [leaf([1]), leaf([1])];
    a.add(b).sum().backward();
    const [dropped, kept] = [a.grad, sw.keep(b.grad)];
    new optim.SGD([a, b]).zeroGrad();
    expectClose(kept, [1]);
    expectRefusal("sum", () => dropped.sum(), "keep");
  });

  it("refuses what it cannot optimize", () => {
    const w = leaf([1]);
    expectRefusal("SGD", () => new optim.SGD([]), "no parameters");
    expectRefusal("SGD", () => new optim.SGD(new nn.Linear(1, 1)), "parameters()");
    expectRefusal("SGD", () => new optim.SGD([w, w]), "twice");
    expectRefusal("SGD", () => new optim.SGD([w.mul(2)]), "leaf");
    expectRefusal("SGD", () => new optim.SGD([w], { nesterov: true }), "momentum");
    expectRefusal("Adam", () => new optim.Adam([{ params: [w], learningRate: 1 }]), "learningRate");
    const optimizer = new optim.SGD([w]);
    optimizer.paramGroups[0].lr = NaN;
    expectRefusal("step", () => optimizer.step(), "lr");
  });

  it("refuses another's state, and then changes nothing", () => {
    const w = leaf([1, 2]);
    w.grad = sw.onesLike(w);
    const adam = new optim.Adam([w], { lr: 0.5 });
    adam.step();
    const other = new optim.Adam([leaf([1])]);
    expectRefusal("loadStateDict", () => other.loadStateDict(adam.stateDict()), "state.0.exp_avg");
    expectRefusal("loadStateDict", () => new optim.SGD([w]).loadStateDict(adam.stateDict()), "momentum", "betas");
    expect(other.paramGroups[0].lr).toBe(0.001);
  });
});

it("clips by the norm of all gradients together", () => {
  const params = [leaf([0]), leaf([0])];
  [params[0].grad, params[1].grad] = [3, -4].map((value) => sw.tensor([value], { dtype: "float64" }));
  expectClose(optim.clipGradNorm_(params, 10), 5);
  expectClose(optim.clipGradNorm_(params, 2, { normType: Infinity }), 4);
  expectClose(sw.cat(params.map(({ grad }) => grad)), [1.5, -2]);
});

describe("schedules", () => {
  const warmUp = (o) => new optim.LinearLR(o, { startFactor: 0, totalIters: 2 });

  it.each([
    ["StepLR", (o) => [new optim.StepLR(o, 2, { gamma: 0.5 })], [8, 8, 4, 4, 2, 2]],
    ["MultiStepLR", (o) => [new optim.MultiStepLR(o, [1, 4], { gamma: 0.5 })], [8, 4, 4, 4, 2, 2]],
    ["LambdaLR", (o) => [new optim.LambdaLR(o, (epoch) => epoch % 3)], [0, 8, 16, 0, 8, 16]],
    ["CosineAnnealingLR", (o) => [new optim.CosineAnnealingLR(o, 3, { etaMin: 4 })], [8, 7, 5, 4, 5, 7]],
    ["warm restarts", (o) => [new optim.CosineAnnealingWarmRestarts(o, 1, { tMult: 3 })], [8, 8, 6, 2, 8, 7.758770483]],
    ["two at once", (o) => [new optim.ExponentialLR(o, 0.5), new optim.StepLR(o, 3, { gamma: 4 })], [8, 4, 2, 4, 2, 1]],
    [
      "SequentialLR",
      (o) => [new optim.SequentialLR(o, [warmUp(o), new optim.CosineAnnealingLR(o, 3)], [2])],
      [0, 4, 8, 6, 2, 0],
    ],
  ])("%s, with a resume", async (_, make, rates) => {
    let optimizer = new optim.SGD([leaf([1])], { lr: 8 });
    let schedules = make(optimizer);
    for (const [epoch, rate] of rates.entries()) {
      expect(optimizer.paramGroups[0].lr).toBeCloseTo(rate, 8);
      for (const schedule of schedules) schedule.step();
      if (epoch !== 2) continue;
      const [own, ...others] = await Promise.all([optimizer, ...schedules].map(throughFile));
      optimizer = new optim.SGD([leaf([1])]);
      optimizer.loadStateDict(own);
      schedules = make(optimizer);
      for (const [i, schedule] of schedules.entries()) schedule.loadStateDict(others[i]);
    }
  });

  it("LambdaLR gives the initial rate times its factor, whatever came before", () => {
    const optimizer = new optim.SGD([leaf([1])], { lr: 8 });
    new optim.CosineAnnealingLR(optimizer, 1).step();
    let factor = 0.5;
    const schedule = new optim.LambdaLR(optimizer, () => factor);
    expect(schedule.getLastLr()).toEqual([4]);
    optimizer.addParamGroup({ params: [leaf([1])], lr: 2 });
    factor = 0.25;
    schedule.step();
    expect(schedule.getLastLr()).toEqual([2, 0.5]);
  });

  it("SequentialLR keeps a change of the rate until its next milestone", () => {
    const optimizer = new optim.SGD([leaf([1])], { lr: 8 });
    const halving = () => new optim.ExponentialLR(optimizer, 0.5);
    const schedule = new optim.SequentialLR(optimizer, [halving(), halving()], [2]);
    optimizer.paramGroups[0].lr = 2;
    for (const rate of [1, 8, 4]) {
      schedule.step();
      expect(schedule.getLastLr()).toEqual([rate]);
    }
  });

  it("ReduceLROnPlateau waits, cools down and stops at its floor", () => {
    const optimizer = new optim.SGD([leaf([1])], { lr: 8 });
    const options = { mode: "max", patience: 1, cooldown: 1, factor: 0.5, minLr: 3 };
    let schedule = new optim.ReduceLROnPlateau(optimizer, options);
    const rates = [1, 2, 2, NaN, 2, 2, 2].map((metric) => {
      const saved = schedule.stateDict();
      schedule = new optim.ReduceLROnPlateau(optimizer, options);
      schedule.loadStateDict(saved);
      schedule.step(metric);
      return optimizer.paramGroups[0].lr;
    });
    expect(rates).toEqual([8, 8, 8, 4, 4, 4, 3]);
  });
});

describeOn("lavapipe", "a compiled training step", () => {
  it("learns, and holds its memory flat with no scope around it", async () => {
    const model = new nn.Sequential(
      new nn.Linear(4, 16),
      new nn.BatchNorm1d(16),
      new nn.Dropout(0.1),
      new nn.Linear(16, 4),
    );
    const optimizer = new optim.AdamW(model.parameters(), { lr: 0.05 });
    const [x] = await Promise.all([randn([32, 4], 1).to("webgpu"), model.to("webgpu")]);
    const step = sw.compile(() => {
      optimizer.zeroGrad();
      const loss = nn.mseLoss(model.forward(x), x);
      loss.backward();
      optim.clipGradNorm_(model.parameters(), 1).dispose();
      optimizer.step();
      return loss.detach();
    });
    const [losses, footprints] = [[], []];
    for (let i = 0; i < 20; i++) {
      const loss = step();
      losses.push(await loss.itemAsync());
      loss.dispose();
      footprints.push(sw.memory().bytes);
    }
    expect(new Set(footprints).size).toBe(1);
    expect(losses.at(-1)).toBeLessThan(losses[0] / 4);
    await sw.closeBackend("webgpu");
  });
});
