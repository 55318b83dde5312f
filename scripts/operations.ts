// Writes docs/operations.md from the declarations of every entry point. With --check, it only compares.

import { readFileSync, writeFileSync } from "node:fs";
import ts from "typescript";
import { documentedEntries } from "./entries.js";

const OUTPUT = "docs/operations.md";

const INTRODUCTION = `# Operations

<!-- Written by \`npm run docs:operations\` from the doc comments. -->

This page lists every function and class of every entry point. Your editor shows the whole comment of each, with its
options and an example.

In the column _Method_, a name means that the function is also a method of its argument \`x\`: \`sw.add(x, y)\` is
\`x.add(y)\`. A name that ends in \`_\` writes its result to \`x\`.`;

/** One line of a table. */
interface Item {
  readonly name: string;
  readonly category: string;
  /** The name, with the parameters of a function. */
  readonly usage: string;
  readonly summary: string;
}

const { categoryOrder } = JSON.parse(readFileSync("typedoc.json", "utf8")) as { categoryOrder: string[] };
const program = ts.createProgram(
  documentedEntries.map(({ source }) => source),
  { strict: true, module: ts.ModuleKind.NodeNext, target: ts.ScriptTarget.ESNext, types: [] },
);
const checker = program.getTypeChecker();

function exportsOf(source: string): ts.Symbol[] {
  const file = program.getSourceFile(source) as ts.SourceFile;
  return checker.getExportsOfModule(checker.getSymbolAtLocation(file) as ts.Symbol);
}

function resolved(symbol: ts.Symbol): ts.Symbol {
  return symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
}

/** The parameters of the overload that has the most. */
function parametersOf(signatures: readonly ts.Signature[]): string[] {
  const [longest] = signatures.toSorted((a, b) => b.parameters.length - a.parameters.length);
  return longest.parameters.map(({ name, valueDeclaration }) => {
    const declaration = valueDeclaration as ts.ParameterDeclaration;
    if (declaration.dotDotDotToken) return `...${name}`;
    const shown = ts.isIdentifier(declaration.name) ? name : "options";
    return checker.isOptionalParameter(declaration) ? `${shown}?` : shown;
  });
}

function firstSentenceOf(symbol: ts.Symbol): string {
  const text = ts
    .displayPartsToString(symbol.getDocumentationComment(checker))
    .replace(/\{@link\s+([\w.]+)\s*\}/g, "`$1`")
    .replace(/\s+/g, " ");
  return text.match(/^(`[^`]*`|[^`])*?\.(?= |$)/)?.[0] ?? text;
}

/** The line for a function or a class, and none for any other export. */
function itemOf(exported: ts.Symbol): Item[] {
  const [{ name }, symbol] = [exported, resolved(exported)];
  if (!(symbol.flags & ts.SymbolFlags.Value)) return [];
  const signatures = checker.getTypeOfSymbol(symbol).getCallSignatures();
  const isClass = symbol.flags & ts.SymbolFlags.Class;
  const category = symbol.getJsDocTags(checker).find((tag) => tag.name === "category")?.text;
  if (category === undefined || (!isClass && signatures.length === 0)) return [];
  const usage = isClass ? name : `${name}(${parametersOf(signatures).join(", ")})`;
  return [{ name, category: ts.displayPartsToString(category), usage, summary: firstSentenceOf(symbol) }];
}

function table(items: readonly Item[], methods: ReadonlySet<string>): string {
  const methodsOf = ({ name }: Item): string[] => {
    const hasInPlaceForm = !items.some((other) => other.name === `${name}_`);
    return [name, ...(hasInPlaceForm ? [`${name}_`] : [])].filter((each) => methods.has(each));
  };
  const hasMethods = items.some((item) => methodsOf(item).length > 0);
  const line = (name: string, method: string, summary: string): string =>
    `| ${(hasMethods ? [name, method, summary] : [name, summary]).map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  const lines = items.map((item) => line(`\`${item.usage}\``, methodsOf(item).join(", "), item.summary));
  return [line("Name", "Method", "Summary"), line("---", "---", "---"), ...lines].join("\n");
}

function section(specifier: string, source: string): string[] {
  const exported = exportsOf(source);
  const tensor = exported.find(({ name }) => name === "Tensor");
  const members = tensor ? checker.getDeclaredTypeOfSymbol(resolved(tensor)).getProperties() : [];
  const methods = new Set(members.map(({ name }) => name));
  const items = exported.flatMap(itemOf).sort((a, b) => a.name.localeCompare(b.name, "en"));
  const placeOf = (category: string): number =>
    categoryOrder.indexOf(categoryOrder.includes(category) ? category : "*");
  const categories = [...new Set(items.map(({ category }) => category))].sort().sort((a, b) => placeOf(a) - placeOf(b));
  const tables = categories.flatMap((title) => [
    ...(categories.length > 1 ? [`### ${title}`] : []),
    table(
      items.filter(({ category }) => category === title),
      methods,
    ),
  ]);
  return [`## ${specifier}`, ...tables];
}

const contents = documentedEntries
  .map(({ specifier }) => `[${specifier}](#${specifier.replace("/", "")})`)
  .join(" ·\n");
const sections = documentedEntries.flatMap(({ specifier, source }) => section(specifier, source));
const page = `${[INTRODUCTION, contents, ...sections].join("\n\n")}\n`;

if (!process.argv.includes("--check")) writeFileSync(OUTPUT, page);
else if (readFileSync(OUTPUT, "utf8") !== page) {
  console.error(`${OUTPUT} is out of date; run npm run docs:operations`);
  process.exitCode = 1;
}
