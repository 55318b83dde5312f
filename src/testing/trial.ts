// One computation on the backend under test and on a `cpu` of the suite's own, and the report if they differ.

import { cpuPlugin } from "../backends/cpu/index.js";
import { within } from "../core/context.js";
import { Device } from "../core/device.js";
import type { RealDType, StoredArray } from "../core/dtypes.js";
import { isFloat } from "../core/dtypes.js";
import { messageOf, show } from "../core/errors.js";
import type { KernelProfile } from "../core/profile.js";
import { download } from "../core/transfer.js";
import * as sw from "../index.js";
import type { Backend } from "../kernels/backend.js";
import { uploaded } from "../ops/framework/fresh.js";
import type { Layout } from "../views/layout.js";
import { denseLayout } from "../views/layout.js";
import type { Shape } from "../views/shape.js";
import { sameList } from "../views/shape.js";
import type { Arrangement, Values } from "./inputs.js";
import { arrange } from "./inputs.js";

/** Outside the registry, so that no registered kernel can change the right answers. */
const reference = new Device("cpu", cpuPlugin.start() as Backend);

/** The backend under test, and what it promises. */
export interface Subject {
  readonly device: Device;
  readonly dtypes: readonly RealDType[];
  readonly ulps: number;
  readonly nonFinite: boolean;
  readonly subnormals: boolean;
}

/** A computation, and inputs for it. */
export interface Trial {
  readonly dtype: RealDType;
  readonly shapes: readonly Shape[];
  readonly arrangements: readonly Arrangement[];
  readonly values: Values;
  /** How many times the subject's `ulps` a float may be off by. By default it must be exact. */
  readonly slack?: number;
  /** Whether terms cancel in it, so that an error is measured against 1 where the result is smaller. */
  readonly cancels?: boolean;
  compute(...inputs: sw.Tensor[]): sw.Tensor | sw.Tensor[];
}

/** The spacing of floats at 1, and the least normal one that their arithmetic has. */
const PRECISION: Partial<Record<RealDType, readonly [epsilon: number, least: number]>> = {
  float16: [2 ** -10, 2 ** -126],
  bfloat16: [2 ** -7, 2 ** -126],
  float32: [2 ** -23, 2 ** -126],
  float64: [2 ** -52, 2 ** -1022],
};

function isPromised({ nonFinite, subnormals }: Subject, dtype: RealDType, value: number): boolean {
  if (!Number.isFinite(value)) return nonFinite;
  return subnormals || value === 0 || Math.abs(value) >= (PRECISION[dtype]?.[1] ?? 0);
}

/** Elements as they lie in a buffer. Moving them takes no kernel, so a faulty one is not blamed on another. */
interface Contents {
  readonly elements: StoredArray;
  readonly dtype: RealDType;
  readonly layout: Layout;
}

async function contentsOf({ storage, layout }: sw.Tensor): Promise<Contents> {
  const { dtype } = storage;
  const elements = await download("read", { storage, layout: denseLayout([storage.length]) }, dtype);
  return { elements, dtype, layout };
}

function tensorOf(device: Device, { elements, dtype, layout }: Contents): sw.Tensor {
  return uploaded("write", { elements, dtype, borrowed: true }, layout, dtype, device);
}

const valuesOf = (contents: Contents): (number | bigint)[] => [...tensorOf(reference, contents).dataSync()];

const whole = (contents: Contents): Contents => ({ ...contents, layout: denseLayout([contents.elements.length]) });

async function inputOf(subject: Subject, { dtype, shapes, arrangements, values }: Trial, i: number): Promise<Contents> {
  const { layout, length } = arrange(shapes[i], arrangements[i % arrangements.length]);
  const wanted = Array.from({ length }, (_, place) => values(dtype, i, place));
  const make = (list: sw.Scalar[]): sw.Tensor => within({ device: reference }, () => sw.tensor(list, { dtype }));
  const promised = Array.from<number | bigint, sw.Scalar>(make(wanted).dataSync(), (value) =>
    isPromised(subject, dtype, Number(value)) ? value : 1,
  );
  return { ...(await contentsOf(make(promised))), layout };
}

/** The results, and then each input's whole buffer, in which a stray store would show. */
async function outcomeOf(device: Device, trial: Trial, inputs: readonly Contents[]): Promise<Contents[]> {
  const reads = sw.scope(() =>
    within({ device }, () => {
      const tensors = inputs.map((input) => tensorOf(device, input));
      const results = [trial.compute(...tensors)].flat();
      return [...results.map(contentsOf), ...tensors.map((tensor) => contentsOf(tensor).then(whole))];
    }),
  );
  const [contents] = await Promise.all([Promise.all(reads), device.synchronize()]);
  return contents;
}

/** The first cell that is wrong, or −1. The sign of a zero does not count. */
function wrongCell(subject: Subject, trial: Trial, actual: Contents, expected: Contents): number {
  const { dtype } = expected;
  const [epsilon, least] = PRECISION[dtype] ?? [0, 0];
  const tolerance = (trial.slack ?? 0) * subject.ulps * epsilon;
  const isClose = (a: number, b: number): boolean =>
    Object.is(a, b) ||
    !isPromised(subject, dtype, b) ||
    (Number.isFinite(b) && Math.abs(a - b) <= tolerance * Math.max(Math.abs(b), trial.cancels ? 1 : least));
  const got = valuesOf(actual);
  return valuesOf(expected).findIndex(
    (wanted, i) => got[i] !== wanted && !(isFloat(dtype) && isClose(Number(got[i]), Number(wanted))),
  );
}

function describeKernel({ kind, operation, shape, inputs, outputs, registered, fallback }: KernelProfile): string {
  const list = (operands: KernelProfile["inputs"]): string =>
    operands.map(({ dtype, strides }) => `${dtype} by ${show(strides)}`).join(", ") || "nothing";
  const route = `${registered === undefined ? "" : ` in ${show(registered)}`}${fallback ? " on the host" : ""}`;
  return `  kernel: ${kind} for ${operation}${route}, over ${show(shape)}, from ${list(inputs)} to ${list(outputs)}`;
}

function describeInput(input: Contents, i: number): string {
  const { shape, strides, offset } = input.layout;
  const place = `strides ${show(strides)}, offset ${offset}`;
  return `  input ${i}: ${input.dtype} ${show(shape)}, ${place}: ${show(valuesOf(input))}`;
}

function problemOf(
  subject: Subject,
  trial: Trial,
  inputs: readonly Contents[],
  actual: readonly Contents[],
  expected: readonly Contents[],
): string | undefined {
  const results = expected.length - inputs.length;
  for (const [i, wanted] of expected.entries()) {
    const name = i < results ? `result ${i}` : `the buffer of input ${i - results}`;
    const { length } = actual[i].elements;
    if (length !== wanted.elements.length) return `${name} was read as ${length} of ${wanted.elements.length} elements`;
    const cell = wrongCell(subject, trial, actual[i], wanted);
    if (cell < 0) continue;
    const at = (contents: Contents): number | bigint => valuesOf(contents)[cell];
    const alike = i < results && inputs.every(({ layout }) => sameList(layout.shape, wanted.layout.shape));
    const sources = alike ? ` and the inputs have ${show(inputs.map(at))}` : "";
    return `${name} has ${at(actual[i])} at element ${cell}, where cpu has ${at(wanted)}${sources}`;
  }
  return undefined;
}

/** Throws if the subject differs from `cpu`. A trial that needs a dtype which the subject lacks is passed over. */
export async function runTrial(subject: Subject, trial: Trial): Promise<void> {
  const inputs = await Promise.all(trial.shapes.map((_, i) => inputOf(subject, trial, i)));
  const expected = await sw.profile(() => outcomeOf(reference, trial, inputs));
  const operands = expected.kernels.flatMap((kernel) => [...kernel.inputs, ...kernel.outputs]);
  if (operands.some(({ dtype }) => !subject.dtypes.includes(dtype))) return;

  // The first run is as a user's would be, since a profile makes each kernel wait for the one before.
  let cause: unknown;
  const problem = await outcomeOf(subject.device, trial, inputs).then(
    (actual) => problemOf(subject, trial, inputs, actual, expected.result),
    (thrown) => {
      cause = thrown;
      return `it threw: ${messageOf(thrown)}`;
    },
  );
  if (problem === undefined) return;
  const { kernels } = await sw.profile(() => outcomeOf(subject.device, trial, inputs).catch(() => {}));
  // A kernel that throws leaves no entry, but is the one that `cpu` ran next.
  const launched = [...kernels, ...expected.kernels.slice(kernels.length, kernels.length + 1)];
  throw new Error([problem, ...launched.map(describeKernel), ...inputs.map(describeInput)].join("\n"), { cause });
}
