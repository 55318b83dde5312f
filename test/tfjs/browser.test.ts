import { expect, it } from "vitest";
import { describeInChromium } from "../browser/harness.js";

describeInChromium("stridewise/tfjs and stridewise/interop in a browser", (openPage) => {
  it("bundle with no configuration, and take a canvas through TensorFlow.js and back", async () => {
    const main = `import * as sw from "stridewise";
      import * as tf from "@tensorflow/tfjs-core";
      import { fromImageData, toImageData } from "stridewise/interop";
      import { fromTfjs, tfjsWebgpu, toTfjs } from "stridewise/tfjs";
      globalThis.invert = async () => {
        sw.registerBackend(tfjsWebgpu);
        await sw.setBackend("tfjs-webgpu");
        await tf.setBackend("webgpu");
        const canvas = new OffscreenCanvas(1, 1).getContext("2d");
        canvas.fillStyle = "rgb(10 20 30)";
        canvas.fillRect(0, 0, 1, 1);
        const colours = fromImageData(canvas.getImageData(0, 0, 1, 1), { dtype: "float32" }).narrow(2, 0, 3);
        const inverted = await fromTfjs(tf.sub(255, await toTfjs(colours.mul(2))));
        canvas.putImageData(await toImageData(inverted), 0, 0);
        return [...canvas.getImageData(0, 0, 1, 1).data];
      };`;
    const { page, errors } = await openPage({ scripts: { main } });
    expect(await page.evaluate("invert()")).toEqual([235, 215, 195, 255]);
    expect(errors).toEqual([]);
  });
});
