// What `compile` costs where it has the least to gain: on tiny tensors, and while numbers or shapes keep changing.

import { cpus } from "node:os";
import * as sw from "stridewise";
import type { Options } from "./options.js";
import { median, millisOf } from "./stopwatch.js";

type Call = (turn: number) => sw.Tensor;

const ROUNDS = 15;
const BATCH_MILLIS = 20;

const decay = (a: sw.Tensor, b: sw.Tensor): sw.Tensor => a.mul(a).add(b.mul(b)).sqrt().neg().exp().mul(a);
const descend = (w: sw.Tensor, rate: sw.Tensor | number): sw.Tensor => w.sub(w.tanh().mul(rate)).abs();

/** A call that is timed, and the one that it is held to. */
type Pair = [subject: Call, reference: Call];

function againstEager(cells: number, pure: boolean): Pair {
  const [a, b, compiled] = [sw.rand([cells]), sw.rand([cells]), sw.compile(decay, { pure })];
  return [() => compiled(a, b), () => sw.scope(() => decay(a, b))];
}

function changingNumber(cells: number): Pair {
  const [w, rate, step] = [sw.rand([cells]), sw.zeros([]), sw.compile(descend)];
  return [(turn) => step(w, 1 / (turn + 2)), (turn) => step(w, rate.fill_(1 / (turn + 2)))];
}

function changingShape(least: number): Pair {
  const [data, compiled] = [sw.rand([least + 2000]), sw.compile(decay)];
  const on =
    (fn: typeof decay): Call =>
    (turn) =>
      sw.scope(() => fn(data.narrow(0, 0, least + (turn % 2000)), data.narrow(0, 1, 1)));
  return [on(compiled), on(decay)];
}

/** A first call, which captures and plans a recurrence of `steps` and the stack of its states. */
function firstCall(steps: number): Call {
  return (turn) => {
    const states = [sw.ones([8 + turn])];
    const recur = (): sw.Tensor => {
      for (let i = 0; i < steps; i++) states.push(states[i].mul(0.5).add(1));
      return sw.stack(states);
    };
    return sw.compile(recur)();
  };
}

const CASES: Record<string, () => Pair> = {
  "16 cells, against eager": () => againstEager(16, false),
  "16 cells, pure, against eager": () => againstEager(16, true),
  "4,096 cells, against eager": () => againstEager(4096, false),
  "a changing number, 16 cells, against a rank-0 tensor": () => changingNumber(16),
  "a changing number, 4,096 cells, against a rank-0 tensor": () => changingNumber(4096),
  "changing shapes from 16 cells, against eager": () => changingShape(16),
  "changing shapes from 50,000 cells, against eager": () => changingShape(50_000),
  "planning 1,600 steps, against 400": () => [firstCall(1600), firstCall(400)],
};

export async function benchmarkCompiling({ filter }: Options): Promise<void> {
  console.log(`Node ${process.versions.node} on ${cpus()[0].model.trim()}\n`);
  for (const [name, make] of Object.entries(CASES)) {
    if (!new RegExp(filter, "i").test(name)) continue;
    const runs = make().map((call) => ({ call, turn: 0, calls: 1, micros: [] as number[] }));
    for (let round = -ROUNDS; round < ROUNDS; round++) {
      for (const run of runs) {
        const millis = await millisOf(() => {
          for (let i = 0; i < run.calls; i++) run.call(run.turn++).dispose();
        });
        if (round >= 0) run.micros.push((1000 * millis) / run.calls);
        else if (millis < BATCH_MILLIS) run.calls *= 3;
      }
    }
    const [subject, reference] = runs.map(({ micros }) => median(micros));
    const times = `${subject.toFixed(2).padStart(10)} µs, ${reference.toFixed(2).padStart(9)} µs`;
    console.log(`${name.padEnd(58)}${times}: ${(subject / reference).toFixed(2)}×`);
  }
}
