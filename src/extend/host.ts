// Runs a routine on typed arrays: by its host function, or by its implementation for `wasm`.

import type { StoredArray } from "../core/dtypes.js";
import { DTYPES } from "../core/dtypes.js";
import { checkSynchronous } from "../core/scope.js";
import type { Backend, Fault } from "../kernels/backend.js";
import type { Kernel, Operand } from "../kernels/kernel.js";
import { denseStrides, forEachPlace, sameSteps } from "../views/layout.js";
import { countOf } from "../views/shape.js";
import type { Args, ItemType } from "./declaration.js";
import type { View } from "./view.js";

/** Any typed array, for code that only moves elements between two of one type. */
type Elements = Float64Array;

/** Copies one item to `data`, in row-major order. */
function gather(data: Elements, { buffer, offset, shape, strides }: View<Elements>): void {
  if (sameSteps(shape, strides, denseStrides(shape))) {
    data.set(buffer.subarray(offset, offset + data.length));
    return;
  }
  const [length, step] = [shape[shape.length - 1], strides[strides.length - 1]];
  let next = 0;
  forEachPlace(shape.slice(0, -1), [{ offset, strides }], ([row]) => {
    for (let i = 0; i < length; i++) data[next++] = buffer[row + i * step];
  });
}

/** The operands of a host function. Those that are `empty` have no cells, and are no part of the launch. */
export interface HostOperands {
  readonly inputs: Args<View<StoredArray>>;
  readonly results: Args<View<StoredArray>>;
  readonly empty: Args<ItemType>;
}

/** Calls `host` for each item of the batch, with `plain` among its arguments, until one raises a fault. */
export function runItems(op: string, host: (args: Args) => Fault, operands: HostOperands, plain: Args): Fault {
  const args: Record<string, unknown> = { ...plain };
  const arrayFor = (name: string, { shape, dtype }: ItemType): Elements => {
    const data = new DTYPES[dtype].array(countOf(shape));
    args[name] = { shape, dtype, data };
    return data as Elements;
  };
  const [inputs, results] = [operands.inputs, operands.results].map((views) =>
    Object.entries(views).map(([name, view]) => ({ view: view as View<Elements>, data: arrayFor(name, view) })),
  );
  for (const [name, type] of Object.entries(operands.empty)) arrayFor(name, type);

  const bytes = results.map(({ data }) => new Uint8Array(data.buffer));
  for (let item = 0, { items } = results[0].view; item < items; item++) {
    for (const { view, data } of inputs) gather(data, view.item(item));
    for (const each of bytes) each.fill(0);
    const fault = checkSynchronous(op, host(args));
    if (fault) return fault;
    for (const { view, data } of results) {
      // A bool is a byte that holds 0 or 1.
      view.buffer.set(view.dtype === "bool" ? data.map((value) => Math.sign(value)) : data, view.item(item).offset);
    }
  }
}

/** Copies the arrays of `kernel` to the synchronous `backend`, has `launch` run it there, and copies the results back. */
export function runAway(
  backend: Backend,
  kernel: Kernel<StoredArray>,
  launch: (moved: Kernel<unknown>) => Fault,
): Fault {
  const { program, outputs } = kernel;
  const buffers = new Map<StoredArray, unknown>();
  const moved = (side: "inputs" | "outputs"): Operand<unknown>[] =>
    kernel[side].map((operand, i) => {
      const { buffer: array } = operand;
      if (!buffers.has(array)) {
        buffers.set(array, backend.allocate(program[side][i], array.length));
        backend.write(buffers.get(array), 0, array);
      }
      return { ...operand, buffer: buffers.get(array) };
    });
  try {
    const fault = launch({ ...kernel, inputs: moved("inputs"), outputs: moved("outputs") });
    for (const { buffer: array } of outputs) {
      (array as Elements).set(backend.read(buffers.get(array), 0, array.length) as Elements);
    }
    return fault;
  } finally {
    for (const buffer of buffers.values()) backend.free(buffer);
  }
}
