// TypeScript declares a field and then the constructor assigns it. In JavaScript the assignment is enough.
// That changes only the order of an instance's keys, on which the library must therefore not rely.

import type { ESTree } from "rolldown/utils";
import { Visitor } from "rolldown/utils";

/** The names that `statement` assigns, if it is `this.name = value`. */
function assignedBy(statement: ESTree.Directive | ESTree.Statement): string[] {
  if (statement.type !== "ExpressionStatement" || statement.expression.type !== "AssignmentExpression") return [];
  const { left, operator } = statement.expression;
  if (operator !== "=" || left.type !== "MemberExpression" || left.object.type !== "ThisExpression") return [];
  return !left.computed && left.property.type === "Identifier" ? [left.property.name] : [];
}

/** The declarations in `node` of public fields that have no value, and that their constructors always assign. */
export function needlessFields(node: ESTree.Directive | ESTree.Statement): ESTree.PropertyDefinition[] {
  const fields: ESTree.PropertyDefinition[] = [];
  function search({ superClass, body: { body } }: ESTree.Class): void {
    // An assignment would reach an inherited property, such as an error's `cause`, where a declaration replaces it.
    if (superClass) return;
    const constructors = body.filter((member) => member.type === "MethodDefinition" && member.kind === "constructor");
    const steps = constructors.flatMap((member) => (member as ESTree.MethodDefinition).value.body?.body ?? []);
    const assigned = steps.flatMap(assignedBy);
    for (const member of body) {
      if (member.type !== "PropertyDefinition" || member.value || member.static || member.computed) continue;
      if (member.key.type === "Identifier" && assigned.includes(member.key.name)) fields.push(member);
    }
  }
  new Visitor({ ClassDeclaration: search, ClassExpression: search }).visit({
    type: "Program",
    body: [node],
  } as ESTree.Program);
  return fields;
}
