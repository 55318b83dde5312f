// On small tensors, working out a launch takes several times as long as running it. So a device remembers some
// launches and plans, and repeats one when a call differs from an earlier one only in its tensors' data and offsets.

import { context } from "../../core/context.js";
import type { Device, Runner } from "../../core/device.js";
import { SHORTCUT_SLOTS } from "../../core/device.js";
import type { Launch } from "../../core/dispatch.js";
import { bufferOf, execute } from "../../core/dispatch.js";
import type { DType } from "../../core/dtypes.js";
import { asErrorOf } from "../../core/errors.js";
import { Storage } from "../../core/storage.js";
import { Tensor } from "../../core/tensor.js";
import { tensorsIn } from "../../core/tree.js";
import type { Kernel, Operand } from "../../kernels/kernel.js";
import { isIdle, plan } from "../../kernels/planner.js";
import type { Replay } from "../../tracing/composite.js";
import type { Specialization } from "../../tracing/specialization.js";
import type { Layout } from "../../views/layout.js";
import { isAlike } from "../../views/layout.js";
import { isOptions } from "./parsers.js";

/** Learning costs several calls, so it waits for this many misses that look like earlier ones. */
const MISSES_PER_LESSON = 31;
/** The hash of the latest miss at each slot. */
const missed = new Int32Array(SHORTCUT_SLOTS);
const float = new Float32Array(1);
const floatBits = new Int32Array(float.buffer);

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
    if (x.storage.buffer === undefined || (context.gradEnabled && x.edge !== undefined)) return false;
    return isAlike(x.layout, this.layout);
  }
}

interface Shortcut {
  readonly owner: Shortcuts;
  /** For each argument, a {@link Likeness} or a copy of its value. */
  readonly patterns: readonly unknown[];
  readonly way: LoneLaunch | WholePlan;
}

interface WholePlan {
  readonly specialization: Specialization;
  /** The number of the argument for each of its ports. */
  readonly places: readonly number[];
}

interface LoneLaunch {
  /** An input's buffer is the number of its argument, from whose offset its own is counted. */
  readonly kernel: Kernel<number>;
  readonly runner: Runner;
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

function fits(patterns: readonly unknown[], given: readonly unknown[], device: Device): boolean {
  if (patterns.length !== given.length) return false;
  for (let i = 0; i < patterns.length; i++) {
    const pattern = patterns[i];
    const value = given[i];
    const isAlike =
      pattern instanceof Likeness ? pattern.fits(value) && value.storage.device === device : equals(pattern, value);
    if (!isAlike) return false;
  }
  return true;
}

function hashOf(seed: number, given: readonly unknown[]): number {
  let hash = seed;
  for (let i = 0; i < given.length; i++) {
    const value = given[i];
    let digest = 0;
    if (typeof value === "number") {
      float[0] = value;
      digest = floatBits[0];
    } else if (value instanceof Tensor) {
      const { numel, strides } = value.layout;
      digest = (numel << 4) ^ value.storage.dtypeIndex ^ (strides.length > 0 ? strides[0] << 16 : 0);
    }
    hash = Math.imul(hash ^ (hash >>> 15) ^ digest, 0x9e3779b1);
  }
  return hash;
}

function slotOf(hash: number): number {
  return hash >>> Math.clz32(SHORTCUT_SLOTS - 1);
}

function repeat(op: string, launch: LoneLaunch, given: readonly unknown[], device: Device): Tensor {
  const { kernel, runner, faults, result } = launch;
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
    execute(op, device, { program, shape, inner, inputs, outputs, counters, scalars }, faults, runner);
  } catch (error) {
    tensor.dispose();
    throw error;
  }
  return tensor;
}

function replay(op: string, { specialization, places }: WholePlan, given: readonly unknown[]): Tensor | undefined {
  const tensors = specialization.inputsFor({ tensors: places.map((place) => given[place] as Tensor) });
  try {
    return tensors && (specialization.run(given, tensors) as Tensor);
  } catch (error) {
    throw asErrorOf(op, error);
  }
}

/** Whether `launch` alone wrote all of `result`, and can be run as it stands. */
function isWhole(launch: Launch, { storage, layout }: Tensor): boolean {
  const { inputs, outputs, draw } = launch;
  const isHollow = inputs.some(({ lookup }) => lookup.some(({ size }) => size === 0));
  const isSole = outputs.length === 1 && outputs[0].buffer === storage && storage.version === 1;
  return isSole && layout.numel === storage.length && draw === undefined && !isHollow && !isIdle(launch);
}

let operations = 0;

/** The shortcuts of one operation, for calls whose first argument is a tensor. They hold no tensor's data. */
export class Shortcuts {
  readonly #seed = Math.imul(++operations, 0x2545f491);
  #misses = 0;

  /** The result of the call `op(...given)`, if it is like one that was learnt. */
  take(op: string, given: readonly unknown[]): Tensor | undefined {
    const first = given[0];
    if (context.tracer !== undefined || !(first instanceof Tensor)) return undefined;
    const { device } = first.storage;
    const hash = hashOf(this.#seed, given);
    const slot = slotOf(hash);
    const shortcut = device.shortcuts[slot] as Shortcut | undefined;
    if (shortcut?.owner === this && fits(shortcut.patterns, given, device)) {
      const { way } = shortcut;
      return "kernel" in way ? repeat(op, way, given, device) : replay(op, way, given);
    }
    if (missed[slot] === hash) this.#misses++;
    missed[slot] = hash;
    return undefined;
  }

  /** Whether to {@link learn} from the call in hand. */
  isDue(): boolean {
    if (this.#misses < MISSES_PER_LESSON) return false;
    this.#misses = 0;
    return true;
  }

  /** Takes note that a call with no gradient and no target made `result` by `launch`. */
  learn(given: readonly unknown[], launch: Launch, result: Tensor): void {
    const { device } = result.storage;
    if (context.tracer !== undefined || !device.synchronous || !isWhole(launch, result)) return;
    const holders = (storage: Storage): number[] =>
      given.flatMap((x, i) => (x instanceof Tensor && x.storage === storage ? [i] : []));
    // Where two arguments share a storage, there is no telling which of them an input stands for.
    if (launch.inputs.some(({ buffer }) => holders(buffer).length !== 1)) return;
    const planned = plan(launch, (storage) => holders(storage)[0]);
    const inputs = planned.inputs.map((input) => ({
      ...input,
      offset: input.offset - (given[input.buffer] as Tensor).layout.offset,
    }));
    this.#remember(device, given, {
      kernel: { ...planned, inputs },
      runner: device.prepare(plan(launch, bufferOf)),
      faults: launch.faults,
      result: new Likeness(result),
    });
  }

  /** Takes note that a call with no gradient and no target made `result` by a plan. */
  learnReplay(given: readonly unknown[], { specialization, tensors }: Replay, result: unknown): void {
    const places = tensors.map((tensor) => given.indexOf(tensor));
    const storages = new Set(tensors.map(({ storage }) => storage));
    // The plan must be given the arguments as they are, no two on one storage, and return no view of them.
    const count = given.filter((value) => value instanceof Tensor).length;
    if (!places.includes(0) || places.includes(-1) || storages.size !== count || places.length !== count) return;
    if (tensorsIn(result).some(({ storage }) => storages.has(storage))) return;
    this.#remember(tensors[0].storage.device, given, { specialization, places });
  }

  #remember(device: Device, given: readonly unknown[], way: Shortcut["way"]): void {
    const patterns = given.map((value) => (value instanceof Tensor ? new Likeness(value) : copyOf(value)));
    device.shortcuts[slotOf(hashOf(this.#seed, given))] = { owner: this, patterns, way } satisfies Shortcut;
  }
}
