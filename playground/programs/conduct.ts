import type { Tensor } from "stridewise";

/** One tick, in place. What a cell loses its neighbour gains, so no heat is lost. */
export function conduct(heat: Tensor, conductivity: Tensor): void {
  for (const dim of [0, 1]) {
    const pairs = heat.size(dim) - 1;
    const sides = (x: Tensor): Tensor[] => [0, 1].map((i) => x.narrow(dim, i, pairs));
    const [[here, next], [a, b]] = [sides(heat), sides(conductivity)];
    const flow = next.sub(here).mul(a.minimum(b));
    here.add_(flow);
    next.sub_(flow);
  }
}
