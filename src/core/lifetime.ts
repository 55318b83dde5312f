// The tensors that open scopes will release: one stack, of which the innermost scope owns the top.

import { Lease } from "./ledger.js";
import type { Storage } from "./storage.js";

/** Who releases a tensor. */
export const Owner = {
  /** The scope that made it or, outside any, the user or the garbage collector. */
  scope: 0,
  /** The user alone. */
  user: 1,
  /** The leaf whose gradient it is. */
  leaf: 2,
  /** The graph or plan that holds it. Users never see such a tensor, and `memory` does not count it. */
  library: 3,
  /** The garbage collector, to which a long scope has left it. If it is used after all, the scope takes it back. */
  collector: 4,
} as const;
export type Owner = (typeof Owner)[keyof typeof Owner];

/** A tensor, as a scope sees it. */
export interface Scoped {
  readonly storage: Storage;
  readonly released: boolean;
  /** Where its gradients add up, if they do. */
  readonly accumulator: object | undefined;
  owner: Owner;
  /** Whether the scope that is closing hands it on. */
  escaping: boolean;
  dispose(): void;
}

/** Where the garbage collector can free memory, scopes hold this much at most, and leave older tensors to it. */
const HELD_BYTES = 96 * 2 ** 20;
/** A backward pass frees what it saved at once only if the scope still holds that too, so such tensors stay longer. */
const HELD_SAVED_BYTES = 2 ** 30;
/** The latest few stay whatever their size, so that a short scope always frees at once. */
const HELD_STORAGES = 4;
/** Scopes look at what they hold each time that it may have grown by this much. */
const SWEEP_BYTES = HELD_BYTES / 4;
/** About what a tensor costs beside its data. */
const TENSOR_BYTES = 1024;

const made: Scoped[] = [];
/** Where each open scope's tensors start. */
const starts: number[] = [];
/** By depth, the account of the storages that a scope has left to the collector. */
const leases: (Lease | undefined)[] = [];
const leaseOf = new WeakMap<Scoped, Lease>();
let sweepAtLength = SWEEP_BYTES / TENSOR_BYTES;
let isClosing = false;

/** Gives `tensor` to the innermost scope, if there is one. */
export function track(tensor: Scoped): void {
  if (starts.length === 0) return;
  if (tensor.storage.device.accounts.hasGrownBy(SWEEP_BYTES) || made.length >= sweepAtLength) sweep(tensor.storage);
  made.push(tensor);
}

function isCollectable({ buffer, device }: Storage): boolean {
  return buffer !== undefined && device.backend.garbageCollected === true;
}

/** Of the tensors of the scope at `depth`, those that it goes on holding. `newer` counts what it and later ones hold. */
function heldAmong(tensors: Scoped[], depth: number, newer: { bytes: number; storages: number }): Scoped[] {
  const counts = new Map<Storage, number>();
  for (const { storage, accumulator } of tensors.toReversed())
    counts.set(storage, (counts.get(storage) ?? 0) + (accumulator === undefined ? 1 : 0));
  for (const [storage, count] of counts) {
    if (!isCollectable(storage) || storage.tensors > count) continue;
    newer.bytes += storage.bytes + count * TENSOR_BYTES;
    const most = storage.references > count ? HELD_SAVED_BYTES : HELD_BYTES;
    if (++newer.storages <= HELD_STORAGES || newer.bytes <= most) continue;
    leases[depth] ??= new Lease();
    storage.lapse(leases[depth]);
    counts.delete(storage);
  }
  for (const tensor of tensors) {
    if (counts.has(tensor.storage)) continue;
    tensor.owner = Owner.collector;
    leaseOf.set(tensor, leases[depth] as Lease);
  }
  return tensors.filter(({ owner }) => owner === Owner.scope);
}

/** Gives a tensor that was left to the collector back to its scope or, if that has closed, releases it. */
export function reclaim(tensor: Scoped): void {
  const depth = leases.indexOf(leaseOf.get(tensor));
  tensor.owner = Owner.scope;
  tensor.storage.renew();
  if (depth < 0) tensor.dispose();
  else {
    made.splice(starts[depth + 1] ?? made.length, 0, tensor);
    for (let inner = depth + 1; inner < starts.length; inner++) starts[inner]++;
  }
}

/** Forgets tensors that were released by hand, and the oldest of too many, so that a long scope takes no room. */
function sweep(latest: Storage): void {
  if (isClosing || (!isCollectable(latest) && made.length < sweepAtLength)) return;
  const newer = { bytes: 0, storages: 0 };
  const scopes: Scoped[][] = [];
  for (let depth = starts.length - 1; depth >= 0; depth--) {
    const live = made.splice(starts[depth]).filter(({ released, owner }) => !released && owner === Owner.scope);
    scopes[depth] = heldAmong(live, depth, newer);
  }
  for (const [depth, tensors] of scopes.entries()) {
    starts[depth] = made.length;
    for (const tensor of tensors) made.push(tensor);
  }
  sweepAtLength = Math.max(SWEEP_BYTES / TENSOR_BYTES, 2 * made.length);
}

/** Whether the innermost scope, at `depth`, holds one of `tensors`. */
export function holdsAny(depth: number, tensors: readonly Scoped[]): boolean {
  const held = new Set(made.slice(starts[depth]));
  return tensors.some((tensor) => held.has(tensor));
}

/** Opens a scope, and returns its depth. */
export function openScope(): number {
  return starts.push(made.length) - 1;
}

/** Releases the tensors of the innermost scope, at `depth`, and hands those that are `escaping` to the one around it. */
export function closeScope(depth: number): void {
  let count = starts[depth];
  // Releasing a leaf may add its escaping gradient to the stack, so the length is read anew, and no sweep may move it.
  isClosing = true;
  for (let i = count; i < made.length; i++) {
    const tensor = made[i];
    if (tensor.owner !== Owner.scope) continue;
    if (!tensor.escaping) tensor.dispose();
    else if (depth > 0) made[count++] = tensor;
  }
  while (made.length > count) made.pop();
  starts.pop();
  isClosing = false;
  if (leases.length > depth) for (const lease of leases.splice(depth)) lease?.close();
}

/** The scope that a compiled call opens, which releases only what the call made. */
export const callScope: {
  depth: number;
  /** Counts calls. */
  serial: number;
  /** Tensors from before the call, which have passed to its scope. */
  inherited: Scoped[] | undefined;
} = { depth: -1, serial: 0, inherited: undefined };

/** Gives the innermost scope a tensor that its owner has had since `callScope.serial` was `since`. */
export function handOver(tensor: Scoped, since: number): void {
  tensor.owner = Owner.scope;
  track(tensor);
  if (callScope.depth < 0 || callScope.depth !== starts.length - 1 || since === callScope.serial) return;
  callScope.inherited ??= [];
  callScope.inherited.push(tensor);
}
