// WebKit has no `Symbol.dispose`, so there `using` only runs once a compiler has rewritten it. TypeScript's rewriting
// needs the global property. esbuild's and Babel's fall back on this registered symbol, which therefore suits all three.
// It must be in place before any class with such a method is defined.

if (Symbol.dispose === undefined) Reflect.set(Symbol, "dispose", Symbol.for("Symbol.dispose"));
