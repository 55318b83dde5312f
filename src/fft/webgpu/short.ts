// Rows that fit in workgroup memory take one dispatch, which loads and stores each cell once.

import type { GpuSteps } from "../../extend/webgpu.js";
import { chirpedReader, chirpedWriter, filtering } from "./bluestein.js";
import type { Job } from "./ends.js";
import { bindingsOf } from "./ends.js";
import { dispatchOver, forEachCell, tileFor } from "./workgroup.js";

/** Runs `job` in rows of `length`, which is its own size or that of Bluestein's convolution. */
export function transformShort(gpu: GpuSteps, job: Job, length: number): void {
  const { rows, size } = job;
  const filter = length > size ? filtering(gpu, size) : undefined;
  const reader = filter ? chirpedReader(gpu, job.reader, size) : job.reader;
  const writer = filter ? chirpedWriter(gpu, job.writer, size) : job.writer;
  const tile = tileFor(gpu, rows, length, reader.isAcross || writer.isAcross);
  // After the convolution's second transform, the bins are in order again.
  const bin = (k: string): string => `cells[banked(slot * LENGTH + ${filter ? k : `place_of(${k})`})]`;

  const load = /* wgsl */ `
    let row = first_slot + slot;
    let i = t;
    var value = vec2f();
    { ${reader.code} }
    cells[banked(slot * LENGTH + t)] = value;`;
  const multiply = /* wgsl */ `
    let k = t;
    let place = banked(slot * LENGTH + place_of(k));
    var value = cells[place];
    ${filter?.code}
    cells[place] = value;`;
  const store = /* wgsl */ `
    let row = first_slot + slot;
    let k = t;
    var value = ${bin("k")};
    ${writer.needsMirror ? `let minus_k = select(size - k, 0, k == 0 || k > size); var mirror = ${bin("minus_k")};` : ""}
    { ${writer.code} }`;
  // The storage barrier is for a target that is also the source.
  const body = /* wgsl */ `
    ${forEachCell(reader.isAcross, load)}
    workgroupBarrier();
    storageBarrier();
    ${tile.scrambling}
    ${filter ? `${forEachCell(false, multiply)} workgroupBarrier(); ${tile.unscrambling}` : ""}
    ${forEachCell(writer.isAcross, store)}`;
  dispatchOver(gpu, tile, rows, { code: body, ...bindingsOf(reader, writer, filter ?? {}) });
}
