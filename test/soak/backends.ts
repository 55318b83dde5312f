import { registerBackend } from "stridewise";

export interface Subject {
  /** The operations in the short version, which takes a few seconds on each backend. */
  readonly short: number;
  /** Whether a loop that frees nothing must survive with no turn of the event loop. */
  readonly needsNoPause?: boolean;
  /** Registers the backend, if it is not built in. */
  register?(): Promise<void>;
}

/** The backends to soak, by name. */
export const BACKENDS: Record<string, Subject> = {
  cpu: { short: 2_000, needsNoPause: true },
  wasm: { short: 8_000, needsNoPause: true },
  webgpu: { short: 1_600 },
  worker: { short: 4_000, register: async () => registerBackend((await import("stridewise/remote")).workerBackend()) },
  "tfjs-wasm": { short: 1_200, register: async () => registerBackend((await import("stridewise/tfjs")).tfjsWasm) },
  "tfjs-webgpu": { short: 1_600, register: async () => registerBackend((await import("stridewise/tfjs")).tfjsWebgpu) },
};
