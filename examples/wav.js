// Reads a WAV file, for spectrogram.js.

import { AudioSampleSink, FilePathSource, Input, WAVE } from "mediabunny";

/** The sample rate of the WAV file at `path`, and the samples of each of its channels, from −1 to 1. */
export async function readWav(path) {
  const input = new Input({ source: new FilePathSource(path), formats: [WAVE] });
  try {
    const track = await input.getPrimaryAudioTrack();
    const rate = await track.getSampleRate();
    const length = Math.round((await track.computeDuration()) * rate);
    const channels = Array.from({ length: await track.getNumberOfChannels() }, () => new Float32Array(length));
    let start = 0;
    for await (const block of new AudioSampleSink(track).samples()) {
      for (const [planeIndex, channel] of channels.entries()) {
        block.copyTo(channel.subarray(start), { planeIndex, format: "f32-planar" });
      }
      start += block.numberOfFrames;
      block.close();
    }
    return { rate, channels };
  } finally {
    input.dispose();
  }
}
