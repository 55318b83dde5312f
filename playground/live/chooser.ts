// The picture that the user has chosen, which the filters and the spectrum share.

import { byId } from "../dom.js";
import type { Picture } from "./picture.js";
import { openPicture } from "./picture.js";

const chooser = byId<HTMLInputElement>("picture");
let picture: Picture | undefined;
let latestChoice = 0;

chooser.onchange = async () => {
  const file = chooser.files?.[0];
  const thisChoice = ++latestChoice;
  const opened = file && (await openPicture(file).catch((error: Error) => error));
  if (thisChoice !== latestChoice) return;
  byId("picture-error").textContent = opened instanceof Error ? opened.message : "";
  if (!(opened instanceof Error)) picture = opened;
};

/** The chosen picture's pixels at a size, if there is one. */
export function chosenPicture(width: number, height: number): ImageData | undefined {
  return picture?.(width, height);
}

// An error belongs to the page on which the file was chosen.
addEventListener("hashchange", () => byId("picture-error").replaceChildren());
