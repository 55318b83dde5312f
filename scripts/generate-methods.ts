// Writes the types and doc comments of Tensor's methods, from the declarations of the operations.
// At run time `installMethods` makes the same methods from the same records.

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import ts from "typescript";
import * as sw from "../src/index.js";
import { infoOf } from "../src/ops/framework/methods.js";

const OUTPUT = "src/methods.generated.ts";

const statements = readdirSync("src", { recursive: true, encoding: "utf8" })
  .filter((path) => /^(ops|autograd|transforms)[/\\].*\.ts$/.test(path))
  .flatMap((path) => [
    ...ts.createSourceFile(path, readFileSync(`src/${path}`, "utf8"), ts.ScriptTarget.Latest, true).statements,
  ]);

const aliases = new Map(statements.filter(ts.isTypeAliasDeclaration).map((alias) => [alias.name.text, alias.type]));

/** The name in the source of each export that has another, as a reserved word must. */
const localNames = new Map(
  statements
    .filter(ts.isExportDeclaration)
    .flatMap(({ exportClause }) => (exportClause && ts.isNamedExports(exportClause) ? [...exportClause.elements] : []))
    .map(({ name, propertyName }) => [name.text, (propertyName ?? name).text]),
);

function declarationOf(name: string): { doc: string; type: ts.TypeNode } {
  for (const statement of statements.filter(ts.isVariableStatement)) {
    const [{ name: declared, type }] = statement.declarationList.declarations;
    const doc = ts.getJSDocCommentsAndTags(statement.declarationList.declarations[0]).at(-1)?.getText();
    if (declared.getText() === (localNames.get(name) ?? name) && type && doc) return { doc, type };
  }
  throw new Error(`${name} must be declared as a const with a type and a doc comment`);
}

function signaturesOf(type: ts.TypeNode): ts.SignatureDeclarationBase[] {
  if (ts.isFunctionTypeNode(type)) return [type];
  if (ts.isTypeLiteralNode(type)) return type.members.filter(ts.isCallSignatureDeclaration);
  const alias = aliases.get(type.getText());
  if (alias === undefined)
    throw new Error(`${type.getText()} must be a function type, call signatures, or an alias of those`);
  return signaturesOf(alias);
}

/** By the type of `x`, the `this` parameter of a method that infers from its tensor, or does not take every one. */
const THIS_PARAMETERS: Partial<Record<string, string[]>> = { X: ["this: X"], Classes: ["this: Tensor<IntegerDType>"] };

/** A signature without `x`, which becomes `this`, and without `D`, which becomes the class's. */
function method(name: string, { typeParameters, parameters, type }: ts.SignatureDeclarationBase): string {
  const generics = typeParameters?.filter(({ name }) => name.text !== "D").map((generic) => generic.getText());
  const self = THIS_PARAMETERS[parameters.find(({ name }) => name.getText() === "x")?.type?.getText() ?? ""] ?? [];
  const list = [...self, ...parametersAfterThis(parameters)];
  return `${name}${generics?.length ? `<${generics.join(", ")}>` : ""}(${list.join(", ")}): ${type?.getText()};`;
}

/** The result is `this`, so the type parameters have nothing to decide, and their constraints stand for them. */
function inPlaceMethod(name: string, { typeParameters, parameters }: ts.SignatureDeclarationBase): string {
  const constraints = new Map(typeParameters?.map(({ name, constraint }) => [name.text, constraint?.getText()]));
  const list = parametersAfterThis(parameters)
    .map((text) => text.replace("<E>", "").replace(/\b[XYZ]\b/, (generic) => constraints.get(generic) ?? generic))
    .filter((text) => !text.endsWith(": OutOptions"))
    .map((text) => text.replace(/^(options\??: )(.*)$/s, '$1Omit<$2, "out">'));
  return `${name}_(${list.join(", ")}): this;`;
}

function parametersAfterThis(parameters: readonly ts.ParameterDeclaration[]): string[] {
  return parameters.filter(({ name }) => name.getText() !== "x").map((parameter) => parameter.getText());
}

/** `doc` with each `sw.name(…)` written as a call on its argument number `self`. */
function withMethodCalls(doc: string, name: string, self: number): string {
  const start = doc.indexOf(`sw.${name}(`);
  if (start < 0) return doc;
  const rest = ts.createSourceFile("example.ts", doc.slice(start), ts.ScriptTarget.Latest, true);
  const innermost = (node: ts.Node): ts.CallExpression | undefined =>
    ts.isCallExpression(node) && node.expression.getText() === `sw.${name}` ? node : node.forEachChild(innermost);
  const call = innermost(rest) as ts.CallExpression;
  const args = call.arguments.map((argument) => argument.getText());
  const asMethod = `${args[self]}.${name}(${args.toSpliced(self, 1).join(", ")})`;
  return withMethodCalls(doc.slice(0, start) + asMethod + doc.slice(start + call.end), name, self);
}

/** A function's comment, as its method's. `self` is the place of `x` among the function's parameters. */
function methodDoc(functionDoc: string, name: string, self: number): string {
  const showsMethod = new RegExp(`(?<!sw|console|Math)\\.${name}\\(`).test(functionDoc.split("@example")[1]);
  const doc = showsMethod ? functionDoc : withMethodCalls(functionDoc, name, self);
  const prose = doc.replace(/```.*?```/gs, "");
  return /`[^`\n]*\bx\b/.test(prose) ? doc.replace(" * @example", " * `x` is this tensor.\n *\n * @example") : doc;
}

function inPlaceDoc(name: string, doc: string): string {
  const written = ` * In place: the result is written to this tensor, which may be any view, and that is returned.`;
  const refusals = ` * Also if the result does not fit this tensor's shape or dtype, or its cells overlap.`;
  return doc
    .replace(" * @example", `${written}\n *\n * @example`)
    .replace(new RegExp(`(?<!sw|console|Math)\\.${name}\\(`, "g"), `.${name}_(`)
    .replace(" * @category", `${refusals}\n * @category`);
}

const members = Object.entries(sw).flatMap(([name, value]) => {
  const record = infoOf(value);
  if (!record?.parameters.includes("x")) return [];
  const { doc: functionDoc, type } = declarationOf(name);
  const doc = methodDoc(functionDoc, name, record.parameters.indexOf("x"));
  const signatures = signaturesOf(type);
  return [
    ...signatures.map((signature) => `${doc}\n${method(name, signature)}`),
    ...(record.inPlace
      ? signatures.map((signature) => `${inPlaceDoc(name, doc)}\n${inPlaceMethod(name, signature)}`)
      : []),
  ];
});

const code = members.join("\n").replace(/\/\*\*.*?\*\/|"[^"]*"/gs, "");
const ambient = /^(Tensor|Promise|Omit|NonNullable|Readonly.*|Array.*|Record|[A-Z])$/;
const types = [...new Set(code.match(/\b[A-Z]\w*/g))].filter((name) => !ambient.test(name)).sort();

writeFileSync(
  OUTPUT,
  `// Written by scripts/generate-methods.ts.

import type { ${types.join(", ")} } from "./index.js";

declare module "./core/tensor.js" {
  interface Tensor<D extends DType = DType> {
${members.join("\n\n").replace(/^(?=.)/gm, "    ")}
  }
}
`,
);
