// What the harness asks of each library.

import type { Input } from "../workloads/random.js";
import type { Candidates, Workload } from "../workloads/workload.js";

export interface Settings {
  backend: "wasm" | "webgpu";
  threads: number;
  /** Whether the start itself is being measured. */
  isTimed?: boolean;
}

/** One way to run a workload, with its inputs already in the library's own memory. */
export interface Job {
  /** Runs once, and reads each result back in row-major order. */
  read(): Promise<ArrayLike<number | bigint>[]>;
  /** Runs `calls` times, freeing each result, and ends only when the work has. */
  repeat(calls: number): void | Promise<void>;
  dispose(): void | Promise<void>;
}

export interface Way {
  name: string;
  load(inputs: Input[]): Job | Promise<Job>;
}

/** A started library: its ways to run a workload, none if it lacks the operation. */
export type Library = (workload: Workload) => Way[];

export const listOf = <T>(value: T | T[]): T[] => (Array.isArray(value) ? value : [value]);

/** A way for each of a peer's recipes. */
export function waysOf<R>(candidates: Candidates<R> | undefined, load: (recipe: R) => Way["load"]): Way[] {
  const recipes = listOf(candidates ?? []);
  return recipes.map((recipe, i) => ({ name: recipes.length > 1 ? `form ${i + 1}` : "", load: load(recipe) }));
}

export function disposeAll(results: { dispose(): void } | { dispose(): void }[]): void {
  if (!Array.isArray(results)) results.dispose();
  else for (const result of results) result.dispose();
}
