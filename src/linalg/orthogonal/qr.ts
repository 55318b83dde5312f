// Blocked Householder QR.

import type { View } from "../../extend/view.js";
import type { Engine } from "./engine.js";
import { workMatrix } from "./engine.js";
import { Reflectors } from "./reflectors.js";

/** The operands of `a = Q·R`. Each column has a `unit` of its own, which changes nothing in `Q`. */
export interface QrViews {
  readonly a: View;
  readonly unit: View;
  readonly Q?: View;
  readonly R: View;
}

/** Writes `Q` and `R`, with as many columns and rows as they have. */
export function factorQr(engine: Engine, { a, unit, Q, R }: QrViews): void {
  const { steps } = engine;
  const work = workMatrix(engine, a.dtype, a.shape[0], a.shape[1]);
  steps.map(work, [a, unit], (cell, unit) => cell.div(unit));
  const reflectors = Reflectors.factor(engine, work, Q?.shape[1] ?? 0);
  steps.map(R, [work.narrow(0, 0, R.shape[0]), unit], (cell, unit) => cell.mul(unit));
  if (Q !== undefined) reflectors.writeTo(Q);
}
