// Uses the page in Chromium, as `npm run playground` serves it.

import { fileURLToPath } from "node:url";
import type { Page } from "playwright-core";
import { createServer, type ViteDevServer } from "vite";
import { afterAll, beforeAll, expect, it, vi } from "vitest";
import { describeInChromium } from "../test/browser/harness.js";

vi.setConfig({ testTimeout: 120_000, hookTimeout: 120_000 });
const PATIENTLY = { timeout: 30_000 };

let server: ViteDevServer;
beforeAll(async () => {
  const root = fileURLToPath(new URL(".", import.meta.url));
  server = await (await createServer({ root, server: { host: "127.0.0.1", port: 0, watch: null } })).listen();
});
afterAll(() => server.close());

const texts = (page: Page, selector: string) => page.locator(selector).allTextContents();
// A real click waits for several frames, which are slow on the cpu and on a software GPU.
const choose = (page: Page, value: string) => page.dispatchEvent(`.choice label:has([value="${value}"])`, "click");

/** Waits until the frames are of `way`, and then for one that began after this call. */
async function framesOf(page: Page, way: string) {
  await page.locator("#timings tr[aria-current]", { hasText: way }).waitFor();
  await page.evaluate(async () => {
    for (let i = 0; i < 2; i++) {
      await new Promise((drawn) => {
        new MutationObserver(drawn).observe(document.querySelector("#timings") as Node, { childList: true });
      });
    }
  });
}

/** The red, green and blue of some pixels in the screen's middle row. */
const coloursAt = (page: Page, columns: number[]) =>
  page.evaluate((columns) => {
    const context = document.querySelector("canvas")?.getContext("2d") as CanvasRenderingContext2D;
    return columns.map((x) => [...context.getImageData(x, 95, 1, 1).data.subarray(0, 3)]);
  }, columns);

/** A PNG that is black up to column 165, and from there on [52, 26, 0]. */
async function stepPicture(page: Page) {
  const url = await page.evaluate(() => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 320, height: 180 });
    const context = canvas.getContext("2d") as CanvasRenderingContext2D;
    context.fillRect(0, 0, 320, 180);
    context.fillStyle = "rgb(52 26 0)";
    context.fillRect(165, 0, 320, 180);
    return canvas.toDataURL();
  });
  return { name: "step.png", mimeType: "image/png", buffer: Buffer.from(url.split(",")[1], "base64") };
}

describeInChromium("the playground", (openPage) => {
  async function visit(hash: string, setUp?: () => void) {
    const { page, errors } = await openPage({ scripts: { main: "" } });
    await page.setViewportSize({ width: 480, height: 480 });
    if (setUp) await page.addInitScript(setUp);
    await page.goto(`${server.resolvedUrls?.local[0]}#${hash}`);
    return { page, errors };
  }

  it("shows the elements that a chain of views covers", async () => {
    const { page, errors } = await visit("views");
    await page.fill("#chain", "sw.arange(12).reshape([3, 4])\n.slice('1:', '::-2').T");
    expect(await texts(page, "#steps tr[aria-current] td")).toEqual([".T", "[2, 2]", "[-2, 4]", "7", "shared"]);
    expect(await texts(page, "#storage .covered")).toEqual(["5", "7", "9", "11"]);
    expect(await texts(page, "#view .cell")).toEqual(["7", "11", "5", "9"]);
    await page.locator("#view .cell").last().hover();
    expect(await page.textContent("#address")).toBe("Cell [1, 1] is element 7 − 1·2 + 1·4 = 9.");
    expect(await texts(page, "#storage .pointed")).toEqual(["9"]);

    await page.click("#calls >> text=contiguous");
    expect(await texts(page, "#steps tr[aria-current] td")).toContain("a copy");
    expect(await texts(page, "#storage .cell")).toEqual(["7", "11", "5", "9"]);
    await page.click("#steps >> text=reshape");
    expect(await page.textContent("#coverage")).toBe("The view covers 12 of 12 elements.");

    await page.fill("#chain", "sw.arange(4).unfold(0, 3, 1)");
    expect(await texts(page, '#storage [data-times="2"]')).toEqual(["1", "2"]);
    await page.fill("#chain", "sw.arange(4).reshape([2, 2]).diagonal({ offset: 1 }).select(0, 0)");
    expect(await texts(page, "#view .cell")).toEqual(["1"]);
    await page.fill("#chain", "sw.arange(0).expand([1000000000, 0])");
    expect(await page.textContent("#address")).toBe("It has no cells.");
    expect(errors).toEqual([]);
  });

  it("keeps a crop's rows, and all the columns of the steps, on a phone", async () => {
    const { page } = await visit("views");
    await page.setViewportSize({ width: 360, height: 640 });
    const lefts = await page
      .locator("#storage .cell")
      .evaluateAll((cells) => cells.map((cell) => cell.getBoundingClientRect().x));
    expect(new Set(lefts).size).toBe(10);
    const hidden = await page.locator("section:has(#steps)").evaluate((part) => part.scrollWidth - part.clientWidth);
    expect(hidden).toBe(0);
  });

  it("offers only presets and calls that work", async () => {
    const { page } = await visit("views");
    const failures = await page.evaluate(() => {
      const buttons = (id: string) => [...document.querySelectorAll<HTMLElement>(`#${id} button`)];
      return [...buttons("presets"), ...buttons("calls")].flatMap((button) => {
        buttons("presets")[0].click();
        button.click();
        return document.querySelector("#chain-error")?.textContent || [];
      });
    });
    expect(failures).toEqual([]);
  });

  it("says what is wrong with a chain, and keeps its text as text", async () => {
    const { page, errors } = await visit("views");
    for (const [chain, message] of [
      ["sw.arange(6).reshape([4, 2])", /^Step 2: \[reshape\]/],
      ["sw.arange(6).flip(0).dispose()", /^Step 3: dispose is not one of the calls/],
      ["sw.arange(6).flip", /write it like \.flip\(-1\)/],
      ["sw.arange(6).flip(document.title = 0)", /invalid character 'd'/],
      ["sw.arange(6).expand([100000000, 6])", /draws at most 1024/],
      ["sw.arange(1000000000)", /at most 1024/],
      ["sw.arange(6) <b>bold</b>", /found <b>bold<\/b>$/],
      ['sw.arange(6).flip(0 /* <b>bold</b> */).slice("<b>bold</b>")', /^Step 3: .*<b>bold<\/b>/],
    ] as const) {
      await page.fill("#chain", chain);
      expect(await page.textContent("#chain-error")).toMatch(message);
      expect(await page.locator("b").count()).toBe(0);
    }
    expect(await page.title()).toBe("stridewise playground");
    expect(errors).toEqual([]);
  });

  it("filters a picture alike on every backend", async () => {
    const { page, errors } = await visit("filter");
    await choose(page, "320×180");
    await page.setInputFiles("#picture", await stepPicture(page));
    // The red of columns 100, 164 and 200.
    const reds = { Edges: [0, 4 * 52, 0], Blur: [0, (6 * 52) / 13, 52], Mosaic: [0, 26, 31], Mirror: [52, 0, 52] };
    for (const [backend, mode] of [
      ["wasm", "compiled"],
      ["cpu", "eager"],
      ["webgpu", "compiled"],
    ]) {
      await page.setChecked("#compile", mode === "compiled");
      await choose(page, backend);
      for (const [filter, expected] of Object.entries(reds)) {
        await choose(page, filter);
        await framesOf(page, `${backend}, ${mode}`);
        const colours = await coloursAt(page, [100, 164, 200]);
        expect(colours, `${filter} on ${backend}, ${mode}`).toEqual(
          expected.map((red) => [red, Math.round(red / 2), 0]),
        );
        expect(await page.textContent("#source")).toContain(`function ${filter.toLowerCase()}(`);
      }
    }
    expect(Number(await page.textContent("#frame-time"))).toBeGreaterThan(0);
    expect(await page.textContent("#memory")).toContain(" 0 tensors");

    await page.setInputFiles("#picture", { name: "<b>x<b>.png", mimeType: "image/png", buffer: Buffer.from("text") });
    await expect.poll(() => page.textContent("#live-error"), PATIENTLY).toContain("<b>x<b>.png is not a picture");
    expect(errors).toEqual([]);
  });

  it("runs wasm on threads, and carries the plate's heat from one backend to the next", async () => {
    const { page, errors } = await visit("heat");
    await expect.poll(() => page.workers().length, PATIENTLY).toBeGreaterThan(0);
    await choose(page, "320×180");
    await page.uncheck("#burners");
    await framesOf(page, "wasm");
    const temperature = async () => Number(await page.textContent("#temperature"));
    const cold = await temperature();

    await page.hover("#screen");
    await page.mouse.down();
    await framesOf(page, "wasm");
    await page.mouse.up();
    await framesOf(page, "wasm");
    const warm = await temperature();
    expect(warm).toBeGreaterThan(cold);

    const middle = Array.from({ length: 20 }, (_, i) => 150 + i);
    const before = await coloursAt(page, middle);
    for (const backend of ["webgpu", "cpu", "wasm"]) {
      await choose(page, backend);
      await framesOf(page, backend);
      expect(Math.abs((await temperature()) - warm)).toBeLessThan(1.5e-4);
    }
    expect(await coloursAt(page, middle)).not.toEqual(before);
    expect(await page.locator("#timings tr").count()).toBe(3);
    expect(await page.textContent("#memory")).toContain(" 3 tensors");
    expect(errors).toEqual([]);
  });

  it("says why a backend cannot start, and plays on", async () => {
    const { page } = await visit("heat", () => void Reflect.deleteProperty(Navigator.prototype, "gpu"));
    await choose(page, "webgpu");
    await expect.poll(() => page.textContent("#live-error"), PATIENTLY).toMatch(/webgpu/i);
    await framesOf(page, "wasm");
    expect(await page.isChecked('[value="wasm"]')).toBe(true);
  });
});
