import type { Demo } from "./live/demo.js";
import { filterDemo } from "./live/filter.js";
import { heatDemo } from "./live/heat.js";
import { play } from "./live/player.js";
import { spectrumDemo } from "./live/spectrum.js";
import { startEditor } from "./views/panel.js";

const DEMOS = new Map<string, Demo>([
  ["filter", filterDemo],
  ["spectrum", spectrumDemo],
  ["heat", heatDemo],
]);

function showPage(): void {
  const wanted = location.hash.slice(1);
  const page = DEMOS.has(wanted) ? wanted : "views";
  for (const part of document.querySelectorAll<HTMLElement>("[data-page]")) {
    part.hidden = !part.matches(`[data-page~="${page}"]`);
  }
  for (const link of document.querySelectorAll("a")) link.ariaCurrent = link.hash === `#${page}` ? "page" : null;
  play(DEMOS.get(page));
}

startEditor();
addEventListener("hashchange", showPage);
showPage();
