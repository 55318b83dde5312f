// What every public declaration's doc comment must have.

import type { DeclarationReflection } from "typedoc";
import { Comment, ReflectionKind } from "typedoc";

/** Its methods each build the node of their own name, which `Primitive` defines, and one example shows them all. */
const ONE_EXAMPLE_FOR_ALL_METHODS = "Expr";

/** Matches code that uses a method as a method, or calls a function as a function. */
function useOf({ name, parent, kind }: DeclarationReflection): RegExp {
  // A method that a symbol names is used through syntax, so any example will do.
  if (name.startsWith("[")) return /```/;
  if (kind === ReflectionKind.Method) return new RegExp(`(?<!sw)\\.${name}\\b`);
  const namespace = parent?.kindOf(ReflectionKind.Namespace) ? parent.name : (parent?.name.split("/")[1] ?? "sw");
  return new RegExp(`(?<![\\w)\\]]\\.|\\w)(${namespace}\\.)?${name}[(<]`);
}

/** What the comment of an export, a namespace's function or a class's method lacks. `unfiled` is the category of those that name none. */
export function gapsOf(reflection: DeclarationReflection, unfiled: string): string[] {
  const { parent, signatures = [] } = reflection;
  const isExport = parent?.kindOf(ReflectionKind.Module);
  const isMethod = reflection.kindOf(ReflectionKind.Method) && parent?.kindOf(ReflectionKind.Class);
  const isInNamespace = reflection.kindOf(ReflectionKind.Function) && parent?.kindOf(ReflectionKind.Namespace);
  if (!isExport && !isInNamespace && (!isMethod || parent?.name === ONE_EXAMPLE_FOR_ALL_METHODS)) return [];

  const comments = [reflection, ...signatures].flatMap(({ comment }) => comment ?? []);
  const examples = Comment.combineDisplayParts(comments.flatMap((each) => each.getTag("@example")?.content ?? []));
  const isOperation = reflection.project.getSymbolIdFromReflection(reflection)?.packagePath.includes(".generated.");
  const uncategorized = (parent as DeclarationReflection).categories?.find(({ title }) => title === unfiled);
  const lacks = {
    text: comments.every(({ summary }) => summary.length === 0),
    [`@example that calls it as a ${isMethod ? "method" : "function"}`]:
      reflection.kindOf(ReflectionKind.FunctionOrMethod) && !useOf(reflection).test(examples),
    "@throws": isOperation && !comments.some((each) => each.getTag("@throws")),
    "@category": isExport && uncategorized?.children.includes(reflection),
  };
  return Object.keys(lacks).filter((part) => lacks[part]);
}
