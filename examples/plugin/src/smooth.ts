// A recurrence, which no fusion of elementwise operations can express.

import type { Tensor } from "stridewise";
import { asm, defineRoutine, type GpuSteps, type View, type WasmCode } from "stridewise/extend";

/** Each chunk is four channels of one item. */
function smoothQuads(
  { views: { x, result }, begin, end, number }: WasmCode<"x" | "result", "decay">,
  reverse: boolean,
) {
  const { f32x4, forRange, i32, local, repeat, v128 } = asm;
  const decay = local(f32x4.splat(number("decay", "f32")));
  const [time, quads] = [local(x.shape[0]), local(i32.div_u(x.shape[1], 4))];
  const step = local(i32.mul(quads, reverse ? -16 : 16));
  forRange(begin, end, 1, (chunk) => {
    const [item, channel] = [i32.div_u(chunk, quads), i32.mul(i32.rem_u(chunk, quads), 4)];
    const [from, to] = [x, result].map((view) => view.address(item, reverse ? i32.sub(time, 1) : 0, channel));
    const level = local(v128.zero);
    repeat(time, () => {
      level.set(f32x4.add(f32x4.mul(decay, level), v128.load(from)));
      v128.store(to, level);
      from.add(step);
      to.add(step);
    });
  });
}

/** Each thread takes one channel of one item. */
function smoothOnGpu({ x, result, decay, reverse }: Operands, gpu: GpuSteps) {
  const body = /* wgsl */ `
    let item = (64 * group + thread) / x_shape[1];
    let channel = (64 * group + thread) % x_shape[1];
    if (item >= x_items) { return; }
    var level = 0.0;
    for (var i = 0u; i < x_shape[0]; i++) {
      let t = ${reverse ? "x_shape[0] - 1 - i" : "i"};
      level = decay * level + get_x(item, t, channel);
      set_result(item, t, channel, level);
    }`;
  const groups = Math.ceil((x.items * x.shape[1]) / 64);
  gpu.dispatch({ body, inputs: { x }, outputs: { result }, floats: { decay }, groups, threads: 64 });
}

interface Operands {
  readonly x: View;
  readonly result: View;
  readonly decay: number;
  readonly reverse: boolean;
}

/** `y[t] = decay·y[t − 1] + x[t]` for each channel of `[..., time, channels]`; with `reverse`, from the end. */
export const smooth = defineRoutine({
  name: "smooth",
  inputs: { x: 2 },
  dense: ["x"],
  options: { reverse: false },
  scalars: { decay: 0.9 },
  results: ({ x }, refuse) => (x.dtype.includes("float") ? { result: x } : refuse("x must be floats; use astype")),
  host({ x, result, decay, reverse }) {
    const [time, channels] = x.shape;
    for (let channel = 0; channel < channels; channel++) {
      for (let i = 0, level = 0; i < time; i++) {
        const cell = (reverse ? time - 1 - i : i) * channels + channel;
        level = decay * level + x.data[cell];
        result.data[cell] = level;
      }
    }
  },
  backends: {
    wasm: {
      accepts: ({ x }) => x.dtype === "float32" && x.shape[1] % 4 === 0,
      run({ x, result, decay, reverse }, wasm) {
        const chunks = (x.items * x.shape[1]) / 4;
        const pass = { views: { x, result }, numbers: { decay }, chunks, nanoseconds: 2 * chunks * x.shape[0] };
        wasm.run(pass, smoothQuads, reverse);
      },
    },
    webgpu: { run: smoothOnGpu },
  },
  // The transpose of the recurrence is the recurrence from the other end, so it has derivatives of any order.
  gradient:
    ({ decay, reverse }) =>
    (grad): { x: Tensor } => ({ x: smooth(grad, { decay, reverse: !reverse }) }),
});
