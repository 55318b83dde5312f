// The transform that fuses a graph. The passes themselves are in kernels/fusion.

import type { Buffers, Draft } from "../kernels/fusion/index.js";
import { fuse } from "../kernels/fusion/index.js";
import type { Graph, Slot } from "./graph.js";

/** A graph whose kernels each do the work of one step or more. */
export interface FusedGraph {
  readonly slots: readonly Slot[];
  readonly kernels: readonly Draft<Slot>[];
  /** For each origin of a kernel's scalar, its place among the scalars of all steps. */
  readonly sources: ReadonlyMap<object, number>;
}

/** `graph` with a kernel for each step. The scalars at the places `varying`, and drawn ones, differ between runs. */
export function unfused({ slots, steps }: Graph, varying?: ReadonlySet<number>): FusedGraph {
  const sources = new Map<object, number>();
  const kernels = steps.flatMap(({ op, faults = [], draw, ...kernel }) => {
    const origins = kernel.scalars.map(() => {
      const index = sources.size;
      const origin = { index, draw: draw !== undefined || varying?.has(index) };
      sources.set(origin, index);
      return origin;
    });
    return kernel.outputs.length === 0 ? [] : { ...kernel, origins, faults, operations: [op] };
  });
  return { slots, kernels, sources };
}

/** `graph` with as few kernels as pays. */
export function fused(graph: Graph, varying?: ReadonlySet<number>): FusedGraph {
  const { kernels, sources } = unfused(graph, varying);
  const slots = [...graph.slots];
  const buffers: Buffers<Slot> = {
    isInternal: ({ role, mustBeStored }) => role !== "input" && !mustBeStored,
    isTemporary: ({ role }) => role === "temporary",
    homeOf: ({ home }) => home,
    lengthOf: ({ length }) => length,
    backendOf: ({ device }) => device.backend,
    create({ device, dtype }, length) {
      const index = slots.length;
      slots.push({ index, role: "temporary", device, dtype, length, home: index, mustBeStored: false });
      return slots[index];
    },
  };
  return { kernels: fuse(kernels, buffers), slots, sources };
}
