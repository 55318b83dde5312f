// On small tensors, working out a launch takes several times as long as running it. So an operation remembers
// a few of its planned launches, and repeats one when a call differs only in its tensors' data and offsets.

import { context } from "../../core/context.js";
import type { Device } from "../../core/device.js";
import type { Launch } from "../../core/dispatch.js";
import { execute } from "../../core/dispatch.js";
import type { DType } from "../../core/dtypes.js";
import { Storage } from "../../core/storage.js";
import { Tensor } from "../../core/tensor.js";
import type { Kernel, Operand } from "../../kernels/kernel.js";
import { isIdle, plan } from "../../kernels/planner.js";
import type { Layout } from "../../views/layout.js";
import { isAlike } from "../../views/layout.js";
import { isOptions } from "./parsers.js";

const MOST_SHORTCUTS = 6;
/** Only one miss in so many is learnt from, so calls that never repeat pay little. */
const MISSES_PER_LESSON = 23;

/** What a tensor must be like. */
class Likeness {
  readonly dtype: DType;
  readonly layout: Layout;

  constructor({ dtype, layout }: Tensor) {
    this.dtype = dtype;
    this.layout = layout;
  }

  fits(x: unknown): x is Tensor {
    if (!(x instanceof Tensor) || x.released || x.storage.dtype !== this.dtype) return false;
    if (x.storage.buffer === undefined || (context.recording && x.edge !== undefined)) return false;
    return isAlike(x.layout, this.layout);
  }
}

interface Shortcut {
  /** For each argument, a {@link Likeness} or a copy of its value. */
  readonly patterns: readonly unknown[];
  /** An input's buffer is the number of its argument, from whose offset its own is counted. */
  readonly kernel: Kernel<number>;
  readonly faults: Launch["faults"];
  readonly result: Likeness;
}

/** A copy of a plain value, or of arrays and options of them. Anything else is kept as what nothing equals. */
function copyOf(value: unknown): unknown {
  if (typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map(copyOf);
  return isOptions(value) ? new Map(Object.entries(value).map(([key, item]) => [key, copyOf(item)])) : Symbol();
}

function equals(copy: unknown, value: unknown): boolean {
  if (typeof copy !== "object") return Object.is(copy, value);
  if (Array.isArray(copy)) {
    return Array.isArray(value) && value.length === copy.length && copy.every((item, i) => equals(item, value[i]));
  }
  if (!isOptions(value)) return false;
  const options = copy as Map<string, unknown>;
  let count = 0;
  for (const key in value) {
    if (!options.has(key) || !equals(options.get(key), value[key])) return false;
    count++;
  }
  return count === options.size;
}

/** Where the tensors of `given` are, if `given` fits `patterns` and they are all in one place. */
function deviceFor(patterns: readonly unknown[], given: readonly unknown[]): Device | undefined {
  if (patterns.length !== given.length) return undefined;
  let device: Device | undefined;
  for (let i = 0; i < patterns.length; i++) {
    const pattern = patterns[i];
    const value = given[i];
    if (pattern instanceof Likeness) {
      if (!pattern.fits(value)) return undefined;
      device ??= value.storage.device;
      if (device !== value.storage.device) return undefined;
    } else if (!equals(pattern, value)) return undefined;
  }
  return device;
}

function repeat(op: string, { kernel, faults, result }: Shortcut, given: readonly unknown[], device: Device): Tensor {
  const { program, shape, inner, counters, scalars } = kernel;
  const inputs = new Array<Operand<unknown>>(kernel.inputs.length);
  for (let i = 0; i < inputs.length; i++) {
    const { buffer: argument, offset, strides, lookup } = kernel.inputs[i];
    const { storage, layout } = given[argument] as Tensor;
    inputs[i] = { buffer: storage.buffer, offset: layout.offset + offset, strides, lookup };
  }
  const tensor = new Tensor(new Storage(op, device, result.dtype, result.layout.numel).allocate(op), result.layout);
  const { offset, strides, lookup } = kernel.outputs[0];
  const outputs = [{ buffer: tensor.storage.buffer, offset, strides, lookup }];
  try {
    execute(op, device, { program, shape, inner, inputs, outputs, counters, scalars }, faults);
  } catch (error) {
    tensor.dispose();
    throw error;
  }
  return tensor;
}

/** Whether `launch` alone wrote all of `result`, and can be run as it stands. */
function isWhole(launch: Launch, { storage, layout }: Tensor): boolean {
  const { inputs, outputs, draw } = launch;
  const isHollow = inputs.some(({ lookup }) => lookup.some(({ size }) => size === 0));
  const isSole = outputs.length === 1 && outputs[0].buffer === storage && storage.version === 1;
  return isSole && layout.numel === storage.length && draw === undefined && !isHollow && !isIdle(launch);
}

/** The launches that one operation remembers. They hold no data and no backend. */
export class Shortcuts {
  readonly #known: Shortcut[] = [];
  #misses = 0;
  #lessons = 0;

  /** The result of the call `op(...given)`, if it is like one that was learnt. */
  take(op: string, given: readonly unknown[]): Tensor | undefined {
    if (context.tracer !== undefined) return undefined;
    const known = this.#known;
    for (let i = 0; i < known.length; i++) {
      const device = deviceFor(known[i].patterns, given);
      if (device !== undefined)
        return device.synchronous && !device.closed ? repeat(op, known[i], given, device) : undefined;
    }
    return undefined;
  }

  /** Takes note that a call with no gradient and no target made `result` by `launch`. */
  learn(given: readonly unknown[], launch: Launch, result: Tensor): void {
    if (context.tracer !== undefined || !result.storage.device.synchronous) return;
    if (++this.#misses % MISSES_PER_LESSON !== 0 || !isWhole(launch, result)) return;
    const holders = (storage: Storage): number[] =>
      given.flatMap((x, i) => (x instanceof Tensor && x.storage === storage ? [i] : []));
    // Where two arguments share a storage, there is no telling which of them an input stands for.
    if (launch.inputs.some(({ buffer }) => holders(buffer).length !== 1)) return;
    const planned = plan(launch, (storage) => holders(storage)[0]);
    const inputs = planned.inputs.map((input) => ({
      ...input,
      offset: input.offset - (given[input.buffer] as Tensor).layout.offset,
    }));
    this.#known[this.#lessons++ % MOST_SHORTCUTS] = {
      patterns: given.map((value) => (value instanceof Tensor ? new Likeness(value) : copyOf(value))),
      kernel: { ...planned, inputs },
      faults: launch.faults,
      result: new Likeness(result),
    };
  }
}
