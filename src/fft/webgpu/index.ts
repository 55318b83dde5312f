// The Fourier transform's engine on `webgpu`.

import type { GpuSteps } from "../../extend/webgpu.js";
import type { Engine } from "../engine.js";
import { jobOf } from "./ends.js";
import { isSmooth, paddedLength } from "./lengths.js";
import { transformLong } from "./long.js";
import { transformShort } from "./short.js";
import { capacityOf } from "./workgroup.js";

export const GPU_ENGINE: Engine<GpuSteps> = {
  inPlace: true,
  run(rows, gpu) {
    const job = jobOf(rows, gpu);
    const length = isSmooth(job.size) ? job.size : paddedLength(job.size);
    if (length <= capacityOf(gpu)) transformShort(gpu, job, length);
    else transformLong(gpu, job, length);
  },
};
