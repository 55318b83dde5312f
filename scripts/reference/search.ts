// The search index. TypeDoc's own knows bare names alone, so it finds neither "Tensor.cumsum" nor a part of the manual.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { DeclarationReflection, DocumentReflection, PageHeading, Reflection, Renderer, Router } from "typedoc";
import { Comment, PageEvent, ReflectionKind, RendererEvent } from "typedoc";

/** One thing that a search can find: a declaration, or a section of the manual. */
interface Row {
  readonly name: string;
  /** What it belongs to, up to the name: `"stridewise.Tensor."` or `"Plugins › "`. */
  readonly parent: string;
  readonly text: string;
  readonly url: string;
  readonly kind: ReflectionKind;
}

function plain(markdown: string): string {
  return markdown
    .replace(/\{@link\w* ([^}]*)\}/g, "$1")
    .replace(/\]\([^)]*\)|[`*[\]]/g, "")
    .replace(/[\s|]+/g, " ")
    .toLowerCase();
}

function declarationRow(declaration: DeclarationReflection, url: string): Row {
  const { name, kind, parent, signatures = [] } = declaration;
  const summary = [declaration, ...signatures].find(({ comment }) => comment?.summary.length)?.comment?.summary;
  const owner = parent?.isProject() ? "" : `${parent?.getFriendlyFullName()}.`;
  return { name, parent: owner, text: plain(Comment.combineDisplayParts(summary)), url, kind };
}

function sectionRows(page: DocumentReflection, url: string, headings: readonly PageHeading[]): Row[] {
  const prose = Comment.combineDisplayParts(page.content).replace(/^ *(`{3,})[\s\S]*?^ *\1$/gm, "");
  const sections = prose.split(/^#+ /m).slice(1);
  if (sections.length !== headings.length) throw new Error(`${url}: write each heading as a line that starts with #`);
  // The list of operations repeats what the declarations say, and would be found before them.
  return (page.name === "Operations" ? headings.slice(0, 1) : headings).map(({ link }, i) => ({
    name: sections[i].split("\n")[0].replaceAll("`", ""),
    parent: i === 0 ? "" : `${page.name} › `,
    text: plain(sections[i]),
    url: i === 0 ? url : url + link,
    kind: page.kind,
  }));
}

/** Writes our index and search-dialog.js where TypeDoc's index would be. Without that, its own search does nothing. */
export function replaceSearch(renderer: Renderer): void {
  const headings = new Map<unknown, readonly PageHeading[]>();
  renderer.on(PageEvent.END, ({ model, pageHeadings }) => headings.set(model, pageHeadings));
  renderer.on(RendererEvent.END, ({ outputDirectory }) => {
    const router = renderer.router as Router;
    const rows = (router.getLinkTargets() as Reflection[]).flatMap((target) => {
      if (target.isDocument()) return sectionRows(target, router.getFullUrl(target), headings.get(target) ?? []);
      const isListed =
        target.isDeclaration() && !target.flags.isInherited && !target.kindOf(ReflectionKind.Constructor);
      return isListed ? declarationRow(target, router.getFullUrl(target)) : [];
    });
    const dialog = readFileSync(new URL("search-dialog.js", import.meta.url), "utf8").replace("export ", "");
    writeFileSync(join(outputDirectory, "assets/search.js"), `{\n${dialog}\nstartSearch(${JSON.stringify(rows)});\n}`);
  });
}
