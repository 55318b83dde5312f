import type { InputSpec } from "../workload.js";

/** Makes a model's inputs in their order, by calling `next` for each. */
export type Assembler<T, M> = (next: (spec: InputSpec) => T) => M;

/** A weight whose products keep about the size of their inputs. All of its dims but the first are summed over. */
export function weight(...shape: number[]): InputSpec {
  const bound = Math.sqrt(3 / shape.slice(1).reduce((a, b) => a * b));
  return { shape, range: [-bound, bound], constant: true };
}

export const gain = (size: number): InputSpec => ({ shape: [size], range: [0.5, 1.5], constant: true });
export const shift = (size: number): InputSpec => ({ shape: [size], range: [-0.1, 0.1], constant: true });

export function specsFrom(assemble: Assembler<unknown, unknown>): InputSpec[] {
  const specs: InputSpec[] = [];
  assemble((spec) => specs.push(spec));
  return specs;
}
