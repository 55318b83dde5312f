import { expect, it } from "vitest";
import { describeInChromium, ISOLATED } from "../browser/harness.js";

describeInChromium("stridewise/io in a browser", (openPage) => {
  it("bundles with no configuration, works with no other import, and reads shared memory", async () => {
    const main = `import * as io from "stridewise/io";
      globalThis.roundTrip = async () => {
        const header = new TextEncoder().encode('{"x":{"dtype":"U8","shape":[2],"data_offsets":[0,2]}}');
        const file = new Uint8Array(new SharedArrayBuffer(header.length + 10));
        file.set([header.length, 0, 0, 0, 0, 0, 0, 0, ...header, 3, 4]);
        const { x } = await io.readNpz(await io.writeNpz(await io.readSafetensors(file), { compress: true }));
        return [x.mul(2).toArray(), "load" in io];
      };`;
    const { page, errors } = await openPage({ headers: ISOLATED, scripts: { main } });
    expect(await page.evaluate("roundTrip()")).toEqual([[6, 8], false]);
    expect(errors).toEqual([]);
  });
});
