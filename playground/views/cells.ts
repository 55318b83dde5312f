// Draws one step twice: as its storage, and as its view. A cell and its element have one colour, and light up together.

import { byId, element } from "../dom.js";
import type { Step } from "./chain.js";

/** The deepest nesting that has a style of its own. */
const STYLED_DIMS = 4;

function nest(cells: HTMLElement[], shape: readonly number[]): HTMLElement {
  if (shape.length === 0) return cells[0];
  const size = cells.length / shape[0];
  const parts = Array.from({ length: shape[0] }, (_, i) => nest(cells.slice(i * size, (i + 1) * size), shape.slice(1)));
  return element("div", { className: `dim-${Math.min(shape.length, STYLED_DIMS)}` }, ...parts);
}

/** Spells out how the cell at `position`, in row-major order, finds its element. */
function formula({ shape, strides, offset, addresses }: Step, position: number): string {
  const index = shape.map((size, dim) => {
    const inner = shape.slice(dim + 1).reduce((a, b) => a * b, 1);
    return Math.floor(position / inner) % size;
  });
  const terms = index.map((i, dim) => ` ${strides[dim] < 0 ? "−" : "+"} ${i}·${Math.abs(strides[dim])}`);
  return `Cell [${index.join(", ")}] is element ${offset}${terms.join("")} = ${addresses[position]}.`;
}

/** The storage is drawn in rows of `columns`, or as many as fit. */
export function drawCells(step: Step, columns: number): void {
  const { shape, elements, addresses } = step;
  const cell = (address: number): HTMLElement => element("div", { className: "cell" }, `${elements[address]}`);
  const stored = elements.map((_, address) => cell(address));
  const viewed = addresses.map(cell);

  const covered = new Set(addresses);
  for (const address of covered) {
    const positions = addresses.flatMap((other, position) => (other === address ? [position] : []));
    const twins = [stored[address], ...positions.map((position) => viewed[position])];
    if (positions.length > 1) stored[address].dataset.times = `${positions.length}`;
    const point = (on: boolean): void => {
      for (const twin of twins) twin.classList.toggle("pointed", on);
    };
    for (const [i, twin] of twins.entries()) {
      twin.classList.add("covered");
      twin.style.setProperty("--order", `${positions[0] / addresses.length}`);
      twin.onpointerleave = () => point(false);
      twin.onpointerenter = () => {
        point(true);
        byId("address").textContent = formula(step, positions[Math.max(0, i - 1)]);
      };
    }
  }

  const overlap = covered.size < addresses.length ? ", some of them more than once" : "";
  byId("coverage").textContent = `The view covers ${covered.size} of ${elements.length} elements${overlap}.`;
  byId("address").textContent = viewed.length > 0 ? "Point at a cell to see where it lies." : "It has no cells.";
  byId("storage").style.setProperty("--columns", `${columns}`);
  byId("storage").replaceChildren(...stored);
  byId("view").replaceChildren(viewed.length > 0 ? nest(viewed, shape) : "");
}

export function clearCells(): void {
  for (const id of ["coverage", "address", "storage", "view"]) byId(id).replaceChildren();
}
