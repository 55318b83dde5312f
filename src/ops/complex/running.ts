// Products of many complex numbers, by multiplying neighbours. The work is linear, and gradients are right at zeros.

import type { Tensor } from "../../core/tensor.js";
import { inverseOf } from "../../views/reordering.js";
import { countOf } from "../../views/shape.js";
import { filled } from "../framework/fresh.js";
import { flag, optional } from "../framework/parsers.js";
import { typed } from "../framework/widening.js";
import { cat } from "../joining.js";
import { Reduction } from "../lowering/reduction.js";
import type { Args, Form } from "./forms.js";
import { composed, timesConjugate } from "./forms.js";

/** Along the last dim, the products of cells 0 and 1, of 2 and 3, and so on. */
const pairsOf = (z: Tensor): Tensor => z.slice("...", ":-1:2").mul(z.slice("...", "1::2"));

function product(z: Tensor): Tensor {
  const count = z.size(-1);
  if (count === 1) return z;
  return product(count % 2 === 0 ? pairsOf(z) : cat([pairsOf(z), z.slice("...", "-1:")], -1));
}

function runningProducts(z: Tensor): Tensor {
  if (z.size(-1) < 2) return z;
  const [result, odd] = [z.clone(), runningProducts(pairsOf(z))];
  const even = z.slice("...", "2::2");
  result.slice("...", "1::2").copy_(odd);
  result.slice("...", "2::2").copy_(even.mul(odd.narrow(-1, 0, even.size(-1))));
  return result;
}

/** `z · 2^exponent`, in two steps, because the power alone may not fit. */
function timesPowerOfTwo(z: Tensor, exponent: Tensor): Tensor {
  const limit = exponent.dtype === "float64" ? 2044 : 252;
  const whole = exponent.clamp(-limit, limit);
  const half = whole.mul(0.5).floor();
  return z.mul(half.exp2()).mul(whole.sub(half).exp2());
}

/** `z`, scaled exactly so that any run of its last dim has a product near 1 in size, and the exponent of each prefix. */
function balanced(z: Tensor): [Tensor, Tensor] {
  const logarithms = z.detach().log2().real().nanToNum({ posinf: 0, neginf: 0 });
  const exponents = logarithms.cumsum(-1).round();
  return [timesPowerOfTwo(z, exponents.diff(-1, { prepend: 0 }).neg()), exponents];
}

const cast = ({ x, dtype }: Args): Tensor => typed(x, (dtype as never) ?? x.dtype);

const rowsOf = (x: Tensor, over: Reduction): Tensor =>
  x.permute(over.order).reshape([countOf(over.resultShape(false)), over.count]);
const productsBefore = (z: Tensor): Tensor => runningProducts(z.pad([1, -1], { value: 1 }));

export const prod: Form = {
  fuse: true,
  run(args, _, { op }) {
    const x = cast(args);
    const over = new Reduction(op, x.shape, args.dim);
    const shape = over.resultShape(optional(flag, false)(op, "keepdim", args.keepdim));
    if (x.numel === 0) return filled(op, shape, x.dtype, 1);
    const [z, exponents] = balanced(rowsOf(x, over));
    return timesPowerOfTwo(product(z), exponents.slice("...", "-1:")).reshape(shape);
  },
  // The product of the other cells may fit where that of all does not.
  gradient: {
    x:
      ({ x, dim }) =>
      (grad) => {
        const over = new Reduction("prod", x.shape, dim);
        if (x.numel === 0) return over.spread(grad);
        const [z, exponents] = balanced(rowsOf(typed(x, grad.dtype), over));
        const scaled = productsBefore(z).mul(productsBefore(z.flip(-1)).flip(-1));
        const others = timesPowerOfTwo(scaled, exponents.slice("...", "-1:").sub(exponents.diff(-1, { prepend: 0 })));
        return timesConjugate(over.spread(grad), others.reshape(over.shape).permute(inverseOf(over.order)));
      },
  },
};

export const cumprod: Form = composed((args) => {
  const [x, dim] = [cast(args), args.dim as never];
  const [z, exponents] = balanced((x.ndim === 0 ? x.view([1]) : x).movedim(dim, -1));
  return timesPowerOfTwo(runningProducts(z), exponents).movedim(-1, dim).reshape(x.shape).contiguous();
});
