// At any `await`, a finalizer could free what an earlier test dropped. That changes the totals of `memory()`, and sends
// a worker a message. So finalizers wait for the end of each test.

import { onTestFinished } from "vitest";

const deferred: (() => void)[] = [];
let mayRun = false;

/** Applies to the registries that are made from now on. */
export function deferFinalizers() {
  globalThis.FinalizationRegistry = class<T> extends FinalizationRegistry<T> {
    constructor(finalize: (held: T) => void) {
      super((held) => (mayRun ? finalize(held) : deferred.push(() => finalize(held))));
    }
  };
}

export function runDeferredFinalizers() {
  for (const finalize of deferred.splice(0)) finalize();
}

/** Lets them run at once during this test, which is about what the collector frees. */
export function allowFinalizers() {
  mayRun = true;
  onTestFinished(() => {
    mayRun = false;
  });
}
