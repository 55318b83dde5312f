// Declares the Fourier transforms. They differ only in their kind, their direction and the dims that they take by default.

import { complexTypeOf } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import type { Call } from "../ops/framework/call.js";
import type { Implementation } from "../ops/framework/methods.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import type { Dims } from "../ops/framework/types.js";
import { countOf, resolveDims, resolveRealDim, upTo } from "../views/shape.js";
import type { Kind } from "./kinds.js";
import { anyLength, anyNorm, inPrecision, lastDim, precisionOf, scaleFor } from "./operands.js";
import { transformed } from "./spectra.js";
import type { Norm } from "./types.js";

/** What tells one transform from another along the same dims. */
interface Form {
  readonly kind: Kind;
  readonly inverse: boolean;
}

const signalOf = ({ kind }: Form): arg.Parser<Tensor> => (kind === "toHalf" ? arg.tensor : arg.anyTensor);

/** The whole spectrum of a real signal takes a few copies after the transform, which fusion joins. */
const isMirrored = ({ kind }: Form, x: Tensor): boolean => kind === "complex" && !x.isComplex();

/** `sizes` has the signal's length along each of `dims`, or −1 or nothing for the length that `x` implies. */
function compute(call: Call, form: Form, x: Tensor, dims: number[], sizes: readonly number[], norm: Norm): Tensor {
  const lengths = dims.map((dim, i) => {
    const isHalved = form.kind === "fromHalf" && i === dims.length - 1;
    const implied = isHalved ? 2 * (x.size(dim) - 1) : x.size(dim);
    const length = sizes[i] > 0 ? sizes[i] : implied;
    if (length > 0) return length;
    return call.refuse(`dim ${dim} of shape ${show(x.shape)} gives a signal of length 0; give a length of at least 1`);
  });
  const scale = scaleFor(norm, form.inverse, countOf(lengths));
  return transformed(inPrecision(x), { ...form, dims, lengths, scale });
}

/** A transform along one dim. */
export function alongOneDim(name: string, form: Form): Implementation {
  return operation({
    name,
    positional: { x: signalOf(form), dim: lastDim },
    options: { n: anyLength, norm: anyNorm },
    repeatable: true,
    fuse: ({ x }) => isMirrored(form, x),
    run: ({ x, dim, n = -1, norm }, call) => compute(call, form, x, [resolveRealDim(call.op, dim, x.shape)], [n], norm),
  });
}

const anyLengths: arg.Parser<readonly number[] | undefined> = arg.optional(
  arg.parser(
    "an array of whole numbers, each at least 1 or else -1",
    (value) => Array.isArray(value) && Array.from(value).every((n) => Number.isInteger(n) && (n > 0 || n === -1)),
  ),
);

/** The dims that `given` names, or else the last `count`. */
function dimsOf(call: Call, x: Tensor, given: Dims | undefined, count: number): number[] {
  const named = given === undefined ? upTo(count).map((i) => i - count) : [given].flat();
  if (named.length <= x.ndim) return resolveDims(call.op, named, x.shape);
  return call.refuse(`cannot transform ${named.length} dims of shape ${show(x.shape)}; give a tensor with as many`);
}

/** A transform along several dims: by default the last `usualCount`, or one for each length in `s`, or all. */
export function alongDims(name: string, form: Form, usualCount?: number): Implementation {
  return operation({
    name,
    positional: { x: signalOf(form), dim: arg.optional(arg.dims) },
    options: { s: anyLengths, norm: anyNorm },
    repeatable: true,
    fuse: ({ x }) => isMirrored(form, x),
    run({ x, dim, s, norm }, call) {
      const dims = dimsOf(call, x, dim, usualCount ?? s?.length ?? x.ndim);
      if (s && s.length !== dims.length) {
        call.refuse(`s is ${show(s)}, but the dims are ${show(dims)}; give one length for each dim`);
      }
      if (dims.length > 0) return compute(call, form, x, dims, s ?? [], norm);
      if (form.kind !== "complex") call.refuse("a half spectrum needs a dim to halve; give at least one dim");
      return x.astype(complexTypeOf(precisionOf(x))).clone();
    },
  });
}
