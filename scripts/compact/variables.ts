// The one-letter variables of a minified module, and which of them may not share a name.

import { analyze, type Variable as Declared } from "eslint-scope";
import { parseSync, Visitor } from "rolldown/utils";

export interface Variable {
  letter: string;
  /** Where it stands in the code, in ascending order. */
  readonly places: number[];
  /** Those that it would hide, or be hidden by, if it had their letter. */
  readonly rivals: Set<Variable>;
  /** Whether it is inside a function or block, and its letter names nothing else, as it does in `{ x }`. */
  readonly isRenamable: boolean;
}

export function variablesOf(code: string): Variable[] {
  const { program } = parseSync("chunk.js", code, { range: true, preserveParens: false });
  const { scopes } = analyze(program as never, { ecmaVersion: 2023, sourceType: "module" });
  const twofold = new Set<number | undefined>();
  new Visitor({
    Property: ({ shorthand, start }) => void (shorthand && twofold.add(start)),
    // Its name declares two variables, one inside it and one outside.
    ClassDeclaration: ({ id }) => void twofold.add(id?.start),
  }).visit(program);

  /** A global has no declaration, and is known by its name. */
  const variables = new Map<Declared | string, Variable>();
  function variableFor(key: Declared | string): Variable[] {
    const letter = typeof key === "string" ? key : key.name;
    if (letter.length > 1) return [];
    const variable = variables.get(key) ?? { letter, rivals: new Set(), ...usesOf(key) };
    variables.set(key, variable);
    return [variable];
  }
  function usesOf(key: Declared | string): Pick<Variable, "places" | "isRenamable"> {
    if (typeof key === "string" || key.scope.type === "module") return { places: [], isRenamable: false };
    const identifiers = new Set([...key.identifiers, ...key.references.map(({ identifier }) => identifier)]);
    const places = [...new Set([...identifiers].map(({ range }) => range?.[0] as number))].sort((a, b) => a - b);
    return { places, isRenamable: !places.some((place) => twofold.has(place)) };
  }

  for (const scope of scopes) {
    const own = scope.variables.flatMap(variableFor);
    const outer = scope.through.flatMap(({ resolved, identifier }) => variableFor(resolved ?? identifier.name));
    // The body of a `catch` may not declare its parameter again, even if it has no use for it.
    const caught = scope.upper?.type === "catch" ? scope.upper.variables.flatMap(variableFor) : [];
    for (const other of new Set([...own, ...outer, ...caught])) {
      for (const variable of own) {
        if (other === variable) continue;
        variable.rivals.add(other);
        other.rivals.add(variable);
      }
    }
  }
  return [...variables.values()];
}
