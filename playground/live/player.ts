// Runs the demo that is on show, one frame after another. The controls are read between frames.

import * as sw from "stridewise";
import { toImageData } from "stridewise/interop";
import { workerBackend } from "stridewise/remote";
import { byId, Choice } from "../dom.js";
import type { Demo, Settings } from "./demo.js";
import { record } from "./meter.js";

// A frame on `cpu` takes seconds, for which it would freeze the page.
const CPU = "cpu in a worker";
sw.registerBackend(workerBackend({ name: CPU, backend: "cpu" }));
const backends = new Choice("backends", [CPU, "wasm", "webgpu"], "wasm");
const sizes = new Choice("sizes", ["320×180", "640×360", "1280×720"], "640×360");
const screen = byId<HTMLCanvasElement>("screen");
byId("threads").textContent = crossOriginIsolated ? "wasm can use threads" : "not isolated, so wasm has one thread";

function showText(id: string, text: string): void {
  // Writing the same text again would drop the user's selection.
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

async function applySettings(): Promise<Settings> {
  if (backends.value !== sw.getBackend()) {
    showText("live-error", "");
    await sw.setBackend(backends.value).catch((error: Error) => {
      showText("live-error", error.message);
      backends.value = sw.getBackend();
    });
  }
  const [width, height] = sizes.value.split("×").map(Number);
  return { backend: sw.getBackend(), width, height, compiled: byId<HTMLInputElement>("compile").checked };
}

async function showFrame(demo: Demo, seconds: number): Promise<void> {
  const settings = await applySettings();
  const { backend, width, height, compiled } = settings;
  const source = demo.source();
  const render = await demo.prepare(settings, seconds);

  const start = performance.now();
  const pixels = sw.scope(render);
  const image = await toImageData(pixels).finally(() => pixels.dispose());
  if (demo !== playing) return;
  record(`${width} ${source}`, `${backend}, ${compiled ? "compiled" : "eager"}`, performance.now() - start);

  if (screen.width !== width) Object.assign(screen, { width, height });
  screen.getContext("2d")?.putImageData(image, 0, 0);
  const memory = sw.memory();
  showText("memory", `Between frames: ${memory.tensors} tensors, ${(memory.bytes / 2 ** 20).toFixed(1)} MiB.`);
  showText("source", source.replace(/^(import .*\s+)+/, ""));
}

let playing: Demo | undefined;

/** Switches to `demo`, or pauses if there is none. */
export function play(demo: Demo | undefined): void {
  playing = demo;
  showText("live-error", "");
}

async function loop(milliseconds: number): Promise<void> {
  if (playing) await showFrame(playing, milliseconds / 1000).catch((error) => showText("live-error", error.message));
  requestAnimationFrame(loop);
}
requestAnimationFrame(loop);
