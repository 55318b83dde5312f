// The portable fallback: read a kernel's operands, compute on the host, write the results back.

import type { DType, StoredArray } from "../core/dtypes.js";
import { DTYPES } from "../core/dtypes.js";
import { extentOf } from "../views/layout.js";
import type { Backend, Fault } from "./backend.js";
import { fills, footprintOf } from "./footprint.js";
import type { Kernel, Operand } from "./kernel.js";
import { isPromise } from "./promises.js";
import { referenceKernels } from "./reference/kernels.js";
import { asRoutine } from "./routine.js";

/** The part of one buffer that a kernel touches. */
interface Span {
  readonly dtype: DType;
  first: number;
  last: number;
}

function spansOf<B>(kernel: Kernel<B>): Map<B, Span> {
  const spans = new Map<B, Span>();
  const dtypes = [...kernel.program.inputs, ...kernel.program.outputs];
  for (const [i, operand] of [...kernel.inputs, ...kernel.outputs].entries()) {
    const footprint = footprintOf(kernel, operand);
    if (footprint.numel === 0) continue;
    const { first, last } = extentOf(footprint);
    const span = spans.get(operand.buffer) ?? { dtype: dtypes[i], first, last };
    span.first = Math.min(span.first, first);
    span.last = Math.max(span.last, last);
    spans.set(operand.buffer, span);
  }
  return spans;
}

/** Runs `steps` to its end, waiting only for those of its yields that are promises. */
function drive<R>(steps: Generator<unknown, R, unknown>, reply?: unknown): R | Promise<R> {
  let step = steps.next(reply);
  while (!step.done && !isPromise(step.value)) step = steps.next(step.value);
  return step.done ? step.value : (step.value as Promise<unknown>).then((value) => drive(steps, value));
}

/** Computes a kernel on typed arrays. */
type HostRunner = (kernel: Kernel<StoredArray>) => Fault;

function* computeOnCopies<B>(
  backend: Backend<B>,
  kernel: Kernel<B>,
  run: HostRunner,
): Generator<unknown, Fault, unknown> {
  const spans = spansOf(kernel);
  const copies = new Map<B, StoredArray>();
  for (const [buffer, { dtype, first, last }] of spans) {
    const length = last - first + 1;
    const overwritten =
      kernel.inputs.every((input) => input.buffer !== buffer) &&
      kernel.outputs.some((output) => output.buffer === buffer && fills(kernel, output, length));
    const copy = overwritten ? new DTYPES[dtype].array(length) : yield backend.read(buffer, first, length);
    copies.set(buffer, copy as StoredArray);
  }

  const onHost = (operand: Operand<B>): Operand<StoredArray> => ({
    ...operand,
    buffer: copies.get(operand.buffer) ?? new Uint8Array(),
    offset: operand.offset - (spans.get(operand.buffer)?.first ?? 0),
  });
  const fault = run({ ...kernel, inputs: kernel.inputs.map(onHost), outputs: kernel.outputs.map(onHost) });

  for (const [buffer, { first }] of spans) {
    if (kernel.outputs.some((output) => output.buffer === buffer)) {
      yield backend.write(buffer, first, copies.get(buffer) as StoredArray);
    }
  }
  return fault;
}

/** Runs `kernel` on `backend`'s memory where that is exposed, and otherwise with nothing but its reads and writes. */
export function runOnHost<B>(
  backend: Backend<B>,
  kernel: Kernel<B>,
  run = asRoutine(kernel.program)?.run ?? (referenceKernels[kernel.program.kind] as HostRunner),
): Fault | Promise<Fault> {
  if (backend.expose === undefined) return drive(computeOnCopies(backend, kernel, run));
  const { inputs, outputs } = kernel;
  const buffers = [...inputs, ...outputs].map(({ buffer }) => buffer);
  const arrays = backend.expose(buffers);
  const exposed = (operand: Operand<B>): Operand<StoredArray> => ({
    ...operand,
    buffer: arrays[buffers.indexOf(operand.buffer)],
  });
  return run({ ...kernel, inputs: inputs.map(exposed), outputs: outputs.map(exposed) });
}
