// The top-level statements of a bundled chunk, and which must have run before each can.

import { analyze, type Scope } from "eslint-scope";
import type { ESTree } from "rolldown/utils";
import { parseSync, Visitor } from "rolldown/utils";

export interface Statement {
  readonly node: ESTree.Directive | ESTree.Statement;
  /** Where it starts, with the comments before it. */
  readonly start: number;
  /** The first that it declares, if any. */
  readonly name: string;
  /** All that it declares. */
  readonly names: string[];
  /** The path of its source. */
  readonly module: string;
  /** What must come before it. */
  readonly needs: Set<Statement>;
}

/** The bundler puts this comment before each module. */
const MODULE_COMMENT = /^\/\/ (src\/\S+)$/m;

const isFunction = ({ node }: Statement): boolean => node.type === "FunctionDeclaration";
const isDeclaration = ({ node }: Statement): boolean => node.type.endsWith("Declaration");

/** Code outside any function may run as the chunk loads. That includes a class's static fields and blocks. */
const isInFunction = (scope: Scope | null): boolean =>
  scope !== null && (scope.type === "function" || isInFunction(scope.upper));

/** Whether `node` calls anything as the chunk loads. */
function runsCode(node: Statement["node"]): boolean {
  let [depth, runs] = [0, false];
  const [enter, exit] = [() => void depth++, () => void depth--];
  const call = (): void => {
    runs ||= depth === 0;
  };
  new Visitor({
    FunctionExpression: enter,
    "FunctionExpression:exit": exit,
    ArrowFunctionExpression: enter,
    "ArrowFunctionExpression:exit": exit,
    CallExpression: call,
    NewExpression: call,
    TaggedTemplateExpression: call,
  }).visit({ type: "Program", body: [node] } as ESTree.Program);
  return runs;
}

export function statementsOf(code: string): Statement[] {
  const { program } = parseSync("chunk.js", code, { range: true, preserveParens: false });
  const scopes = analyze(program as never, { ecmaVersion: 2023, sourceType: "module" });
  let module = "";
  const statements = program.body.map((node, i): Statement => {
    const start = program.body[i - 1]?.end ?? 0;
    module = MODULE_COMMENT.exec(code.slice(start, node.start))?.[1] ?? module;
    const declared = scopes.getDeclaredVariables(node as never).filter(({ scope }) => scope.type === "module");
    const names = declared.map(({ name }) => name);
    return { node, start, name: names[0] ?? "", names, module, needs: new Set() };
  });

  const holders = statements.flatMap((statement) =>
    Array<Statement>(statement.node.end - statement.start).fill(statement),
  );
  const mentions = new Map(statements.map((statement) => [statement, new Set<Statement>()]));
  const [, moduleScope] = scopes.scopes;
  for (const { identifiers, references } of moduleScope.variables) {
    const declaration = holders[identifiers[0].range?.[0] as number];
    for (const { identifier, from } of references) {
      const user = holders[identifier.range?.[0] as number];
      mentions.get(user)?.add(declaration);
      if (!isInFunction(from)) user.needs.add(declaration);
    }
  }

  let lastEffect: Statement | undefined;
  for (const statement of statements) {
    const { needs } = statement;
    if (!isFunction(statement) && runsCode(statement.node)) {
      // A call may reach all that the statement mentions, and all that this mentions in turn.
      needs.add(statement);
      for (const reached of needs) for (const next of mentions.get(reached) ?? []) needs.add(next);
    }
    // A function is hoisted, and what came later had not run either.
    for (const need of needs) if (isFunction(need) || need.start >= statement.start) needs.delete(need);
    if (lastEffect && !isFunction(statement)) needs.add(lastEffect);
    if (!isDeclaration(statement)) lastEffect = statement;
  }
  return statements;
}
