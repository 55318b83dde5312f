import { describe, expect, it } from "vitest";
import { checkSameState } from "../../scripts/compact/arrange.js";
import { needlessFields } from "../../scripts/compact/fields.js";
import { checkSameBindings, withRepeatingLetters } from "../../scripts/compact/letters.js";
import { statementsOf } from "../../scripts/compact/statements.js";
import { variablesOf } from "../../scripts/compact/variables.js";

describe("new letters", () => {
  // Each ends in a phrase that tempts a variable to take the letter `e`.
  it.each([
    ["a variable of the module", "const e=[7];export default(z=>e.length+z.length)([])"],
    ["an outer parameter", "export default(e=>z=>e.length+z.length)([7])([])"],
    ["a default's variable", "const e=[7];export default((y=e)=>{let z=[];return y.length+z.length})()"],
    ["a property's name", "export default((z)=>({z}).z.length+z.length+1)([])"],
    ["a caught error", "let o;try{throw 0}catch({e}){let z=[7];o=z.length}export default o"],
    ["a loop's source", "const e=[[7]];let o;for(let z of e)o=z.length;export default o"],
  ])("keep clear of %s", async (_, code) => {
    const renamed = withRepeatingLetters(`${code};(e=>e.length+e.length)([]);(e=>{let t=[];return e.length});`);
    expect((await import(`data:text/javascript,${encodeURIComponent(renamed)}`)).default).toBe(1);
  });

  it("make a phrase repeat", () => {
    const [first, second] = withRepeatingLetters("e=>e.layout.shape;z=>z.layout.shape").split(";");
    expect(first).toBe(second);
  });

  it.each([
    ["one hides another variable", "export default e=>z=>e+z", "export default e=>e=>e+e"],
    ["one is declared twice", "export default()=>{{let e;var z}}", "export default()=>{{let e;var e}}"],
    ["`eval` reads the old one", 'export default z=>eval("z")', 'export default e=>eval("z")'],
  ])("are refused if %s", (_, code, renamed) => {
    expect(() => checkSameBindings(code, renamed)).toThrow("would change what a name refers to");
  });

  it("leave an export's name alone", () => {
    expect(variablesOf("export const z=1").map(({ isRenamable }) => isRenamable)).toEqual([false]);
  });
});

it("a statement needs what it reads as it loads, and all that its calls may reach", () => {
  const statements = statementsOf(`const a = 1;
    const b = () => a;
    const c = [b];
    function d() { return [c, f]; }
    const e = d();
    const f = (a) => a;`);
  const needs = statements.map(({ needs }) => [...needs].map((need) => "abcdef"[statements.indexOf(need)]).sort());
  expect(needs).toEqual([[], [], ["b"], [], ["a", "b", "c"], []]);
});

it.each(["static b = a;", "static { this.b = a; }"])("a class needs what it reads in `%s`", (member) => {
  const [first, second] = statementsOf(`var a = class {}; var c = class { ${member} };`);
  expect([...second.needs]).toEqual([first]);
});

describe("swapping the last two statements", () => {
  function swap(code: string): Promise<void> {
    const statements = statementsOf(code);
    return checkSameState(code, statements, statements.toSpliced(-2, 2, ...statements.slice(-2).reverse()));
  }

  it("is allowed if they are independent", async () => {
    await expect(swap("const a = [1]; const b = { a }; const c = new Set(a);")).resolves.toBeUndefined();
  });

  it.each([
    ["a counter", "let n = 0; const a = { id: n++ }; const b = { id: n++ };", "a, b"],
    ["a registry", "const all = new Map(); const a = !all.set(1, 1); const b = !all.set(2, 2);", "all"],
    ["a list that one changes", "const list = []; const [, b] = [0, list.length]; list.push(1);", "b"],
  ])("is refused if they share %s", async (_, code, changed) => {
    await expect(swap(code)).rejects.toThrow(`changes ${changed};`);
  });
});

it.each([
  ["class A { a; b = 1; c; d; #e; constructor(x) { this.a = this.b = x; if (x) this.c = x; this.#e = x; } }", ["a"]],
  ["class A extends Error { cause; constructor(x) { super('', { cause: x }); this.cause = x; } }", []],
])("a field goes only if assigning it does the same: %s", (code, dropped) => {
  const fields = needlessFields(statementsOf(code)[0].node);
  expect(fields.map(({ key }) => code.slice(key.start, key.end))).toEqual(dropped);
});
