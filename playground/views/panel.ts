// The editor for a chain of views, and its table of steps.

import { byId, element, row } from "../dom.js";
import { clearCells, drawCells } from "./cells.js";
import type { Step } from "./chain.js";
import { CALLS, follow } from "./chain.js";

const PRESETS: Record<string, string[]> = {
  "A crop": ["sw.arange(60)", ".reshape([6, 10])", '.slice("1:-1", "2::2")', ".flip(0)"],
  "Sliding windows": ["sw.arange(16)", ".unfold(0, 6, 2)"],
  "Image patches": ["sw.arange(48)", ".reshape([4, 12])", ".unfold(0, 2, 2)", ".unfold(1, 3, 3)"],
  Broadcasting: ["sw.arange(8)", ".expand([4, 8])"],
  "The other diagonal": ["sw.arange(36)", ".reshape([6, 6])", ".flip(1)", ".diagonal()"],
  "A forced copy": ["sw.arange(12)", ".reshape([3, 4])", ".T", ".reshape([2, 6])"],
};

const editor = byId<HTMLTextAreaElement>("chain");
const list = (numbers: readonly number[]): string => `[${numbers.join(", ")}]`;

/** If the latest storage was first seen as a matrix, drawing it with those rows makes a crop look like one. */
function rowLength(steps: readonly Step[]): number {
  const own = steps.slice(steps.findLastIndex(({ isNew }) => isNew));
  const { length } = own[0].elements;
  const matrix = own.find(({ shape, addresses }) => shape.length > 1 && addresses.length === length);
  return matrix?.shape.at(-1) ?? length;
}

/** If the chain `hasFailed`, the table ends in a row that says so. */
function showSteps(steps: readonly Step[], hasFailed: boolean): void {
  const rows = steps.map(({ call, shape, strides, offset, isNew }, i) => {
    const storage = isNew ? (i === 0 ? "new" : "a copy") : "shared";
    return row(false, element("button", {}, call), list(shape), list(strides), `${offset}`, storage);
  });
  const pick = (picked: number): void => {
    for (const [i, line] of rows.entries()) line.ariaCurrent = i === picked ? "true" : null;
    drawCells(steps[picked], rowLength(steps.slice(0, picked + 1)));
  };
  for (const [i, line] of rows.entries()) line.onclick = () => pick(i);
  byId("steps").replaceChildren(...rows);
  if (hasFailed) {
    const note = element("td", { className: "error", colSpan: 5 }, `Step ${steps.length + 1} has an error.`);
    byId("steps").append(element("tr", {}, note));
  }
  if (steps.length > 0) pick(steps.length - 1);
  else clearCells();
}

function update(): void {
  const { steps, error } = follow(editor.value);
  byId("chain-error").textContent = error;
  showSteps(steps, error !== "");
}

const chainOf = (lines: readonly string[]): string => lines.join("\n  ");

/** The page's address with the editor's text in it. That is in the query, so that it outlasts a visit to a demo. */
const address = (): string => `?${new URLSearchParams({ chain: editor.value })}${location.hash}`;

function readAddress(): void {
  editor.value = new URLSearchParams(location.search).get("chain") ?? chainOf(PRESETS["A crop"]);
  update();
}

/** Replaces the chain, as a step that the browser can go back from. */
function write(...lines: string[]): void {
  editor.value = chainOf(lines);
  update();
  history.pushState(null, "", address());
}

/** Makes the buttons, and shows the chain that is in the address. */
export function startEditor(): void {
  for (const [name, example] of CALLS) {
    const onclick = (): void => write(editor.value.replace(/[\s;]+$/, ""), `.${String(name)}${example}`);
    byId("calls").append(element("button", { onclick }, String(name)));
  }
  for (const [name, lines] of Object.entries(PRESETS)) {
    byId("presets").append(element("button", { onclick: () => write(...lines) }, name));
  }
  editor.oninput = () => {
    update();
    history.replaceState(null, "", address());
  };
  addEventListener("popstate", readAddress);
  readAddress();
}
