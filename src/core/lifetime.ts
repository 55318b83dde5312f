// The tensors that open scopes will release: one stack, of which the innermost scope owns the top.

import type { Tensor } from "./tensor.js";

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
} as const;
export type Owner = (typeof Owner)[keyof typeof Owner];

const LEAST_SWEEP = 1024;

const made: Tensor[] = [];
/** Where the innermost scope's tensors start, or −1 outside any scope. */
let floor = -1;
let nextSweep = LEAST_SWEEP;

/** Gives `tensor` to the innermost scope, if there is one. */
export function track(tensor: Tensor): void {
  if (floor < 0) return;
  if (made.length >= nextSweep) sweep();
  made.push(tensor);
}

/** Forgets tensors that were released by hand, so that a long loop inside one scope takes no room. */
function sweep(): void {
  let count = floor;
  for (let i = floor; i < made.length; i++) {
    if (!made[i].released && made[i].owner === Owner.scope) made[count++] = made[i];
  }
  made.length = count;
  nextSweep = Math.max(LEAST_SWEEP, 2 * count);
}

/** Opens a scope. The result is for {@link closeScope}. */
export function openScope(): number {
  const outer = floor;
  floor = made.length;
  return outer;
}

/** Releases the innermost scope's tensors, and hands those that are `escaping` to the scope around it. */
export function closeScope(outer: number): void {
  let count = floor;
  // Releasing a leaf may add its escaping gradient to the stack, so the length is read anew each time.
  for (let i = floor; i < made.length; i++) {
    const tensor = made[i];
    if (tensor.owner !== Owner.scope) continue;
    if (!tensor.escaping) tensor.dispose();
    else if (outer >= 0) made[count++] = tensor;
  }
  while (made.length > count) made.pop();
  floor = outer;
}
