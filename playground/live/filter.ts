import * as sw from "stridewise";
import { fromImageData } from "stridewise/interop";
import { Choice } from "../dom.js";
import { blur } from "../programs/blur.js";
import blurSource from "../programs/blur.ts?raw";
import { edges } from "../programs/edges.js";
import edgesSource from "../programs/edges.ts?raw";
import { mirror } from "../programs/mirror.js";
import mirrorSource from "../programs/mirror.ts?raw";
import { mosaic } from "../programs/mosaic.js";
import mosaicSource from "../programs/mosaic.ts?raw";
import { chosenPicture } from "./chooser.js";
import type { Demo } from "./demo.js";
import { paintScene } from "./scene.js";

type Filter = (image: sw.Tensor) => sw.Tensor;

const FILTERS: Record<string, { filter: Filter; source: string }> = {
  Edges: { filter: edges, source: edgesSource },
  Blur: { filter: blur, source: blurSource },
  Mosaic: { filter: mosaic, source: mosaicSource },
  Mirror: { filter: mirror, source: mirrorSource },
};

/** Filters the colours of RGBA pixels in place. */
function develop(pixels: sw.Tensor, filter: Filter): sw.Tensor {
  const colours = pixels.narrow(2, 0, 3);
  colours.copy_(filter(colours.astype("float32")).round());
  return pixels;
}
const developFused = sw.compile(develop);

const choice = new Choice("filters", Object.keys(FILTERS));

export const filterDemo: Demo = {
  source: () => FILTERS[choice.value].source,
  async prepare({ width, height, compiled }, seconds) {
    const scene = chosenPicture(width, height) ?? paintScene(width, height, seconds);
    const { filter } = FILTERS[choice.value];
    return () => (compiled ? developFused : develop)(fromImageData(scene), filter);
  },
};
