// The short-time Fourier transform and its inverse.

import type { ComplexDType, DType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import { ones, viewAsReal } from "../index.js";
import type { Call } from "../ops/framework/call.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import type { Chosen } from "../ops/framework/types.js";
import { assured } from "../ops/lowering/operands.js";
import { framed, overlapAdd } from "./frames.js";
import { binsOf } from "./kinds.js";
import { anyFlag, anyLength, inPrecision, onBothParts, precisionOf, scaleFor } from "./operands.js";
import { transformed } from "./spectra.js";
import type { ComplexResult, RealResult } from "./types.js";

/**
 * The options that {@link stft} and {@link istft} share. Give both the same.
 * @category Options
 */
export interface FrameOptions<W extends DType = DType> {
  /** The samples from one frame to the next; `⌊nFft/4⌋` by default. */
  readonly hopLength?: number | undefined;
  /** The window's length; `nFft` by default. A shorter window lies in the middle of the frame, between zeros. */
  readonly winLength?: number | undefined;
  /** A vector of `winLength` that multiplies each frame, such as {@link hannWindow}; ones by default. */
  readonly window?: Tensor<W> | undefined;
  /** Whether frame `t` is centred on sample `t·hopLength`, as by default, rather than starting there. */
  readonly center?: boolean | undefined;
  /** Whether the spectrum is divided by `√nFft`; false by default. */
  readonly normalized?: boolean | undefined;
  /** Whether the spectrum has only the `⌊nFft/2⌋ + 1` bins of {@link rfft}, as a real signal's has by default. */
  readonly onesided?: boolean | undefined;
}

/**
 * The options of {@link stft}.
 * @category Options
 */
export interface StftOptions<W extends DType = DType, C extends boolean = boolean> extends FrameOptions<W> {
  /** How the signal goes on past its ends if it is centred, as for `pad`; `"reflect"` by default. */
  readonly padMode?: "constant" | "reflect" | "replicate" | "circular" | undefined;
  /** Whether the window of frame `t`, and not the frame, starts at sample `t·hopLength`. It needs `center: false`. */
  readonly alignToWindow?: boolean | undefined;
  /** True by default. False gives the real and imaginary parts as one more dim, at the end. */
  readonly returnComplex?: C | undefined;
}

/**
 * The options of {@link istft}.
 * @category Options
 */
export interface IstftOptions<W extends DType = DType, C extends boolean = boolean> extends FrameOptions<W> {
  /** The length of the result, which is cut or padded with zeros. Without it, the samples after the last hop are lost. */
  readonly length?: number | undefined;
  /** Whether the signal is complex; false by default. */
  readonly returnComplex?: C | undefined;
}

const FRAME_OPTIONS = {
  hopLength: anyLength,
  winLength: anyLength,
  window: arg.optional(arg.anyTensor),
  center: arg.optional(arg.flag, true),
  normalized: arg.optional(arg.flag, false),
  onesided: anyFlag,
};

interface Framing {
  /** The input, in the precision that it shares with the window. */
  readonly x: Tensor;
  readonly hop: number;
  /** The window with its zeros, so of `nFft` samples. There is none if it is all ones. */
  readonly taper: Tensor | undefined;
  /** How many zeros lie before and after the window. */
  readonly margins: readonly [number, number];
}

function framingOf(args: arg.Parsed<typeof FRAME_OPTIONS> & { x: Tensor; nFft: number }, call: Call): Framing {
  const { x, nFft, hopLength: hop = Math.floor(nFft / 4), winLength = nFft, window } = args;
  if (hop === 0) call.refuse(`the default hopLength is 0 for an nFft of ${nFft}; give a hopLength`);
  if (winLength > nFft) call.refuse(`a winLength of ${winLength} does not fit a frame; give at most nFft, ${nFft}`);
  if (window && (window.ndim !== 1 || window.numel !== winLength)) {
    call.refuse(`window has shape ${show(window.shape)}; give a vector of ${winLength}, or its length as winLength`);
  }
  const precision = window ? precisionOf(x, window) : precisionOf(x);
  const before = Math.floor((nFft - winLength) / 2);
  const margins = [before, nFft - winLength - before] as const;
  let taper = window && inPrecision(window, precision);
  if (winLength < nFft) taper = (taper ?? ones([winLength], { dtype: precision })).pad(margins);
  return { x: inPrecision(x, precision), hop, taper, margins };
}

/**
 * The short-time Fourier transform: the spectrum of each frame of `nFft` samples along the last dim. `[…, samples]` gives
 * a complex `[…, bins, frames]`. By default there are `⌊nFft/2⌋ + 1` bins, and a frame for every `hopLength` samples.
 *
 * @example
 * ```ts
 * import { hannWindow, stft } from "stridewise/fft";
 *
 * const tone = sw.arange(16000).mul((2 * Math.PI * 1000) / 16000).sin();
 * const power = stft(tone, 400, { hopLength: 160, window: hannWindow(400) }).abs().square();
 * console.log(power.shape, power.select(1, 50).argmax().item()); // [201, 101] 25: the bins are 40 Hz apart
 * ```
 * @throws {@link TensorError} if the signal is too short for a frame or for its padding, the window does not fit, or
 * `onesided` is asked of a complex signal or window.
 * @category Spectrograms
 */
export const stft: <D extends DType, W extends DType = "float32", C extends boolean = true>(
  x: Tensor<D>,
  nFft: number,
  options?: StftOptions<W, C>,
) => Tensor<Chosen<C extends true ? ComplexResult<D, W> : RealResult<D, W>>> = operation({
  name: "stft",
  positional: { x: arg.anyTensor, nFft: arg.atLeast(1) },
  options: {
    ...FRAME_OPTIONS,
    padMode: arg.optional(arg.oneOf("constant", "reflect", "replicate", "circular"), "reflect"),
    alignToWindow: arg.optional(arg.flag, false),
    returnComplex: arg.optional(arg.flag, true),
  },
  repeatable: true,
  run(args, call) {
    const { nFft, center, padMode, alignToWindow, normalized, returnComplex } = args;
    const { x, hop, taper, margins } = framingOf(args, call);
    const isComplex = x.isComplex() || taper?.isComplex() === true;
    const { onesided = !isComplex } = args;
    if (onesided && isComplex) call.refuse("a complex signal or window has no half spectrum; leave out onesided");
    if (center && alignToWindow) call.refuse("centred frames cannot be aligned to the window; give center: false");
    if (x.ndim === 0) call.refuse("a tensor of shape [] is not a signal; give [..., samples]");

    const reach = Math.floor(nFft / 2);
    const padding = center ? [reach, reach] : alignToWindow ? margins : [0, 0];
    const mode = center ? padMode : "constant";
    const forPadding = { constant: 0, replicate: 1, circular: reach, reflect: reach + 1 }[mode];
    const least = Math.max(forPadding, nFft - padding[0] - padding[1]);
    if (x.size(-1) < least) {
      call.refuse(`x has shape ${show(x.shape)}; give at least ${least} samples along its last dim, or a smaller nFft`);
    }

    const frames = onBothParts(x, (real) => framed(padding[1] > 0 ? real.pad(padding, { mode }) : real, nFft, hop));
    const spectra = transformed(taper ? frames.mul(taper) : frames, {
      kind: onesided ? "toHalf" : "complex",
      dims: [x.ndim],
      lengths: [nFft],
      inverse: false,
      scale: scaleFor(normalized ? "ortho" : "backward", false, nFft),
    }).transpose(-2, -1);
    return returnComplex ? spectra : viewAsReal(spectra);
  },
});

/** Where the squared windows add up to no more than this, the signal counts as lost. It is PyTorch's limit. */
const LEAST_ENVELOPE = 1e-11;

/**
 * The inverse of {@link stft}: the signal whose transform is nearest to `x`, by overlap-add. A complex
 * `[…, bins, frames]` gives `[…, samples]`.
 *
 * @example
 * ```ts
 * import { hannWindow, istft, stft } from "stridewise/fft";
 *
 * const [signal, window] = [sw.randn([1000]), hannWindow(64)];
 * const again = istft(stft(signal, 64, { window }), 64, { window, length: 1000 });
 * console.log(again.sub(signal).abs().amax().lt(1e-5).item()); // true
 * ```
 * @throws {@link TensorError} if `x` is real, or has not the bins of `nFft`, or if some sample lies where every window
 * is 0. On an asynchronous backend, that last fault rejects the next read.
 * @category Spectrograms
 */
export const istft: <D extends ComplexDType, W extends DType = "float32", C extends boolean = false>(
  x: Tensor<D>,
  nFft: number,
  options?: IstftOptions<W, C>,
) => Tensor<Chosen<C extends true ? ComplexResult<D, W> : RealResult<D, W>>> = operation({
  name: "istft",
  positional: { x: arg.anyTensor, nFft: arg.atLeast(1) },
  options: { ...FRAME_OPTIONS, length: anyLength, returnComplex: arg.optional(arg.flag, false) },
  repeatable: true,
  run(args, call) {
    const { nFft, winLength = nFft, center, normalized, returnComplex } = args;
    const { x, hop, taper } = framingOf(args, call);
    if (!x.isComplex() || x.ndim < 2 || x.size(-1) === 0) {
      call.refuse(
        `x is ${args.x.summary}; give a complex [..., bins, frames] with at least one frame, as stft returns`,
      );
    }
    const [bins, count] = x.shape.slice(-2);
    const { onesided = bins !== nFft } = args;
    const wanted = onesided ? binsOf(nFft) : nFft;
    if (bins !== wanted) call.refuse(`x has shape ${show(x.shape)}; for an nFft of ${nFft}, give ${wanted} bins`);
    if (hop > winLength) call.refuse(`a hopLength of ${hop} leaves gaps; give at most winLength, ${winLength}`);
    if (onesided && returnComplex) call.refuse("a half spectrum stands for a real signal; leave out returnComplex");
    if (taper?.isComplex() && !returnComplex) call.refuse("a complex window gives a complex signal; set returnComplex");

    const frames = transformed(x.transpose(-2, -1), {
      kind: returnComplex ? "complex" : "fromHalf",
      dims: [x.ndim - 1],
      lengths: [nFft],
      inverse: true,
      scale: scaleFor(normalized ? "ortho" : "backward", true, nFft),
    });
    const start = center ? Math.floor(nFft / 2) : 0;
    const reached = (count - 1) * hop + nFft - start;
    const { length = reached - start } = args;
    const added = (each: Tensor): Tensor =>
      onBothParts(each, (real) => overlapAdd(real, hop).narrow(-1, start, Math.min(length, reached)));

    const weights = taper?.square() ?? ones([nFft], { dtype: precisionOf(x) });
    const envelope = added(weights.expand([count, nFft]));
    const lost = "some samples lie where every window is 0; use a smaller hopLength, or center: true";
    const divisor = assured(call, envelope, envelope.abs().gt(LEAST_ENVELOPE), lost);
    const signal = added(taper ? frames.mul(taper) : frames).div(divisor);
    return length > reached ? signal.pad([0, length - reached]) : signal;
  },
});
