import * as sw from "stridewise";
import { byId } from "../dom.js";
import { conduct } from "../programs/conduct.js";
import source from "../programs/conduct.ts?raw";
import type { Demo, Settings } from "./demo.js";
import { takeStroke } from "./stroke.js";

const TICKS_PER_FRAME = 8;
/** Red, green, blue and alpha at even steps from cold to hot. */
const COLOURS = [
  [8, 10, 36, 255],
  [80, 24, 124, 255],
  [196, 58, 100, 255],
  [250, 146, 60, 255],
  [255, 248, 200, 255],
];

/** Its temperatures run from 0 to 1. */
type Plate = Record<"heat" | "conductivity" | "palette", sw.Tensor>;

/** The part of `grid` round a point. All four numbers are fractions of its sides. */
function patch(grid: sw.Tensor, x: number, y: number, halfWidth: number, halfHeight: number): sw.Tensor {
  const span = (dim: number, centre: number, half: number): [number, number] => [
    Math.max(0, Math.round((centre - half) * grid.size(dim))),
    Math.max(0, Math.round((centre + half) * grid.size(dim))),
  ];
  return grid.slice(span(0, y, halfHeight), span(1, x, halfWidth));
}

function newPlate({ width, height }: Settings): Plate {
  const conductivity = sw.full([height, width], 0.45);
  for (let i = 1; i <= 4; i++) patch(conductivity, i / 5, i % 2 ? 0.3 : 0.7, 0.006, 0.3).zero_();
  const ripples = (length: number, turns: number): sw.Tensor => sw.linspace(0, turns * 2 * Math.PI, length).sin();
  const heat = ripples(height, 1).outer(ripples(width, 2.5)).mul_(0.3).add_(0.35);
  const stops = sw.tensor(COLOURS).unsqueeze(1);
  const palette = stops.slice(":-1").lerp(stops.slice("1:"), sw.linspace(0, 1, 64).unsqueeze(1));
  return { heat, conductivity, palette: palette.flatten(0, 1).astype("uint8") };
}

function advance({ heat, conductivity, palette }: Plate): sw.Tensor {
  for (let tick = 0; tick < TICKS_PER_FRAME; tick++) sw.scope(() => conduct(heat, conductivity));
  const shades = heat.mul(255).clamp(0, 255).astype("int32");
  const pixels = palette.indexSelect(0, shades.flatten()).view([...heat.shape, 4]);
  pixels.narrow(2, 0, 3).maskedFill_(conductivity.eq(0).unsqueeze(2), 200);
  return pixels;
}
const advanceFused = sw.compile(advance);

let plate: Plate | undefined;

/** The plate, made anew for a new size, and carried over as it is to a new backend. */
async function plateFor(settings: Settings): Promise<Plate> {
  const old = plate;
  const fits = old?.heat.size(1) === settings.width;
  if (fits && old.heat.backend === settings.backend) return old;
  plate = sw.scope(() => newPlate(settings));
  try {
    if (fits) {
      const moved = await old.heat.to(settings.backend);
      plate.heat.dispose();
      plate.heat = moved;
    }
  } finally {
    for (const tensor of Object.values(old ?? {})) tensor.dispose();
  }
  return plate;
}

export const heatDemo: Demo = {
  source: () => source,
  async prepare(settings, seconds) {
    const now = await plateFor(settings);
    const mean = now.heat.mean();
    byId("temperature").textContent = (await mean.itemAsync().finally(() => mean.dispose())).toFixed(4);

    const hold = (x: number, y: number, value: number): void => void patch(now.heat, x, y, 0.018, 0.032).fill_(value);
    return () => {
      if (byId<HTMLInputElement>("burners").checked) {
        const [x, y] = [0.44 * Math.sin(seconds / 3), 0.38 * Math.sin(seconds / 0.8)];
        hold(0.5 + x, 0.5 + y, 1);
        hold(0.5 - x, 0.5 + y / 2, 0);
      }
      for (const point of takeStroke()) hold(...point, 1);
      return (settings.compiled ? advanceFused : advance)(now);
    };
  },
};
