// The same work through each of our ways in. None of them should be a slow path.

import { add } from "./elementwise.js";
import { addmm } from "./products.js";
import type { Size } from "./random.js";
import { sumOver } from "./reductions.js";
import { inGroup, type OurRecipe, type Task, type Workload } from "./workload.js";

function everyWay(workload: Task, method: OurRecipe, inPlace?: OurRecipe): Task {
  const recipe = workload.stridewise as OurRecipe;
  const ways = { function: recipe, method, "in a scope": recipe, "nothing freed": recipe, compiled: recipe };
  return { ...workload, stridewise: inPlace ? { ...ways, "in place": inPlace } : ways };
}

const atSize = (side: number, productSide: number): Task[] => [
  everyWay(
    add("add", [side, side]),
    (_, a, b) => a.add(b),
    (_, a, b) => a.add_(b),
  ),
  everyWay(sumOver("sum over dim 1", [side, side], 1), (_, x) => x.sum(1)),
  everyWay(
    addmm("addmm", productSide, productSide, productSide),
    (_, c, a, b) => c.addmm(a, b),
    (_, c, a, b) => c.addmm_(a, b),
  ),
];

export const ways = (size: Size): Workload[] => [
  ...inGroup("tiny", atSize(size(4), size(8))),
  ...inGroup("medium", atSize(size(100), size(64))),
  ...inGroup("large", atSize(size(1024), size(256))),
];
