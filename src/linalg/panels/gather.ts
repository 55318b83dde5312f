// Tiny matrices on `wasm` run with another item of the batch in each lane of a vector. This deals out the items, and
// moves their cells between memory and the lanes.

import type { Int, Local, V128 } from "../../backends/wasm/assembler/index.js";
import { forRange, i32, least, local, stepped, times } from "../../backends/wasm/assembler/index.js";
import { DTYPES } from "../../core/dtypes.js";
import type { View } from "../../extend/view.js";
import type { WasmCode, WasmPass, WasmView } from "../../extend/wasm.js";
import { floatsOf } from "./vectors.js";

/** Whether matrices of these shapes suit the lanes. The code grows with the cube of the side. */
export const areTiny = (...shapes: (readonly number[])[]): boolean => shapes.flat().every((size) => size <= 8);

/** The code of a {@link passOverLanes}. */
export type LanesCode<V extends string> = WasmCode<V | "a", "last">;

/** The cell at the same indices of each lane's item. */
export interface Gathered {
  load(...indices: Int[]): Local<"v128">;
  store(value: V128, ...indices: Int[]): void;
}

/** Gives `body` the item of each lane, for each chunk. Spare lanes repeat the last item. */
export function forLanes(code: LanesCode<never>, body: (items: readonly Local[]) => void): void {
  const { lanes } = floatsOf(code.views.a.dtype);
  const last = local(code.number("last", "i32"));
  forRange(code.begin, code.end, 1, (chunk) =>
    body(times(lanes, (lane) => local(least(stepped(lane, chunk, lanes), last)))),
  );
}

/** Finds the `items` of a float `view`. */
export function gather(view: WasmView, items: readonly Local[]): Gathered {
  const { loadSplat, loadLane, storeLane } = floatsOf(view.dtype);
  const [starts, strides] = [items.map((item) => view.address(item)), view.strides.map((stride) => local(stride))];
  const addressesOf = (indices: readonly Int[]): Int[] => {
    const offset = local(indices.reduce((sum, index, d) => stepped(sum, strides[d], index), 0));
    return starts.map((start) => i32.add(start, offset));
  };
  return {
    load(...indices) {
      const [first, ...rest] = addressesOf(indices);
      return local(rest.reduce((vector: V128, at, lane) => loadLane(at, vector, lane + 1), loadSplat(first)));
    },
    store(value, ...indices) {
      const cells = local(value);
      for (const [lane, at] of addressesOf(indices).entries()) storeLane(at, cells, lane);
    },
  };
}

/** A pass over those of `views` that are there, with a chunk for each vector of items. */
export function passOverLanes<V extends string>(
  views: Partial<Record<V, View>> & { a: View },
  nanosecondsPerChunk: number,
): WasmPass<V, "last"> {
  const { items, dtype } = views.a;
  const chunks = Math.ceil((items * DTYPES[dtype].bytes) / 16);
  const present: Record<string, View> = {};
  for (const [name, view] of Object.entries(views)) if (view !== undefined) present[name] = view;
  return {
    views: present as Record<V, View>,
    numbers: { last: items - 1 },
    chunks,
    nanoseconds: chunks * nanosecondsPerChunk,
  };
}
