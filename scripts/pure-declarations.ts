// Lets users' bundlers drop what a program does not import of a family's entry. An operation is declared by a call, and
// a bundler must keep any call that is not marked as pure, with its arguments. So each such declaration becomes the result
// of one marked function.

import type { Plugin } from "rolldown";
import { RolldownMagicString } from "rolldown";

/** The folders whose declarations have no effect but to give their values. */
const FAMILIES = /[/\\]src[/\\](nn|optim|linalg|fft|extend)[/\\]/;
const INERT = ["ArrowFunctionExpression", "FunctionExpression", "Identifier", "Literal"];

const isOfFamily = ({ moduleIds }: { moduleIds: string[] }): boolean => moduleIds.some((id) => FAMILIES.test(id));

export const pureDeclarations: Plugin = {
  name: "pure declarations",
  renderChunk(code, chunk) {
    if (!isOfFamily(chunk)) return null;
    const marked = new RolldownMagicString(code);
    for (const statement of this.parse(code).body) {
      if (statement.type !== "VariableDeclaration") continue;
      for (const { init } of statement.declarations) {
        if (!init || INERT.includes(init.type)) continue;
        marked.prependRight(init.start, "/* @__PURE__ */ (() => (").appendLeft(init.end, "))()");
      }
    }
    return { code: marked.toString(), map: marked.generateMap({ hires: "boundary" }).toString() };
  },
};
