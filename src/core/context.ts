// What the operation in hand must know of the calls around it. All of it is set and restored synchronously.

import type { Value } from "../kernels/expr.js";
import type { Kernel } from "../kernels/kernel.js";
import type { Device, FaultReport } from "./device.js";
import type { Storage } from "./storage.js";

/** A kernel on storages, before planning. */
export interface Launch extends Kernel<Storage> {
  /** What each fault of the program means, in order from fault 1. */
  readonly faults?: readonly FaultReport[];
  /** Gives the scalars afresh at each run, as a random generator does. */
  readonly draw?: () => readonly Value[];
  /** Whether it repeats an earlier launch to save memory, so that fusion must not merge the two. */
  readonly recomputes?: boolean;
}

/** Takes launches down instead of running them. */
export interface Capture {
  /** Whether it is a trace, whose tensors are stand-ins and never have values. */
  readonly isTrace: boolean;
  /** Takes over a new storage, which gets no buffer for now. */
  own(storage: Storage): Storage;
  record(op: string, launch: Launch): void;
  /** Whether two different storages stand for the same memory. */
  aliases(a: Storage, b: Storage): boolean;
  /** Runs all that it has taken down, because `op` needs values. A trace refuses. */
  flush(op: string): void;
}

/** The state of the present call. */
export const context: {
  /** Whether operations record gradients. */
  gradEnabled: boolean;
  /** Inside an operation or a gradient rule, where its tensors live; new ones go there too. */
  device: Device | undefined;
  capture: Capture | undefined;
} = { gradEnabled: true, device: undefined, capture: undefined };

/** Calls `fn` with part of the context changed. */
export function within<R>(changes: Partial<typeof context>, fn: () => R): R {
  const { gradEnabled, device, capture } = context;
  Object.assign(context, changes);
  try {
    return fn();
  } finally {
    context.gradEnabled = gradEnabled;
    context.device = device;
    context.capture = capture;
  }
}

/** Whether launches are being captured, and so may be fused before they run. */
export function isCapturing(): boolean {
  return context.capture !== undefined;
}

/** Whether a function is being traced, so that tensors have no values to read. */
export function isTracing(): boolean {
  return context.capture?.isTrace === true;
}

/** Gives every tensor its values, and then calls `fn`, whose launches run at once. Inside a trace, `op` is refused. */
export function withValues<R>(op: string, fn: () => R): R {
  if (context.capture === undefined) return fn();
  context.capture.flush(op);
  return within({ capture: undefined }, fn);
}

/** Like {@link withValues}, for an operation that goes on asynchronously. What follows it in the function runs eagerly. */
export function endCapture(op: string): void {
  context.capture?.flush(op);
  context.capture = undefined;
}

/** Asks fusion to store `storage`'s values, rather than to compute them in the kernels that read them. */
export function keepStored(storage: Storage): void {
  storage.mustBeStored = true;
}

/** Says that a result depends on where tensors lie in `storage`, and not only on their strides. */
export function dependOnOffsets(storage: Storage): void {
  storage.offsetsSeen = true;
}
