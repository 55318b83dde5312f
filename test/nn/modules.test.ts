import { describe, expect, it } from "vitest";
import * as sw from "../../src/index.js";
import * as nn from "../../src/nn/index.js";
import { expectRefusal } from "../support/refusal.js";
import { expectClose, randn } from "./kit.js";

const shapesOf = (module) => Object.entries(module.stateDict()).map(([name, { shape }]) => `${name} ${shape}`);
const network = () => new nn.Sequential(new nn.Linear(3, 4), new nn.BatchNorm1d(4), new nn.Tanh(), new nn.Linear(4, 3));

describe("state", () => {
  it("has PyTorch's names and shapes", () => {
    expect(shapesOf(network()).slice(1, 8)).toEqual([
      "0.bias 4",
      "1.weight 4",
      "1.bias 4",
      "1.running_mean 4",
      "1.running_var 4",
      "1.num_batches_tracked ",
      "3.weight 3,4",
    ]);
    expect(shapesOf(new nn.ConvTranspose2d(4, 6, [3, 2], { groups: 2 }))).toEqual(["weight 4,3,3,2", "bias 6"]);
    expect(shapesOf(new nn.MultiheadAttention(4, 2))).toEqual([
      "in_proj_weight 12,4",
      "in_proj_bias 12",
      "out_proj.weight 4,4",
      "out_proj.bias 4",
    ]);
    expect(shapesOf(new nn.GRU(2, 3, { numLayers: 2, bidirectional: true, bias: false })).slice(-2)).toEqual([
      "weight_ih_l1_reverse 9,6",
      "weight_hh_l1_reverse 9,3",
    ]);
  });

  it("starts from PyTorch's distributions", () => {
    sw.manualSeed(1);
    const bounds = [
      [new nn.Linear(100, 200).weight, 0.1],
      [new nn.Conv2d(8, 500, 5, { groups: 2 }).weight, 0.1],
      [new nn.ConvTranspose1d(200, 20, 5).weight, 0.1],
      [new nn.LSTM(50, 100).weight_ih_l0, 0.1],
      [new nn.MultiheadAttention(150, 1).in_proj_weight, 0.1],
    ];
    for (const [weight, bound] of bounds) expectClose(sw.stack([weight.amin(), weight.amax()]), [-bound, bound], 1e-3);
    const { weight } = new nn.Embedding(1000, 20, { paddingIdx: -1 });
    expectClose(sw.stack([weight.std(), weight.select(0, -1).norm()]), [1, 0], 0.02);
  });

  it("lists what is tied or shared once as a parameter, and under each name in the state", () => {
    const [first, second] = [new nn.Linear(2, 2, { bias: false }), new nn.Linear(2, 2, { bias: false })];
    second.weight = first.weight;
    const model = new nn.Sequential(first, second, first);
    expect([model.parameters().length, Object.keys(model.stateDict())]).toEqual([
      1,
      ["0.weight", "1.weight", "2.weight"],
    ]);
    model.loadStateDict({ "2.weight": sw.eye(2).mul(2) });
    expectClose(model.forward(sw.ones([2])), [8, 8]);
  });

  it("names all that is wrong with a state dict, and then changes nothing", async () => {
    const model = network();
    const before = model[0].weight.clone();
    const { "3.bias": _, ...rest } = network().stateDict();
    const state = { ...rest, extra: sw.ones([1]), "1.bias": sw.ones([1]), "0.bias": await sw.ones([4]).to("cpu") };
    expectRefusal(
      "loadStateDict",
      () => model.loadStateDict(state),
      'lacks "3.bias"',
      'unexpected "extra"',
      '"1.bias" is',
      "on cpu",
    );
    expectClose(model[0].weight, before, 0);
    expect(model.loadStateDict({ ...rest, extra: before }, { strict: false })).toEqual({
      missingKeys: ["3.bias"],
      unexpectedKeys: ["extra"],
    });
    expectClose(model[0].weight, rest["0.weight"], 0);
  });

  it("reads every entry before it writes one", () => {
    const norm = new nn.LayerNorm(2);
    const { weight, bias } = norm.stateDict();
    norm.loadStateDict({ weight: bias, bias: weight });
    expectClose(sw.cat(norm.parameters()), [0, 0, 1, 1]);
  });

  it("takes a checkpoint's memory and dtype with assign", () => {
    const [layer, weight] = [new nn.Linear(2, 1, { bias: false }), sw.ones([1, 2], { dtype: "bfloat16" })];
    layer.loadStateDict({ weight }, { assign: true });
    expect([layer.weight.storage === weight.storage, layer.weight.requiresGrad]).toEqual([true, true]);
  });

  it("moves and converts in place, with its gradients, and leaks nothing", async () => {
    const x = randn([5, 3], 1);
    await x.to("cpu");
    const before = sw.memory().tensors;
    const model = network();
    const parameters = model.parameters();
    sw.scope(() => model.forward(x).square().sum().backward());
    const slope = parameters[2].grad.toArray();
    await expect(model.to("nowhere")).rejects.toThrow("nowhere");
    (await model.to("cpu")).astype("float64");
    expect(model.parameters().every((each, i) => each === parameters[i])).toBe(true);
    expect([parameters[2].backend, parameters[2].dtype, parameters[2].grad.toArray()]).toEqual([
      "cpu",
      "float64",
      slope,
    ]);
    expect(model[1].num_batches_tracked.dtype).toBe("int64");
    model.dispose();
    expect(sw.memory().tensors).toBe(before);
  });

  it("switches every module's mode, through overrides and cycles", () => {
    class Frozen extends nn.Sequential {
      train() {
        return super.train(false);
      }
    }
    const model = new nn.Sequential(new nn.Dropout(), new Frozen(new nn.Dropout()));
    model[0].owner = model;
    expect(
      model
        .eval()
        .train()
        .modules()
        .map(({ training }) => training),
    ).toEqual([true, true, false, false]);
  });

  it("averages all batches alike with no momentum", () => {
    const norm = new nn.BatchNorm1d(1, { momentum: null, dtype: "float64" });
    for (const level of [1, 2, 6]) norm.forward(sw.full([2, 1], level, { dtype: "float64" }));
    expectClose(norm.running_mean, [3], 1e-14);
  });
});

describe("transforms", () => {
  it("grad gives what backward does, also for tied weights, and statistics still move", () => {
    const model = new nn.Sequential(new nn.Linear(3, 3), new nn.BatchNorm1d(3), new nn.Tanh(), new nn.Linear(3, 3));
    model[3].weight = model[0].weight;
    const loss = (each) =>
      each
        .forward(randn([5, 3], 1))
        .square()
        .sum();
    loss(model).backward();
    const expected = model.parameters().map(({ grad }) => grad.clone());
    model.zeroGrad();
    model.addGradients(sw.grad(loss)(model));
    for (const [i, { grad }] of model.parameters().entries()) expectClose(grad, expected[i]);
    expect(model[1].num_batches_tracked.item()).toBe(2);
  });

  it("vmap gives a gradient for each example", () => {
    const [model, xs] = [new nn.Sequential(new nn.Conv1d(1, 2, 2), new nn.Mish()), randn([3, 1, 4], 1)];
    const slope = sw.grad((each, x) => each.forward(x).sum());
    const all = sw.vmap(slope, { inDims: [null, 0] })(model, xs);
    expectClose(all[0].weight, sw.stack(xs.unbind(0).map((x) => slope(model, x)[0].weight)));
  });
});

describe.each(Object.entries({ LSTM: nn.LSTM, GRU: nn.GRU }))("%s", (kind, Network) => {
  /** PyTorch's equations, for one layer in one direction. */
  function byHand(module, suffix, steps, h, c) {
    const [wi, wh, bi, bh] = ["weight_ih", "weight_hh", "bias_ih", "bias_hh"].map(
      (name) => module[`${name}_${suffix}`],
    );
    return steps.map((x) => {
      const [a, b] = [x.mm(wi.T).add(bi), h.mm(wh.T).add(bh)].map((gates) => gates.split(3, 1));
      const gate = (i) => a[i].add(b[i]).sigmoid();
      if (kind === "GRU")
        h = sw
          .sub(1, gate(1))
          .mul(a[2].add(gate(0).mul(b[2])).tanh())
          .add(gate(1).mul(h));
      else {
        c = gate(1)
          .mul(c)
          .add(gate(0).mul(a[2].add(b[2]).tanh()));
        h = gate(3).mul(c.tanh());
      }
      return h;
    });
  }

  it("follows its equations through layers and directions, with their gradients", () => {
    const module = new Network(2, 3, { numLayers: 2, bidirectional: true, batchFirst: true });
    const [x, h0, c0] = [randn([5, 4, 2], 1), randn([4, 5, 3], 2), randn([4, 5, 3], 3)];
    let steps = x.unbind(1);
    const ends = [];
    for (const layer of [0, 1]) {
      const start = (direction) => [h0, c0].map((state) => state.select(0, 2 * layer + direction));
      const forth = byHand(module, `l${layer}`, steps, ...start(0));
      const back = byHand(module, `l${layer}_reverse`, steps.toReversed(), ...start(1));
      ends.push(forth.at(-1), back.at(-1));
      steps = forth.map((h, t) => sw.cat([h, back.at(-1 - t)], 1));
    }
    const { output, hN } = module.forward(x, kind === "GRU" ? { h0 } : { h0, c0 });
    expectClose(output, sw.stack(steps, 1));
    expectClose(hN, sw.stack(ends));
    output.sum().sub(sw.stack(steps).sum()).backward();
    for (const { grad } of module.parameters()) expectClose(grad, sw.zerosLike(grad));
  });

  it("goes on from its last state, with no batch dim", () => {
    const [module, x] = [new Network(2, 3).requiresGrad_(false), randn([120, 2], 1)];
    const { hN, cN } = module.forward(x.narrow(0, 0, 70));
    const rest = module.forward(x.narrow(0, 70, 50), cN ? { h0: hN, c0: cN } : { h0: hN });
    expectClose(rest.output, module.forward(x).output.narrow(0, 70, 50));
    expectRefusal(kind, () => module.forward(x, { h0: sw.ones([3]) }), "h0", "[1, 3]");
  });
});

describe("MultiheadAttention", () => {
  it.each([{}, { kdim: 3, vdim: 5 }])("with %o, attends with each head where both masks let it", (sizes) => {
    const module = new nn.MultiheadAttention(4, 2, sizes);
    sw.noGrad(() => module.in_proj_bias.normal_({ seed: 9 }));
    const inputs = [randn([3, 2, 4], 1), randn([5, 2, sizes.kdim ?? 4], 2), randn([5, 2, sizes.vdim ?? 4], 3)];
    const keyPaddingMask = sw.arange(5).ge(sw.tensor([[5], [2]]));
    const attnMask = randn([4, 3, 5], 4);
    const weights = module.in_proj_weight?.chunk(3, 0) ?? [..."qkv"].map((name) => module[`${name}_proj_weight`]);
    const [q, k, v] = inputs.map((x, i) =>
      x
        .matmul(weights[i].T)
        .add(module.in_proj_bias.narrow(0, 4 * i, 4))
        .unflatten(2, [2, 2]),
    );
    const scores = sw
      .einsum("qbhd,kbhd->bhqk", q, k)
      .div(Math.SQRT2)
      .add(attnMask.view([2, 2, 3, 5]));
    const shares = scores.maskedFill(keyPaddingMask.view([2, 1, 1, 5]), -Infinity).softmax(-1);
    const expected = module.out_proj.forward(sw.einsum("bhqk,kbhd->qbhd", shares, v).flatten(2));
    for (const needWeights of [false, true]) {
      const { attnOutput, attnOutputWeights } = module.forward(...inputs, { keyPaddingMask, attnMask, needWeights });
      expectClose(attnOutput, expected);
      if (needWeights) expectClose(attnOutputWeights, shares.mean(1));
    }
  });

  it.each([false, true])("in float16, keeps a mask's precision, with needWeights %s", (needWeights) => {
    sw.manualSeed(1);
    const attention = new nn.MultiheadAttention(4, 2, { dtype: "float16" });
    const x = randn([3, 4], 1, "float16");
    // Only the differences within a row count, and float16 would round them away.
    const slopes = sw.tensor([0, 1, 2]).expand([3, 3]);
    const attend = (attnMask) => attention.forward(x, x, x, { attnMask, needWeights }).attnOutput;
    expect(attend(slopes).dtype).toBe("float16");
    expectClose(attend(slopes.sub(9000)), attend(slopes), 0.003);
  });

  it("refuses keys and values of two lengths", () => {
    const [attention, x] = [new nn.MultiheadAttention(4, 2), sw.ones([2, 4])];
    expectRefusal("MultiheadAttention", () => attention.forward(x, x, sw.ones([3, 4])), "equally many tokens");
  });

  it("is causal on every path, batch first or alone", () => {
    const [module, x] = [new nn.MultiheadAttention(4, 2, { batchFirst: true }), randn([2, 3, 4], 1)];
    const expected = module.forward(x, x.clone(), x, {
      attnMask: sw.ones([3, 3], { dtype: "bool" }).triu({ diagonal: 1 }),
    });
    const alone = x.select(0, 1);
    for (const needWeights of [false, true]) {
      expectClose(module.forward(x, x, x, { isCausal: true, needWeights }).attnOutput, expected.attnOutput);
      expectClose(
        module.forward(alone, alone, alone, { isCausal: true, needWeights }).attnOutput,
        expected.attnOutput.select(0, 1),
      );
    }
    expectRefusal("MultiheadAttention", () => module.forward(x, x, x, { keyPaddingMask: sw.zeros([3, 2]) }), "[2, 3]");
  });
});
