// The links that TypeDoc does not make by itself: between entry points, and from the manual to the reference.

import type { CommentDisplayPart, DocumentReflection, ProjectReflection, Reflection } from "typedoc";
import { ReflectionKind } from "typedoc";

/** The export of that name: the main entry's, or else that of the one entry which has it. */
function exportNamed({ children: entries = [] }: ProjectReflection, name: string): Reflection | undefined {
  const found = entries.flatMap((entry) => entry.getChildByName(name) ?? []);
  return found.find(({ parent }) => parent?.name === "stridewise") ?? (found.length === 1 ? found[0] : undefined);
}

/** Lets a comment link to any export. TypeDoc finds only those that the comment's file imports. */
export function linkAcrossEntries(project: ProjectReflection): void {
  for (const { comment } of project.getReflectionsByKind(ReflectionKind.All)) {
    for (const part of comment ? [...comment.summary, ...comment.blockTags.flatMap(({ content }) => content)] : []) {
      if (part.kind === "inline-tag") part.target ??= exportNamed(project, part.text);
    }
  }
}

function linkExports(page: DocumentReflection): void {
  let entry: Reflection | undefined;
  page.content = page.content.map((part, i, parts): CommentDisplayPart => {
    const heading = part.kind === "text" ? [...part.text.matchAll(/^## (.*)/gm)].at(-1)?.[1] : undefined;
    if (heading) entry = page.project.getChildByName([heading]);
    const [, code, name] = (part.kind === "code" && part.text.match(/^`((?:sw\.)?(\w+)(?:\(.*\))?)`$/)) || [];
    const isInLinkOrHeading = /(\[[^\]]*|\n#[^\n]*)$/.test(parts[i - 1]?.text ?? "");
    if (!name || isInLinkOrHeading) return part;
    // Under an entry's heading, a name is that entry's. Elsewhere, a plain word such as `sort` may mean anything.
    const isUnmistakable = code.startsWith("sw.") || /[A-Z][a-z]/.test(name);
    const target = entry?.getChildByName(name) ?? (isUnmistakable ? exportNamed(page.project, name) : undefined);
    return target ? { kind: "inline-tag", tag: "@linkcode", text: code, target } : part;
  });
}

/** Links each name of an export in the manual to its page. Its Markdown cannot, because it is also read without them. */
export function linkManual(project: ProjectReflection): void {
  for (const page of project.documents ?? []) linkExports(page);
}
