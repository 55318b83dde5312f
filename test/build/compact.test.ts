import { describe, expect, it } from "vitest";
import { withRepeatingLetters } from "../../scripts/compact/letters.js";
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
