// A complex eigenvector stays one when it is multiplied by a phase. This chooses that phase.

import { planesOf } from "../../core/planes.js";
import type { Tensor } from "../../core/tensor.js";
import { complex } from "../../index.js";

/**
 * The columns of `vectors`, each turned so that its greatest cell is real and positive. Gradients flow through the
 * turn, so the rule of the factorization only ever meets a loss that does not depend on the phases.
 */
export function withRealPeaks(vectors: Tensor): Tensor {
  if (vectors.numel === 0) return vectors;
  const [re, im] = planesOf(vectors).unbind();
  const rows = re.detach().square().add(im.detach().square()).argmax(-2, { keepdim: true });
  const [x, y] = [re, im].map((part) => part.gather(-2, rows));
  const size = x.square().add(y.square()).sqrt();
  return complex(re.mul(x).add(im.mul(y)).div(size), im.mul(x).sub(re.mul(y)).div(size));
}
