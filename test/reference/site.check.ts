// The reference as a reader meets it. `.ci/docs` runs this after `npm run docs`.

import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import type { Page } from "playwright-core";
import { expect, it } from "vitest";
import { describeInChromium } from "../browser/harness.js";

const GUIDE = "documents/Plugins.html";
const TENSOR = "classes/stridewise.Tensor.html";

it("links the plugin guide and the pages about backends to each other", () => {
  const pages = [
    GUIDE,
    "interfaces/stridewise_plugin.Backend.html",
    "interfaces/stridewise_plugin.BackendPlugin.html",
    "functions/stridewise_testing.backendTests.html",
  ];
  for (const page of pages) {
    const html = readFileSync(`site/${page}`, "utf8");
    for (const other of pages) if (other !== page) expect(html, page).toContain(other.split("/")[1]);
  }
});

it("links each name in the list of operations to its own entry's page", () => {
  const html = readFileSync("site/documents/Operations.html", "utf8");
  for (const page of ["stridewise.cumsum", "stridewise_linalg.solve"]) expect(html).toContain(`functions/${page}.html`);
});

describeInChromium("the search", (openPage) => {
  async function openSearch() {
    const { page, errors } = await openPage({ scripts: { main: "" } });
    await page.goto(pathToFileURL("site/classes/stridewise.Generator.html").href);
    await page.click("#tsd-search-trigger");
    return { page, errors };
  }

  async function linksFor(page: Page, query: string) {
    await page.fill("#tsd-search-input", query);
    const links = await page.locator("#tsd-search-results a").all();
    return Promise.all(links.map(async (link) => (await link.getAttribute("href"))?.replace("../", "")));
  }

  it("finds methods, functions and parts of the manual", async () => {
    const { page, errors } = await openSearch();
    expect((await linksFor(page, "Tensor.cumsum"))[0]).toBe(`${TENSOR}#cumsum`);
    expect((await linksFor(page, "sw.cumsum()"))[0]).toBe("functions/stridewise.cumsum.html");
    expect((await linksFor(page, "np.cumsum"))[0]).toBe("functions/stridewise.cumsum.html");
    expect((await linksFor(page, "x.cumsum"))[0]).toBe(`${TENSOR}#cumsum`);
    expect((await linksFor(page, "linalg.solve"))[0]).toBe("functions/stridewise_linalg.solve.html");
    expect((await linksFor(page, "kronecker product"))[0]).toBe("functions/stridewise.kron.html");
    expect((await linksFor(page, "write a backend"))[0]).toBe(`${GUIDE}#a-backend`);
    expect(await linksFor(page, "<b>no:such thing")).toEqual([]);
    expect(await page.textContent("#tsd-search-status")).toContain("<b>no:such thing");
    // From a file, Chromium refuses TypeDoc's icons.svg, which TypeDoc then replaces with a script.
    expect(errors.filter((error) => !error.includes("icons.svg"))).toEqual([]);
  });

  it("closes over a result on the same page, chosen by a click or by keys", async () => {
    const { page } = await openSearch();
    const ways = {
      getState: () => page.click("#tsd-search-results a"),
      setState: () => page.keyboard.press("Enter"),
      manualSeed: () => page.keyboard.press("ArrowDown").then(() => page.keyboard.press("Enter")),
    };
    for (const [method, choose] of Object.entries(ways)) {
      await linksFor(page, `Generator.${method}`);
      await choose();
      await page.locator("#tsd-search").waitFor({ state: "hidden" });
      expect(page.url()).toContain(`Generator.html#${method.toLowerCase()}`);
      await page.click("#tsd-search-trigger");
    }
  });
});
