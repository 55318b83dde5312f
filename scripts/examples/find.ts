// Finds the examples in Markdown and in doc comments.

/** A fenced block of TypeScript or JavaScript. */
export interface Example {
  readonly file: string;
  /** The line of its opening fence, from 1. */
  readonly line: number;
  readonly language: "ts" | "js";
  readonly code: string;
  /** Marked `no-run`: it needs a page, a server or a second file, so only its types are checked. */
  readonly runs: boolean;
  /** Marked `from=PATH`: it is a part of that file, and is only compared with it. */
  readonly quotes: string | undefined;
}

const FENCED = /^( *)(`{3,})(ts|js|typescript|javascript)\b(.*)\n([\s\S]*?)^\1\2$/gm;

/** The examples in the text of a `.md` or `.ts` file. */
export function examplesIn(file: string, text: string): Example[] {
  const markdown = file.endsWith(".md") ? text : text.replace(/^ +\*( |$)/gm, "");
  return [...markdown.matchAll(FENCED)].map(({ 1: indent, 3: language, 4: marks, 5: code, index }) => ({
    file,
    line: markdown.slice(0, index).split("\n").length,
    language: language.startsWith("t") ? "ts" : "js",
    code: code.replace(new RegExp(`^${indent}`, "gm"), ""),
    runs: !marks.includes("no-run"),
    quotes: marks.match(/from=(\S+)/)?.[1],
  }));
}
