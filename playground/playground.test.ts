// Uses the page in Chromium, as `npm run playground` serves it.

import { fileURLToPath } from "node:url";
import type { Page } from "playwright-core";
import { createServer, type ViteDevServer } from "vite";
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { describeWithBrowser } from "../test/browser/harness.js";

vi.setConfig({ testTimeout: 120_000, hookTimeout: 120_000 });
const CPU = "cpu in a worker";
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

/** The red, green and blue of some pixels in one row of the screen. */
const coloursAt = (page: Page, columns: number[], y = 95) =>
  page.evaluate(
    ({ columns, y }) => {
      const context = document.querySelector("canvas")?.getContext("2d") as CanvasRenderingContext2D;
      return columns.map((x) => [...context.getImageData(x, y, 1, 1).data.subarray(0, 3)]);
    },
    { columns, y },
  );

/** A PNG that is black where `paint`, which runs in the page, leaves it so. */
async function png(page: Page, width: number, height: number, paint: (context: CanvasRenderingContext2D) => void) {
  const url = await page.evaluate<string>(`{
    const canvas = Object.assign(document.createElement("canvas"), { width: ${width}, height: ${height} });
    canvas.getContext("2d").fillRect(0, 0, ${width}, ${height});
    (${paint})(canvas.getContext("2d"));
    canvas.toDataURL();
  }`);
  return { name: "picture.png", mimeType: "image/png", buffer: Buffer.from(url.split(",")[1], "base64") };
}

/** Black up to column 165, and from there on [52, 26, 0]. */
const stepPicture = (page: Page) =>
  png(page, 320, 180, (context) => {
    context.fillStyle = "rgb(52 26 0)";
    context.fillRect(165, 0, 320, 180);
  });

// A software GPU takes several times as long to put a page together as the CPU does.
describeWithBrowser("the playground", ["--disable-gpu-compositing"], (browser) => {
  let tab: Page | undefined;
  let visits = 0;

  /** Loads the page anew. A new tab costs more than most tests, so they share one, unless they `setUp` its globals. */
  async function visit(hash: string, setUp?: () => void) {
    const page = (setUp ? undefined : tab) ?? (await browser().newPage());
    const errors: string[] = [];
    page.on("pageerror", (error) => errors.push(error.message));
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    if (setUp) await page.addInitScript(setUp);
    else tab = page;
    // A demo plays until it is left.
    onTestFinished(async () => void (await (setUp ? page.close() : page.evaluate("location.hash = 'views'"))));
    await page.setViewportSize({ width: 480, height: 480 });
    await page.goto(`${server.resolvedUrls?.local[0]}?visit=${visits++}#views`);
    if (hash !== "views") {
      // The smallest size is the quickest, and the one in which `coloursAt` counts.
      await choose(page, "320×180");
      await page.evaluate(`location.hash = "${hash}"`);
    }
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
    const rules = await page
      .locator("#steps td + td")
      .evaluateAll((cells) => cells.map((cell) => getComputedStyle(cell).borderLeftWidth));
    expect(new Set(rules)).toEqual(new Set(["1px"]));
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
      ["sw.arange(6).flip(document.title = 0)", /only numbers.*cannot read document/],
      ["sw.arange(6).reshape([2 3])", /^Step 2: a comma is missing before 3 in \.reshape\(\[2 3\]\)$/],
      ["sw.arange(6).narrow(0,\n 1 2)", /a comma is missing before 2/],
      ["sw.arange(6).reshape([2, 3)", /a \] is missing in/],
      ["sw.arange(6).reshape(2, 3])", /a \[ is missing in/],
      ["sw.arange(6).slice('1:)", /a closing quote is missing/],
      ["sw.arange(6).reshape([2, 3]\n.flip(0)", /a \) is missing in \.reshape\(\[2, 3\]$/],
      ["sw.arange(6).reshape((2, 3))", /a list needs square brackets/],
      ["sw.arange(6).slice(::2)", /a range needs quotes/],
      ["sw.arange(6).diagonal(offset=1)", /an option must look like/],
      ["sw.arange(6).diagonal({ offset 1 })", /an option must look like/],
      ["sw.arange(6).diagonal({ offset: 1 dim1: 0 })", /a comma is missing before dim1/],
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

  it("marks where a chain fails, and shows nothing of an earlier one", async () => {
    const { page } = await visit("views");
    await page.fill("#chain", "sw.arange(6).flip(3)");
    expect(await texts(page, "#steps td:first-child")).toEqual(["sw.arange(6)", "Step 2 has an error."]);
    await page.fill("#chain", "arange(6)");
    expect([await texts(page, "#steps td"), await texts(page, ".cell")]).toEqual([["Step 1 has an error."], []]);
  });

  it("keeps a typed chain through a preset, another page and a reload", async () => {
    const { page } = await visit("views");
    const chain = "sw.arange(4) \n.unfold(0, +2, 5 /* #&% */)";
    await page.fill("#chain", chain);
    await page.click("#presets >> text=Broadcasting");
    await page.goBack();
    await expect.poll(() => page.inputValue("#chain"), PATIENTLY).toBe(chain);
    await page.click("nav >> text=Heat");
    await page.reload();
    await page.dispatchEvent("nav >> text=Views", "click");
    expect(await page.inputValue("#chain")).toBe(chain);
    expect(await texts(page, "#steps tr[aria-current] td")).toContain("[5, 1]");
  });

  async function visitBlur(setUp?: () => void) {
    const { page } = await visit("filter", setUp);
    await choose(page, "Blur");
    return page;
  }

  it("shows all of an upright picture, and averages its fine stripes", async () => {
    const page = await visitBlur();
    const stripes = await png(page, 1201, 2001, (context) => {
      context.fillStyle = "#fff";
      // Halving a picture is enough for stripes that are 2 pixels apart, but not for those that are 3 apart.
      for (let x = 0; x < 1201; x += 2) context.fillRect(x, 0, 1, 1200);
      for (let x = 0; x < 1201; x += 3) context.fillRect(x, 1200, 1, 801);
      context.fillStyle = "#f00";
      context.fillRect(0, 0, 1201, 300);
    });
    await page.setInputFiles("#picture", stripes);
    await expect.poll(() => coloursAt(page, [160], 5), PATIENTLY).toEqual([[255, 0, 0]]);
    await choose(page, "Edges");
    await framesOf(page, "wasm");
    const inside = Array.from({ length: 90 }, (_, i) => 115 + i);
    for (const y of [70, 150]) expect(Math.max(...(await coloursAt(page, inside, y)).flat())).toBeLessThanOrEqual(8);
  });

  it("reads an SVG, and runs none of its scripts", async () => {
    const page = await visitBlur();
    const svg = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 2 1" onload="top.document.title = 'run'">
      <rect width="1" height="1" fill="#08f"/></svg>`;
    await page.setInputFiles("#picture", { name: "a.svg", mimeType: "image/svg+xml", buffer: Buffer.from(svg) });
    await expect
      .poll(async () => (await coloursAt(page, [80, 240])).flat(), PATIENTLY)
      .toEqual([0, 136, 255, 255, 255, 255]);
    expect(await page.title()).toBe("stridewise playground");
  });

  it("shows the picture that was chosen last, though an earlier one is slower", async () => {
    const page = await visitBlur(() => {
      const decode = createImageBitmap;
      const gate = new Promise((open) => Object.assign(globalThis, { openGate: open }));
      globalThis.createImageBitmap = async (source: ImageBitmapSource) => {
        const bitmap = await decode(source);
        if (source instanceof File && source.name === "slow.png") await gate;
        return bitmap;
      };
    });
    await page.setInputFiles("#picture", { ...(await png(page, 16, 9, () => {})), name: "slow.png" });
    await page.setInputFiles("#picture", await stepPicture(page));
    await expect.poll(() => coloursAt(page, [200]), PATIENTLY).toEqual([[52, 26, 0]]);
    await page.evaluate("openGate()");
    await framesOf(page, "wasm");
    expect(await coloursAt(page, [200])).toEqual([[52, 26, 0]]);
  });

  it("heats the whole of a stroke that begins and ends between two frames", async () => {
    const { page } = await visit("heat");
    await page.uncheck("#burners");
    await framesOf(page, "wasm");
    const greens = await page.evaluate(async () => {
      const screen = document.querySelector("canvas") as HTMLCanvasElement;
      const { left, top, width, height } = screen.getBoundingClientRect();
      const clientY = top + 0.53 * height;
      for (const [type, x, buttons] of [
        ["down", 0.42, 1],
        ["move", 0.58, 1],
        ["up", 0.58, 0],
      ] as const) {
        const fields = { clientX: left + x * width, clientY, buttons, isPrimary: true, bubbles: true };
        screen.dispatchEvent(new PointerEvent(`pointer${type}`, fields));
      }
      for (let i = 0; i < 2; i++) await new Promise(requestAnimationFrame);
      const { data } = (screen.getContext("2d") as CanvasRenderingContext2D).getImageData(136, 95, 48, 1);
      return [...data.filter((_, i) => i % 4 === 1)];
    });
    // Only the hottest third of the palette has so much green.
    expect(Math.min(...greens)).toBeGreaterThan(120);
  });

  it("follows a stroke that leaves the plate and comes back", async () => {
    const { page } = await visit("heat");
    await page.uncheck("#burners");
    await page.hover("#screen");
    const { x, y, width, height } = (await page.locator("#screen").boundingBox()) ?? expect.unreachable();
    // The brightest that the middle of the way back ever gets, since the heat soon spreads.
    await page.evaluate(`globalThis.green = 0;
      new MutationObserver(() => {
        green = Math.max(green, document.querySelector("canvas").getContext("2d").getImageData(96, 135, 1, 1).data[1]);
      }).observe(document.querySelector("#timings"), { childList: true })`);
    await page.mouse.down();
    await page.mouse.move(x + 0.3 * width, y + 1.1 * height);
    await page.mouse.move(x + 0.3 * width, y + 0.4 * height);
    await page.mouse.up();
    await framesOf(page, "wasm");
    expect(await page.evaluate("green")).toBeGreaterThan(120);
  });

  it("computes on cpu away from the page's thread", async () => {
    const { page } = await visit("filter");
    await choose(page, CPU);
    await framesOf(page, CPU);
    // A frame that is computed on this thread ends in the task that began it, so the page cannot be painted meanwhile.
    const turns = await page.evaluate(async () => {
      const drawn = () =>
        new Promise((done) =>
          new MutationObserver(done).observe(document.querySelector("#timings") as Node, { childList: true }),
        );
      await drawn();
      let count = 0;
      const tick = () => requestAnimationFrame(() => [count++, tick()]);
      tick();
      await drawn();
      return count;
    });
    expect(turns).toBeGreaterThan(1);
  });

  it("filters a picture alike on every backend", async () => {
    const { page, errors } = await visit("filter");
    await page.setInputFiles("#picture", await stepPicture(page));
    // The red of columns 100, 164 and 200.
    const reds = { Edges: [0, 4 * 52, 0], Blur: [0, (6 * 52) / 13, 52], Mosaic: [0, 26, 31], Mirror: [52, 0, 52] };
    for (const [backend, mode] of [
      ["wasm", "compiled"],
      [CPU, "eager"],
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
    await expect.poll(() => page.textContent("#picture-error"), PATIENTLY).toContain("<b>x<b>.png is not a picture");
    await page.dispatchEvent("nav >> text=Spectrum", "click");
    await expect.poll(() => page.locator(".error:visible").count(), PATIENTLY).toBe(0);
    expect(errors).toEqual([]);
  });

  it("shows a picture's spectrum, and keeps the band that is chosen, on every backend", async () => {
    const { page, errors } = await visit("spectrum");
    // Two upright gratings over a grey, of 0.05 and 0.25 cycles a pixel.
    const gratings = await png(page, 160, 180, (context) => {
      for (let x = 0; x < 160; x++) {
        const grey = 120 + 60 * Math.cos((2 * Math.PI * x) / 20) + 30 * Math.cos((2 * Math.PI * x) / 4);
        context.fillStyle = `rgb(${grey} ${grey} ${grey})`;
        context.fillRect(x, 0, 1, 180);
      }
    });
    const greys = async () => (await coloursAt(page, [0, 2, 10])).map(([grey]) => Math.round(grey / 5) * 5);
    /** How the bins of the two gratings look, and one where the picture has nothing. Bin 0 is at [240, 90]. */
    const bins = async () =>
      (await coloursAt(page, [248, 280, 260], 90)).map(([red, , blue]) => (red > blue ? "lit" : blue ? "dim" : "dark"));
    await page.setInputFiles("#picture", gratings);
    await expect.poll(greys, PATIENTLY).toEqual([180, 170, 60]);
    expect(await bins()).toEqual(["lit", "dim", "dark"]);

    await page.fill("#low", "50");
    expect(await texts(page, "#band output")).toEqual(["0.177", "0.177"]);
    await page.fill("#high", "100");
    for (const backend of ["wasm", CPU, "webgpu"]) {
      await choose(page, backend);
      await framesOf(page, backend);
      expect([await greys(), await bins()], backend).toEqual([
        [150, 90, 90],
        ["dim", "lit", "dark"],
      ]);
    }
    expect(await page.textContent("#source")).toMatch(/^\/\*\*.*\nexport function bandPass\(/);
    expect(await page.textContent("#memory")).toContain(" 0 tensors");
    await page.setViewportSize({ width: 320, height: 640 });
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(320);
    expect(errors).toEqual([]);
  });

  it("runs wasm on threads, and carries the plate's heat from one backend to the next", async () => {
    const { page, errors } = await visit("heat");
    await choose(page, "640×360");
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
    for (const backend of ["webgpu", CPU, "wasm"]) {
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
