// Draws the mel spectrogram of a WAV file, or of a sound of its own. Time runs to the right, and pitch upwards.

import { writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { encode } from "fast-png";
import * as sw from "stridewise";
import { hannWindow, rfftfreq, stft } from "stridewise/fft";
import { readWav } from "./wav.js";

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: { out: { type: "string", default: "spectrogram.png" }, backend: { type: "string", default: "wasm" } },
});
const [path] = positionals;
const [BANDS, MOST_COLUMNS, COLUMNS_AT_ONCE, DECIBELS, FRAME_SECONDS] = [320, 960, 16, 80, 0.046];
/** The red, the green and the blue, at even steps from quiet to loud. */
const COLOURS = [
  [8, 80, 196, 250, 255],
  [10, 24, 58, 146, 248],
  [36, 124, 100, 60, 200],
];
const DRONE_HERTZ = 220;

await sw.setBackend(flags.backend);

/** Four seconds of a steady drone, a rising whistle, and a plucked scale. */
async function compose() {
  const rate = 22050;
  const t = sw.arange(4 * rate).div(rate);
  const wave = (cycles) =>
    cycles
      .frac()
      .mul(2 * Math.PI)
      .sin();
  const sound = wave(t.mul(DRONE_HERTZ))
    .mul(0.3)
    .add(wave(t.exp2().mul(900)), { alpha: 0.03 });
  for (const [beat, semitones] of [0, 2, 4, 5, 7, 9, 11, 12].entries()) {
    const age = t.sub(beat / 2).relu();
    for (let harmonic = 1; harmonic <= 8; harmonic++) {
      const hertz = harmonic * 440 * 2 ** (semitones / 12);
      sound.addcmul_(wave(age.mul(hertz)), age.mul(-7 - harmonic).exp(), { value: 0.3 / harmonic });
    }
  }
  return { rate, channels: [await sound.data()] };
}

function fail(reason) {
  console.error(`Cannot draw ${path}: ${reason}`);
  process.exit(1);
}

const { rate, channels } = await (path ? readWav(path).catch((error) => fail(error.message)) : compose());
const [{ length }] = channels;
if (length === 0) fail("it has no samples.");

// A column of a long recording is the mean of several frames, so that frames always overlap and nothing is skipped.
const nFft = 2 ** Math.max(4, Math.round(Math.log2(FRAME_SECONDS * rate)));
const framesPerColumn = Math.ceil(length / (MOST_COLUMNS * (nFft / 2)));
const hopLength = Math.ceil(length / (MOST_COLUMNS * framesPerColumn));
const samplesPerColumn = framesPerColumn * hopLength;
const columns = Math.ceil(length / samplesPerColumn);

// Each band is a triangle over the bins, and their peaks are evenly spaced in mels. None is narrower than a bin.
const mels = sw.linspace(0, Math.log1p(rate / 2 / 700), BANDS + 2);
const edges = mels.expm1().mul(700).unsqueeze(1);
const [lows, peaks, highs] = [":-2", "1:-1", "2:"].map((part) => edges.slice(part));
const hertz = rfftfreq(nFft, { d: 1 / rate });
const slope = (end) =>
  hertz.sub(peaks).div(
    end
      .sub(peaks)
      .abs()
      .clamp(rate / nFft),
  );
const triangles = slope(lows).minimum(slope(highs).neg()).add(1).relu();
const filters = triangles.div(triangles.sum(1, { keepdim: true }));
const window = hannWindow(nFft);

/** The power in each band, for `count` columns from `first` on. Channels add up as powers, so they cannot cancel. */
function powerOf(first, count) {
  const start = first * samplesPerColumn - nFft / 2;
  const end = start + count * samplesPerColumn - hopLength + nFft;
  const samples = sw.stack(channels.map((channel) => sw.tensor(channel.subarray(Math.max(start, 0), end))));
  const padded = samples.nanToNum({ posinf: 0, neginf: 0 }).pad([Math.max(-start, 0), Math.max(end - length, 0)]);
  const power = stft(padded, nFft, { hopLength, window, center: false }).abs().square();
  return filters.mm(power.unflatten(-1, [count, framesPerColumn]).mean([0, -1]));
}

const began = performance.now();
const parts = [];
for (let first = 0; first < columns; first += COLUMNS_AT_ONCE) {
  parts.push(sw.scope(() => powerOf(first, Math.min(COLUMNS_AT_ONCE, columns - first))));
}
const power = sw.cat(parts, 1);
const levels = power.div(power.amax().clamp(1e-20)).log10().mul(10).flip(0);
const stops = sw.linspace(-DECIBELS, 0, COLOURS[0].length);
const pixels = sw.stack(
  COLOURS.map((values) => sw.interp(levels, stops, values)),
  -1,
);
const data = await pixels.round().astype("uint8").data();
const loudest = await peaks.flatten().take(power.sum(1).argmax()).itemAsync();
const milliseconds = performance.now() - began;

writeFileSync(flags.out, encode({ width: columns, height: BANDS, channels: 3, data }));
console.log(`Drew ${(length / rate).toFixed(1)} s at ${rate} Hz in ${milliseconds.toFixed(0)} ms, to ${flags.out}.`);
console.log(`The loudest band is around ${loudest.toFixed(0)} Hz.`);
if (!path && !(Math.abs(loudest - DRONE_HERTZ) < rate / nFft)) process.exitCode = 1;
await sw.closeBackend(flags.backend);
