// Decides whose results are right, before anything is timed.

import type { Workload } from "./workloads/workload.js";

/** Relative to a value plus the typical value: room for float32 sums taken in any order. */
const TOLERANCE = 2e-4;

function meanOf(values: Float64Array, of: (value: number) => number): number {
  let sum = 0;
  for (let i = 0; i < values.length; i++) sum += of(values[i]);
  return sum / values.length;
}

const rootMeanSquare = (values: Float64Array): number => Math.sqrt(meanOf(values, (value) => value * value));

function alike(a: Float64Array, b: Float64Array, mode: Workload["compare"]): boolean {
  if (a.length !== b.length) return false;
  if (mode === "equal") return a.every((value, i) => value === b[i]);
  const typical = rootMeanSquare(a);
  // No workload overflows, and an infinity would make any gap look small.
  if (!Number.isFinite(typical)) return false;
  if (mode === "moments") {
    const sixSigma = 6 * typical * Math.sqrt(2 / a.length);
    const gaps = [meanOf(a, Number) - meanOf(b, Number), typical - rootMeanSquare(b)];
    return gaps.every((gap) => Math.abs(gap) <= sixSigma);
  }
  return a.every((value, i) => Math.abs(value - b[i]) <= TOLERANCE * (Math.abs(value) + typical));
}

export interface Answer {
  library: string;
  results: Float64Array[];
}

/** The answers that most libraries agree on. Ours has no privilege, and a tie confirms nobody. */
export function confirmed<A extends Answer>(answers: A[], mode: Workload["compare"]): A[] {
  const camps: A[][] = [];
  for (const answer of answers) {
    const camp = camps.find(
      ([{ results }]) =>
        results.length === answer.results.length &&
        results.every((values, i) => alike(values, answer.results[i], mode)),
    );
    if (camp) camp.push(answer);
    else camps.push([answer]);
  }
  const votes = (camp: A[] = []): number => new Set(camp.map(({ library }) => library)).size;
  const [first, second] = camps.sort((a, b) => votes(b) - votes(a));
  return votes(first) > votes(second) ? first : [];
}
