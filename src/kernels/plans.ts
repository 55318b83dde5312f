// Remembers the plans of a program's recent launches, so that a launch with the same sizes and strides as an
// earlier one costs a comparison.

import type { Cursor, Kernel, Operand } from "./kernel.js";

const MOST_PLANS = 128;

/** A plan, and the numbers that it depends on. */
interface Entry<Plan> {
  readonly inner: number;
  readonly shape: readonly number[];
  /** Each cursor's strides, and after an operand's the size and stride of each lookup axis. */
  readonly steps: readonly number[];
  readonly plan: Plan;
  /** Another entry with the same hash. */
  readonly next: Entry<Plan> | undefined;
}

function stepsOf({ inputs, outputs, counters }: Kernel<unknown>): number[] {
  const steps: number[] = [];
  for (const { strides, lookup } of [...inputs, ...outputs]) {
    steps.push(...strides);
    for (const { size, stride } of lookup) steps.push(size, stride);
  }
  for (const { strides } of counters) steps.push(...strides);
  return steps;
}

// Each of these compares with `steps` from `at` on, and returns where to go on, or −1 if they differ.

function skipStrides({ strides }: Cursor, steps: readonly number[], at: number): number {
  for (let d = 0; d < strides.length; d++) if (strides[d] !== steps[at + d]) return -1;
  return at + strides.length;
}

function skipOperands(operands: readonly Operand<unknown>[], steps: readonly number[], at: number): number {
  for (let i = 0; i < operands.length && at >= 0; i++) {
    const { lookup } = operands[i];
    at = skipStrides(operands[i], steps, at);
    for (let axis = 0; axis < lookup.length && at >= 0; axis++) {
      at = lookup[axis].size === steps[at] && lookup[axis].stride === steps[at + 1] ? at + 2 : -1;
    }
  }
  return at;
}

function fits(entry: Entry<unknown>, { inner, shape, inputs, outputs, counters }: Kernel<unknown>): boolean {
  if (entry.inner !== inner || entry.shape.length !== shape.length) return false;
  for (let d = 0; d < shape.length; d++) if (entry.shape[d] !== shape[d]) return false;
  const { steps } = entry;
  let at = skipOperands(outputs, steps, skipOperands(inputs, steps, 0));
  for (let i = 0; i < counters.length && at >= 0; i++) at = skipStrides(counters[i], steps, at);
  return at === steps.length;
}

function mix(hash: number, values: readonly number[]): number {
  for (let i = 0; i < values.length; i++) hash = Math.imul(hash ^ (hash >>> 15) ^ values[i], 0x9e3779b1);
  return hash;
}

function hashOf({ shape, inner, inputs, outputs }: Kernel<unknown>): number {
  let hash = mix(mix(inner, shape), outputs[0].strides);
  for (let i = 0; i < inputs.length; i++) hash = mix(hash, inputs[i].strides);
  return hash >>> 8;
}

/**
 * The plans of one program: whatever a backend works out from a launch's sizes and strides. A plan should be cheap
 * to make again, since all are forgotten when there are too many.
 * @category Helpers
 */
export class PlanCache<Plan> {
  readonly #entries = new Map<number, Entry<Plan>>();
  #count = 0;
  #last: Entry<Plan> | undefined;

  /**
   * The plan for `kernel`, which `makePlan` makes if there is none.
   * @example
   * ```ts
   * import { type Kernel, memoizeWeakly, PlanCache, type Program } from "stridewise/plugin";
   *
   * const plansOf = memoizeWeakly((_: Program) => new PlanCache<number>());
   * const cellsOf = (kernel: Kernel<unknown>) =>
   *   plansOf(kernel.program).obtain(kernel, ({ shape }) => shape.reduce((a, b) => a * b, 1));
   * ```
   */
  obtain<B>(kernel: Kernel<B>, makePlan: (kernel: Kernel<B>) => Plan): Plan {
    if (this.#last !== undefined && fits(this.#last, kernel)) return this.#last.plan;
    const hash = hashOf(kernel);
    let entry = this.#entries.get(hash);
    while (entry !== undefined && !fits(entry, kernel)) entry = entry.next;
    this.#last = entry ?? this.#add(hash, kernel, makePlan(kernel));
    return this.#last.plan;
  }

  #add(hash: number, kernel: Kernel<unknown>, plan: Plan): Entry<Plan> {
    if (this.#count++ % MOST_PLANS === 0) this.#entries.clear();
    const next = this.#entries.get(hash);
    const entry = { inner: kernel.inner, shape: [...kernel.shape], steps: stepsOf(kernel), plan, next };
    this.#entries.set(hash, entry);
    return entry;
  }
}
