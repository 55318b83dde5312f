// Which of a routine's definitions computes a call, and the program that runs it.

import type { WebgpuBackend } from "../backends/webgpu/backend.js";
import type { Device } from "../core/device.js";
import type { RealDType, StoredArray } from "../core/dtypes.js";
import { deviceNamed } from "../core/registry.js";
import { checkSynchronous } from "../core/scope.js";
import type { Backend, Fault, Outcome } from "../kernels/backend.js";
import { BoundedCache } from "../kernels/cache.js";
import type { Kernel } from "../kernels/kernel.js";
import type { RoutineProgram } from "../kernels/routine.js";
import type { Shape } from "../views/shape.js";
import type { AnyRoutine, Args, Implementation, ItemType } from "./declaration.js";
import { runAway, runItems } from "./host.js";
import { Steps } from "./steps.js";
import { callKey, keyOf } from "./tables.js";
import type { View } from "./view.js";
import { viewOf } from "./view.js";
import { WasmSteps } from "./wasm.js";
import { GpuSteps, limitsOf } from "./webgpu.js";

/** The backend's own implementation, the decomposition, or a trip to `wasm` or to the host function and back. */
export type Route = "native" | "decomposition" | "wasm" | "host";

// These go by a member, so that testing for the WebGPU backend does not load it.
const isWasm = (backend: Backend): boolean => "runtime" in backend;
const isWebgpu = (backend: Backend): backend is WebgpuBackend & Backend => "launchCustom" in backend;

function stepsOn(backend: Backend, batch: Shape): Steps {
  return new (isWasm(backend) ? WasmSteps : isWebgpu(backend) ? GpuSteps : Steps)(backend, batch);
}

function runsOn({ backends = {} }: AnyRoutine, { name, backend }: Device, types: Args): boolean {
  const implementation = Object.hasOwn(backends, name) ? backends[name] : undefined;
  // A plugin may have taken the name of a built-in backend.
  const isImpostor = (name === "wasm" && !isWasm(backend)) || (name === "webgpu" && !isWebgpu(backend));
  if (implementation === undefined || isImpostor) return false;
  return implementation.accepts?.(types, isWebgpu(backend) ? limitsOf(backend) : undefined) ?? true;
}

function runsOnWasm(routine: AnyRoutine, types: Args): boolean {
  if (routine.backends?.wasm === undefined) return false;
  let wasm: Device;
  try {
    wasm = deviceNamed(routine.name, "wasm");
  } catch {
    // A page's Content Security Policy may forbid WebAssembly.
    return false;
  }
  return runsOn(routine, wasm, types);
}

/** The best way to compute `routine` on `device`, for inputs and options of `types`. */
export function routeOf(routine: AnyRoutine, device: Device, types: Args, hasEmpty: boolean): Route {
  if (!hasEmpty && runsOn(routine, device, types)) return "native";
  if (routine.host === undefined) return "decomposition";
  // `cpu` is the reference, and so keeps to the host function.
  if (device.name === "cpu" || device.name === "wasm") return "host";
  if (routine.decompose !== undefined) return "decomposition";
  return !hasEmpty && runsOnWasm(routine, types) ? "wasm" : "host";
}

/** What a routine's program depends on. */
export interface Signature {
  readonly route: Exclude<Route, "decomposition">;
  readonly backend: string;
  readonly options: Args;
  /** The operands of the launch, which leaves out those that have no cells. */
  readonly inputs: Args<ItemType>;
  readonly results: Args<ItemType>;
  readonly empty: Args<ItemType>;
}

function createProgram(routine: AnyRoutine, signature: Signature, key: string): RoutineProgram {
  const { name: op, faults = [], scalars = {} } = routine;
  const { route, options, empty } = signature;
  const names = { inputs: Object.keys(signature.inputs), outputs: Object.keys(signature.results) };
  const [inputs, outputs] = [signature.inputs, signature.results].map((types) =>
    Object.values(types).map(({ dtype }) => dtype),
  );

  const scalarNames = Object.keys(scalars);

  const viewsOf = <B>(kernel: Kernel<B>, side: "inputs" | "outputs"): Args<View<B>> => {
    const views: Record<string, View<B>> = {};
    for (const [i, name] of names[side].entries())
      views[name] = viewOf(kernel[side][i], kernel.program[side][i], kernel.shape);
    return views;
  };
  const plainOf = (kernel: Kernel<unknown>): Record<string, unknown> => {
    const plain: Record<string, unknown> = Object.assign({}, options);
    for (const [i, name] of scalarNames.entries()) plain[name] = kernel.scalars[i];
    return plain;
  };

  const launch = (kernel: Kernel<unknown>, backend: Backend): Outcome => {
    const implementation = routine.backends?.[route === "wasm" ? route : signature.backend] as Implementation<
      Args,
      Args
    >;
    const args = Object.assign(plainOf(kernel), viewsOf(kernel, "inputs"), viewsOf(kernel, "outputs"));
    const steps = stepsOn(backend, kernel.shape);
    // Only a backend that waits for a launch can wait for an implementation.
    const run = (): Outcome => implementation.run(args, steps);
    return steps.complete(() => (backend.timing === "asynchronous" ? run() : checkSynchronous(op, run())));
  };
  const viaWasm = (kernel: Kernel<StoredArray>): Fault => {
    const { backend } = deviceNamed(op, "wasm");
    return runAway(backend, kernel, (moved) => launch(moved, backend) as Fault);
  };
  const onHost = (kernel: Kernel<StoredArray>): Fault => {
    const operands = { inputs: viewsOf(kernel, "inputs"), results: viewsOf(kernel, "outputs"), empty };
    return runItems(op, (args) => routine.host?.(args), operands, plainOf(kernel));
  };

  const code = route === "native" ? { launch } : { run: route === "wasm" ? viaWasm : onHost };
  return {
    kind: "routine",
    key,
    canFault: faults.length > 0,
    inputs: inputs as RealDType[],
    outputs: outputs as RealDType[],
    ...code,
  };
}

const programs = new BoundedCache<string, RoutineProgram>(1024);

/** The program that computes `routine` for launches of `signature`. */
export function programOf(routine: AnyRoutine, signature: Signature): RoutineProgram {
  const { route, backend, options, inputs, results, empty } = signature;
  const dtypes = Object.entries({ ...inputs, ...results }).map(([name, { dtype }]) => [name, dtype]);
  const absent = Object.entries(empty).map(([name, { shape, dtype }]) => [name, dtype, shape]);
  const key = `routine ${callKey(routine, [route, backend, Object.values(options)])} ${keyOf([dtypes, absent])}`;
  return programs.obtain(key, () => createProgram(routine, signature, key));
}
