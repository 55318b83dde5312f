// Builds the reference in site/: the manual's pages and every entry point. typedoc.json has the settings.

import { readFileSync } from "node:fs";
import type { DeclarationReflection, ProjectReflection, Reflection } from "typedoc";
import { Application, Comment, CommentTag, Converter, ReflectionKind, TSConfigReader, TypeDocReader } from "typedoc";
import ts from "typescript";
import { entries } from "./entries.js";

/** Its methods each build the node of their own name, which `Primitive` defines, and one example shows them all. */
const ONE_EXAMPLE_FOR_ALL_METHODS = "Expr";

/**
 * The source as TypeDoc should see it. Operations are typed consts, which it takes for variables unless they are
 * tagged. A signature that several of them share is written out on each one's page, and needs none of its own.
 */
function createProgram({ options, logger }: Application): ts.Program {
  const compilerOptions = options.getCompilerOptions(logger);
  const host = ts.createCompilerHost(compilerOptions);
  host.readFile = (path) =>
    ts.sys
      .readFile(path)
      ?.replace(/\*\/(?=\n(export )?const [a-z])/g, "@function */")
      .replaceAll("/** @inline */", "/** @inline @hidden */");
  return ts.createProgram(options.getFileNames(), compilerOptions, host);
}

function categorize(reflection: Reflection, category: string): void {
  reflection.comment ??= new Comment();
  reflection.comment.blockTags.push(new CommentTag("@category", [{ kind: "text", text: category }]));
}

/** Names each page by its heading, and puts the pages in the order in which the README links to them. */
function arrangeManual(project: ProjectReflection): void {
  const readme = readFileSync("README.md", "utf8");
  const linked = [...readme.slice(readme.indexOf("## Manual")).matchAll(/([\w/]+\.md)\)/g)].map(([, path]) => path);
  const placeOf = (page: Reflection): number => {
    const place = linked.findIndex((path) => project.files.getReflectionPath(page)?.endsWith(`/${path}`));
    return place < 0 ? linked.length : place;
  };
  for (const page of project.documents ?? []) page.name = page.content[0].text.match(/^# (.*)/)?.[1] ?? page.name;
  const manual = project.categories?.find(({ title }) => title === "Manual");
  manual?.children.sort((a, b) => placeOf(a) - placeOf(b));
}

/** Lets any entry's comments link to the main entry's names, which TypeDoc finds only in a file that imports them. */
function linkToMainEntry(project: ProjectReflection): void {
  for (const { comment } of project.getReflectionsByKind(ReflectionKind.All)) {
    for (const part of comment ? [...comment.summary, ...comment.blockTags.flatMap(({ content }) => content)] : []) {
      if (part.kind === "inline-tag") part.target ??= project.getChildByName(`stridewise.${part.text}`);
    }
  }
}

/** Each overload of a method has the comment, for editors' sake. A page needs it once, after the last. */
function mergeOverloads(project: ProjectReflection): void {
  for (const method of project.getReflectionsByKind(ReflectionKind.Method)) {
    const overloads = (method as DeclarationReflection).signatures ?? [];
    for (const [i, signature] of overloads.entries()) {
      if (signature.comment && overloads[i + 1]?.comment?.similarTo(signature.comment)) signature.comment = undefined;
    }
  }
}

/** What the comment of an export, or of a class's method, lacks. */
function gapsOf(reflection: DeclarationReflection): string[] {
  const { name, parent, signatures = [] } = reflection;
  const isExport = parent?.kindOf(ReflectionKind.Module);
  const isMethod = reflection.kindOf(ReflectionKind.Method) && parent?.kindOf(ReflectionKind.Class);
  if (!isExport && (!isMethod || parent?.name === ONE_EXAMPLE_FOR_ALL_METHODS)) return [];

  const comments = [reflection, ...signatures].flatMap(({ comment }) => comment ?? []);
  const examples = Comment.combineDisplayParts(comments.flatMap((each) => each.getTag("@example")?.content ?? []));
  // A method that a symbol names is used through syntax.
  const use = name.startsWith("[") ? "```" : isMethod ? `(?<!sw)\\.${name}\\b` : `\\b${name}\\b`;
  const isOperation = reflection.project.getSymbolIdFromReflection(reflection)?.packagePath.includes(".generated.");
  const unfiled = (parent as DeclarationReflection).categories?.find(({ title }) => title === UNFILED);
  return [
    ...(comments.some(({ summary }) => summary.length > 0) ? [] : ["text"]),
    ...(!reflection.kindOf(ReflectionKind.FunctionOrMethod) || new RegExp(use).test(examples)
      ? []
      : ["@example that uses it"]),
    ...(isOperation && !comments.some((each) => each.getTag("@throws")) ? ["@throws"] : []),
    ...(isExport && unfiled?.children.includes(reflection) ? ["@category"] : []),
  ];
}

const app = await Application.bootstrapWithPlugins({}, [new TypeDocReader(), new TSConfigReader()]);
const UNFILED = app.options.getValue("defaultCategory");

app.converter.on(Converter.EVENT_RESOLVE_BEGIN, ({ project }) => {
  for (const page of project.documents ?? []) page.frontmatter.category = "Manual";
  for (const module of project.children ?? []) categorize(module, "Reference");
});

const program = createProgram(app);
const documented = entries.filter(({ specifier }, i) => specifier !== entries[i - 1]?.specifier);
const project = app.converter.convert(
  documented.map(({ specifier, source }) => ({
    displayName: specifier,
    program,
    sourceFile: program.getSourceFile(source) as ts.SourceFile,
  })),
);
arrangeManual(project);
linkToMainEntry(project);
mergeOverloads(project);

app.validate(project);
for (const reflection of project.getReflectionsByKind(ReflectionKind.All)) {
  if (!reflection.isDeclaration() || reflection.isReference()) continue;
  const gaps = gapsOf(reflection);
  if (gaps.length > 0) app.logger.warn(`${reflection.getFriendlyFullName()} has no ${gaps.join(", no ")}`);
}
await app.generateOutputs(project);
if (app.logger.hasErrors() || (app.options.getValue("treatWarningsAsErrors") && app.logger.hasWarnings()))
  process.exitCode = 1;
