// The one place that turns a strided loop into the simplest loop that visits the same cells.

import { sortByStride } from "../views/layout.js";
import { picked, removed, replaced } from "../views/shape.js";
import type { Cursor, Kernel, Operand } from "./kernel.js";
import { NONE } from "./kernel.js";
import type { Program } from "./program.js";

type Strides = readonly number[];

/** A planned loop: the size of each dim, and the original dim whose strides it steps by. */
interface Loop {
  sizes: number[];
  dims: number[];
}

/** Whether one step along `outer` is `size` steps along `inner`, for every cursor. */
function continues(lists: readonly Strides[], outer: number, inner: number, size: number): boolean {
  for (const strides of lists) if (strides[outer] !== strides[inner] * size) return false;
  return true;
}

/** Adds the dims from `start` up to `end` to `loop`, without those of size 1 and merged where they can be. */
function appendDims(loop: Loop, shape: Strides, lists: Strides[], start: number, end: number, sorted: boolean): void {
  const dims: number[] = [];
  for (let d = start; d < end; d++) if (shape[d] !== 1) dims.push(d);
  if (sorted) sortByStride(dims, shape, lists);
  for (let i = 0; i < dims.length; i++) {
    const d = dims[i];
    const last = loop.dims.length - 1;
    if (i > 0 && continues(lists, loop.dims[last], d, shape[d]) && loop.sizes[last] * shape[d] < 2 ** 31) {
      loop.sizes[last] *= shape[d];
      loop.dims[last] = d;
    } else {
      loop.sizes.push(shape[d]);
      loop.dims.push(d);
    }
  }
}

/** A batch that shares its B is only more rows of A, and one that shares its A is more columns of B. */
function absorbBatch(loop: Loop, lists: readonly Strides[], inputs: readonly Operand<unknown>[]): void {
  for (let batch = loop.dims.length - 4; batch >= 0; batch--) {
    for (const side of [loop.dims.length - 3, loop.dims.length - 2]) {
      // Scales, which have a lookup axis, are a part of B.
      const others =
        side === loop.dims.length - 3 ? inputs.filter(({ lookup }, i) => i === 1 || lookup[0]) : [inputs[0]];
      const lone = loop.sizes[side] === 1;
      const fits = lone
        ? others.every(({ strides }) => strides[loop.dims[batch]] === 0)
        : continues(lists, loop.dims[batch], loop.dims[side], loop.sizes[side]);
      if (!fits) continue;
      const sizes = replaced(loop.sizes, side, loop.sizes[side] * loop.sizes[batch]);
      loop.dims = removed(lone ? replaced(loop.dims, side, loop.dims[batch]) : loop.dims, batch);
      loop.sizes = removed(sizes, batch);
      break;
    }
  }
}

function loopOf({ program, shape, inner, inputs, outputs, counters }: Kernel<unknown>): Loop {
  // The order of the dims follows whatever moves the most data.
  const leading = program.kind === "reduce" ? inputs : outputs;
  const trailing = program.kind === "reduce" ? outputs : inputs;
  const lists: Strides[] = [];
  for (const cursor of leading) lists.push(cursor.strides);
  for (const cursor of trailing) lists.push(cursor.strides);
  for (const cursor of counters) lists.push(cursor.strides);

  const outer = shape.length - inner;
  const loop: Loop = { sizes: [], dims: [] };
  appendDims(loop, shape, lists, 0, outer, true);
  if (program.kind === "reduce") {
    appendDims(loop, shape, lists, outer, shape.length, program.fold.append === undefined);
    return loop;
  }
  for (let d = outer; d < shape.length; d++) {
    loop.sizes.push(shape[d]);
    loop.dims.push(d);
  }
  if (program.kind === "gemm" && !program.windows) absorbBatch(loop, lists, inputs);
  return loop;
}

/** Whether `kernel` has no cell to write. An empty fold or product still writes its identity. */
export function isIdle({ program, shape, inner, scalars }: Kernel<unknown>): boolean {
  const folded = program.kind === "reduce" ? inner : program.kind === "gemm" ? 1 : 0;
  for (let d = 0; d < shape.length - folded; d++) if (shape[d] === 0) return true;
  return program.kind === "sort" && scalars[0] === 0;
}

/** `kernel`, which must not be idle, in the form that backends get, with each buffer put through `resolve`. */
export function plan<A, B, P extends Program>(kernel: Kernel<A, P>, resolve: (buffer: A) => B): Kernel<B, P> {
  const { sizes, dims } = loopOf(kernel);
  const outer = kernel.shape.length - kernel.inner;
  const operand = ({ buffer, offset, strides, lookup }: Operand<A>): Operand<B> => ({
    buffer: resolve(buffer),
    offset,
    strides: picked(strides, dims),
    lookup,
  });
  const cursor = ({ offset, strides }: Cursor): Cursor => ({ offset, strides: picked(strides, dims) });
  return {
    program: kernel.program,
    shape: sizes,
    inner: kernel.program.kind === "reduce" ? dims.filter((d) => d >= outer).length : kernel.inner,
    inputs: kernel.inputs.map(operand),
    outputs: kernel.outputs.map(operand),
    counters: kernel.counters.length === 0 ? kernel.counters : kernel.counters.map(cursor),
    scalars: kernel.scalars,
  };
}

/** A gemm and the map over its product, planned together so that they keep one loop. */
export function planWithEpilogue<A, B>(
  gemm: Kernel<A>,
  epilogue: Kernel<A>,
  resolve: (buffer: A) => B,
): [Kernel<B>, Kernel<B>] {
  const { inputs, outputs, counters } = epilogue;
  const riders = [...inputs, ...outputs, ...counters].map(({ offset, strides }) => ({
    offset,
    strides: [...strides, 0],
  }));
  const planned = plan({ ...gemm, counters: riders }, resolve);
  const moved = planned.counters.map(({ offset, strides }) => ({ offset, strides: strides.slice(0, -1) }));
  const operands = [...inputs, ...outputs].map(({ buffer, lookup }, i) => ({
    buffer: resolve(buffer),
    ...moved[i],
    lookup,
  }));
  const { program, scalars } = epilogue;
  return [
    { ...planned, counters: NONE },
    {
      program,
      shape: planned.shape.slice(0, -1),
      inner: 0,
      inputs: operands.slice(0, inputs.length),
      outputs: operands.slice(inputs.length),
      counters: moved.slice(operands.length),
      scalars,
    },
  ];
}
