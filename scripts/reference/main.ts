// Builds the reference in site/: the manual's pages and every entry point. typedoc.json has the settings.

import { readFileSync } from "node:fs";
import type { DeclarationReflection, ProjectReflection, Reflection } from "typedoc";
import { Application, Comment, CommentTag, Converter, ReflectionKind, TSConfigReader, TypeDocReader } from "typedoc";
import ts from "typescript";
import { documentedEntries } from "../entries.js";
import { gapsOf } from "./gaps.js";
import { linkAcrossEntries, linkManual } from "./links.js";
import { replaceSearch } from "./search.js";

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

/** Each overload of a method has the comment, for editors' sake. A page needs it once, after the last. */
function mergeOverloads(project: ProjectReflection): void {
  for (const method of project.getReflectionsByKind(ReflectionKind.Method)) {
    const overloads = (method as DeclarationReflection).signatures ?? [];
    for (const [i, signature] of overloads.entries()) {
      if (signature.comment && overloads[i + 1]?.comment?.similarTo(signature.comment)) signature.comment = undefined;
    }
  }
}

const app = await Application.bootstrapWithPlugins({}, [new TypeDocReader(), new TSConfigReader()]);
replaceSearch(app.renderer);

app.converter.on(Converter.EVENT_RESOLVE_BEGIN, ({ project }) => {
  for (const page of project.documents ?? []) page.frontmatter.category = "Manual";
  for (const module of project.children ?? []) categorize(module, "Reference");
});

const program = createProgram(app);
const project = app.converter.convert(
  documentedEntries.map(({ specifier, source }) => ({
    displayName: specifier,
    program,
    sourceFile: program.getSourceFile(source) as ts.SourceFile,
  })),
);
arrangeManual(project);
linkAcrossEntries(project);
linkManual(project);
mergeOverloads(project);

app.validate(project);
for (const reflection of project.getReflectionsByKind(ReflectionKind.All)) {
  if (!reflection.isDeclaration() || reflection.isReference()) continue;
  const gaps = gapsOf(reflection, app.options.getValue("defaultCategory"));
  if (gaps.length > 0) app.logger.warn(`${reflection.getFriendlyFullName()} has no ${gaps.join(", no ")}`);
}
await app.generateOutputs(project);
if (app.logger.hasErrors() || (app.options.getValue("treatWarningsAsErrors") && app.logger.hasWarnings()))
  process.exitCode = 1;
