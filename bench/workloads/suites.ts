// The suites: each is a list of workloads drawn from one seed.

import { add, maps, viewChain } from "./elementwise.js";
import { families, scaling } from "./families/index.js";
import { chains, fused } from "./fused.js";
import { gpu } from "./gpu.js";
import { models } from "./models.js";
import { networks } from "./networks/index.js";
import { addmm, peakProducts, products } from "./products.js";
import { type Size, sizer } from "./random.js";
import { reductions, sumOver } from "./reductions.js";
import { signals, spectra } from "./signals.js";
import { solvers } from "./solvers.js";
import { training } from "./training.js";
import { transforms } from "./transforms.js";
import { ways } from "./ways.js";
import { inGroup, type Workload } from "./workload.js";

const small = (size: Size): Workload[] =>
  inGroup("small", [
    add("add", [size(4), size(4)]),
    sumOver("sum over a dim", [size(8), size(8)], 1),
    addmm("addmm", size(8), size(8), size(8)),
    viewChain(size),
  ]);

export const SUITES = {
  main: (size) => [small, maps, reductions, products, fused].flatMap((group) => group(size)),
  ways,
  chains,
  families,
  scaling,
  training,
  models,
  networks,
  solvers,
  signals,
  spectra,
  transforms,
  gpu,
  peak: peakProducts,
  startup: () => inGroup("start-up", [add("add", [4, 4]), addmm("addmm", 256, 256, 256)]),
} satisfies Record<string, (size: Size) => Workload[]>;

export type Suite = keyof typeof SUITES;

/** All that a process needs to draw the same workloads as the others. */
export interface Draw {
  suite: Suite;
  seed?: number;
  scale: number;
}

export const workloadsOf = ({ suite, seed, scale }: Draw): Workload[] => SUITES[suite](sizer(seed, scale));
