// Shows a picture through a band-pass filter, and beside it the picture's spectrum with that band lit.

import * as sw from "stridewise";
import { fromImageData } from "stridewise/interop";
import { byId } from "../dom.js";
import { bandPass } from "../programs/band-pass.js";
import source from "../programs/band-pass.ts?raw";
import { chosenPicture } from "./chooser.js";
import type { Demo } from "./demo.js";
import { paintScene } from "./scene.js";

/** How much red, green, blue and alpha count towards brightness. */
const LUMA = [0.299, 0.587, 0.114, 0];
/** What a bin adds to the red, green and blue for each factor of e in its strength, inside the band and outside. */
const [LIT, DIMMED] = [
  [90, 52, 20],
  [22, 32, 64],
];
/** Cycles per pixel, a little past the corners of the spectrum. */
const HIGHEST = 0.71;

function draw(pixels: sw.Tensor, low: number, high: number): sw.Tensor {
  const { filtered, strength, kept } = bandPass(pixels.mul(sw.tensor(LUMA)).sum(2), low, high);
  const glow = sw.where(kept.unsqueeze(2), sw.tensor(LIT), sw.tensor(DIMMED)).mul(strength.log1p().unsqueeze(2));
  const colours = sw.cat([filtered.unsqueeze(2).expand(glow.shape), glow], 1);
  return colours.round().astype("uint8").pad([0, 1], { value: 255 });
}
const drawFused = sw.compile(draw);

const sliders = ["low", "high"].map((id) => byId<HTMLInputElement>(id));
/** Most of a picture lies in its low frequencies, so those get most of a slider. */
const frequencyOf = ({ valueAsNumber, max }: HTMLInputElement): number => HIGHEST * (valueAsNumber / Number(max)) ** 2;

function showBand(): void {
  for (const slider of sliders) {
    slider.ariaValueText = byId(`${slider.id}-frequency`).textContent = frequencyOf(slider).toFixed(3);
  }
}
for (const moved of sliders) {
  moved.oninput = () => {
    // One end of the band pushes the other before it.
    if (sliders[0].valueAsNumber > sliders[1].valueAsNumber) for (const slider of sliders) slider.value = moved.value;
    showBand();
  };
}
showBand();

export const spectrumDemo: Demo = {
  source: () => source,
  async prepare({ width, height, compiled }, seconds) {
    const scene = chosenPicture(width / 2, height) ?? paintScene(width, height, seconds);
    // The landscape is as wide as the screen, so the part with its title is shown.
    const left = scene.width > width / 2 ? width / 20 : 0;
    const [low, high] = sliders.map(frequencyOf);
    return () => (compiled ? drawFused : draw)(fromImageData(scene).narrow(1, left, width / 2), low, high);
  },
};
