// The arguments of one call, parsed as data, and what to tell someone who has mistyped them.

import JSON5 from "json5";

const STRINGS = /"[^"]*"|'[^']*'/g;

/** What is wrong with `text`, at whose character `place` the parser gave up. */
function diagnose(text: string, place: number): string {
  const bare = text.replace(STRINGS, "0");
  if (/["']/.test(bare)) return "a closing quote is missing";
  for (const [open, close] of ["[]", "{}"]) {
    const surplus = bare.split(open).length - bare.split(close).length;
    if (surplus !== 0) return `a ${surplus > 0 ? close : open} is missing`;
  }
  if (bare.includes("(")) return "a list needs square brackets, like [2, 3],";
  if (/\w=|{\s*\w+\b(?!\s*:)/.test(bare)) return "an option must look like { offset: 1 }";
  if (bare.replace(/{.*}/s, "").includes(":")) return 'a range needs quotes, like "1:3",';
  const [token] = /^(?:"[^"]*"|'[^']*'|[-\w.]+|\S)?/.exec(text.slice(place)) as RegExpExecArray;
  if (/[\]}"']$|[\w\]}"']\s+$/.test(text.slice(0, place)) && /^[-\w"'[{]/.test(token)) {
    return `a comma is missing before ${token}`;
  }
  return `only numbers, quoted text, [lists] and { options } can be given, so the page cannot read ${token || "the end"}`;
}

export function parseArguments(name: string, text: string): unknown[] {
  try {
    return JSON5.parse(`[${text}]`);
  } catch (error) {
    const { lineNumber, columnNumber } = error as { lineNumber: number; columnNumber: number };
    const linesBefore = `[${text}`.split("\n").slice(0, lineNumber - 1);
    // Columns count from 1, and the parser has seen one more bracket.
    const place = linesBefore.reduce((length, line) => length + line.length + 1, columnNumber - 2);
    throw new Error(`${diagnose(text, place)} in .${name}(${text})`);
  }
}
